import { labels } from "../../api/keys.ts";
import { k8s, type Node } from "../../api/kubernetes.ts";
import type { Kind, KubeObject } from "../../api/object.ts";
import { trimPod } from "../../disruption/pod.ts";
import type { CachePolicy } from "../cache.ts";

/**
 * Keeps only what each manager applied, which is all that `isApplied` needs: without the other owners it errs
 * towards applying, and after that one write the field is no longer ours.
 */
function trimOwnership<T extends KubeObject>(object: T): T {
  const managedFields = object.metadata.managedFields
    ?.filter(({ operation, subresource }) => operation === "Apply" && !subresource)
    .map(({ manager, operation, fieldsV1 }) => ({ manager, operation, fieldsV1 }));
  if (!managedFields) return object;
  return {
    ...object,
    metadata: { ...object.metadata, managedFields: managedFields.length ? managedFields : undefined },
  };
}

function trimNode(node: Node): Node {
  const { addresses, allocatable, capacity, conditions, nodeInfo, volumesAttached } = node.status ?? {};
  return {
    ...trimOwnership(node),
    status: { addresses, allocatable, capacity, conditions, nodeInfo, volumesAttached },
  };
}

const holdsData = (kind: Kind): boolean => kind === k8s.Secret || kind === k8s.ConfigMap;

export const managementPolicy =
  (namespace?: string) =>
  (kind: Kind): CachePolicy => ({
    namespace,
    hasLabel: holdsData(kind) ? labels.clusterName : undefined,
    trim: trimOwnership,
  });

export function workloadPolicy(kind: Kind): CachePolicy {
  if (kind === k8s.Pod) return { trim: trimPod };
  if (kind === k8s.Node) return { trim: trimNode };
  // Only kubeadm's are our business, and the tenants' could fill our memory.
  return { namespace: holdsData(kind) ? "kube-system" : undefined, trim: trimOwnership };
}
