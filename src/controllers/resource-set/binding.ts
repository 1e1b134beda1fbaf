/** Applies resources to one cluster, and alone writes its binding. A cluster that hangs holds up no other. */
import { messageOf } from "../../api/errors.ts";
import { kinds } from "../../api/kinds.ts";
import { byName, idOf, isDeleting, type KubeObject, ownerReferenceTo, timestamp } from "../../api/object.ts";
import { matchesSelector } from "../../api/selector.ts";
import type { Cluster, ClusterResourceSet, ClusterResourceSetBinding } from "../../api/types.ts";
import type { Kube } from "../../kube/client.ts";
import { type Controller, ignoresStatus, type Pass } from "../../kube/manager.ts";
import { ApiError, failedWith } from "../../kube/port.ts";
import { membersBy } from "../../kube/store.ts";
import { clusterFacts, isPaused } from "../cluster/facts.ts";
import type { Ports } from "../ports.ts";
import type { LoadedResources } from "./loaded.ts";
import type { Resource } from "./resources.ts";

type Entry = NonNullable<ClusterResourceSetBinding["spec"]["bindings"]>[number];
type Receipt = NonNullable<Entry["resources"]>[number];

const retryInterval = 10_000;

export const specsByNamespace = membersBy<KubeObject>((object) => object.metadata.namespace, ignoresStatus);

/** An empty selector selects no cluster. */
export function selects({ spec: { clusterSelector } }: ClusterResourceSet, cluster: Cluster): boolean {
  const { matchLabels = {}, matchExpressions = [] } = clusterSelector;
  const empty = Object.keys(matchLabels).length + matchExpressions.length === 0;
  return !empty && matchesSelector(clusterSelector, cluster.metadata.labels);
}

export const entryFor = (binding: ClusterResourceSetBinding | undefined, set: ClusterResourceSet): Entry | undefined =>
  binding?.spec.bindings?.find((entry) => entry.clusterResourceSetName === set.metadata.name);

const receiptFor = (entry: Entry | undefined, { kind, name }: Resource): Receipt | undefined =>
  entry?.resources?.find((receipt) => receipt.kind === kind && receipt.name === name);

export function isDue(set: ClusterResourceSet, entry: Entry | undefined, resource: Resource): boolean {
  const receipt = receiptFor(entry, resource);
  return !receipt?.applied || (set.spec.strategy === "Reconcile" && receipt.hash !== resource.hash);
}

/** Tries every object, since one may wait on a later one. Returns the first failure. */
async function applyResource({ api }: Kube, set: ClusterResourceSet, resource: Resource): Promise<string | undefined> {
  const overwrite = set.spec.strategy === "Reconcile";
  let failure: string | undefined;
  for (const object of resource.objects) {
    try {
      await (overwrite ? api.apply(object, "rollwright-resource-set") : api.create(object));
    } catch (error) {
      if (!overwrite && failedWith(error, 409)) continue;
      // A refusal can quote the values that it refuses.
      const secret = resource.kind === "Secret" || object.kind === "Secret";
      failure ??= `${idOf(object)}: ${secret && error instanceof ApiError ? `refused with HTTP ${error.code}` : messageOf(error)}`;
      if (!(error instanceof ApiError)) break;
    }
  }
  return failure;
}

async function applySet(
  ports: Ports,
  pass: Pass,
  cluster: Cluster,
  set: ClusterResourceSet,
  entry: Entry | undefined,
  resources: Resource[],
): Promise<Entry | undefined> {
  const due = resources.filter((resource) => isDue(set, entry, resource));
  const workload = due.length > 0 && ports.workload(pass, cluster.metadata.namespace ?? "", cluster.metadata.name);
  if (!workload) return entry;
  let receipts = entry?.resources ?? [];
  for (const resource of due) {
    const { kind, name, hash } = resource;
    const old = receiptFor(entry, resource);
    const failure = await applyResource(workload, set, resource);
    if (failure) pass.checkAt(pass.now + retryInterval);
    if (failure && old?.applied === false && old.hash === hash) continue;
    if (failure)
      ports.event(set, "Warning", "ApplyFailed", `${kind} ${name} on Cluster ${cluster.metadata.name}: ${failure}`);
    const receipt = { kind, name, hash, applied: !failure, lastAppliedTime: timestamp(pass.now) };
    receipts = [...receipts.filter((other) => other !== old), receipt];
  }
  return { clusterResourceSetName: set.metadata.name, resources: receipts };
}

export function bindingController(ports: Ports, loaded: LoadedResources): Controller<Cluster> {
  return {
    name: "resource-set-binding",
    kind: kinds.Cluster,
    wakesOn: ignoresStatus,
    async reconcile(cluster, pass) {
      const { kube } = pass;
      const { namespace = "", name, uid } = cluster.metadata;
      const facts = kube.select(kinds.Cluster, namespace, name, clusterFacts);
      if (!facts || facts.deleting || isPaused(cluster, facts)) return;
      const binding = kube.get(kinds.ClusterResourceSetBinding, namespace, name);
      // What an earlier cluster of this name was given, this one still needs.
      if (binding?.metadata.ownerReferences?.some((owner) => owner.kind === cluster.kind && owner.uid !== uid)) {
        return kube.delete(binding);
      }
      const sets = kube.list(kinds.ClusterResourceSet, specsByNamespace, namespace).filter((set) => !isDeleting(set));
      const bindings: Entry[] = [];
      for (const set of sets.sort(byName)) {
        const active = facts.controlPlaneInitialized && !isPaused(set, undefined) && selects(set, cluster);
        const entry = await applySet(
          ports,
          pass,
          cluster,
          set,
          entryFor(binding, set),
          active ? loaded.get(set, pass) : [],
        );
        if (entry) bindings.push(entry);
      }
      if (bindings.length === 0) return binding && kube.delete(binding);
      // With the Cluster as its only owner, the binding goes when the Cluster does.
      const metadata = { name, namespace, ownerReferences: [ownerReferenceTo(cluster)] };
      const { apiVersion, kind } = kinds.ClusterResourceSetBinding;
      const spec = { clusterName: name, bindings };
      await (binding ? kube.patch(binding, { metadata, spec }) : kube.create({ apiVersion, kind, metadata, spec }));
    },
  };
}
