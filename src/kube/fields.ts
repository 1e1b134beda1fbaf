import { equal, isObject, type JsonObject, mergePatchBetween } from "../api/json.ts";
import type { FieldSet, KubeObject } from "../api/object.ts";

/**
 * Field ownership under server-side apply. Schemas are unknown here, so a list is a single value unless it is
 * one of the two merged ones in metadata, or a real server has recorded that we own its items one by one.
 */

const listKeys: Record<string, ((item: never) => string) | undefined> = Object.assign(Object.create(null), {
  ownerReferences: (owner: { uid: string }) => `k:{"uid":"${owner.uid}"}`,
  finalizers: (finalizer: string) => `v:"${finalizer}"`,
});

const none: FieldSet = Object.freeze({});

export const ownedBy = (object: KubeObject, manager: string): FieldSet | undefined =>
  object.metadata.managedFields?.find(
    (entry) => entry.manager === manager && entry.operation === "Apply" && !entry.subresource,
  )?.fieldsV1;

/** What an applied object asserts: all of it but its identity. */
function assertions(object: KubeObject): JsonObject {
  const { apiVersion: _version, kind: _kind, status: _status, metadata, ...rest } = object;
  const { labels, annotations, finalizers, ownerReferences } = metadata;
  return {
    metadata: { labels: filled(labels), annotations: filled(annotations), finalizers, ownerReferences },
    ...rest,
  };
}

// The server stores no empty map in metadata.
const filled = (map: object | undefined): object | undefined => (map && Object.keys(map).length > 0 ? map : undefined);

function fieldsOf(value: JsonObject): FieldSet {
  const fields: FieldSet = {};
  for (const name in value) {
    const child = value[name];
    if (child === undefined) continue;
    const keyOfItem = Array.isArray(child) ? listKeys[name] : undefined;
    if (keyOfItem) fields[`f:${name}`] = Object.fromEntries((child as never[]).map((item) => [keyOfItem(item), none]));
    else fields[`f:${name}`] = isObject(child) ? fieldsOf(child) : none;
  }
  return fields;
}

/** `current` with `wanted` laid over it, less what only this manager had set and no longer wants. */
function merge(current: JsonObject, wanted: JsonObject, owned: FieldSet, others: FieldSet[]): JsonObject {
  let result = current;
  const set = (name: string, value: unknown): void => {
    if (value === current[name]) return;
    if (result === current) result = { ...current };
    if (value === undefined) delete result[name];
    else result[name] = value;
  };
  const mergeField = (name: string): void => {
    const [have, want] = [current[name], wanted[name]];
    const mine = owned[`f:${name}`] ?? none;
    const theirs = others.length === 0 ? others : others.flatMap((fields) => fields[`f:${name}`] ?? []);
    const keyOfItem = Array.isArray(want ?? have) ? listKeys[name] : undefined;
    if (keyOfItem) {
      set(name, mergeList((have ?? []) as never[], (want ?? []) as never[], keyOfItem, mine, theirs));
    } else if (Array.isArray(have) && Array.isArray(want) && hasItems(have, want, mine)) {
      // Others' items, and the server's defaults in ours, are no reason to apply again.
    } else if (isObject(have) && isGranular(name, want, owned[`f:${name}`])) {
      const merged = merge(have, (want ?? {}) as JsonObject, mine, theirs);
      set(name, want === undefined && Object.keys(merged).length === 0 ? undefined : merged);
    } else if (want === undefined ? theirs.length === 0 : !equal(have, want)) {
      set(name, want);
    }
  };
  for (const name in wanted) if (wanted[name] !== undefined && name !== "__proto__") mergeField(name);
  for (const field in owned)
    if (field.startsWith("f:") && wanted[field.slice(2)] === undefined) mergeField(field.slice(2));
  return result;
}

/** A map that is owned with none of its fields is an atomic one, unless it was applied empty. */
function isGranular(name: string, want: unknown, mine: FieldSet | undefined): boolean {
  if (want !== undefined && !isObject(want)) return false;
  if (!mine) return want !== undefined;
  if (name === "metadata" || name === "labels" || name === "annotations") return true;
  return filled(mine) !== undefined || (want !== undefined && !filled(want));
}

/** A list's item is owned by its value, as in `v:"a"`, or by its identifying fields, as in `k:{"name":"a"}`. */
function isKeyOf(key: string, item: unknown): boolean {
  const identity = JSON.parse(key.slice(2));
  if (key.startsWith("v:")) return equal(identity, item);
  return isObject(item) && Object.entries(identity).every(([field, value]) => item[field] === value);
}

/** Whether a keyed list holds each wanted item, and no other of ours. */
function hasItems(have: unknown[], want: unknown[], mine: FieldSet): boolean {
  const keys = Object.keys(mine).filter((key) => key.startsWith("k:"));
  if (keys.length === 0 || keys.length !== want.length) return false;
  return keys.every((key) => {
    const matches = (item: unknown): boolean => isKeyOf(key, item);
    const [had, wanted] = [have.find(matches), want.find(matches)];
    return isObject(had) && isObject(wanted) && merge(had, wanted, mine[key] ?? none, []) === had;
  });
}

function mergeList<T>(have: T[], want: T[], keyOfItem: (item: T) => string, mine: FieldSet, theirs: FieldSet[]) {
  const wanted = new Map(want.map((item) => [keyOfItem(item), item]));
  const kept = have.flatMap((item) => {
    const key = keyOfItem(item);
    const replacement = wanted.get(key);
    wanted.delete(key);
    if (replacement !== undefined) return [replacement];
    return key in mine && !theirs.some((fields) => key in fields) ? [] : [item];
  });
  const merged = [...kept, ...wanted.values()];
  if (merged.length === 0) return undefined;
  return equal(merged, have) ? have : merged;
}

function applied(current: KubeObject, desired: KubeObject, manager: string): KubeObject {
  const others = (current.metadata.managedFields ?? []).flatMap((entry) =>
    entry.manager !== manager && entry.fieldsV1 && !entry.subresource ? [entry.fieldsV1] : [],
  );
  const owned = ownedBy(current, manager) ?? none;
  return merge(current as unknown as JsonObject, assertions(desired), owned, others) as unknown as KubeObject;
}

/** Whether applying `desired` would leave every value of `current` as it is. */
export const isApplied = (current: KubeObject, desired: KubeObject, manager: string): boolean =>
  applied(current, desired, manager) === current;

/** The result of applying `desired`, with the manager's new ownership recorded. */
export function applyFields<T extends KubeObject>(current: T, desired: KubeObject, manager: string): T {
  const merged = applied(current, desired, manager) as T;
  const fieldsV1 = fieldsOf(assertions(desired));
  const taken = disownChanges(current, merged, manager);
  if (equal(fieldsV1, ownedBy(current, manager))) return taken;
  const managedFields = [
    ...(taken.metadata.managedFields ?? []).filter((entry) => entry.manager !== manager),
    { manager, operation: "Apply", apiVersion: desired.apiVersion, fieldsType: "FieldsV1", fieldsV1 },
  ];
  return { ...merged, metadata: { ...merged.metadata, managedFields } };
}

/** Whoever creates an object owns its fields, so no later apply can remove them. */
export function ownedByCreator<T extends KubeObject>(object: T): T {
  const entry = { manager: "creator", operation: "Update", fieldsV1: fieldsOf(assertions(object)) };
  return { ...object, metadata: { ...object.metadata, managedFields: [entry] } };
}

/** `after`, in which every manager but the writer has lost the fields whose values changed. */
export function disownChanges<T extends KubeObject>(before: T, after: T, writer?: string): T {
  const entries = after.metadata.managedFields;
  if (before === after || !entries?.some(({ manager }) => manager !== writer)) return after;
  const change = mergePatchBetween(before, after);
  if (!isObject(change)) return after;
  const managedFields = entries.map((entry) => {
    const fieldsV1 = entry.fieldsV1 && entry.manager !== writer ? without(entry.fieldsV1, change) : entry.fieldsV1;
    return fieldsV1 === entry.fieldsV1 ? entry : { ...entry, fieldsV1 };
  });
  return equal(managedFields, entries) ? after : { ...after, metadata: { ...after.metadata, managedFields } };
}

function without(fields: FieldSet, change: JsonObject): FieldSet {
  let result = fields;
  for (const name in change) {
    const [owned, value] = [fields[`f:${name}`], change[name]];
    if (!owned || listKeys[name]) continue;
    const kept = isObject(value) ? without(owned, value) : undefined;
    if (kept === owned) continue;
    const { [`f:${name}`]: _lost, ...rest } = result;
    result = kept && filled(kept) ? { ...rest, [`f:${name}`]: kept } : rest;
  }
  return result;
}

function extract(value: unknown, fields: FieldSet): unknown {
  const names = Object.keys(fields).filter((name) => name !== ".");
  if (Array.isArray(value) && names.length > 0) {
    return value.flatMap((item) => {
      const key = names.find((name) => isKeyOf(name, item));
      return key ? [extract(item, fields[key] ?? none)] : [];
    });
  }
  if (!isObject(value) || names.length === 0) return value;
  const present = names.map((name) => name.slice(2)).filter((name) => Object.hasOwn(value, name));
  return Object.fromEntries(present.map((name) => [name, extract(value[name], fields[`f:${name}`] ?? none)]));
}

/** The fields that a manager has applied, as they are now. Applying that again changes nothing. */
export function appliedBy<T extends KubeObject>(object: T, manager: string): T | undefined {
  const fields = ownedBy(object, manager);
  if (!fields?.["f:spec"]) return undefined;
  const { apiVersion, kind, metadata } = object;
  const owned = extract(object, fields) as T;
  return {
    ...owned,
    apiVersion,
    kind,
    metadata: { ...owned.metadata, name: metadata.name, namespace: metadata.namespace },
  };
}
