import { type Hold, heldVerdict } from "../../api/conditions.ts";
import { equal } from "../../api/json.ts";
import { finalizers } from "../../api/keys.ts";
import { kinds } from "../../api/kinds.ts";
import { isDeleting } from "../../api/object.ts";
import type { MachineDeployment, MachineSet } from "../../api/types.ts";
import type { Kube } from "../../kube/client.ts";
import { byControllerUid } from "../../kube/indexes.ts";
import type { Controller } from "../../kube/manager.ts";
import { replicasOf } from "../../rollout/pool/policy.ts";
import { type ClusterFacts, clusterOf, pausedVerdict } from "../cluster/facts.ts";
import { referenced } from "../contract.ts";
import { controllerNamed } from "../machine/lineage.ts";
import { adopt, clusterReference, ownersWith } from "../owners.ts";
import { reportPause } from "../pause.ts";
import type { Ports } from "../ports.ts";
import { advancePool } from "./advance.ts";
import { templateRefsOf } from "./methods.ts";
import { machinesOf } from "./rosters.ts";
import { adoptOrphans } from "./sets.ts";
import { countersDelay, isNews, setStatus } from "./status.ts";

/** Gives a pool its finalizer, its replica count, and its Cluster as an owner. */
export async function enrol<T extends MachineDeployment | MachineSet>(
  kube: Kube,
  stored: T,
  cluster: ClusterFacts,
  finalizer: string,
): Promise<T> {
  const { clusterName } = stored.spec;
  const owned = await adopt(
    kube,
    await kube.setFinalizer(stored, finalizer, true),
    clusterReference(clusterName, cluster.uid),
    clusterName,
  );
  return owned.spec.replicas === undefined ? kube.patch(owned, { spec: { replicas: replicasOf(owned) } }) : owned;
}

/** A MachineSet's deletion, and for one that stands alone everything else too: it is a pool with one revision. */
export function setController(ports: Ports): Controller<MachineSet> {
  return {
    name: "machine-set",
    kind: kinds.MachineSet,
    async reconcile(stored, pass) {
      const { kube, now } = pass;
      const cluster = clusterOf(kube, stored);
      const paused = pausedVerdict(stored, cluster);
      if (paused.status === "True") return reportPause(pass, stored, paused);
      const standsAlone = !controllerNamed(stored, "MachineDeployment");
      let set = stored;
      let hold: Hold | undefined;
      if (isDeleting(set)) {
        const machines = kube.list(kinds.Machine, byControllerUid, set.metadata.uid ?? "");
        // With --cascade=orphan the garbage collector is about to release them, and they are meant to stay.
        if (machines.length === 0) await kube.setFinalizer(set, finalizers.machineSet, false);
        else if (!set.metadata.finalizers?.includes("orphan"))
          await Promise.all(machines.map((machine) => kube.delete(machine)));
        if (machines.length === 0) return;
      } else if (cluster) {
        await shareTemplates(kube, set, cluster);
        if (standsAlone) {
          await adoptOrphans(kube, set, kinds.Machine);
          set = await enrol(kube, set, cluster, finalizers.machineSet);
          const current = {
            name: set.metadata.name,
            machines: machinesOf(kube, set).machines,
            method: "replace",
          } as const;
          hold = await advancePool(ports, pass, {
            object: set,
            set,
            cluster,
            current,
            old: [],
            previousReplicas: replicasOf(set),
          });
        }
      }
      if (!standsAlone) return;
      const { machines } = machinesOf(kube, set);
      const status = setStatus(
        set,
        { all: [machines], current: machines },
        isDeleting(set) ? 0 : replicasOf(set),
        now,
        heldVerdict(hold),
      );
      if (equal(status, set.status) || (!isNews(set.status, status) && pass.defer(countersDelay))) return;
      await kube.setStatus(set, status);
    },
  };
}

/** `clusterctl move` takes along what a Cluster owns. */
async function shareTemplates(kube: Kube, set: MachineSet, cluster: ClusterFacts): Promise<void> {
  for (const ref of templateRefsOf(set)) {
    const template = referenced(kube, set, ref);
    const ownerReferences = template && ownersWith(template, clusterReference(set.spec.clusterName, cluster.uid));
    if (template && ownerReferences !== template.metadata.ownerReferences)
      await kube.patch(template, { metadata: { ownerReferences } });
  }
}
