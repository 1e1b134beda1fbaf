import { conditionOf, isTrue } from "../api/conditions.ts";
import { annotations } from "../api/keys.ts";
import type { CoreCondition } from "../api/kubernetes.ts";
import { hasAnnotation } from "../api/object.ts";
import type { Machine, MachineHealthCheck } from "../api/types.ts";
import { machinesOf } from "./budget.ts";
import { updateOf } from "./marks.ts";

type Spec = MachineHealthCheck["spec"];
type Rule = { type: string; status: string; timeoutSeconds: number };

const defaultStartupSeconds = 600;
/** What an in-place update adds to every timeout, since it may restart the machine. */
const restartSeconds = 1800;

export interface Symptom {
  reason: "HasRemediateAnnotation" | "NodeDeleted" | "NodeStartupTimeout" | "UnhealthyNode" | "UnhealthyMachine";
  message: string;
  /** When it has lasted long enough to fail the machine; Infinity if it never does. */
  failsAt: number;
  /** How long a machine is given to recover from it, in milliseconds. */
  patience: number;
}

export interface Patient {
  machine: Machine;
  /** Its Node's conditions; undefined when there is no such Node. */
  node: readonly CoreCondition[] | undefined;
  /** Since when the cluster has been ready for this machine, and in sight. Undefined while it is not. */
  observedSince: number | undefined;
}

const timeOf = (condition: { lastTransitionTime?: string } | undefined): number =>
  Date.parse(condition?.lastTransitionTime ?? "") || 0;

export const matching = (rules: readonly Rule[] | undefined, conditions: readonly CoreCondition[] | undefined) =>
  (rules ?? []).flatMap((rule) => {
    const condition = conditions?.find(({ type, status }) => type === rule.type && status === rule.status);
    return condition ? [{ rule, since: timeOf(condition) }] : [];
  });

/** No symptom's time counts from before this. */
function excusedUntil(machine: Machine, now: number): number {
  const updating = conditionOf(machine, "Updating");
  if (updating?.status === "True") return timeOf(updating) + restartSeconds * 1000;
  if (updateOf(machine)) return now + restartSeconds * 1000;
  // An extension may call an update done before the kubelet has reported back.
  return hasAnnotation(machine, annotations.cause) ? timeOf(updating) : 0;
}

/** What a health check holds against a machine, soonest failure first. Undefined when it cannot be judged. */
export function symptomsOf({ checks }: Spec, patient: Patient, now: number): Symptom[] | undefined {
  const { machine, node, observedSince } = patient;
  if (hasAnnotation(machine, annotations.remediateMachine)) {
    const message = `the machine is annotated ${annotations.remediateMachine}`;
    return [{ reason: "HasRemediateAnnotation", message, failsAt: 0, patience: 0 }];
  }
  const conditions = machine.status?.conditions;
  // For a moment after a reconnection, the Machine still describes the outage.
  if (observedSince === undefined || conditions?.some(({ reason }) => reason === "ConnectionDown")) return undefined;

  const excused = excusedUntil(machine, now);
  const symptoms: Symptom[] = [];
  const note = (reason: Symptom["reason"], message: string, since: number, seconds: number): void => {
    const patience = seconds * 1000;
    symptoms.push({ reason, message, failsAt: Math.max(since, excused) + patience, patience });
  };
  const describe = (owner: string, { type, status, timeoutSeconds }: Rule): string =>
    `${owner} has ${type}=${status} (timeout ${timeoutSeconds}s)`;

  const nodeName = machine.status?.nodeRef?.name;
  if (!nodeName) {
    const seconds = checks?.nodeStartupTimeoutSeconds ?? defaultStartupSeconds;
    const provisionedAt = isTrue(machine, "InfrastructureReady")
      ? timeOf(conditionOf(machine, "InfrastructureReady"))
      : 0;
    const since = Math.max(Date.parse(machine.metadata.creationTimestamp ?? "") || 0, provisionedAt, observedSince);
    note(
      "NodeStartupTimeout",
      `no Node appeared within ${seconds}s`,
      seconds ? since : Number.POSITIVE_INFINITY,
      seconds,
    );
  } else if (!node) {
    note("NodeDeleted", `Node ${nodeName} has been deleted`, 0, 0);
  }
  for (const { rule, since } of matching(checks?.unhealthyNodeConditions, node)) {
    note("UnhealthyNode", describe(`Node ${nodeName}`, rule), since, rule.timeoutSeconds);
  }
  for (const { rule, since } of matching(checks?.unhealthyMachineConditions, conditions)) {
    note("UnhealthyMachine", describe("the Machine", rule), Math.max(since, observedSince), rule.timeoutSeconds);
  }
  return symptoms.sort((a, b) => a.failsAt - b.failsAt || 0);
}

export interface Brake {
  /** Why nothing may be repaired. */
  refusal?: string;
  /** Whether the refusal is for too many unhealthy machines, not too few. */
  tripped: boolean;
  /** How many more machines may turn unhealthy before it trips. */
  room: number;
}

/** Applies `remediation.triggerIf`. A machine that is starting, deleting or under suspicion counts as unhealthy. */
export function brakeOf({ remediation }: Spec, expected: number, healthy: number): Brake {
  const { unhealthyInRange: range, unhealthyLessThanOrEqualTo: limit = "100%" } = remediation?.triggerIf ?? {};
  const [least = 0, most = machinesOf(limit, expected, Math.floor)] = range?.match(/\d+/g)?.map(Number) ?? [];
  const unhealthy = expected - healthy;
  if (unhealthy >= least && unhealthy <= most) return { tripped: false, room: most - unhealthy };
  const setting = range ? `outside unhealthyInRange ${range}` : `more than unhealthyLessThanOrEqualTo ${limit}`;
  const refusal = `${unhealthy} of ${expected} machines are not healthy, which is ${setting}. None is repaired.`;
  return { refusal, tripped: unhealthy > most, room: 0 };
}
