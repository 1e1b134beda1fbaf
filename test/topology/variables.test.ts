import { expect, test } from "vitest";
import { mergePatch } from "../../src/api/json.ts";
import { topologyRefusal } from "../../src/topology/admission.ts";
import { checkDefinitions, checkedValues, clusterValues, defineVariables } from "../../src/topology/variables.ts";
import { small } from "./fleet.ts";

const define = (openAPIV3Schema, discovered = []) =>
  defineVariables(
    { spec: { variables: [{ name: "v", required: true, schema: { openAPIV3Schema } }] } } as any,
    discovered,
  );
const check = (schema, value, old?) =>
  checkedValues([{ name: "v", value }], define(schema), "here", old && [{ name: "v", value: old }])[0].value;
const ruled = (rule, schema = {}) => ({ ...schema, "x-kubernetes-validations": [{ rule }] });
const object = (properties, rest = {}) => ({ type: "object", properties, ...rest });
const [text, integer] = [{ type: "string" }, { type: "integer" }];

test("defaults fill absent fields at every depth, and leave zeros alone", () => {
  const disk = object({ size: { ...integer, default: 20 } });
  const schema = object({
    root: { ...disk, default: {} },
    spare: disk,
    more: { type: "array", items: disk },
    named: { type: "object", additionalProperties: disk },
  });
  expect(check(schema, { more: [{}, { size: 0 }], named: { a: {} } })).toEqual({
    root: { size: 20 },
    more: [{ size: 20 }, { size: 0 }],
    named: { a: { size: 20 } },
  });
});

test.each([
  [integer, 1, 1.5, "v must be of type integer"],
  [{ "x-kubernetes-int-or-string": true }, "5%", true, "integer or string"],
  [{ ...integer, minimum: 1, exclusiveMinimum: true }, 2, 1, "more than 1"],
  [{ ...integer, maximum: 3 }, 3, 4, "at most 3"],
  [{ ...text, maxLength: 1 }, "😀", "ab", "at most 1 characters"],
  [{ ...text, pattern: "(?i)^[[:alpha:]]+$" }, "aB", "a1", "must match"],
  [{ ...text, format: "cidr" }, "10.0.0.0/8", "10.0.0.0/33", "format cidr"],
  [{ ...text, format: "cidr" }, "fe80::/64", "fe80::%eth0/64", "format cidr"],
  [{ type: "array", items: text, uniqueItems: true }, ["a"], ["a", "a"], "must not repeat"],
  [{ type: "array", items: text }, [], ["a", null], "v[1] must be of type string"],
  [object({ a: text }, { required: ["a"] }), { a: "" }, {}, "v.a is required"],
  [object({ a: text }), {}, { constructor: 1 }, "v.constructor is not in the schema"],
  [object({ a: text }, { "x-kubernetes-preserve-unknown-fields": true }), { b: 1 }, { a: 1 }, "v.a must be of type"],
  [
    object({ a: text, b: text }, { oneOf: [{ required: ["a"] }, { required: ["b"] }] }),
    { a: "" },
    { a: "", b: "" },
    "exactly one",
  ],
  [
    ruled("self.min + 1 <= self.max", object({ min: integer, max: integer })),
    { min: 1, max: 2 },
    { min: 2, max: 2 },
    "failed rule",
  ],
  [ruled("self.a__dash__b == 'x'", object({ "a-b": text })), { "a-b": "x" }, {}, "failed rule"],
  [ruled("self / 2.0 > 0.4", { type: "number" }), 1, 0.5, "failed rule"],
  [ruled("self.matches('(?i)^(a+)+$')", text), "aA", `${"a".repeat(99)}!`, "failed rule"],
  [{ type: "array", items: ruled("isIP(self)", text) }, ["::1"], ["::1", "x"], "v[1]: failed rule"],
])("%j accepts %j and refuses %j", (schema, good, bad, message) => {
  expect(check(schema, good)).toEqual(good);
  expect(() => check(schema, bad)).toThrow(
    expect.objectContaining({ code: "InvalidVariables", message: expect.stringContaining(message) }),
  );
});

test("a rule that reads oldSelf applies only to a change", () => {
  const fixed = ruled("self == oldSelf", text);
  expect(check(fixed, "a")).toBe("a");
  expect(() => check(fixed, "a", "b")).toThrow("failed rule");
});

test("a rule that we cannot evaluate is not taken to pass or to fail", () => {
  expect(() => check(ruled("quantity(self).isInteger()", text), "1")).toThrow(
    expect.objectContaining({ code: "UnsupportedExpression" }),
  );
});

test("a variable must be defined, and given if it is required", () => {
  expect(() => clusterValues([], define(text))).toThrow("v is required");
  expect(() => clusterValues([{ name: "w", value: 1 }], define(text))).toThrow("w is not a variable of the class");
});

test("definitions must agree and be well formed", () => {
  const discovered = (openAPIV3Schema) => [{ name: "v", from: "disks", required: true, schema: { openAPIV3Schema } }];
  expect(() => checkDefinitions(define(text, discovered(text)))).not.toThrow();
  expect(() => checkDefinitions(define(text, discovered(integer)))).toThrow(
    "conflicting definitions, from inline and disks",
  );
  expect(() => checkDefinitions(define(object({ a: { enum: "x" } })))).toThrow(
    "malformed schema.openAPIV3Schema.properties.a.enum",
  );
});

test("the API refuses a version that could never be reached, or that comes in the middle of an upgrade", () => {
  const clusterClass = small.find(({ kind }) => kind === "ClusterClass");
  const at = (version, annotations = {}) =>
    mergePatch(small.at(-1), { metadata: { annotations }, spec: { controlPlaneRef: {}, topology: { version } } });
  const refusal = (before, after) => topologyRefusal(before, after, clusterClass)?.message;
  expect(refusal(at("v1.32.8"), at("v1.34.1"))).toBeUndefined();
  expect(refusal(at("v1.32.8"), at("v1.43.1"))).toContain("not among the class's kubernetesVersions");
  expect(refusal(at("v1.30.0"), at("v1.32.8"))).toContain("cannot skip minor versions");
  const step = { "topology.internal.cluster.x-k8s.io/upgrade-step": "v1.33.4" };
  expect(refusal(at("v1.33.4", step), at("v1.34.1"))).toContain("until the upgrade to v1.33.4 has finished");
});
