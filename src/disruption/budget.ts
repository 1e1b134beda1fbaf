/** The disruption controller's arithmetic. */

import type { PodDisruptionBudget } from "../api/kubernetes.ts";

export type BudgetSpec = NonNullable<PodDisruptionBudget["spec"]>;

export interface BudgetNumbers {
  expectedPods: number;
  desiredHealthy: number;
  currentHealthy: number;
  disruptionsAllowed: number;
}

export interface BudgetCounts {
  /** Every pod that the selector matches, finished and terminating ones too. */
  matching: number;
  healthy: number;
  /** The replicas that those pods' owners ask for. */
  scale: number;
}

/** Only a whole-number `minAvailable` is computed without the owners' scale. */
export const needsScale = ({ minAvailable, maxUnavailable }: BudgetSpec): boolean =>
  maxUnavailable != null || typeof minAvailable === "string";

const podsOf = (value: number | string, total: number): number =>
  typeof value === "number" ? value : Math.ceil((Number.parseInt(value, 10) * total) / 100);

export function budgetNumbers(spec: BudgetSpec, { matching, healthy, scale }: BudgetCounts): BudgetNumbers {
  const { minAvailable, maxUnavailable } = spec;
  const expectedPods = needsScale(spec) ? scale : minAvailable == null ? 0 : matching;
  const desiredHealthy =
    maxUnavailable == null
      ? podsOf(minAvailable ?? 0, expectedPods)
      : Math.max(0, expectedPods - podsOf(maxUnavailable, expectedPods));
  const disruptionsAllowed = expectedPods > 0 ? Math.max(0, healthy - desiredHealthy) : 0;
  return { expectedPods, desiredHealthy, currentHealthy: healthy, disruptionsAllowed };
}
