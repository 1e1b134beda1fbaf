/** What decides where a pod may run, whatever other pods are there. */

import { conditionOf } from "../../api/conditions.ts";
import type { Node, NodeSelector, PodSpec, Taint, Toleration } from "../../api/kubernetes.ts";
import { labelValue, meetsRequirement } from "../../api/selector.ts";

export interface NodeFilter {
  /** The pod's `nodeSelector` and required node affinity. */
  affinity: NodeSelector[];
  /** Where its volumes can be used. */
  volumes: NodeSelector[];
  tolerations: Toleration[];
}

export const conditionTaints = {
  cordoned: "node.kubernetes.io/unschedulable",
  notReady: "node.kubernetes.io/not-ready",
  unreachable: "node.kubernetes.io/unreachable",
};

/** A hand-written Node often has no conditions, and stands for a healthy one. */
export const isNodeReady = (node: Node): boolean => (conditionOf(node, "Ready")?.status ?? "True") === "True";

/** A Node's taints, with those that Kubernetes adds for a cordon and for lost readiness. */
export function taintsOf(node: Node): Taint[] {
  const taints = [...(node.spec?.taints ?? [])];
  if (node.spec?.unschedulable) taints.unshift({ key: conditionTaints.cordoned, effect: "NoSchedule" });
  if (!isNodeReady(node)) {
    const key = conditionOf(node, "Ready")?.status === "False" ? conditionTaints.notReady : conditionTaints.unreachable;
    taints.unshift({ key, effect: "NoSchedule" }, { key, effect: "NoExecute" });
  }
  return taints;
}

export const tolerates = ({ key, operator, value, effect }: Toleration, taint: Taint): boolean =>
  (!effect || effect === taint.effect) &&
  (!key || key === taint.key) &&
  (operator === "Exists" || (value ?? "") === (taint.value ?? ""));

export const untolerated = (taints: readonly Taint[], tolerations: readonly Toleration[]): Taint[] =>
  taints.filter((taint) => !tolerations.some((toleration) => tolerates(toleration, taint)));

export const forbids = ({ effect }: Taint): boolean => effect !== "PreferNoSchedule";

export function nodeAffinityOf({ nodeSelector = {}, affinity }: PodSpec): NodeSelector[] {
  const matchExpressions = Object.entries(nodeSelector).map(([key, value]) => ({
    key,
    operator: "In",
    values: [value],
  }));
  const required = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  return [
    ...(matchExpressions.length > 0 ? [{ nodeSelectorTerms: [{ matchExpressions }] }] : []),
    ...(required ? [required] : []),
  ];
}

/** Every selector must match, by any one of its terms. An empty term matches nothing. */
export const selectsNode = (selectors: readonly NodeSelector[], { metadata }: Node): boolean =>
  selectors.every(({ nodeSelectorTerms = [] }) =>
    nodeSelectorTerms.some(
      ({ matchExpressions = [], matchFields = [] }) =>
        matchExpressions.length + matchFields.length > 0 &&
        matchExpressions.every((rule) => meetsRequirement(rule, labelValue(metadata.labels, rule.key))) &&
        matchFields.every((rule) => meetsRequirement(rule, metadata.name)),
    ),
  );

/** Why a pod may not run on a node. */
export interface Refusal {
  /** `room` passes when other pods leave, and `neighbours` when they move. */
  cause: "node" | "room" | "neighbours";
  /** Completes "nodes are ruled out by …". */
  text: string;
}

export function filterRefusal(filter: NodeFilter, node: Node, taints: readonly Taint[]): Refusal | undefined {
  if (!selectsNode(filter.affinity, node)) return { cause: "node", text: "its node selector or node affinity" };
  if (!selectsNode(filter.volumes, node)) return { cause: "node", text: "its volume's node affinity" };
  const taint = untolerated(taints, filter.tolerations).find(forbids);
  return (
    taint && { cause: "node", text: taint.key === conditionTaints.cordoned ? "a cordon" : `the taint ${taint.key}` }
  );
}
