import { conditionOf } from "../../api/conditions.ts";
import { annotations } from "../../api/keys.ts";
import { kinds } from "../../api/kinds.ts";
import { hasAnnotation, isDeleting, keyFor } from "../../api/object.ts";
import type { Machine } from "../../api/types.ts";
import { isQuarantined, updateOf, withdrawalOf } from "../../rollout/marks.ts";
import { budgetOfPool, isAvailable, isDisrupted, type PoolCount } from "../../simulator/pools.ts";
import type { World } from "../../simulator/world.ts";
import type { Plan, PoolPlan, TimelineEntry } from "../result.ts";
import { Returns } from "./returns.ts";

type Counted =
  "created" | "deleted" | "updatedInPlace" | "updatedHarmlessly" | "peakMachines" | "minAvailable" | "evictions";

export interface PoolRecord extends Pick<PoolPlan, Counted> {
  /** Machines whose creation began, finished or not. */
  started: number;
  firstAt?: number;
  lastAt?: number;
}

interface Standing {
  record: PoolRecord;
  /** Its size before the change. Scaling makes no machine extra, nor unavailable. */
  earlierReplicas: number;
  extra: number;
  unavailable: number;
}

const disruptions = new Set<TimelineEntry["event"]>(["draining", "deleting", "updating"]);

const isDraining = (machine: Machine): boolean => conditionOf(machine, "Deleting")?.reason === "DrainingNode";

function eventsOf(before: Machine | undefined, after: Machine | undefined): TimelineEntry["event"][] {
  if (!before || !after) return [before ? "deleted" : "creating"];
  if (isDeleting(after) && !isDeleting(before)) return ["deleting"];
  if (isDeleting(after))
    return isDraining(before) === isDraining(after) ? [] : [isDraining(after) ? "draining" : "drained"];
  const availability = (): TimelineEntry["event"][] => {
    if (isAvailable(before) === isAvailable(after)) return [];
    return isAvailable(after) ? ["available"] : isDisrupted(after) ? [] : ["unavailable"];
  };
  if (before.metadata.annotations === after.metadata.annotations) return availability();
  const [was, is] = [updateOf(before), updateOf(after)];
  if (is && !was) return [is.affectsAvailability ? "updating" : "updatingHarmlessly"];
  if (was && !is) return ["updated", ...availability()];
  const [left, withdrawn] = [withdrawalOf(before), withdrawalOf(after)];
  if (withdrawn && !left) return ["draining"];
  if (withdrawn?.drainedAt && !left?.drainedAt) return ["drained"];
  if (left && !withdrawn) return [isQuarantined(after) ? "quarantined" : "givenBack", ...availability()];
  return availability();
}

/** Writes down what happens to every pool, from the moment that it is made. */
export class Recorder {
  readonly timeline: TimelineEntry[] = [];
  readonly fleet: Plan["fleet"] = { peakExtraMachines: 0, peakUnavailableMachines: 0 };
  /** By UID, the machines whose pods had to leave, as they were at the time. */
  readonly drained = new Map<string | undefined, Machine>();
  readonly returns = new Returns();
  /** A pool that keeps replacing its own replacements. */
  restless: PoolCount | undefined;
  readonly #world: World;
  readonly #start: number;
  readonly #pools = new Map<PoolCount, Standing>();
  readonly #unfinished = new Set<string | undefined>();
  readonly #poolByNode = new Map<string, PoolCount>();
  #extra = 0;
  #unavailable = 0;

  constructor(world: World) {
    this.#world = world;
    this.#start = world.clock.now();
    const { pools, api } = world;
    for (const pool of pools.counts.values()) this.#tally(pool, this.#standingOf(pool, this.#replicasOf(pool)));
    for (const machine of api.all(kinds.Machine)) this.#noteNode(pools.poolOf(machine), machine);
    pools.listen((pool, before, after) => this.#record(pool, before, after));
    world.eachCluster(({ key, workloads }) => {
      workloads.onEviction = (pod, node) => {
        const pool = this.#poolByNode.get(`${key}/${node}`);
        if (!pool) return;
        this.recordOf(pool).evictions++;
        this.returns.evicted(pod, `${key}/${node}`, pool.id);
      };
    });
  }

  recordOf(pool: PoolCount): PoolRecord {
    return this.#standingOf(pool).record;
  }

  #standingOf(pool: PoolCount, earlierReplicas = 0): Standing {
    let standing = this.#pools.get(pool);
    if (!standing) {
      const existed = earlierReplicas > 0;
      const record = {
        ...{ started: 0, created: 0, deleted: 0, updatedInPlace: 0, updatedHarmlessly: 0, evictions: 0 },
        peakMachines: pool.machines,
        minAvailable: existed ? pool.available : 0,
      };
      standing = { record, earlierReplicas, extra: 0, unavailable: 0 };
      this.#pools.set(pool, standing);
    }
    return standing;
  }

  #replicasOf(pool: PoolCount): number {
    const object = this.#world.pools.objectOf(pool);
    return object && !isDeleting(object) ? budgetOfPool(object, this.#world.options.engine).replicas : 0;
  }

  #noteNode(pool: PoolCount | undefined, { metadata, spec, status }: Machine): void {
    if (pool && status?.nodeRef)
      this.#poolByNode.set(`${keyFor(metadata.namespace, spec.clusterName)}/${status.nodeRef.name}`, pool);
  }

  #record(pool: PoolCount, before: Machine | undefined, after: Machine | undefined): void {
    if (after && !before?.status?.nodeRef) this.#noteNode(pool, after);
    const events = eventsOf(before, after);
    if (events.length === 0) return;
    const machine = (after ?? before) as Machine;
    const { metadata, status } = machine;
    const node = status?.nodeRef?.name === metadata.name ? undefined : status?.nodeRef?.name;
    const standing = this.#standingOf(pool);
    const { record } = standing;
    const atSeconds = Math.round(this.#world.clock.now() - this.#start) / 1000;
    for (const event of events) {
      this.timeline.push({
        atSeconds,
        pool: pool.id,
        machine: metadata.name,
        node,
        event,
        machines: pool.machines,
        available: pool.available,
      });
      if (disruptions.has(event) && !hasAnnotation(machine, annotations.excludeNodeDraining))
        this.drained.set(metadata.uid, machine);
      if (event === "creating") {
        this.#unfinished.add(metadata.uid);
        if (++record.started > 10 + 4 * Math.max(this.#replicasOf(pool), standing.earlierReplicas) * chainedSteps(pool))
          this.restless = pool;
      }
      if (event === "available" && this.#unfinished.delete(metadata.uid)) record.created++;
      if (event === "deleted") record.deleted++;
      if (event === "updated") record.updatedInPlace++;
      if (event === "updated" && before && !updateOf(before)?.affectsAvailability) record.updatedHarmlessly++;
    }
    record.firstAt ??= atSeconds;
    record.lastAt = atSeconds;
    record.peakMachines = Math.max(record.peakMachines, pool.machines);
    record.minAvailable = Math.min(record.minAvailable, pool.available);
    this.#tally(pool, standing);
  }

  #tally(pool: PoolCount, standing: Standing): void {
    const replicas = this.#replicasOf(pool);
    const extra = Math.max(0, pool.machines - Math.max(replicas, standing.earlierReplicas));
    const unavailable = Math.max(0, Math.min(replicas, standing.earlierReplicas) - pool.available);
    this.#extra += extra - standing.extra;
    this.#unavailable += unavailable - standing.unavailable;
    Object.assign(standing, { extra, unavailable });
    this.fleet.peakExtraMachines = Math.max(this.fleet.peakExtraMachines, this.#extra);
    this.fleet.peakUnavailableMachines = Math.max(this.fleet.peakUnavailableMachines, this.#unavailable);
  }
}

/** A chained upgrade takes a control plane through every minor version, and workers through fewer. */
const chainedSteps = ({ kind }: PoolCount): number => (kind === kinds.KubeadmControlPlane ? 4 : 1);
