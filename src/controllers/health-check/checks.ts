import { conditionOf, isFalse, isTrue } from "../../api/conditions.ts";
import { annotations, labels } from "../../api/keys.ts";
import { kinds } from "../../api/kinds.ts";
import { k8s, type Node } from "../../api/kubernetes.ts";
import { hasAnnotation, isDeleting, keyFor } from "../../api/object.ts";
import { matchesSelector } from "../../api/selector.ts";
import type { Cluster, Machine, MachineHealthCheck } from "../../api/types.ts";
import type { Kube } from "../../kube/client.ts";
import { clusterKeyOf } from "../../kube/indexes.ts";
import { ignoresStatus, type Pass } from "../../kube/manager.ts";
import { membersBy } from "../../kube/store.ts";
import { matching, type Patient } from "../../rollout/health.ts";
import type { Ports } from "../ports.ts";

/** The conditions that health checks keep on a Machine. */
export const succeeded = "HealthCheckSucceeded";
export const ownerRemediated = "OwnerRemediated";
export const externallyRemediated = "ExternallyRemediated";

/** The reason of `HealthCheckSucceeded` while a symptom has yet to outlast its timeout. */
export const suspect = "AwaitingTimeout";

/** How every message of ours on a Machine begins. */
export const blameOf = (check?: MachineHealthCheck): string =>
  `MachineHealthCheck ${check ? `${check.metadata.name}: ` : ""}`;

export const isExempt = (machine: Machine): boolean =>
  hasAnnotation(machine, "cluster.x-k8s.io/skip-remediation") || hasAnnotation(machine, annotations.paused);

const checksByCluster = membersBy<MachineHealthCheck>(clusterKeyOf, ignoresStatus);

/** The health checks whose selector takes in this machine. */
export function checksFor(kube: Kube, { metadata, spec }: Machine): MachineHealthCheck[] {
  return kube
    .list(kinds.MachineHealthCheck, checksByCluster, keyFor(metadata.namespace, spec.clusterName))
    .filter((check) => !isDeleting(check) && matchesSelector(check.spec.selector, metadata.labels));
}

/**
 * Why a machine that has never passed its health checks must not count as ready. Timeouts play no part:
 * otherwise a new machine with a broken Node would be available, and cost an old one, until they ran out.
 */
export function failingCheck(kube: Kube, machine: Machine, node: Pick<Node, "status"> | undefined): string | undefined {
  if (!node || isTrue(machine, succeeded) || isExempt(machine)) return undefined;
  for (const check of checksFor(kube, machine)) {
    const rule = matching(check.spec.checks?.unhealthyNodeConditions, node.status?.conditions)[0]?.rule;
    if (rule) return `${blameOf(check)}the Node has ${rule.type}=${rule.status}`;
  }
  return undefined;
}

/** Since when each thing that machines depend on has held. */
function milestones(cluster: Cluster | undefined) {
  const since = (type: string): number | undefined =>
    isTrue(cluster, type) ? Date.parse(conditionOf(cluster, type)?.lastTransitionTime ?? "") || 0 : undefined;
  return {
    infrastructure: since("InfrastructureReady"),
    controlPlane: since("ControlPlaneInitialized"),
    connection: isFalse(cluster, "RemoteConnectionProbe") ? undefined : (since("RemoteConnectionProbe") ?? 0),
  };
}

// Heartbeats and messages change all the time, and decide nothing.
const nodeConditions = (node: Node | undefined) =>
  node &&
  (node.status?.conditions ?? []).map(({ type, status, lastTransitionTime }) => ({ type, status, lastTransitionTime }));

export function patientOf(machine: Machine, pass: Pass, ports: Ports): Patient {
  const { namespace = "" } = machine.metadata;
  const { clusterName } = machine.spec;
  const unseen = { machine, node: undefined, observedSince: undefined };
  const { infrastructure, controlPlane, connection } = pass.kube.select(
    kinds.Cluster,
    namespace,
    clusterName,
    milestones,
  );
  const nodeName = machine.status?.nodeRef?.name;
  if (infrastructure === undefined) return unseen;
  if (controlPlane === undefined) {
    if (machine.metadata.labels?.[labels.controlPlane] === undefined) return unseen;
    // The first machine has to be judged with no cluster to ask, or one that never boots is never replaced.
    if (!nodeName) return { ...unseen, observedSince: infrastructure };
  }
  const workload = ports.workload(pass, namespace, clusterName);
  if (!workload || connection === undefined) return unseen;
  const node = nodeName ? workload.select(k8s.Node, undefined, nodeName, nodeConditions) : undefined;
  return { machine, node, observedSince: Math.max(infrastructure, controlPlane ?? 0, connection) };
}
