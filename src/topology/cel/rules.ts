/** A schema's `x-kubernetes-validations`. The library is loaded when the first rule is met. */
import type { Environment } from "@marcbachmann/cel-js";
import { messageOf } from "../../api/errors.ts";
import { isObject, valueAt } from "../../api/json.ts";
import type { Budget } from "../../template/budget.ts";
import { memoize } from "../../template/memoize.ts";
import { Fault, within } from "../fault.ts";
import { type Schema, schemaOfField } from "../schema.ts";
import { createEnvironment, isDuration } from "./environment.ts";
import { metered } from "./meter.ts";

let loaded: Environment | undefined;
let paying: Budget;

const environment = (): Environment => (loaded ??= createEnvironment(() => paying));

const compile = memoize((rule: string) => {
  try {
    const { text, ...facts } = metered(environment().parse(rule).ast);
    const { error } = environment().check(text);
    if (error) throw error;
    return { evaluate: environment().parse(text), ...facts };
  } catch (error) {
    const [reason] = messageOf(error).split("\n");
    throw new Fault("UnsupportedExpression", `the CEL rule \`${rule}\` is not supported: ${reason}`);
  }
});

const escapes: Record<string, string> = { __: "underscores", ".": "dot", "-": "dash", "/": "slash" };

const reserved =
  /^(true|false|null|in|as|break|const|continue|else|for|function|if|import|let|loop|package|namespace|return|var|void|while)$/;

/** What a rule may call a declared field. A reserved word may be escaped or not. */
const namesOf = (field: string): string[] =>
  reserved.test(field) ? [field, `__${field}__`] : [field.replace(/__|[./-]/g, (mark) => `__${escapes[mark]}__`)];

function typedText(text: string, format: string | undefined): unknown {
  if (format === "date" || format === "date-time") return new Date(text);
  return format === "duration" && isDuration(text) ? compile("duration(self)").evaluate({ self: text }) : text;
}

/** The value with the types and field names that Kubernetes gives a rule. */
function typed(value: unknown, schema: Schema = {}): unknown {
  paying.spend(1);
  if (Number.isInteger(value) && schema.type !== "number") return BigInt(value as number);
  if (Array.isArray(value)) return value.map((item) => typed(item, schema.items));
  if (typeof value === "string") return typedText(value, schema.format);
  if (!isObject(value)) return value;
  const entries = Object.entries(value).flatMap(([name, field]) => {
    const inner = typed(field, schemaOfField(schema, name));
    return (schema.properties ? namesOf(name) : [name]).map((key) => [key, inner]);
  });
  return Object.fromEntries(entries);
}

function holds(rule: string, schema: Schema, value: unknown, old: unknown, budget: Budget): boolean {
  const { evaluate, steps, readsOld } = compile(rule);
  if (readsOld && old === undefined) return true;
  paying = budget;
  try {
    budget.spend(steps);
    return evaluate({ self: typed(value, schema), oldSelf: readsOld ? typed(old, schema) : null }) === true;
  } catch (error) {
    // Kubernetes refuses a value that lacks what a rule reads. Any other failure may be ours.
    if (valueAt(error, "code") === "no_such_key") return false;
    throw new Fault("UnsupportedExpression", `the CEL rule \`${rule}\` could not be evaluated`);
  } finally {
    // CEL passes over errors, so the limit's own may not have come out.
    within("UnsupportedExpression", `the CEL rule \`${rule}\``, () => budget.spend(0));
  }
}

/** The rules that a well-typed value breaks. Those that read `oldSelf` apply only where there is an `old` value. */
export function* brokenRules(
  value: unknown,
  schema: Schema | undefined,
  path: string,
  budget: Budget,
  old?: unknown,
): Generator<string> {
  if (!schema) return;
  for (const { rule, message, fieldPath = "" } of schema["x-kubernetes-validations"] ?? []) {
    if (!holds(rule, schema, value, old, budget)) yield `${path}${fieldPath}: ${message ?? `failed rule: ${rule}`}`;
  }
  if (Array.isArray(value)) {
    for (const [at, item] of value.entries()) yield* brokenRules(item, schema.items, `${path}[${at}]`, budget);
  } else if (isObject(value)) {
    for (const [name, field] of Object.entries(value)) {
      yield* brokenRules(field, schemaOfField(schema, name), `${path}.${name}`, budget, valueAt(old, name));
    }
  }
}
