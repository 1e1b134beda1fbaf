/** Where the workloads that were given do not show that the drains would finish. */

import { entryOf, groupBy } from "../../api/collections.ts";
import type { Finding } from "../../api/finding.ts";
import { valueAt } from "../../api/json.ts";
import { k8s, type Pod } from "../../api/kubernetes.ts";
import { idOf, keyFor } from "../../api/object.ts";
import type { Machine } from "../../api/types.ts";
import { counted } from "../../api/words.ts";
import { isControlPlaneMachine } from "../../controllers/cluster/census.ts";
import { drainBehavior } from "../../disruption/drain-order.ts";
import { filterRefusal, nodeAffinityOf, taintsOf } from "../../disruption/fit/node-filter.ts";
import { drainRulesOf } from "../../simulator/promises.ts";
import { asFinding } from "../../simulator/workloads/explain.ts";
import type { World } from "../../simulator/world.ts";
import type { Seat, Seating } from "../fleet/workloads.ts";
import { type PoolPlan, poolId } from "../result.ts";
import { ownerIdOf } from "./returns.ts";

const mostObjects = 20;

export function workloadDoubts(
  world: World,
  seatings: ReadonlyMap<string, Seating>,
  pools: readonly PoolPlan[],
  disrupted: ReadonlyMap<string | undefined, Machine>,
): Finding[] {
  const byCluster = groupBy(pools, ({ namespace, cluster }) => keyFor(namespace, cluster));
  return [...seatings].flatMap(([cluster, seating]) => {
    const own = byCluster.get(cluster) ?? [];
    const changed = new Set(own.filter(({ outcome }) => outcome !== "unchanged").map(poolId));
    const drained = seating.seats.flatMap((seat) => {
      const machine = disrupted.get(seat.machine.metadata.uid);
      return machine ? { ...seat, machine } : [];
    });
    const guesses = guessedNodes(seating, changed);
    if (drained.length === 0) return guesses;
    return [
      ...(guesses.length > 0 ? guesses : absentNodes(seating, drained)),
      ...seating.gaps.map(asFinding),
      ...(own.some(({ outcome }) => outcome === "blocked") ? [] : assumedPlaces(world, cluster, seating, drained, own)),
    ];
  });
}

/** A pod that may be on a node of a pool that changes, and was not drained, is a guess. */
function guessedNodes({ matching: { pairs, spare }, busy }: Seating, changed: ReadonlySet<string>): Finding[] {
  const fix = "Export the Machines with --from, or plan against the live cluster.";
  const pools = [...new Set(pairs.filter(({ machine }) => !isControlPlaneMachine(machine)).map(({ pool }) => pool.id))];
  const anyChanged = pools.some((id) => changed.has(id));
  const missed = [
    ...spare.filter(({ pool }) => (pool ? changed.has(pool.id) : anyChanged)),
    ...pairs.filter(({ guessed, pool }) => guessed && anyChanged && !changed.has(pool.id)),
  ].filter(({ node }) => busy.has(node.metadata.name));
  if (missed.length > 0) {
    const message = `${missed.length} of the dump's Nodes may belong to a pool that changes, but could not be matched to its machines, so their pods were not drained in this plan.`;
    const objects = missed.slice(0, mostObjects).map(({ node }) => idOf(node));
    return [{ severity: "unknown", code: "NodesNotMatched", message, fix, objects }];
  }
  if (!anyChanged || pools.length < 2 || !pairs.some(({ guessed }) => guessed)) return [];
  const message = "Nothing says which pool each of the dump's Nodes belongs to, so they were shared out in order.";
  return [{ severity: "warning", code: "NodesMatchedInOrder", message, fix, objects: pools }];
}

/** A machine that the dump knows nothing of gets an empty node, which drains whatever its real one would do. */
function absentNodes({ hasStrangers }: Seating, drained: readonly Seat[]): Finding[] {
  const absent = drained.filter(({ isAbsent }) => isAbsent);
  if (absent.length === 0) return [];
  const others = hasStrangers ? " It has other Nodes, so it may be out of date, or another cluster's." : "";
  return [
    {
      severity: hasStrangers ? "unknown" : "warning",
      code: "NodesNotMatched",
      message: `The dump has no Node for ${counted(absent.length, "machine")} that this plan drains, so no pod was judged there.${others}`,
      fix: "Pass a fresh dump of the whole cluster. If it is one, export the Machines with --from.",
      objects: [...new Set(absent.flatMap(({ pool }) => pool?.id ?? []))],
    },
  ];
}

/** A pod that cannot be evicted blocked nothing, but only because we happened to place it on another node. */
function assumedPlaces(
  world: World,
  cluster: string,
  { held }: Seating,
  drained: readonly Seat[],
  pools: readonly PoolPlan[],
): Finding[] {
  if (held.length === 0) return [];
  const shrinking = new Set(
    pools.filter(({ created, updatedInPlace, replicas }) => created + updatedInPlace === 0 && replicas > 0).map(poolId),
  );
  const avoidsPods = ({ pool }: Seat): boolean =>
    world.options.engine.picksByPods &&
    !!pool &&
    shrinking.has(pool.id) &&
    !valueAt(world.pools.objectOf(pool), "spec", "deletion", "order");
  const waiting = drained.filter((seat) => !seat.machine.spec.deletion?.nodeDrainTimeoutSeconds && !avoidsPods(seat));
  const { api } = world.cluster(cluster);
  const evicts = (machine: Machine, pod: Pod): boolean =>
    drainBehavior(pod, {
      rules: drainRulesOf(world, machine),
      daemonSetExists: () => true,
      namespaceLabels: (name) => api.peek(k8s.Namespace, undefined, name)?.metadata.labels,
    }).action !== "skip";
  const seatsByFilter = new Map<string, Seat[]>();
  const byOwner = groupBy(held, ({ pod }) => ownerIdOf(pod));
  return [...byOwner].flatMap(([owner, [{ pod, refusal }]]): Finding[] => {
    const filter = { affinity: nodeAffinityOf(pod.spec ?? {}), volumes: [], tolerations: pod.spec?.tolerations ?? [] };
    const seat = entryOf(seatsByFilter, JSON.stringify(filter), () =>
      waiting.filter(({ node }) => node && !filterRefusal(filter, node, taintsOf(node))),
    ).find(({ machine }) => evicts(machine, pod));
    if (!seat?.pool) return [];
    return [
      {
        severity: "unknown",
        code: "PlacementAssumed",
        message: `${owner} blocks the drain of whichever node it is on, and its manifest does not keep it off ${seat.pool.id}. ${refusal}`,
        fix: "Open its budget (`rollwright check` says how), or pass a dump, which says where it runs.",
        objects: [owner, seat.pool.id],
      },
    ];
  });
}
