import { conditionOf, type Verdict, verdict } from "../../api/conditions.ts";
import { annotations, labels } from "../../api/keys.ts";
import { kinds } from "../../api/kinds.ts";
import { type ContractReference, hasAnnotation, isDeleting, type KubeObject } from "../../api/object.ts";
import type { Cluster } from "../../api/types.ts";
import type { Kube } from "../../kube/client.ts";

/** What a cluster's members need to know of it. Its counters are left out: they would wake every machine. */
export interface ClusterFacts {
  uid: string;
  labels: Record<string, string> | undefined;
  paused: boolean;
  deleting: boolean;
  infrastructureProvisioned: boolean;
  controlPlaneInitialized: boolean;
  controlPlaneRef: ContractReference | undefined;
  /** Since when its API server has been out of reach, if it is. */
  disconnectedSince: string | undefined;
}

/** How long what was last seen of a cluster is believed after it goes out of reach. */
export const disconnectedGrace = 5 * 60_000;

export function clusterFacts(cluster: Cluster | undefined): ClusterFacts | undefined {
  if (!cluster) return undefined;
  const probe = conditionOf(cluster, "RemoteConnectionProbe");
  return {
    uid: cluster.metadata.uid ?? "",
    labels: cluster.metadata.labels,
    paused: cluster.spec?.paused === true,
    deleting: isDeleting(cluster),
    infrastructureProvisioned: cluster.status?.initialization?.infrastructureProvisioned === true,
    controlPlaneInitialized: cluster.status?.initialization?.controlPlaneInitialized === true,
    controlPlaneRef: cluster.spec?.controlPlaneRef,
    disconnectedSince: probe?.status === "False" ? probe.lastTransitionTime : undefined,
  };
}

/** The other Cluster that has made this infrastructure or control plane its own, as a copied manifest would find. */
export function rivalFor({ metadata }: KubeObject, cluster: Cluster): string | undefined {
  const name = metadata.labels?.[labels.clusterName];
  const owns = metadata.ownerReferences?.some((owner) => owner.kind === cluster.kind && owner.name === name);
  return owns && name !== cluster.metadata.name ? name : undefined;
}

type Member = KubeObject & { spec: { clusterName: string } };

export const clusterOf = (kube: Kube, member: Member): ClusterFacts | undefined =>
  kube.select(kinds.Cluster, member.metadata.namespace, member.spec.clusterName, clusterFacts);

/** The `Paused` condition. While it is True, nothing may be done to the object, not even finishing its deletion. */
export function pausedVerdict(object: KubeObject, cluster: { paused: boolean } | undefined): Verdict {
  if (cluster?.paused) return verdict("Paused", true, "Paused", "Cluster spec.paused is set to true");
  if (!hasAnnotation(object, annotations.paused)) return verdict("Paused", false, "NotPaused");
  return verdict("Paused", true, "Paused", `${object.kind} has the ${annotations.paused} annotation`);
}

export const isPaused = (object: KubeObject, cluster: { paused: boolean } | undefined): boolean =>
  cluster?.paused === true || hasAnnotation(object, annotations.paused);
