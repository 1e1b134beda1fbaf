import { idOf, type KubeObject, keyFor } from "../api/object.ts";
import { rolloutControllers } from "../controllers/index.ts";
import type { Ports } from "../controllers/ports.ts";
import type { Hooks } from "../hooks/port.ts";
import { Cache } from "../kube/cache.ts";
import { type Controller, Manager, type Pass } from "../kube/manager.ts";
import { MemoryApi } from "../kube/memory.ts";
import type { Api } from "../kube/port.ts";
import { Topic } from "../kube/topic.ts";
import type { Engine } from "../rollout/engine.ts";
import { VirtualClock } from "./clock.ts";
import { SimulatedControlPlanes } from "./control-plane.ts";
import { type ExtensionOptions, SimulatedExtension } from "./extension.ts";
import { simulatedPki } from "./pki.ts";
import { Pools } from "./pools.ts";
import { type ProviderOptions, providerControllers } from "./provider.ts";
import { seededText } from "./random.ts";
import { WorkloadCluster } from "./workloads/cluster.ts";

type Actor = "manager" | "surroundings";

/** In seconds. */
export type Durations = Record<"provision" | "delete" | "inPlace" | "podStart" | "podStop", number>;

export interface WorldOptions
  extends Pick<ProviderOptions, "boots" | "shapeNode">,
    Pick<ExtensionOptions, "rules" | "failure"> {
  start: number;
  engine: Engine;
  /** Read each time that one is needed, so they can be changed as the world runs. */
  durations: Durations;
  seed?: number;
  /** Extensions besides the simulated one. */
  hooks?: Hooks;
  /** Objects that it refuses are left alone. */
  accepts?(object: KubeObject, by: Actor): boolean;
  /** Comes between each life of the manager and each API, to inject faults. `cluster` is unset for the management cluster. */
  intercept?(api: Api, cluster?: string): Api;
  /** Has the last word on each life of the manager's ports, likewise. */
  interceptPorts?(ports: Ports): Ports;
}

export interface SimulatedCluster {
  key: string;
  api: MemoryApi;
  workloads: WorkloadCluster;
}

export interface RecordedEvent {
  time: number;
  /** `Kind/namespace/name`. */
  about: string;
  type: "Normal" | "Warning";
  reason: string;
  message: string;
}

/** The caches of one process, which die with it. */
class Connections {
  readonly management: Cache;
  readonly #workloads = new Map<string, Cache>();

  constructor(
    private readonly world: World,
    private readonly intercept: (api: Api, cluster?: string) => Api,
  ) {
    this.management = new Cache(intercept(world.api));
  }

  workload(key: string): Cache {
    const cache = this.#workloads.get(key) ?? new Cache(this.intercept(this.world.cluster(key).api, key));
    this.#workloads.set(key, cache);
    return cache;
  }

  close(): void {
    for (const cache of [this.management, ...this.#workloads.values()]) cache.stop();
  }
}

/** The real controllers, with a simulated provider, extension and workload clusters, on a virtual clock. */
export class World {
  readonly options: WorldOptions;
  readonly clock: VirtualClock;
  /** The management cluster. */
  readonly api: MemoryApi;
  readonly pools: Pools;
  readonly extension: SimulatedExtension;
  readonly controlPlanes: SimulatedControlPlanes;
  readonly events: RecordedEvent[] = [];
  readonly clusters = new Map<string, SimulatedCluster>();
  /** Runs everything that is not ours. Add a controller to it to play another actor. */
  readonly surroundings: Manager;
  readonly #clusterListeners: ((cluster: SimulatedCluster) => void)[] = [];
  readonly #random: Ports["random"];
  readonly #direct: Connections;
  readonly #cutOff = new Set<string>();
  readonly #reachability = new Topic();
  #life: { manager: Manager; connections: Connections };

  constructor(options: WorldOptions) {
    this.options = options;
    this.clock = new VirtualClock(options.start);
    this.api = new MemoryApi(this.clock);
    this.pools = new Pools(this.api);
    this.#random = seededText(options.seed ?? 1);
    this.#direct = new Connections(this, (api) => api);
    const workload: Ports["workload"] = (pass, namespace, name) =>
      pass.on(this.#direct.workload(keyFor(namespace, name)));
    this.extension = new SimulatedExtension({ ...options, workload, others: options.hooks });
    this.controlPlanes = new SimulatedControlPlanes(workload);
    const providers = providerControllers({ ...options, workload, pki: simulatedPki });
    this.surroundings = this.#manage("surroundings", this.#direct, [
      ...providers,
      this.extension.controller,
      this.controlPlanes.controller,
    ]);
    this.#life = this.#startManager();
  }

  /** The workload cluster of the Cluster with this `namespace/name`. */
  cluster(key: string): SimulatedCluster {
    let cluster = this.clusters.get(key);
    if (!cluster) {
      const api = new MemoryApi(this.clock);
      cluster = { key, api, workloads: new WorkloadCluster(api, this.clock, this.options.durations) };
      this.clusters.set(key, cluster);
      for (const listener of this.#clusterListeners) listener(cluster);
    }
    return cluster;
  }

  /** Calls back for each workload cluster, present and future. */
  eachCluster(listener: (cluster: SimulatedCluster) => void): void {
    this.#clusterListeners.push(listener);
    for (const cluster of this.clusters.values()) listener(cluster);
  }

  get manager(): Manager {
    return this.#life.manager;
  }

  /** Replaces the manager with one that remembers nothing. */
  restartManager(): void {
    void this.#life.manager.stop();
    if (this.#life.connections !== this.#direct) this.#life.connections.close();
    this.#life = this.#startManager();
  }

  /** Cuts the manager off from a workload cluster, or connects it again. */
  setReachable(key: string, reachable: boolean): void {
    if (reachable) this.#cutOff.delete(key);
    else this.#cutOff.add(key);
    this.#reachability.changed();
  }

  #startManager(): { manager: Manager; connections: Connections } {
    const { intercept, interceptPorts = (ports) => ports, engine } = this.options;
    // With nothing in between, a second set of caches would only hold the same objects.
    const connections = intercept ? new Connections(this, intercept) : this.#direct;
    const workload = (pass: Pass, namespace: string, name: string): ReturnType<Ports["workload"]> => {
      const key = keyFor(namespace, name);
      pass.follow(this.#reachability);
      return this.#cutOff.has(key) ? undefined : pass.on(connections.workload(key));
    };
    const ports = interceptPorts({
      engine,
      hooks: this.extension,
      pki: simulatedPki,
      workload,
      controlPlanes: this.controlPlanes,
      random: this.#random,
      event: (about, type, reason, message) =>
        this.events.push({ time: this.clock.now(), about: idOf(about), type, reason, message }),
    });
    return { manager: this.#manage("manager", connections, rolloutControllers(ports)), connections };
  }

  #manage(actor: Actor, { management }: Connections, controllers: readonly Controller[]): Manager {
    const { accepts } = this.options;
    const manager = new Manager({
      cache: management,
      clock: this.clock,
      accepts: accepts && ((object) => accepts(object, actor)),
    });
    for (const controller of controllers) manager.add(controller);
    return manager;
  }
}
