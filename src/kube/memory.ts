import { equal, isObject, mergePatch } from "../api/json.ts";
import { idOf, type Kind, type KubeObject, keyFor, keyOf, kindOf, type ObjectMeta, timestamp } from "../api/object.ts";
import type { Clock } from "./clock.ts";
import { applyFields, disownChanges, ownedByCreator } from "./fields.ts";
import {
  type Api,
  ApiError,
  type DeleteOptions,
  type EvictionAnswer,
  type EvictOptions,
  inScope,
  type Scope,
  type WatchSink,
} from "./port.ts";
import type { Listener } from "./store.ts";

interface Table {
  objects: Map<string, KubeObject>;
  listeners: Set<Listener<KubeObject>>;
}

/**
 * A Kubernetes API in memory, garbage collector included. Controllers use it through the `Api` port.
 * The simulator also uses `peek`, `all`, `put`, `drop` and `listen`, which are synchronous and skip every check.
 */
export class MemoryApi implements Api {
  /** Answers evictions. The simulated workload cluster sets it. */
  evictor: ((pod: KubeObject, options: EvictOptions) => EvictionAnswer) | undefined;
  readonly #clock: Clock;
  readonly #tables = new Map<Kind, Table>();
  readonly #dependents = new Map<string, Map<string, KubeObject>>();
  /** Owners that are gone. An owner that was never here, as in a partial export, collects nothing. */
  readonly #deadUids = new Set<string>();
  /** The keys of the pods on each node. */
  readonly #podsByNode = new Map<string, Set<string>>();
  readonly #undelivered: (() => void)[] = [];
  #version = 0;
  /** The version of the change that listeners are hearing of. */
  #deliveredVersion = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Rises with every write that changes something. */
  get version(): number {
    return this.#version;
  }

  kinds(): Kind[] {
    return [...this.#tables.keys()];
  }

  peek<T extends KubeObject>(kind: Kind<T>, namespace: string | undefined, name: string): T | undefined {
    return this.#table(kind).objects.get(keyFor(namespace, name)) as T | undefined;
  }

  all<T extends KubeObject>(kind: Kind<T>): T[] {
    return [...this.#table(kind).objects.values()] as T[];
  }

  /** Calls back after each later change, in order. A listener may write. */
  listen<T extends KubeObject>(kind: Kind<T>, listener: Listener<T>): () => void {
    const { listeners } = this.#table(kind);
    listeners.add(listener as Listener<KubeObject>);
    return () => listeners.delete(listener as Listener<KubeObject>);
  }

  /** Stores the object as it is, status included, filling in only the metadata that a server owns. */
  put<T extends KubeObject>(object: T): T {
    const table = this.#table(kindOf(object));
    const key = keyOf(object);
    const before = table.objects.get(key);
    const metadata: ObjectMeta = { ...object.metadata, resourceVersion: String(++this.#version) };
    metadata.uid ??= before?.metadata.uid ?? `00000000-0000-4000-8000-${String(this.#version).padStart(12, "0")}`;
    metadata.creationTimestamp ??= before?.metadata.creationTimestamp ?? timestamp(this.#clock.now());
    metadata.generation ??= before?.metadata.generation ?? 1;
    const after = { ...object, metadata };
    table.objects.set(key, after);
    this.#changed(table, before, after);
    return after;
  }

  /** Removes the object at once, whatever its finalizers. */
  drop(object: KubeObject): void {
    const table = this.#table(kindOf(object));
    const key = keyOf(object);
    const before = table.objects.get(key);
    if (!before) return;
    table.objects.delete(key);
    this.#version++;
    this.#changed(table, before, undefined);
  }

  /** Deletes as the API does: finalizers hold the object, and so does the grace period of a pod on a node. */
  remove<T extends KubeObject>(object: T, gracePeriodSeconds?: number): T | undefined {
    const { metadata } = object;
    const grace = gracePeriodOf(object, gracePeriodSeconds);
    if (grace === 0 && !metadata.finalizers?.length) return void this.drop(object);
    if (metadata.deletionTimestamp && grace >= (metadata.deletionGracePeriodSeconds ?? 0)) return object;
    const deletion = {
      deletionTimestamp: timestamp(this.#clock.now() + grace * 1000),
      deletionGracePeriodSeconds: grace,
      generation: (metadata.generation ?? 0) + 1,
    };
    return this.put({ ...object, metadata: { ...metadata, ...deletion } });
  }

  async get<T extends KubeObject>(kind: Kind<T>, namespace: string | undefined, name: string): Promise<T | undefined> {
    return this.peek(kind, namespace, name);
  }

  async list<T extends KubeObject>(kind: Kind<T>, scope: Scope = {}): Promise<T[]> {
    const { objects } = this.#table(kind);
    const keys = scope.nodeName ? (this.#podsByNode.get(scope.nodeName) ?? []) : objects.keys();
    return [...keys].map((key) => objects.get(key) as T).filter((object) => object && inScope(object, scope));
  }

  watch<T extends KubeObject>(kind: Kind<T>, scope: Scope, sink: WatchSink<T>): () => void {
    const objects = this.all(kind).filter((object) => inScope(object, scope));
    sink.replace(objects, String(this.#version), "v1beta2");
    return this.listen(kind, (before, after) => {
      if (after && inScope(after, scope)) sink.put(after);
      else if (before && inScope(before, scope)) {
        sink.remove({ ...before, metadata: { ...before.metadata, resourceVersion: String(this.#deliveredVersion) } });
      }
    });
  }

  async create<T extends KubeObject>(object: T): Promise<T> {
    if (this.#find(object)) throw new ApiError(409, `${idOf(object)} already exists`);
    if (object.metadata.resourceVersion) throw new ApiError(500, `${idOf(object)} is new, yet has a resourceVersion`);
    // Only a kubelet's Node is created with its status.
    const { status: _status, ...rest } = object;
    const { uid: _uid, creationTimestamp: _created, generation: _generation, ...metadata } = object.metadata;
    return this.put(ownedByCreator(tidied({ ...(object.kind === "Node" ? object : rest), metadata } as T)));
  }

  async patch<T extends KubeObject>(object: T, patch: object, subresource?: "status"): Promise<T> {
    const current = this.#find(object);
    if (!current) throw new ApiError(404, `${idOf(object)} was not found`);
    const { status, ...rest } = patch as Partial<KubeObject>;
    checkPreconditions(current, rest.metadata);
    if (!subresource) return this.#update(current, disownChanges(current, mergePatch(current, rest)));
    const next = mergePatch(current, { status });
    return next === current ? current : this.put(next);
  }

  async apply<T extends KubeObject>(object: T, manager: string, { dryRun = false } = {}): Promise<T> {
    const current = this.#find(object);
    const { apiVersion, kind, metadata } = object;
    if (current) checkPreconditions(current, metadata);
    else if (metadata.uid) throw new ApiError(409, `${idOf(object)} no longer exists`);
    const blank = { apiVersion, kind, metadata: { name: metadata.name, namespace: metadata.namespace } } as T;
    const next = applyFields(current ?? blank, object, manager);
    if (dryRun) return next;
    return current ? this.#update(current, next) : this.put(next);
  }

  async delete<T extends KubeObject>(object: T, options: DeleteOptions = {}): Promise<T | undefined> {
    const current = this.#find(object);
    if (!current) return undefined;
    const { uid, resourceVersion } = object.metadata;
    checkPreconditions(current, options.ifUnchanged ? { uid, resourceVersion } : { uid });
    return this.remove(current, options.gracePeriodSeconds);
  }

  async evict(pod: KubeObject, options: EvictOptions = {}): Promise<EvictionAnswer> {
    const current = this.#find(pod);
    if (!current) return { code: 404, message: `${idOf(pod)} was not found` };
    if (pod.metadata.uid && pod.metadata.uid !== current.metadata.uid) {
      return { code: 409, message: `${idOf(pod)} is now another pod` };
    }
    if (this.evictor) return this.evictor(current, options);
    if (!options.dryRun) this.remove(current, options.gracePeriodSeconds);
    return { code: 201, message: "" };
  }

  #find<T extends KubeObject>(object: T): T | undefined {
    return this.peek(kindOf(object), object.metadata.namespace, object.metadata.name);
  }

  #table(kind: Kind): Table {
    let table = this.#tables.get(kind);
    if (!table) {
      table = { objects: new Map(), listeners: new Set() };
      this.#tables.set(kind, table);
    }
    return table;
  }

  #update<T extends KubeObject>(current: T, wanted: T): T {
    const next = tidied(wanted);
    if (wanted === current || (next !== wanted && equal(next, current))) return current;
    const { metadata } = next;
    if (metadata.deletionTimestamp && metadata.finalizers?.some((one) => !current.metadata.finalizers?.includes(one))) {
      throw new ApiError(422, `${idOf(current)} is being deleted, and takes no new finalizer`);
    }
    if (metadata.deletionTimestamp && !metadata.finalizers?.length && !metadata.deletionGracePeriodSeconds) {
      this.drop(current);
      return next;
    }
    if (equal(current.spec, next.spec)) return this.put(next);
    return this.put({ ...next, metadata: { ...metadata, generation: (metadata.generation ?? 0) + 1 } });
  }

  #changed(table: Table, before: KubeObject | undefined, after: KubeObject | undefined): void {
    const owners = after?.metadata.ownerReferences;
    const reowned = before?.metadata.ownerReferences !== owners;
    if (reowned) this.#reindex(before, after);
    const [from, to] = [nodeOf(before), nodeOf(after)];
    if (from !== to) {
      const key = keyOf((after ?? before) as KubeObject);
      if (from) this.#podsByNode.get(from)?.delete(key);
      if (to) this.#podsByNode.set(to, (this.#podsByNode.get(to) ?? new Set<string>()).add(key));
    }
    const version = this.#version;
    // Queued, so that a write made by one listener reaches the others after the change that caused it.
    const waiting = this.#undelivered.push(() => {
      this.#deliveredVersion = version;
      for (const listener of table.listeners) listener(before, after);
      if (!after) this.#collectAfter(before?.metadata.uid ?? "");
      else if (reowned) this.#collect(after);
    });
    if (waiting > 1) return;
    try {
      for (const deliver of this.#undelivered) deliver();
    } finally {
      this.#undelivered.length = 0;
    }
  }

  #reindex(before: KubeObject | undefined, after: KubeObject | undefined): void {
    for (const { uid } of before?.metadata.ownerReferences ?? []) {
      this.#dependents.get(uid)?.delete(before?.metadata.uid ?? "");
    }
    for (const { uid } of after?.metadata.ownerReferences ?? []) {
      const dependents = this.#dependents.get(uid) ?? new Map<string, KubeObject>();
      this.#dependents.set(uid, dependents.set(after?.metadata.uid ?? "", after as KubeObject));
    }
  }

  #collectAfter(uid: string): void {
    this.#deadUids.add(uid);
    const dependents = this.#dependents.get(uid);
    this.#dependents.delete(uid);
    for (const dependent of dependents?.values() ?? []) this.#collect(dependent);
  }

  #collect(object: KubeObject): void {
    const current = this.#find(object);
    const owners = current?.metadata.ownerReferences;
    if (current && owners?.length && owners.every(({ uid }) => this.#deadUids.has(uid))) this.remove(current);
  }
}

/** The server stores no empty map or list in metadata. */
function tidied<T extends KubeObject>(object: T): T {
  let result = object;
  for (const field of ["labels", "annotations", "finalizers", "ownerReferences"] as const) {
    const value = object.metadata[field];
    if (value && Object.keys(value).length === 0) result = mergePatch(result, { metadata: { [field]: null } });
  }
  return result;
}

const nodeOf = (object: KubeObject | undefined): string | undefined =>
  object?.kind === "Pod" ? (object.spec as { nodeName?: string } | undefined)?.nodeName : undefined;

function checkPreconditions(current: KubeObject, { uid, resourceVersion }: Partial<ObjectMeta> = {}): void {
  const { metadata } = current;
  if ((uid && uid !== metadata.uid) || (resourceVersion && resourceVersion !== metadata.resourceVersion)) {
    throw new ApiError(409, `${idOf(current)} has changed since it was read`);
  }
}

/** Only a pod that is running on a node has anything to wait for. */
function gracePeriodOf({ kind, spec, status }: KubeObject, requested: number | undefined): number {
  if (kind !== "Pod" || !isObject(spec) || !spec.nodeName) return 0;
  if (isObject(status) && (status.phase === "Succeeded" || status.phase === "Failed")) return 0;
  return requested ?? (spec.terminationGracePeriodSeconds as number | undefined) ?? 30;
}
