/** Each kind's schema as a CRD states it, in v1beta2 and in v1beta1. */
import * as z from "zod/mini";
import { type Move, type OpenApi, staysPut } from "./conversion/move.ts";
import { moves } from "./conversion/table.ts";
import { emptySpecs, schemas } from "./schemas/index.ts";
import type { KindName } from "./types.ts";

const mapValues = <T, U>(record: Record<string, T>, change: (value: T) => U): Record<string, U> =>
  Object.fromEntries(Object.entries(record).map(([name, value]) => [name, change(value)]));

/** Rebuilds a schema from its leaves up. */
function mapped(schema: OpenApi, change: (level: OpenApi) => OpenApi): OpenApi {
  const { properties, items, additionalProperties, ...own } = schema;
  return change({
    ...own,
    ...(properties && { properties: mapValues(properties, (field) => mapped(field, change)) }),
    ...(items && { items: mapped(items, change) }),
    ...(additionalProperties && { additionalProperties: mapped(additionalProperties, change) }),
  });
}

/** From JSON Schema to the structural form that Kubernetes asks for. */
function structural({ keepEmpty: _ours, propertyNames: _names, $schema: _dialect, ...level }: OpenApi): OpenApi {
  if (level["x-kubernetes-int-or-string"]) level.anyOf = [{ type: "integer" }, { type: "string" }];
  if (level.format === "date-time") delete level.pattern;
  if (level.type === "array") level["x-kubernetes-list-type"] ??= "atomic";
  if (level.minLength === 0) delete level.minLength;
  if (level.type === "integer") {
    const wide = Number(level.maximum) > 2 ** 31;
    level.format = wide ? "int64" : "int32";
    if (Number(level.minimum) <= -(2 ** 31)) delete level.minimum;
    if (Number(level.maximum) >= 2 ** 31 - 1) delete level.maximum;
  }
  return level;
}

export function currentSchema(kind: KindName): OpenApi {
  const parts = mapValues<z.ZodMiniType, OpenApi>(schemas[kind], (part) =>
    mapped(z.toJSONSchema(part, { io: "input" }) as OpenApi, structural),
  );
  const header = { apiVersion: { type: "string" }, kind: { type: "string" }, metadata: { type: "object" } };
  const empty = emptySpecs[kind];
  if (empty) parts.spec = { ...parts.spec, default: empty };
  return { type: "object", ...(!empty && { required: ["spec"] }), properties: { ...header, ...parts } };
}

export const schemaAt = (schema: OpenApi | undefined, path: readonly (string | number)[]): OpenApi | undefined =>
  path.reduce<OpenApi | undefined>(
    (level, step) =>
      level?.properties && Object.hasOwn(level.properties, step)
        ? level.properties[step]
        : (level?.items ?? level?.additionalProperties),
    schema,
  );

function take({ properties = {} }: OpenApi, [name = "", ...rest]: string[]): OpenApi | undefined {
  const child = properties[name];
  const taken = child && rest.length > 0 ? take(child, rest) : child;
  if (rest.length === 0 || Object.keys(child?.properties ?? {}).length === 0) delete properties[name];
  return taken;
}

function put({ properties = {} }: OpenApi, [name = "", ...rest]: string[], field: OpenApi): void {
  properties[name] ??= rest.length > 0 ? { type: "object", properties: {} } : field;
  if (rest.length > 0) put(properties[name], rest, field);
}

function moveDown(root: OpenApi, move: Move): void {
  const { scope, from, to, codec, removed } = move;
  const holder = schemaAt(root, scope);
  if (!holder || (staysPut(move) && !codec)) return;
  const field = to ? take(holder, to) : structuredClone(removed?.schema);
  if (from && field) put(holder, from, codec ? codec.oldSchema(field) : field);
}

/** v1beta1 takes empty values that v1beta2 does not. The webhook checks the converted object, so only types are left. */
function typesOnly(level: OpenApi): OpenApi {
  const {
    required: _required,
    minLength: _min,
    pattern: _pattern,
    enum: _enum,
    minimum: _minimum,
    default: _default,
    "x-kubernetes-validations": _rules,
    ...rest
  } = level;
  const keys = level["x-kubernetes-list-map-keys"] as string[] | undefined;
  return keys ? { ...rest, items: { ...rest.items, required: keys } } : rest;
}

export function olderSchema(kind: KindName): OpenApi {
  const schema = mapped(currentSchema(kind), typesOnly);
  for (const move of moves[kind].toReversed()) moveDown(schema, move);
  return schema;
}
