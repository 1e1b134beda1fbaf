/** The manifests in a set's ConfigMaps and Secrets. */
import { createHash } from "node:crypto";
import { InputError } from "../../api/errors.ts";
import { valueAt } from "../../api/json.ts";
import { type ConfigMap, k8s, type Secret } from "../../api/kubernetes.ts";
import { type KubeObject, ownerReferenceTo } from "../../api/object.ts";
import type { ClusterResourceSet } from "../../api/types.ts";
import { documentsOf, placeOf } from "../../input/documents.ts";
import type { Source } from "../../input/sources.ts";
import type { Kube } from "../../kube/client.ts";
import { ownersWith } from "../owners.ts";

export type ResourceName = ClusterResourceSet["spec"]["resources"][number];

export interface Resource extends ResourceName {
  /** Computed as Cluster API does, so that taking over applies nothing again. */
  hash: string;
  /** In the order to apply them. */
  objects: KubeObject[];
}

export interface Unusable {
  reason: string;
  message: string;
}

/** Without this type, anyone who may create a set could copy any Secret of its namespace into their cluster. */
const secretType = "addons.cluster.x-k8s.io/resource-set";

const first = [
  "Namespace",
  "CustomResourceDefinition",
  "StorageClass",
  "PriorityClass",
  "ServiceAccount",
  "Secret",
  "ConfigMap",
];

/** What others refer to comes first. Webhooks come last, since they would be asked before their servers run. */
function rankOf({ kind }: KubeObject): number {
  if (first.includes(kind)) return first.indexOf(kind);
  return first.length + Number(kind.endsWith("WebhookConfiguration"));
}

function objectsIn(source: Source): KubeObject[] {
  return [...documentsOf(source)].flatMap((document) =>
    [document.value].flat().map((value) => {
      const fields = [valueAt(value, "apiVersion"), valueAt(value, "kind"), valueAt(value, "metadata", "name")];
      if (fields.every((field) => typeof field === "string")) return value as KubeObject;
      throw new InputError(`${placeOf(document)}: an object needs apiVersion, kind and metadata.name`);
    }),
  );
}

/** `known` is reused if the content has not changed. */
export async function loadResource(
  kube: Kube,
  set: ClusterResourceSet,
  { kind, name }: ResourceName,
  known: Resource[],
): Promise<Resource | Unusable> {
  const { namespace } = set.metadata;
  const holder =
    kube.get<Secret | ConfigMap>(k8s[kind], namespace, name) ??
    (await kube.api.get<Secret | ConfigMap>(k8s[kind], namespace, name));
  if (!holder) return { reason: "NotApplied", message: `${kind} ${name} does not exist` };
  if (kind === "Secret" && (holder as Secret).type !== secretType) {
    return { reason: "WrongSecretType", message: `Secret ${name} must have the type ${secretType}` };
  }
  await kube.patch(holder, { metadata: { ownerReferences: ownersWith(holder, ownerReferenceTo(set)) } });
  const sources = Object.keys(holder.data ?? {})
    .sort()
    .map((key) => ({
      path: `${kind} ${name}, key ${key}`,
      bytes: Buffer.from(holder.data?.[key] ?? "", kind === "Secret" ? "base64" : "utf8"),
      inFolder: false,
    }));
  const hash = `sha256:${sources.reduce((sum, { bytes }) => sum.update(bytes), createHash("sha256")).digest("hex")}`;
  try {
    const same = known.find((resource) => resource.kind === kind && resource.name === name && resource.hash === hash);
    return same ?? { kind, name, hash, objects: sources.flatMap(objectsIn).sort((a, b) => rankOf(a) - rankOf(b)) };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return { reason: "NotApplied", message: error.message };
  }
}
