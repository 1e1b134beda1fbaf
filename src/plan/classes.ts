/** Finds the clusters that are built from classes, and their classes. */
import { kinds } from "../api/kinds.ts";
import type { Cluster, ClusterClass } from "../api/types.ts";
import { isManaged, type ManagedCluster } from "../topology/members.ts";
import { classKeyOf } from "../topology/parts.ts";
import type { ObjectSet } from "./object-set.ts";

export const managedIn = (side: ObjectSet): ManagedCluster[] => side.all(kinds.Cluster).filter(isManaged);

export function classIn(side: ObjectSet, cluster: Cluster | undefined): ClusterClass | undefined {
  if (!cluster || !isManaged(cluster)) return undefined;
  const { namespace, name } = classKeyOf(cluster);
  return side.get(kinds.ClusterClass, namespace, name);
}
