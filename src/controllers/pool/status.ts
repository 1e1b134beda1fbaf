import { conditionOf, type Hold, heldVerdict, type Verdict, verdict, withConditions } from "../../api/conditions.ts";
import { isDeleting } from "../../api/object.ts";
import { selectorText } from "../../api/selector.ts";
import type { MachineDeployment, MachineSet } from "../../api/types.ts";
import type { Budget } from "../../rollout/budget.ts";
import type { Roster } from "../../rollout/pool/roster.ts";
import { versionCounts } from "../cluster/status.ts";
import { activity, allMachines } from "../summary.ts";
import { selectorOf } from "./objects.ts";

/** A pool's machines, and which of them match its template. */
export interface Machines {
  all: readonly Roster[];
  current: Roster | undefined;
}

type SetStatus = NonNullable<MachineSet["status"]>;
type DeploymentStatus = NonNullable<MachineDeployment["status"]>;

const notPaused = verdict("Paused", false, "NotPaused");

/** One machine that is not ready and why, since that is usually why the others are not either. */
function example(rosters: readonly Roster[]): string {
  for (const standing of ["condemned", "updateFailed", "unavailable", "nodeless"] as const) {
    for (const roster of rosters) {
      const machine = roster.machine(roster.in(standing)[0]?.name ?? "");
      const message = conditionOf(machine, "Ready")?.message;
      if (message) return `, such as ${machine?.metadata.name}:\n${message}`;
    }
  }
  return "";
}

function counted(
  pool: MachineSet | MachineDeployment,
  { all, current }: Machines,
  desired: number,
): [SetStatus, Verdict[]] {
  const sum = (count: (roster: Roster) => number): number => all.reduce((total, roster) => total + count(roster), 0);
  const replicas = sum((roster) => roster.total);
  const readyReplicas = sum((roster) => roster.ready);
  const upToDateReplicas = current && all.includes(current) ? current.upToDate : 0;
  const versions = new Map<string, number>();
  for (const [version, count] of all.flatMap((roster) => [...roster.versions]))
    versions.set(version, (versions.get(version) ?? 0) + count);
  const repairs = sum(
    (roster) => roster.count("condemned") + roster.in("deleting").filter((member) => member.repairing).length,
  );
  const counters = {
    ...pool.status,
    observedGeneration: pool.metadata.generation,
    selector: selectorText(selectorOf(pool)),
    replicas,
    readyReplicas,
    availableReplicas: sum((roster) => roster.serving),
    upToDateReplicas,
    versions: versionCounts(versions),
  };
  const scaling = `from ${replicas} to ${desired} replicas`;
  return [
    counters,
    [
      allMachines("MachinesReady", "Ready", replicas, readyReplicas, example(all)),
      allMachines("MachinesUpToDate", "UpToDate", replicas, replicas - outdatedIn({ all, current })),
      activity("ScalingUp", replicas < desired && `Scaling up ${scaling}`),
      activity("ScalingDown", replicas > desired && `Scaling down ${scaling}`),
      activity("Remediating", repairs > 0 && `${repairs} unhealthy Machines are being replaced`),
      activity("Deleting", isDeleting(pool) && `Deleting ${replicas} Machines`),
      notPaused,
    ],
  ];
}

const outdatedIn = ({ all, current }: Machines): number =>
  all.reduce((sum, roster) => sum + (roster === current ? roster.outdated : roster.total), 0);

/** `held` is given only for a set that stands alone, and so is a pool itself. */
export function setStatus(
  set: MachineSet,
  machines: Machines,
  desired: number,
  now: number,
  held?: Verdict,
): SetStatus {
  const [counters, verdicts] = counted(set, machines, desired);
  return { ...counters, conditions: withConditions(set, held ? [...verdicts, held] : verdicts, now) };
}

export function deploymentStatus(
  deployment: MachineDeployment,
  machines: Machines,
  budget: Budget,
  hold: Hold | undefined,
  now: number,
): DeploymentStatus {
  const desired = isDeleting(deployment) ? 0 : budget.replicas;
  const [counters, verdicts] = counted(deployment, machines, desired);
  const { replicas = 0, availableReplicas = 0 } = counters;
  const required = budget.replicas - budget.maxUnavailable;
  const outdated = outdatedIn(machines);
  const available =
    availableReplicas >= required && !isDeleting(deployment)
      ? verdict("Available", true, "Available")
      : verdict(
          "Available",
          false,
          "NotAvailable",
          `${availableReplicas} available replicas, at least ${required} required`,
        );
  const rollingOut = activity("RollingOut", outdated > 0 && `Rolling out ${outdated} Machines that are not up to date`);
  return {
    ...counters,
    phase: replicas === desired ? "Running" : replicas < desired ? "ScalingUp" : "ScalingDown",
    conditions: withConditions(deployment, [available, rollingOut, heldVerdict(hold), ...verdicts], now),
  };
}

/** Whether a status is worth writing at once: it answers an edit, or says that the pool has come to rest or left it. */
export function isNews(before: SetStatus | undefined, after: SetStatus): boolean {
  const atRest = (status: SetStatus | undefined): boolean =>
    status?.availableReplicas === status?.replicas &&
    !["RollingOut", "ScalingUp", "ScalingDown"].some((type) => conditionOf({ status }, type)?.status === "True");
  return before?.observedGeneration !== after.observedGeneration || atRest(before) !== atRest(after);
}

/** Counters change several times for each machine, so the writes in between are merged. */
export const countersDelay = 2000;
