/** Deletes what a topology made and no longer uses: rotated templates, and whatever a crash left behind. */
import { equal } from "../../api/json.ts";
import { annotations } from "../../api/keys.ts";
import { kinds } from "../../api/kinds.ts";
import {
  type ContractReference,
  controllerOf,
  groupOf,
  hasAnnotation,
  isDeleting,
  type KubeObject,
  keyOf,
  kindNamed,
} from "../../api/object.ts";
import type { MachineDeployment, MachineSet } from "../../api/types.ts";
import { clusterKeyOf } from "../../kube/indexes.ts";
import type { Controller } from "../../kube/manager.ts";
import { membersBy } from "../../kube/store.ts";
import {
  type Current,
  isTopologyOwned,
  type Member,
  machineTemplateOf,
  objectKindOf,
  type Worker,
} from "../../topology/members.ts";
import { healthCheckOf } from "../../topology/objects.ts";
import { clusterOf, isPaused } from "../cluster/facts.ts";
import { kindOfRef } from "../contract.ts";
import type { Context } from "./context.ts";
import { changedBeyondStatus } from "./observe.ts";

/** By the UID of the Cluster that owns them. What has a controller is that controller's to delete. */
const madeByTopology = membersBy<KubeObject>((object) => {
  const made = object.kind === kinds.MachineHealthCheck.kind || hasAnnotation(object, annotations.clonedFromName);
  if (!made || !isTopologyOwned(object) || controllerOf(object)) return undefined;
  return object.metadata.ownerReferences?.find(({ kind }) => kind === kinds.Cluster.kind)?.uid;
}, changedBeyondStatus);

function referencesOf(pool: KubeObject): ContractReference[] {
  const { infrastructureRef, bootstrap } = (pool as Worker).spec.template.spec;
  return bootstrap?.configRef ? [infrastructureRef, bootstrap.configRef] : [infrastructureRef];
}

const users = membersBy<KubeObject>(clusterKeyOf, (before, after) => !equal(referencesOf(before), referencesOf(after)));

export async function sweep(
  { pass: { kube }, memory, cluster }: Context,
  current: Current,
  members: Member[],
): Promise<void> {
  const used = [kinds.MachineDeployment, kinds.MachineSet, kinds.MachinePool]
    .flatMap((kind) => kube.list<KubeObject>(kind, users, keyOf(cluster)))
    .flatMap(referencesOf)
    .concat(machineTemplateOf(current.controlPlane) ?? []);
  for (const reference of used) memory.kinds.add(kindOfRef(reference));
  for (const { field, source, rotates } of members.flatMap(({ slots }) => slots)) {
    if (field !== "self")
      memory.kinds.add(kindNamed(groupOf(source.apiVersion), rotates ? source.kind : objectKindOf(source)));
  }
  const kept = new Set([
    ...used.map(({ kind, name }) => `${kind}/${name}`),
    ...members.filter((member) => healthCheckOf(cluster, member)).map(({ name }) => `MachineHealthCheck/${name}`),
  ]);
  // All of it is chosen before the first await, from one view of the cache.
  const unused = [...memory.kinds, kinds.MachineHealthCheck]
    .flatMap((kind) => kube.list<KubeObject>(kind, madeByTopology, cluster.metadata.uid ?? ""))
    .filter(({ kind, metadata }) => !kept.has(`${kind}/${metadata.name}`));
  for (const member of members) if (member.current) kept.add(`${member.current.kind}/${member.name}`);
  for (const name of memory.stored.keys()) if (!kept.has(name)) memory.stored.delete(name);
  for (const object of unused) await kube.delete(object);
}

/** Upstream deletes templates under finalizers of its own. The sweep needs none, so it lets go of those. */
export const finalizerControllers = [kinds.MachineDeployment, kinds.MachineSet].map(
  (kind): Controller<MachineDeployment | MachineSet> => ({
    name: `topology-${kind.kind.toLowerCase()}`,
    kind,
    wakesOn: (_, after) => isDeleting(after),
    async reconcile(pool, { kube }) {
      if (!isDeleting(pool) || isPaused(pool, clusterOf(kube, pool))) return;
      await kube.setFinalizer(pool, `${kind.kind.toLowerCase()}.topology.cluster.x-k8s.io`, false);
    },
  }),
);
