import { conditionOf, isFalse, isTrue, type Verdict, verdict, withConditions } from "../../api/conditions.ts";
import { valueAt } from "../../api/json.ts";
import type { Node } from "../../api/kubernetes.ts";
import { hasAnnotation, isDeleting, type KubeObject } from "../../api/object.ts";
import type { Machine, MachinePool } from "../../api/types.ts";
import { versionCounts } from "../cluster/status.ts";
import { mirrored } from "../contract.ts";
import { activity, allMachines } from "../summary.ts";
import { isUpToDate } from "./machines.ts";
import { kubeletOf } from "./nodes.ts";

type Status = NonNullable<MachinePool["status"]>;

export interface PoolObservation {
  bootstrap: KubeObject | undefined;
  bootstrapped: boolean;
  infrastructure: KubeObject | undefined;
  infrastructureReady: boolean;
  /** Undefined while the cluster cannot be reached. */
  nodes?: Node[];
  /** Undefined if the provider shows no instances. */
  machines?: Machine[];
  /** What a deletion is waiting for. */
  deleting?: string;
}

/** When a ready Node has been so for `minReadySeconds`. */
export function availableAt({ spec }: MachinePool, node: Node): number {
  const ready = conditionOf(node, "Ready");
  if (ready?.status !== "True") return Number.POSITIVE_INFINITY;
  const { minReadySeconds } = spec.template.spec;
  return minReadySeconds ? (Date.parse(ready.lastTransitionTime ?? "") || 0) + minReadySeconds * 1000 : 0;
}

interface Instance {
  ready: boolean;
  available: boolean;
  version: string | undefined;
}

function instancesOf(pool: MachinePool, { machines, nodes }: PoolObservation, now: number): Instance[] | undefined {
  return (
    machines?.map((one) => ({
      ready: isTrue(one, "Ready"),
      available: isTrue(one, "Available"),
      version: one.spec.version,
    })) ??
    nodes?.map((one) => ({
      ready: isTrue(one, "Ready"),
      available: availableAt(pool, one) <= now,
      version: kubeletOf(one),
    }))
  );
}

function countersOf(pool: MachinePool, instances: Instance[]): Status {
  const versions = new Map<string, number>();
  for (const { version } of instances) if (version) versions.set(version, (versions.get(version) ?? 0) + 1);
  return {
    readyReplicas: instances.filter(({ ready }) => ready).length,
    availableReplicas: instances.filter(({ available }) => available).length,
    upToDateReplicas: instances.filter(({ version }) => isUpToDate(pool, version)).length,
    versions: versionCounts(versions),
  };
}

function phaseOf(pool: MachinePool, { initialization, readyReplicas = 0 }: Status, desired: number): Status["phase"] {
  if (isDeleting(pool)) return "Deleting";
  if (!initialization?.infrastructureProvisioned)
    return initialization?.bootstrapDataSecretCreated ? "Provisioning" : "Pending";
  if (readyReplicas === desired) return "Running";
  if (hasAnnotation(pool, "cluster.x-k8s.io/replicas-managed-by")) return "Scaling";
  return readyReplicas < desired ? "ScalingUp" : "ScalingDown";
}

/** Being cut off from the cluster says nothing of its Nodes, so these are then unknown and the counters stay. */
function instanceVerdicts(
  status: Status,
  instances: Instance[] | undefined,
  desired: number,
  provisioned: boolean,
): Verdict[] {
  const { replicas = 0, readyReplicas = 0, availableReplicas = 0, upToDateReplicas = 0 } = status;
  if (!instances) {
    return ["Available", "MachinesReady", "MachinesUpToDate", "RollingOut"].map((type) =>
      verdict(type, undefined, "ConnectionDown", "The cluster cannot be reached"),
    );
  }
  const outdated = instances.length - upToDateReplicas;
  const shortfall = provisioned
    ? `${availableReplicas} available replicas, ${desired} required`
    : "The infrastructure is not ready";
  const available = provisioned && availableReplicas >= desired;
  return [
    verdict("Available", available, available ? "Available" : "NotAvailable", available ? "" : shortfall),
    allMachines("MachinesReady", "Ready", Math.max(replicas, instances.length), readyReplicas),
    allMachines("MachinesUpToDate", "UpToDate", instances.length, upToDateReplicas),
    activity("RollingOut", outdated > 0 && `${outdated} replicas run another version. The provider sets the pace`),
  ];
}

export function poolStatus(pool: MachinePool, seen: PoolObservation, paused: Verdict, now: number): Status {
  const { bootstrap, infrastructureRef } = pool.spec.template.spec;
  const desired = isDeleting(pool) ? 0 : (pool.spec.replicas ?? 1);
  const reported = valueAt(seen.infrastructure?.status, "replicas");
  const replicas = typeof reported === "number" ? reported : (pool.spec.providerIDList?.length ?? 0);
  const instances = instancesOf(pool, seen, now);
  const provisioned = seen.infrastructureReady || pool.status?.initialization?.infrastructureProvisioned === true;
  const nodeRefs = seen.nodes?.map(({ metadata: { name, uid } }) => ({ apiVersion: "v1", kind: "Node", name, uid }));
  const status: Status = {
    ...pool.status,
    ...(instances && countersOf(pool, instances)),
    ...(nodeRefs && { nodeRefs: nodeRefs.length > 0 ? nodeRefs : undefined }),
    observedGeneration: pool.metadata.generation,
    replicas,
    initialization: { bootstrapDataSecretCreated: seen.bootstrapped, infrastructureProvisioned: provisioned },
  };
  const repairs = seen.machines?.filter((one) => isDeleting(one) && isFalse(one, "HealthCheckSucceeded")).length ?? 0;
  const scaling = `from ${replicas} to ${desired} replicas`;
  const verdicts = [
    ...instanceVerdicts(status, instances, desired, seen.infrastructureReady && !isDeleting(pool)),
    bootstrap?.configRef
      ? mirrored("BootstrapConfigReady", bootstrap.configRef, seen.bootstrap, seen.bootstrapped)
      : verdict("BootstrapConfigReady", true, "DataSecretProvided"),
    mirrored(
      "InfrastructureReady",
      infrastructureRef,
      seen.infrastructure,
      seen.infrastructure ? seen.infrastructureReady : provisioned,
    ),
    activity("ScalingUp", replicas < desired && `Scaling up ${scaling}`),
    activity("ScalingDown", replicas > desired && `Scaling down ${scaling}`),
    activity("Remediating", repairs > 0 && `${repairs} unhealthy Machines are being deleted`),
    activity("Deleting", seen.deleting),
    paused,
  ];
  return { ...status, phase: phaseOf(pool, status, desired), conditions: withConditions(pool, verdicts, now) };
}
