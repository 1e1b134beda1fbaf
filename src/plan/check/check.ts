import { conditionOf } from "../../api/conditions.ts";
import { InputError } from "../../api/errors.ts";
import { bySeverity, type Finding } from "../../api/finding.ts";
import { k8s } from "../../api/kubernetes.ts";
import { compareText, type KubeObject, keyOf } from "../../api/object.ts";
import { ignoresBudgets } from "../../disruption/eviction.ts";
import { allowsNone } from "../../disruption/findings/budgets.ts";
import { byKin, type Obstacle } from "../../disruption/findings/obstacle.ts";
import { neverPlaced } from "../../disruption/findings/pods.ts";
import { Inventory } from "../../disruption/inventory.ts";
import { type Ledger, type Tenant, verdictFor } from "../../disruption/ledger.ts";
import { ClusterModel } from "../../disruption/model.ts";
import { isPodReady } from "../../disruption/pod.ts";
import { budgetGaps, cronJobClashes, cronJobKind, inputGaps } from "./gaps.ts";
import type { BudgetCheck, Check, PodCheck } from "./result.ts";
import { Survey } from "./survey.ts";

export interface CheckOptions {
  /** Report only on this namespace's pods and budgets. The others still take up room. */
  namespace?: string;
  /** What reading the objects had to say. */
  findings?: readonly Finding[];
}

const worstFirst = (a: Obstacle, b: Obstacle): number =>
  bySeverity(a, b) || Number(b.permanent) - Number(a.permanent) || compareText(a.objects[0] ?? "", b.objects[0] ?? "");

/** Says whether each node can be drained, and what is in the way. */
export function check(objects: readonly KubeObject[], { namespace, findings: earlier = [] }: CheckOptions = {}): Check {
  const inventory = new Inventory(objects);
  const nodes = inventory.all(k8s.Node);
  const model = new ClusterModel();
  for (const node of nodes) model.scheduler.setNode(node.metadata.name, node);
  const unplaced = model.load(inventory);
  if (nodes.length + model.tenants.size + model.ledgers.size === 0) {
    throw new InputError("nothing to check: there are no Nodes, pods, workloads with replicas or PodDisruptionBudgets");
  }
  const inScope = ({ metadata }: KubeObject): boolean => !namespace || metadata.namespace === namespace;
  const tenants = [...model.tenants].filter(({ pod }) => inScope(pod));
  const ledgers = [...model.ledgers.values()].filter(({ budget }) => inScope(budget));
  if (namespace && tenants.length + ledgers.length === 0) {
    throw new InputError(`nothing to check: the namespace ${namespace} has no pods or PodDisruptionBudgets`);
  }
  const survey = new Survey(model.scheduler, tenants);
  const findings = [
    ...earlier.map((finding) => ({ ...finding, permanent: false })),
    ...survey.findings,
    ...byKin(unplaced.filter(({ pod }) => inScope(pod))).map((pods) =>
      neverPlaced(pods, model.scheduler.misfit(pods[0].demand)),
    ),
    ...budgetGaps(
      ledgers.map(({ budget }) => budget),
      (budget) => !!model.ledgers.get(keyOf(budget))?.matching,
      inventory.pods,
      tenants.map(({ pod }) => pod),
    ),
    ...inventory
      .all(cronJobKind)
      .filter(inScope)
      .flatMap((cronJob) => cronJobClashes(model, cronJob)),
    ...inputGaps(model),
  ].sort(worstFirst);
  const worst = findings[0]?.severity;
  return {
    outcome: worst === "blocker" ? "blocked" : worst === "unknown" ? "unknown" : "drainable",
    budgets: ledgers.map(budgetCheck),
    pods: tenants.map(podCheck),
    nodes: [...survey.nodes.values()].sort((a, b) => compareText(a.name, b.name)),
    findings,
  };
}

function budgetCheck(ledger: Ledger): BudgetCheck {
  const budget = ledger.current();
  const { namespace = "", name } = budget.metadata;
  const { expectedPods = 0, desiredHealthy = 0, currentHealthy = 0, disruptionsAllowed = 0 } = budget.status ?? {};
  const reason = ledger.guessed.length > 0 ? "Unknown" : (conditionOf(budget, "DisruptionAllowed")?.reason ?? "");
  return { namespace, name, expectedPods, desiredHealthy, currentHealthy, disruptionsAllowed, reason };
}

function podCheck(tenant: Tenant): PodCheck {
  const { pod, ledgers } = tenant;
  const { code } = verdictFor(tenant);
  const ledger = ledgers.length === 1 && !ignoresBudgets(pod) ? ledgers[0] : undefined;
  const isCertain =
    !ledger?.guessed.length ||
    (isPodReady(pod)
      ? code === 429 && allowsNone(ledger.spec)
      : ledger.spec.unhealthyPodEvictionPolicy === "AlwaysAllow");
  return { namespace: pod.metadata.namespace ?? "", name: pod.metadata.name, eviction: isCertain ? code : null };
}
