import { FAILSAFE_SCHEMA, type LoadOptions, load, Type, YAMLException } from "js-yaml";
import { InputError } from "../api/errors.ts";
import { isObject, type JsonObject } from "../api/json.ts";
import { LimitError, limits, megabytes } from "./limits.ts";

/** YAML as kubectl reads it. test/input/yaml.test.ts holds each rule here to the real program. */

const booleans = new Map([
  ..."y Y yes Yes YES true True TRUE on On ON".split(" ").map((word) => [word, true] as const),
  ..."n N no No NO false False FALSE off Off OFF".split(" ").map((word) => [word, false] as const),
]);
const nulls = new Set([null, "", "~", "null", "Null", "NULL"]);

/** NaN for text that is not a number. */
function numberIn(text: string | null): number {
  if (!text || !/^(?:[-+\d]|\.\d)/.test(text)) return Number.NaN;
  const digits = text.replaceAll("_", "").replace(/^[-+]/, "");
  const sign = text.startsWith("-") ? -1 : 1;
  if (/^0[0-7]+$/.test(digits)) return sign * Number.parseInt(digits, 8);
  const numeric = /^(?:0x[\da-f]+|0o[0-7]+|0b[01]+|(?:\.\d+|\d+(?:\.\d*)?)(?:e[-+]?\d+)?)$/i.test(digits);
  return numeric ? sign * Number(digits) : Number.NaN;
}

// kubectl lets a merge key override the keys before it, and js-yaml does not. So `<<` is read as
// a key that no file can hold, and `expand` does the merging.
const mergeKey = "\0<<";
let mergeKeys = 0;

const scalar = (name: string, resolve: (text: string) => boolean, construct: (text: string) => unknown): Type =>
  new Type(`tag:yaml.org,2002:${name}`, { kind: "scalar", resolve, construct });
const isNumber = (text: string): boolean => Number.isFinite(numberIn(text));

const schema = FAILSAFE_SCHEMA.extend({
  implicit: [
    scalar("null", nulls.has.bind(nulls), () => null),
    scalar("bool", booleans.has.bind(booleans), booleans.get.bind(booleans)),
    scalar("float", isNumber, numberIn),
    scalar(
      "merge-key",
      (text) => text === "<<",
      () => mergeKey + mergeKeys++,
    ),
  ],
  explicit: [
    scalar("int", isNumber, numberIn),
    scalar("binary", Boolean, (text) => Buffer.from(text, "base64").toString()),
    // Any other tag is ignored.
    ...(["scalar", "sequence", "mapping"] as const).map((kind) => new Type("", { kind, multi: true })),
  ],
});

/** A copy with merge keys applied, refusing aliases that would make it far larger than its text may be. */
function expand(document: unknown, where: string): unknown {
  let values = 0;
  let characters = 0;
  const copy = (value: unknown, depth: number): unknown => {
    if (typeof value === "string") characters += value.length;
    if (++values > limits.yamlDocumentValues || characters > limits.yamlDocumentBytes) {
      throw new LimitError(where, "aliases expand this document past the size limit");
    }
    if (typeof value === "string") return value.startsWith(mergeKey) ? "<<" : value;
    if (typeof value !== "object" || value === null) return value;
    if (depth > limits.nesting) throw new LimitError(where, `aliases nest more than ${limits.nesting} levels deep`);
    if (Array.isArray(value)) return value.map((item) => copy(item, depth + 1));
    const result: JsonObject = {};
    for (const [key, child] of Object.entries(value)) {
      characters += key.length;
      if (key === "[object Object]") throw new InputError(`${where}: a mapping is used as a key${templateHint}`);
      const copied = copy(child, depth + 1);
      if (!key.startsWith(mergeKey)) {
        if (key !== "__proto__") result[key] = copied;
        continue;
      }
      const merged = [copied].flat().reverse();
      if (!merged.every(isObject)) throw new InputError(`${where}: a merge key (<<) needs a mapping or a list of them`);
      for (const mapping of merged) Object.assign(result, mapping);
    }
    return result;
  };
  return copy(document, 1);
}

/** The last of two equal keys wins, so where files were joined without a marker the first object would vanish. */
export function checkOneObject(text: string, where: string): void {
  if ([/^kind:/gm, /^metadata:/gm].every((key) => (text.match(key)?.length ?? 0) > 1)) {
    throw new InputError(`${where}: this document holds two objects; put a line with --- between them`);
  }
}

const templateHint = ". If this is a Helm template, render it first with `helm template`";

const likelyCauses: [sign: string, hint: string][] = [
  ["\0", ". If it is UTF-16, it needs a byte order mark"],
  ["\u00a0", ". It has a non-breaking space, as text copied from a web page may"],
  ["```", ". Remove any Markdown fence (```) around it"],
  ["{{", templateHint],
];

/** Parses one document, or throws an InputError that quotes none of it. An empty one gives null. */
export function parseYaml(text: string, file = "YAML", firstLine = 1): unknown {
  const where = `${file}:${firstLine}`;
  if (text.length > limits.yamlDocumentBytes) {
    throw new LimitError(where, `a YAML document is larger than ${megabytes(limits.yamlDocumentBytes)}`);
  }
  let events = 0;
  const listener = (): void => {
    if (++events <= 2 * limits.yamlDocumentValues) return;
    throw new LimitError(where, `a YAML document has more than ${limits.yamlDocumentValues} values`);
  };
  try {
    // With `json`, the last of two equal keys wins.
    const document = load(text, { schema, json: true, listener, maxDepth: limits.nesting } as LoadOptions);
    // Going through JSON gives compact objects, whose strings do not keep the whole text alive.
    return JSON.parse(JSON.stringify(expand(document ?? null, where)));
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const at = `${file}:${firstLine + (error.mark?.line ?? 0)}`;
    if (error.reason.startsWith("nesting")) throw new LimitError(at, `nested more than ${limits.nesting} levels deep`);
    const [, hint = ""] = likelyCauses.find(([sign]) => text.includes(sign)) ?? [];
    // What follows these marks is the user's text: an unquoted password may be read as an alias or a tag.
    const reason = error.reason.replace(/ (?:"|!<).*|: .*/s, "");
    throw new InputError(`${at}: not valid YAML: ${reason}${hint}`);
  }
}
