import { entryOf } from "../api/collections.ts";
import { type ContractReference, type Kind, type KubeObject, keyFor, keyOf, kindOf } from "../api/object.ts";
import { kindOfRef } from "../controllers/contract.ts";

/** A set of objects, by kind and name. */
export class ObjectSet {
  readonly #kinds = new Map<Kind, Map<string, KubeObject>>();

  constructor(objects: Iterable<KubeObject> = []) {
    for (const object of objects) this.put(object);
  }

  put(object: KubeObject): void {
    entryOf(this.#kinds, kindOf(object), () => new Map()).set(keyOf(object), object);
  }

  remove(object: KubeObject): void {
    this.#kinds.get(kindOf(object))?.delete(keyOf(object));
  }

  get<T extends KubeObject>(kind: Kind<T>, namespace: string | undefined, name: string): T | undefined {
    return this.#kinds.get(kind)?.get(keyFor(namespace, name)) as T | undefined;
  }

  /** This set's version of an object. */
  twinOf<T extends KubeObject>(object: T): T | undefined {
    return this.get(kindOf(object), object.metadata.namespace, object.metadata.name);
  }

  referenced(holder: KubeObject, ref: ContractReference | undefined): KubeObject | undefined {
    return ref && this.get(kindOfRef(ref), holder.metadata.namespace, ref.name);
  }

  all<T extends KubeObject>(kind: Kind<T>): T[] {
    return [...(this.#kinds.get(kind)?.values() ?? [])] as T[];
  }

  /** In an order that does not depend on the order of the files. */
  objects(): KubeObject[] {
    const kinds = [...this.#kinds].sort(([a], [b]) => (`${a.kind}.${a.group}` < `${b.kind}.${b.group}` ? -1 : 1));
    return kinds.flatMap(([, objects]) => [...objects.keys()].sort().map((key) => objects.get(key) as KubeObject));
  }
}

/** The management cluster just before the change, and at the end. */
export interface Sides {
  before: ObjectSet;
  after: ObjectSet;
}
