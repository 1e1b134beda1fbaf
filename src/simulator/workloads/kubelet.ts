import { conditionOf } from "../../api/conditions.ts";
import { k8s, type Node, type Pod } from "../../api/kubernetes.ts";
import { timestamp } from "../../api/object.ts";
import { isNodeReady } from "../../disruption/fit/node-filter.ts";
import { isFinished, isMirror, isPodReady } from "../../disruption/pod.ts";
import type { Controller } from "../../kube/manager.ts";
import { type PodTimes, runningStatus, secondsToStop } from "./lifecycle.ts";

export interface KubeletOptions extends PodTimes {
  /** Whether no real kubelet runs this Node. */
  isSimulated(node: Node): boolean;
}

/** What `kubectl get pods` reads. */
function started({ spec }: Pod, now: number): Pod["status"] {
  const startTime = timestamp(now);
  const state = { running: { startedAt: startTime } };
  const running = { imageID: "", restartCount: 0, ready: true, started: true, state };
  return { startTime, containerStatuses: spec?.containers?.map(({ name, image }) => ({ name, image, ...running })) };
}

/** Stands in for the kubelets of simulated nodes on a real API server. */
export function kubeletController(options: KubeletOptions): Controller<Pod> {
  const isWorking = (node: Node | undefined): boolean => !!node && options.isSimulated(node) && isNodeReady(node);
  return {
    name: "kubelet",
    kind: k8s.Pod,
    async reconcile(pod, pass) {
      const { kube, now } = pass;
      const { deletionTimestamp, deletionGracePeriodSeconds = 0, creationTimestamp = "" } = pod.metadata;
      if (!pod.spec?.nodeName || !kube.select(k8s.Node, undefined, pod.spec.nodeName, isWorking)) return;
      if (deletionTimestamp) {
        // The API server removes a pod in two writes, and may die between them. Only a finalizer is worth waiting for.
        if (deletionGracePeriodSeconds === 0 && pod.metadata.finalizers?.length) return;
        const stopsAt =
          Date.parse(deletionTimestamp) + (secondsToStop(pod, options) - deletionGracePeriodSeconds) * 1000;
        if (now < stopsAt) pass.wakeAt(stopsAt);
        else await kube.delete(pod, { gracePeriodSeconds: 0 });
      } else if (!isFinished(pod) && !isMirror(pod) && !isPodReady(pod)) {
        const since = conditionOf(pod, "PodScheduled")?.lastTransitionTime ?? creationTimestamp;
        const startsAt = Date.parse(since) + options.podStart * 1000;
        if (now < startsAt) pass.wakeAt(startsAt);
        else await kube.setStatus(pod, { ...runningStatus(pod, true, now), ...started(pod, now) });
      }
    },
  };
}
