import { type Verdict, verdict, withConditions } from "../../api/conditions.ts";
import { kinds } from "../../api/kinds.ts";
import { isDeleting } from "../../api/object.ts";
import type { Cluster, ClusterResourceSet } from "../../api/types.ts";
import { firstFew } from "../../api/words.ts";
import type { Kube } from "../../kube/client.ts";
import type { Controller } from "../../kube/manager.ts";
import { isPaused, pausedVerdict } from "../cluster/facts.ts";
import { reportPause } from "../pause.ts";
import type { Ports } from "../ports.ts";
import { bindingController, entryFor, isDue, selects, specsByNamespace } from "./binding.ts";
import { LoadedResources } from "./loaded.ts";
import { loadResource, type Resource, type Unusable } from "./resources.ts";

const finalizer = "addons.cluster.x-k8s.io";
const type = "ResourcesApplied";
/** Resources seldom carry the cluster-name label, without which nothing watches them. */
const rereadInterval = 30_000;

function entryOn(kube: Kube, cluster: Cluster, set: ClusterResourceSet): ReturnType<typeof entryFor> {
  return entryFor(kube.get(kinds.ClusterResourceSetBinding, cluster.metadata.namespace, cluster.metadata.name), set);
}

function progressOf(kube: Kube, set: ClusterResourceSet, clusters: Cluster[], resources: Resource[]): Verdict {
  const behind = clusters
    .filter((cluster) => selects(set, cluster) && resources.some((one) => isDue(set, entryOn(kube, cluster, set), one)))
    .map(({ metadata }) => metadata.name)
    .sort();
  if (behind.length === 0) return verdict(type, true, "Applied");
  return verdict(type, false, "NotApplied", `Not yet applied to ${firstFew(behind, 5)}`);
}

/** Reads a set's resources for the binding controller, and says how far they have got. */
function setController(loaded: LoadedResources): Controller<ClusterResourceSet> {
  return {
    name: "resource-set",
    kind: kinds.ClusterResourceSet,
    async reconcile(stored, pass) {
      const { kube, now } = pass;
      const paused = pausedVerdict(stored, undefined);
      if (paused.status === "True") return reportPause(pass, stored, paused);
      const clusters = kube
        .list(kinds.Cluster, specsByNamespace, stored.metadata.namespace ?? "")
        .filter((one) => !isDeleting(one));
      if (isDeleting(stored)) {
        loaded.put(stored, []);
        const awaited = (cluster: Cluster): unknown =>
          !isPaused(cluster, { paused: cluster.spec?.paused === true }) && entryOn(kube, cluster, stored);
        if (!clusters.some(awaited)) await kube.setFinalizer(stored, finalizer, false);
        return;
      }
      const set = await kube.setFinalizer(stored, finalizer, true);
      const results: (Resource | Unusable)[] = [];
      for (const name of set.spec.resources) results.push(await loadResource(kube, set, name, loaded.get(set)));
      const resources = results.filter((one) => "hash" in one);
      loaded.put(set, resources);
      pass.checkAt(now + rereadInterval);
      const unusable = results.find((one) => "reason" in one);
      const applied = unusable
        ? verdict(type, false, unusable.reason, unusable.message)
        : progressOf(kube, set, clusters, resources);
      const conditions = withConditions(set, [applied, paused], now);
      await kube.setStatus(set, { ...set.status, observedGeneration: set.metadata.generation, conditions });
    },
  };
}

export function resourceSetControllers(ports: Ports): Controller[] {
  const loaded = new LoadedResources();
  return [setController(loaded), bindingController(ports, loaded)] as Controller[];
}
