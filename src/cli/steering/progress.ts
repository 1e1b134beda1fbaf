/** What `status` says of each pool. It relies only on upstream's status, and uses RolloutHeld where there is one. */
import { conditionOf, isFalse, isTrue, rolloutHeld } from "../../api/conditions.ts";
import { annotations } from "../../api/keys.ts";
import { byName, compareText, hasAnnotation, isDeleting, keyOf } from "../../api/object.ts";
import type { Cluster, Machine, MachineSet } from "../../api/types.ts";
import { clipped, counted } from "../../api/words.ts";
import { clusterKeyOf } from "../../kube/indexes.ts";
import { columns, plain } from "../../plan/report/terminal.ts";
import { isQuarantined, updateOf, withdrawalOf } from "../../rollout/marks.ts";
import { updaterAnnotations } from "../../updater/baseline.ts";
import { isSteerable } from "./actions.ts";
import { deploymentOf, machinesByPool, type Pool } from "./pools.ts";

export interface Fleet {
  clusters: Cluster[];
  sets: MachineSet[];
  machines: Machine[];
  /** Control planes, MachineDeployments and MachinePools. */
  pools: Pool[];
}

export interface Progress {
  kind: string;
  namespace: string;
  name: string;
  state: "Deleting" | "Paused" | "Pending" | "RollingOut" | "Scaling" | "Waiting" | "Settled";
  /** Absent where a provider does not say, as for a managed control plane. */
  replicas?: number;
  machines: number;
  available: number;
  /** Both up to date and available. */
  done: number;
  waitingFor: { machine?: string; reason: string; message: string }[];
}

type Wait = Progress["waitingFor"][number];

export function progressOf({ clusters, sets, machines, pools }: Fleet): Progress[] {
  const members = machinesByPool(machines, sets);
  const paused = new Set(clusters.filter((cluster) => cluster.spec?.paused).map(keyOf));
  return [...pools, ...sets.filter((set) => !deploymentOf(set))]
    .sort((a, b) => compareText(a.metadata.namespace ?? "", b.metadata.namespace ?? "") || byName(a, b))
    .map((pool) =>
      poolProgress(pool, members.get(pool.metadata.uid ?? "") ?? [], paused.has(clusterKeyOf(pool) ?? "")),
    );
}

function poolProgress(pool: Pool, machines: Machine[], clusterPaused: boolean): Progress {
  const { name, namespace = "", generation = 0 } = pool.metadata;
  const replicas = pool.spec?.replicas;
  const counts = countsOf(pool, machines);
  const pause = pauseOf(pool, clusterPaused);
  const waitingFor = [...(pause ? [pause] : poolWaits(pool)), ...machines.sort(byName).flatMap(machineWait)];
  const stateOf = (): Progress["state"] => {
    if (pause) return "Paused";
    if (isDeleting(pool)) return "Deleting";
    if (!pool.status || (pool.status.observedGeneration ?? generation) < generation) return "Pending";
    if (isTrue(pool, "RollingOut") || machines.some((machine) => isFalse(machine, "UpToDate"))) return "RollingOut";
    if (replicas !== undefined && counts.machines !== replicas) return "Scaling";
    return counts.done < (replicas ?? 0) || waitingFor.length > 0 ? "Waiting" : "Settled";
  };
  return { kind: pool.kind, namespace, name, state: stateOf(), replicas, ...counts, waitingFor };
}

/** Machines are counted where there are any. Some providers' pools and control planes have only counters. */
function countsOf({ status = {} }: Pool, machines: Machine[]): Pick<Progress, "machines" | "available" | "done"> {
  if (machines.length === 0) {
    const available = status.availableReplicas ?? status.readyReplicas ?? 0;
    const upToDate = status.upToDateReplicas ?? status.updatedReplicas ?? available;
    return { machines: status.replicas ?? 0, available, done: Math.min(available, upToDate) };
  }
  const available = machines.filter((machine) => !isDeleting(machine) && isTrue(machine, "Available"));
  const done = available.filter((machine) => !isFalse(machine, "UpToDate") && !updateOf(machine));
  return { machines: machines.length, available: available.length, done: done.length };
}

function pauseOf(pool: Pool, clusterPaused: boolean): Wait | undefined {
  if (clusterPaused) return { reason: "Paused", message: "Its Cluster has spec.paused set." };
  if (!pool.spec?.paused && !hasAnnotation(pool, annotations.paused)) return undefined;
  const target = `${pool.kind}/${pool.metadata.name} -n ${pool.metadata.namespace}`;
  const command = isSteerable(pool)
    ? `rollwright rollout resume ${target}`
    : `kubectl annotate ${target} ${annotations.paused}-`;
  return { reason: "Paused", message: `To go on: ${command}` };
}

/** Upstream has no RolloutHeld. It lists what blocks a pool in these conditions, as bullets below the first line. */
const upstreamActivities = ["ScalingUp", "ScalingDown", "Remediating"];

function poolWaits(pool: Pool): Wait[] {
  const types = conditionOf(pool, rolloutHeld) ? [rolloutHeld] : upstreamActivities;
  const waits = (pool.status?.conditions ?? []).filter(({ type, status }) => types.includes(type) && status === "True");
  const unavailable = isFalse(pool, "Available") ? conditionOf(pool, "Available") : undefined;
  return (waits.length === 0 && unavailable ? [unavailable] : waits).map(waitFrom);
}

const waitFrom = ({ reason = "", message = "" }: Partial<Wait> = {}): Wait => ({ reason, message });

function machineWait(machine: Machine): Wait[] {
  const wait = (): Wait | undefined => {
    if (isDeleting(machine)) {
      return waitFrom(isTrue(machine, "Deleting") ? conditionOf(machine, "Deleting") : { reason: "Deleting" });
    }
    const failure = machine.metadata.annotations?.[updaterAnnotations.failure];
    if (updateOf(machine)) {
      if (failure) return { reason: "InPlaceUpdateFailed", message: failure };
      return waitFrom(isTrue(machine, "Updating") ? conditionOf(machine, "Updating") : { reason: "InPlaceUpdating" });
    }
    if (isQuarantined(machine)) return { reason: "Quarantined", message: "Its drain timed out. It stays cordoned." };
    if (hasAnnotation(machine, annotations.drainTimedOut)) return { reason: "DrainTimedOut", message: "" };
    const withdrawal = withdrawalOf(machine);
    if (withdrawal) {
      if (withdrawal.drainedAt) return { reason: "Soaking", message: `Drained at ${withdrawal.drainedAt}` };
      return waitFrom({ reason: "DrainingNode", message: conditionOf(machine, "Draining")?.message });
    }
    if (isTrue(machine, "Available")) return undefined;
    const cause = conditionOf(machine, isTrue(machine, "Ready") ? "Available" : "Ready");
    return waitFrom({ reason: machine.status?.nodeRef ? cause?.reason : "Provisioning", message: cause?.message });
  };
  const found = wait();
  return found ? [{ machine: machine.metadata.name, ...found }] : [];
}

const barWidth = 20;
const waitsShown = 6;

function bar({ done, replicas }: Progress): string {
  if (replicas === undefined) return "-";
  const reached = Math.min(done, replicas);
  const filled = replicas === 0 ? barWidth : Math.floor((barWidth * reached) / replicas);
  return `${"█".repeat(filled).padEnd(barWidth, "░")} ${reached}/${replicas}`;
}

function waitLine({ machine, reason, message }: Wait): string {
  const oneLine = message
    .split("\n")
    .map((line) => line.trim().replace(/^\* /, ""))
    .reduce((text, line) => `${text}${text.endsWith(":") ? " " : "; "}${line}`);
  return `  ${plain(clipped([machine && `Machine ${machine}`, reason, oneLine].filter(Boolean).join(": "), 500))}`;
}

export function progressLines(pools: Progress[]): string[] {
  if (pools.length === 0) return ["No pools or control planes were found."];
  const [header = "", ...rows] = columns([
    ["NAMESPACE", "POOL", "PROGRESS", "AVAILABLE", "MACHINES", "STATE"],
    ...pools.map((pool) => [
      pool.namespace,
      `${pool.kind}/${pool.name}`,
      bar(pool),
      String(pool.available),
      String(pool.machines),
      pool.state,
    ]),
  ]);
  const details = ({ waitingFor }: Progress): string[] => {
    // Machines that are merely booting must not crowd out one that is stuck.
    const waits = waitingFor.toSorted(
      (a, b) => Number(a.reason === "Provisioning") - Number(b.reason === "Provisioning"),
    );
    const hidden = waits.length - waitsShown;
    return [
      ...waits.slice(0, waitsShown).map(waitLine),
      ...(hidden > 0 ? [`  and ${counted(hidden, "more machine")}`] : []),
    ];
  };
  return [header, ...pools.flatMap((pool, i) => [rows[i] ?? "", ...details(pool)])];
}
