import { labels } from "../api/keys.ts";
import { kinds } from "../api/kinds.ts";
import { controllerOf, controllerReferenceTo, idOf, type KubeObject, type OwnerReference } from "../api/object.ts";
import type { Kube } from "../kube/client.ts";

export const clusterReference = (name: string, uid: string): OwnerReference => ({
  apiVersion: kinds.Cluster.apiVersion,
  kind: kinds.Cluster.kind,
  name,
  uid,
});

/** The object's owners with this one among them. A reference to an earlier object of the same name gives way. */
export function ownersWith(object: KubeObject, owner: OwnerReference): OwnerReference[] {
  const owners = object.metadata.ownerReferences ?? [];
  if (owners.some((other) => other.uid === owner.uid && (other.controller || !owner.controller))) return owners;
  const givesWay = (other: OwnerReference): boolean =>
    (other.kind === owner.kind && other.name === owner.name) ||
    (owner.controller === true && other.controller === true);
  return [...owners.filter((other) => !givesWay(other)), owner];
}

/** Labels an object with its cluster and gives it an owner, which is what providers wait for. */
export async function adopt<T extends KubeObject>(
  kube: Kube,
  object: T,
  owner: OwnerReference,
  cluster: string,
): Promise<T> {
  const ownerReferences = ownersWith(object, owner);
  const { metadata } = object;
  if (ownerReferences === metadata.ownerReferences && metadata.labels?.[labels.clusterName] === cluster) return object;
  return kube.patch(object, { metadata: { ownerReferences, labels: { [labels.clusterName]: cluster } } });
}

/** Whether something of the holder's kind, other than the holder, controls the object. */
export function belongsToAnother(object: KubeObject, holder: KubeObject): boolean {
  const controller = controllerOf(object);
  return controller?.kind === holder.kind && controller.name !== holder.metadata.name;
}

/** Makes the holder the controller of an object that it refers to, unless another of its kind already is. */
export function control<T extends KubeObject>(kube: Kube, object: T, holder: KubeObject, cluster: string): Promise<T> {
  if (belongsToAnother(object, holder)) {
    throw new Error(`${idOf(object)} belongs to ${holder.kind} ${controllerOf(object)?.name}`);
  }
  return adopt(kube, object, controllerReferenceTo(holder), cluster);
}
