import { entryOf } from "../../api/collections.ts";
import { isFalse, isTrue } from "../../api/conditions.ts";
import type { Finding } from "../../api/finding.ts";
import { type Difference, equal } from "../../api/json.ts";
import { kinds } from "../../api/kinds.ts";
import { controllerOf, idOf, isDeleting, kindOf } from "../../api/object.ts";
import type { KubeadmControlPlane, Machine, MachineDeployment, MachineSet } from "../../api/types.ts";
import { templateRefsOf } from "../../controllers/pool/methods.ts";
import { clusterKeyOf } from "../../kube/indexes.ts";
import { changesSince, originOf, targetOf } from "../../rollout/change.ts";
import { updateOf } from "../../rollout/marks.ts";
import { budgetOfPool, isAvailable, type PoolCount, type PoolObject } from "../../simulator/pools.ts";
import type { World } from "../../simulator/world.ts";
import { unknownContent } from "../fleet/context.ts";
import type { Sides } from "../object-set.ts";
import type { Cause, PoolPlan } from "../result.ts";
import { causesOf, templateChanges } from "./causes.ts";
import { controlPlaneCauses } from "./control-plane.ts";
import type { Recorder } from "./recorder.ts";
import { stallFindings } from "./stalls.ts";

/** What a finished simulation says about each pool. */
export function judgePools(
  world: World,
  sides: Sides,
  recorder: Recorder,
  existed: readonly PoolObject[],
): { pools: PoolPlan[]; findings: Finding[] } {
  const { pools, api, options, clock } = world;
  const machinesByPool = new Map<PoolCount | undefined, Machine[]>();
  for (const machine of api.all(kinds.Machine)) entryOf(machinesByPool, pools.poolOf(machine), () => []).push(machine);
  const setsByOwner = occupiedSets(sides);
  const all = new Map([...existed, ...pools.objects()].map((pool) => [idOf(pool), pool]));

  const findings: Finding[] = [];
  const plans = [...all.values()].map((pool): PoolPlan => {
    const { name, namespace = "" } = pool.metadata;
    const count = pools.countOf(kindOf(pool), namespace, name);
    const machines = machinesByPool.get(count) ?? [];
    const [earlier, remains] = [sides.before.twinOf(pool), sides.after.twinOf(pool)];
    const budget = budgetOfPool(pool, options.engine);
    const replicas = remains && !isDeleting(remains) ? budget.replicas : 0;
    const earlierReplicas = earlier && budgetOfPool(earlier, options.engine).replicas;
    const scaling: Difference[] =
      earlierReplicas === replicas ? [] : [{ path: ["spec", "replicas"], from: earlierReplicas, to: replicas }];
    const causesIn = (changed: PoolObject): Cause[] => {
      if (!earlier || changed.kind === "MachineSet") return [];
      if (changed.kind === "KubeadmControlPlane")
        return controlPlaneCauses(sides, changed as KubeadmControlPlane, options.engine, clock.now());
      return deploymentCauses(sides, changed as MachineDeployment, setsByOwner.get(idOf(pool)) ?? [], clock.now());
    };
    const rolling = remains ? causesIn(remains) : [];
    const { started, firstAt, lastAt = 0, ...record } = recorder.recordOf(count);

    const unfinished = (machine: Machine): boolean =>
      isDeleting(machine) || updateOf(machine) !== undefined || isOutdated(machine);
    // Paused, nothing is written, so the machines do not know that they are outdated.
    const neverStarted = isTrue(pool, "Paused") && rolling.length > 0;
    const pending = neverStarted || machines.length !== replicas || machines.some(unfinished);
    const touched = record.created + record.deleted + record.updatedInPlace > 0 || started > 0;
    const converged = !pending && machines.every(isAvailable);
    if ((pending || touched) && !converged) findings.push(...stallFindings(world, pool, machines));
    else if (!converged) findings.push(alreadyUnhealthy(pool, machines));
    return {
      kind: pool.kind as PoolPlan["kind"],
      namespace,
      name,
      cluster: clusterKeyOf(pool)?.split("/").at(-1) ?? "",
      outcome: !pending && !touched ? "unchanged" : converged ? "completes" : "blocked",
      ...budget,
      replicas,
      ...record,
      startSeconds: firstAt ?? 0,
      durationSeconds: Math.round((lastAt - (firstAt ?? 0)) * 1000) / 1000,
      causes: [...rolling, ...causesOf(scaling)],
    };
  });
  return { pools: plans, findings };
}

/** A kubelet that is not at its Machine's version is reported so too, but no rollout will ever mend that. */
const isOutdated = (machine: Machine): boolean =>
  isFalse(machine, "UpToDate") &&
  !machine.status?.conditions?.some(({ message }) => message.startsWith("The kubelet runs"));

const alreadyUnhealthy = (pool: PoolObject, machines: readonly Machine[]): Finding => ({
  severity: "warning",
  code: "PoolUnhealthy",
  message: `${idOf(pool)} is not changed, but ${machines.filter((machine) => !isAvailable(machine)).length} of its machines are not available.`,
  fix: "Mend or delete them before its next rollout.",
  objects: [
    idOf(pool),
    ...machines
      .filter((machine) => !isAvailable(machine))
      .slice(0, 5)
      .map(idOf),
  ],
});

/** The MachineSets that had machines before the change, by their MachineDeployment. */
function occupiedSets({ before }: Sides): Map<string, MachineSet[]> {
  const occupied = new Set(before.all(kinds.Machine).map((machine) => controllerOf(machine)?.uid));
  const sets = new Map<string, MachineSet[]>();
  for (const set of before.all(kinds.MachineSet).filter(({ metadata }) => occupied.has(metadata.uid))) {
    entryOf(sets, `MachineDeployment/${set.metadata.namespace}/${controllerOf(set)?.name}`, () => []).push(set);
  }
  return sets;
}

function deploymentCauses(
  sides: Sides,
  deployment: MachineDeployment,
  sets: readonly MachineSet[],
  now: number,
): Cause[] {
  const refs = templateRefsOf(deployment);
  const changes = sets.flatMap((set) => [
    ...changesSince(originOf(set), targetOf(deployment), now),
    ...templateRefsOf(set).flatMap((ref, at) =>
      equal(ref, refs[at])
        ? []
        : templateChanges(
            at === 0 ? "infrastructureMachine" : "bootstrapConfig",
            sides.before.referenced(set, ref),
            sides.after.referenced(set, refs[at]),
          ),
    ),
  ]);
  const guessed = new Set(changes.filter(({ path }) => path.includes(unknownContent)).map(({ path }) => path[0]));
  const causes = causesOf(changes.filter(({ path }) => !guessed.has(path[0])));
  const maxAge = deployment.spec.rollout?.maxAgeSeconds;
  const earlierMaxAge = sides.before.twinOf(deployment)?.spec.rollout?.maxAgeSeconds;
  if (maxAge !== undefined && maxAge < (earlierMaxAge ?? Number.POSITIVE_INFINITY)) {
    causes.push({ path: "spec.rollout.maxAgeSeconds", from: earlierMaxAge ?? null, to: maxAge });
  }
  return [...new Map(causes.map((cause) => [JSON.stringify(cause), cause])).values()];
}
