import { type MergePatch, mergePatch, mergePatchBetween } from "../api/json.ts";
import { type Kind, type KubeObject, kindOf } from "../api/object.ts";
import type { Cache } from "./cache.ts";
import type { Clock } from "./clock.ts";
import { isApplied } from "./fields.ts";
import type { Members } from "./indexes.ts";
import type { Api, Contract, DeleteOptions, Scope } from "./port.ts";
import { whole } from "./slots.ts";
import { type Selection, type Store, type Tally, versionOf } from "./store.ts";
import { NotReady, type Reader } from "./topic.ts";

/**
 * One cluster as a reconcile sees it. Reads come from the cache, and whatever was read wakes the
 * reconcile when it changes, so a controller declares no watches. Writes that change nothing are dropped.
 */
export class Kube {
  readonly #cache: Cache;
  readonly #reader: Reader & { clock?: Clock };

  constructor(cache: Cache, reader: Reader & { clock?: Clock }) {
    this.#cache = cache;
    this.#reader = reader;
  }

  /** For what the cache does not hold: uncached reads, dry runs and evictions. Nothing read here wakes anyone. */
  get api(): Api {
    return this.#cache.api;
  }

  /** With `wakeOn`, only a change in what it selects wakes the reconcile. */
  get<T extends KubeObject>(
    kind: Kind<T>,
    namespace: string | undefined,
    name: string,
    wakeOn?: Selection<T, unknown>,
  ): T | undefined {
    const { slots } = this.#store(kind);
    if (!wakeOn) return slots.select(this.#reader, namespace, name, whole);
    slots.select(this.#reader, namespace, name, wakeOn);
    return slots.peek(namespace, name);
  }

  /** Like `get`, but wakes only when the selected value changes. Use it on an object that many read. */
  select<T extends KubeObject, V>(
    kind: Kind<T>,
    namespace: string | undefined,
    name: string,
    selection: Selection<T, V>,
  ): V {
    return this.#store(kind).slots.select(this.#reader, namespace, name, selection);
  }

  list<T extends KubeObject>(kind: Kind<T>, members: Members<T> | Members<KubeObject>, key: string): T[] {
    return [...this.tally(kind, members as Members<T>, key).values()];
  }

  /** The tally's live state: read it before the next `await`, and never change it. */
  tally<T extends KubeObject, S>(kind: Kind<T>, tally: Tally<T, S>, key: string): S {
    return this.#store(kind).tally(this.#reader, tally, key);
  }

  /** Whether the cache is known to hold every change to this kind up to that time. */
  isCurrentAt(kind: Kind, time: number): boolean {
    return this.#store(kind).currentAt >= time;
  }

  /** When a write of this kind was answered that the watch has yet to show. Its showing wakes the reconcile. */
  awaitedEchoOf(kind: Kind): number | undefined {
    const { awaitedEcho } = this.#store(kind);
    if (awaitedEcho) this.#reader.follow(awaitedEcho.topic);
    return awaitedEcho?.answeredAt;
  }

  /** Makes the cache show these objects as they are now. It lists them all. */
  catchUp(kind: Kind, within?: Scope): Promise<void> {
    return this.#cache.catchUp(kind, within);
  }

  /** Makes the cache show this object as it is now. */
  reread(object: KubeObject): Promise<void> {
    return this.#cache.reread(object);
  }

  contractOf(kind: Kind): Contract {
    return this.#store(kind).contract;
  }

  create<T extends KubeObject>(object: T): Promise<T> {
    const send = (): Promise<T> => this.api.create(object);
    return this.#cache.write(object, send(), send);
  }

  /** Fails with a conflict if the object has changed since it was read; the runtime then starts the pass again. */
  async patch<T extends KubeObject>(object: T, patch: MergePatch<T> | MergePatch<KubeObject>): Promise<T> {
    const change = mergePatchBetween(object, mergePatch(object, patch));
    return change ? this.#change(object, change) : object;
  }

  /** Makes `status` the object's whole status, under the same precondition as `patch`. */
  async setStatus<T extends KubeObject>(object: T, status: T["status"]): Promise<T> {
    const change = mergePatchBetween(object.status ?? {}, status);
    return change ? this.#change(object, { status: change }, "status") : object;
  }

  async #change<T extends KubeObject>(object: T, change: object, subresource?: "status"): Promise<T> {
    const written = await this.#cache.write(object, this.api.patch(object, guarded(object, change), subresource));
    const { clock } = this.#reader;
    if (clock && versionOf(written) !== versionOf(object)) this.#cache.expectEcho(written, clock.now());
    return written;
  }

  /** Creates or updates by server-side apply. It never brings back an object that was deleted meanwhile. */
  async apply<T extends KubeObject>(desired: T, manager: string): Promise<T> {
    const current = this.#store(kindOf(desired)).slots.peek(desired.metadata.namespace, desired.metadata.name);
    if (current && isApplied(current, desired, manager)) return current;
    const uid = desired.metadata.uid ?? current?.metadata.uid;
    const object = uid ? { ...desired, metadata: { ...desired.metadata, uid } } : desired;
    const send = (): Promise<T> => this.api.apply(object, manager);
    return this.#cache.write(object, send(), uid ? undefined : send);
  }

  async delete(object: KubeObject, options?: DeleteOptions): Promise<void> {
    if (object.metadata.deletionTimestamp && options?.gracePeriodSeconds === undefined) return;
    await this.#cache.write(object, this.api.delete(object, options));
  }

  /** Adds or removes a finalizer. */
  setFinalizer<T extends KubeObject>(object: T, finalizer: string, present: boolean): Promise<T> {
    const existing = object.metadata.finalizers ?? [];
    if (existing.includes(finalizer) === present) return Promise.resolve(object);
    const finalizers = present ? [...existing, finalizer] : existing.filter((other) => other !== finalizer);
    return this.patch(object, { metadata: { finalizers } });
  }

  #store<T extends KubeObject>(kind: Kind<T>): Store<T> {
    const store = this.#cache.store(kind);
    if (store.synced) return store;
    this.#reader.follow(store.readiness);
    throw store.error ?? new NotReady(`${kind.kind} objects are still being listed`);
  }
}

function guarded(
  { metadata: { resourceVersion } }: KubeObject,
  change: { metadata?: object; status?: unknown },
): object {
  return { ...change, metadata: { ...change.metadata, resourceVersion } };
}
