import assert from "node:assert/strict";
import { conditionOf } from "../../src/api/conditions.ts";
import { kinds } from "../../src/api/kinds.ts";
import { k8s } from "../../src/api/kubernetes.ts";
import { engines } from "../../src/rollout/engine.ts";
import { Promises } from "../../src/simulator/promises.ts";
import { World } from "../../src/simulator/world.ts";
import { Faults } from "./faults.ts";

export const start = Date.parse("2030-01-07T12:00:00Z");
export const minutes = (count) => count * 60_000;

/** The real controllers in a World, with the promises checked after every write and faults to hand. */
export class Scenario {
  readonly faults = new Faults();
  readonly world: World;
  readonly promises: Promises;
  /** Since the last `reset`, over all pools. */
  seen = { created: 0, deleted: 0, updated: 0, peak: 0, minAvailable: 0 };

  /** `options` are the World's. */
  constructor({ durations = {}, ...options }: any = {}) {
    this.world = new World({
      start,
      engine: engines.rollwright,
      durations: { provision: 120, delete: 30, inPlace: 60, podStart: 10, podStop: 5, ...durations },
      intercept: this.faults.intercept,
      interceptPorts: this.faults.interceptPorts,
      ...options,
    });
    this.faults.world = this.world;
    this.promises = new Promises(this.world);
    this.world.pools.listen((pool, before, after) => {
      const updating = (machine) =>
        machine?.metadata.annotations?.["in-place-updates.internal.cluster.x-k8s.io/update-in-progress"] !== undefined;
      if (!before) this.seen.created++;
      else if (!after) this.seen.deleted++;
      else if (updating(before) && !updating(after)) this.seen.updated++;
      this.seen.peak = Math.max(this.seen.peak, pool.machines);
      this.seen.minAvailable = Math.min(this.seen.minAvailable, pool.available);
    });
  }

  /** A fleet that has come to rest, with `workloads` running in cluster "shop". */
  static async settled(objects, { workloads = [], ...options }: any = {}) {
    const scenario = new Scenario(options);
    await scenario.create(...objects);
    await scenario.settle();
    if (workloads.length > 0) scenario.shop.workloads.load(workloads);
    await scenario.settle();
    scenario.reset();
    return scenario;
  }

  get api() {
    return this.world.api;
  }

  get shop() {
    return this.world.cluster("default/shop");
  }

  /** Seconds since the world began. */
  get seconds() {
    return (this.world.clock.now() - start) / 1000;
  }

  reset() {
    const counts = [...this.world.pools.counts.values()];
    const [peak, minAvailable] = [
      Math.max(...counts.map((one) => one.machines)),
      Math.min(...counts.map((one) => one.available)),
    ];
    this.seen = { created: 0, deleted: 0, updated: 0, peak, minAvailable };
    this.faults.writes.length = 0;
  }

  setLag(milliseconds) {
    this.faults.lag = milliseconds;
    this.promises.lag = Math.max(this.promises.lag, milliseconds);
  }

  /** Makes a write as a user, whom the promises do not bind. */
  asUser(write) {
    this.promises.userIsWriting = true;
    const result = write();
    this.promises.userIsWriting = false;
    return result;
  }

  async create(...objects) {
    for (const object of objects) await this.api.create(object);
  }

  patch(object, patch) {
    return this.asUser(() => this.api.patch(object, patch));
  }

  delete(object) {
    return this.asUser(() => this.api.delete(object));
  }

  pool(name = "web") {
    return this.api.peek(kinds.MachineDeployment, "default", name)!;
  }

  /** Merges patches into the spec of the MachineDeployment "web". */
  async edit(...patches) {
    for (const spec of patches) await this.patch(this.pool(), { spec });
  }

  machines() {
    return this.api.all(kinds.Machine).sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
  }

  versions() {
    return this.machines()
      .map((machine) => machine.spec.version)
      .sort();
  }

  nodeOf(machine) {
    return this.shop.api.peek(k8s.Node, undefined, machine.status.nodeRef.name)!;
  }

  /** Sets one condition of a machine's Node, as its kubelet or the node controller would. */
  setNodeCondition(machine, type, status) {
    const node = this.nodeOf(machine);
    const lastTransitionTime = new Date(this.world.clock.now()).toISOString();
    const conditions = [
      ...node.status!.conditions!.filter((one) => one.type !== type),
      { type, status, lastTransitionTime },
    ];
    this.shop.api.put({ ...node, status: { ...node.status, conditions } });
  }

  /** The reason and message of a pool's RolloutHeld condition, if it is True. */
  hold(pool = this.pool()) {
    const held = conditionOf(pool, "RolloutHeld");
    return held?.status === "True" ? { reason: held.reason, message: held.message } : undefined;
  }

  /** Runs until nothing more will happen by itself. */
  async settle(within = minutes(7 * 24 * 60)) {
    assert(await this.world.clock.settle(this.world.clock.now() + within), "The world does not come to rest.");
    this.#check();
  }

  async advance(milliseconds) {
    await this.world.clock.advance(milliseconds);
    this.#check();
  }

  /** What a manager that starts afresh writes in its first hour. */
  async writesAfterRestart() {
    this.faults.writes.length = 0;
    this.faults.crash();
    await this.advance(minutes(60));
    return this.faults.writes;
  }

  /** The errors that controllers are stuck on. */
  failures() {
    return [this.world.manager, this.world.surroundings]
      .flatMap((manager) => manager.failures())
      .map(({ controller, key, error }) => `${controller.name} ${key}: ${(error as Error)?.stack}`);
  }

  #check() {
    assert(this.promises.broken.length === 0, this.promises.broken.join("\n"));
  }
}
