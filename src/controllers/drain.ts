import { conditionOf } from "../api/conditions.ts";
import { annotations } from "../api/keys.ts";
import { kinds } from "../api/kinds.ts";
import { k8s, type Node, type Pod } from "../api/kubernetes.ts";
import { type KubeObject, keyOf } from "../api/object.ts";
import type { Machine } from "../api/types.ts";
import { firstFew } from "../api/words.ts";
import { type DrainBatch, type DrainContext, nextBatch, rulesForMachine } from "../disruption/drain-order.ts";
import { evictionVerdict } from "../disruption/eviction.ts";
import type { Kube } from "../kube/client.ts";
import { byNamespace } from "../kube/indexes.ts";
import type { Pass } from "../kube/manager.ts";
import { clusterOf } from "./cluster/facts.ts";
import { budgetsOf, podsOn } from "./disruptions.ts";

/** Whoever cordons a Node records it, and is the only one to uncordon it. */
export type Cordoner = "manager" | "updater";

export const cordonerOf = (node: Node): string | undefined => node.metadata.annotations?.[annotations.cordonedBy];

/** A Node that someone else has cordoned stays theirs. */
async function cordon(workload: Kube, node: Node, by: Cordoner): Promise<Node> {
  if (node.spec?.unschedulable) return node;
  return workload.patch(node, {
    metadata: { annotations: { [annotations.cordonedBy]: by } },
    spec: { unschedulable: true },
  });
}

export async function uncordon(workload: Kube, node: Node, by: Cordoner): Promise<Node> {
  if (cordonerOf(node) !== by) return node;
  return workload.patch(node, {
    metadata: { annotations: { [annotations.cordonedBy]: null } },
    spec: { unschedulable: null },
  });
}

export const isUnreachable = (node: Node): boolean => conditionOf(node, "Ready")?.status === "Unknown";

const exists = (object: KubeObject | undefined): boolean => object !== undefined;
const labelsOf = (object: KubeObject | undefined): Record<string, string> | undefined => object?.metadata.labels;

export interface Drain {
  workload: Kube;
  machine: Machine;
  node: Node;
  by: Cordoner;
  /** For predicting a system that polls: the drain advances only this often, counted from `since`. */
  cadence?: { seconds: number; since: number };
}

export function drainContext(pass: Pass, { workload, machine, node }: Omit<Drain, "by">): DrainContext {
  const { namespace = "", labels } = machine.metadata;
  const rules = pass.kube.list(kinds.MachineDrainRule, byNamespace, namespace);
  return {
    rules: rules.length === 0 ? rules : rulesForMachine(rules, labels, clusterOf(pass.kube, machine)?.labels),
    daemonSetExists: (podNamespace, name) => workload.select(k8s.DaemonSet, podNamespace, name, exists),
    namespaceLabels: (name) => workload.select(k8s.Namespace, undefined, name, labelsOf),
    unreachableAt: isUnreachable(node) ? pass.now : undefined,
  };
}

/** When to ask again after a refusal that no budget explains, such as a webhook's. */
const retryDelay = 5000;

/**
 * Cordons the Node and evicts the pods that may leave now. Returns what the drain still waits for, or
 * undefined once it is complete. It never waits itself: the pass runs again when a pod leaves or a budget opens.
 */
export async function drainStep(pass: Pass, drain: Drain): Promise<string | undefined> {
  const { workload, node, cadence } = drain;
  const nodeName = node.metadata.name;
  await cordon(workload, node, drain.by);
  const context = drainContext(pass, drain);
  let batch = nextBatch(podsOn(workload, nodeName), context);

  const early = cadence?.seconds ? (pass.now - cadence.since) % (cadence.seconds * 1000) : 0;
  if (cadence && early > 0) {
    const refusals = predictRefusals(workload, batch.evict);
    // A check that can do nothing is not waited for, or a stuck drain would never come to rest.
    if (batch.done || batch.recheckAt || refusals.includes(undefined))
      pass.wakeAt(pass.now - early + cadence.seconds * 1000);
    return describe(batch, listRefusals(batch.evict, refusals)) || "Waiting for the next check";
  }
  if (batch.done) {
    // The cache may not show a pod that was bound just before the cordon, and that pod has a budget too.
    batch = nextBatch(await workload.api.list(k8s.Pod, { nodeName }), context);
    if (batch.done) return undefined;
    pass.wakeAt(pass.now + 1000);
  }
  if (batch.recheckAt) pass.wakeAt(batch.recheckAt);
  return describe(batch, await evictAllowed(pass, workload, batch.evict, context.unreachableAt !== undefined));
}

/** For each pod, why its budget would refuse to let it go, after those before it have gone. */
function predictRefusals(workload: Kube, pods: readonly Pod[]): (string | undefined)[] {
  const spent = new Map<string, number>();
  return pods.map((pod) => {
    const budgets = budgetsOf(workload, pod);
    const { code, message, spends } = evictionVerdict(pod, budgets);
    const [budget] = budgets;
    if (code === 500)
      return `${message} They are ${budgets
        .map(({ metadata }) => metadata.name)
        .sort()
        .join(" and ")}.`;
    if (code !== 201) return message;
    if (!spends || !budget) return undefined;
    const count = (spent.get(keyOf(budget)) ?? 0) + 1;
    spent.set(keyOf(budget), count);
    return count > (budget.status?.disruptionsAllowed ?? 0)
      ? `The disruption budget ${budget.metadata.name} is spent`
      : undefined;
  });
}

const listRefusals = (pods: readonly Pod[], refusals: readonly (string | undefined)[]): string[] =>
  pods.flatMap((pod, at) => (refusals[at] === undefined ? [] : `Pod ${keyOf(pod)}: ${refusals[at]}`)).sort();

/** Evicts the pods whose budgets allow it, and returns why each of the others stays. */
async function evictAllowed(pass: Pass, workload: Kube, pods: readonly Pod[], unreachable: boolean): Promise<string[]> {
  // Every budget is read before the first eviction is sent, so that a cache that is not ready aborts nothing halfway.
  const predicted = predictRefusals(workload, pods);
  const refusals = await Promise.all(
    pods.map(async (pod, at) => {
      if (predicted[at] !== undefined) return predicted[at];
      const { code, message } = await workload.api.evict(pod, unreachable ? { gracePeriodSeconds: 1 } : undefined);
      if (code === 201 || code === 404 || code === 409) return undefined;
      pass.checkAt(pass.now + retryDelay);
      return message;
    }),
  );
  return listRefusals(pods, refusals);
}

const mostListed = 3;

function describe({ evict, terminating, waitCompleted, later }: DrainBatch, refusals: readonly string[]): string {
  const lines = refusals.slice(0, mostListed);
  if (refusals.length > mostListed) lines.push(`${refusals.length - mostListed} more pods cannot be evicted yet`);
  const list = (pods: readonly Pod[], state: string): void => {
    if (pods.length > 0) lines.push(`${state}: ${firstFew(pods.map(keyOf).sort(), mostListed)}`);
  };
  list(refusals.length === 0 ? [...evict, ...terminating] : terminating, "Pods to stop");
  list(waitCompleted, "Pods to complete");
  if (later.length > 0) lines.push(`${later.length} pods of a later drain order`);
  return lines.map((line) => `* ${line}`).join("\n");
}
