import { entryOf } from "../api/collections.ts";
import type { LabelSelector, Labels } from "../api/kubernetes.ts";
import { matchesSelector } from "../api/selector.ts";

type Bucket<T> = Map<T, LabelSelector>;

/** In place of a label's value: any value. In place of its key too: any labels. No real key or value is like it. */
const any = "*";

/**
 * Finds the items whose selector matches a pod's labels, without trying them all: each is filed under
 * one label that its pods must carry, and the least crowded one is chosen.
 */
export class SelectorIndex<T> {
  /** By namespace, label key and label value. */
  readonly #buckets = new Map<string, Map<string, Map<string, Bucket<T>>>>();
  readonly #homes = new Map<T, Bucket<T>[]>();

  /** Adds an item, or replaces its selector. */
  set(item: T, namespace: string | undefined, selector: LabelSelector | undefined): void {
    this.delete(item);
    if (!selector) return;
    const crowd = (buckets: Bucket<T>[]): number => buckets.reduce((sum, { size }) => sum + size, 0);
    const homes = anchorsOf(selector)
      .map(([key, values]) => values.map((value) => this.#bucket(namespace ?? "", key, value)))
      .reduce((best, buckets) => (crowd(buckets) < crowd(best) ? buckets : best));
    for (const bucket of homes) bucket.set(item, selector);
    this.#homes.set(item, homes);
  }

  delete(item: T): void {
    for (const bucket of this.#homes.get(item) ?? []) bucket.delete(item);
    this.#homes.delete(item);
  }

  matching(namespace: string | undefined, labels: Labels | undefined): T[] {
    const found: T[] = [];
    const byKey = this.#buckets.get(namespace ?? "");
    if (!byKey) return found;
    const search = (bucket: Bucket<T> | undefined): void => {
      if (bucket) for (const [item, selector] of bucket) if (matchesSelector(selector, labels)) found.push(item);
    };
    search(byKey.get(any)?.get(any));
    for (const key in labels) {
      const byValue = byKey.get(key);
      search(byValue?.get(labels[key] as string));
      search(byValue?.get(any));
    }
    return found;
  }

  #bucket(namespace: string, key: string, value: string): Bucket<T> {
    const byKey = entryOf(this.#buckets, namespace, () => new Map<string, Map<string, Bucket<T>>>());
    const byValue = entryOf(byKey, key, () => new Map<string, Bucket<T>>());
    return entryOf(byValue, value, () => new Map());
  }
}

/** Labels of which a matching pod must carry one of the values. */
function anchorsOf({ matchLabels, matchExpressions }: LabelSelector): [string, string[]][] {
  const anchors = Object.entries(matchLabels ?? {}).map(([key, value]): [string, string[]] => [key, [value]]);
  for (const { key, operator, values } of matchExpressions ?? []) {
    if (operator === "In") anchors.push([key, values ?? []]);
    if (operator === "Exists") anchors.push([key, [any]]);
  }
  return anchors.length > 0 ? anchors : [[any, [any]]];
}
