import { compareText, type KubeObject, keyOf } from "../api/object.ts";
import type { Contract, WatchSink } from "./port.ts";
import { Slots, whole } from "./slots.ts";
import { type Reader, Topic } from "./topic.ts";

/** Groups objects under keys. Define one once, at module level: its identity names it. */
export type Index<T> = (object: T) => string | undefined;

export type { Selection } from "./slots.ts";

/** State kept up to date for each key of an index, so that no reconcile has to scan the group. */
export interface Tally<T, S> {
  index: Index<T>;
  empty(): S;
  /** Takes `before` out and puts `after` in. Returns whether readers have to look again. */
  update(state: S, before: T | undefined, after: T | undefined): boolean;
}

export type Listener<T> = (before: T | undefined, after: T | undefined) => void;

interface Group {
  state: unknown;
  size: number;
  topic: Topic;
}

export const versionOf = (object: KubeObject): string => object.metadata.resourceVersion as string;

/** Orders decimal numbers that may be too long for a double. Any other version has no order, and gives NaN. */
export function compareResourceVersions(a: string, b: string): number {
  const gap = Number(a) - Number(b);
  return gap === 0 ? a.length - b.length || compareText(a, b) : gap;
}

/**
 * The cached objects of one kind. The watch fills it, and so does the reply to each of our own writes,
 * which is why a reconcile always sees the writes before it, however far the watch lags.
 */
export class Store<T extends KubeObject> implements WatchSink<T> {
  readonly objects = new Map<string, T>();
  readonly slots = new Slots<T>();
  /** Changes when the store becomes readable or its watch goes down or comes back. */
  readonly readiness = new Topic();
  synced = false;
  error: Error | undefined;
  contract: Contract = "v1beta2";
  /** The latest time at which the watch is known to have missed nothing. */
  currentAt = Number.NEGATIVE_INFINITY;
  /** The oldest write of ours that is being waited for. */
  awaitedEcho: { version: string; answeredAt: number; topic: Topic } | undefined;

  readonly #tallies = new Map<Tally<T, unknown>, Map<string, Group>>();
  readonly #listeners = new Set<Listener<T>>();
  /** UIDs that we know to be gone, though the watch has yet to say so. */
  readonly #gone = new Set<string>();
  readonly #trim: (object: T) => T;
  #watchedVersion = "0";

  constructor(trim: (object: T) => T = whole) {
    this.#trim = trim;
  }

  replace(objects: readonly T[], listedAt: string, contract: Contract): void {
    this.contract = contract;
    const listed = new Map(objects.map((object) => [keyOf(object), object]));
    // Versions go backwards only when etcd has been restored from a backup, and then nothing cached is true.
    if (compareResourceVersions(listedAt, this.#watchedVersion) < 0) {
      this.#gone.clear();
      for (const key of this.objects.keys()) this.#set(key, undefined);
    }
    for (const [key, object] of this.objects) {
      if (compareResourceVersions(versionOf(object), listedAt) > 0) continue;
      // A restore that bumps etcd's revision, as its manual advises, takes back only the objects' own versions.
      const found = listed.get(key);
      if (!found || compareResourceVersions(versionOf(found), versionOf(object)) < 0) this.#set(key, undefined);
    }
    const lingering = objects.flatMap(({ metadata: { uid = "" } }) => (this.#gone.has(uid) ? [uid] : []));
    this.#gone.clear();
    for (const uid of lingering) this.#gone.add(uid);
    for (const object of objects) this.#accept(object);
    this.#watchedVersion = listedAt;
    this.awaitedEcho = undefined;
    this.synced = true;
    this.error = undefined;
    this.readiness.changed();
  }

  put(object: T): void {
    this.#watchedUpTo(versionOf(object));
    this.#accept(object);
  }

  remove(object: T): void {
    this.#watchedUpTo(versionOf(object));
    this.#gone.delete(object.metadata.uid ?? "");
    const key = keyOf(object);
    const cached = this.objects.get(key);
    if (cached && cached.metadata.uid === object.metadata.uid) this.#set(key, undefined);
  }

  health(error?: Error): void {
    const changed = !error !== !this.error;
    this.error = error;
    if (changed) this.readiness.changed();
  }

  /** Takes in the reply to a request, unless the watch has already gone past it. */
  learn(object: T): void {
    if (!(compareResourceVersions(versionOf(object), this.#watchedVersion) <= 0)) this.#accept(object);
  }

  /** A watch is in order. Once it shows a write of ours, it is as current as a list that was answered then. */
  expectEcho(written: T, answeredAt: number): void {
    this.awaitedEcho ??= { version: versionOf(written), answeredAt, topic: new Topic() };
    this.#watchedUpTo(this.#watchedVersion);
  }

  #watchedUpTo(version: string): void {
    this.#watchedVersion = version;
    const echo = this.awaitedEcho;
    if (!echo || !(compareResourceVersions(echo.version, version) <= 0)) return;
    this.currentAt = Math.max(this.currentAt, echo.answeredAt);
    this.awaitedEcho = undefined;
    echo.topic.changed();
  }

  /** Takes in that a request found this object gone. */
  learnGone(object: T): void {
    const key = keyOf(object);
    const cached = this.objects.get(key);
    if (!cached || cached.metadata.uid !== object.metadata.uid) return;
    if (cached.metadata.uid) this.#gone.add(cached.metadata.uid);
    this.#set(key, undefined);
  }

  listen(listener: Listener<T>): () => void {
    this.#listeners.add(listener);
    for (const object of this.objects.values()) listener(undefined, object);
    return () => this.#listeners.delete(listener);
  }

  tally<S>(reader: Reader, tally: Tally<T, S>, key: string): S {
    let groups = this.#tallies.get(tally);
    if (!groups) {
      groups = new Map();
      this.#tallies.set(tally, groups);
      for (const object of this.objects.values()) retally(tally, groups, undefined, object);
    }
    const group = groupAt(tally, groups, key);
    reader.follow(group.topic);
    dropIfUnused(groups, key);
    return group.state as S;
  }

  #accept(object: T): void {
    if (this.#gone.size > 0 && this.#gone.has(object.metadata.uid ?? "")) return;
    const cached = this.slots.peek(object.metadata.namespace, object.metadata.name);
    // A provider's upgrade lists the same objects again, at another API version.
    const known =
      cached?.apiVersion === object.apiVersion && compareResourceVersions(versionOf(object), versionOf(cached)) <= 0;
    if (!known) this.#set(keyOf(object), this.#trim(object));
  }

  #set(key: string, after: T | undefined): void {
    const before = this.objects.get(key);
    if (after) this.objects.set(key, after);
    else this.objects.delete(key);
    for (const [tally, groups] of this.#tallies) retally(tally, groups, before, after);
    const { namespace, name } = ((after ?? before) as T).metadata;
    this.slots.set(namespace, name, after);
    for (const listener of this.#listeners) listener(before, after);
  }
}

function groupAt<T>(tally: Tally<T, unknown>, groups: Map<string, Group>, key: string): Group {
  let group = groups.get(key);
  if (!group) {
    group = { state: tally.empty(), size: 0, topic: new Topic(() => dropIfUnused(groups, key)) };
    groups.set(key, group);
  }
  return group;
}

function dropIfUnused(groups: Map<string, Group>, key: string): void {
  const group = groups.get(key);
  if (group?.size === 0 && !group.topic.isRead) groups.delete(key);
}

function retally<T>(tally: Tally<T, unknown>, groups: Map<string, Group>, before?: T, after?: T): void {
  const update = (key: string | undefined, leaving: T | undefined, entering: T | undefined): void => {
    if (key === undefined) return;
    const group = groupAt(tally, groups, key);
    group.size += (entering ? 1 : 0) - (leaving ? 1 : 0);
    if (tally.update(group.state, leaving, entering)) group.topic.changed();
    if (group.size === 0) dropIfUnused(groups, key);
  };
  const [from, to] = [before && tally.index(before), after && tally.index(after)];
  if (from === to) {
    update(from, before, after);
  } else {
    update(from, before, undefined);
    update(to, undefined, after);
  }
}

/** A tally that lists the members of each group, and wakes readers when `matters` says that one changed. */
export function membersBy<T extends KubeObject>(
  index: Index<T>,
  matters: (before: T, after: T) => boolean = () => true,
): Tally<T, Map<string, T>> {
  return {
    index,
    empty: () => new Map(),
    update(members, before, after) {
      if (after) members.set(keyOf(after), after);
      else if (before) members.delete(keyOf(before));
      return !before || !after || matters(before, after);
    },
  };
}
