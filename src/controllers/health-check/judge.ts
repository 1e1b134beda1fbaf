import { conditionOf, type Verdict, verdict, withConditions } from "../../api/conditions.ts";
import { kinds } from "../../api/kinds.ts";
import { isDeleting } from "../../api/object.ts";
import type { Machine, MachineHealthCheck } from "../../api/types.ts";
import type { Kube } from "../../kube/client.ts";
import { type Controller, ignoresStatus, type Pass } from "../../kube/manager.ts";
import { symptomsOf } from "../../rollout/health.ts";
import { clusterOf, isPaused } from "../cluster/facts.ts";
import type { Ports } from "../ports.ts";
import {
  blameOf,
  checksFor,
  externallyRemediated,
  isExempt,
  ownerRemediated,
  patientOf,
  succeeded,
  suspect,
} from "./checks.ts";
import { withdrawRequest } from "./requests.ts";

/** Keeps `HealthCheckSucceeded` on each machine. All the checks that select one give a single verdict between them. */
export const judgeController = (ports: Ports): Controller<Machine> => ({
  name: "machine-health",
  kind: kinds.Machine,
  wakesOn: ignoresStatus,
  async reconcile(machine, pass) {
    const { kube } = pass;
    const selecting = checksFor(kube, machine);
    const known = conditionOf(machine, succeeded);
    const isOurs = known?.message?.startsWith(blameOf());
    if (isDeleting(machine) || (selecting.length === 0 && !isOurs)) return;
    // A machine's status matters only once a check selects it, and from here on it wakes us.
    kube.get(kinds.Machine, machine.metadata.namespace, machine.metadata.name);
    const cluster = clusterOf(kube, machine);
    if (isPaused(machine, cluster)) return;
    if (selecting.length === 0 || isExempt(machine)) return acquit(kube, machine, selecting, undefined, pass.now);
    const active = selecting.filter((check) => !isPaused(check, cluster));
    const judged = active.length > 0 ? judge(ports, pass, machine, active) : undefined;
    // A new machine's status is written by others too in the moment that it comes up, and good news can wait.
    if (!judged || (!known && judged.status === "True" && pass.defer(1000))) return;
    if (judged.status !== "False") return acquit(kube, machine, selecting, judged, pass.now);
    await kube.setStatus(machine, { ...machine.status, conditions: withConditions(machine, [judged], pass.now) });
    if (known?.status !== "False") ports.event(machine, "Warning", "DetectedUnhealthy", judged.message ?? "");
  },
});

function judge(ports: Ports, pass: Pass, machine: Machine, checks: MachineHealthCheck[]): Verdict | undefined {
  const patient = patientOf(machine, pass, ports);
  const findings = checks.map(({ spec }) => symptomsOf(spec, patient, pass.now));
  if (findings.includes(undefined)) return undefined;
  const [worst] = findings
    .flatMap((symptoms, i) => symptoms?.slice(0, 1).map((symptom) => ({ ...symptom, check: checks[i] })) ?? [])
    .sort((a, b) => a.failsAt - b.failsAt || 0);
  if (!worst) return verdict(succeeded, true, succeeded);
  const message = `${blameOf(worst.check)}${worst.message}`;
  if (worst.failsAt <= pass.now) return verdict(succeeded, false, worst.reason, message);
  pass.wakeAt(worst.failsAt);
  const known = conditionOf(machine, succeeded);
  // One that has never passed is left unjudged, which saves a write for every machine that starts.
  return known && verdict(succeeded, known.status === "True" || undefined, suspect, message);
}

/** Takes back every request for a repair, or the next failure would pass the brakes unasked. */
async function acquit(
  kube: Kube,
  machine: Machine,
  checks: MachineHealthCheck[],
  judged: Verdict | undefined,
  now: number,
): Promise<void> {
  if (conditionOf(machine, externallyRemediated)) {
    for (const { spec } of checks) {
      if (spec.remediation?.templateRef) await withdrawRequest(kube, machine, spec.remediation.templateRef);
    }
  }
  const dropped = [ownerRemediated, externallyRemediated, ...(judged ? [] : [succeeded])];
  const conditions = withConditions(machine, judged ? [judged] : [], now).filter(({ type }) => !dropped.includes(type));
  if (conditions.length === 0 && !machine.status?.conditions) return;
  await kube.setStatus(machine, { ...machine.status, conditions });
}
