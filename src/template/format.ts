/** Values as Go's fmt and encoding/json print them. */
import { isObject } from "../api/json.ts";
import { UnsupportedTemplate } from "./errors.ts";
import { checkSize, isNil, sortedKeys, typeName } from "./values.ts";

/** `%v`. */
export function show(value: unknown): string {
  if (isNil(value)) return "<nil>";
  if (Array.isArray(value)) return `[${value.map(show).join(" ")}]`;
  if (isObject(value)) {
    const entries = sortedKeys(value).map((key) => `${key}:${show(value[key])}`);
    return `map[${entries.join(" ")}]`;
  }
  if (typeof value !== "number") return String(value);
  if (value === 0) return Object.is(value, -0) ? "-0" : "0";
  const size = Math.abs(value);
  return size >= 1e-4 && size < 1e6
    ? String(value)
    : value.toExponential().replace(/e(?<sign>[+-])(?<digit>\d)$/, "e$<sign>0$<digit>");
}

const hex = (character: string, digits: number): string =>
  (character.codePointAt(0) ?? 0).toString(16).padStart(digits, "0");

/** `%q`. */
export function quoted(text: string): string {
  const escaped = text.replace(/["\\]|[^\p{L}\p{M}\p{N}\p{P}\p{S} ]/gu, (character) => {
    const letter = 'abfnrtv\\"'['\x07\b\f\n\r\t\v\\"'.indexOf(character)];
    if (letter) return `\\${letter}`;
    if (character < "\x80") return `\\x${hex(character, 2)}`;
    return character.length === 1 ? `\\u${hex(character, 4)}` : `\\U${hex(character, 8)}`;
  });
  return `"${escaped}"`;
}

export function sprint(values: unknown[]): string {
  const spaced = (at: number): boolean => at > 0 && ![values[at], values[at - 1]].some((v) => typeof v === "string");
  return values.map((value, at) => (spaced(at) ? " " : "") + show(value)).join("");
}

function formatOne(verb: string, precision: string | undefined, value: unknown): string | undefined {
  if (precision !== undefined) {
    if (verb !== "f" || typeof value !== "number" || Math.abs(value) >= 1e21 || Object.is(value, -0)) return undefined;
    // Go rounds an exact tie to even, and JavaScript away from zero.
    const tie = /50*$/.exec(value.toFixed(100))?.[0].length === 100 - Number(precision);
    return tie ? undefined : value.toFixed(Number(precision));
  }
  if (verb === "v") return show(value);
  if (verb === "f") return formatOne(verb, "6", value);
  if (typeof value === "string") return verb === "s" ? value : verb === "q" ? quoted(value) : undefined;
  if (typeof value === "bigint") return verb === "d" ? String(value) : verb === "x" ? value.toString(16) : undefined;
  return typeof value === "boolean" && verb === "t" ? String(value) : undefined;
}

/** Where Go would print a complaint such as `%!d(float64=3)` into the text, this refuses. */
export function sprintf(format: string, values: unknown[]): string {
  let used = 0;
  let size = 0;
  const text = format.replace(/%([-0]?)([1-9]\d{0,3})?(?:\.(\d\d?))?(.?)/gs, (written, flag, width, digits, verb) => {
    if (written === "%%") return "%";
    const value = values[used++];
    const body = used > values.length ? undefined : formatOne(verb, digits, value);
    if (body === undefined || (width && (typeof value === "object" || value === undefined))) {
      throw new UnsupportedTemplate(`the verb ${written} is not supported for a value of type ${typeName(value)}`);
    }
    const padding = (flag === "0" ? "0" : " ").repeat(Math.max(0, Number(width ?? 0) - [...body].length));
    size += padding.length + body.length;
    checkSize(size);
    if (flag === "-") return body + padding;
    const signed = flag === "0" && typeof value !== "string" && body[0] === "-";
    return signed ? `-${padding}${body.slice(1)}` : padding + body;
  });
  if (used < values.length) throw new UnsupportedTemplate("more values than verbs are not supported");
  return text;
}

/** Compact JSON with sorted keys, safe inside HTML. */
export function json(value: unknown): string {
  if (isNil(value)) return "null";
  if (Array.isArray(value)) return `[${value.map(json).join(",")}]`;
  if (isObject(value)) return `{${sortedKeys(value).map((key) => `${json(key)}:${json(value[key])}`)}}`;
  if (typeof value !== "string") return Object.is(value, -0) ? "-0" : String(value);
  return JSON.stringify(value).replace(/[<>&\u2028\u2029]/g, (character) => `\\u${hex(character, 4)}`);
}
