/** What there is to say about pods that have to move. */

import { idOf, keyOf } from "../../api/object.ts";
import { capitalized, listed } from "../../api/words.ts";
import type { Misfit } from "../fit/scheduler.ts";
import type { Tenant } from "../ledger.ts";
import { idsOf, type Obstacle, type Pods, podsText } from "./obstacle.ts";

type Severity = Obstacle["severity"];

function about(
  pods: Pods,
  severity: Severity,
  code: string,
  permanent: boolean,
  message: string,
  fix: string,
): Obstacle {
  return { severity, code, permanent, message: capitalized(message), fix, objects: idsOf(pods) };
}

const ruledOut = ({ refusals }: Misfit): string =>
  refusals.length > 0 ? `nodes are ruled out by ${listed(refusals.map(({ text }) => text))}` : "there is no other node";

function roomFix({ refusals }: Misfit): string {
  const causes = new Set(refusals.map(({ cause }) => cause));
  if (causes.has("room")) return "Add a node before the drain, as a surge does, or lower what the pod asks for.";
  if (causes.has("neighbours"))
    return "Add a node that meets the rule before the drain, or make the rule a preference.";
  return "Add a node that the pod and its volumes can use before the drain, or loosen its constraints.";
}

/** What decides where the pod's replacement goes, and is not modelled. */
export function unmodelledFor({ demand, owner }: Tenant): string[] {
  // A running pod has lost the gates that it was born with, and does not say who chose its node.
  const { schedulingGates, nodeName } = owner?.object?.spec?.template?.spec ?? {};
  if (nodeName) return [...demand.unmodelled, "the nodeName in its template"];
  return schedulingGates?.length ? [...new Set([...demand.unmodelled, "scheduling gates"])] : demand.unmodelled;
}

export const placementUnknown = (pods: Pods, factors: readonly string[]): Obstacle =>
  about(
    pods,
    "unknown",
    "PlacementUnknown",
    false,
    `Where ${podsText(pods)} can go depends on ${listed(factors)}, which Rollwright does not model.`,
    "Check by other means that a replacement can start on another node.",
  );

/** `stalls` says that their budget runs out before they have all left. */
export function fitsNowhere(pods: Pods, misfit: Misfit, stalls: boolean): Obstacle {
  if (misfit.mayPreempt) return placementUnknown(pods, ["the preemption of pods with a lower priority"]);
  const budget = stalls ? pods[0].ledgers[0]?.budget : undefined;
  const effect = budget
    ? `A replacement stays Pending, and PodDisruptionBudget ${keyOf(budget)} then refuses further evictions.`
    : "A replacement stays Pending.";
  const message = `No other node can take ${podsText(pods)}: ${ruledOut(misfit)}. ${effect}`;
  const isPinned = pods[0].demand.filter.volumes.length > 0 && misfit.refusals.every(({ cause }) => cause === "node");
  const finding = about(pods, budget ? "blocker" : "warning", "PodFitsNowhere", isPinned, message, roomFix(misfit));
  return budget ? { ...finding, objects: [idOf(budget), ...finding.objects] } : finding;
}

/** Pods that never start are on no node, so nothing shows what their budget would do to a drain. */
export const neverPlaced = (pods: Pods, misfit: Misfit): Obstacle =>
  about(
    pods,
    pods.some(({ ledgers }) => ledgers.length > 0) ? "unknown" : "warning",
    "PodNeverPlaced",
    false,
    `No node can take ${podsText(pods)} even before any drain: ${ruledOut(misfit)}.`,
    "Give the nodes' real labels and sizes, or use a dump of the running cluster.",
  );

export const volumeUnknown = (pods: Pods, severity: Severity): Obstacle =>
  about(
    pods,
    severity,
    "VolumeUnknown",
    false,
    `A volume may tie ${podsText(pods)} to one node or zone, but the input has no PersistentVolume for the claim ${pods[0].demand.unknownClaims[0]}.`,
    "Add the PersistentVolumes and their claims to the input.",
  );

export const ownerless = (pods: Pods): Obstacle =>
  about(
    pods,
    "warning",
    "OwnerlessPods",
    true,
    `Nothing will recreate ${podsText(pods)} after an eviction, and \`kubectl drain\` refuses to start without \`--force\`.`,
    "Run them from a Deployment, StatefulSet or Job, or move them by hand first.",
  );

/** Evicting these closes their budget for good, with more of its pods still on the node. */
export function notReplaced(pods: Pods): Obstacle {
  const budgets = pods[0].ledgers.map(({ budget }) => budget);
  const message = `No healthy pod will replace ${podsText(pods)}, so PodDisruptionBudget ${listed(budgets.map(keyOf))} closes before the node is empty.`;
  const finding = about(
    pods,
    "blocker",
    "PodsNotReplaced",
    true,
    message,
    "Give the pods an owner, or relax the budget.",
  );
  return { ...finding, objects: [...budgets.map(idOf), ...finding.objects] };
}

/** A StatefulSet will not recreate these while `first` is not Ready, and their budget runs out. */
export const behindUnreadyPod = (pods: Pods, first: Tenant): Obstacle =>
  about(
    [first, ...pods],
    "blocker",
    "StatefulSetStalled",
    false,
    `While ${keyOf(first.pod)} is not Ready, nothing recreates ${podsText(pods)} after an eviction, so the budget runs out.`,
    `Get ${keyOf(first.pod)} Ready first.`,
  );

export function emptyDirData(pods: Pods): Obstacle {
  const volumes = pods[0].pod.spec?.volumes?.flatMap(({ name, emptyDir }) => (emptyDir ? name : [])) ?? [];
  return about(
    pods,
    "warning",
    "EmptyDirData",
    true,
    `A drain deletes what is in the emptyDir ${listed(volumes)} of ${podsText(pods)}, and \`kubectl drain\` refuses to start without \`--delete-emptydir-data\`.`,
    "Move data that must last to a PersistentVolume.",
  );
}

/** A Job's own finalizer goes as soon as the pod has stopped. */
export const holdingFinalizers = ({ pod }: Tenant): string[] =>
  pod.metadata.finalizers?.filter((finalizer) => finalizer !== "batch.kubernetes.io/job-tracking") ?? [];

export const heldByFinalizer = (pods: Pods): Obstacle =>
  about(
    pods,
    "unknown",
    "PodHeldByFinalizer",
    false,
    `A drain waits for the terminating ${podsText(pods)}, which the finalizer ${listed(holdingFinalizers(pods[0]))} holds.`,
    "If it stays, repair the controller that owns the finalizer.",
  );

export const awaitsCompletion = (pods: Pods): Obstacle =>
  about(
    pods,
    "unknown",
    "PodAwaitsCompletion",
    false,
    `The drain waits for ${podsText(pods)} to complete and be removed, and nothing says when that will be.`,
    "Wait for the work to end, or set a drain timeout.",
  );

export const nodeNotReady = (node: string, pods: Pods, severity: Severity): Obstacle => ({
  severity,
  code: "NodeNotReady",
  permanent: false,
  message: `Node ${node} is not Ready, so its kubelet cannot confirm that ${podsText(pods)} stopped, and a drain may wait for ever.`,
  fix: "Repair or delete the Node, or drain with `--skip-wait-for-delete-timeout`.",
  objects: [`Node/${node}`, ...idsOf(pods)],
});
