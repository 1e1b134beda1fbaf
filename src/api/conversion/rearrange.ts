/** Runs the table of moves over plain objects. */
import { equal, isObject, type JsonObject } from "../json.ts";
import { kinds } from "../kinds.ts";
import type { KubeObject } from "../object.ts";
import { follow, type Path, type Problem } from "../problem.ts";
import { emptySpecs, schemaOf } from "../schemas/index.ts";
import { withoutBlanks } from "../schemas/tidy.ts";
import type { KindName } from "../types.ts";
import { type Context, eachIn, type Move, staysPut } from "./move.ts";
import { moves } from "./table.ts";

/** Removes a field, and then each object on the way to it that is left empty. */
function remove(holder: JsonObject, [name = "", ...rest]: string[]): void {
  const child = holder[name];
  if (rest.length > 0) {
    if (!isObject(child)) return;
    remove(child, rest);
    if (Object.values(child).some((value) => value !== null)) return;
  }
  delete holder[name];
}

function put(holder: JsonObject, [name = "", ...rest]: string[], value: unknown): void {
  if (rest.length === 0) holder[name] = value;
  else {
    holder[name] ??= {};
    const child = holder[name];
    if (isObject(child)) put(child, rest, value);
  }
}

/** Unlike structuredClone, it gives each use of a shared object a copy of its own. */
function copyOf(object: KubeObject): KubeObject {
  return { ...JSON.parse(JSON.stringify({ ...object, metadata: 0 })), metadata: object.metadata };
}

function tidied(kind: KindName, object: KubeObject): KubeObject {
  return { ...(withoutBlanks(schemaOf(kind), { ...object, metadata: 0 }) as KubeObject), metadata: object.metadata };
}

export interface Upgraded {
  object: KubeObject;
  /** With v1beta1's paths. */
  problems: Problem[];
  /** The fields that v1beta2 has no place for, or only for a part. */
  dropped: Problem[];
}

function moveUp(move: Move, holder: JsonObject, at: Path, { object, problems, dropped }: Upgraded): void {
  const { from, to, codec } = move;
  if (to && at[0] !== "status" && !staysPut(move) && (follow(holder, to) ?? undefined) !== undefined) {
    problems.push({ path: [...at, ...to], message: "is a v1beta2 field" });
  }
  const found = from && follow(holder, from);
  if (from && found !== undefined) {
    const path = [...at, ...from];
    const value = found !== null && codec ? codec.up(found, holder) : found;
    if (!staysPut(move) || (value ?? null) === null) remove(holder, from);
    if (value === undefined) problems.push({ path, message: `must be ${codec?.expected}` });
    else if (value !== null && to) put(holder, to, value);
    else if (value !== null) dropped.push({ path, message: "v1beta2 has no such field" });
    if (value !== undefined && found !== null && codec?.loses?.(found))
      dropped.push({ path, message: "v1beta2 keeps only its whole seconds" });
    // Dropping another namespace would point the reference at a different object.
    const own = object.metadata.namespace;
    if (at[0] === "spec" && from[0] === "namespace" && found && own && found !== own) {
      problems.push({ path, message: "must be the object's own namespace" });
    }
  }
  const implied = to && follow(holder, to) === undefined ? move.implied?.(holder) : undefined;
  if (to && implied !== undefined) put(holder, to, implied);
}

export function upgrade(kind: KindName, old: KubeObject): Upgraded {
  const result: Upgraded = { object: copyOf(old), problems: [], dropped: [] };
  for (const move of moves[kind]) eachIn(result.object, move.scope, (holder, at) => moveUp(move, holder, at, result));
  const object = tidied(kind, result.object);
  if (equal(object.spec, emptySpecs[kind])) delete object.spec;
  return { ...result, object: { ...object, apiVersion: kinds[kind].apiVersion } };
}

export function downgrade(kind: KindName, current: KubeObject, apiVersion: string, context: Context): KubeObject {
  const object = { ...copyOf(tidied(kind, current)), apiVersion };
  for (const move of moves[kind].toReversed()) {
    const { from, to, codec, removed } = move;
    eachIn(object, move.scope, (holder) => {
      const found = to ? follow(holder, to) : removed?.value?.(holder, context);
      if (found === undefined) return;
      const value = codec ? codec.down(found, holder, context) : found;
      if (to && !staysPut(move)) remove(holder, to);
      if (from) put(holder, from, value);
    });
  }
  return object;
}

/** Where v1beta1 has the field that v1beta2 has at `path`. */
export function olderPath(kind: KindName, path: Path): Path {
  let result = path;
  for (const { scope, from, to } of moves[kind].toReversed()) {
    const steps = [...scope, ...(to ?? [])];
    if (!from || !to || !steps.every((step, i) => step === result[i] || (step === "*" && i < result.length))) continue;
    result = [...result.slice(0, scope.length), ...from, ...result.slice(steps.length)];
  }
  return result;
}
