import { labels } from "../api/keys.ts";
import { kinds } from "../api/kinds.ts";
import type { Pass } from "../kube/manager.ts";

/** How old the view of a cluster's Machines may be when one of them is taken out of service. */
export const machineViewAge = 1000;

/**
 * Call before taking a machine: a watch that lags hides a deletion by someone else, and the budget would be spent
 * twice. Returns a list that is under way, and gives whether it found news, unless the watch is known to be current.
 */
export function recheckMachines({ kube, now }: Pass, namespace: string, cluster: string): Promise<boolean> | undefined {
  if (kube.isCurrentAt(kinds.Machine, now - machineViewAge)) return undefined;
  return kube.catchUp(kinds.Machine, { namespace, hasLabel: labels.clusterName, labelValue: cluster });
}
