import { entryOf } from "../api/collections.ts";
import { k8s, type Pod } from "../api/kubernetes.ts";
import { defineKind, type Kind, type KubeObject, keyFor, keyOf, kindOf } from "../api/object.ts";
import { fateOfHook, succeeded } from "./chart-hooks.ts";

export const definitionKind = defineKind("apiextensions.k8s.io/v1", "CustomResourceDefinition");

/** A dump or a set of manifests, by kind and name. */
export class Inventory {
  /** Apart from the rest, since there are so many and nothing looks one up. */
  readonly pods: Pod[] = [];
  readonly #objects = new Map<Kind, Map<string, KubeObject>>();

  constructor(objects: Iterable<KubeObject>) {
    for (const object of objects) {
      const kind = kindOf(object);
      const fate = fateOfHook(object);
      if (fate === "gone") continue;
      if (kind === k8s.Pod) this.pods.push((fate ? { ...object, status: succeeded } : object) as Pod);
      else entryOf(this.#objects, kind, () => new Map()).set(keyOf(object), object);
    }
  }

  kinds(): Kind[] {
    return [...this.#objects.keys()];
  }

  all<T extends KubeObject>(kind: Kind<T>): T[] {
    return [...(this.#objects.get(kind)?.values() ?? [])] as T[];
  }

  get<T extends KubeObject>(kind: Kind<T>, namespace: string | undefined, name: string): T | undefined {
    const objects = this.#objects.get(kind);
    // A pod's owner may be cluster-scoped.
    return (objects?.get(keyFor(namespace, name)) ?? objects?.get(name)) as T | undefined;
  }
}
