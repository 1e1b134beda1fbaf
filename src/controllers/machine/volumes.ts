import { k8s, type Node, type PersistentVolume, type Pod, type VolumeAttachment } from "../../api/kubernetes.ts";
import { keyFor } from "../../api/object.ts";
import type { Kube } from "../../kube/client.ts";
import { membersBy } from "../../kube/store.ts";

const attachmentsByNode = membersBy<VolumeAttachment>((attachment) => attachment.spec?.nodeName);

/** As a Node's status names it. */
const byAttachedName = membersBy<PersistentVolume>(
  ({ spec }) => spec?.csi && `kubernetes.io/csi/${spec.csi.driver}^${spec.csi.volumeHandle}`,
);

function claimsOf({ metadata, spec }: Pod): string[] {
  return (spec?.volumes ?? []).flatMap(({ name, ephemeral, persistentVolumeClaim }) => {
    const claim = ephemeral ? `${metadata.name}-${name}` : persistentVolumeClaim?.claimName;
    return claim ? [keyFor(metadata.namespace, claim)] : [];
  });
}

/** The volumes still attached to a Node, less those of the pods that its drain left alone. */
export function attachedVolumes(workload: Kube, node: Node, skippedPods: () => readonly Pod[]): string[] {
  const inStatus = (node.status?.volumesAttached ?? []).map(({ name }) => name);
  const attached = workload
    .list(k8s.VolumeAttachment, attachmentsByNode, node.metadata.name)
    .flatMap(({ spec, status }) => (status?.attached && spec?.source?.persistentVolumeName) || []);
  if (inStatus.length + attached.length === 0) return [];

  const staying = new Set(skippedPods().flatMap(claimsOf));
  const volumes = [
    ...inStatus.map((name) => ({ name, volume: workload.list(k8s.PersistentVolume, byAttachedName, name)[0] })),
    ...attached.map((name) => ({ name, volume: workload.get(k8s.PersistentVolume, undefined, name) })),
  ];
  const leaving = volumes.filter(({ volume }) => {
    const claim = volume?.spec?.claimRef;
    return !staying.has(keyFor(claim?.namespace, claim?.name ?? ""));
  });
  return [...new Set(leaving.map(({ name, volume }) => volume?.metadata.name ?? name))].sort();
}
