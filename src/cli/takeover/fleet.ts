import { groupBy } from "../../api/collections.ts";
import { kinds } from "../../api/kinds.ts";
import { type Kind, type KubeObject, kindOf } from "../../api/object.ts";
import type { KindName } from "../../api/types.ts";
import type { LiveApi } from "../../kube/live/api.ts";
import type { Definition } from "./installation.ts";

/** Every stored object of the kinds that these definitions serve. */
export class Fleet {
  readonly #byKind: Map<Kind, KubeObject[]>;

  constructor(readonly objects: KubeObject[]) {
    this.#byKind = groupBy(objects, (object) => kindOf(object));
  }

  static async read(api: LiveApi, definitions: Definition[]): Promise<Fleet> {
    const lists = definitions.map(({ spec }) => api.list<KubeObject>(kinds[spec.names.kind as KindName]));
    return new Fleet((await Promise.all(lists)).flat());
  }

  all<T extends KubeObject>(kind: Kind<T>): T[] {
    return (this.#byKind.get(kind) ?? []) as T[];
  }
}
