/** A schema's `x-kubernetes-validations`. The library is loaded when the first rule is met. */
import { createRequire } from "node:module";
import { isIP } from "node:net";
import type { Environment } from "@marcbachmann/cel-js";
import { isCidr } from "../api/cidr.ts";
import { isObject, valueAt } from "../api/json.ts";
import { memoize } from "../template/memoize.ts";
import { compileRegex } from "../template/regex.ts";
import { Fault } from "./fault.ts";
import { type Schema, schemaOfField } from "./schema.ts";

let environment: Environment | undefined;

function load(): Environment {
  const library: typeof import("@marcbachmann/cel-js") = createRequire(import.meta.url)("@marcbachmann/cel-js");
  return new library.Environment({ enableOptionalTypes: true })
    .registerVariable("self", "dyn")
    .registerVariable("oldSelf", "dyn")
    .registerFunction("string.matchesAsGo(string): bool", (text, pattern) => compileRegex(pattern).test(text))
    .registerFunction("isIP(string): bool", (text) => isIP(text) !== 0)
    .registerFunction("isCIDR(string): bool", isCidr)
    .registerFunction("isURL(string): bool", (text) => text.startsWith("/") || URL.canParse(text));
}

const literals = /("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')/;

const compile = memoize((rule: string) => {
  environment ??= load();
  // The library's own `matches` takes JavaScript's patterns, which differ and can backtrack for ever.
  const pieces = rule.split(literals).map((piece, at) => (at % 2 ? piece : piece.replace(/\.matches\b/g, "$&AsGo")));
  const checked = environment.check(pieces.join(""));
  if (!checked.valid) {
    const reason = checked.error?.message.split("\n")[0];
    throw new Fault("UnsupportedExpression", `the CEL rule \`${rule}\` is not supported: ${reason}`);
  }
  const comparesWithOld = pieces.some((piece, at) => at % 2 === 0 && /\boldSelf\b/.test(piece));
  return { evaluate: environment.parse(pieces.join("")), comparesWithOld };
});

const escapes: Record<string, string> = { __: "underscores", ".": "dot", "-": "dash", "/": "slash" };

/** The value with the types and field names that Kubernetes gives a rule. */
function typed(value: unknown, schema: Schema = {}): unknown {
  if (Number.isInteger(value) && schema.type !== "number") return BigInt(value as number);
  if (Array.isArray(value)) return value.map((item) => typed(item, schema.items));
  if (!isObject(value)) return value;
  const entries = Object.entries(value).map(([name, field]) => [
    schema.properties ? name.replace(/__|[./-]/g, (mark) => `__${escapes[mark]}__`) : name,
    typed(field, schemaOfField(schema, name)),
  ]);
  return Object.fromEntries(entries);
}

function holds(rule: string, schema: Schema, value: unknown, old: unknown): boolean {
  const { evaluate, comparesWithOld } = compile(rule);
  if (comparesWithOld && old === undefined) return true;
  try {
    return evaluate({ self: typed(value, schema), oldSelf: typed(old ?? null, schema) }) === true;
  } catch (error) {
    // Kubernetes refuses a value that lacks what a rule reads. Any other failure may be ours.
    if (valueAt(error, "code") === "no_such_key") return false;
    throw new Fault("UnsupportedExpression", `the CEL rule \`${rule}\` could not be evaluated`);
  }
}

/** The rules that a well-typed value breaks. Those that read `oldSelf` apply only where there is an `old` value. */
export function* brokenRules(
  value: unknown,
  schema: Schema | undefined,
  path: string,
  old?: unknown,
): Generator<string> {
  if (!schema) return;
  for (const { rule, message, fieldPath = "" } of schema["x-kubernetes-validations"] ?? []) {
    if (!holds(rule, schema, value, old)) yield `${path}${fieldPath}: ${message ?? `failed rule: ${rule}`}`;
  }
  if (Array.isArray(value)) {
    for (const [at, item] of value.entries()) yield* brokenRules(item, schema.items, `${path}[${at}]`);
  } else if (isObject(value)) {
    for (const [name, field] of Object.entries(value)) {
      yield* brokenRules(field, schemaOfField(schema, name), `${path}.${name}`, valueAt(old, name));
    }
  }
}
