/** What the pods in the input do not show. */

import { valueAt } from "../../api/json.ts";
import type { Labels } from "../../api/kubernetes.ts";
import { idOf, type KubeObject, keyOf, kindNamed } from "../../api/object.ts";
import { listed } from "../../api/words.ts";
import { needsScale } from "../../disruption/budget.ts";
import type { Obstacle } from "../../disruption/findings/obstacle.ts";
import type { Ledger, Tenant } from "../../disruption/ledger.ts";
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
function idleBudget({ budget }: Ledger): Obstacle {
  const reported = budget.status?.currentHealthy ?? 0;
  const finding = warning(
    "BudgetMatchesNothing",
    `PodDisruptionBudget ${keyOf(budget)} matches no pod in the input, ${reported > 0 ? `though its status counts ${reported}` : "so it was not judged"}.`,
    "If it guards pods that the input lacks, such as an operator's, check a full dump. Otherwise correct its selector.",
    [idOf(budget)],
  );
  return reported > 0 ? { ...finding, severity: "unknown" } : finding;
}

/** Budgets that match no pod. A chart that names its namespace in only some manifests makes that seem so. */
export function idleBudgets(ledgers: readonly Ledger[], tenants: Iterable<Tenant>): Obstacle[] {
  const idle = ledgers.filter(({ matching }) => matching === 0);
  const manifests = idle.filter(({ budget }) => !budget.metadata.uid);
  const anywhere = new SelectorIndex<Ledger>();
  for (const ledger of manifests) anywhere.set(ledger, "", ledger.spec.selector);
  const strays = new Map<Ledger, string>();
  for (const { pod } of manifests.length > 0 ? tenants : []) {
    for (const ledger of anywhere.matching("", pod.metadata.labels)) {
      const namespaces = [pod, ledger.budget].map(({ metadata }) => metadata.namespace ?? "");
      if (namespaces.includes("default")) strays.set(ledger, namespaces.find((name) => name !== "default") ?? "");
    }
  }
  return idle.map((ledger) => {
    const namespace = strays.get(ledger);
    if (!namespace) return idleBudget(ledger);
    const message = `PodDisruptionBudget ${keyOf(ledger.budget)} matches pods only in another namespace. A manifest that names none was read as being in default.`;
    return { ...idleBudget(ledger), severity: "unknown", message, fix: `Pass \`-n ${namespace}\`.` };
  });
}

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
  if (tenants.size === 0) {
    return [
      warning(
        "NoPods",
        "There are no pods, so no drain was judged.",
        "If the cluster has pods, add them to the input.",
      ),
    ];
  }
  const absent = [...scheduler.sites.values()].flatMap(({ name, node }) => (node ? [] : name));
  if (absent.length === 0 && scheduler.sites.size > 0) return [];
  const lack = absent.length === scheduler.sites.size ? "has no Nodes" : `lacks the Node of ${listed(absent, 3)}`;
  const message = `The input ${lack}, so budgets were judged, but not whether evicted pods fit elsewhere.`;
  return [warning("NodesUnknown", message, "Add the output of `kubectl get nodes -o json` to the input.")];
}
