import { groupBy } from "../../api/collections.ts";
import { keyFor } from "../../api/object.ts";
import { capitalized, clipped, counted, duration, listed, number } from "../../api/words.ts";
import type { Cause, Plan, PoolPlan } from "../result.ts";

/** What a plan's reports say, whatever their format. */

/** One pool, or its counterparts in alike clusters. The first stands for the rest in a timeline. */
export type Alike = [PoolPlan, ...PoolPlan[]];

export interface ClusterGroup {
  /** Each as `namespace/name`. */
  clusters: string[];
  pools: Alike[];
}

const poolName = (pool: PoolPlan): string => `${pool.kind} ${keyFor(pool.namespace, pool.name)}`;

/** An AKS pool's namespace is its cluster's name. */
const clusterOf = (pool: PoolPlan): string =>
  pool.kind === "AKSNodePool" ? pool.cluster : keyFor(pool.namespace, pool.cluster);

/** Pools are alike when the same things happen to them for the same reasons, whatever their sizes and values. */
const likenessOf = (pool: PoolPlan): string =>
  JSON.stringify([
    pool.kind,
    pool.outcome,
    [pool.created, pool.deleted, pool.updatedInPlace, pool.updatedHarmlessly].map(Math.sign),
    Math.sign(pool.created - pool.deleted),
    pool.causes.map(({ path, source }) => [path, source]),
  ]);

/** Among pools with one outcome, the control plane comes first, and then the pools that are disrupted most. */
const gentleness = (pool: PoolPlan): number =>
  pool.kind === "KubeadmControlPlane" ? -1 : Math.sign(pool.updatedInPlace) + Math.sign(pool.updatedHarmlessly);

const fewestToGroup = 3;
const urgency = { blocked: 0, unknown: 1, completes: 2, unchanged: 3 };

/** The changed pools by cluster, with alike clusters together and those in trouble first. */
export function groupClusters(plan: Plan): ClusterGroup[] {
  const changed = plan.pools.filter((pool) => pool.outcome !== "unchanged");
  const clusters = [...groupBy(changed, clusterOf)].map(([name, pools]) => {
    return {
      name,
      pools: pools.sort((a, b) => urgency[a.outcome] - urgency[b.outcome] || gentleness(a) - gentleness(b)),
    };
  });
  const groups = [...groupBy(clusters, ({ pools }) => pools.map(likenessOf).join()).values()]
    .flatMap((alike): (typeof alike)[] => (alike.length >= fewestToGroup ? [alike] : alike.map((one) => [one])))
    .map(([first, ...rest]) => ({
      clusters: [first.name, ...rest.map(({ name }) => name)],
      pools: first.pools.map((pool, index): Alike => [pool, ...rest.flatMap(({ pools }) => pools[index] ?? [])]),
    }));
  const worst = (group: ClusterGroup): number => Math.min(...group.pools.map(([pool]) => urgency[pool.outcome]));
  return groups.sort((a, b) => worst(a) - worst(b) || b.clusters.length - a.clusters.length);
}

/** One figure where the pools agree, and otherwise its range. */
function range(pools: Alike, figure: (pool: PoolPlan) => number, format = number): string {
  const figures = pools.map(figure).sort((a, b) => a - b);
  const [least, most] = [figures[0], figures.at(-1)].map((value) => format(value ?? 0));
  return least === most ? `${least}` : `${least} to ${most}`;
}

/** Each way that a machine can be touched. A replacement is one created and one deleted. */
const actions: [count: (pool: PoolPlan) => number, done: string][] = [
  [(pool) => Math.min(pool.created, pool.deleted) - (pool.temporary ?? 0), "replaced"],
  [(pool) => pool.updatedInPlace - pool.updatedHarmlessly, "updated in place"],
  [(pool) => pool.updatedHarmlessly, "updated in place without disruption"],
  [(pool) => Math.max(0, pool.created - pool.deleted), "added"],
  [(pool) => Math.max(0, pool.deleted - pool.created), "removed"],
];

function actionsText(figure: (count: (pool: PoolPlan) => number) => string): string {
  const done = actions.map(([count, verb]) => [figure(count), verb]).filter(([amount]) => amount !== "0");
  return done
    .map(([amount, verb], index) => `${amount}${index > 0 ? "" : amount === "1" ? " machine" : " machines"} ${verb}`)
    .join(", ");
}

function whatHappens(pools: Alike): string {
  const done = actionsText((count) => range(pools, count));
  const { outcome } = pools[0];
  if (outcome === "blocked") return done ? `blocked after ${done}` : "blocked before any machine is done";
  if (outcome === "unknown") return done ? `outcome unknown; as far as is known, ${done}` : "outcome unknown";
  return done || "no machine is replaced or updated";
}

export function verdict(plan: Plan): string {
  const done = actionsText((count) => number(plan.pools.reduce((sum, pool) => sum + count(pool), 0)));
  const findings = (severity: string): number => plan.findings.filter((found) => found.severity === severity).length;
  const warnings = findings("warning") > 0 ? ` ${counted(findings("warning"), "warning")}.` : "";
  switch (plan.outcome) {
    case "unchanged":
      return `Unchanged: no machine is created, deleted or updated.${warnings}`;
    case "completes":
      return `Completes in about ${duration(plan.durationSeconds)}: ${done || "no machine is replaced or updated"}.${warnings}`;
    case "blocked":
      return `Blocked: the rollout ${done ? `stops with ${done}` : "will not finish"}. ${counted(findings("blocker"), "blocker")}.${warnings}`;
    case "unknown":
      return `Unknown: ${counted(findings("unknown"), "question")} could not be settled.${done ? ` As far as is known: ${done}.` : ""}${warnings}`;
  }
}

export function fleetPeaks(plan: Plan): string | undefined {
  const changed = plan.pools.filter((pool) => pool.outcome !== "unchanged");
  if (changed.length === 0) return undefined;
  const clusters = new Set(changed.map(clusterOf)).size;
  const reach = `${number(changed.length)} of ${counted(plan.pools.length, "pool")}${clusters > 1 ? `, in ${number(clusters)} clusters` : ""}`;
  const { peakExtraMachines, peakUnavailableMachines } = plan.fleet;
  return `Changes ${reach}. Fleet peak: ${counted(peakExtraMachines, "extra machine")}, ${number(peakUnavailableMachines)} unavailable.`;
}

const shown = (value: unknown): string =>
  value === null || value === undefined
    ? "(unset)"
    : clipped(typeof value === "string" && value ? value : JSON.stringify(value), 120);

function causeText(causes: Cause[]): string {
  const change = ({ from, to }: Cause): string =>
    from === "(hidden)" && to === from ? "changed (values hidden)" : `${shown(from)} → ${shown(to)}`;
  const changes = [...new Set(causes.map(change))];
  const others = changes.length > 1 ? ", with other values in other clusters" : "";
  const source = causes[0]?.source;
  return `${causes[0]?.path}: ${changes[0]}${others}${source ? ` (from ${source})` : ""}`;
}

const mostCauses = 10;

export function causesOf(pools: Alike): string[] {
  const { causes } = pools[0];
  const lines = causes.slice(0, mostCauses).map((_, i) => causeText(pools.flatMap((pool) => pool.causes[i] ?? [])));
  return causes.length > mostCauses ? [...lines, `and ${counted(causes.length - mostCauses, "more field")}`] : lines;
}

const isPacedByProvider = ([pool]: Alike): boolean => pool.kind === "MachinePool";

/** Labelled lines about a pool's budget, and how close the rollout comes to it. */
export function factsOf(pools: Alike): [label: string, text: string][] {
  const of = (field: keyof PoolPlan): string => range(pools, (pool) => Number(pool[field] ?? 0));
  if (isPacedByProvider(pools)) return [["Replicas", of("replicas")]];
  const some = (field: keyof PoolPlan): boolean => pools.some((pool) => pool[field]);
  const start = some("startSeconds") ? `, starting after ${range(pools, (pool) => pool.startSeconds, duration)}` : "";
  const facts: [string, string | false][] = [
    ["Budget", `replicas ${of("replicas")}, maxSurge ${of("maxSurge")}, maxUnavailable ${of("maxUnavailable")}`],
    ["Machines", `peak ${of("peakMachines")}, lowest availability ${of("minAvailable")}`],
    ["Temporary", some("temporary") && `${of("temporary")} created and removed again`],
    ["Addresses", some("peakAddresses") && `peak ${of("peakAddresses")} in the node subnet`],
    ["Evictions", some("evictions") && of("evictions")],
    ["Time", some("durationSeconds") && `${estimate(pools)}${start}`],
  ];
  return facts.filter((fact): fact is [string, string] => fact[1] !== false);
}

function estimate(pools: Alike): string {
  const time = range(pools, (pool) => pool.durationSeconds, duration);
  return pools[0].outcome === "blocked" ? `stuck after about ${time}` : `about ${time}`;
}

export const overviewHeader = ["Pool", "What happens", "Replicas", "Peak", "Lowest available", "Estimated time"];

export const overviewRow = (pools: Alike): string[] => [
  `${poolName(pools[0])}${pools.length > 1 ? ` and ${number(pools.length - 1)} alike` : ""}`,
  capitalized(whatHappens(pools)),
  range(pools, (pool) => pool.replicas),
  ...(isPacedByProvider(pools)
    ? ["unknown", "unknown", "unknown"]
    : [
        range(pools, (pool) => pool.peakMachines),
        range(pools, (pool) => pool.minAvailable),
        pools[0].outcome === "blocked" ? "never ends" : range(pools, (pool) => pool.durationSeconds, duration),
      ]),
];

export const groupTitle = ({ clusters }: ClusterGroup): string | undefined =>
  clusters.length > 1 ? `${number(clusters.length)} alike clusters: ${listed(clusters, 6)}` : undefined;

export const poolTitle = (pools: Alike): string =>
  pools.length > 1
    ? `${poolName(pools[0])} and ${number(pools.length - 1)} alike, each: ${whatHappens(pools)}`
    : `${poolName(pools[0])}: ${whatHappens(pools)}`;

export function unchangedPools(plan: Plan): string | undefined {
  const names = plan.pools.filter((pool) => pool.outcome === "unchanged").map(poolName);
  return names.length > 0 ? `${counted(names.length, "pool")} unchanged: ${listed(names)}.` : undefined;
}

export function assumptionsOf({ engine, assumptions, startsAt }: Plan): string {
  const settings = Object.entries(assumptions)
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => `${name}=${typeof value === "number" ? duration(value).replace(" ", "") : value}`);
  const start = startsAt ? ` Applied at ${startsAt}.` : "";
  return `Engine: ${engine}.${start} Times are estimates, from --assume ${settings.join(",")}.`;
}
