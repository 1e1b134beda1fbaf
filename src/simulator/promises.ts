import { conditionOf } from "../api/conditions.ts";
import { annotations, labels } from "../api/keys.ts";
import { kinds } from "../api/kinds.ts";
import { k8s, type Pod } from "../api/kubernetes.ts";
import { hasAnnotation, isDeleting, type Kind, type KubeObject, keyFor, keyOf, kindOf } from "../api/object.ts";
import type { Machine, MachineDrainRule } from "../api/types.ts";
import { kindOfRef } from "../controllers/contract.ts";
import { machineViewAge } from "../controllers/recheck.ts";
import { drainBehavior, rulesForMachine } from "../disruption/drain-order.ts";
import { isFinished } from "../disruption/pod.ts";
import type { Budget } from "../rollout/budget.ts";
import { updateOf } from "../rollout/marks.ts";
import { budgetOfPool, isAvailable, isDisrupted, isUpdatingHarmlessly, type PoolCount } from "./pools.ts";
import type { World } from "./world.ts";

/** A machine that was shut down under pods that had not been evicted. */
export interface UndrainedMachine {
  machine: Machine;
  pool: PoolCount | undefined;
  pods: Pod[];
}

export function drainRulesOf({ api }: World, { metadata, spec }: Machine): MachineDrainRule[] {
  const rules = api.all(kinds.MachineDrainRule).filter((rule) => rule.metadata.namespace === metadata.namespace);
  return rulesForMachine(
    rules,
    metadata.labels,
    api.peek(kinds.Cluster, metadata.namespace, spec.clusterName)?.metadata.labels,
  );
}

/** Checks, after every write, what the controllers promise. It sees only what an outsider could. */
export class Promises {
  readonly broken: string[] = [];
  /** Where the input asked for it, with a drain timeout or a skipped drain. */
  readonly undrained: UndrainedMachine[] = [];
  /** Writes made while this is set are a user's, and a user may do as they like. */
  userIsWriting = false;
  /** How far behind the manager's caches may be. An edit binds it only once it can have seen the edit. */
  lag = 0;
  readonly #world: World;
  readonly #earlierBudgets = new Map<string, { budget: Budget; until: number }[]>();
  readonly #takenByUsers: { pool: PoolCount; at: number }[] = [];
  readonly #watchedKinds = new Set<Kind>();

  constructor(world: World) {
    this.#world = world;
    const { api, clock, options } = world;
    for (const kind of [kinds.MachineDeployment, kinds.MachineSet, kinds.KubeadmControlPlane] as Kind[]) {
      api.listen(kind, (before, after) => {
        if (!before || before.spec === after?.spec) return;
        const id = `${kind.kind}/${keyOf(before)}`;
        const recent = this.#earlierBudgets.get(id)?.filter(({ until }) => until + this.lag >= clock.now()) ?? [];
        this.#earlierBudgets.set(id, [...recent, { budget: budgetOfPool(before, options.engine), until: clock.now() }]);
      });
    }
    world.pools.listen((pool, before, after) => {
      if (after && isDeleting(after)) this.#watchInfrastructure(after);
      if (this.userIsWriting && isAvailable(before) && !isAvailable(after))
        this.#takenByUsers.push({ pool, at: clock.now() });
      if (this.userIsWriting) return;
      this.#checkBudget(pool, before, after);
      if (before && after && !updateOf(before) && updateOf(after)?.affectsAvailability)
        this.#checkQuorum(after, "updating");
    });
  }

  #break(what: string): void {
    this.broken.push(`At ${new Date(this.#world.clock.now()).toISOString()}, ${what}`);
  }

  /** Taking a machine whose Node has failed costs nothing, even if its status has yet to say so. */
  #isDead({ metadata, spec, status }: Machine): boolean {
    const workload = this.#world.clusters.get(keyFor(metadata.namespace, spec.clusterName));
    const node = workload?.api.peek(k8s.Node, undefined, status?.nodeRef?.name ?? "");
    return node !== undefined && conditionOf(node, "Ready")?.status === "Unknown";
  }

  #checkBudget(pool: PoolCount, before: Machine | undefined, after: Machine | undefined): void {
    const added = !before;
    const taken = after !== undefined && isAvailable(before) && isDisrupted(after) && !this.#isDead(after);
    const touched = !isUpdatingHarmlessly(before) && isUpdatingHarmlessly(after);
    if (!added && !taken && !touched) return;
    const { pools, clock, options } = this.#world;
    const object = pools.objectOf(pool);
    if (!object || isDeleting(object)) return;
    const earlier =
      this.#earlierBudgets.get(pool.id)?.filter(({ until }) => this.lag > 0 && until + this.lag >= clock.now()) ?? [];
    const current = budgetOfPool(object, options.engine);
    const budgets = [current, ...earlier.map(({ budget }) => budget)];
    const allowed = `${pool.id} has ${current.replicas} replicas, maxSurge ${current.maxSurge} and maxUnavailable ${current.maxUnavailable}`;
    const name = after?.metadata.name;
    if (added && budgets.every(({ replicas, maxSurge }) => pool.machines > replicas + maxSurge)) {
      this.#break(`creating ${name} made ${pool.machines} machines, but ${allowed}`);
    }
    // No check can see a deletion that lands as it is made.
    const seenUpTo = this.lag > 0 ? clock.now() - machineViewAge : Number.POSITIVE_INFINITY;
    const unseen = this.#takenByUsers.filter((one) => one.pool === pool && one.at >= seenUpTo).length;
    if (taken && budgets.every(({ replicas, maxUnavailable }) => pool.available + unseen < replicas - maxUnavailable)) {
      this.#break(`taking ${name} left ${pool.available} available, but ${allowed}`);
    }
    if (touched && budgets.every(({ maxUnavailable }) => pool.updatingHarmlessly > Math.max(1, maxUnavailable))) {
      this.#break(`updating ${name} made ${pool.updatingHarmlessly} harmless updates at once, but ${allowed}`);
    }
  }

  /** Deleting the infrastructure is what stops a machine's pods, whatever their budgets say. */
  #watchInfrastructure({ spec }: Machine): void {
    const kind = kindOfRef(spec.infrastructureRef);
    if (this.#watchedKinds.has(kind)) return;
    this.#watchedKinds.add(kind);
    this.#world.api.listen(kind, (before, after) => {
      if (before && !isDeleting(before) && (!after || isDeleting(after)) && !this.userIsWriting)
        this.#checkShutdown(before);
    });
  }

  /** Whether etcd, if it has a quorum, keeps it with this machine down. */
  #checkQuorum({ metadata, spec, status }: Machine, step: string): void {
    if (metadata.labels?.[labels.controlPlane] === undefined) return;
    const etcd = this.#world.controlPlanes.etcdOf(metadata.namespace ?? "", spec.clusterName);
    const voters = [...etcd.members.values()].filter(({ isLearner }) => !isLearner);
    const left = voters.filter(({ name }) => name !== status?.nodeRef?.name && etcd.isUp(name)).length;
    if (etcd.hasQuorum && left <= voters.length / 2)
      this.#break(`${step} ${metadata.name} left ${left} of etcd's ${voters.length} members up`);
  }

  #checkShutdown({ metadata }: KubeObject): void {
    const { api } = this.#world;
    const reference = metadata.ownerReferences?.find((one) => kindOf(one) === kinds.Machine);
    const machine = reference && api.peek(kinds.Machine, metadata.namespace, reference.name);
    const nodeName = machine?.status?.nodeRef?.name;
    const cluster = machine && api.peek(kinds.Cluster, metadata.namespace, machine.spec.clusterName);
    if (!machine || !nodeName || !cluster || isDeleting(cluster)) return;
    const pool = this.#world.pools.poolOf(machine);
    const owner = pool && this.#world.pools.objectOf(pool);
    if (owner && !isDeleting(owner)) this.#checkQuorum(machine, "shutting down");
    const workload = this.#world.cluster(keyFor(metadata.namespace, machine.spec.clusterName)).api;
    const context = {
      rules: drainRulesOf(this.#world, machine),
      daemonSetExists: () => true,
      namespaceLabels: (name: string) => workload.peek(k8s.Namespace, undefined, name)?.metadata.labels,
    };
    void workload.list(k8s.Pod, { nodeName }).then((found) => {
      const pods = found.filter(
        (pod) => !isDeleting(pod) && !isFinished(pod) && drainBehavior(pod, context).action !== "skip",
      );
      if (pods.length === 0) return;
      const askedFor =
        hasAnnotation(machine, annotations.excludeNodeDraining) ||
        Boolean(machine.spec.deletion?.nodeDrainTimeoutSeconds);
      if (askedFor) this.undrained.push({ machine, pool, pods });
      else
        this.#break(
          `${machine.metadata.name} of ${machine.metadata.labels?.[labels.clusterName]} was shut down under Pod ${keyOf(pods[0] as Pod)}`,
        );
    });
  }
}
