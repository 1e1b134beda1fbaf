/** Operations on JSON values. An undefined property counts as absent, and results share what did not change. */

export type JsonObject = Record<string, unknown>;

/** A JSON merge patch (RFC 7386) for T: null removes a field, and a list replaces the whole list. */
export type MergePatch<T> = T extends readonly unknown[]
  ? T
  : T extends object
    ? { [K in keyof T]?: MergePatch<T[K]> | null }
    : T;

export const isObject = (value: unknown): value is JsonObject =>
  typeof value === "object" && value !== null && !Array.isArray(value);

export function equal(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a)) return Array.isArray(b) && a.length === b.length && a.every((item, i) => equal(item, b[i]));
  if (!isObject(a) || !isObject(b)) return false;
  for (const key in a) if (!equal(a[key], b[key])) return false;
  for (const key in b) if (a[key] === undefined && b[key] !== undefined) return false;
  return true;
}

/** Applies a merge patch. Returns `target` itself when the patch changes nothing. */
export function mergePatch<T>(target: T, patch: unknown): T {
  if (!isObject(patch)) return (equal(target, patch) ? target : patch) as T;
  const base: JsonObject = isObject(target) ? target : {};
  let result = base;
  for (const key in patch) {
    const change = patch[key];
    if (change === undefined || key === "__proto__") continue;
    const value = change === null ? undefined : mergePatch(base[key], change);
    if (value === base[key]) continue;
    if (value === undefined) {
      const { [key]: _removed, ...rest } = result;
      result = rest;
    } else {
      if (result === base) result = { ...base };
      result[key] = value;
    }
  }
  return result as T;
}

/** The merge patch that turns `before` into `after`, or undefined when they are equal. */
export function mergePatchBetween(before: unknown, after: unknown): unknown {
  if (before === after) return undefined;
  if (!isObject(before) || !isObject(after)) return equal(before, after) ? undefined : (after ?? null);
  let patch: JsonObject | undefined;
  const note = (key: string, change: unknown): void => {
    if (change === undefined) return;
    patch ??= {};
    patch[key] = change;
  };
  for (const key in after) note(key, mergePatchBetween(before[key], after[key]));
  for (const key in before) if (!(key in after) && before[key] !== undefined) note(key, null);
  return patch;
}

/** The value at a path of field names, or undefined. */
export function valueAt(value: unknown, ...path: string[]): unknown {
  let found = value;
  for (const field of path) found = isObject(found) ? found[field] : undefined;
  return found;
}

export interface Difference {
  path: string[];
  from: unknown;
  to: unknown;
}

const isAbsent = (value: unknown): boolean =>
  value === undefined || value === null || (Array.isArray(value) && value.length === 0);

/**
 * The fields that differ. A list is one value, and an empty one equals an absent one. An empty object does not:
 * to a provider, `spotMarketOptions: {}` turns something on.
 */
export function differences(from: unknown, to: unknown, path: string[] = []): Difference[] {
  if (equal(from, to) || (isAbsent(from) && isAbsent(to))) return [];
  const [before, after] = [from ?? {}, to ?? {}];
  if (!isObject(before) || !isObject(after)) return [{ path, from, to }];
  const fields = [...new Set([...Object.keys(before), ...Object.keys(after)])].sort();
  const inner = fields.flatMap((field) => differences(before[field], after[field], [...path, field]));
  return inner.length === 0 && isAbsent(from) !== isAbsent(to) && path.length > 0 ? [{ path, from, to }] : inner;
}

/** The value without its empty objects and lists, for comparing specs of our own kinds, where they mean nothing. */
export function withoutEmpty(value: unknown): unknown {
  if (Array.isArray(value)) return value.length === 0 ? undefined : value.map((item) => withoutEmpty(item) ?? item);
  if (!isObject(value)) return value ?? undefined;
  const entries = Object.entries(value).map(([key, field]) => [key, withoutEmpty(field)]);
  const kept = entries.filter(([, field]) => field !== undefined);
  return kept.length === 0 ? undefined : Object.fromEntries(kept);
}

/** The values that `actual` has for the fields that `shape` sets. */
export function withKeysOf(shape: unknown, actual: unknown): unknown {
  if (!isObject(actual) || !isObject(shape)) return actual;
  const keys = Object.keys(shape).filter((key) => shape[key] !== undefined);
  return Object.fromEntries(keys.map((key) => [key, withKeysOf(shape[key], actual[key])]));
}
