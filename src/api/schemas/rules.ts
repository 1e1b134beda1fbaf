/** Rules that reach past one field's type. Each is stated once, beside its CEL form where the API server can run it. */
import type * as z from "zod/mini";
import { marked } from "./fields.ts";

export interface Rule<T> {
  /** The field to blame, as a dotted path from the value. By default, the value itself. */
  at?: string;
  message: string;
  holds(value: T): boolean;
  cel?: string;
  /** Upstream has no such rule, so it binds only an object that is created, or a field that changes. */
  ours?: boolean;
}

export function ruled<S extends z.ZodMiniType>(schema: S, ...rules: Rule<z.output<S>>[]): S {
  const validations = rules.flatMap(({ at, message, cel }) =>
    cel ? [{ rule: cel, message, ...(at && { fieldPath: `.${at}` }) }] : [],
  );
  return marked(schema, validations.length > 0 ? { "x-kubernetes-validations": validations } : {}).check((context) => {
    for (const { at, message, holds, ours } of rules) {
      if (holds(context.value)) continue;
      const path = at?.split(".") ?? [];
      context.issues.push({ code: "custom", input: context.value, path, message, params: { ours }, continue: true });
    }
  });
}

type Fields<Name extends string> = Partial<Record<Name, unknown>>;

export const notBoth = <Name extends string>(a: Name, b: Name): Rule<Fields<Name>> => ({
  message: `may have ${a} or ${b}, but not both`,
  holds: (value) => value[a] === undefined || value[b] === undefined,
});

export const either = <Name extends string>(a: Name, b: Name): Rule<Fields<Name>> => ({
  message: `needs ${a} or ${b}`,
  holds: (value) => value[a] !== undefined || value[b] !== undefined,
  cel: `has(self.${a}) || has(self.${b})`,
});

export const notEmpty: Rule<object> = { message: "must not be empty", holds: (value) => Object.keys(value).length > 0 };

export const distinct = <Name extends string>(key: Name): Rule<readonly Fields<Name>[]> => ({
  message: `may have each ${key} only once`,
  holds: (items) => new Set(items.map((item) => item[key])).size === items.length,
});
