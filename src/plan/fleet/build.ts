import { kinds } from "../../api/kinds.ts";
import { type KubeObject, keyFor } from "../../api/object.ts";
import type { Hooks } from "../../hooks/port.ts";
import type { Engine } from "../../rollout/engine.ts";
import { type Durations, World } from "../../simulator/world.ts";
import type { Rule } from "../../updater/rules.ts";
import { ObjectSet } from "../object-set.ts";
import type { Assumptions } from "../result.ts";
import { restoreExport, stuckMachines } from "./exported.ts";
import { NodeShapes } from "./node-shapes.ts";
import { applyChange, backdate, rolloutsIn, whileSettling } from "./settling.ts";
import { StandIns } from "./stand-ins.ts";
import { WorkloadLoader, type Workloads } from "./workloads.ts";

/** What a fleet is simulated under. */
export interface Setting {
  workloads?: Workloads;
  rules?: readonly Rule[];
  /** A live cluster's extensions. Rules take the place of their CanUpdate hooks. */
  hooks?: Hooks;
  engine: Engine;
  /** When the change is applied. */
  now: number;
}

const day = 86_400_000;

/** Brings a world to the state before the change. `begin` applies the change and lets everything move. */
export async function buildFleet(
  { engine, now, rules, hooks, workloads }: Setting,
  assumptions: Assumptions,
  from: ObjectSet,
  to: ObjectSet,
) {
  const fleet = new ObjectSet(from.objects());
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
  const loaded = new ObjectSet(from.objects());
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
