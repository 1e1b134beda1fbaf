import { InputError } from "../api/errors.ts";
import { differences, equal, isObject, valueAt } from "../api/json.ts";
import { groupOf, idOf, type KubeObject } from "../api/object.ts";
import { type Document, documentsOf, placeOf } from "./documents.ts";
import { checkKustomizations } from "./kustomize.ts";
import { LimitError } from "./limits.ts";
import type { Source } from "./sources.ts";

export interface Input {
  objects: KubeObject[];
  /** Where each of them begins, as `file:line`. */
  origins: Map<KubeObject, string>;
  /** Documents that are not Kubernetes objects, such as Helm values or a Terraform plan. */
  others: Document[];
}

/** Other cluster-scoped kinds get a namespace too, which does no harm: nothing looks them up. */
const clusterScoped = new Set(
  `Node Namespace PersistentVolume VolumeAttachment StorageClass CSIDriver CSINode PriorityClass RuntimeClass
  ClusterRole ClusterRoleBinding CustomResourceDefinition ExtensionConfig`.split(/\s+/),
);

/** An object with a misspelt or missing header must be an error, while another tool's file must not. */
function isMeantAsObject({ value, source }: Document): boolean {
  if (!isObject(value) || value.kind === "InPlaceRules") return false;
  const { apiVersion, kind, metadata, spec } = value;
  if (String(apiVersion).startsWith("kustomize.config.k8s.io/")) return false;
  if (String(apiVersion).includes("cluster.x-k8s.io/")) return true;
  const hasBody = metadata !== undefined || spec !== undefined;
  return hasBody && (apiVersion !== undefined || kind !== undefined || !source.inFolder);
}

function identified({ value }: Document, namespace: string): KubeObject {
  const object = value as KubeObject;
  for (const field of ["apiVersion", "kind"] as const) {
    if (typeof object[field] !== "string" || !object[field]) throw new InputError(`${field} is missing`);
  }
  if (!/^[a-z][a-z\d-]*$/i.test(object.kind)) throw new InputError("kind must be ASCII letters and digits");
  const name = valueAt(object, "metadata", "name") ?? valueAt(object, "metadata", "generateName");
  if (name === undefined || name === null || name === "") throw new InputError("metadata.name is missing");
  object.metadata.name = name as string;
  if (clusterScoped.has(object.kind)) delete object.metadata.namespace;
  else object.metadata.namespace ||= namespace;
  return object;
}

/** A broken file in a folder is passed over only if it cannot be a manifest. */
function* readable(source: Source): Generator<Document> {
  try {
    yield* documentsOf(source);
  } catch (error) {
    const isForeign = !source.bytes.includes("apiVersion") && !source.bytes.includes(0);
    if (!(error instanceof InputError && !(error instanceof LimitError) && source.inFolder && isForeign)) throw error;
  }
}

function describe(document: Document): string {
  const [kind, namespace, name] = [["kind"], ["metadata", "namespace"], ["metadata", "name"]].map((path) =>
    valueAt(document.value, ...path),
  );
  const id = [kind, namespace, name].filter((part) => typeof part === "string").join("/");
  return id ? `${placeOf(document)}: ${id}` : placeOf(document);
}

/** The objects in some files, each once. `parse` checks one, and throws an InputError that names the field. */
export function objectsIn(sources: Source[], namespace: string, parse: (object: KubeObject) => KubeObject): Input {
  const input: Input = { objects: [], origins: new Map(), others: [] };
  const byFile = new Map<string, KubeObject[]>();
  const byIdentity = new Map<string, KubeObject>();
  let conflict: string | undefined;
  for (const source of sources) {
    // A command that failed leaves this behind, and the other input would hide that.
    if (source.bytes.length === 0 && !source.inFolder && sources.length > 1)
      throw new InputError(`${source.path} is empty`);
    const inFile: KubeObject[] = [];
    byFile.set(source.path, inFile);
    for (const document of readable(source)) {
      if (!isMeantAsObject(document)) {
        input.others.push(document);
        continue;
      }
      let object: KubeObject;
      try {
        object = parse(identified(document, namespace));
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        throw new InputError(`${describe(document)}: ${error.message}`);
      }
      const identity = `${groupOf(object.apiVersion)}/${idOf(object)}`;
      const first = byIdentity.get(identity);
      inFile.push(object);
      if (!first) {
        byIdentity.set(identity, object);
        input.objects.push(object);
        input.origins.set(object, placeOf(document));
      } else if (!conflict && !equal(first, object)) {
        const field = differences(first, object)[0]?.path.join(".");
        const places = `${input.origins.get(first)} and ${placeOf(document)}`;
        if (field) conflict = `${idOf(object)} is a duplicate: it is defined in ${places}, which differ in ${field}`;
      }
    }
  }
  // A kustomization's patches look like duplicates, and its message is the more useful one.
  checkKustomizations(input.others, byFile);
  if (conflict) throw new InputError(conflict);
  return input;
}
