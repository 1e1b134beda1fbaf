import { annotations } from "../../api/keys.ts";
import type { MachineDeployment, MachineSet, PoolRollout } from "../../api/types.ts";
import { type Budget, machinesOf, resolveBudget } from "../budget.ts";
import type { Engine } from "../engine.ts";
import type { PoolPolicy } from "./view.ts";

type Pool = MachineDeployment | MachineSet;

/** The autoscaler's bounds, if it has been given both. */
export function autoscalerBoundsOf({ metadata }: Pool): { min: number; max: number } | undefined {
  const min = Number.parseInt(metadata.annotations?.[annotations.autoscalerMin] ?? "", 10);
  const max = Number.parseInt(metadata.annotations?.[annotations.autoscalerMax] ?? "", 10);
  return min >= 0 && max >= 0 ? { min, max } : undefined;
}

/** An omitted count is 1, or under the autoscaler the size that the pool had, held to its bounds. */
export function replicasOf(pool: Pool): number {
  if (pool.spec.replicas !== undefined) return pool.spec.replicas;
  const bounds = autoscalerBoundsOf(pool);
  return bounds ? Math.min(Math.max(pool.status?.replicas ?? 0, bounds.min), bounds.max) : 1;
}

/** A pool's `rollout`, without the fields that this engine does not know. */
export function rolloutOf(pool: Pool, engine: Engine): PoolRollout {
  const rollout = (pool as MachineDeployment).spec.rollout ?? {};
  return engine.readsOurFields ? rollout : { after: rollout.after, strategy: rollout.strategy };
}

/** Only a rolling update has a budget: nothing else takes a machine away or adds one of its own accord. */
export function budgetOf(pool: Pool, engine: Engine): Budget {
  const replicas = replicasOf(pool);
  const { strategy } = rolloutOf(pool, engine);
  if (pool.kind === "MachineSet" || strategy?.type === "OnDelete") return { replicas, maxSurge: 0, maxUnavailable: 0 };
  return resolveBudget(replicas, strategy?.rollingUpdate ?? {}, engine);
}

export function policyOf(pool: Pool, engine: Engine): PoolPolicy {
  const budget = budgetOf(pool, engine);
  const { inPlace, drain, soakSeconds = 0 } = rolloutOf(pool, engine);
  const maxInFlight = (pool as MachineDeployment).spec.remediation?.maxInFlight;
  const spares = engine.borrowsSpares ? budget.maxSurge : machinesOf(inPlace?.spares ?? 1, budget.replicas, Math.ceil);
  return {
    ...budget,
    spares: budget.maxUnavailable > 0 ? 0 : Math.min(spares, budget.maxSurge),
    borrowsSpares: engine.borrowsSpares,
    mayReplace: inPlace?.policy !== "Require",
    order: pool.spec.deletion?.order ?? "Random",
    maxRepairs:
      maxInFlight === undefined ? Number.POSITIVE_INFINITY : machinesOf(maxInFlight, budget.replicas, Math.ceil),
    drain: drain && {
      timeoutSeconds: drain.timeoutSeconds ?? 1800,
      onTimeout: drain.onTimeout ?? "Stop",
      maxQuarantined: drain.maxQuarantined ?? 1,
    },
    soakSeconds,
  };
}
