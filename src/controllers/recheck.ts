import { labels } from "../api/keys.ts";
import { kinds } from "../api/kinds.ts";
import type { Pass } from "../kube/manager.ts";
import type { Api } from "../kube/port.ts";
import { NotReady, Topic } from "../kube/topic.ts";

/** How old the view of a cluster's Machines may be when one of them is taken out of service. */
export const machineViewAge = 1000;

/** The end of the list that is under way. */
const openLists = new WeakMap<Api, Topic>();

/**
 * Call before taking a machine: a watch that lags hides a deletion by someone else, and the budget would be spent
 * twice. Returns a list that is under way, unless the watch is known to be current.
 *
 * A list may cost the server every Machine in the namespace, which makes a busy one's watch lag further. So the
 * pass is put off while the watch may yet prove itself, and while an earlier list is unanswered.
 */
export function recheckMachines(pass: Pass, namespace: string, cluster: string): Promise<void> | undefined {
  const { kube, now } = pass;
  if (kube.isCurrentAt(kinds.Machine, now - machineViewAge)) return undefined;
  const echoDue = (kube.awaitedEchoOf(kinds.Machine) ?? Number.NEGATIVE_INFINITY) + machineViewAge;
  const earlier = openLists.get(kube.api);
  if (earlier) pass.follow(earlier);
  else if (echoDue > now) pass.wakeAt(echoDue);
  if (earlier || echoDue > now) throw new NotReady("the Machines are not yet known to be current");

  const answered = new Topic();
  openLists.set(kube.api, answered);
  return kube.catchUp(kinds.Machine, { namespace, hasLabel: labels.clusterName, labelValue: cluster }).finally(() => {
    openLists.delete(kube.api);
    answered.changed();
  });
}
