import fc from "fast-check";
import { kinds } from "../../src/api/kinds.ts";
import { currentSchema, olderSchema } from "../../src/api/openapi.ts";
import { olderVersionsOf } from "../../src/api/versions.ts";

export const olderApiVersion = (kind) => `${kinds[kind].group}/${olderVersionsOf(kind).at(-1)}`;

const words = [
  "a",
  "b",
  "on",
  "1",
  "example.com/v1",
  "v1.33.4",
  "[1-2]",
  "Linux",
  "https://a",
  "/a",
  "10m",
  "90s",
  "0s",
  "1.5s",
];
const byName = {
  operator: ["Exists"],
  cidrBlocks: ["10.0.0.0/8"],
  address: ["10.0.0.1"],
  gateway: ["10.0.0.1"],
  template: ["{{ .random }}"],
  clusterName: ["a"],
  start: ["0 1 * * *"],
  timeZone: ["UTC"],
};

function stringsFor(schema, name: string) {
  if (schema.enum) return schema.enum;
  if (schema.format === "date-time") return ["2030-01-01T00:00:00Z"];
  if (schema.format === "byte") return ["YQ=="];
  if (name === "apiVersion") return ["example.com/v1", "example.org/v1beta1"];
  if (schema.pattern) return byName[name] ?? words.filter((word) => new RegExp(schema.pattern).test(word));
  return byName[name] ?? (name === "namespace" ? ["shop"] : ["a", "b", "on", "1"]);
}

/** Values of a schema, rich in zeros and empty values. `density` is how often an optional field is there. */
function valuesOf(schema, name: string, density: number, optional = false) {
  if (schema["x-kubernetes-preserve-unknown-fields"]) return fc.constantFrom(0, "", false, {}, [], { a: null }, "a");
  if (schema["x-kubernetes-int-or-string"]) return fc.constantFrom(0, 1, "25%");
  if (schema.type === "boolean") return fc.boolean();
  if (schema.type === "integer")
    return fc.constantFrom(
      ...[0, 1, 7, 61, 3600].filter(
        (n) => n <= (schema.maximum ?? n) && (n >= (schema.minimum ?? 0) || (optional && n === 0)),
      ),
    );
  if (schema.type === "string") {
    const mayBeEmpty = optional && !schema.format && !schema.pattern && name !== "apiVersion";
    return fc.constantFrom(...stringsFor(schema, name), ...(mayBeEmpty ? [""] : []));
  }
  if (schema.type === "array")
    return fc.array(valuesOf(schema.items, name, density), { minLength: schema.minItems, maxLength: 2 });
  if (schema.additionalProperties)
    return fc.dictionary(fc.constantFrom("a", "b", "z"), valuesOf(schema.additionalProperties, "", density), {
      noNullPrototype: true,
    });
  const fields = Object.entries(schema.properties).map(([field, child]) => {
    if (schema.required?.includes(field)) return [field, valuesOf(child, field, density)];
    const present = { arbitrary: valuesOf(child, field, density, true), weight: density };
    return [field, fc.oneof({ arbitrary: fc.constant(undefined), weight: 100 - density }, present)];
  });
  return fc.record(Object.fromEntries(fields));
}

/** Objects of the right shape, which may still break a rule that spans fields. */
export function objectsOf(kind, { older = false, density = 60 } = {}) {
  const { spec, status } = (older ? olderSchema(kind) : currentSchema(kind)).properties as any;
  return fc
    .record({
      apiVersion: fc.constant(older ? olderApiVersion(kind) : kinds[kind].apiVersion),
      kind: fc.constant(kind),
      metadata: fc.constant({ name: "a", namespace: "shop" }),
      spec: valuesOf(spec, "spec", density),
      status: status ? valuesOf(status, "status", density) : fc.constant(undefined),
    })
    .map((object) => JSON.parse(JSON.stringify(object)));
}
