import { setTimeout as delay } from "node:timers/promises";
import { isTrue } from "../../src/api/conditions.ts";
import { labels } from "../../src/api/keys.ts";
import { kinds } from "../../src/api/kinds.ts";
import { k8s } from "../../src/api/kubernetes.ts";
import { isDeleting } from "../../src/api/object.ts";
import { Cache } from "../../src/kube/cache.ts";
import type { Api } from "../../src/kube/port.ts";
import { updateOf } from "../../src/rollout/marks.ts";

/** Where a pool is going, and what it may spend on the way. */
export interface Goal {
  replicas: number;
  version: string;
  mostMachines?: number;
  leastAvailable?: number;
  /** Ready pods, by their `app` label. */
  leastPods?: Record<string, number>;
}

const isAvailable = (machine) => isTrue(machine, "Available") && !isDeleting(machine) && !updateOf(machine);
const isServing = (pod) => pod !== undefined && isTrue(pod, "Ready") && !isDeleting(pod);
const noCounts = () => ({
  created: 0,
  deleted: 0,
  updatedInPlace: 0,
  evictions: 0,
  peakMachines: 0,
  minAvailable: 1e9,
});

/** One pool as its Machines and pods show it. Nothing that a manager says about the pool is believed. */
class Pool {
  readonly machines = new Map<string, any>();
  readonly readyPods: Record<string, number> = {};
  readonly breaches = new Set<string>();
  counts = noCounts();
  timeline: string[] = [];
  #goal: Goal | undefined;
  #unborn = new Set<string>();
  #startedAt = 0;
  #movedAt = 0;
  #reachedAt: number | undefined;

  /** Starts the clock and the counts. */
  expect(goal: Goal) {
    [this.#goal, this.counts, this.timeline, this.#reachedAt] = [goal, noCounts(), [], undefined];
    this.#startedAt = this.#movedAt = performance.now();
    this.#judge();
  }

  /** The seconds that the goal took, or undefined if nothing has moved for `patience` seconds. */
  async outcome(patience: number) {
    while (this.#reachedAt === undefined && performance.now() - this.#movedAt < patience * 1000) await delay(100);
    return this.#reachedAt && (this.#reachedAt - this.#startedAt) / 1000;
  }

  machineChanged(before, after) {
    const { name } = (after ?? before).metadata;
    if (after) this.machines.set(name, after);
    else this.machines.delete(name);
    if (!before) this.#unborn.add(name);
    if (!before) this.#note("creating", name);
    else if (!after) this.#note("deleted", name);
    else if (isDeleting(after) && !isDeleting(before)) this.#note("deleting", name);
    else if (updateOf(after) && !updateOf(before)) this.#note("updating", name);
    else if (updateOf(before) && !updateOf(after)) this.#note("updatedInPlace", name);
    if (after && isAvailable(after) && this.#unborn.delete(name)) this.#note("created", name);
    this.#judge();
  }

  podChanged(before, after) {
    const { name, labels: { app } = {} as any } = (after ?? before).metadata;
    this.readyPods[app] = (this.readyPods[app] ?? 0) + Number(isServing(after)) - Number(isServing(before));
    if (after && isDeleting(after) && before && !isDeleting(before)) this.#note("evictions", name);
    if (this.readyPods[app] < (this.#goal?.leastPods?.[app] ?? 0)) this.breaches.add(`too few ready pods of ${app}`);
  }

  #note(event: string, name: string) {
    if (event in this.counts) this.counts[event]++;
    this.#movedAt = performance.now();
    this.timeline.push(`${((this.#movedAt - this.#startedAt) / 1000).toFixed(1)} ${event} ${name}`);
  }

  #judge() {
    if (!this.#goal) return;
    const { replicas, version, mostMachines = Infinity, leastAvailable = 0 } = this.#goal;
    const { size } = this.machines;
    const available = [...this.machines.values()].filter(isAvailable);
    this.counts.peakMachines = Math.max(this.counts.peakMachines, size);
    this.counts.minAvailable = Math.min(this.counts.minAvailable, available.length);
    if (size > mostMachines) this.breaches.add(`more than ${mostMachines} machines`);
    if (available.length < leastAvailable) this.breaches.add(`fewer than ${leastAvailable} available machines`);
    const reached = size === replicas && available.filter(({ spec }) => spec.version === version).length === replicas;
    this.#reachedAt = reached ? (this.#reachedAt ?? performance.now()) : undefined;
  }
}

/** Watches every cluster from outside. A cluster's pods are those in the namespace of its name. */
export class Witness {
  readonly #cache: Cache;
  readonly #pools = new Map<string, Pool>();

  constructor(api: Api) {
    this.#cache = new Cache(api);
    this.#cache.store(kinds.Machine).listen((before, after) => {
      const { spec, metadata } = (after ?? before)!;
      const role = metadata.labels?.[labels.controlPlane] === undefined ? "workers" : "controlPlane";
      this.pool(spec.clusterName, role).machineChanged(before, after);
    });
    this.#cache.store(k8s.Pod).listen((before, after) => {
      this.pool((after ?? before)!.metadata.namespace!).podChanged(before, after);
    });
  }

  pool(cluster: string, role: "workers" | "controlPlane" = "workers") {
    const key = `${cluster} ${role}`;
    if (!this.#pools.has(key)) this.#pools.set(key, new Pool());
    return this.#pools.get(key)!;
  }

  breaches = () => [...this.#pools].flatMap(([key, { breaches }]) => [...breaches].map((what) => `${key}: ${what}`));

  stop = () => this.#cache.stop();
}
