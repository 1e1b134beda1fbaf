/** Reads a cluster's class and the class's templates. */
import { conditionOf } from "../../api/conditions.ts";
import { convertObject } from "../../api/conversion/index.ts";
import { kinds } from "../../api/kinds.ts";
import { groupOf, idOf, type KubeObject, keyFor, kindOf } from "../../api/object.ts";
import type { Cluster, ClusterClass, TemplateReference } from "../../api/types.ts";
import { ourKind } from "../../api/versions.ts";
import { forHook } from "../../hooks/patch.ts";
import type { Kube } from "../../kube/client.ts";
import { Fault, within } from "../../topology/fault.ts";
import { isManaged, templateReferencesOf } from "../../topology/members.ts";
import { type Blueprint, classKeyOf } from "../../topology/parts.ts";
import { checkDefinitions, discoveringPatches, variablesOf } from "../../topology/variables.ts";
import type { Context } from "./context.ts";

/** For `kube.get`: everything that a topology writes or reads, which leaves out the status. */
export const withoutStatus = (object: KubeObject | undefined): unknown => {
  const { uid, labels, annotations, ownerReferences, deletionTimestamp } = object?.metadata ?? {};
  return [uid, labels, annotations, ownerReferences, deletionTimestamp, object?.spec];
};

const classContent = (clusterClass: ClusterClass | undefined): unknown =>
  clusterClass && [clusterClass.spec, discoveringPatches(clusterClass).length > 0 && clusterClass.status];

export function classOf(kube: Kube, cluster: Cluster): ClusterClass | undefined {
  if (!isManaged(cluster)) return undefined;
  const { namespace, name } = classKeyOf(cluster);
  return kube.get(kinds.ClusterClass, namespace, name, classContent);
}

/** Whether the class's status lists the variables that its extensions define now. Throws if they could not be asked. */
export function isDiscovered(clusterClass: ClusterClass): boolean {
  if (discoveringPatches(clusterClass).length === 0) return true;
  const ready = conditionOf(clusterClass, "VariablesReady");
  if (!ready || clusterClass.status?.observedGeneration !== clusterClass.metadata.generation) return false;
  if (ready.status === "True") return true;
  throw Fault.from(ready.message) ?? new Fault("ExtensionUnavailable", ready.message);
}

const templateContent = (template: KubeObject | undefined): unknown => template && forHook(template);

export function cachedTemplate(
  kube: Kube,
  owner: ClusterClass,
  reference: TemplateReference,
  wakeOn = templateContent,
): KubeObject {
  const { namespace } = owner.metadata;
  const template = kube.get(kindOf(reference), namespace, reference.name, wakeOn);
  if (template) return template;
  const id = `${reference.kind}/${keyFor(namespace, reference.name)}`;
  throw new Fault("TemplateNotFound", `${id}, which ${idOf(owner)} names, does not exist`);
}

const otherVersions = new WeakMap<KubeObject, KubeObject>();

/** A cached object in the API version that a class's patches are written for. */
export async function inVersion(kube: Kube, object: KubeObject, apiVersion: string): Promise<KubeObject> {
  if (object.apiVersion === apiVersion) return object;
  const known = otherVersions.get(object);
  if (known?.apiVersion === apiVersion) return known;
  const { kind, metadata } = object;
  const other = ourKind(object)
    ? within("InvalidClass", idOf(object), () => convertObject(object, apiVersion))
    : await kube.api.get({ group: groupOf(apiVersion), kind, apiVersion }, metadata.namespace, metadata.name);
  if (!other)
    throw new Fault("ObjectNotFound", `${idOf(object)} is ${object.apiVersion}, and is needed as ${apiVersion}`);
  otherVersions.set(object, other);
  return other;
}

export async function blueprintOf(
  { pass: { kube }, olderVersions }: Context,
  clusterClass: ClusterClass,
): Promise<Blueprint> {
  const variables = variablesOf(clusterClass);
  within("InvalidClass", idOf(clusterClass), () => checkDefinitions(variables));
  const templates = new Map<TemplateReference, KubeObject>();
  for (const reference of templateReferencesOf(clusterClass)) {
    const cached = cachedTemplate(kube, clusterClass, reference);
    if (cached.apiVersion !== reference.apiVersion && !ourKind(cached)) olderVersions.add(reference.apiVersion);
    templates.set(reference, forHook(await inVersion(kube, cached, reference.apiVersion)));
  }
  return { variables, template: (reference) => templates.get(reference) as KubeObject };
}
