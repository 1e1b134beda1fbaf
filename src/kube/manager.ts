import { equal } from "../api/json.ts";
import { type Kind, type KubeObject, keyOf } from "../api/object.ts";
import type { Cache } from "./cache.ts";
import { Kube } from "./client.ts";
import type { Clock, Timer } from "./clock.ts";
import { failedWith } from "./port.ts";
import { NotReady, type Reader, type Topic } from "./topic.ts";

/** One run of a reconciler. It may be cut short at any `await`, and at any read whose kind is not cached yet. */
export interface Pass extends Reader {
  /** The cluster that the manager runs against. */
  readonly kube: Kube;
  /** When this pass began. */
  readonly now: number;
  /** Moves `now` to the present, after a long wait. A deadline that was checked before has to be checked again. */
  refreshNow(): void;
  /** Another cluster, whose changes wake this reconcile too. */
  on(cache: Cache): Kube;
  /** Runs again at a deadline: something is due then. The earliest request wins. */
  wakeAt(time: number): void;
  /** Runs again for upkeep, such as a renewal or a precautionary retry. A plan does not wait for it. */
  checkAt(time: number): void;
  /**
   * For a write that can wait, so that several merge into one. True until passes in a row have been
   * asking for this long; the pass is run again then.
   */
  postpone(milliseconds: number): boolean;
  /** Like `postpone`, for a status that nothing waits on: it also gives way for a while to a busy API server. */
  defer(milliseconds: number): boolean;
}

export interface Controller<T extends KubeObject = KubeObject> {
  name: string;
  kind: Kind<T>;
  /** Which objects are its business. By default all are; the rest cost it nothing. */
  concerns?(object: T): boolean;
  /** Which changes to its own object wake it. By default all do. */
  wakesOn?(before: T, after: T): boolean;
  /** Never runs twice at once for one object. A failure is retried with backoff. */
  reconcile(object: T, pass: Pass): Promise<void>;
}

export interface ManagerOptions {
  cache: Cache;
  clock: Clock;
  /** Objects that it refuses are left alone. */
  accepts?(object: KubeObject): boolean;
  /** Called after each pass, with the error of one that failed. */
  onPass?(controller: Controller, object: KubeObject, error: unknown): void;
}

export const ignoresStatus = (before: KubeObject, after: KubeObject): boolean =>
  before.metadata.generation !== after.metadata.generation ||
  before.metadata.uid !== after.metadata.uid ||
  !equal(before.metadata.labels, after.metadata.labels) ||
  !equal(before.metadata.annotations, after.metadata.annotations) ||
  !equal(before.metadata.ownerReferences, after.metadata.ownerReferences);

/** Past this many failures in a row, a simulation no longer waits for the retry. */
const patience = 12;
const longestYield = 30_000;
const backoff = (failures: number): number => Math.min(50 * 2 ** failures, 60_000);

/** The standing of one object with one controller. */
class Task implements Pass {
  readonly kube: Kube;
  now = 0;
  state: "idle" | "queued" | "running" | "wokenWhileRunning" = "idle";
  failures = 0;
  error: unknown;
  deadline = Number.POSITIVE_INFINITY;
  upkeep = Number.POSITIVE_INFINITY;
  timers: Timer[] = [];
  /** What it follows, and the pass that last read each. */
  readonly topics = new Map<Topic, number>();
  passes = 0;
  postponedUntil: number | undefined;
  postponing = false;

  constructor(
    readonly controller: Controller,
    readonly key: string,
    readonly siblings: Map<string, Task>,
    cache: Cache,
    readonly clock: Clock,
    private readonly enqueue: (task: Task) => void,
  ) {
    this.kube = new Kube(cache, this);
  }

  refreshNow(): void {
    this.now = this.clock.now();
  }

  on(cache: Cache): Kube {
    if (cache.inDoubt) {
      // One slow cluster must hold up only the reconciles that use it.
      const settled = (): void => this.wake();
      cache.resolveDoubts().then(settled, () => {});
      this.checkAt(this.now + 5000);
      throw new NotReady("the result of an earlier write is still being read");
    }
    return new Kube(cache, this);
  }

  follow(topic: Topic): void {
    if (!this.topics.has(topic)) topic.add(this);
    this.topics.set(topic, this.passes);
  }

  forgetUnread(): void {
    this.topics.forEach((lastRead, topic) => {
      if (lastRead === this.passes) return;
      this.topics.delete(topic);
      topic.remove(this);
    });
  }

  wake(): void {
    if (this.state === "idle") this.enqueue(this);
    else if (this.state === "running") this.state = "wokenWhileRunning";
  }

  wakeAt(time: number): void {
    this.deadline = Math.min(this.deadline, time);
  }

  checkAt(time: number): void {
    this.upkeep = Math.min(this.upkeep, time);
  }

  postpone(milliseconds: number): boolean {
    this.postponedUntil ??= this.now + milliseconds;
    this.postponing = this.now < this.postponedUntil;
    if (this.postponing) this.wakeAt(this.postponedUntil);
    return this.postponing;
  }

  defer(milliseconds: number): boolean {
    if (this.postpone(milliseconds)) return true;
    this.postponing = this.kube.api.congested === true && this.now < (this.postponedUntil ?? 0) + longestYield;
    if (this.postponing) this.wakeAt(this.now + milliseconds);
    return this.postponing;
  }
}

/** Runs controllers: merges wake-ups, keeps one pass per object at a time, and retries failures. */
export class Manager {
  readonly #options: ManagerOptions;
  readonly #tasks: Map<string, Task>[] = [];
  readonly #unlisten: (() => void)[] = [];
  #running = 0;
  #onIdle: (() => void)[] = [];
  #queue: Task[] = [];
  #stopped = false;

  constructor(options: ManagerOptions) {
    this.#options = options;
  }

  add<T extends KubeObject>(typed: Controller<T>): void {
    const controller = typed as unknown as Controller;
    const { cache, clock } = this.#options;
    const tasks = new Map<string, Task>();
    this.#tasks.push(tasks);
    const unlisten = cache.store(controller.kind).listen((before, after) => {
      const was = before !== undefined && controller.concerns?.(before) !== false;
      const is = after !== undefined && controller.concerns?.(after) !== false;
      if (was && is ? controller.wakesOn?.(before, after) === false : after && !was && !is) return;
      const key = keyOf((after ?? before) as KubeObject);
      let task = tasks.get(key);
      if (!task && is) {
        task = new Task(controller, key, tasks, cache, clock, this.#enqueue);
        tasks.set(key, task);
      }
      task?.wake();
    });
    this.#unlisten.push(unlisten);
  }

  /** Reconciles everything again. */
  resync(): void {
    for (const tasks of this.#tasks) for (const task of tasks.values()) task.wake();
  }

  /** The reconciles whose last pass failed. */
  failures(): { controller: Controller; key: string; error: unknown }[] {
    return this.#tasks.flatMap((tasks) => [...tasks.values()].filter((task) => task.failures > 0));
  }

  /** Starts no more passes, and resolves when those under way have ended. */
  async stop(): Promise<void> {
    this.#stopped = true;
    for (const unlisten of this.#unlisten) unlisten();
    for (const tasks of this.#tasks) {
      for (const task of tasks.values()) for (const timer of task.timers) timer.cancel();
    }
    if (this.#running > 0) await new Promise<void>((resolve) => this.#onIdle.push(resolve));
  }

  readonly #enqueue = (task: Task): void => {
    task.state = "queued";
    if (this.#queue.push(task) === 1) this.#options.clock.after(0, this.#dispatch);
  };

  readonly #dispatch = (): void => {
    if (this.#stopped) return;
    const { cache, clock } = this.#options;
    if (cache.inDoubt) {
      cache.resolveDoubts().then(this.#dispatch, () => clock.after(1000, this.#dispatch));
      return;
    }
    for (const task of this.#queue.splice(0)) void this.#run(task);
  };

  async #run(task: Task): Promise<void> {
    const { cache, clock, accepts, onPass } = this.#options;
    const { controller } = task;
    const stored = cache.store(controller.kind).objects.get(task.key);
    const object = stored && controller.concerns?.(stored) !== false ? stored : undefined;
    while (task.timers.length > 0) task.timers.pop()?.cancel();
    task.passes++;
    task.state = "running";
    task.refreshNow();
    if (!task.postponing) task.postponedUntil = undefined;
    task.postponing = false;
    task.deadline = task.upkeep = Number.POSITIVE_INFINITY;
    if (object && (!accepts || accepts(object))) {
      let failure: unknown;
      this.#running++;
      try {
        await controller.reconcile(object, task);
        task.failures = 0;
      } catch (error) {
        failure = this.#failed(task, error);
      }
      if (--this.#running === 0) for (const resolve of this.#onIdle.splice(0)) resolve();
      task.error = failure;
      onPass?.(controller, object, failure);
    }
    task.forgetUnread();
    if (this.#stopped) return;
    if ((task.state as Task["state"]) === "wokenWhileRunning" && task.failures < 3) return this.#enqueue(task);
    task.state = "idle";
    if (!object) task.siblings.delete(task.key);
    const wake = (): void => task.wake();
    const { deadline, upkeep } = task;
    if (deadline < Number.POSITIVE_INFINITY) task.timers.push(clock.after(deadline - clock.now(), wake));
    if (upkeep < deadline) task.timers.push(clock.after(upkeep - clock.now(), wake, true));
  }

  /** Schedules the retry, and returns the error if it is worth reporting. */
  #failed(task: Task, error: unknown): unknown {
    if (error instanceof NotReady) return undefined;
    // Losing a race is routine: by the next pass the cache holds the winner's write.
    const lostRace = failedWith(error, 404, 409) && task.failures < 3;
    const retryAt = this.#options.clock.now() + (lostRace ? 0 : backoff(task.failures));
    if (task.failures++ < patience) task.wakeAt(retryAt);
    else task.checkAt(retryAt);
    return lostRace ? undefined : error;
  }
}
