import { type Kind, type KubeObject, keyOf, kindOf } from "../api/object.ts";
import { type Api, ApiError, failedWith, inScope, type Scope } from "./port.ts";
import { Store } from "./store.ts";

export interface CachePolicy extends Scope {
  /** Drops the fields that no decision needs. */
  trim?(object: KubeObject): KubeObject;
}

/** A write that may or may not have happened. */
interface Doubt {
  object: KubeObject;
  /** Sends it again, if it was a creation. */
  resend?: () => Promise<unknown>;
}

/** The cached kinds of one cluster. A kind is watched from the first time that it is read. */
export class Cache {
  readonly api: Api;
  readonly #policyFor: (kind: Kind) => CachePolicy;
  readonly #stores = new Map<Kind, Store<KubeObject>>();
  readonly #stops: (() => void)[] = [];
  readonly #doubts = new Set<Doubt>();
  #resolving: Promise<unknown> | undefined;

  constructor(api: Api, policyFor: (kind: Kind) => CachePolicy = () => ({})) {
    this.api = api;
    this.#policyFor = policyFor;
  }

  store<T extends KubeObject>(kind: Kind<T>): Store<T> {
    let store = this.#stores.get(kind);
    if (!store) {
      const policy = this.#policyFor(kind);
      store = new Store(policy.trim);
      this.#stores.set(kind, store);
      this.#stops.push(this.api.watch(kind, policy, store));
    }
    return store as unknown as Store<T>;
  }

  stop(): void {
    for (const stop of this.#stops.splice(0)) stop();
  }

  /** Sends a write and keeps the cache true to its result, whether it succeeds, is refused or gets no reply. */
  async write<T extends KubeObject, R extends T | undefined>(
    object: T,
    request: Promise<R>,
    resend?: Doubt["resend"],
  ): Promise<R> {
    let result: R;
    try {
      result = await request;
    } catch (error) {
      const refused = error instanceof ApiError && error.code < 500;
      // A conflict or a miss shows that the cache is behind; reading now beats waiting for the watch.
      if (!refused || failedWith(error, 404, 409)) this.#doubts.add({ object, resend: refused ? undefined : resend });
      throw error;
    }
    if (result && !isFinalized(result)) this.#learn(result);
    else this.#stores.get(kindOf(object))?.learnGone(object);
    return result;
  }

  /** Takes in a consistent list. */
  async catchUp(kind: Kind, within: Scope = {}): Promise<void> {
    const store = this.store(kind);
    const scope = { ...this.#policyFor(kind), ...within };
    const before = [...store.objects.values()].filter((object) => inScope(object, scope));
    const listed = await this.api.list(kind, scope);
    for (const object of listed) this.#learn(object);
    // One that the list lacks may only have lost its label, so it is asked for by name.
    const keys = new Set(listed.map(keyOf));
    await Promise.all(before.filter((object) => !keys.has(keyOf(object))).map((object) => this.reread(object)));
  }

  async reread(object: KubeObject): Promise<void> {
    await this.write(object, this.api.get(kindOf(object), object.metadata.namespace, object.metadata.name));
  }

  expectEcho(written: KubeObject, answeredAt: number): void {
    this.#stores.get(kindOf(written))?.expectEcho(written, answeredAt);
  }

  get inDoubt(): boolean {
    return this.#doubts.size > 0;
  }

  /** Finds out what became of the writes in doubt. No reconcile may decide anything before this. */
  resolveDoubts(): Promise<unknown> {
    this.#resolving ??= Promise.all([...this.#doubts].map((doubt) => this.#resolve(doubt))).finally(() => {
      this.#resolving = undefined;
    });
    return this.#resolving;
  }

  async #resolve(doubt: Doubt): Promise<void> {
    const { object, resend } = doubt;
    // A creation that timed out can still land after a read has missed it. Sending it again settles that.
    doubt.resend = undefined;
    await resend?.().catch(() => {});
    const store = this.#stores.get(kindOf(object));
    const cached = store?.objects.get(keyOf(object));
    try {
      const found = store && (await this.api.get(kindOf(object), object.metadata.namespace, object.metadata.name));
      if (found) this.#learn(found);
      else if (cached) store?.learnGone(cached);
    } catch (error) {
      // An object that we may not read is one that we cannot have written.
      if (!failedWith(error, 403, 404)) throw error;
    }
    this.#doubts.delete(doubt);
  }

  #learn(object: KubeObject): void {
    const kind = kindOf(object);
    const { namespace, hasLabel } = this.#policyFor(kind);
    if (namespace && object.metadata.namespace && object.metadata.namespace !== namespace) return;
    if (hasLabel && object.metadata.labels?.[hasLabel] === undefined) return;
    this.#stores.get(kind)?.learn(object);
  }
}

/** The write that lifts the last finalizer is answered with the object that it removed. */
const isFinalized = ({ metadata }: KubeObject): boolean =>
  metadata.deletionTimestamp !== undefined && !metadata.finalizers?.length && !metadata.deletionGracePeriodSeconds;
