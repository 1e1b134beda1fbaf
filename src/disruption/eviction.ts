import type { Pod, PodDisruptionBudget } from "../api/kubernetes.ts";
import { isDeleting } from "../api/object.ts";
import { isFinished, isPodReady } from "./pod.ts";

export interface EvictionVerdict {
  code: 201 | 403 | 429 | 500;
  /** The API server's own words. */
  message: string;
  /** Whether the eviction uses up one of its budget's allowed disruptions. */
  spends: boolean;
}

const free: EvictionVerdict = { code: 201, message: "", spends: false };
const granted: EvictionVerdict = { code: 201, message: "", spends: true };
const overlapping: EvictionVerdict = {
  code: 500,
  message: "This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.",
  spends: false,
};
const mostDisruptedPods = 2000;

/** Whether the Eviction API lets this pod go without looking at any budget. */
export const ignoresBudgets = (pod: Pod): boolean =>
  isFinished(pod) || pod.status?.phase === "Pending" || isDeleting(pod);

/** What the Eviction API answers, given the budgets that match the pod, each with its present status. */
export function evictionVerdict(pod: Pod, budgets: readonly PodDisruptionBudget[]): EvictionVerdict {
  const budget = budgets[0];
  if (!budget || ignoresBudgets(pod)) return free;
  if (budgets.length > 1) return overlapping;
  const { metadata, spec, status = {} } = budget;
  const { currentHealthy = 0, desiredHealthy = 0, disruptionsAllowed = 0, observedGeneration = 0 } = status;
  if (!isPodReady(pod)) {
    if (spec?.unhealthyPodEvictionPolicy === "AlwaysAllow") return free;
    if (currentHealthy >= desiredHealthy && desiredHealthy > 0) return free;
  }
  if (observedGeneration < (metadata.generation ?? 0))
    return refused(budget, "is still being processed by the server.");
  if (disruptionsAllowed < 0) return forbidden(budget, "pdb disruptions allowed is negative");
  if (status.disruptedPods && Object.keys(status.disruptedPods).length > mostDisruptedPods) {
    return forbidden(budget, "DisruptedPods map too big - too many evictions not confirmed by PDB controller");
  }
  if (disruptionsAllowed > 0) return granted;
  return refused(budget, `needs ${desiredHealthy} healthy pods and has ${currentHealthy} currently`);
}

const refused = ({ metadata }: PodDisruptionBudget, cause: string): EvictionVerdict => ({
  code: 429,
  message: `Cannot evict pod as it would violate the pod's disruption budget. The disruption budget ${metadata.name} ${cause}`,
  spends: false,
});

const forbidden = ({ metadata }: PodDisruptionBudget, cause: string): EvictionVerdict => ({
  code: 403,
  message: `poddisruptionbudget.policy "${metadata.name}" is forbidden: ${cause}`,
  spends: false,
});
