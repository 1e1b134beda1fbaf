import { type Hold, isTrue } from "../../api/conditions.ts";
import { k8s, type Node } from "../../api/kubernetes.ts";
import type { Kube } from "../../kube/client.ts";
import type { Tally } from "../../kube/store.ts";
import { type Roster, standings } from "../../rollout/pool/roster.ts";
import type { Revision } from "../../rollout/pool/view.ts";
import { cordonerOf } from "../drain.ts";

interface ReadyNodes {
  names: Set<string>;
  /** Replaced each time that a Node is lost in service. A rollout cordons its own first, so they do not count. */
  era: object;
}

const readyNodes: Tally<Node, ReadyNodes> = {
  index: () => "",
  empty: () => ({ names: new Set(), era: {} }),
  update(state, before, after) {
    const name = (after ?? before)?.metadata.name ?? "";
    const wasReady = state.names.has(name);
    if (after && isTrue(after, "Ready")) state.names.add(name);
    else if (state.names.delete(name) && !(before && cordonerOf(before))) state.era = {};
    return !wasReady && state.names.has(name);
  },
};

/** When each roster last agreed with the Nodes, which spares a scan for every machine that is taken. */
const confirmedIn = new WeakMap<Roster, object>();

/**
 * A Machine's status trails its Node: by a write, or by as long as the manager was down, cut off or paused.
 * While one counts as available on a Node that is not ready, the budget is not known.
 */
export function doubtedAvailability(workload: Kube, revisions: readonly Revision[]): Hold | undefined {
  const { names, era } = workload.tally(k8s.Node, readyNodes, "");
  for (const { machines } of revisions) {
    if (confirmedIn.get(machines) === era) continue;
    const doubted = standings
      .flatMap((standing) => machines.in(standing))
      .find(({ serving, node }) => serving && node !== undefined && !names.has(node));
    if (doubted) {
      const message = `Waiting for Machine ${doubted.name}, which counts as available, but whose Node is not ready.`;
      return { reason: "AwaitingAvailability", message };
    }
    confirmedIn.set(machines, era);
  }
  return undefined;
}
