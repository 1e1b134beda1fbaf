import { type Hold, isTrue } from "../../api/conditions.ts";
import { k8s, type Node } from "../../api/kubernetes.ts";
import type { Kube } from "../../kube/client.ts";
import type { Tally } from "../../kube/store.ts";
import type { Roster } from "../../rollout/pool/roster.ts";
import type { Revision } from "../../rollout/pool/view.ts";

interface ReadyNodes {
  names: Set<string>;
  /** The Nodes that have stopped being ready, in order. A long log is replaced by a new one. */
  lost: string[];
}

const longestLog = 1000;

const readyNodes: Tally<Node, ReadyNodes> = {
  index: () => "",
  empty: () => ({ names: new Set(), lost: [] }),
  update(state, before, after) {
    const name = (after ?? before)?.metadata.name ?? "";
    const wasReady = state.names.has(name);
    if (after && isTrue(after, "Ready")) state.names.add(name);
    else if (state.names.delete(name) && state.lost.push(name) > longestLog) state.lost = [];
    return !wasReady && state.names.has(name);
  },
};

/** How much of the log each roster has been held against, which spares a scan for every machine that is taken. */
const confirmed = new WeakMap<Roster, { log: string[]; upTo: number }>();

/**
 * A Machine's status trails its Node: by a write, or by as long as the manager was down, cut off or paused.
 * While one counts as available on a Node that is not ready, the budget is not known.
 */
export function doubtedAvailability(workload: Kube, revisions: readonly Revision[]): Hold | undefined {
  const { names, lost } = workload.tally(k8s.Node, readyNodes, "");
  for (const { machines } of revisions) {
    const known = confirmed.get(machines);
    const suspects = known?.log === lost ? lost.slice(known.upTo) : [...machines.servingOn.keys()];
    const doubted = machines.servingOn.get(
      suspects.find((node) => !names.has(node) && machines.servingOn.has(node)) ?? "",
    );
    if (doubted) {
      const message = `Waiting for Machine ${doubted.name}, which counts as available, but whose Node is not ready.`;
      return { reason: "AwaitingAvailability", message };
    }
    confirmed.set(machines, { log: lost, upTo: lost.length });
  }
  return undefined;
}
