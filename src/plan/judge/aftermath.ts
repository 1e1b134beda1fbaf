import { groupBy } from "../../api/collections.ts";
import { messageOf } from "../../api/errors.ts";
import type { Finding } from "../../api/finding.ts";
import { annotations } from "../../api/keys.ts";
import { hasAnnotation, idOf, keyFor, keyOf } from "../../api/object.ts";
import type { Engine } from "../../rollout/engine.ts";
import type { PoolCount } from "../../simulator/pools.ts";
import type { Promises } from "../../simulator/promises.ts";
import type { World } from "../../simulator/world.ts";
import { Fault } from "../../topology/fault.ts";
import { type PoolPlan, poolId } from "../result.ts";

/** Findings about a finished simulation as a whole. */

const mostObjects = 20;

/** The exceptions to the promises that the input asks for, and any breach that it does not. */
export function promiseFindings({ undrained, broken }: Promises): Finding[] {
  const groups = groupBy(undrained, ({ pool, machine }) =>
    JSON.stringify([pool?.id ?? idOf(machine), hasAnnotation(machine, annotations.excludeNodeDraining)]),
  );
  const asked = [...groups].map(([key, entries]): Finding => {
    const [pool, skipped] = JSON.parse(key) as [string, boolean];
    const pods = entries.flatMap((entry) => entry.pods);
    const how = skipped ? "without a drain" : "when nodeDrainTimeoutSeconds runs out";
    return {
      severity: "warning",
      code: skipped ? "DrainSkipped" : "DrainTimeoutKillsPods",
      message: `${pool}: ${entries.length} of its machines are deleted ${how}, which kills ${pods.length} pods whatever their PodDisruptionBudgets say, such as ${pods[0] && keyOf(pods[0])}.`,
      fix: skipped
        ? `Remove the ${annotations.excludeNodeDraining} annotation.`
        : "Clear what holds the drain (`rollwright check` names it), or use `rollout.drain`, which stops instead.",
      objects: [pool, ...pods.slice(0, mostObjects).map(idOf)],
    };
  });
  const fix = "This is a fault in Rollwright. Please report it with this input.";
  return [
    ...asked,
    ...broken
      .slice(0, 1)
      .map((message): Finding => ({ severity: "unknown", code: "PromiseBroken", message, fix, objects: [] })),
  ];
}

/** Reconciles that were still failing at the end. Whatever they would have done is missing from the plan. */
export function failureFindings(world: World): Finding[] {
  const byMessage = new Map<string, string[]>();
  for (const { controller, key, error } of [...world.manager.failures(), ...world.surroundings.failures()]) {
    // These are a Cluster's or a class's own faults, and are reported as such.
    if (error instanceof Fault) continue;
    const message = `The ${controller.name} controller keeps failing: ${messageOf(error)}`;
    byMessage.set(message, [...(byMessage.get(message) ?? []), `${controller.kind.kind}/${key}`].slice(0, mostObjects));
  }
  const fix = "Correct what the message names. If the input is right, please report it.";
  return [...byMessage]
    .slice(0, mostObjects)
    .map(([message, objects]) => ({ severity: "unknown", code: "ControllerFailed", message, fix, objects }));
}

export const neverSettles = ({ id }: PoolCount): Finding => ({
  severity: "blocker",
  code: "NeverSettles",
  message: `${id} keeps replacing the machines that it has just created, so the plan was cut short.`,
  fix: "Check that its health check's nodeStartupTimeoutSeconds is longer than provisioning takes, and that `rollout.maxAgeSeconds` is longer than a rollout.",
  objects: [id],
});

export const tooFarOff: Finding = {
  severity: "unknown",
  code: "BeyondHorizon",
  message: "Something was still due more than ten years after the change, where the plan stops.",
  fix: "Check `rollout.after`, the windows and the timeouts.",
  objects: [],
};

/** The engine follows upstream's main branch, which is ahead of what most fleets run. */
export function harmlessUnderUpstream(pools: readonly PoolPlan[], engine: Engine): Finding[] {
  const harmless = engine.name === "cluster-api" ? pools.filter((pool) => pool.updatedHarmlessly > 0) : [];
  if (harmless.length === 0) return [];
  return [
    {
      severity: "warning",
      code: "HarmlessNeedsNewerClusterApi",
      message:
        "Cluster API v1.14 and earlier ignore `affectsAvailability`. There, each of these updates counts as disruptive, and a pool with maxUnavailable 0 has one machine replaced by a spare.",
      fix: "For those versions, plan with `affectsAvailability` left out of the rules.",
      objects: harmless.slice(0, mostObjects).map(poolId),
    },
  ];
}

export function withoutWorkloads(pools: readonly PoolPlan[], loaded: ReadonlySet<string>): Finding[] {
  const drains = (pool: PoolPlan): boolean => pool.deleted + pool.updatedInPlace > pool.updatedHarmlessly;
  const blind = pools.filter((pool) => drains(pool) && !loaded.has(keyFor(pool.namespace, pool.cluster)));
  if (blind.length === 0) return [];
  const clusters = [...new Set(blind.map(({ namespace, cluster }) => `Cluster/${keyFor(namespace, cluster)}`))];
  const message =
    "No workloads were given, so this plan judges machines only: a pod or a PodDisruptionBudget could still hold up a drain.";
  return [
    {
      severity: "warning",
      code: "NoWorkloads",
      message,
      fix: "Pass `--workloads` with a dump of the cluster, or its manifests.",
      objects: clusters.slice(0, mostObjects),
    },
  ];
}
