import type { LabelSelector, Labels, Pod } from "../api/kubernetes.ts";
import { byName, isDeleting, type KubeObject } from "../api/object.ts";
import { matchesSelector } from "../api/selector.ts";
import { daemonSetOf, isFinished, isMirror } from "./pod.ts";

/** What a drain reads of a MachineDrainRule. */
export interface DrainRule extends KubeObject {
  spec?: {
    drain?: { behavior?: string; order?: number };
    machines?: readonly { selector?: LabelSelector; clusterSelector?: LabelSelector }[];
    pods?: readonly { selector?: LabelSelector; namespaceSelector?: LabelSelector }[];
  };
}

export interface DrainContext {
  /** From `rulesForMachine`. */
  rules: readonly DrainRule[];
  daemonSetExists(namespace: string | undefined, name: string): boolean;
  /** Asked only when a rule selects on namespaces. */
  namespaceLabels(namespace: string): Labels | undefined;
  /** Set to the present time when the Node is unreachable: its kubelet will never confirm that a pod has stopped. */
  unreachableAt?: number;
}

export interface DrainBehavior {
  action: "skip" | "waitCompleted" | "evict";
  order: number;
}

export interface DrainBatch {
  /** Pods to ask the Eviction API about now. */
  evict: Pod[];
  /** Pods of this batch that are already leaving. */
  terminating: Pod[];
  /** Pods of this batch that have to end by themselves. */
  waitCompleted: Pod[];
  /** Pods of a higher order, whose turn has not come. */
  later: Pod[];
  skipped: Pod[];
  done: boolean;
  /** On an unreachable Node: when the next terminating pod stops counting. */
  recheckAt?: number;
}

const drainLabel = "cluster.x-k8s.io/drain";
const skip: DrainBehavior = { action: "skip", order: 0 };
const waitCompleted: DrainBehavior = { action: "waitCompleted", order: 0 };
const evict: DrainBehavior = { action: "evict", order: 0 };

/** In a rule, an absent selector or an empty list matches everything. */
const selects = (selector: LabelSelector | undefined, labels: Labels | undefined): boolean =>
  matchesSelector(selector ?? {}, labels);
const anyOf = <T>(entries: readonly T[] | undefined, test: (entry: T) => boolean): boolean =>
  !entries?.length || entries.some(test);

/** Those of a namespace's rules that apply to a Machine, in the order in which they are tried. */
export function rulesForMachine<R extends DrainRule>(
  rules: readonly R[],
  machineLabels: Labels | undefined,
  clusterLabels: Labels | undefined,
): R[] {
  return rules
    .filter(({ spec }) =>
      anyOf(
        spec?.machines,
        (one) => selects(one.selector, machineLabels) && selects(one.clusterSelector, clusterLabels),
      ),
    )
    .sort(byName);
}

export function drainBehavior(pod: Pod, context: DrainContext): DrainBehavior {
  const { namespace = "", labels } = pod.metadata;
  const daemonSet = daemonSetOf(pod);
  if (daemonSet && !isFinished(pod) && context.daemonSetExists(namespace, daemonSet)) return skip;
  if (isMirror(pod)) return skip;
  const asked = labels?.[drainLabel]?.toLowerCase().replace("-", "");
  if (asked === "skip") return skip;
  if (asked === "waitcompleted") return waitCompleted;
  const inNamespace = (selector: LabelSelector | undefined): boolean =>
    !selector ||
    matchesSelector(selector, { "kubernetes.io/metadata.name": namespace, ...context.namespaceLabels(namespace) });
  const drain = context.rules.find(({ spec }) =>
    anyOf(spec?.pods, (one) => selects(one.selector, labels) && inNamespace(one.namespaceSelector)),
  )?.spec?.drain;
  if (drain?.behavior === "Skip") return skip;
  if (drain?.behavior === "WaitCompleted") return waitCompleted;
  return drain?.order ? { action: "evict", order: drain.order } : evict;
}

/** What a drain does next with the pods of its Node. A lower order must be gone before a higher one starts. */
export function nextBatch(pods: Iterable<Pod>, context: DrainContext): DrainBatch {
  const batch: DrainBatch = { evict: [], terminating: [], waitCompleted: [], later: [], skipped: [], done: false };
  const remaining: [Pod, DrainBehavior][] = [];
  let lowest = Number.POSITIVE_INFINITY;
  for (const pod of pods) {
    const behavior = drainBehavior(pod, context);
    if (behavior.action === "skip") {
      batch.skipped.push(pod);
      continue;
    }
    if (context.unreachableAt !== undefined && pod.metadata.deletionTimestamp) {
      const ignoredFrom = Date.parse(pod.metadata.deletionTimestamp) + 1001;
      if (context.unreachableAt >= ignoredFrom) continue;
      batch.recheckAt = Math.min(batch.recheckAt ?? ignoredFrom, ignoredFrom);
    }
    remaining.push([pod, behavior]);
    lowest = Math.min(lowest, behavior.order);
  }
  for (const [pod, { action, order }] of remaining) {
    if (order > lowest) batch.later.push(pod);
    else if (isDeleting(pod)) batch.terminating.push(pod);
    else if (action === "waitCompleted") batch.waitCompleted.push(pod);
    else batch.evict.push(pod);
  }
  batch.done = remaining.length === 0;
  return batch;
}
