import { equal, valueAt } from "../../api/json.ts";
import { annotations, labels } from "../../api/keys.ts";
import { type ContractReference, controllerReferenceTo, groupOf, type KubeObject } from "../../api/object.ts";
import type { Machine, TemplateMetadata } from "../../api/types.ts";
import type { Kube } from "../../kube/client.ts";
import { ownedBy } from "../../kube/fields.ts";

/** A Machine's infrastructure machine and bootstrap config: copies of templates, under the Machine's name. */

const clonedKind = (templateKind: string): string => templateKind.replace(/Template$/, "");

export const cloneReference = (template: ContractReference, name: string): ContractReference => ({
  apiGroup: template.apiGroup,
  kind: clonedKind(template.kind),
  name,
});

/** The clone to apply. `inherited` is what the Machine's owner propagates. */
export function cloneOf(
  template: KubeObject,
  machine: Machine,
  inherited: TemplateMetadata,
  name = machine.metadata.name,
): KubeObject {
  const own = valueAt(template.spec, "template", "metadata") as TemplateMetadata | undefined;
  return {
    apiVersion: template.apiVersion,
    kind: clonedKind(template.kind),
    metadata: {
      name,
      namespace: machine.metadata.namespace,
      labels: { ...own?.labels, ...inherited.labels, [labels.clusterName]: machine.spec.clusterName },
      annotations: {
        ...own?.annotations,
        ...inherited.annotations,
        [annotations.clonedFromName]: template.metadata.name,
        [annotations.clonedFromGroupKind]: `${template.kind}.${groupOf(template.apiVersion)}`,
      },
      ownerReferences: [controllerReferenceTo(machine)],
    },
    spec: valueAt(template.spec, "template", "spec") ?? {},
  };
}

/** For `kube.get`: a clone's status is of no interest to its owner's owner. */
export const metadataOnly = (object: KubeObject | undefined): unknown =>
  object && [object.metadata.uid, object.metadata.labels, object.metadata.annotations];

const neverWithdrawn = new Set<string>([
  labels.clusterName,
  annotations.clonedFromName,
  annotations.clonedFromGroupKind,
  annotations.updateInProgress,
]);

/**
 * Brings a clone's labels and annotations up to date without touching its spec. A clone is created in one write,
 * under `manager`; later metadata goes under its `-metadata` twin, as upstream's does.
 */
export async function syncMetadata(
  kube: Kube,
  stored: KubeObject,
  inherited: TemplateMetadata,
  manager: string,
  template?: KubeObject,
): Promise<void> {
  const own = valueAt(template?.spec, "template", "metadata") as TemplateMetadata | undefined;
  const withdrawn = (part: "labels" | "annotations"): Record<string, null> | undefined => {
    const dropped = Object.keys(ownedBy(stored, manager)?.["f:metadata"]?.[`f:${part}`] ?? {})
      .map((field) => field.slice(2))
      .filter((key) => stored.metadata[part]?.[key] !== undefined && !neverWithdrawn.has(key))
      .filter((key) => inherited[part]?.[key] === undefined && own?.[part]?.[key] === undefined);
    return dropped.length > 0 ? Object.fromEntries(dropped.map((key) => [key, null])) : undefined;
  };
  const clone = await kube.patch(stored, {
    metadata: { labels: withdrawn("labels"), annotations: withdrawn("annotations") },
  });

  const twin = `${manager}-metadata`;
  const has = (part: "labels" | "annotations"): boolean =>
    Object.entries(inherited[part] ?? {}).every(([key, value]) => equal(clone.metadata[part]?.[key], value));
  if (has("labels") && has("annotations") && !ownedBy(clone, twin)) return;
  const { name, namespace, uid } = clone.metadata;
  await kube.apply(
    { apiVersion: clone.apiVersion, kind: clone.kind, metadata: { name, namespace, uid, ...inherited } },
    twin,
  );
}
