import { isTrue } from "../api/conditions.ts";
import type { Pod } from "../api/kubernetes.ts";
import { controllerOf, groupOf, isDeleting } from "../api/object.ts";

const mirrorAnnotation = "kubernetes.io/config.mirror";

export const isPodReady = (pod: Pod): boolean => isTrue(pod, "Ready");

/** Whether a budget counts it as healthy. */
export const isHealthy = (pod: Pod): boolean => !isDeleting(pod) && isPodReady(pod);

export const isFinished = ({ status }: Pod): boolean => status?.phase === "Succeeded" || status?.phase === "Failed";

/** Cluster API's in-memory provider makes kubeadm's static pods with no annotation, and cannot evict them. */
const isKubeadmStatic = ({ metadata: { namespace, name, labels, ownerReferences }, spec }: Pod): boolean =>
  namespace === "kube-system" &&
  labels?.tier === "control-plane" &&
  name === `${labels.component}-${spec?.nodeName}` &&
  !ownerReferences?.length;

export const isMirror = (pod: Pod): boolean =>
  pod.metadata.annotations?.[mirrorAnnotation] !== undefined || isKubeadmStatic(pod);

/** The name of the DaemonSet that controls the pod. */
export function daemonSetOf(pod: Pod): string | undefined {
  const owner = controllerOf(pod);
  return owner?.kind === "DaemonSet" && groupOf(owner.apiVersion) === "apps" ? owner.name : undefined;
}

/** Only what drains and the choice of the next machine read, since a manager caches every pod of every cluster. */
export function trimPod({ apiVersion, kind, metadata, spec, status }: Pod): Pod {
  const { name, namespace, uid, resourceVersion, labels, ownerReferences, deletionTimestamp } = metadata;
  const mirror = metadata.annotations?.[mirrorAnnotation];
  return {
    apiVersion,
    kind,
    metadata: {
      name,
      namespace,
      uid,
      resourceVersion,
      labels,
      annotations: mirror === undefined ? undefined : { [mirrorAnnotation]: mirror },
      ownerReferences,
      deletionTimestamp,
      deletionGracePeriodSeconds: metadata.deletionGracePeriodSeconds,
      finalizers: metadata.finalizers,
    },
    spec: {
      nodeName: spec?.nodeName,
      volumes: spec?.volumes?.filter((volume) => volume.persistentVolumeClaim || volume.ephemeral),
    },
    status: {
      phase: status?.phase,
      conditions: status?.conditions?.filter(({ type }) => type === "Ready"),
    },
  };
}
