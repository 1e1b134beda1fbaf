import type { Node, Taint } from "../../api/kubernetes.ts";
import type { Site } from "./site.ts";

/** Lower bounds on the room that a pod needs. */
export interface Size {
  cpu: number;
  memory: number;
  extended: number;
}

const [load, cpu, memory, extended, columns] = [0, 1, 2, 3, 4];
const absent = Number.POSITIVE_INFINITY;

/**
 * Nodes that are alike in every taint and shared label that pods select on, in a tournament tree. Each
 * branch holds the least load and the most room below it, so a search skips whole branches.
 */
export class Shelf<T> {
  readonly #sites: Site<T>[] = [];
  readonly #slots = new Map<Site<T>, number>();
  #leaves = 1;
  /** Negated but for the load, so that every column keeps a minimum. */
  #tree = new Float64Array(2 * columns).fill(absent);

  /** Any one node stands for them all. */
  constructor(
    readonly sample: Node,
    readonly taints: readonly Taint[],
  ) {}

  get isEmpty(): boolean {
    return this.#sites.length === 0;
  }

  add(site: Site<T>): void {
    this.#slots.set(site, this.#sites.push(site) - 1);
    if (this.#sites.length > this.#leaves) {
      this.#leaves *= 2;
      this.#tree = new Float64Array(2 * this.#leaves * columns).fill(absent);
      for (const slot of this.#sites.keys()) this.#refresh(slot);
    } else {
      this.update(site);
    }
  }

  remove(site: Site<T>): void {
    const slot = this.#slots.get(site) as number;
    const last = this.#sites.pop() as Site<T>;
    this.#slots.delete(site);
    this.#refresh(this.#sites.length);
    if (last === site) return;
    this.#sites[slot] = last;
    this.#slots.set(last, slot);
    this.#refresh(slot);
  }

  update(site: Site<T>): void {
    this.#refresh(this.#slots.get(site) as number);
  }

  /** The least loaded node that is accepted, if its load is under `below`. */
  best(size: Size, below: number, accepts: (site: Site<T>) => boolean): Site<T> | undefined {
    const tree = this.#tree;
    let best: Site<T> | undefined;
    let least = below;
    const value = (branch: number, column: number): number => tree[branch * columns + column] as number;
    const visit = (branch: number): void => {
      if (value(branch, load) >= least || -value(branch, cpu) < size.cpu) return;
      if (-value(branch, memory) < size.memory || -value(branch, extended) < size.extended) return;
      if (branch < this.#leaves) {
        const first = value(2 * branch + 1, load) < value(2 * branch, load) ? 2 * branch + 1 : 2 * branch;
        visit(first);
        visit(first ^ 1);
        return;
      }
      const site = this.#sites[branch - this.#leaves] as Site<T>;
      if (!accepts(site)) return;
      best = site;
      least = value(branch, load);
    };
    visit(1);
    return best;
  }

  #refresh(slot: number): void {
    const tree = this.#tree;
    const site = this.#sites[slot];
    const leaf = (this.#leaves + slot) * columns;
    if (site) {
      tree[leaf + load] = site.load;
      tree[leaf + cpu] = site.free("pods") > 0 ? -site.free("cpu") : 1;
      tree[leaf + memory] = -site.free("memory");
      tree[leaf + extended] = -site.freeExtended;
    } else {
      tree.fill(absent, leaf, leaf + columns);
    }
    for (let branch = (this.#leaves + slot) >> 1; branch > 0; branch >>= 1) {
      for (let column = 0; column < columns; column++) {
        const left = 2 * branch * columns + column;
        tree[branch * columns + column] = Math.min(tree[left] as number, tree[left + columns] as number);
      }
    }
  }
}

/** Every node passes this, however full it is. */
export const noSize: Size = { cpu: -1, memory: 0, extended: 0 };
