import { createHash } from "node:crypto";
import { labels } from "../../api/keys.ts";
import { kinds } from "../../api/kinds.ts";
import type { KubeObject } from "../../api/object.ts";
import { clusterKeyOf } from "../../kube/indexes.ts";
import type { Controller, Pass } from "../../kube/manager.ts";

/** The part of the management cluster that one manager looks after. */
export interface Shard {
  namespace?: string;
  watchFilter?: string;
}

/** Replicas of one shard share a lease, and no two shards do. */
export function leaseNameOf({ namespace, watchFilter }: Shard): string {
  // A label's value may hold characters that a name may not.
  const filter = watchFilter && `filter-${createHash("sha256").update(watchFilter).digest("hex").slice(0, 10)}`;
  return ["rollwright", namespace && `in-${namespace}`, filter].filter(Boolean).join(".");
}

const filterOf = (object: KubeObject | undefined): string | undefined => object?.metadata.labels?.[labels.watchFilter];

/** An object without the label goes with its Cluster, so that a template need not repeat it. */
export function isInShard(object: KubeObject, { kube }: Pick<Pass, "kube">, watchFilter: string): boolean {
  const { namespace } = object.metadata;
  const own = filterOf(object);
  if (own !== undefined) return own === watchFilter;
  // Every shard needs its extensions discovered, and discovering one twice does no harm.
  if (!namespace) return true;
  const cluster = clusterKeyOf(object)?.slice(namespace.length + 1);
  return cluster !== undefined && kube.select(kinds.Cluster, namespace, cluster, filterOf) === watchFilter;
}

export const confinedTo = (watchFilter: string, controller: Controller): Controller => ({
  ...controller,
  async reconcile(object, pass) {
    if (isInShard(object, pass, watchFilter)) await controller.reconcile(object, pass);
  },
});
