import { entryOf } from "../../api/collections.ts";
import { conditionOf } from "../../api/conditions.ts";
import type { Finding } from "../../api/finding.ts";
import { mergePatch } from "../../api/json.ts";
import { taints } from "../../api/keys.ts";
import { kinds } from "../../api/kinds.ts";
import { k8s, type Node, type Pod } from "../../api/kubernetes.ts";
import { type KubeObject, keyOf, kindOf } from "../../api/object.ts";
import type { Machine } from "../../api/types.ts";
import { isControlPlaneMachine } from "../../controllers/cluster/census.ts";
import { kindOfRef } from "../../controllers/contract.ts";
import { daemonSetOf, isFinished, isMirror } from "../../disruption/pod.ts";
import { clusterKeyOf } from "../../kube/indexes.ts";
import { hostnameLabel, nodeFor, registrationOf } from "../../simulator/node.ts";
import type { SimulatedCluster, World } from "../../simulator/world.ts";
import { type Matching, matchNodes, type UnboundPool } from "./node-matching.ts";
import type { NodeShapes } from "./node-shapes.ts";

/** One set for whichever cluster it fits, or one for each `namespace/name`. */
export type Workloads = KubeObject[] | Map<string, KubeObject[]>;

const isNode = (object: KubeObject): object is Node => kindOf(object) === k8s.Node;
const isPod = (object: KubeObject): object is Pod => kindOf(object) === k8s.Pod;

/** Puts each cluster's Nodes, pods and budgets in place, on the machines that they belong to. */
export class WorkloadLoader {
  readonly #world: World;
  readonly #shapes: NodeShapes;
  readonly #findings: Finding[] = [];
  readonly #matchings: { matching: Matching; busy: Set<string | undefined> }[] = [];
  readonly loaded = new Set<string>();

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
      if (objects.length > 0) this.loaded.add(key);
      if (objects.length > 0 || own.some(isExported))
        this.#loadCluster(this.#world.cluster(key), own, objects, isExported);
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
    if (owners.length === 0 && all.length > 1) {
      const message = `Nothing in --workloads says which of the ${all.length} clusters it belongs to, so each is planned with all of it.`;
      this.#findings.push({
        severity: "warning",
        code: "WorkloadsShared",
        message,
        fix: "Pass a dump that includes the Nodes, or plan one cluster at a time.",
        objects: [],
      });
    }
    return new Map((owners.length > 0 ? owners : all).map((key) => [key, objects]));
  }

  #loadCluster(
    { api, workloads }: SimulatedCluster,
    machines: Machine[],
    objects: KubeObject[],
    isExported: (machine: Machine) => boolean,
  ): void {
    const real = new Map(objects.filter(isNode).map((node) => [node.metadata.name, inSimulation(node)]));
    const pods = objects.filter(isPod);
    const described = new Set(real.keys());
    // A dump of pods alone still says which of them share a node.
    for (const { spec } of pods)
      if (spec?.nodeName && !real.has(spec.nodeName))
        real.set(spec.nodeName, { apiVersion: "v1", kind: "Node", metadata: { name: spec.nodeName } });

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

    const movable = pods.filter((pod) => !isMirror(pod) && !daemonSetOf(pod) && !isFinished(pod));
    this.#matchings.push({ matching, busy: new Set(movable.map(({ spec }) => spec?.nodeName)) });
    if (objects.length === 0) return;
    const placed = objects.flatMap((object) => {
      if (!isPod(object)) return [object];
      const nodeName = renamed.get(object.spec?.nodeName);
      return isMirror(object) && (nodeName || object.metadata.labels?.tier === "control-plane")
        ? []
        : [nodeName ? mergePatch(object, { spec: { nodeName } }) : object];
    });
    this.#findings.push(...workloads.load(placed));
  }

  #configOf({ metadata, spec: { bootstrap } }: Machine): KubeObject | undefined {
    return (
      bootstrap.configRef &&
      this.#world.api.peek(kindOfRef(bootstrap.configRef), metadata.namespace, bootstrap.configRef.name)
    );
  }

  #declaredLabels(machine: Machine): Record<string, string> {
    const node = this.#world
      .cluster(clusterKeyOf(machine) ?? "")
      .api.peek(k8s.Node, undefined, machine.status?.nodeRef?.name ?? "");
    const fromMachine = Object.entries(machine.metadata.labels ?? {}).filter(
      ([key]) => node?.metadata.labels?.[key] !== undefined,
    );
    return { ...registrationOf(this.#configOf(machine)).labels, ...Object.fromEntries(fromMachine) };
  }

  /** The Node of an exported Machine, as well or as ill as the Machine says. */
  #nodeAsReported(machine: Machine): Node {
    const name = machine.status?.nodeRef?.name ?? "";
    const plain = nodeFor(machine, this.#configOf(machine), machine.spec.providerID ?? "", this.#world.clock.now());
    const [ready, healthy] = [conditionOf(machine, "NodeReady"), conditionOf(machine, "NodeHealthy")];
    const state = ready ?? healthy;
    const conditions = [
      { type: "Ready", status: state?.status ?? "True", lastTransitionTime: state?.lastTransitionTime },
      ...(ready?.status === "True" && healthy?.status === "False"
        ? [{ type: /\w+Pressure/.exec(healthy.message)?.[0] ?? "MemoryPressure", status: "True" }]
        : []),
    ];
    return mergePatch(this.#shapes.shape(plain, machine), {
      metadata: { name, labels: { [hostnameLabel]: name } },
      status: { conditions, nodeInfo: machine.status?.nodeInfo },
    });
  }

  /** `changed` holds the pools that the plan disturbs. A pod that may be on one of theirs, and was not drained, is a guess. */
  findings(changed: ReadonlySet<string>): Finding[] {
    const fix = "Export the Machines with --from, or plan against the live cluster.";
    const guesses = this.#matchings.flatMap(({ matching: { pairs, spare }, busy }): Finding[] => {
      const pools = [
        ...new Set(pairs.filter(({ machine }) => !isControlPlaneMachine(machine)).map(({ pool }) => pool.id)),
      ];
      const anyChanged = pools.some((id) => changed.has(id));
      const missed = [
        ...spare.filter(({ pool }) => (pool ? changed.has(pool.id) : anyChanged)),
        ...pairs.filter(({ guessed, pool }) => guessed && anyChanged && !changed.has(pool.id)),
      ].filter(({ node }) => busy.has(node.metadata.name));
      if (missed.length > 0) {
        const message = `${missed.length} of the dump's Nodes may belong to a pool that changes, but could not be matched to its machines, so their pods were not drained in this plan.`;
        return [
          {
            severity: "unknown",
            code: "NodesNotMatched",
            message,
            fix,
            objects: missed.slice(0, 20).map(({ node }) => `Node/${node.metadata.name}`),
          },
        ];
      }
      if (!anyChanged || pools.length < 2 || !pairs.some(({ guessed }) => guessed)) return [];
      const message = "Nothing says which pool each of the dump's Nodes belongs to, so they were shared out in order.";
      return [{ severity: "warning", code: "NodesMatchedInOrder", message, fix, objects: pools }];
    });
    return [...this.#findings, ...guesses];
  }
}

/** Nothing in the simulation detaches a volume. */
const inSimulation = (node: Node): Node =>
  mergePatch(node, { metadata: { finalizers: null }, status: { volumesAttached: null } });

const withProviderId = (node: Node, { spec: { providerID } }: Machine): Node =>
  mergePatch(node, { spec: { providerID } });
