import type { Misfit, Scheduler } from "../../disruption/fit/scheduler.ts";
import type { Site } from "../../disruption/fit/site.ts";
import { isLive, type Tenant } from "../../disruption/ledger.ts";

/**
 * Cordons one node, finds a place for each of its pods in turn, and puts everything back.
 * Gives the pods for which there was none.
 */
export function rehearseDrain(
  scheduler: Scheduler<Tenant>,
  site: Site<Tenant>,
  leaving: readonly Tenant[],
): Map<Tenant, Misfit> {
  const stranded = new Map<Tenant, Misfit>();
  const { node, name } = site;
  const moving = leaving.filter(({ owner, pod }) => owner && isLive(pod)).sort((a, b) => b.demand.cpu - a.demand.cpu);
  if (!node || moving.length === 0) return stranded;
  scheduler.arrange();
  // The node is left out of each search, so its cordon shows only in a spread that honours taints.
  const cordonMatters = moving.some(({ demand }) => demand.spread.some(({ term }) => term.domains?.tolerations));
  if (cordonMatters) scheduler.setNode(name, { ...node, spec: { ...node.spec, unschedulable: true } });
  for (const tenant of moving) scheduler.countAsNeighbour(tenant, site, -1);
  const placed: [Tenant, Site<Tenant>][] = [];
  let waiting = moving;
  // A pod that needs a neighbour may have to wait until that one has moved.
  for (let before = Number.POSITIVE_INFINITY; waiting.length < before; ) {
    before = waiting.length;
    waiting = waiting.filter((tenant) => {
      const found = scheduler.find(tenant.demand, site);
      if (!found) return true;
      scheduler.charge(tenant, found, 1);
      placed.push([tenant, found]);
      return false;
    });
  }
  for (const tenant of waiting) stranded.set(tenant, scheduler.misfit(tenant.demand, site));
  for (const [tenant, found] of placed) scheduler.charge(tenant, found, -1);
  for (const tenant of moving) scheduler.countAsNeighbour(tenant, site, 1);
  if (cordonMatters) scheduler.setNode(name, node);
  return stranded;
}
