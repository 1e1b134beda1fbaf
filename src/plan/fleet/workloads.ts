import { entryOf, groupBy } from "../../api/collections.ts";
import { conditionOf } from "../../api/conditions.ts";
import type { Finding } from "../../api/finding.ts";
import { mergePatch } from "../../api/json.ts";
import { taints } from "../../api/keys.ts";
import { kinds } from "../../api/kinds.ts";
import { k8s, type Node, type Pod, type PodDisruptionBudget } from "../../api/kubernetes.ts";
import { isDeleting, type KubeObject, keyOf, kindOf } from "../../api/object.ts";
import { matchesSelector } from "../../api/selector.ts";
import type { Machine } from "../../api/types.ts";
import { isControlPlaneMachine } from "../../controllers/cluster/census.ts";
import { nodePatch } from "../../controllers/machine/node.ts";
import type { Obstacle } from "../../disruption/findings/obstacle.ts";
import { daemonSetOf, isFinished, isMirror } from "../../disruption/pod.ts";
import { clusterKeyOf } from "../../kube/indexes.ts";
import type { MemoryApi } from "../../kube/memory.ts";
import { hostnameLabel, nodeFor, registrationOf } from "../../simulator/node.ts";
import type { PoolCount } from "../../simulator/pools.ts";
import type { World } from "../../simulator/world.ts";
import { budgetGaps, noPods } from "../check/gaps.ts";
import { type Matching, matchNodes, type UnboundPool } from "./node-matching.ts";
import { configOf, type NodeShapes } from "./node-shapes.ts";

/** One set for whichever cluster it fits, or one for each `namespace/name`. */
export type Workloads = KubeObject[] | Map<string, KubeObject[]>;

const isNode = (object: KubeObject): object is Node => kindOf(object) === k8s.Node;
const isPod = (object: KubeObject): object is Pod => kindOf(object) === k8s.Pod;
const isBudget = (object: KubeObject): object is PodDisruptionBudget => kindOf(object) === k8s.PodDisruptionBudget;

/** A machine as it was before the change. */
export interface Seat {
  machine: Machine;
  pool: PoolCount | undefined;
  node: Node | undefined;
  /** Whether the dump should have had its Node, and has not. */
  isAbsent: boolean;
}

/** How a cluster's workloads came to lie on its machines. */
export interface Seating {
  seats: Seat[];
  matching: Matching;
  /** The dump's Nodes that have pods to drain, and whether any of those is no machine's. */
  busy: Set<string | undefined>;
  hasStrangers: boolean;
  /** Pods that we placed ourselves, and that cannot be evicted. */
  held: { pod: Pod; refusal: string }[];
  gaps: Obstacle[];
}

export const workloadsShared = (clusters: number): Finding => ({
  severity: "warning",
  code: "WorkloadsShared",
  message: `Nothing in --workloads says which of the ${clusters} clusters it belongs to, so each is planned with all of it.`,
  fix: "Pass a dump that includes the Nodes, or plan one cluster at a time.",
  objects: [],
});

/** What the budgets say once the workloads are in place, before anything moves. */
function atRest(api: MemoryApi, objects: KubeObject[], given: Pod[]): Pick<Seating, "held" | "gaps"> {
  const pods = api.all(k8s.Pod);
  const budgets = objects.filter(isBudget);
  const byNamespace = groupBy(pods, ({ metadata }) => metadata.namespace);
  const matchesPods = ({ metadata }: PodDisruptionBudget): boolean => {
    const { status, spec } = api.peek(k8s.PodDisruptionBudget, metadata.namespace, metadata.name) ?? {};
    if (status?.expectedPods || status?.currentHealthy) return true;
    return !!byNamespace.get(metadata.namespace)?.some((pod) => matchesSelector(spec?.selector, pod.metadata.labels));
  };
  const fixed = new Set(given.flatMap((pod) => (pod.spec?.nodeName ? keyOf(pod) : [])));
  const held = (budgets.length > 0 ? pods : []).flatMap((pod) => {
    const answer = fixed.has(keyOf(pod)) ? undefined : api.evictor?.(pod, { dryRun: true });
    return answer && answer.code !== 201 ? [{ pod, refusal: answer.message }] : [];
  });
  const gaps = budgetGaps(budgets, matchesPods, given, pods);
  return { held, gaps: given.length === 0 && pods.every(isMirror) ? [...gaps, noPods] : gaps };
}

/** Puts each cluster's Nodes, pods and budgets in place, on the machines that they belong to. */
export class WorkloadLoader {
  readonly #world: World;
  readonly #shapes: NodeShapes;
  readonly findings: Finding[] = [];
  /** For each cluster that has workloads. */
  readonly seatings = new Map<string, Seating>();

  constructor(world: World, shapes: NodeShapes) {
    this.#world = world;
    this.#shapes = shapes;
  }

  load(workloads: Workloads | undefined, isExported: (machine: Machine) => boolean): void {
    const machines = new Map<string, Machine[]>(
      this.#world.api.all(kinds.Cluster).map((cluster) => [keyOf(cluster), []]),
    );
    for (const machine of this.#world.api.all(kinds.Machine))
      if (machine.status?.nodeRef) machines.get(clusterKeyOf(machine) ?? "")?.push(machine);
    const byCluster = Array.isArray(workloads) ? this.#share(workloads, machines) : workloads;
    for (const [key, own] of machines) {
      const objects = byCluster?.get(key) ?? [];
      if (objects.length > 0 || own.some(isExported)) this.#loadCluster(key, own, objects, isExported);
    }
  }

  /** A dump belongs to the cluster that its Nodes name. Anything else is tried on every cluster. */
  #share(objects: KubeObject[], machines: Map<string, Machine[]>): Map<string, KubeObject[]> {
    const nodes = objects.filter(isNode);
    const names = new Set(nodes.map(({ metadata }) => metadata.name));
    const named = new Set(nodes.map(({ metadata }) => metadata.annotations?.["cluster.x-k8s.io/cluster-name"]));
    const all = [...machines.keys()];
    const owners = all.filter(
      (key) =>
        named.has(key.split("/")[1]) || machines.get(key)?.some(({ status }) => names.has(status?.nodeRef?.name ?? "")),
    );
    if (owners.length === 0 && all.length > 1) this.findings.push(workloadsShared(all.length));
    return new Map((owners.length > 0 ? owners : all).map((key) => [key, objects]));
  }

  #loadCluster(
    key: string,
    machines: Machine[],
    objects: KubeObject[],
    isExported: (machine: Machine) => boolean,
  ): void {
    const { api, workloads } = this.#world.cluster(key);
    const real = new Map(objects.filter(isNode).map((node) => [node.metadata.name, inSimulation(node)]));
    const pods = objects.filter(isPod);
    const described = new Set(real.keys());
    // A dump of pods alone still says which of them share a node.
    for (const { spec } of pods)
      if (spec?.nodeName && !real.has(spec.nodeName))
        real.set(spec.nodeName, { apiVersion: "v1", kind: "Node", metadata: { name: spec.nodeName } });
    const dumped = new Set(real.keys());

    const unbound = new Map<string, UnboundPool>();
    for (const machine of machines) {
      const name = machine.status?.nodeRef?.name ?? "";
      if (isExported(machine)) {
        const node = described.has(name) ? real.get(name) : undefined;
        if (node) this.#shapes.learn(machine, node);
        if (conditionOf(machine, "NodeReady")?.reason !== "NodeDeleted")
          api.put(node ? withProviderId(node, machine) : this.#nodeAsReported(machine));
        real.delete(name);
        continue;
      }
      const pool = this.#world.pools.poolOf(machine);
      if (pool)
        entryOf(unbound, pool.id, () => ({
          id: pool.id,
          name: pool.name,
          machines: [],
          labels: this.#declaredLabels(machine),
        })).machines.push(machine);
    }

    const matching = matchNodes([...real.values()], [...unbound.values()]);
    const renamed = new Map<string | undefined, string>();
    for (const { machine, node } of matching.pairs) {
      const simulated = api.peek(k8s.Node, undefined, machine.status?.nodeRef?.name ?? "") as Node;
      const { name } = node.metadata;
      real.delete(name);
      if (described.has(name)) this.#shapes.learn(machine, node);
      const merged = mergePatch(mergePatch(simulated, { metadata: { labels: { [hostnameLabel]: name } } }), {
        metadata: { labels: node.metadata.labels },
        spec: {
          taints: node.spec?.taints?.filter(({ key }) => key !== taints.uninitialized),
          unschedulable: node.spec?.unschedulable,
        },
        status: { allocatable: node.status?.allocatable, conditions: node.status?.conditions },
      });
      if (isControlPlaneMachine(machine)) {
        // Its static pods and etcd member go by the name that it has.
        renamed.set(name, simulated.metadata.name);
        api.put(merged);
        continue;
      }
      api.drop(simulated);
      api.put({ ...merged, metadata: { ...merged.metadata, name, uid: undefined } });
      this.#world.api.put(mergePatch(machine, { status: { nodeRef: { name } } }));
    }
    for (const node of real.values())
      api.put(described.has(node.metadata.name) ? node : mergePatch(node, { spec: { unschedulable: true } }));

    if (objects.length === 0) return;
    const placed = objects.flatMap((object) => {
      if (!isPod(object)) return [object];
      const nodeName = renamed.get(object.spec?.nodeName);
      return isMirror(object) && (nodeName || object.metadata.labels?.tier === "control-plane")
        ? []
        : [nodeName ? mergePatch(object, { spec: { nodeName } }) : object];
    });
    this.findings.push(...workloads.load(placed));

    const movable = pods.filter((pod) => !isMirror(pod) && !daemonSetOf(pod) && !isFinished(pod));
    const busy = new Set(movable.map(({ spec }) => spec?.nodeName));
    const isDump = pods.some(({ spec }) => spec?.nodeName);
    const matched = new Set(matching.pairs.map(({ pool }) => pool.id));
    const matchesNone = real.size === dumped.size;
    const seats = machines.map((earlier): Seat => {
      const machine = this.#world.api.peek(kinds.Machine, earlier.metadata.namespace, earlier.metadata.name) ?? earlier;
      const [pool, name] = [this.#world.pools.poolOf(machine), machine.status?.nodeRef?.name ?? ""];
      const node = api.peek(k8s.Node, undefined, name);
      // A dump of pods alone leaves out the nodes that run none, and manifests leave a pool's size to be guessed.
      const isMissing = isExported(machine)
        ? described.size > 0 && !described.has(name)
        : !isControlPlaneMachine(machine) && !matched.has(pool?.id ?? "");
      return { machine, pool, node, isAbsent: isDump && !!node && !isDeleting(machine) && (matchesNone || isMissing) };
    });
    const hasStrangers = [...real.keys()].some((name) => busy.has(name));
    this.seatings.set(key, { seats, matching, busy, hasStrangers, ...atRest(api, objects, pods) });
  }

  #declaredLabels(machine: Machine): Record<string, string> {
    const node = this.#world
      .cluster(clusterKeyOf(machine) ?? "")
      .api.peek(k8s.Node, undefined, machine.status?.nodeRef?.name ?? "");
    const fromMachine = Object.entries(machine.metadata.labels ?? {}).filter(
      ([key]) => node?.metadata.labels?.[key] !== undefined,
    );
    return { ...registrationOf(configOf(this.#world, machine)).labels, ...Object.fromEntries(fromMachine) };
  }

  /** The Node of an exported Machine, as well or as ill as the Machine says. */
  #nodeAsReported(machine: Machine): Node {
    const name = machine.status?.nodeRef?.name ?? "";
    const plain = nodeFor(
      machine,
      configOf(this.#world, machine),
      machine.spec.providerID ?? "",
      this.#world.clock.now(),
    );
    const [ready, healthy] = [conditionOf(machine, "NodeReady"), conditionOf(machine, "NodeHealthy")];
    const state = ready ?? healthy;
    const conditions = [
      { type: "Ready", status: state?.status ?? "True", lastTransitionTime: state?.lastTransitionTime },
      ...(ready?.status === "True" && healthy?.status === "False"
        ? [{ type: /\w+Pressure/.exec(healthy.message)?.[0] ?? "MemoryPressure", status: "True" }]
        : []),
    ];
    const synced = mergePatch(
      plain,
      nodePatch(machine, plain, { outdated: false, shielded: false, interruptible: false }),
    );
    return mergePatch(this.#shapes.shape(synced, machine), {
      metadata: { name, labels: { [hostnameLabel]: name } },
      status: { conditions, nodeInfo: machine.status?.nodeInfo },
    });
  }
}

/** Nothing in the simulation detaches a volume. */
const inSimulation = (node: Node): Node =>
  mergePatch(node, { metadata: { finalizers: null }, status: { volumesAttached: null } });

const withProviderId = (node: Node, { spec: { providerID } }: Machine): Node =>
  mergePatch(node, { spec: { providerID } });
