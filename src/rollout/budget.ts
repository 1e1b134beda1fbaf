import type { Engine } from "./engine.ts";

export type CountOrPercentage = number | string;

/** A count, or a percentage of `total` rounded as given. */
export function machinesOf(value: CountOrPercentage, total: number, round: (machines: number) => number): number {
  if (typeof value === "number") return value;
  const amount = Number.parseInt(value, 10);
  return value.endsWith("%") ? round((amount * total) / 100) : amount;
}

/** How far a rollout may go above and below `replicas`, in machines. */
export interface Budget {
  replicas: number;
  maxSurge: number;
  maxUnavailable: number;
}

export function resolveBudget(
  replicas: number,
  { maxSurge = 1, maxUnavailable = 0 }: { maxSurge?: CountOrPercentage; maxUnavailable?: CountOrPercentage },
  engine: Engine,
): Budget {
  const surge = machinesOf(maxSurge, replicas, Math.ceil);
  const unavailable = machinesOf(maxUnavailable, replicas, engine.roundUnavailable);
  // Rounding must not leave a rollout with no way to move.
  const room = surge === 0 && unavailable === 0 ? 1 : unavailable;
  return { replicas, maxSurge: surge, maxUnavailable: Math.min(room, replicas) };
}
