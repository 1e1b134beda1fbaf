import type { Finding } from "../api/finding.ts";
import { valueAt } from "../api/json.ts";
import { kinds } from "../api/kinds.ts";
import { compareText, idOf, type KubeObject, keyFor, timestamp } from "../api/object.ts";
import type { Hooks } from "../hooks/port.ts";
import { LimitError, limits } from "../input/limits.ts";
import type { Engine } from "../rollout/engine.ts";
import { Promises } from "../simulator/promises.ts";
import { type Durations, World } from "../simulator/world.ts";
import type { Rule } from "../updater/rules.ts";
import {
  failureFindings,
  harmlessUnderUpstream,
  neverSettles,
  promiseFindings,
  tooFarOff,
  withoutWorkloads,
} from "./aftermath.ts";
import { completeContext } from "./context.ts";
import { controlPlaneFindings } from "./control-plane.ts";
import { restoreExport, stuckMachines } from "./exported.ts";
import { Inventory } from "./inventory.ts";
import { planMachinePools } from "./machine-pools.ts";
import { NodeShapes } from "./node-shapes.ts";
import { judgePools } from "./pools.ts";
import { Recorder } from "./recorder.ts";
import type { Assumptions, Plan, PoolPlan } from "./result.ts";
import { applyChange, backdate, dropScheduled, rolloutsIn, snapshotOf, whileSettling } from "./settling.ts";
import { StandIns } from "./stand-ins.ts";
import { pausedTopologies, poolSurprises, scheduledRollout, unmodelledChanges } from "./surprises.ts";
import { explainTopologies, prepareTopologies } from "./topology.ts";
import { WorkloadLoader, type Workloads } from "./workloads.ts";

export interface PlanRequest {
  from: KubeObject[];
  /** Everything, as it is once the change has been applied. */
  to: KubeObject[];
  workloads?: Workloads;
  rules?: readonly Rule[];
  /** A live cluster's extensions. Rules take the place of their CanUpdate hooks. */
  hooks?: Hooks;
  engine: Engine;
  assumptions?: Partial<Assumptions>;
  /** When the change is applied. */
  now: number;
  /** What reading the input has already turned up. */
  findings?: Finding[];
}

export const defaultAssumptions: Assumptions = { provision: 180, delete: 60, inPlace: 120, podStart: 20, podStop: 10 };

const day = 86_400_000;
const horizon = 3650 * day;

/** Runs the real controllers over a change, on a virtual clock, and reports what happened. */
export async function plan(request: PlanRequest): Promise<Plan> {
  const { engine, now } = request;
  const assumptions = { ...defaultAssumptions, ...request.assumptions };
  const [from, to] = [new Inventory(request.from), new Inventory(request.to)];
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
  await begin();
  const atRest = await world.clock.settle(start + horizon, () => recorder.restless !== undefined);

  const sides = { before, after: snapshotOf(world) };
  const judged = judgePools(world, sides, recorder, existed);
  const machinePools = planMachinePools(sides.before, sides.after);
  const explained = explainTopologies(sides, [...judged.pools, ...machinePools.pools]);
  const pools = explained.pools.toSorted(byPlace);
  const changed = new Set(pools.filter(({ outcome }) => outcome !== "unchanged").map(idOfPool));
  const all = [
    ...findings,
    ...(recorder.restless ? [neverSettles(recorder.restless)] : [...judged.findings, ...(atRest ? [] : [tooFarOff])]),
    ...world.pools
      .objects()
      .flatMap((pool) => poolSurprises(sides, pool, engine, Boolean(request.rules ?? request.hooks))),
    ...controlPlaneFindings(sides, pools),
    ...machinePools.findings,
    ...explained.findings,
    ...loader.findings(changed),
    ...[...loader.loaded].flatMap((key) => world.cluster(key).workloads.findings()),
    ...(loader.loaded.size > 0 ? shapes.findings.values() : []),
    ...standIns.findings,
    ...promiseFindings(promises),
    ...failureFindings(world),
    ...harmlessUnderUpstream(pools, engine),
    ...withoutWorkloads(pools, loader.loaded),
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

/** Brings a world to the state before the change. `begin` applies the change and lets everything move. */
async function buildFleet(
  { engine, now, rules, hooks, workloads }: PlanRequest,
  assumptions: Assumptions,
  from: Inventory,
  to: Inventory,
) {
  const fleet = new Inventory(from.objects());
  const exported = restoreExport(fleet);
  const released = { manager: false, surroundings: false };
  const isExported = ({ metadata }: KubeObject): boolean => exported.has(metadata.uid);
  const stuck = stuckMachines(fleet, now, assumptions.provision);
  const durations: Durations = { ...assumptions, provision: 0, delete: 0, inPlace: 0 };
  const shapes = new NodeShapes(() => world, assumptions);
  const world: World = new World({
    start: now - day,
    engine,
    durations,
    rules,
    hooks: hooks && {
      handlers: (...question) => hooks.handlers(...question),
      call: (...question) => world.clock.standStillFor(hooks.call(...question)),
    },
    accepts: (object, by) => released[by] || !isExported(object),
    boots: ({ metadata }) => !stuck.has(keyFor(metadata.namespace, metadata.name)),
    shapeNode: shapes.shape,
  });
  const standIns = new StandIns(world);
  const loaded = new Inventory(from.objects());
  // Machines go last, so that each finds its pool.
  for (const object of fleet.objects().sort((a, b) => Number(a.kind === "Machine") - Number(b.kind === "Machine"))) {
    world.api.put(isExported(object) ? object : whileSettling(object));
    const original = from.twinOf(object);
    if (original && !isExported(object)) loaded.put(whileSettling(original));
  }
  for (const cluster of to.all(kinds.Cluster)) await standIns.supplyCertificates(cluster);
  world.controlPlanes.adopt(fleet.all(kinds.Machine).filter(isExported));
  await world.clock.settle(now);

  world.clock.skipTo(now);
  const agesMatter = to
    .objects()
    .some(({ spec }) => [...rolloutsIn(spec)].some(({ after, maxAgeSeconds }) => after || maxAgeSeconds));
  if (agesMatter) backdate(world, isExported, now);
  const loader = new WorkloadLoader(world, shapes);
  loader.load(workloads, isExported);
  await world.clock.settle(now);

  const begin = async (): Promise<void> => {
    for (const step of ["provision", "delete", "inPlace"] as const) {
      durations[step] = assumptions[step] + engine.handoverSeconds[step];
    }
    standIns.reporting = true;
    // Exported machines get their static pods and etcd members before any controller can miss them.
    released.surroundings = true;
    if (exported.size > 0) world.surroundings.resync();
    await world.clock.settle(now);
    released.manager = true;
    await applyChange(world, loaded, to);
    if (exported.size > 0) world.manager.resync();
  };
  return { world, begin, standIns, shapes, loader };
}

function checkSize(fleet: Inventory): void {
  const sizeOf = (holder: unknown): number => Number(valueAt(holder, "replicas") ?? 1);
  const pools = [kinds.MachineDeployment, kinds.KubeadmControlPlane].flatMap((kind) => fleet.all<KubeObject>(kind));
  const alone = fleet.all(kinds.MachineSet).filter(({ metadata }) => !metadata.ownerReferences);
  const topologies = fleet
    .all(kinds.Cluster)
    .flatMap(({ spec }) => (spec?.controlPlaneRef ? [] : (spec?.topology ?? [])));
  const members = topologies.flatMap(({ controlPlane, workers }) => [
    controlPlane,
    ...(workers?.machineDeployments ?? []),
  ]);
  const machines = [...[...pools, ...alone].map(({ spec }) => spec), ...members].reduce(
    (sum: number, holder) => sum + sizeOf(holder),
    0,
  );
  if (machines <= limits.machines) return;
  const largest = [...pools, ...alone].reduce<KubeObject | undefined>(
    (most, pool) => (most && sizeOf(most.spec) >= sizeOf(pool.spec) ? most : pool),
    undefined,
  );
  const where = largest && sizeOf(largest.spec) > limits.machines ? `${idOf(largest)}: spec.replicas` : "the fleet";
  throw new LimitError(where, `${machines} machines are more than the ${limits.machines} that one plan takes`);
}

const idOfPool = ({ kind, namespace, name }: PoolPlan): string => `${kind}/${keyFor(namespace, name)}`;

/** Cluster by cluster, the control plane first. */
const byPlace = (a: PoolPlan, b: PoolPlan): number =>
  compareText(a.namespace, b.namespace) ||
  compareText(a.cluster, b.cluster) ||
  compareText(a.kind, b.kind) ||
  compareText(a.name, b.name);

export function outcomeOf(pools: readonly PoolPlan[], findings: readonly Finding[]): Plan["outcome"] {
  if (findings.some(({ severity }) => severity === "blocker")) return "blocked";
  if (findings.some(({ severity }) => severity === "unknown")) return "unknown";
  if (pools.some(({ outcome }) => outcome === "blocked")) return "blocked";
  return pools.some(({ outcome }) => outcome !== "unchanged") ? "completes" : "unchanged";
}

const severities = ["blocker", "unknown", "warning"];

/** The worst first, each once. */
export const inOrder = (findings: readonly Finding[]): Finding[] =>
  [...new Map(findings.map((finding) => [JSON.stringify(finding), finding])).values()].sort(
    (a, b) => severities.indexOf(a.severity) - severities.indexOf(b.severity),
  );
