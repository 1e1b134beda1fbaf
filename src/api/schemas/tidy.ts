/** Removes what a schema says is as good as absent. Unknown fields and wrong types stay, for validation to find. */
import * as z from "zod/mini";
import { equal, isObject, type JsonObject } from "../json.ts";

type Schema = z.core.$ZodTypes;

function unwrapped(schema: z.core.$ZodType): Schema {
  const { def } = (schema as Schema)._zod;
  if (def.type === "optional") return unwrapped(def.innerType);
  return def.type === "lazy" ? unwrapped((schema as z.core.$ZodLazy)._zod.innerType) : (schema as Schema);
}

/** Whether to remove an object's field. */
type Absent = (field: z.core.$ZodType, value: unknown) => boolean;

function pruned(schema: z.core.$ZodType, value: unknown, absent: Absent): unknown {
  if (typeof value !== "object" || value === null) return value;
  const { def } = unwrapped(schema)._zod;
  if (def.type === "array" && Array.isArray(value)) return value.map((item) => pruned(def.element, item, absent));
  if (!isObject(value) || (def.type !== "object" && def.type !== "record")) return value;
  const result: JsonObject = {};
  for (const name in value) {
    if (value[name] === null || value[name] === undefined || name === "__proto__") continue;
    const field = def.type === "object" && Object.hasOwn(def.shape, name) ? def.shape[name] : undefined;
    const child = field ? pruned(field, value[name], absent) : value[name];
    if (!field || !absent(field, child)) result[name] = child;
  }
  return result;
}

/** A copy without null fields, which the API server drops. Free-form JSON keeps its own. */
export const withoutNulls = (schema: z.core.$ZodType, value: unknown): unknown => pruned(schema, value, () => false);

function isMeaningless(field: z.core.$ZodType, value: unknown): boolean {
  if (field._zod.def.type !== "optional") return false;
  if (value === "" || value === 0) {
    const { type } = unwrapped(field)._zod.def;
    const fits = value === 0 ? type === "number" : type === "string" || type === "enum";
    return fits && !z.safeParse(field, value).success;
  }
  if (typeof value !== "object" || value === null) return false;
  const children = Object.values(value);
  // Such as `pods: { cidrBlocks: [] }`.
  if (children.length > 0)
    return isObject(value) && children.every((child) => equal(child, [])) && !z.safeParse(field, value).success;
  const schema = unwrapped(field);
  return schema._zod.def.type !== "unknown" && !z.globalRegistry.get(schema)?.keepEmpty;
}

/** A copy without the empty and zero values that v1beta1 wrote for "unset", and v1beta2 leaves out. */
export const withoutBlanks = (schema: z.core.$ZodType, value: unknown): unknown => pruned(schema, value, isMeaningless);
