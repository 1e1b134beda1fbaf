import type { Hold } from "../../api/conditions.ts";
import type { Budget } from "../budget.ts";
import type { Withdrawal } from "../marks.ts";
import type { DeletionOrder, Member, Roster } from "./roster.ts";

/** How the machines of an old revision reach the current one. */
export type Method = "replace" | "disruptiveUpdate" | "harmlessUpdate";

export interface Revision {
  /** Its MachineSet's name. */
  name: string;
  machines: Roster;
  method: Method;
}

export interface DrainPolicy {
  timeoutSeconds: number;
  onTimeout: "Stop" | "Quarantine";
  maxQuarantined: number;
}

/** What a pool's owner has asked for, with every default and percentage resolved. */
export interface PoolPolicy extends Budget {
  /** Extra machines for a disruptive in-place rollout. */
  spares: number;
  /** Spares go at the end instead of replacing old machines. */
  borrowsSpares: boolean;
  /** False under `inPlace.policy: Require`. */
  mayReplace: boolean;
  order: DeletionOrder;
  maxRepairs: number;
  drain: DrainPolicy | undefined;
  soakSeconds: number;
}

/** Chooses among machines that are otherwise alike. It remembers its choices for the length of one decision. */
export interface Picker {
  /** Up to `count` of the candidates. With `mayWait` it gives fewer rather than drains that only queue behind others. */
  pick(candidates: Iterable<Member>, count: number, mayWait: boolean): Member[];
}

export interface PoolView {
  now: number;
  policy: PoolPolicy;
  /** The revision that new machines join. */
  current: Revision;
  /** Oldest first. */
  old: readonly Revision[];
  /** The replicas that the last decision saw, which tells a scale-down from surge that was left standing. */
  previousReplicas: number;
  /** Why no machine may be created, and so none repaired. */
  creationHold?: Hold;
  /** Why the rollout may start nothing. Scaling and repair go on. */
  rolloutHold?: Hold;
  /** Drains that can be taken back are taken back. */
  paused?: boolean;
  picker: Picker;
}

export type Cause = "Outdated" | "ScaleDown" | "Unhealthy";

interface OnMachine {
  from: Revision;
  machine: Member;
}

export type Step =
  | { kind: "create"; count: number }
  | ({ kind: "delete"; cause: Cause } & OnMachine)
  | ({ kind: "update"; affectsAvailability: boolean } & OnMachine)
  | ({ kind: "withdraw"; before: Withdrawal["before"] } & OnMachine)
  | ({ kind: "giveBack"; timedOut: boolean } & OnMachine)
  | ({ kind: "quarantine" } & OnMachine);

export interface Decision {
  steps: Step[];
  /** What the pool waits for, when it has no step to take and has not converged. */
  hold?: Hold;
  /** When a soak or a drain timeout ends. */
  dueAt?: number;
}
