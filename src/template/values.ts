/**
 * Go's view of JSON data. A `number` is a float64, as every number in a variable is, and a `bigint` is an
 * int. `undefined` is a missing value and `null` a nil. Strings are measured and ordered by their UTF-8 bytes.
 */
import { isObject, type JsonObject } from "../api/json.ts";
import { TemplateError, UnsupportedTemplate } from "./errors.ts";

/** No text or list may outgrow this. It is well over what an API server would store. */
const maxSize = 4 << 20;

export function checkSize(size: number): void {
  if (size > maxSize) throw new UnsupportedTemplate(`it builds a value of more than ${maxSize >> 20} MiB`);
}

export const isNil = (value: unknown): value is null | undefined => value === undefined || value === null;

export function typeName(value: unknown): string {
  if (isNil(value)) return "nil";
  if (typeof value === "object") return Array.isArray(value) ? "list" : "map";
  return { bigint: "int", number: "float64", boolean: "bool" }[typeof value as string] ?? "string";
}

export const wrongType = (expected: string, value: unknown): TemplateError =>
  new TemplateError(`expected ${expected}, got ${typeName(value)}`);

export const compareBytes = (a: string, b: string): number => Buffer.compare(Buffer.from(a), Buffer.from(b));

const presentKeys = (map: JsonObject): string[] => Object.keys(map).filter((key) => map[key] !== undefined);

export const sortedKeys = (map: JsonObject): string[] => presentKeys(map).sort(compareBytes);

export const entryOf = (map: JsonObject, key: string): unknown => (Object.hasOwn(map, key) ? map[key] : undefined);

export function lengthOf(value: unknown): number {
  if (typeof value === "string") return Buffer.byteLength(value);
  if (Array.isArray(value)) return value.length;
  if (isObject(value)) return presentKeys(value).length;
  throw wrongType("something with a length", value);
}

export const isTruthy = (value: unknown): boolean =>
  typeof value === "object" && value !== null ? lengthOf(value) > 0 : Boolean(value);

export function sliceBytes(text: string, start: number, end?: number): string {
  const bytes = Buffer.from(text);
  if ([start, end ?? 0].some((at) => ((bytes[at] ?? 0) & 0xc0) === 0x80)) {
    throw new UnsupportedTemplate("cutting a string inside a character is not supported");
  }
  return bytes.subarray(start, end).toString();
}
