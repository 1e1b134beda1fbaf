import { convertObject } from "../../api/conversion/index.ts";
import { InputError } from "../../api/errors.ts";
import { isObject, type JsonObject } from "../../api/json.ts";
import { annotations } from "../../api/keys.ts";
import type { FieldSet, KubeObject, ManagedFields } from "../../api/object.ts";

/** What an exported object records of the manifest that was last applied to it. */

/** Tools that remove what a manifest drops, although they do not use server-side apply. */
const pruningUpdaters = new Set(["helm", "helm-controller"]);

const isApplier = ({ manager = "", operation, subresource }: ManagedFields): boolean =>
  !subresource &&
  (operation === "Apply" ? !/^(?:capi-|rollwright|cluster-autoscaler)/.test(manager) : pruningUpdaters.has(manager));

/** The fields that tell apart the items of a list, where the server merges it by key. */
export function keyFieldsOf(fields: FieldSet | undefined): string[] | undefined {
  const key = Object.keys(fields ?? {}).find((name) => name.startsWith("k:"));
  return key === undefined ? undefined : Object.keys(parsedObject(key.slice(2)) ?? {});
}

/** Sorted, as the server writes keys. */
export const itemKey = (item: unknown, keyFields: string[]): string =>
  `k:${JSON.stringify(item, keyFields.toSorted())}`;

function parsedObject(text: string): JsonObject | undefined {
  try {
    const value = JSON.parse(text);
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** The part of `value` that is in `mine` and in none of `theirs`. */
function ownedPart(value: unknown, mine: FieldSet | undefined, theirs: FieldSet[]): unknown {
  if (!mine) return undefined;
  const below = (name: string, child: unknown): unknown =>
    ownedPart(
      child,
      mine[name],
      theirs.flatMap((fields) => fields[name] ?? []),
    );
  const names = Object.keys(mine).filter((name) => name !== ".");
  if (names.length === 0) return theirs.length === 0 ? value : undefined;
  if (isObject(value))
    return Object.fromEntries(Object.entries(value).map(([name, child]) => [name, below(`f:${name}`, child)]));
  if (!Array.isArray(value)) return undefined;
  const keyFields = keyFieldsOf(mine);
  return value.filter((item) => {
    const key = keyFields ? itemKey(item, keyFields) : `v:${JSON.stringify(item)}`;
    return key in mine && !theirs.some((fields) => key in fields);
  });
}

const sizeOf = (value: unknown): number => JSON.stringify(value ?? {}).length;

/** What cannot be converted, such as a provider's kind, is taken to have the same paths in each version. */
function inVersion(object: KubeObject, apiVersion = object.apiVersion): KubeObject {
  try {
    return apiVersion === object.apiVersion ? object : convertObject(object, apiVersion);
  } catch (error) {
    if (error instanceof InputError) return object;
    throw error;
  }
}

function ownedByApplier(object: KubeObject): KubeObject | undefined {
  const entries = object.metadata.managedFields ?? [];
  // Among several, the one that set the most is the one that applies the manifest.
  const [applier] = entries.filter(isApplier).sort((a, b) => sizeOf(b.fieldsV1) - sizeOf(a.fieldsV1));
  if (!applier) return undefined;
  const theirs = entries.flatMap((entry) => (entry === applier ? [] : (entry.fieldsV1 ?? [])));
  const written = inVersion(object, applier.apiVersion);
  const part = JSON.parse(JSON.stringify(ownedPart(written, applier.fieldsV1, theirs) ?? {}));
  const { name, namespace } = object.metadata;
  const owned = {
    ...part,
    apiVersion: written.apiVersion,
    kind: object.kind,
    metadata: { ...part.metadata, name, namespace },
  };
  return inVersion(owned, object.apiVersion);
}

export function lastApplied(object: KubeObject): KubeObject | undefined {
  const recorded = parsedObject(object.metadata.annotations?.[annotations.lastApplied] ?? "");
  if (typeof recorded?.apiVersion !== "string" || recorded.kind !== object.kind || !isObject(recorded.metadata))
    return undefined;
  return inVersion(recorded as unknown as KubeObject, object.apiVersion);
}

/** The fields that the next apply removes unless it repeats them, in the object's own version. */
export const appliedBefore = (object: KubeObject): KubeObject[] =>
  [lastApplied(object), ownedByApplier(object)].filter((record) => record !== undefined);
