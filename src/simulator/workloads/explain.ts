import type { Finding } from "../../api/finding.ts";
import type { Pod } from "../../api/kubernetes.ts";
import { type DrainContext, nextBatch } from "../../disruption/drain-order.ts";
import { closedBudget, guessedBudget, overlappingBudgets, spentBudget } from "../../disruption/findings/budgets.ts";
import { byBudgets, byKin, type Obstacle, type Pods } from "../../disruption/findings/obstacle.ts";
import {
  awaitsCompletion,
  fitsNowhere,
  heldByFinalizer,
  holdingFinalizers,
  nodeNotReady,
} from "../../disruption/findings/pods.ts";
import { isNodeReady } from "../../disruption/fit/node-filter.ts";
import type { Site } from "../../disruption/fit/site.ts";
import { type Ledger, type Tenant, verdictFor } from "../../disruption/ledger.ts";
import type { ClusterModel } from "../../disruption/model.ts";

/** A plan reports only what never passed, so the distinction that `check` draws has no place in it. */
export const asFinding = ({ permanent: _permanent, ...finding }: Obstacle): Finding => finding;

function whyRefused(model: ClusterModel, refused: Pods, unscheduled: (tenant: Tenant) => boolean): Obstacle[] {
  const { ledgers } = refused[0];
  if (ledgers.length > 1) return [overlappingBudgets(refused)];
  const ledger = ledgers[0] as Ledger;
  const lasting = closedBudget(ledger, refused) ?? guessedBudget(ledger);
  if (lasting) return [lasting];
  const stranded = byKin([...ledger.unready].filter(unscheduled));
  const misfits = stranded.map((pods) => fitsNowhere(pods, model.scheduler.misfit(pods[0].demand), true));
  const spent = spentBudget(ledger, refused);
  // Whether the budget stays spent is unknown if its missing pods may yet preempt others.
  return [
    ...misfits,
    misfits.some(({ severity }) => severity === "unknown") ? { ...spent, severity: "unknown" } : spent,
  ];
}

/** Why the drain of a node cannot go on now. */
export function explainDrain(
  model: ClusterModel,
  site: Site<Tenant>,
  context: DrainContext,
  unscheduled: (tenant: Tenant) => boolean,
): Finding[] {
  const tenants = new Map([...site.tenants].map((tenant) => [tenant.pod, tenant]));
  const tenantsOf = (pods: Pod[]): Tenant[] => pods.flatMap((pod) => tenants.get(pod) ?? []);
  const batch = nextBatch(tenants.keys(), context);
  const refused = tenantsOf(batch.evict).filter((tenant) => verdictFor(tenant).code !== 201);
  const terminating = tenantsOf(batch.terminating);
  return [
    ...byBudgets(refused).flatMap((pods) => whyRefused(model, pods, unscheduled)),
    ...byKin(tenantsOf(batch.waitCompleted)).map(awaitsCompletion),
    ...(site.node && !isNodeReady(site.node)
      ? byKin(terminating).map((pods) => nodeNotReady(site.name, pods, "blocker"))
      : byKin(terminating.filter((tenant) => holdingFinalizers(tenant).length > 0)).map(heldByFinalizer)),
  ].map((obstacle) => asFinding({ ...obstacle, objects: [...new Set([...obstacle.objects, `Node/${site.name}`])] }));
}
