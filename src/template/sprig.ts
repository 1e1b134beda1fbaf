/** The sprig functions that classes use. Each gives what sprig 3.3 gives, or refuses. */
import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import { equal, isObject } from "../api/json.ts";
import { TemplateError, UnsupportedTemplate } from "./errors.ts";
import { json, quoted, show } from "./format.ts";
import { any, bool, costly, fixed, int, list, map, slice, type TemplateFunction, text, variadic } from "./functions.ts";
import { expand, isMatch, matchesOf, replaceMatches } from "./regex.ts";
import { satisfies } from "./semver.ts";
import { checkSize, compareBytes, entryOf, isNil, isTruthy, lengthOf, sliceBytes } from "./values.ts";

function refuse(what: string): never {
  throw new UnsupportedTemplate(`${what} is not supported`);
}

const ascii = (value: unknown): string => (/^\p{ASCII}*$/u.test(text(value)) ? text(value) : refuse("non-ASCII text"));
const present = (values: unknown[]): unknown[] => values.filter((value) => !isNil(value));
const strings = (value: unknown): string[] => present(Array.isArray(value) ? value : [value]).map(show);
const split = (separator: string, whole: string): string[] => (separator ? whole.split(separator) : [...whole]);
const digest = (algorithm: string): TemplateFunction =>
  fixed([text], (value) => createHash(algorithm).update(value).digest("hex"));

/** Go tells an int from an int64 in a list, and we do not. */
const comparable = (value: unknown): unknown => (typeof value === "bigint" ? refuse("an int as a list item") : value);
const includes = (items: unknown[], value: unknown): boolean =>
  items.some((item) => equal(item ?? null, comparable(value) ?? null));

function join(parts: string[], separator: string): string {
  checkSize(parts.length * separator.length);
  return parts.join(separator);
}

function repeat(count: number, unit: string): string {
  if (count < 0) throw new TemplateError("negative count");
  checkSize(count * unit.length);
  return unit.repeat(count);
}

const replace = (old: string, next: string, whole: string): string =>
  join(old ? whole.split(old) : ["", ...whole, ""], next);

const indent = (width: number, whole: string): string =>
  repeat(width, " ") + replace("\n", `\n${repeat(width, " ")}`, whole);

function trim(whole: string, strips: (character: string) => boolean): string {
  const characters = [...whole];
  const kept = (character: string): boolean => !strips(character);
  return characters.slice(characters.findIndex(kept), characters.findLastIndex(kept) + 1).join("");
}

function integer(value: unknown): bigint {
  if (typeof value === "bigint") return value;
  if (typeof value === "number")
    return Math.abs(value) < 2 ** 63 ? BigInt(Math.trunc(value)) : refuse("so large a number");
  if (typeof value !== "string") return value === true ? 1n : 0n;
  if (/^(0|-?[1-9]\d{0,17})$/.test(value)) return BigInt(value);
  return /\d/.test(value) ? refuse("a number that is not plain decimal") : 0n;
}

function float(value: unknown): number {
  if (typeof value === "number") return value;
  return Number(typeof value === "string" && /^-?\d{1,18}\.\d+$/.test(value) ? value : integer(value));
}

function divisor(value: unknown): bigint {
  if (integer(value) === 0n) throw new TemplateError("division by zero");
  return integer(value);
}

const fold = (step: (a: bigint, b: bigint) => bigint): TemplateFunction =>
  variadic([integer], (first, rest) => BigInt.asIntN(64, rest.map(integer).reduce(step, first)));

const textFunctions: Record<string, TemplateFunction> = {
  upper: fixed([ascii], (value) => value.toUpperCase()),
  lower: fixed([ascii], (value) => value.toLowerCase()),
  title: fixed([ascii], (value) => value.replace(/\b[a-z]/g, (letter) => letter.toUpperCase())),
  nospace: fixed([ascii], (value) => value.replace(/\s/g, "")),
  trim: fixed([text], (value) => trim(value, (character) => /\p{White_Space}/u.test(character))),
  trimAll: fixed([text, text], (characters, value) => {
    const set = new Set(characters);
    return trim(value, (character) => set.has(character));
  }),
  trimPrefix: fixed([text, text], (prefix, value) => (value.startsWith(prefix) ? value.slice(prefix.length) : value)),
  trimSuffix: fixed([text, text], (end, value) => (end && value.endsWith(end) ? value.slice(0, -end.length) : value)),
  trunc: fixed([int, text], (count, value) =>
    count < 0 ? sliceBytes(value, Math.max(0, lengthOf(value) + count)) : sliceBytes(value, 0, count),
  ),
  substr: fixed([int, int, text], (start, end, value) =>
    slice(value, Math.max(0, start), start >= 0 && (end < 0 || end > lengthOf(value)) ? undefined : end),
  ),
  contains: fixed([text, text], (part, value) => value.includes(part)),
  hasPrefix: fixed([text, text], (prefix, value) => value.startsWith(prefix)),
  hasSuffix: fixed([text, text], (suffix, value) => value.endsWith(suffix)),
  replace: fixed([text, text, text], replace),
  repeat: fixed([int, text], repeat),
  indent: fixed([int, text], indent),
  nindent: fixed([int, text], (width, value) => `\n${indent(width, value)}`),
  cat: (values) => strings(values).join(" "),
  quote: (values) => strings(values).map(quoted).join(" "),
  squote: (values) =>
    join(
      strings(values).map((value) => `'${value}'`),
      " ",
    ),
  toString: fixed([any], show),
  join: fixed([text, any], (separator, items) => join(strings(items), separator)),
  splitList: fixed([text, text], split),
  split: fixed([text, text], (separator, value) =>
    Object.fromEntries(split(separator, value).map((part, at) => [`_${at}`, part])),
  ),
  b64enc: fixed([text], (value) => Buffer.from(value).toString("base64")),
  b64dec: fixed([text], (value) => {
    const bytes = Buffer.from(value, "base64");
    return bytes.toString("base64") === value && isUtf8(bytes) ? bytes.toString() : refuse("anything but encoded text");
  }),
  sha1sum: digest("sha1"),
  sha256sum: digest("sha256"),
  toJson: fixed([any], json),
  mustToJson: fixed([any], json),
  regexMatch: costly((budget) => fixed([text, text], (pattern, value) => isMatch(pattern, value, budget))),
  regexFind: costly((budget) =>
    fixed([text, text], (pattern, value) => matchesOf(pattern, value, budget).next().value?.group() ?? ""),
  ),
  regexReplaceAll: costly((budget) =>
    fixed([text, text, text], (pattern, value, next) =>
      replaceMatches(pattern, value, (match) => expand(next, match, budget), budget),
    ),
  ),
  regexReplaceAllLiteral: costly((budget) =>
    fixed([text, text, text], (pattern, value, next) => replaceMatches(pattern, value, () => next, budget)),
  ),
  semverCompare: fixed([text, text], satisfies),
};

const numberFunctions: Record<string, TemplateFunction> = {
  int: fixed([integer], (value) => value),
  int64: fixed([integer], (value) => value),
  float64: fixed([any], float),
  atoi: fixed([text], (value) => (/^[+-]?\d+$/.test(value) ? integer(value.replace(/^\+?0*(?=\d)/, "")) : 0n)),
  add: fold((a, b) => a + b),
  add1: fixed([integer], (value) => BigInt.asIntN(64, value + 1n)),
  sub: fixed([integer, integer], (a, b) => BigInt.asIntN(64, a - b)),
  mul: fold((a, b) => a * b),
  div: fixed([integer, divisor], (a, b) => BigInt.asIntN(64, a / b)),
  mod: fixed([integer, divisor], (a, b) => a % b),
  max: fold((a, b) => (a - b > 0n ? a : b)),
  min: fold((a, b) => (a - b < 0n ? a : b)),
  until: fixed([int], (count) => {
    checkSize(Math.abs(count) * 16);
    return Array.from({ length: Math.abs(count) }, (_, at) => BigInt(count < 0 ? -at : at));
  }),
};

const collectionFunctions: Record<string, TemplateFunction> = {
  default: variadic([any], (fallback, [given]) => (isTruthy(given) ? given : fallback)),
  empty: fixed([any], (value) => !isTruthy(value)),
  coalesce: (values) => values.find(isTruthy),
  all: (values) => values.every(isTruthy),
  any: (values) => values.some(isTruthy),
  ternary: fixed([any, any, bool], (yes, no, condition) => (condition ? yes : no)),
  fail: fixed([text], (message) => {
    throw new TemplateError(message);
  }),
  list: (values) => values,
  first: fixed([list], (items) => items[0]),
  last: fixed([list], (items) => items.at(-1)),
  append: fixed([list, any], (items, value) => [...items, value]),
  prepend: fixed([list, any], (items, value) => [value, ...items]),
  // Go's result for nothing at all is a nil list, which JSON shows as null.
  concat: (lists) => (lists.map(list).some(isTruthy) ? lists.flat() : refuse("joining only empty lists")),
  compact: fixed([list], (items) => items.filter(isTruthy)),
  has: fixed([any, any], (value, items) => includes(list(items ?? []), value)),
  without: costly((budget) =>
    variadic([list], (items, omitted) => {
      budget.spend(items.length * omitted.length);
      return items.filter((item) => !includes(omitted, item));
    }),
  ),
  uniq: fixed([list], (items) => [...new Map(items.map((item) => [json(comparable(item)), item])).values()]),
  sortAlpha: fixed([any], (items) => strings(Array.isArray(items) ? items : show(items)).sort(compareBytes)),
  dict: (values) =>
    Object.fromEntries(
      values.flatMap((key, at) =>
        at % 2 ? [] : [[show(key), at + 1 < values.length ? (values[at + 1] ?? null) : ""]],
      ),
    ),
  hasKey: fixed([map, text], (entries, key) => entryOf(entries, key) !== undefined),
  get: fixed([map, text], (entries, key) => (entryOf(entries, key) === undefined ? "" : entries[key])),
  dig: variadic([text, any, any], (first, second, third, rest) => {
    const keys = [first, second, third, ...rest];
    const [fallback, start] = keys.splice(-2);
    let found = start;
    for (const key of keys) {
      if (!isObject(found)) throw new TemplateError("a key leads through something that is not a map");
      found = entryOf(found, text(key));
      if (found === undefined) return fallback;
    }
    return found;
  }),
};

export const sprigFunctions = { ...textFunctions, ...numberFunctions, ...collectionFunctions };
