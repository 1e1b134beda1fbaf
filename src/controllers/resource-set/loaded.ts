import type { ClusterResourceSet } from "../../api/types.ts";
import { type Reader, Topic } from "../../kube/topic.ts";
import type { Resource } from "./resources.ts";

/** Each set's resources as last read, so that they are read once and not once for each cluster. */
export class LoadedResources {
  readonly #resources = new Map<string | undefined, Resource[]>();
  readonly #topic = new Topic();

  /** With a reader, it is woken when any set's resources change. */
  get({ metadata }: ClusterResourceSet, reader?: Reader): Resource[] {
    reader?.follow(this.#topic);
    return this.#resources.get(metadata.uid) ?? [];
  }

  put(set: ClusterResourceSet, resources: Resource[]): void {
    const old = this.get(set);
    if (old.length === resources.length && old.every((resource, at) => resource === resources[at])) return;
    if (resources.length > 0) this.#resources.set(set.metadata.uid, resources);
    else this.#resources.delete(set.metadata.uid);
    this.#topic.changed();
  }
}
