import { equal } from "../api/json.ts";
import { k8s, type Pod, type PodDisruptionBudget } from "../api/kubernetes.ts";
import { keyOf } from "../api/object.ts";
import { ignoresBudgets } from "../disruption/eviction.ts";
import { daemonSetOf, isMirror } from "../disruption/pod.ts";
import { SelectorIndex } from "../disruption/selector-index.ts";
import type { Kube } from "../kube/client.ts";
import { everything } from "../kube/indexes.ts";
import type { Tally } from "../kube/store.ts";
import type { Demand, Disruptions } from "../rollout/pool/picker.ts";

/** A workload cluster's pods and disruption budgets, indexed for drains and for choosing what to drain. */

interface NodePods {
  pods: Map<string, Pod>;
  /** Kept until a pod or a selector changes. */
  demand?: { selectors: number; value: Demand };
}

const byNode: Tally<Pod, NodePods> = {
  index: (pod) => pod.spec?.nodeName,
  empty: () => ({ pods: new Map() }),
  update(state, before, after) {
    if (after) state.pods.set(keyOf(after), after);
    else if (before) state.pods.delete(keyOf(before));
    state.demand = undefined;
    return true;
  },
};

const bySelector: Tally<PodDisruptionBudget, { index: SelectorIndex<string>; version: number }> = {
  index: () => "",
  empty: () => ({ index: new SelectorIndex(), version: 0 }),
  update(state, before, after) {
    if (before && after && equal(before.spec?.selector, after.spec?.selector)) return false;
    if (after) state.index.set(keyOf(after), after.metadata.namespace, after.spec?.selector);
    else if (before) state.index.delete(keyOf(before));
    state.version++;
    return true;
  },
};

export const podsOn = (workload: Kube, node: string): Pod[] => [...workload.tally(k8s.Pod, byNode, node).pods.values()];

export function budgetsOf(workload: Kube, { metadata: { namespace = "", labels } }: Pod): PodDisruptionBudget[] {
  const keys = workload.tally(k8s.PodDisruptionBudget, bySelector, "").index.matching(namespace, labels);
  return keys.flatMap((key) => workload.get(k8s.PodDisruptionBudget, namespace, key.slice(namespace.length + 1)) ?? []);
}

/** Undefined for a cluster without budgets, where one machine is as good as another. */
export function observeDisruptions(workload: Kube): Pick<Disruptions, "demandOn" | "allowedBy"> | undefined {
  const budgets = workload.tally(k8s.PodDisruptionBudget, everything, "") as Map<string, PodDisruptionBudget>;
  if (budgets.size === 0) return undefined;
  const { index, version } = workload.tally(k8s.PodDisruptionBudget, bySelector, "");
  return {
    allowedBy: (key) => budgets.get(key)?.status?.disruptionsAllowed ?? 0,
    demandOn(node) {
      const state = workload.tally(k8s.Pod, byNode, node);
      if (state.demand?.selectors === version) return state.demand.value;
      const value = new Map<string, number>();
      for (const pod of state.pods.values()) {
        if (ignoresBudgets(pod) || isMirror(pod) || daemonSetOf(pod)) continue;
        const matching = index.matching(pod.metadata.namespace, pod.metadata.labels);
        // A pod under two budgets can never be evicted, which is what a budget that does not exist allows.
        const key = matching.length > 1 ? `overlap/${keyOf(pod)}` : matching[0];
        if (key) value.set(key, (value.get(key) ?? 0) + 1);
      }
      state.demand = { selectors: version, value };
      return value;
    },
  };
}
