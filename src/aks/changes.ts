import { type Edit, editsOf } from "./edits.ts";
import { clusterEffect, poolEffect } from "./effects.ts";
import type { Cluster, Estate, NodePool, Resource } from "./model.ts";

/** Pairs the two sides' clusters and pools, and says what is done to each. */

type Operation = "none" | "create" | "delete" | "upgrade" | "rotate" | "replace";

export interface PoolChange {
  /** As it will be or, if it is deleted, as it was. */
  pool: NodePool;
  before?: NodePool;
  /** `AKSNodePool/cluster/name`. */
  id: string;
  name: string;
  operation: Operation;
  edits: Edit[];
}

export interface ClusterChange {
  cluster: Cluster;
  before?: Cluster;
  name: string;
  isReplaced: boolean;
  edits: Edit[];
  pools: PoolChange[];
}

/** Pairs by the first of `likenesses` that finds a match. */
function paired<T>(before: T[], after: T[], likenesses: ((a: T, b: T) => boolean)[]): [T | undefined, T | undefined][] {
  const twins = new Map<T, T>();
  const left = new Set(before);
  for (const alike of likenesses) {
    for (const one of after) {
      const twin = twins.has(one) ? undefined : [...left].find((other) => alike(other, one));
      if (twin && left.delete(twin)) twins.set(one, twin);
    }
  }
  return [
    ...after.map((one): [T | undefined, T] => [twins.get(one), one]),
    ...[...left].map((one): [T, undefined] => [one, undefined]),
  ];
}

const hasEffect = (edits: readonly Edit[], effect: Edit["effect"]): boolean =>
  edits.some((edit) => edit.certain && edit.effect === effect);

/** To Terraform, a resource under a new address is another resource. */
export const isReaddressed = (before: Resource | undefined, after: Resource | undefined): boolean =>
  after?.format === "hcl" &&
  before !== undefined &&
  !after.formerly?.includes(before.address) &&
  before.format !== "azure" &&
  before.address !== after.address;

/** A Terraform plan has the last word on what is replaced. */
function isReplaced(before: Resource | undefined, after: Resource | undefined, edits: readonly Edit[]): boolean {
  if (!before || !after) return false;
  if (after.action) return after.action === "replace" || after.action === "create";
  return hasEffect(edits, "replace") || isReaddressed(before, after);
}

function operationOf(
  before: NodePool,
  after: NodePool,
  edits: Edit[],
  cluster: Pick<ClusterChange, "isReplaced" | "edits">,
): Operation {
  if (cluster.isReplaced || (!after.isDefault && isReplaced(before.resource, after.resource, edits))) return "replace";
  // The provider renames a default pool, by rotating it, only to recover from a rotation that failed.
  if (
    hasEffect(edits, "rotate") ||
    (after.isDefault && edits.some(({ attribute, certain }) => certain && attribute === "name"))
  )
    return "rotate";
  return hasEffect(edits, "upgrade") || hasEffect(cluster.edits, "upgrade") ? "upgrade" : "none";
}

function distinct(taken: Set<string>, name: string): string {
  let own = name;
  for (let copy = 2; taken.has(own); copy++) own = `${name}~${copy}`;
  taken.add(own);
  return own;
}

const alikePools: ((a: NodePool, b: NodePool) => boolean)[] = [
  (a, b) => a.resource.address === b.resource.address || (a.isDefault && b.isDefault),
  (a, b) => a.name === b.name,
];

/** With no `before`, every pool is upgraded. `removes` says that what `after` leaves out is destroyed. */
export function changesOf(before: Estate | undefined, after: Estate, removes: boolean): ClusterChange[] {
  const earlier = (before ?? after).clusters;
  const isLone = earlier.length === 1 && after.clusters.length === 1;
  const clusterNames = new Set<string>();
  return paired(earlier, after.clusters, [
    (a, b) => a.key === b.key,
    (a, b) =>
      a.name.toLowerCase() === b.name.toLowerCase() && ![a, b].every(({ key }) => key.startsWith("/subscriptions/")),
    (a, b) =>
      a.pools.some((one) => b.pools.some((other) => one.resource.address === other.resource.address)) &&
      (!a.resource || !b.resource),
    (a, b) => isLone && [a, b].some(({ resource, key }) => !resource && !key.startsWith("/")),
  ]).map(([was, is]): ClusterChange => {
    const cluster = (is?.resource || !was ? is : was) as Cluster;
    const name = distinct(clusterNames, cluster.name);
    const [from, to] = [was?.resource, is?.resource];
    const edits =
      from && to && !to.isData
        ? editsOf({ resource: from, values: from.values }, { resource: to, values: to.values }, clusterEffect)
        : [];
    const pairs = paired(was?.pools ?? [], is?.pools ?? [], alikePools).map(([old, now]) => ({
      old,
      now,
      edits: old && now && old !== now ? editsOf(old, now, (...edit) => poolEffect(now, ...edit)) : [],
    }));
    const ofDefault = pairs.find(({ now }) => now?.isDefault)?.edits ?? [];
    const whole = { edits, isReplaced: to?.format !== "azure" && isReplaced(from, to, [...edits, ...ofDefault]) };
    const poolNames = new Set<string>();
    const pools = pairs.map(({ old, now, edits }): PoolChange => {
      const pool = (now ?? old) as NodePool;
      const own = distinct(poolNames, pool.name);
      const gone = removes
        ? "delete"
        : whole.isReplaced
          ? "replace"
          : hasEffect(whole.edits, "upgrade")
            ? "upgrade"
            : "none";
      const operation = !before ? "upgrade" : !old ? "create" : !now ? gone : operationOf(old, now, edits, whole);
      return { pool, before: old, id: `AKSNodePool/${name}/${own}`, name: own, operation, edits };
    });
    return { cluster, before: was, name, ...whole, pools };
  });
}
