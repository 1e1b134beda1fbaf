import { finding, read } from "../../aks/model.ts";
import { isOpaque } from "../../aks/values.ts";
import type { Work } from "../../aks/work.ts";
import type { Finding } from "../../api/finding.ts";
import type { KubeObject } from "../../api/object.ts";
import { engines } from "../../rollout/engine.ts";
import { type PlanRequest, plan } from "../plan.ts";
import type { Plan, PoolPlan, TimelineEntry } from "../result.ts";
import { nodesByPool, withNodes } from "./nodes.ts";
import { objectsOf, reimage, type Stage } from "./objects.ts";
import { nodeNames, reworded, workOfStandIn } from "./wording.ts";

export type Setting = Pick<PlanRequest, "assumptions" | "now"> & { workloads?: KubeObject[] };

export interface Run extends Pick<Plan, "fleet" | "findings" | "timeline"> {
  /** By the pool's ID. */
  pools: Map<string | undefined, PoolPlan>;
}

async function run(stage: Stage, { workloads, assumptions, now }: Setting, isSecondPass = false): Promise<Run> {
  const { works } = stage;
  const request = { ...objectsOf(stage), assumptions, now, engine: engines.aks, rules: [reimage] };
  const result = await plan({ ...request, workloads: workloads && withNodes(workloads, stage) });
  const names = nodeNames(works, result.timeline, isSecondPass);
  const timeline = result.timeline.map(
    ({ node: _node, ...entry }): TimelineEntry => ({
      ...entry,
      pool: workOfStandIn(works, entry.pool)?.id ?? "",
      machine: names.get(entry.machine) ?? "",
    }),
  );
  const pools = new Map(result.pools.map((pool) => [workOfStandIn(works, pool.name)?.id, pool]));
  return { fleet: result.fleet, pools, timeline, findings: reworded(result, works, names, timeline) };
}

/** A rotation replaces a pool twice: the second time, the temporary pool gives way to the real one. */
async function finishRotations(first: Run, stage: Stage, setting: Setting): Promise<void> {
  const works = stage.works
    .filter(({ id, runs, operation }) => runs && operation === "rotate" && first.pools.get(id)?.outcome === "completes")
    .map((work) => ({ ...work, nodesBefore: work.nodes }));
  if (works.length === 0) return;
  // Nothing is drained, and the nodes are like the temporary ones, so the pods have nothing new to say.
  const second = await run({ ...stage, works }, { ...setting, workloads: undefined }, true);
  for (const { id } of works) {
    const [earlier, later] = [first.pools.get(id), second.pools.get(id)] as [PoolPlan, PoolPlan];
    const offset = earlier.startSeconds + earlier.durationSeconds;
    for (const entry of second.timeline)
      if (entry.pool === id) first.timeline.push({ ...entry, atSeconds: entry.atSeconds + offset });
    first.pools.set(id, {
      ...earlier,
      created: earlier.created + later.created,
      deleted: earlier.deleted + later.deleted,
      peakMachines: Math.max(earlier.peakMachines, later.peakMachines),
      durationSeconds: earlier.durationSeconds + later.startSeconds + later.durationSeconds,
    });
  }
}

/** Microsoft's pages disagree on whether a budget can stop a pool's deletion, so we find out whether that matters. */
async function budgetsInTheWay(stage: Stage, setting: Setting): Promise<Finding[]> {
  const deletes = ({ runs, operation }: Work): boolean => runs && ["delete", "rotate", "replace"].includes(operation);
  if (!stage.works.some(deletes) || !setting.workloads?.some(({ kind }) => kind === "PodDisruptionBudget")) return [];
  const works = stage.works.map((work) => ({ ...work, runs: deletes(work) }));
  const { findings } = await run({ ...stage, works, drainsDeletions: true }, setting);
  return works.filter(deletes).flatMap(({ id }) => {
    const blockers = findings.filter(({ severity, objects }) => severity === "blocker" && objects.includes(id));
    const budgets = [
      ...new Set(blockers.flatMap(({ objects }) => objects.filter((one) => one.startsWith("PodDisruptionBudget/")))),
    ];
    if (budgets.length === 0) return [];
    const message = `The nodes of ${id} cannot be drained under ${budgets.join(", ")}. Deleting the pool either kills those pods or fails: Microsoft's documentation says both.`;
    return [finding("unknown", "DeletionMeetsBudget", message, blockers[0]?.fix ?? "", [id, ...budgets])];
  });
}

/** New nodes take the zones of the old ones, which is wrong where a pool's zones are new. */
function zonesUnknown({ works }: Stage, { workloads = [] }: Setting): Finding[] {
  const moving = works.filter(({ runs, settings, before, edits }) => {
    const zones = settings.list("zones").length;
    return runs && (before ? zones !== 1 && edits.some(({ attribute }) => attribute === "zones") : zones > 1);
  });
  const mindsZones = ({ kind, metadata, spec }: KubeObject): boolean =>
    kind !== "Node" &&
    /(topology|failure-domain)\.[\w.]+\/zone/.test(
      JSON.stringify([spec, kind === "PersistentVolume" && metadata.labels]),
    );
  const displaces = works.some(({ runs, before }) => runs && before);
  if (moving.length === 0 || !displaces || !workloads.some(mindsZones)) return [];
  return moving.map(({ id }) => {
    const message = `${id} gets nodes in other zones than before. Some workloads depend on zones, and the plan does not spread the new nodes over them.`;
    return finding(
      "unknown",
      "ZonesNotModelled",
      message,
      "Check that every zonal disk and zone rule still has a node.",
      [id],
    );
  });
}

/** A pool that a dump knows nothing of gets empty nodes, which drain whatever its real ones would do. */
function missingFromDump({ works }: Stage, { workloads = [] }: Setting): Finding[] {
  const dumped = nodesByPool(workloads);
  if (dumped.size === 0 || dumped.has(undefined)) return [];
  const hasNodes = workloads.some(({ kind }) => kind === "Node");
  return works.flatMap(({ id, runs, before, nodesBefore }) => {
    if (!runs || !before || nodesBefore === 0 || dumped.has(before.name)) return [];
    // Pods alone leave out a pool that runs none, so there only a name that we lack is a reason for doubt.
    if (!hasNodes && !isOpaque(read(before, "name"))) return [];
    const message = `No Node of the dump could be matched to ${id}, so none of its pods were drained in this plan.`;
    const fix =
      "Pass a dump of this pool's cluster, and give the pool a `name` that is neither sensitive nor an expression.";
    return [finding("unknown", "NodesNotMatched", message, fix, [id])];
  });
}

/** Runs one cluster's pools through the controllers. */
export async function simulate(stage: Stage, setting: Setting, clusterIsReplaced: boolean): Promise<Run> {
  // A new cluster has none of the old one's pods.
  const own = clusterIsReplaced ? { ...setting, workloads: undefined } : setting;
  const result = await run(stage, own);
  await finishRotations(result, stage, own);
  result.findings.push(
    ...(await budgetsInTheWay(stage, own)),
    ...zonesUnknown(stage, own),
    ...missingFromDump(stage, own),
  );
  return result;
}
