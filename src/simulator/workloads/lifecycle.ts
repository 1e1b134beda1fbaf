/** What a kubelet and the node controller do to a pod, and when. Durations are in seconds. */

import type { Pod, Taint } from "../../api/kubernetes.ts";
import { timestamp } from "../../api/object.ts";
import { conditionTaints, tolerates } from "../../disruption/fit/node-filter.ts";

export interface PodTimes {
  podStart: number;
  podStop: number;
}

/** The status of a pod whose containers run. */
export function runningStatus({ status }: Pod, ready: boolean, now: number): Pod["status"] {
  const others = status?.conditions?.filter(({ type }) => type !== "Ready") ?? [];
  const condition = { type: "Ready", status: ready ? "True" : "False", lastTransitionTime: timestamp(now) } as const;
  return { ...status, phase: "Running", conditions: [...others, condition] };
}

/** A pod that is still busy when its grace period ends is killed. */
export const secondsToStop = ({ metadata }: Pod, { podStop }: PodTimes): number =>
  Math.min(podStop, metadata.deletionGracePeriodSeconds ?? podStop);

/** What admission gives every pod that says nothing about a failed node. */
const defaultTolerationSeconds = 300;

/** How long NoExecute taints let a pod stay. */
export function secondsTolerated({ spec }: Pod, taints: readonly Taint[]): number {
  const limits = taints.flatMap((taint) => {
    if (taint.effect !== "NoExecute") return [];
    const toleration = spec?.tolerations?.find((one) => tolerates(one, taint));
    if (toleration) return toleration.tolerationSeconds ?? [];
    return taint.key === conditionTaints.notReady || taint.key === conditionTaints.unreachable
      ? defaultTolerationSeconds
      : 0;
  });
  return Math.min(...limits);
}
