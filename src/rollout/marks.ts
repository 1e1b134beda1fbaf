import { annotations, labels } from "../api/keys.ts";
import { hasAnnotation, type KubeObject } from "../api/object.ts";

/** The state that a rollout keeps on a Machine, so that it survives a restart. */

/** A drain that comes before the decision is final, and can be taken back. */
export interface Withdrawal {
  /** What happens once the machine is drained and has soaked. */
  before: "delete" | "update";
  startedAt: string;
  drainedAt?: string;
}

/** Annotations can be edited by hand, so nothing in one is taken for granted. */
function recordIn(machine: KubeObject, key: string): Record<string, unknown> | undefined {
  const text = machine.metadata.annotations?.[key];
  if (text === undefined) return undefined;
  try {
    return text === "" ? {} : { ...JSON.parse(text) };
  } catch {
    return {};
  }
}

const timeIn = (value: unknown): string | undefined =>
  typeof value === "string" && Date.parse(value) > 0 ? value : undefined;

export function withdrawalOf(machine: KubeObject): Withdrawal | undefined {
  const record = recordIn(machine, annotations.withdrawal);
  const startedAt = timeIn(record?.startedAt);
  if (!record || !startedAt) return undefined;
  return { before: record.before === "update" ? "update" : "delete", startedAt, drainedAt: timeIn(record.drainedAt) };
}

export interface InPlaceUpdate {
  affectsAvailability: boolean;
}

/** The in-place update that is under way, if any. Upstream's empty value stands for a disruptive one. */
export function updateOf(machine: KubeObject): InPlaceUpdate | undefined {
  const record = recordIn(machine, annotations.updateInProgress);
  return record && { affectsAvailability: record.affectsAvailability !== false };
}

export const updateMark = ({ affectsAvailability }: InPlaceUpdate): string =>
  affectsAvailability ? "" : JSON.stringify({ affectsAvailability });

export const isQuarantined = (machine: KubeObject): boolean =>
  machine.metadata.labels?.[labels.quarantined] !== undefined;

export const isMarkedForDeletion = (machine: KubeObject): boolean => hasAnnotation(machine, annotations.deleteMachine);

/** The deletion hooks with this prefix that still hold the machine. */
export const deletionHooksOf = (machine: KubeObject, prefix: string): string[] =>
  Object.keys(machine.metadata.annotations ?? {})
    .filter((key) => key.startsWith(prefix))
    .sort();

export const pendingHooksOf = (object: KubeObject): string[] =>
  object.metadata.annotations?.[annotations.pendingHooks]?.split(",").filter(Boolean) ?? [];

/** The value of the pending-hooks annotation with this hook added or removed; null when none is left. */
export function pendingHooksWith(object: KubeObject, hook: string, pending: boolean): string | null {
  const others = pendingHooksOf(object).filter((other) => other !== hook);
  return (pending ? [...others, hook] : others).sort().join(",") || null;
}

/** The reason of the `Updating` condition while the extension reports a failure. */
export const updateFailed = "InPlaceUpdateFailed";
