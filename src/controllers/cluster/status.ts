import { conditionOf, isFalse, type Verdict, verdict, withConditions } from "../../api/conditions.ts";
import { valueAt } from "../../api/json.ts";
import { compareText, isDeleting, type KubeObject } from "../../api/object.ts";
import type { Cluster, MachineDeployment, MachinePool, MachineSet } from "../../api/types.ts";
import { failureDomainsOf, mirrored, providerCondition } from "../contract.ts";
import { activity, allMachines, type Gate, summary } from "../summary.ts";
import type { Census } from "./census.ts";

type Status = NonNullable<Cluster["status"]>;
type Counters = NonNullable<Status["workers"]>;
export type WorkerPool = MachineDeployment | MachinePool | MachineSet;

export interface ClusterObservation {
  infrastructure: KubeObject | undefined;
  infrastructureProvisioned: boolean;
  controlPlane: KubeObject | undefined;
  controlPlaneInitialized: boolean;
  /** MachineDeployments, MachinePools and the MachineSets that stand alone. */
  pools: WorkerPool[];
  controlPlaneMachines: Census;
  workers: Census;
  deleting: Verdict;
  paused: Verdict;
}

export function clusterStatus(cluster: Cluster, seen: ClusterObservation, now: number): Status {
  const { infrastructure, infrastructureProvisioned, controlPlane, controlPlaneInitialized } = seen;
  const verdicts = [...partVerdicts(cluster, seen), ...machineVerdicts(seen), seen.deleting, seen.paused];
  const find = (type: string): Verdict | undefined =>
    verdicts.find((one) => one.type === type) ?? conditionOf(cluster, type);
  const counted = controlPlane ? countersOf([controlPlane]) : countersFrom(seen.controlPlaneMachines);
  return {
    ...cluster.status,
    observedGeneration: cluster.metadata.generation,
    phase: phaseOf(cluster, seen),
    initialization:
      infrastructureProvisioned || controlPlaneInitialized
        ? {
            infrastructureProvisioned: infrastructureProvisioned || undefined,
            controlPlaneInitialized: controlPlaneInitialized || undefined,
          }
        : undefined,
    failureDomains:
      infrastructure && infrastructureProvisioned ? failureDomainsOf(infrastructure) : cluster.status?.failureDomains,
    controlPlane: { ...cluster.status?.controlPlane, ...counted },
    workers: { ...cluster.status?.workers, ...countersOf(seen.pools) },
    conditions: withConditions(cluster, [summary("Available", availabilityGates(cluster), find), ...verdicts], now),
  };
}

function availabilityGates(cluster: Cluster): Gate[] {
  const parts = ["RemoteConnectionProbe", "InfrastructureReady", "ControlPlaneAvailable", "WorkersAvailable"];
  // An upgrade that is under way leaves the topology unreconciled, and the cluster available.
  if (conditionOf(cluster, "TopologyReconciled")?.reason === "ReconcileFailed") parts.push("TopologyReconciled");
  return [
    { conditionType: "Deleting", polarity: "Negative" },
    ...parts.map((conditionType) => ({ conditionType })),
    ...(cluster.spec?.availabilityGates ?? []),
  ];
}

function phaseOf(cluster: Cluster, seen: ClusterObservation): Status["phase"] {
  if (isDeleting(cluster)) return "Deleting";
  if (seen.infrastructureProvisioned && cluster.spec?.controlPlaneEndpoint?.host) return "Provisioned";
  return cluster.spec?.infrastructureRef || cluster.spec?.controlPlaneRef ? "Provisioning" : "Pending";
}

function partVerdicts({ spec }: Cluster, seen: ClusterObservation): Verdict[] {
  const { controlPlaneInitialized: initialized, infrastructureProvisioned: provisioned } = seen;
  const ownPlaneUp = seen.controlPlaneMachines.available > 0;
  const unavailable = seen.pools
    .filter((pool) => isFalse(pool, "Available"))
    .map(({ kind, metadata }) => `${kind} ${metadata.name}`);
  return [
    spec?.infrastructureRef
      ? mirrored("InfrastructureReady", spec.infrastructureRef, seen.infrastructure, provisioned)
      : verdict("InfrastructureReady", provisioned, provisioned ? "Ready" : "ObjectDoesNotExist"),
    verdict("ControlPlaneInitialized", initialized, initialized ? "Initialized" : "NotInitialized"),
    spec?.controlPlaneRef
      ? mirrored("ControlPlaneAvailable", spec.controlPlaneRef, seen.controlPlane, initialized, "Available")
      : verdict("ControlPlaneAvailable", ownPlaneUp, ownPlaneUp ? "Available" : "NotAvailable"),
    unavailable.length > 0
      ? verdict("WorkersAvailable", false, "NotAvailable", `Not available: ${unavailable.slice(0, 5).join(", ")}`)
      : verdict("WorkersAvailable", true, seen.pools.length > 0 ? "Available" : "NoWorkers"),
  ];
}

function machineVerdicts({ controlPlane, pools, controlPlaneMachines: plane, workers }: ClusterObservation): Verdict[] {
  const parts = controlPlane ? [controlPlane, ...pools] : pools;
  const anyPart = (type: string): Verdict => {
    const busy = parts.filter((part) => providerCondition(part, type)?.status === "True");
    return activity(
      type,
      busy
        .slice(0, 5)
        .map(({ kind, metadata }) => `${kind} ${metadata.name}`)
        .join(", "),
    );
  };
  return [
    allMachines("ControlPlaneMachinesReady", "Ready", plane.total, plane.ready),
    allMachines("ControlPlaneMachinesUpToDate", "UpToDate", plane.total, plane.upToDate),
    allMachines("WorkerMachinesReady", "Ready", workers.total, workers.ready),
    allMachines("WorkerMachinesUpToDate", "UpToDate", workers.total, workers.upToDate),
    ...["RollingOut", "ScalingUp", "ScalingDown", "Remediating"].map(anyPart),
  ];
}

const countersFrom = ({ total, staying, ready, available, upToDate }: Census): Counters => ({
  desiredReplicas: staying,
  replicas: total,
  readyReplicas: ready,
  availableReplicas: available,
  upToDateReplicas: upToDate,
});

/** Sums what each part reports, under either version of the contract. */
function countersOf(parts: readonly KubeObject[]): Counters {
  const sum = (where: "spec" | "status", ...fields: string[]): number =>
    parts.reduce((total, part) => {
      const values = fields.flatMap((field) => [valueAt(part[where], "v1beta2", field), valueAt(part[where], field)]);
      return total + (values.find((value) => typeof value === "number") ?? 0);
    }, 0);
  const versions = new Map<string, number>();
  for (const part of parts) {
    for (const { version, replicas = 0 } of (valueAt(part.status, "versions") ?? []) as NonNullable<
      Counters["versions"]
    >) {
      versions.set(version, (versions.get(version) ?? 0) + replicas);
    }
  }
  return {
    desiredReplicas: sum("spec", "replicas"),
    replicas: sum("status", "replicas"),
    readyReplicas: sum("status", "readyReplicas"),
    availableReplicas: sum("status", "availableReplicas", "readyReplicas"),
    upToDateReplicas: sum("status", "upToDateReplicas", "updatedReplicas"),
    versions: versionCounts(versions),
  };
}

/** `status.versions`: lowest first. */
export function versionCounts(counts: ReadonlyMap<string, number>): Counters["versions"] {
  if (counts.size === 0) return undefined;
  const padded = (version: string): string => version.replace(/\d+/g, (digits) => digits.padStart(8, "0"));
  return [...counts]
    .sort(([a], [b]) => compareText(padded(a), padded(b)))
    .slice(0, 32)
    .map(([version, replicas]) => ({ version, replicas: replicas || undefined }));
}
