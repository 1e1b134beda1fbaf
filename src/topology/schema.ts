/** A variable's OpenAPI schema, applied as an API server applies a CRD's. No message quotes a value. */
import { isIPv4, isIPv6 } from "node:net";
import { isCidr } from "../api/cidr.ts";
import { equal, isObject, type JsonObject } from "../api/json.ts";
import type { Budget } from "../template/budget.ts";
import { json } from "../template/format.ts";
import { isMatch } from "../template/regex.ts";

export interface Schema {
  type?: "object" | "array" | "string" | "integer" | "number" | "boolean";
  default?: unknown;
  enum?: unknown[];
  properties?: Record<string, Schema>;
  additionalProperties?: Schema;
  required?: string[];
  minProperties?: number;
  maxProperties?: number;
  items?: Schema;
  minItems?: number;
  maxItems?: number;
  uniqueItems?: boolean;
  minLength?: number;
  maxLength?: number;
  pattern?: string;
  format?: string;
  minimum?: number;
  maximum?: number;
  exclusiveMinimum?: boolean;
  exclusiveMaximum?: boolean;
  allOf?: Schema[];
  anyOf?: Schema[];
  oneOf?: Schema[];
  not?: Schema;
  "x-kubernetes-int-or-string"?: boolean;
  "x-kubernetes-preserve-unknown-fields"?: boolean;
  "x-kubernetes-validations"?: { rule: string; message?: string; fieldPath?: string }[];
}

export const schemaOfField = ({ properties = {}, additionalProperties }: Schema, name: string): Schema | undefined =>
  Object.hasOwn(properties, name) ? properties[name] : additionalProperties;

/** Pays for reading all of a value. */
export function spendOn(value: unknown, budget: Budget): void {
  const isText = typeof value === "string" || value instanceof Uint8Array;
  budget.spend(isText ? 1 + value.length / 10 : 1);
  if (isText || typeof value !== "object" || value === null) return;
  for (const item of Array.isArray(value) ? value : Object.values(value)) spendOn(item, budget);
}

export function withDefaults(given: unknown, schema: Schema | undefined, budget: Budget): unknown {
  // Defaults inside the items of a default multiply.
  budget.spend(10);
  const value = given ?? schema?.default ?? given;
  if (!schema) return value;
  if (Array.isArray(value)) return value.map((item) => withDefaults(item, schema.items, budget));
  if (!isObject(value)) return value;
  const fields = new Map(Object.entries(value));
  const names = new Set([...fields.keys(), ...Object.keys(schema.properties ?? {})]);
  const entries = [...names].map((name) => [name, withDefaults(fields.get(name), schemaOfField(schema, name), budget)]);
  return Object.fromEntries(entries.filter(([, field]) => field !== undefined));
}

export const isUrl = (text: string): boolean => text.startsWith("/") || URL.canParse(text);

const matching = (pattern: RegExp) => (text: string) => pattern.test(text);
const isDateTime = matching(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/i);

const formats = new Map<string | undefined, (text: string) => boolean>([
  ["ipv4", isIPv4],
  ["ipv6", isIPv6],
  ["cidr", isCidr],
  ["uri", isUrl],
  ["email", matching(/^[^@]+@[^@\s]+$/)],
  ["hostname", matching(/^(?=.{1,255}$)[\p{L}\p{S}\d][\p{L}\p{S}\d-]{0,62}(\.[\p{L}\p{S}\d-]{1,63})*$/u)],
  ["mac", matching(/^[\da-f]{2,4}([:.-][\da-f]{2,4}){2,19}$/i)],
  ["uuid", matching(/^[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}$/i)],
  ["byte", matching(/^([A-Za-z\d+/]{4})*([A-Za-z\d+/]{2}==|[A-Za-z\d+/]{3}=)?$/)],
  ["date", matching(/^\d{4}-\d\d-\d\d$/)],
  ["date-time", isDateTime],
  ["datetime", isDateTime],
]);

function hasType(value: unknown, type: Schema["type"]): boolean {
  if (type === "object") return isObject(value);
  if (type === "array") return Array.isArray(value);
  return type === "integer" ? Number.isInteger(value) : type === undefined || typeof value === type;
}

function* outside(size: number, min: number | undefined, max: number | undefined, unit: string): Generator<string> {
  if (min !== undefined && size < min) yield `must have at least ${min} ${unit}`;
  if (max !== undefined && size > max) yield `must have at most ${max} ${unit}`;
}

/** What is wrong with the value itself, leaving aside its items and fields. */
function* ownProblems(value: unknown, schema: Schema, budget: Budget): Generator<string> {
  const { minimum, maximum, exclusiveMinimum, exclusiveMaximum, pattern, format } = schema;
  budget.spend(10 + (schema.enum?.length ?? 0) + (schema.required?.length ?? 0));
  if (schema.enum && !schema.enum.some((allowed) => equal(allowed, value))) {
    yield `must be one of ${JSON.stringify(schema.enum)}`;
  }
  if (typeof value === "string") {
    budget.spend(value.length / 10);
    yield* outside([...value].length, schema.minLength, schema.maxLength, "characters");
    if (pattern && !isMatch(String(pattern), value, budget)) yield `must match ${pattern}`;
    if (formats.get(format)?.(value) === false) yield `must have the format ${format}`;
  } else if (typeof value === "number") {
    if (minimum !== undefined && (exclusiveMinimum ? value <= minimum : value < minimum)) {
      yield `must be ${exclusiveMinimum ? "more than" : "at least"} ${minimum}`;
    }
    if (maximum !== undefined && (exclusiveMaximum ? value >= maximum : value > maximum)) {
      yield `must be ${exclusiveMaximum ? "less than" : "at most"} ${maximum}`;
    }
  } else if (Array.isArray(value)) {
    yield* outside(value.length, schema.minItems, schema.maxItems, "items");
    if (schema.uniqueItems) spendOn(value, budget);
    if (schema.uniqueItems && new Set(value.map(json)).size < value.length) yield "must not repeat an item";
  } else if (isObject(value)) {
    const { length } = Object.keys(value);
    budget.spend(length);
    yield* outside(length, schema.minProperties, schema.maxProperties, "fields");
  }
  const fits = (option: Schema): boolean => schemaProblems(value, option, "", budget, true).next().done === true;
  if (schema.anyOf && !schema.anyOf.some(fits)) yield "must match one of the schemas in anyOf";
  if (schema.oneOf && schema.oneOf.filter(fits).length !== 1) yield "must match exactly one of the schemas in oneOf";
  if (schema.not && fits(schema.not)) yield "must not match the schema in not";
}

function* fieldProblems(
  value: JsonObject,
  schema: Schema,
  path: string,
  budget: Budget,
  open: boolean,
): Generator<string> {
  for (const name of schema.required ?? []) if (!Object.hasOwn(value, name)) yield `${path}.${name} is required`;
  for (const [name, field] of Object.entries(value)) {
    const known = schemaOfField(schema, name);
    if (known) yield* schemaProblems(field, known, `${path}.${name}`, budget, open);
    else if (!open && !schema["x-kubernetes-preserve-unknown-fields"]) yield `${path}.${name} is not in the schema`;
  }
}

/** An `open` schema, as inside `oneOf`, adds constraints and does not say which fields exist. */
export function* schemaProblems(
  value: unknown,
  schema: Schema,
  path: string,
  budget: Budget,
  open = false,
): Generator<string> {
  const types = schema["x-kubernetes-int-or-string"] ? (["integer", "string"] as const) : [schema.type];
  if (!types.some((type) => hasType(value, type))) return yield `${path} must be of type ${types.join(" or ")}`;
  for (const problem of ownProblems(value, schema, budget)) yield `${path} ${problem}`;
  for (const part of schema.allOf ?? []) yield* schemaProblems(value, part, path, budget, true);
  if (isObject(value)) yield* fieldProblems(value, schema, path, budget, open);
  if (!Array.isArray(value) || !schema.items) return;
  for (const [at, item] of value.entries()) yield* schemaProblems(item, schema.items, `${path}[${at}]`, budget, open);
}

/** The first part of a schema that is not shaped like one. A CRD cannot check below its top level. */
export function malformedIn(schema: unknown, path: string): string | undefined {
  if (!isObject(schema)) return path;
  const lists = ["enum", "required", "allOf", "anyOf", "oneOf", "x-kubernetes-validations"];
  const notList = lists.find((key) => !Array.isArray(schema[key] ?? []));
  if (notList) return `${path}.${notList}`;
  const { properties, items, additionalProperties, not, allOf = [], anyOf = [], oneOf = [] } = schema as Schema;
  const rules = (schema as Schema)["x-kubernetes-validations"];
  if (rules?.some((rule) => typeof rule?.rule !== "string")) return `${path}.x-kubernetes-validations`;
  const parts = [
    ...Object.entries(properties ?? {}).map(([name, part]) => [`properties.${name}`, part]),
    ...Object.entries({ items, additionalProperties, not }).filter(([, part]) => part !== undefined),
    ...Object.entries({ allOf, anyOf, oneOf }).flatMap(([key, list]) => (list ?? [0]).map((part) => [key, part])),
  ];
  return parts.map(([key, part]) => malformedIn(part, `${path}.${key}`)).find(Boolean);
}
