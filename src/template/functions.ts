/** How template functions are declared, and the ones that Go itself provides. */
import { isObject, type JsonObject } from "../api/json.ts";
import type { Budget } from "./budget.ts";
import { TemplateError, UnsupportedTemplate } from "./errors.ts";
import { show, sprint, sprintf } from "./format.ts";
import { compareBytes, entryOf, isNil, isTruthy, lengthOf, sliceBytes, typeName, wrongType } from "./values.ts";

/** The size of the arguments is paid for. A function that can do more work than that spends it from the budget. */
export type TemplateFunction = (args: unknown[], budget: Budget) => unknown;

/** Checks one argument. */
type Parameter<T> = (value: unknown) => T;

const parameter =
  <T>(expected: string, fits: (value: unknown) => value is T): Parameter<T> =>
  (value) => {
    if (!fits(value)) throw wrongType(expected, value);
    return value;
  };

export const any: Parameter<unknown> = (value) => value;
export const text = parameter("a string", (value) => typeof value === "string");
export const bool = parameter("a bool", (value) => typeof value === "boolean");
export const list: Parameter<unknown[]> = parameter("a list", Array.isArray);
export const map: Parameter<JsonObject> = (value) => parameter("a map", isObject)(value ?? {});
export const int: Parameter<number> = (value) => Number(parameter("an int", (v) => typeof v === "bigint")(value));

type Parameters<A extends unknown[]> = { [K in keyof A]: Parameter<A[K]> };

/** A function whose body is given any further arguments as one last list. */
export const variadic =
  <A extends unknown[]>(
    parameters: Parameters<A>,
    body: (...args: NoInfer<[...A, unknown[]]>) => unknown,
  ): TemplateFunction =>
  (args) => {
    if (args.length < parameters.length) throw new TemplateError("too few arguments");
    return body(...(parameters.map((check, at) => check(args[at])) as A), args.slice(parameters.length));
  };

export const fixed =
  <A extends unknown[]>(parameters: Parameters<A>, body: (...args: NoInfer<A>) => unknown): TemplateFunction =>
  (args) => {
    if (args.length !== parameters.length) throw new TemplateError(`it takes ${parameters.length} arguments`);
    return body(...(parameters.map((check, at) => check(args[at])) as A));
  };

export const costly =
  (define: (budget: Budget) => TemplateFunction): TemplateFunction =>
  (args, budget) =>
    define(budget)(args, budget);

const incomparable = (a: unknown, b: unknown): TemplateError =>
  new TemplateError(`cannot compare ${typeName(a)} with ${typeName(b)}`);

function same(a: unknown, b: unknown): boolean {
  if (isNil(a) || isNil(b)) return isNil(a) && isNil(b);
  if (typeof a !== typeof b || typeof a === "object") throw incomparable(a, b);
  return a === b;
}

function order(a: unknown, b: unknown): number {
  if (typeof a === "string" && typeof b === "string") return compareBytes(a, b);
  if (typeof a === "number" && typeof b === "number") return a - b;
  if (typeof a === "bigint" && typeof b === "bigint") return Number(a - b);
  throw incomparable(a, b);
}

function item(collection: unknown, key: unknown): unknown {
  if (isObject(collection)) return entryOf(collection, text(key));
  if (isNil(collection) || lengthOf(collection) <= int(key) || int(key) < 0) throw new TemplateError("no such item");
  if (typeof collection === "string") return BigInt(Buffer.from(collection)[int(key)] ?? 0);
  return list(collection)[int(key)];
}

export function slice(whole: unknown, start = 0, end = lengthOf(whole)): unknown {
  if (start < 0 || start > end || end > lengthOf(whole)) throw new TemplateError("index out of range");
  return typeof whole === "string" ? sliceBytes(whole, start, end) : list(whole).slice(start, end);
}

/** Stands for a function that Go has and we do not. */
const unsupported = (): never => {
  throw new UnsupportedTemplate("this function is not supported");
};

export const goFunctions: Record<string, TemplateFunction> = {
  // The evaluator stops at the argument that decides these two, so it is the last one.
  and: variadic([any], (first, rest) => [first, ...rest].at(-1)),
  or: variadic([any], (first, rest) => [first, ...rest].at(-1)),
  not: fixed([any], (value) => !isTruthy(value)),
  eq: variadic([any, any], (a, b, more) => [b, ...more].some((other) => same(a, other))),
  ne: fixed([any, any], (a, b) => !same(a, b)),
  lt: fixed([any, any], (a, b) => order(a, b) < 0),
  le: fixed([any, any], (a, b) => order(a, b) <= 0),
  gt: fixed([any, any], (a, b) => order(a, b) > 0),
  ge: fixed([any, any], (a, b) => order(a, b) >= 0),
  len: fixed([any], (value) => BigInt(lengthOf(value))),
  index: variadic([any], (collection, keys) => keys.reduce(item, collection)),
  slice: variadic([any], (whole, bounds) => (bounds.length > 2 ? unsupported() : slice(whole, ...bounds.map(int)))),
  print: sprint,
  println: (values) => `${values.map(show).join(" ")}\n`,
  printf: variadic([text], sprintf),
  call: unsupported,
  html: unsupported,
  js: unsupported,
  urlquery: unsupported,
};
