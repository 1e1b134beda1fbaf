import { conditionOf, isTrue, type Verdict, verdict, withConditions } from "../../api/conditions.ts";
import { equal, valueAt } from "../../api/json.ts";
import { annotations } from "../../api/keys.ts";
import type { Node } from "../../api/kubernetes.ts";
import { isDeleting, timestamp } from "../../api/object.ts";
import type { Machine, MachineStatus } from "../../api/types.ts";
import { runsVersion } from "../../rollout/change.ts";
import { isQuarantined, updateFailed, updateOf, withdrawalOf } from "../../rollout/marks.ts";
import { disconnectedGrace } from "../cluster/facts.ts";
import { mirrored, textAt } from "../contract.ts";
import { activity, type Gate, summary } from "../summary.ts";
import type { DeletionProgress, MachineObservation } from "./deletion.ts";
import type { Lineage } from "./lineage.ts";

export interface MachineFacts extends MachineObservation {
  infrastructureProvisioned: boolean;
  lineage: Lineage | undefined;
  deletion: DeletionProgress | undefined;
  /** A health check that a machine fails though it has not been judged yet. */
  failingCheck: string | undefined;
  paused: Verdict;
}

/** The status, and when it will change by itself. */
export function machineStatus(
  machine: Machine,
  facts: MachineFacts,
  now: number,
): { status: MachineStatus; changesAt?: number } {
  const { infrastructure, infrastructureProvisioned, node } = facts;
  const { bootstrap, infrastructureRef } = machine.spec;
  const bootstrapped = bootstrap.dataSecretName !== undefined;
  const { disconnectedSince } = facts.cluster ?? {};
  const staleAt = !facts.workload && disconnectedSince ? Date.parse(disconnectedSince) + disconnectedGrace : undefined;
  const parts = [
    bootstrap.configRef
      ? mirrored("BootstrapConfigReady", bootstrap.configRef, facts.bootstrap, bootstrapped)
      : verdict("BootstrapConfigReady", true, "DataSecretProvided"),
    mirrored("InfrastructureReady", infrastructureRef, infrastructure, infrastructureProvisioned),
    ...nodeVerdicts(machine, facts, staleAt !== undefined && staleAt <= now),
    updatingVerdict(machine),
    facts.deletion
      ? verdict("Deleting", true, facts.deletion.reason, facts.deletion.message)
      : activity("Deleting", false),
    facts.paused,
  ];
  const ready = readyVerdict(machine, facts, parts);
  const { available, availableAt } = availability(machine, ready, node !== undefined, now);
  const upToDate = facts.lineage ? [upToDateVerdict(machine, facts.lineage, node)] : [];
  const initialized = bootstrapped || infrastructureProvisioned;
  const status: MachineStatus = {
    ...machine.status,
    observedGeneration: machine.metadata.generation,
    initialization: initialized
      ? {
          bootstrapDataSecretCreated: bootstrapped || undefined,
          infrastructureProvisioned: infrastructureProvisioned || undefined,
        }
      : undefined,
    nodeRef: machine.status?.nodeRef ?? (node && { name: node.metadata.name }),
    nodeInfo: node?.status?.nodeInfo ?? machine.status?.nodeInfo,
    addresses: (infrastructureProvisioned && addressesOf(facts)) || machine.status?.addresses,
    failureDomain: textAt(infrastructure, "status", "failureDomain") ?? machine.status?.failureDomain,
    certificatesExpiryDate: certificatesExpiryOf(machine, facts),
    deletion: facts.deletion && !equal(facts.deletion.startTimes, {}) ? facts.deletion.startTimes : undefined,
    conditions: withConditions(machine, [available, ready, ...upToDate, ...parts], now),
  };
  status.phase = phaseOf(machine, status);
  if (status.phase !== machine.status?.phase) status.lastUpdated = timestamp(now);
  return { status, changesAt: availableAt ?? (staleAt !== undefined && staleAt > now ? staleAt : undefined) };
}

function addressesOf({ infrastructure }: MachineFacts): MachineStatus["addresses"] {
  const reported = valueAt(infrastructure?.status, "addresses") as MachineStatus["addresses"];
  const addresses = Array.isArray(reported) ? reported.filter((entry) => entry?.address) : [];
  return addresses.length > 0 ? addresses.map(({ type, address }) => ({ type, address })) : undefined;
}

function certificatesExpiryOf(machine: Machine, { bootstrap }: MachineFacts): string | undefined {
  const key = annotations.certificatesExpiry;
  const time = Date.parse(machine.metadata.annotations?.[key] ?? bootstrap?.metadata.annotations?.[key] ?? "");
  return time > 0 ? timestamp(time) : undefined;
}

function phaseOf(machine: Machine, { initialization, nodeRef }: MachineStatus): MachineStatus["phase"] {
  if (isDeleting(machine)) return "Deleting";
  if (updateOf(machine)) return "Updating";
  if (initialization?.infrastructureProvisioned) return nodeRef ? "Running" : "Provisioned";
  return initialization?.bootstrapDataSecretCreated ? "Provisioning" : "Pending";
}

const pressures = ["MemoryPressure", "DiskPressure", "PIDPressure"];

function nodeVerdicts(machine: Machine, { workload, node }: MachineFacts, stale: boolean): Verdict[] {
  const both = (holds: boolean | undefined, reason: string, message: string): Verdict[] =>
    ["NodeReady", "NodeHealthy"].map((type) => verdict(type, holds, reason, message));
  const bound = machine.status?.nodeRef?.name;
  if (!bound && !node) return both(undefined, "InspectionFailed", "Waiting for a Node");
  if (!workload) return stale ? both(undefined, "ConnectionDown", "The workload cluster cannot be reached") : [];
  if (!node) return both(false, "NodeDeleted", `Node ${bound} has been deleted`);
  const ready = conditionOf(node, "Ready");
  const isReady = ready && ready.status !== "Unknown" ? ready.status === "True" : undefined;
  const readyMessage = isReady
    ? ""
    : `Node.Ready: ${ready?.message || ready?.reason || ready?.status || "not yet reported"}`;
  const pressed = pressures
    .filter((type) => conditionOf(node, type)?.status === "True")
    .map((type) => `Node.${type} is True`);
  const healthy = pressed.length > 0 ? false : isReady;
  const reason = (holds: boolean | undefined, quality: string): string =>
    holds === undefined ? `Node${quality}Unknown` : holds ? `Node${quality}` : `NodeNot${quality}`;
  return [
    verdict("NodeReady", isReady, reason(isReady, "Ready"), readyMessage),
    verdict("NodeHealthy", healthy, reason(healthy, "Healthy"), [readyMessage, ...pressed].filter(Boolean).join("; ")),
  ];
}

/** The update controller says more while an update lasts, and that is kept. */
function updatingVerdict(machine: Machine): Verdict {
  const update = updateOf(machine);
  if (!update) return activity("Updating", false);
  const known = conditionOf(machine, "Updating");
  return known?.status === "True" ? known : updateProgress(machine, false);
}

export function updateProgress(machine: Machine, failed: boolean, detail?: string): Verdict {
  const harmless = updateOf(machine)?.affectsAvailability === false ? " (does not affect availability)" : "";
  const message = `In-place update ${failed ? "failed" : "in progress"}${harmless}${detail ? `: ${detail.slice(0, 1024)}` : ""}`;
  return verdict("Updating", true, failed ? updateFailed : "InPlaceUpdating", message);
}

const readinessGates: Gate[] = [
  { conditionType: "Deleting", polarity: "Negative" },
  { conditionType: "BootstrapConfigReady" },
  { conditionType: "InfrastructureReady" },
  { conditionType: "NodeHealthy" },
];

function readyVerdict(machine: Machine, { failingCheck }: MachineFacts, parts: readonly Verdict[]): Verdict {
  const gates = [...readinessGates, ...(machine.spec.readinessGates ?? [])];
  if (conditionOf(machine, "HealthCheckSucceeded")) gates.push({ conditionType: "HealthCheckSucceeded" });
  if (updateOf(machine)?.affectsAvailability) gates.push({ conditionType: "Updating", polarity: "Negative" });
  const ready = summary(
    "Ready",
    gates,
    (type) => parts.find((part) => part.type === type) ?? conditionOf(machine, type),
  );
  if (ready.status === "False") return ready;
  if (isQuarantined(machine))
    return verdict("Ready", false, "Quarantined", "Its drain timed out, and it stays cordoned");
  if (withdrawalOf(machine)) return verdict("Ready", false, "Withdrawn", "It is being drained for a rollout");
  return failingCheck ? verdict("Ready", false, "NotReady", `* ${failingCheck}`) : ready;
}

function availability(
  machine: Machine,
  ready: Verdict,
  seesNode: boolean,
  now: number,
): { available: Verdict; availableAt?: number } {
  if (ready.status !== "True") return { available: verdict("Available", false, "NotReady") };
  // What was last seen of a Node may keep a machine in service, but never puts it back.
  if (!seesNode && !isTrue(machine, "Available")) return { available: verdict("Available", false, "ConnectionDown") };
  const known = conditionOf(machine, "Ready");
  const since = Date.parse(known?.status === "True" ? known.lastTransitionTime : timestamp(now));
  const availableAt = since + (machine.spec.minReadySeconds ?? 0) * 1000;
  if (availableAt <= now || !machine.spec.minReadySeconds)
    return { available: verdict("Available", true, "Available") };
  return { available: verdict("Available", false, "WaitingForMinReadySeconds"), availableAt };
}

function upToDateVerdict(machine: Machine, { changes }: Lineage, node: Node | undefined): Verdict {
  if (changes) return verdict("UpToDate", false, "NotUpToDate", changes);
  if (updateOf(machine)) return verdict("UpToDate", false, "Updating", "In-place update in progress");
  const { version } = machine.spec;
  const kubelet = (node?.status ?? machine.status)?.nodeInfo?.kubeletVersion;
  if (!version || !kubelet || runsVersion(kubelet, version)) return verdict("UpToDate", true, "UpToDate");
  return verdict("UpToDate", false, "NotUpToDate", `The kubelet runs ${kubelet}, not ${version}`);
}
