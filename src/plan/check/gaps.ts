/** What the pods in the input do not show. */

import { valueAt } from "../../api/json.ts";
import type { Labels, Pod, PodDisruptionBudget } from "../../api/kubernetes.ts";
import { idOf, type KubeObject, keyOf, kindNamed } from "../../api/object.ts";
import { listed } from "../../api/words.ts";
import { needsScale } from "../../disruption/budget.ts";
import type { Obstacle } from "../../disruption/findings/obstacle.ts";
import type { ClusterModel } from "../../disruption/model.ts";
import { SelectorIndex } from "../../disruption/selector-index.ts";

export const cronJobKind = kindNamed("batch", "CronJob");

const warning = (code: string, message: string, fix: string, objects: string[] = []): Obstacle => ({
  severity: "warning",
  code,
  permanent: false,
  message,
  fix,
  objects,
});

/** Harmless, unless its pods exist and the input lacks them. */
function idleBudget(budget: PodDisruptionBudget): Obstacle {
  const reported = budget.status?.currentHealthy || budget.status?.expectedPods;
  const finding = warning(
    "BudgetMatchesNothing",
    `PodDisruptionBudget ${keyOf(budget)} matches no pod in the input, ${reported ? `though its status counts ${reported}` : "so it was not judged"}.`,
    "If it guards pods that the input lacks, such as an operator's, use a full dump. Otherwise correct its selector.",
    [idOf(budget)],
  );
  return reported ? { ...finding, severity: "unknown" } : finding;
}

/** A chart that names its namespace in only some manifests parts a budget from its pods. */
const strayBudget = (budget: PodDisruptionBudget, namespace: string): Obstacle => ({
  ...idleBudget(budget),
  severity: "unknown",
  message: `PodDisruptionBudget ${keyOf(budget)} matches pods only in another namespace. A manifest that names none was read as being in default.`,
  fix: `Give every manifest the namespace ${namespace}. In \`check\`, \`-n ${namespace}\` does that.`,
});

const isShortOfPods = ({ status }: PodDisruptionBudget): boolean =>
  !!status?.observedGeneration &&
  !status.disruptionsAllowed &&
  (status.currentHealthy ?? 0) < (status.expectedPods ?? 0);

const podsNotDumped = (budget: PodDisruptionBudget): Obstacle => ({
  ...warning(
    "PodsNotDumped",
    `PodDisruptionBudget ${keyOf(budget)} reports ${budget.status?.currentHealthy ?? 0} of ${budget.status?.expectedPods} pods healthy and allows no disruption. The input lacks those pods, so they were all taken to be healthy.`,
    "Add the pods to the dump.",
    [idOf(budget)],
  ),
  severity: "unknown",
});

/** Budgets that were not judged by their real pods. `given` is the input's pods, and `pods` those that it stands for. */
export function budgetGaps(
  budgets: readonly PodDisruptionBudget[],
  matchesPods: (budget: PodDisruptionBudget) => boolean,
  given: readonly Pod[],
  pods: readonly Pod[],
): Obstacle[] {
  const idle = budgets.filter((budget) => !matchesPods(budget));
  const manifests = idle.filter(({ metadata }) => !metadata.uid);
  const anywhere = new SelectorIndex<PodDisruptionBudget>();
  for (const budget of manifests) anywhere.set(budget, "", budget.spec?.selector);
  const strays = new Map<PodDisruptionBudget, string | undefined>();
  for (const pod of manifests.length > 0 ? pods : []) {
    for (const budget of anywhere.matching("", pod.metadata.labels)) {
      const namespaces = [pod, budget].map(({ metadata }) => metadata.namespace);
      if (namespaces.includes("default"))
        strays.set(
          budget,
          namespaces.find((name) => name !== "default"),
        );
    }
  }
  const isDump = given.some(({ spec }) => spec?.nodeName);
  return [
    ...idle.map((budget) => {
      const namespace = strays.get(budget);
      return namespace ? strayBudget(budget, namespace) : idleBudget(budget);
    }),
    ...(isDump ? [] : budgets.filter(isShortOfPods).filter(matchesPods).map(podsNotDumped)),
  ];
}

export const noPods = warning(
  "NoPods",
  "There are no pods, so no drain was judged.",
  "If the cluster has pods, add them to the input.",
);

/** Budgets that work now, and will fail to sync as soon as this CronJob has run. */
export function cronJobClashes(model: ClusterModel, cronJob: KubeObject): Obstacle[] {
  const labels = valueAt(cronJob.spec, "jobTemplate", "spec", "template", "metadata", "labels") as Labels | undefined;
  return model.budgets
    .matching(cronJob.metadata.namespace, labels)
    .filter(({ spec, failure }) => needsScale(spec) && !failure)
    .map(({ budget }) =>
      warning(
        "BudgetMatchesCronJob",
        `PodDisruptionBudget ${keyOf(budget)} will refuse every eviction while a pod of ${idOf(cronJob)} exists, even a finished one, because a Job has no scale.`,
        "Leave the CronJob's pods out of the budget's selector.",
        [idOf(budget), idOf(cronJob)],
      ),
    );
}

export function inputGaps({ scheduler, tenants }: ClusterModel): Obstacle[] {
  if (tenants.size === 0) return [noPods];
  const absent = [...scheduler.sites.values()].flatMap(({ name, node }) => (node ? [] : name));
  if (absent.length === 0 && scheduler.sites.size > 0) return [];
  const lack = absent.length === scheduler.sites.size ? "has no Nodes" : `lacks the Node of ${listed(absent, 3)}`;
  const message = `The input ${lack}, so budgets were judged, but not whether evicted pods fit elsewhere.`;
  return [warning("NodesUnknown", message, "Add the output of `kubectl get nodes -o json` to the input.")];
}
