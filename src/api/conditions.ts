import { type Condition, timestamp } from "./object.ts";

/** A condition as a controller judges it, before it is given a time. */
export interface Verdict {
  type: string;
  status: Condition["status"];
  reason: string;
  message?: string;
}

export interface WithConditions {
  metadata: { generation?: number };
  status?: { conditions?: Condition[] };
}

export const verdict = (type: string, holds: boolean | undefined, reason: string, message = ""): Verdict => ({
  type,
  status: holds === undefined ? "Unknown" : holds ? "True" : "False",
  reason,
  message,
});

export function conditionOf<C extends { type: string }>(
  object: { status?: { conditions?: readonly C[] } } | undefined,
  type: string,
): C | undefined {
  for (const condition of object?.status?.conditions ?? []) if (condition.type === type) return condition;
  return undefined;
}

type Judged = { status?: { conditions?: readonly { type: string; status: string }[] } } | undefined;

export const isTrue = (object: Judged, type: string): boolean => conditionOf(object, type)?.status === "True";
export const isFalse = (object: Judged, type: string): boolean => conditionOf(object, type)?.status === "False";

/**
 * The object's conditions with these verdicts settled in. Other types stay, since several controllers
 * write to one list, and a transition time moves only when the status does.
 */
export function withConditions(object: WithConditions, verdicts: readonly Verdict[], now: number): Condition[] {
  const existing = object.status?.conditions ?? [];
  const observedGeneration = object.metadata.generation;
  let conditions = existing;
  for (const { type, status, reason, message = "" } of verdicts) {
    const at = conditions.findIndex((condition) => condition.type === type);
    const old = conditions[at];
    const sameStatus = old?.status === status;
    if (sameStatus && old.reason === reason && old.message === message) {
      if (old.observedGeneration === observedGeneration) continue;
    }
    if (conditions === existing) conditions = [...existing];
    const lastTransitionTime = sameStatus ? old.lastTransitionTime : timestamp(now);
    conditions[old ? at : conditions.length] = {
      type,
      status,
      reason,
      message,
      lastTransitionTime,
      observedGeneration,
    };
  }
  return conditions;
}

/**
 * Our one addition to upstream's conditions, on every pool and control plane. It is True while the
 * rollout waits, and says for what. `status` shows it, and `plan` reports it if the wait never ends.
 */
export const rolloutHeld = "RolloutHeld";

export interface Hold {
  reason: string;
  message: string;
}

export const heldVerdict = (hold: Hold | undefined): Verdict =>
  verdict(rolloutHeld, hold !== undefined, hold?.reason ?? "NotHeld", hold?.message);
