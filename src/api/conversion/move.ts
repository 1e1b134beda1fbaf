/** What one difference between v1beta1 and v1beta2 is made of. */
import { durationOf, durationPattern, secondsIn } from "../duration.ts";
import { isObject, type JsonObject } from "../json.ts";
import { compareText, groupOf } from "../object.ts";
import { childOf, type Path } from "../problem.ts";

/** The part of OpenAPI that CRDs use. */
export interface OpenApi {
  type?: string;
  properties?: Record<string, OpenApi>;
  additionalProperties?: OpenApi;
  items?: OpenApi;
  required?: string[];
  [keyword: string]: unknown;
}

/** What v1beta1 spells out and v1beta2 leaves to be looked up. */
export interface Context {
  namespace?: string;
  versionOf(group: string, kind: string): string;
}

/** How a value changes form. */
export interface Codec {
  /** Undefined when the value is not what `expected` says, and null when it stood for "unset". */
  up(value: unknown, holder: JsonObject): unknown;
  down(value: unknown, holder: JsonObject, context: Context): unknown;
  expected: string;
  oldSchema(current: OpenApi): OpenApi;
  /** Whether `up` keeps only part of this value. */
  loses?(value: unknown): boolean;
}

export interface Move {
  /** The objects that it applies to, where "*" is each item of a list. */
  scope: string[];
  /** Where the field is in v1beta1, from the scope. Unset for a field that came with v1beta2. */
  from?: string[];
  /** Where it is in v1beta2. Unset for a field that was removed. */
  to?: string[];
  codec?: Codec;
  /** A removed field's schema, and its value when a client asks for v1beta1. */
  removed?: { schema: OpenApi; value?(holder: JsonObject, context: Context): unknown };
  /** The value that a v1beta1 object implies for `to`, where it gives none. */
  implied?(holder: JsonObject): unknown;
}

const steps = (path: string): string[] => path.split(".");

export const move = (from: string, to: string, codec?: Codec): Move => ({
  scope: [],
  from: steps(from),
  to: steps(to),
  codec,
});
export const added = (to: string, implied?: Move["implied"]): Move => ({ scope: [], to: steps(to), implied });
export const implied = (path: string, value: Move["implied"]): Move => ({ ...move(path, path), implied: value });

export const removed = (from: string, schema: OpenApi, value?: NonNullable<Move["removed"]>["value"]): Move => ({
  scope: [],
  from: steps(from),
  removed: { schema, value },
});

export const within = (scope: string, ...moves: (Move | Move[])[]): Move[] =>
  moves.flat().map((inner) => ({ ...inner, scope: [...steps(scope), ...inner.scope] }));

export const staysPut = ({ from, to }: Move): boolean => String(from) === String(to);

/** Visits each object that a scope names. */
export function eachIn(
  value: unknown,
  scope: string[],
  visit: (holder: JsonObject, path: Path) => void,
  path: Path = [],
): void {
  const step = scope[path.length];
  if (step === undefined) {
    if (isObject(value)) visit(value, path);
  } else if (step !== "*") {
    const child = childOf(value, step);
    if (child) eachIn(child, scope, visit, [...path, step]);
  } else if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) eachIn(item, scope, visit, [...path, index]);
  }
}

export const asSeconds: Codec = {
  up(value) {
    const seconds = typeof value === "string" ? secondsIn(value) : undefined;
    return seconds === undefined ? undefined : Math.min(Math.floor(seconds), 2 ** 31 - 1);
  },
  down: (seconds) => durationOf(Number(seconds)),
  expected: 'a duration, such as "90s" or "10m"',
  oldSchema: () => ({ type: "string", pattern: durationPattern.source }),
  loses: (value) => asSeconds.up(value, {}) !== secondsIn(String(value)),
};

export const asGroup: Codec = {
  up: (apiVersion) => (typeof apiVersion === "string" && groupOf(apiVersion)) || undefined,
  down: (group, { kind }, { versionOf }) => `${group}/${versionOf(String(group), String(kind))}`,
  expected: "a group and version, such as infrastructure.cluster.x-k8s.io/v1beta1",
  oldSchema: () => ({ type: "string" }),
};

/** A mapping that became a list of named items. It is sorted, so that every converter gives the same list. */
export const asNamedList = (valueField?: string): Codec => ({
  up: (map) =>
    isObject(map)
      ? Object.entries(map)
          .filter(([, value]) => value !== null)
          .sort(([a], [b]) => compareText(a, b))
          .map(([name, value]) => (valueField ? { name, [valueField]: value } : { name, ...(value as object) }))
      : undefined,
  down: (items) =>
    Object.fromEntries(
      (items as JsonObject[]).map(({ name, ...rest }) => [name, valueField ? rest[valueField] : rest]),
    ),
  expected: "a mapping",
  oldSchema({ items }) {
    const { name: _name, ...properties } = items?.properties ?? {};
    return {
      type: "object",
      additionalProperties: valueField ? properties[valueField] : { type: "object", properties },
    };
  },
});
