/** What exists of a cluster, read so that only changes that matter to its topology wake it. */
import { equal } from "../../api/json.ts";
import { labels } from "../../api/keys.ts";
import { kinds } from "../../api/kinds.ts";
import { k8s, type Node } from "../../api/kubernetes.ts";
import { withPrefix } from "../../api/kubernetes-version.ts";
import {
  type ContractReference,
  controllerOf,
  groupOf,
  idOf,
  isDeleting,
  type KubeObject,
  keyOf,
  kindNamed,
} from "../../api/object.ts";
import type { ClusterClass, Machine, MachinePool, TemplateReference } from "../../api/types.ts";
import type { Kube } from "../../kube/client.ts";
import { clusterKeyOf } from "../../kube/indexes.ts";
import { membersBy, type Tally } from "../../kube/store.ts";
import { runsVersion } from "../../rollout/change.ts";
import { isQuarantined } from "../../rollout/marks.ts";
import { Fault } from "../../topology/fault.ts";
import { topologyLabels } from "../../topology/keys.ts";
import {
  type Current,
  isTopologyOwned,
  type ManagedCluster,
  type Member,
  objectKindOf,
  type Worker,
  type WorkerRole,
} from "../../topology/members.ts";
import type { WorkerState } from "../../topology/upgrade.ts";
import { kindOfRef } from "../contract.ts";
import { withoutStatus } from "./blueprint.ts";
import type { Context } from "./context.ts";

export const changedBeyondStatus = (before: KubeObject, after: KubeObject): boolean =>
  !equal(withoutStatus(before), withoutStatus(after));

const ownedByTopology = membersBy<KubeObject>(
  (object) => (isTopologyOwned(object) ? clusterKeyOf(object) : undefined),
  changedBeyondStatus,
);

/** An object that the topology made, and that something refers to. */
export function copyAt(kube: Kube, cluster: ManagedCluster, reference: ContractReference): KubeObject {
  const object = kube.get(kindOfRef(reference), cluster.metadata.namespace, reference.name, withoutStatus);
  if (!object) throw new Fault("ObjectNotFound", `${reference.kind} ${reference.name} is in use, and does not exist`);
  if (isTopologyOwned(object) && object.metadata.labels?.[labels.clusterName] === cluster.metadata.name) return object;
  const needed = `${topologyLabels.owned} and ${labels.clusterName}=${cluster.metadata.name}`;
  throw new Fault("ObjectNotOwned", `${idOf(object)} is not this topology's: it needs the labels ${needed}`);
}

export const shimName = (cluster: ManagedCluster): string => `${cluster.metadata.name}-shim`;

export function observe(kube: Kube, cluster: ManagedCluster, { spec }: ClusterClass): Current {
  const workers = (kind: typeof kinds.MachineDeployment | typeof kinds.MachinePool): Worker[] =>
    kube.list<KubeObject>(kind, ownedByTopology, keyOf(cluster)) as Worker[];
  function part(reference: ContractReference | undefined, source: TemplateReference): KubeObject | undefined {
    if (reference) return copyAt(kube, cluster, reference);
    // A crash may have come between creating it and recording it on the Cluster.
    return kube
      .list(kindNamed(groupOf(source.apiVersion), objectKindOf(source)), ownedByTopology, keyOf(cluster))
      .find((object) => !isDeleting(object) && !controllerOf(object));
  }
  return {
    infrastructureCluster: part(cluster.spec.infrastructureRef, spec.infrastructure.templateRef),
    controlPlane: part(cluster.spec.controlPlaneRef, spec.controlPlane.templateRef),
    machineDeployment: workers(kinds.MachineDeployment),
    machinePool: workers(kinds.MachinePool),
  };
}

/** The version that a machine is meant to run, or none while its kubelet runs another. */
function versionOf({ spec: { version = "" }, status }: Machine): string {
  const kubelet = status?.nodeInfo?.kubeletVersion;
  return kubelet && !runsVersion(kubelet, version) ? "" : withPrefix(version);
}

/** How many of a deployment's machines run each version. It wakes readers only when a version comes or goes. */
const versionsByDeployment: Tally<Machine, Map<string, number>> = {
  index(machine) {
    const name = machine.metadata.labels?.[topologyLabels.machineDeployment];
    return name === undefined || isQuarantined(machine) ? undefined : `${clusterKeyOf(machine)}/${name}`;
  },
  empty: () => new Map(),
  update(counts, before, after) {
    const [from, to] = [before && versionOf(before), after && versionOf(after)];
    if (from === to) return false;
    const appears = to !== undefined && !counts.has(to);
    if (to !== undefined) counts.set(to, (counts.get(to) ?? 0) + 1);
    if (from === undefined) return appears;
    counts.set(from, (counts.get(from) ?? 0) - 1);
    return (counts.get(from) === 0 && counts.delete(from)) || appears;
  },
};

const nodeNames = (pool: MachinePool | undefined): string[] =>
  pool?.status?.nodeRefs?.map(({ name = "" }) => name) ?? [];
const kubeletVersion = (node: Node | undefined): string | undefined => node?.status?.nodeInfo?.kubeletVersion;

function poolLags({ ports, pass, cluster }: Context, member: Member, version: string): boolean {
  const { namespace = "", name } = cluster.metadata;
  const nodes = pass.kube.select(kinds.MachinePool, namespace, member.name, nodeNames);
  const workload = nodes.length > 0 ? ports.workload(pass, namespace, name) : undefined;
  return nodes.some((node) => !runsVersion(workload?.select(k8s.Node, undefined, node, kubeletVersion) ?? "", version));
}

/** Machines are looked at only during an upgrade: at other times they would wake the topology for nothing. */
export function workerState(context: Context, member: Member & { role: WorkerRole }, inUpgrade: boolean): WorkerState {
  const { pass, cluster } = context;
  const version = workerVersion(member, cluster);
  if (!version || !inUpgrade) return { member, version, upgrading: false };
  if (member.role === "machinePool") return { member, version, upgrading: poolLags(context, member, version) };
  const counts = pass.kube.tally(kinds.Machine, versionsByDeployment, `${keyOf(cluster)}/${member.settings.name}`);
  return { member, version, upgrading: counts.size > Number(counts.has(version)) };
}

export const workerVersion = ({ current }: Member, cluster: ManagedCluster): string | undefined =>
  current && withPrefix((current as Worker).spec.template.spec.version ?? cluster.spec.topology.version);
