import { mergePatchBetween } from "../../src/api/json.ts";
import { kinds } from "../../src/api/kinds.ts";
import { k8s } from "../../src/api/kubernetes.ts";
import { idOf, kindOf } from "../../src/api/object.ts";
import { minutes, Scenario } from "../support/scenario.ts";
import { manifestsOf } from "./intent.ts";

const lifecycleHooks = ["BeforeClusterUpgrade", "AfterControlPlaneUpgrade", "AfterClusterUpgrade"];

/** A scenario that knows what its owner wants, and what has really happened to its machines. */
export class Trial extends Scenario {
  intent;
  /** Every intent so far, with when it was replaced. */
  readonly history: { intent: any; until: number }[] = [];
  /** Faults that outlast a storm, until someone mends them. `dead` has when each Node died. */
  readonly lasting = {
    dead: new Map<string, number>(),
    duds: new Set<string>(),
    updates: new Set<string>(),
    budget: false,
  };
  /** Whether the next machine never boots, the next update fails, or a lifecycle hook asks for more time. */
  readonly luck = { dud: () => false, failingUpdate: () => false, blockingHook: () => false };
  isCutOff = false;
  /** Adds a line to the trace. */
  note: (line: string) => void = () => {};

  static async of(intent, { workloads, ...options }) {
    const drawn = new Set();
    const once = (key, happens, set, name) => {
      if (!drawn.has(key) && drawn.add(key) && happens()) set.add(name);
      return set.has(name);
    };
    const trial: Trial = new Trial({
      boots: ({ metadata: { name } }) => !once(`boot ${name}`, trial.luck.dud, trial.lasting.duds, name),
      failure: ({ metadata: { name } }) =>
        once(`update ${name}`, trial.luck.failingUpdate, trial.lasting.updates, name) ? "it fails" : undefined,
      hooks: {
        handlers: (_, hook) => (lifecycleHooks.includes(hook) ? ["lifecycle.test"] : []),
        call: async () => ({ retryAfterSeconds: trial.luck.blockingHook() ? 45 : 0 }),
      },
      ...options,
    });
    trial.intent = intent;
    await trial.create(...manifestsOf(intent));
    await trial.settle();
    trial.shop.workloads.load(workloads);
    // Pods always have somewhere to go, so a budget stays shut only where a test shuts it.
    const spec = { taints: [{ key: "last-resort", effect: "PreferNoSchedule" }] };
    trial.shop.api.put({ apiVersion: "v1", kind: "Node", metadata: { name: "elsewhere" }, spec });
    await trial.advance(minutes(1));
    trial.reset();
    return trial;
  }

  get now() {
    return this.world.clock.now();
  }

  get etcd() {
    return this.world.controlPlanes.etcdOf("default", "shop");
  }

  get cluster() {
    return this.api.peek(kinds.Cluster, "default", "shop")!;
  }

  /** The name in `intent.members` of a pool, or of a Machine's pool. */
  memberOf({ kind, metadata: { name, labels = {} } }) {
    if (kind === "KubeadmControlPlane" || "cluster.x-k8s.io/control-plane" in labels) return "plane";
    return labels["topology.cluster.x-k8s.io/deployment-name"] ?? labels["cluster.x-k8s.io/deployment-name"] ?? name;
  }

  poolOf(member): any {
    return this.world.pools.objects().find((pool) => this.memberOf(pool) === member);
  }

  machinesOf(member) {
    return this.machines().filter((machine) => this.memberOf(machine) === member);
  }

  /** Changes the intent, and applies the difference as kubectl would. */
  async want(change) {
    const before = new Map(manifestsOf(this.intent).map((object) => [idOf(object), object]));
    this.history.push({ intent: this.intent, until: this.now });
    this.intent = structuredClone(this.intent);
    change(this.intent.members);
    for (const object of manifestsOf(this.intent)) {
      const patch = mergePatchBetween(before.get(idOf(object)), object);
      if (patch) await this.patch(this.api.peek(kindOf(object), "default", object.metadata.name), patch);
    }
  }

  setAlive(machine, alive) {
    if (alive) this.lasting.dead.delete(machine.metadata.name);
    else if (!this.lasting.dead.has(machine.metadata.name)) this.lasting.dead.set(machine.metadata.name, this.now);
    if (this.nodeOf(machine)) this.setNodeCondition(machine, "Ready", alive ? "True" : "Unknown");
  }

  setCutOff(cutOff) {
    this.isCutOff = cutOff;
    this.world.setReachable("default/shop", !cutOff);
  }

  /** Makes the database's budget allow no eviction, or one again. */
  setBudgetShut(shut) {
    this.lasting.budget = shut;
    const budget = this.shop.api.peek(k8s.PodDisruptionBudget, "default", "db")!;
    return this.shop.api.patch(budget, { spec: { maxUnavailable: shut ? 0 : 1 } });
  }
}
