/** Pod affinity, anti-affinity and spread, as counts of pods for each value of a node label. */

import { entryOf } from "../../api/collections.ts";
import type {
  LabelSelector,
  Labels,
  NodeSelector,
  Pod,
  PodAffinityTerm,
  SpreadConstraint,
  Toleration,
} from "../../api/kubernetes.ts";
import { labelValue, matchesSelector } from "../../api/selector.ts";
import { SelectorIndex } from "../selector-index.ts";
import { forbids, type NodeFilter, type Refusal, selectsNode, untolerated } from "./node-filter.ts";
import type { Site } from "./site.ts";

type Counts = Map<string, number>;

interface PodScope {
  selector?: LabelSelector;
  namespaces: string[];
  namespaceSelector?: LabelSelector;
}

/** The nodes that a spread constraint counts. */
interface Domains {
  key: string;
  /** A node must have every label that the pod spreads over. */
  keys: string[];
  affinity: NodeSelector[];
  tolerations?: Toleration[];
  nodes: Counts;
  sites: Set<Site>;
}

/** Shared by all pods that state the same term. */
export interface Term {
  key: string;
  /** A pod counts when it is in every one. */
  scopes: PodScope[];
  domains?: Domains;
  matching: Counts;
  /** The pods that state this term as anti-affinity, and so keep matching pods away. */
  repelling: Counts;
}

export interface PodRules {
  affinity: Term[];
  antiAffinity: Term[];
  spread: { term: Term; maxSkew: number; minDomains: number }[];
}

/** One condition on the value of a node label. */
export interface DomainTest extends Refusal {
  key: string;
  allows(domain: string | undefined): boolean;
}

const severalNamespaces = "*";
export const namespaceNameLabel = "kubernetes.io/metadata.name";

function tally(counts: Counts, domain: string | undefined, sign: 1 | -1): void {
  if (domain === undefined) return;
  const count = (counts.get(domain) ?? 0) + sign;
  if (count > 0) counts.set(domain, count);
  else counts.delete(domain);
}

const domainOf = (site: Site, key: string): string | undefined => labelValue(site.node?.metadata.labels, key);

/** A term's selector, narrowed by the pod's own values of `matchLabelKeys` and `mismatchLabelKeys`. */
function selectorOf(term: PodAffinityTerm, labels: Labels | undefined): LabelSelector | undefined {
  const { labelSelector, matchLabelKeys = [], mismatchLabelKeys = [] } = term;
  const narrowing = (keys: string[], operator: string) =>
    keys.flatMap((key) => {
      const value = labelValue(labels, key);
      return value === undefined ? [] : [{ key, operator, values: [value] }];
    });
  const added = [...narrowing(matchLabelKeys, "In"), ...narrowing(mismatchLabelKeys, "NotIn")];
  return labelSelector && { ...labelSelector, matchExpressions: [...(labelSelector.matchExpressions ?? []), ...added] };
}

export class Topology {
  readonly namespaces = new Map<string, Labels | undefined>();
  readonly #terms = new Map<string, Term>();
  readonly #domains = new Map<string, Domains>();
  readonly #index = new SelectorIndex<Term>();

  /** Rises with each new term, after which everything has to be counted again. */
  get version(): number {
    return this.#terms.size;
  }

  rulesOf({ metadata: { namespace = "", labels }, spec = {} }: Pod, filter: NodeFilter): PodRules {
    const scopeOf = (term: PodAffinityTerm): PodScope => ({
      selector: selectorOf(term, labels),
      namespaces: term.namespaces?.length ? term.namespaces : term.namespaceSelector ? [] : [namespace],
      namespaceSelector: term.namespaceSelector,
    });
    const near = spec.affinity?.podAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [];
    const apart = spec.affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [];
    const spread = spec.topologySpreadConstraints?.filter((one) => one.whenUnsatisfiable !== "ScheduleAnyway") ?? [];
    return {
      // The scheduler counts only neighbours that meet all of a pod's affinity terms at once.
      affinity: near.map((term) => this.#term(term.topologyKey, near.map(scopeOf))),
      antiAffinity: apart.map((term) => this.#term(term.topologyKey, [scopeOf(term)])),
      spread: spread.map((one) => ({
        term: this.#term(one.topologyKey, [scopeOf(one)], this.#domainsOf(one, spread, filter)),
        maxSkew: one.maxSkew,
        minDomains: one.minDomains ?? 1,
      })),
    };
  }

  termsMatching({ metadata: { namespace = "", labels } }: Pod): Term[] {
    if (this.#terms.size === 0) return [];
    const inScope = ({ selector, namespaces, namespaceSelector }: PodScope): boolean =>
      matchesSelector(selector, labels) &&
      (namespaces.includes(namespace) ||
        matchesSelector(namespaceSelector, { [namespaceNameLabel]: namespace, ...this.namespaces.get(namespace) }));
    const candidates = [...this.#index.matching(namespace, labels), ...this.#index.matching(severalNamespaces, labels)];
    return candidates.filter(({ scopes }) => scopes.every(inScope));
  }

  clear(): void {
    for (const { matching, repelling } of this.#terms.values())
      for (const counts of [matching, repelling]) counts.clear();
    for (const { nodes, sites } of this.#domains.values()) for (const counted of [nodes, sites]) counted.clear();
  }

  /** Add a node before its pods, and take it away after them. */
  countNode(site: Site, sign: 1 | -1): void {
    for (const domains of this.#domains.values()) {
      if (sign > 0 ? !covers(domains, site) : !domains.sites.delete(site)) continue;
      if (sign > 0) domains.sites.add(site);
      tally(domains.nodes, domainOf(site, domains.key), sign);
    }
  }

  #term(key: string, scopes: PodScope[], domains?: [string, Domains]): Term {
    return entryOf(this.#terms, JSON.stringify([key, scopes, domains?.[0]]), () => {
      const term: Term = { key, scopes, domains: domains?.[1], matching: new Map(), repelling: new Map() };
      const { selector, namespaces, namespaceSelector } = scopes[0] as PodScope;
      this.#index.set(
        term,
        namespaces.length === 1 && !namespaceSelector ? namespaces[0] : severalNamespaces,
        selector,
      );
      return term;
    });
  }

  #domainsOf(one: SpreadConstraint, all: SpreadConstraint[], filter: NodeFilter): [string, Domains] {
    const rule = {
      key: one.topologyKey,
      keys: all.map(({ topologyKey }) => topologyKey),
      affinity: one.nodeAffinityPolicy === "Ignore" ? [] : filter.affinity,
      tolerations: one.nodeTaintsPolicy === "Honor" ? filter.tolerations : undefined,
    };
    const id = JSON.stringify(rule);
    return [id, entryOf(this.#domains, id, () => ({ ...rule, nodes: new Map(), sites: new Set<Site>() }))];
  }
}

const covers = ({ keys, affinity, tolerations }: Domains, site: Site): boolean =>
  !!site.node &&
  keys.every((key) => domainOf(site, key) !== undefined) &&
  selectsNode(affinity, site.node) &&
  !(tolerations && untolerated(site.taints, tolerations).some(forbids));

/** A terminating pod still repels and attracts others, but no longer counts towards a spread. */
export function countPod(rules: PodRules, matched: Term[], site: Site, terminating: boolean, sign: 1 | -1): void {
  for (const { key, domains, matching } of matched) {
    if (!domains || (!terminating && domains.sites.has(site))) tally(matching, domainOf(site, key), sign);
  }
  for (const { key, repelling } of rules.antiAffinity) tally(repelling, domainOf(site, key), sign);
}

/** What the pods placed so far demand of a node for one more pod, which has these rules and matches these terms. */
export function domainTests({ affinity, antiAffinity, spread }: PodRules, matched: Term[]): DomainTest[] {
  const tests: DomainTest[] = [];
  const add = (rule: string, { key }: Term, allows: DomainTest["allows"]): void =>
    void tests.push({ cause: "neighbours", text: `${rule} over ${key}`, key, allows });
  const avoiding = (counts: Counts) => (domain: string | undefined) => domain === undefined || !counts.has(domain);
  // The first pod of a group that only wants to be near itself may start anywhere.
  const isFirst = affinity.every((term) => term.matching.size === 0 && matched.includes(term));
  for (const term of affinity) {
    add("its pod affinity", term, (domain) => domain !== undefined && (isFirst || term.matching.has(domain)));
  }
  for (const term of antiAffinity) add("its pod anti-affinity", term, avoiding(term.matching));
  for (const term of matched) {
    if (term.repelling.size > 0) add("another pod's anti-affinity", term, avoiding(term.repelling));
  }
  for (const { term, maxSkew, minDomains } of spread) {
    const { matching, domains } = term;
    const allHavePods = matching.size >= Math.max(minDomains, domains?.nodes.size ?? 0);
    const most = (allHavePods ? Math.min(...matching.values()) : 0) + maxSkew - (matched.includes(term) ? 1 : 0);
    add("its topology spread", term, (domain) => domain !== undefined && (matching.get(domain) ?? 0) <= most);
  }
  return tests;
}
