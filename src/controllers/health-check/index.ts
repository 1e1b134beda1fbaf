import { conditionOf, isFalse, verdict, withConditions } from "../../api/conditions.ts";
import { equal } from "../../api/json.ts";
import { kinds } from "../../api/kinds.ts";
import { isDeleting } from "../../api/object.ts";
import type { Machine, MachineHealthCheck } from "../../api/types.ts";
import { type Controller, ignoresStatus, type Pass } from "../../kube/manager.ts";
import { type Brake, brakeOf, symptomsOf } from "../../rollout/health.ts";
import { clusterOf, pausedVerdict } from "../cluster/facts.ts";
import { adopt, clusterReference } from "../owners.ts";
import { reportPause } from "../pause.ts";
import type { Ports } from "../ports.ts";
import { type Cohort, isMarked, targetsOf } from "./census.ts";
import { blameOf, ownerRemediated, patientOf, succeeded } from "./checks.ts";
import { judgeController } from "./judge.ts";
import { planRequest } from "./requests.ts";

const allowed = "RemediationAllowed";
/** The most names that `status.targets` may hold. */
const mostTargets = 10_000;
/** Up to this many targets, the status follows every change. */
const fewTargets = 100;

export const healthCheckControllers = (ports: Ports): Controller[] => [
  judgeController(ports),
  triggerController(ports),
];

/** Counts each check's targets, and asks for the repair of those that have failed while its brakes allow. */
function triggerController(ports: Ports): Controller<MachineHealthCheck> {
  const listedAt = new WeakMap<Pass, number>();
  return {
    name: "health-check",
    kind: kinds.MachineHealthCheck,
    wakesOn: ignoresStatus,
    async reconcile(stored, pass) {
      const { kube, now } = pass;
      const { clusterName } = stored.spec;
      const cluster = clusterOf(kube, stored);
      const paused = pausedVerdict(stored, cluster);
      if (!cluster || isDeleting(stored)) return;
      if (paused.status === "True") return reportPause(pass, stored, paused);
      const check = await adopt(kube, stored, clusterReference(clusterName, cluster.uid), clusterName);
      const cohorts = targetsOf(kube, check);
      const expected = cohorts.reduce((sum, { machines }) => sum + machines.size, 0);
      let healthy = cohorts.reduce((sum, cohort) => sum + cohort.healthy, 0);
      const failed = cohorts.flatMap(({ failed, machines }) =>
        [...failed].map((name) => machines.get(name) as Machine),
      );
      const due = brakeOf(check.spec, expected, healthy).refusal
        ? []
        : failed.filter((machine) => isDue(ports, pass, check, machine));
      // When many Nodes fail together, the first verdict lands before the rest. Only the Nodes give the true count.
      if (check.spec.remediation?.triggerIf && due.some((machine) => !isMarked(machine)))
        healthy = recount(ports, pass, check, cohorts);
      const brake = brakeOf(check.spec, expected, healthy);

      // Listing thousands of names on every change would cost more than the rollout. It is done once a second a machine.
      const relistAt = expected > fewTargets ? (listedAt.get(pass) ?? 0) + expected * 1000 : now;
      const targets =
        relistAt <= now
          ? cohorts
              .flatMap(({ machines }) => [...machines.keys()])
              .sort()
              .slice(0, mostTargets)
          : check.status?.targets;
      if (relistAt > now) pass.checkAt(relistAt);
      else if (!equal(targets, check.status?.targets)) listedAt.set(pass, now);
      const status = {
        ...check.status,
        observedGeneration: check.metadata.generation,
        expectedMachines: expected,
        currentHealthy: healthy,
        remediationsAllowed: brake.room,
        targets: targets?.length ? targets : undefined,
        conditions: withConditions(
          check,
          [verdict(allowed, !brake.refusal, brake.refusal ? "TooManyUnhealthy" : allowed, brake.refusal), paused],
          now,
        ),
      };
      const urgent = due.length > 0 || isFalse(check, allowed) !== Boolean(brake.refusal);
      // The counters move several times within a moment as a machine comes or goes.
      if (!equal(status, check.status) && (urgent || !pass.defer(1000))) await kube.setStatus(check, status);
      await act(ports, pass, check, brake, brake.refusal ? failed : due);
    },
  };
}

/**
 * Whether this check itself fails the machine now. One that failed while the brake was on gets its timeout again once
 * the brake lifts: as an outage ends, the last few to recover would otherwise be taken for the only ones that broke.
 */
function isDue(ports: Ports, pass: Pass, check: MachineHealthCheck, machine: Machine): boolean {
  if (isFalse(machine, ownerRemediated)) return false;
  const [symptom] = symptomsOf(check.spec, patientOf(machine, pass, ports), pass.now) ?? [];
  if (!symptom || symptom.failsAt > pass.now) return false;
  const brake = conditionOf(check, allowed);
  const liftedAt = brake?.status === "False" ? pass.now : Date.parse(brake?.lastTransitionTime ?? "");
  const failedAt = Date.parse(conditionOf(machine, succeeded)?.lastTransitionTime ?? "");
  const dueAt = failedAt < liftedAt && !isMarked(machine) ? liftedAt + symptom.patience : pass.now;
  if (dueAt > pass.now) pass.wakeAt(dueAt);
  return dueAt <= pass.now;
}

function recount(ports: Ports, pass: Pass, { spec }: MachineHealthCheck, cohorts: Cohort[]): number {
  const isHealthy = (machine: Machine): boolean =>
    !isDeleting(machine) && symptomsOf(spec, patientOf(machine, pass, ports), pass.now)?.length === 0;
  return cohorts.flatMap(({ machines }) => [...machines.values()]).filter(isHealthy).length;
}

async function act(
  ports: Ports,
  { kube, now }: Pass,
  check: MachineHealthCheck,
  brake: Brake,
  machines: Machine[],
): Promise<void> {
  const ref = check.spec.remediation?.templateRef;
  for (const machine of machines) {
    if (brake.refusal) {
      // Repairs that were queued before an outage showed its size are called off.
      const isOurs =
        conditionOf(machine, ownerRemediated) && conditionOf(machine, succeeded)?.message.startsWith(blameOf(check));
      const conditions = machine.status?.conditions?.filter(({ type }) => type !== ownerRemediated);
      if (brake.tripped && isOurs) await kube.setStatus(machine, { ...machine.status, conditions });
      continue;
    }
    const request = ref && planRequest(kube, machine, ref);
    const mark =
      request?.verdict ?? verdict(ownerRemediated, false, "WaitingForRemediation", "Waiting for the machine's owner");
    // The condition goes first: it is what makes a recovery withdraw the request.
    await kube.setStatus(machine, { ...machine.status, conditions: withConditions(machine, [mark], now) });
    await request?.send?.();
    if (!isMarked(machine))
      ports.event(machine, "Warning", "MachineMarkedUnhealthy", `${blameOf(check)}the machine is to be repaired`);
  }
}
