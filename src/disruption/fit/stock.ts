import { entryOf } from "../../api/collections.ts";
import type { Node, NodeSelector } from "../../api/kubernetes.ts";
import { labelValue } from "../../api/selector.ts";
import { keysOf, nameKey } from "./demand.ts";
import { forbids, type NodeFilter, selectsNode, untolerated } from "./node-filter.ts";
import { Shelf } from "./shelf.ts";
import type { Site } from "./site.ts";

/** Where a filter's pods may go, as far as it can be told without looking at single nodes. */
interface Reach<T> {
  /** How many shelves have been judged. */
  judged: number;
  /** Those with fewer PreferNoSchedule taints against the pod come first. */
  shelves: { shelf: Shelf<T>; dislike: number }[];
  /** Whether every node on those shelves passes the filter. */
  exact: boolean;
  /** Labels of which a node must carry one, when the filter names single nodes. */
  pins: string[] | undefined;
}

const valueFor = ({ metadata }: Node, key: string): string | undefined =>
  key === nameKey ? metadata.name : labelValue(metadata.labels, key);

/** The nodes, arranged for a given set of label keys so that no search has to try them all. */
export class Stock<T> {
  readonly shelves: Shelf<T>[] = [];
  /** Labels that many nodes share, and labels that tell single nodes apart. */
  readonly #shared: string[] = [];
  readonly #distinct = new Set<string>();
  readonly #byLikeness = new Map<string, Shelf<T>>();
  readonly #byLabel = new Map<string, Set<Site<T>>>();
  readonly #homes = new Map<Site<T>, Shelf<T>>();
  readonly #reaches = new Map<NodeFilter, Reach<T>>();

  constructor(keys: Iterable<string>, nodes: readonly Node[]) {
    for (const key of keys) {
      const values = new Set(nodes.map((node) => valueFor(node, key)));
      const isDistinct = key === nameKey || key === "kubernetes.io/hostname" || values.size > 8 + nodes.length / 4;
      if (isDistinct) this.#distinct.add(key);
      else this.#shared.push(key);
    }
  }

  isShared(key: string): boolean {
    return !this.#distinct.has(key);
  }

  add(site: Site<T>, node: Node): void {
    const likeness = JSON.stringify([
      this.#shared.map((key) => valueFor(node, key)),
      site.taints.map(({ key, value, effect }) => [key, value, effect]),
    ]);
    const shelf = entryOf(this.#byLikeness, likeness, () => {
      const made = new Shelf<T>(node, site.taints);
      this.shelves.push(made);
      return made;
    });
    shelf.add(site);
    this.#homes.set(site, shelf);
    for (const label of this.#labelsOf(node)) entryOf(this.#byLabel, label, () => new Set()).add(site);
  }

  remove(site: Site<T>, node: Node): void {
    this.#homes.get(site)?.remove(site);
    this.#homes.delete(site);
    for (const label of this.#labelsOf(node)) this.#byLabel.get(label)?.delete(site);
  }

  /** Call it when the node's load has changed. */
  update(site: Site<T>): void {
    this.#homes.get(site)?.update(site);
  }

  pinned(pins: readonly string[]): Site<T>[] {
    return pins.flatMap((label) => [...(this.#byLabel.get(label) ?? [])]);
  }

  reachOf(filter: NodeFilter): Reach<T> {
    const known = this.#reaches.get(filter);
    if (known && (known.pins || known.judged === this.shelves.length)) return known;
    const selectors = [...filter.affinity, ...filter.volumes];
    const general = selectors.filter((selector) => keysOf([selector]).every((key) => this.isShared(key)));
    const reach = known ?? {
      judged: 0,
      shelves: [],
      exact: general.length === selectors.length,
      pins: selectors.map((selector) => this.#pinsOf(selector)).find(Boolean),
    };
    for (const shelf of reach.pins ? [] : this.shelves.slice(reach.judged)) {
      const against = untolerated(shelf.taints, filter.tolerations);
      if (!against.some(forbids) && selectsNode(general, shelf.sample))
        reach.shelves.push({ shelf, dislike: against.length });
    }
    reach.judged = this.shelves.length;
    reach.shelves.sort((a, b) => a.dislike - b.dislike);
    this.#reaches.set(filter, reach);
    return reach;
  }

  #labelsOf(node: Node): string[] {
    return [...this.#distinct].map((key) => `${key}=${valueFor(node, key)}`);
  }

  #pinsOf({ nodeSelectorTerms = [] }: NodeSelector): string[] | undefined {
    const pins: string[] = [];
    for (const { matchExpressions = [], matchFields = [] } of nodeSelectorTerms) {
      const rules = [...matchExpressions, ...matchFields.map((rule) => ({ ...rule, key: nameKey }))];
      const pin = rules.find(({ key, operator }) => operator === "In" && !this.isShared(key));
      if (!pin) return undefined;
      pins.push(...(pin.values ?? []).map((value) => `${pin.key}=${value}`));
    }
    return pins;
  }
}
