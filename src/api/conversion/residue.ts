/**
 * What a round trip would lose travels in an annotation, as a list of fields to put back. Each is put
 * back only while the field still has the value that conversion gave it, so a client's edit always wins.
 */
import { equal, isObject, type JsonObject } from "../json.ts";
import { annotations } from "../keys.ts";
import type { KubeObject } from "../object.ts";
import { childOf } from "../problem.ts";

/** The key is upstream's, but what upstream wrote under it is ignored. */
const { conversionData } = annotations;

/** A field name, or a list item: its identity, and how many items before it share that. */
type Step = string | [identity: unknown, earlier: number];

interface Entry {
  path: Step[];
  converted?: unknown;
  original?: unknown;
}

const identityOf = (item: unknown): unknown =>
  isObject(item) ? (item.name ?? item.class ?? item.type ?? item.path ?? item.device ?? null) : null;

const alike = (items: unknown[], identity: unknown): unknown[] => items.filter((item) => identityOf(item) === identity);

const hasFields = (value: unknown): value is JsonObject => isObject(value) && Object.keys(value).length > 0;

function* entriesBetween(converted: unknown, original: unknown, path: Step[]): Generator<Entry> {
  if (equal(converted, original)) return;
  if (isObject(converted) ? isObject(original) : converted === undefined && hasFields(original)) {
    for (const name of new Set([...Object.keys(original as object), ...Object.keys(converted ?? {})])) {
      yield* entriesBetween(childOf(converted, name), childOf(original, name), [...path, name]);
    }
  } else if (
    Array.isArray(converted) &&
    Array.isArray(original) &&
    original.every(isObject) &&
    equal(converted.map(identityOf), original.map(identityOf))
  ) {
    const seen = new Map<unknown, number>();
    for (const [index, item] of original.entries()) {
      const identity = identityOf(item);
      const earlier = seen.get(identity) ?? 0;
      seen.set(identity, earlier + 1);
      yield* entriesBetween(converted[index], item, [...path, [identity, earlier]]);
    }
  } else {
    yield { path, converted, original };
  }
}

function restored(value: unknown, entry: Entry, depth = 0): unknown {
  const step = entry.path[depth];
  if (step === undefined) return equal(value, entry.converted) ? entry.original : value;
  if (typeof step !== "string") {
    if (!Array.isArray(value)) return value;
    const index = value.indexOf(alike(value, step[0])[step[1]]);
    return index < 0 ? value : value.with(index, restored(value[index], entry, depth + 1));
  }
  if (value !== undefined && !isObject(value)) return value;
  const child = restored(childOf(value, step), entry, depth + 1);
  if (child === childOf(value, step)) return value;
  const { [step]: _replaced, ...rest } = value ?? {};
  return child === undefined ? rest : { ...rest, [step]: child };
}

const isEntry = (entry: unknown): entry is Entry =>
  isObject(entry) &&
  Array.isArray(entry.path) &&
  ["spec", "status"].includes(entry.path[0]) &&
  entry.path.every((step) => typeof step === "string" || Array.isArray(step));

function entriesOn({ metadata }: KubeObject): Entry[] {
  const annotation = metadata.annotations?.[conversionData];
  if (annotation === undefined) return [];
  try {
    const { restore } = JSON.parse(annotation);
    return restore.filter(isEntry);
  } catch {
    // Anyone may edit an annotation, and an object that cannot be converted cannot even be listed.
    return [];
  }
}

function annotated(object: KubeObject, value: string | undefined): KubeObject {
  if (object.metadata.annotations?.[conversionData] === value) return object;
  const { annotations: { [conversionData]: _old, ...others } = {}, ...metadata } = object.metadata;
  const kept = value === undefined ? others : { ...others, [conversionData]: value };
  return { ...object, metadata: Object.keys(kept).length > 0 ? { ...metadata, annotations: kept } : metadata };
}

/** `converted`, with the fields that its annotation kept, and without the annotation. */
export const withResidueRestored = (converted: KubeObject): KubeObject =>
  annotated(
    entriesOn(converted).reduce((object, entry) => restored(object, entry) as KubeObject, converted),
    undefined,
  );

/** `converted`, annotated with what turns `back`, its conversion in the other direction, into `original`. */
export function withResidue(converted: KubeObject, back: KubeObject, original: KubeObject): KubeObject {
  const restore = (["spec", "status"] as const).flatMap((part) => [
    ...entriesBetween(back[part], original[part], [part]),
  ]);
  return annotated(converted, restore.length > 0 ? JSON.stringify({ restore }) : undefined);
}
