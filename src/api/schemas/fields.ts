/** The vocabulary that every schema is written in. What only a CRD needs rides along as metadata. */
import * as z from "zod/mini";

type Schema = z.core.$ZodType;
type Shape = Record<string, Schema>;
type Optional<S extends Shape> = { [K in keyof S]: z.ZodMiniOptional<S[K]> };

/** A copy of the schema that adds these keywords to its part of the CRD. */
export const marked = <S extends z.ZodMiniType>(schema: S, keywords: Record<string, unknown>): S =>
  schema.check(z.meta(keywords));

/** A schema that is built when an object first has the field, since building them all would slow every plan's start. */
export function later<S extends z.ZodMiniType>(build: () => S): z.ZodMiniLazy<S> {
  let built: S | undefined;
  // zod asks again wherever the field is used when it writes JSON Schema.
  const schema = z.lazy(() => (built ??= build()));
  // zod would build it at once to learn whether it has a default, and none of ours has.
  Object.defineProperties(schema._zod, { optin: { value: undefined }, optout: { value: undefined } });
  return schema;
}

const optionals = new Map<Schema, Schema>();

function optionalOf(schema: Schema): Schema {
  const optional = optionals.get(schema) ?? z.optional(schema);
  optionals.set(schema, optional);
  return optional;
}

/** An object that knows no other fields. */
export function struct<R extends Shape, O extends Shape = Record<never, never>>(required: R, optional?: O) {
  const shape: Shape = { ...required };
  for (const name in optional) shape[name] = optionalOf(optional[name] as Schema);
  return z.strictObject(shape as R & Optional<O>);
}

/** An object whose fields are all optional. */
export const options = <O extends Shape>(optional: O) => struct({}, optional);

const texts = new Map<string, z.ZodMiniString<string>>();

/** A string of `min` to `max` characters. */
export function text(max: number, min = 1): z.ZodMiniString<string> {
  const key = `${min}-${max}`;
  const schema = texts.get(key) ?? z.string().check(z.minLength(min), z.maxLength(max));
  texts.set(key, schema);
  return schema;
}

/** A string that matches a pattern. `shape` says so in words, and follows "must be". */
export const matching = (max: number, pattern: RegExp, shape: string, min = 1) =>
  text(max, min).check(z.regex(pattern, `must be ${shape}`));

export const anyText = z.string();
export const flag = z.boolean();
export const int32 = z.int32();
export const int64 = z.int();
export const between = (min: number, max = 2 ** 31 - 1) => int32.check(z.gte(min), z.lte(max));
export const count = between(0);
export const seconds = between(0);
export const time = z.iso.datetime({ offset: true });
export const textMap = z.record(anyText, anyText);
export const intOrText = marked(z.union([int32, anyText]), { "x-kubernetes-int-or-string": true });
export const anyJson = marked(z.unknown(), { "x-kubernetes-preserve-unknown-fields": true });

/** A list that server-side apply replaces whole. */
export const list = <S extends Schema>(item: S, max?: number) =>
  max === undefined ? z.array(item) : z.array(item).check(z.maxLength(max));

/** A list that would make no sense empty. */
export const filledList = <S extends Schema>(item: S, max: number) => list(item, max).check(z.minLength(1));

/** A list that server-side apply merges by these keys, which no two items may share. */
export const keyedList = <S extends Schema>(item: S, max: number, ...keys: string[]) =>
  marked(list(item, max), { "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": keys }).check((context) => {
    const seen = new Set<string>();
    for (const [index, entry] of context.value.entries()) {
      const key = keys.map((name) => (entry as Record<string, unknown>)[name]).join("\n");
      const message = `repeats the ${keys.join(" and ")} of an earlier item`;
      if (seen.has(key)) context.issues.push({ code: "custom", input: entry, path: [index], message });
      seen.add(key);
    }
  });

/** A field that means something even when it is empty, so that conversion must keep it. */
export const meaningfulWhenEmpty = <S extends z.ZodMiniType>(schema: S): S => marked(schema, { keepEmpty: true });

/** An object that server-side apply replaces whole. */
export const atomic = <S extends z.ZodMiniType>(schema: S): S => marked(schema, { "x-kubernetes-map-type": "atomic" });
