import { equal } from "../api/json.ts";
import type { KubeObject } from "../api/object.ts";
import { type Reader, Topic } from "./topic.ts";

/** Reduces an object to what a reader cares about. Define one once, at module level: it is computed once for all readers. */
export type Selection<T, V> = (object: T | undefined) => V;

interface View<T> {
  selection: Selection<T, unknown>;
  value: unknown;
  topic: Topic;
}

interface Slot<T> {
  object: T | undefined;
  /** Seldom more than three. */
  views: View<T>[];
}

export const whole = <T>(object: T): T => object;

/**
 * Each name's object, with the selections of it that are being read. This is the hottest path of a plan, so
 * it goes by namespace and then by name: joining the two would make and hash a new string for every read.
 */
export class Slots<T extends KubeObject> {
  readonly #byNamespace = new Map<string, Map<string, Slot<T>>>();

  peek(namespace: string | undefined, name: string): T | undefined {
    return this.#byNamespace.get(namespace ?? "")?.get(name)?.object;
  }

  select<V>(reader: Reader, namespace: string | undefined, name: string, selection: Selection<T, V>): V {
    const slot = this.#slotAt(namespace, name);
    for (const view of slot.views) {
      if (view.selection !== selection) continue;
      reader.follow(view.topic);
      return view.value as V;
    }
    const topic = new Topic(() => {
      slot.views = slot.views.filter((view) => view.topic !== topic);
      this.#dropIfUnused(slot, namespace, name);
    });
    const value = selection(slot.object);
    reader.follow(topic);
    if (topic.isRead) slot.views.push({ selection, value, topic });
    else this.#dropIfUnused(slot, namespace, name);
    return value;
  }

  set(namespace: string | undefined, name: string, object: T | undefined): void {
    const slot = this.#slotAt(namespace, name);
    slot.object = object;
    for (const view of slot.views) {
      const value = view.selection(object);
      const changed = view.selection === whole || !equal(value, view.value);
      view.value = value;
      if (changed) view.topic.changed();
    }
    this.#dropIfUnused(slot, namespace, name);
  }

  #slotAt(namespace = "", name = ""): Slot<T> {
    let slots = this.#byNamespace.get(namespace);
    if (!slots) {
      slots = new Map();
      this.#byNamespace.set(namespace, slots);
    }
    let slot = slots.get(name);
    if (!slot) {
      slot = { object: undefined, views: [] };
      slots.set(name, slot);
    }
    return slot;
  }

  #dropIfUnused(slot: Slot<T>, namespace = "", name = ""): void {
    if (slot.object || slot.views.length > 0) return;
    const slots = this.#byNamespace.get(namespace);
    slots?.delete(name);
    if (slots?.size === 0) this.#byNamespace.delete(namespace);
  }
}
