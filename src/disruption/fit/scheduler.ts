import { entryOf } from "../../api/collections.ts";
import type { Node, Pod } from "../../api/kubernetes.ts";
import { isDeleting } from "../../api/object.ts";
import { labelValue } from "../../api/selector.ts";
import { isFinished } from "../pod.ts";
import { type Demand, Demands } from "./demand.ts";
import { filterRefusal, type Refusal, untolerated } from "./node-filter.ts";
import { noSize } from "./shelf.ts";
import { Site } from "./site.ts";
import { Stock } from "./stock.ts";
import { countPod, type DomainTest, domainTests } from "./topology.ts";

export interface Placeable {
  pod: Pod;
  demand: Demand;
}

/** Why a pod fits nowhere. */
export interface Misfit {
  /** One for each kind of node. */
  refusals: Refusal[];
  /** Whether the real scheduler might make room by removing pods of a lower priority. */
  mayPreempt: boolean;
}

const failedTest = (tests: readonly DomainTest[], { metadata }: Node): DomainTest | undefined =>
  tests.find(({ key, allows }) => !allows(labelValue(metadata.labels, key)));

/** Which pods are on which nodes, and where another fits. It applies the real scheduler's required rules. */
export class Scheduler<T extends Placeable> {
  readonly demands = new Demands();
  readonly sites = new Map<string, Site<T>>();
  #stock: Stock<T> | undefined;
  #stockVersion = 0;
  #lowestPriority = Number.POSITIVE_INFINITY;

  /** Adds or changes a node. Without one, it takes the node away and leaves its pods to the caller. */
  setNode(name: string, node: Node | undefined): Site<T> {
    const site = this.#siteNamed(name);
    const stock = this.#currentStock();
    if (stock) this.#enter(stock, site, -1);
    site.setNode(node);
    if (stock) this.#enter(stock, site, 1);
    return site;
  }

  /** Counts a pod on the node that its spec names, if any. Remove it before its `pod` changes. */
  add(tenant: T): void {
    const name = tenant.pod.spec?.nodeName;
    if (!name) return;
    const site = this.#siteNamed(name);
    site.tenants.add(tenant);
    this.#lowestPriority = Math.min(this.#lowestPriority, tenant.demand.priority);
    this.charge(tenant, site, 1);
  }

  remove(tenant: T): void {
    const site = this.sites.get(tenant.pod.spec?.nodeName ?? "");
    if (site?.tenants.delete(tenant)) this.charge(tenant, site, -1);
  }

  /** Takes a pod's room on a node, or gives it back, without moving the pod: for asking "what if". */
  charge(tenant: T, site: Site<T>, sign: 1 | -1): void {
    if (isFinished(tenant.pod)) return;
    site.charge(tenant.demand, sign);
    const stock = this.#currentStock();
    if (!stock) return;
    stock.update(site);
    this.countAsNeighbour(tenant, site, sign);
  }

  /** The part of `charge` that affinity and spread see. The nodes must be arranged. */
  countAsNeighbour(tenant: T, site: Site<T>, sign: 1 | -1): void {
    const { demand } = tenant;
    const matched = this.demands.termsMatching(demand);
    if (matched.length + demand.antiAffinity.length > 0) countPod(demand, matched, site, isDeleting(tenant.pod), sign);
  }

  /** The node for a pod: the least loaded of those with the fewest PreferNoSchedule taints against it. */
  find(demand: Demand, except?: Site<T>): Site<T> | undefined {
    const stock = this.arrange();
    const { shelves, exact, pins } = stock.reachOf(demand.filter);
    const tests = domainTests(demand, this.demands.termsMatching(demand));
    const accepts = (site: Site<T>): boolean => site !== except && !this.#refusal(demand, site, tests, exact && !pins);
    if (pins) {
      const dislike = ({ taints }: Site<T>): number => untolerated(taints, demand.filter.tolerations).length;
      const fitting = stock.pinned(pins).filter(accepts);
      return fitting.sort((a, b) => dislike(a) - dislike(b) || a.load - b.load)[0];
    }
    const general = tests.filter(({ key }) => stock.isShared(key));
    let best: Site<T> | undefined;
    let bestDislike = Number.POSITIVE_INFINITY;
    let least = Number.POSITIVE_INFINITY;
    for (const { shelf, dislike } of shelves) {
      if (dislike > bestDislike) break;
      const site = shelf.isEmpty || failedTest(general, shelf.sample) ? undefined : shelf.best(demand, least, accepts);
      if (!site) continue;
      best = site;
      bestDislike = dislike;
      least = site.load;
    }
    return best;
  }

  /** Explains why `find` found nothing. */
  misfit(demand: Demand, except?: Site<T>): Misfit {
    const stock = this.arrange();
    const { pins = [] } = stock.reachOf(demand.filter);
    const tests = domainTests(demand, this.demands.termsMatching(demand));
    const isOther = (site: Site<T>): boolean => site !== except;
    const emptiest = stock.shelves.flatMap((shelf) => shelf.best(noSize, Number.POSITIVE_INFINITY, isOther) ?? []);
    const refusals = [...stock.pinned(pins).filter(isOther), ...emptiest].flatMap(
      (site) => this.#refusal(demand, site, tests) ?? [],
    );
    const outranks = demand.priority > this.#lowestPriority && demand.pod.spec?.preemptionPolicy !== "Never";
    return {
      refusals: [...new Map(refusals.map((refusal) => [refusal.text, refusal])).values()],
      mayPreempt: outranks && refusals.some(({ cause }) => cause === "room"),
    };
  }

  /** Arranges the nodes and counts all pods, unless that is done. Only a demand with new terms undoes it. */
  arrange(): Stock<T> {
    const current = this.#currentStock();
    if (current) return current;
    const sites = [...this.sites.values()];
    const stock = new Stock<T>(
      this.demands.keys,
      sites.flatMap(({ node }) => node ?? []),
    );
    this.demands.topology.clear();
    for (const site of sites) this.#enter(stock, site, 1);
    this.#stock = stock;
    this.#stockVersion = this.#version;
    return stock;
  }

  get #version(): number {
    return this.demands.keys.size + this.demands.topology.version;
  }

  #currentStock(): Stock<T> | undefined {
    return this.#stockVersion === this.#version ? this.#stock : undefined;
  }

  #siteNamed(name: string): Site<T> {
    return entryOf(this.sites, name, () => new Site<T>(name));
  }

  #enter(stock: Stock<T>, site: Site<T>, sign: 1 | -1): void {
    if (!site.node) return;
    const { topology } = this.demands;
    if (sign > 0) {
      stock.add(site, site.node);
      topology.countNode(site, 1);
    }
    if (topology.version > 0) {
      for (const tenant of site.tenants) if (!isFinished(tenant.pod)) this.countAsNeighbour(tenant, site, sign);
    }
    if (sign < 0) {
      stock.remove(site, site.node);
      topology.countNode(site, -1);
    }
  }

  #refusal(demand: Demand, site: Site<T>, tests: DomainTest[], passesFilter = false): Refusal | undefined {
    const node = site.node as Node;
    return (
      (passesFilter ? undefined : filterRefusal(demand.filter, node, site.taints)) ??
      failedTest(tests, node) ??
      site.refusal(demand)
    );
  }
}
