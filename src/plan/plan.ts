import type { Finding } from "../api/finding.ts";
import { compareText, type KubeObject, timestamp } from "../api/object.ts";
import { Promises } from "../simulator/promises.ts";
import { buildFleet, type Setting } from "./fleet/build.ts";
import { completeContext } from "./fleet/context.ts";
import { dropScheduled, rolloutsIn, snapshotOf } from "./fleet/settling.ts";
import { checkSize } from "./fleet/size.ts";
import { prepareTopologies } from "./fleet/topology.ts";
import {
  failureFindings,
  harmlessUnderUpstream,
  neverSettles,
  promiseFindings,
  tooFarOff,
  withoutWorkloads,
} from "./judge/aftermath.ts";
import { controlPlaneFindings } from "./judge/control-plane.ts";
import { unbrakedChecks } from "./judge/health-checks.ts";
import { planMachinePools } from "./judge/machine-pools.ts";
import { judgePools } from "./judge/pools.ts";
import { Recorder } from "./judge/recorder.ts";
import { pausedTopologies, poolSurprises, scheduledRollout, unmodelledChanges } from "./judge/surprises.ts";
import { explainTopologies } from "./judge/topology.ts";
import { workloadDoubts } from "./judge/workloads.ts";
import { ObjectSet } from "./object-set.ts";
import { inOrder, outcomeOf } from "./outcome.ts";
import type { Assumptions, Plan, PoolPlan } from "./result.ts";

export interface PlanRequest extends Setting {
  from: KubeObject[];
  /** Everything, as it is once the change has been applied. */
  to: KubeObject[];
  assumptions?: Partial<Assumptions>;
  /** What reading the input has already turned up. */
  findings?: Finding[];
}

export const defaultAssumptions: Assumptions = { provision: 180, delete: 60, inPlace: 120, podStart: 20, podStop: 10 };

const horizon = 3650 * 86_400_000;

/** Runs the real controllers over a change, on a virtual clock, and reports what happened. */
export async function plan(request: PlanRequest): Promise<Plan> {
  const { engine, now } = request;
  const assumptions = { ...defaultAssumptions, ...request.assumptions };
  const [from, to] = [new ObjectSet(request.from), new ObjectSet(request.to)];
  for (const side of [from, to]) checkSize(side);
  const findings = [
    ...(request.findings ?? []),
    ...unmodelledChanges(from, to),
    ...pausedTopologies(from, to),
    ...prepareTopologies(from, to),
    ...completeContext(from, to),
  ];
  findings.push(...dropScheduled(from, to, now).map(scheduledRollout));

  const { world, begin, standIns, shapes, loader } = await buildFleet(request, assumptions, from, to);
  const before = snapshotOf(world);
  const existed = world.pools.objects();
  const start = world.clock.now();
  const promises = new Promises(world);
  const recorder = new Recorder(world);
  const { returns } = recorder;
  await begin();
  const atRest = await world.clock.settle(start + horizon, () => recorder.restless !== undefined || returns.isEndless);

  const sides = { before, after: snapshotOf(world) };
  const judged = judgePools(world, sides, recorder, existed);
  const machinePools = planMachinePools(sides.before, sides.after);
  const explained = explainTopologies(sides, [...judged.pools, ...machinePools.pools]);
  const pools = explained.pools.map((pool) => (returns.isEndless ? unsettled(pool) : pool)).sort(byPlace);
  const stalls = returns.isEndless ? [] : [...judged.findings, ...(atRest ? [] : [tooFarOff])];
  const loaded = new Set(loader.seatings.keys());
  const all = [
    ...findings,
    ...(recorder.restless ? [neverSettles(recorder.restless)] : stalls),
    ...returns.findings,
    ...world.pools
      .objects()
      .flatMap((pool) => poolSurprises(sides, pool, engine, Boolean(request.rules ?? request.hooks))),
    ...controlPlaneFindings(sides, pools),
    ...unbrakedChecks(sides.after),
    ...machinePools.findings,
    ...explained.findings,
    ...loader.findings,
    ...workloadDoubts(world, loader.seatings, pools, recorder.drained),
    ...[...loaded].flatMap((key) => world.cluster(key).workloads.findings()),
    ...(loaded.size > 0 ? shapes.findings.values() : []),
    ...standIns.findings,
    ...promiseFindings(promises),
    ...failureFindings(world),
    ...harmlessUnderUpstream(pools, engine),
    ...withoutWorkloads(pools, loaded),
  ];
  const timed = to
    .objects()
    .some(({ spec }) => [...rolloutsIn(spec)].some(({ windows, after }) => windows || Date.parse(after ?? "") > now));
  return {
    engine: engine.name,
    outcome: outcomeOf(pools, all),
    durationSeconds: recorder.timeline.at(-1)?.atSeconds ?? 0,
    startsAt: timed ? timestamp(start) : undefined,
    assumptions,
    fleet: recorder.fleet,
    pools,
    findings: inOrder(all),
    timeline: recorder.timeline,
  };
}

/** In a plan that was cut short, a pool that has not finished might yet. */
const unsettled = (pool: PoolPlan): PoolPlan => (pool.outcome === "blocked" ? { ...pool, outcome: "unknown" } : pool);

/** Cluster by cluster, the control plane first. */
const byPlace = (a: PoolPlan, b: PoolPlan): number =>
  compareText(a.namespace, b.namespace) ||
  compareText(a.cluster, b.cluster) ||
  compareText(a.kind, b.kind) ||
  compareText(a.name, b.name);
