import { conditionOf } from "../../src/api/conditions.ts";
import { kindOf } from "../../src/api/object.ts";
import { Cache } from "../../src/kube/cache.ts";
import { Manager } from "../../src/kube/manager.ts";
import { MemoryApi } from "../../src/kube/memory.ts";
import { Topic } from "../../src/kube/topic.ts";
import { VirtualClock } from "../../src/simulator/clock.ts";
import { simulatedPki } from "../../src/simulator/pki.ts";
import { seededText } from "../../src/simulator/random.ts";
import { Faults } from "../support/faults.ts";

/** An object in namespace "default". */
export const object = (apiVersion, kind, name, fields = {}, metadata = {}): any => ({
  apiVersion,
  kind,
  metadata: { name, namespace: "default", ...metadata },
  ...fields,
});

export const core = (kind, name, fields = {}, metadata = {}) =>
  object("cluster.x-k8s.io/v1beta2", kind, name, fields, metadata);

export const runningCluster = (name = "shop", metadata = {}) =>
  core(
    "Cluster",
    name,
    {
      spec: {
        controlPlaneEndpoint: { host: "api.example.com", port: 6443 },
        controlPlaneRef: { apiGroup: "controlplane.cluster.x-k8s.io", kind: "HostedControlPlane", name },
      },
      status: { initialization: { infrastructureProvisioned: true, controlPlaneInitialized: true } },
    },
    metadata,
  );

/** A few controllers alone, where the test plays every other part. All clusters share one workload API. */
export class Rig {
  readonly clock = new VirtualClock(Date.parse("2030-01-07T12:00:00Z"));
  readonly api = new MemoryApi(this.clock);
  readonly workload = new MemoryApi(this.clock);
  readonly faults = new Faults();
  /** Every Event, and every error that would be logged. */
  readonly said: string[] = [];
  readonly #random = seededText(1);
  readonly #reachability = new Topic();
  #reachable = true;
  #manager?: Manager;

  constructor(
    private readonly controllers: (ports: any) => any[],
    private readonly pki = simulatedPki,
  ) {
    this.faults.world = this;
    this.restartManager();
  }

  restartManager() {
    void this.#manager?.stop();
    // As when live, only labelled Secrets and ConfigMaps are cached.
    const policy = ({ kind }) =>
      kind === "Secret" || kind === "ConfigMap" ? { hasLabel: "cluster.x-k8s.io/cluster-name" } : {};
    const cache = new Cache(this.faults.intercept(this.api), policy);
    const remote = new Cache(this.faults.intercept(this.workload));
    const onPass = (_controller, _object, error) => error && this.said.push(error.message);
    this.#manager = new Manager({ cache, clock: this.clock, onPass });
    const workload = (pass) => {
      pass.follow(this.#reachability);
      return this.#reachable ? pass.on(remote) : undefined;
    };
    const event = (_about, _type, reason, message) => this.said.push(`${reason}: ${message}`);
    for (const one of this.controllers({ pki: this.pki, random: this.#random, workload, event }))
      this.#manager.add(one);
  }

  setReachable(reachable) {
    this.#reachable = reachable;
    this.#reachability.changed();
    return this.run();
  }

  run(minutes = 0) {
    return this.clock.advance(minutes * 60_000);
  }

  /** The stored version of an object. */
  now(like, api = this.api): any {
    return api.peek(kindOf(like), like.metadata.namespace, like.metadata.name);
  }

  /** Merges a patch in, status included, and lets the controllers react. */
  async edit(like, { status, ...rest }: any) {
    await this.api.patch(like, rest);
    if (status) await this.api.patch(like, { status }, "status");
    await this.run();
  }

  condition(like, type) {
    return conditionOf(this.now(like), type);
  }
}
