import { Environment } from "@marcbachmann/cel-js";
import { expect, test } from "vitest";
import { mergePatch } from "../../src/api/json.ts";
import { topologyRefusal } from "../../src/topology/admission.ts";
import {
  checkDefinitions,
  checkedValues,
  clusterValues,
  defineVariables,
  variablesBudget,
} from "../../src/topology/variables.ts";
import { small } from "./fleet.ts";

const define = (openAPIV3Schema, discovered = []) =>
  defineVariables(
    { spec: { variables: [{ name: "v", required: true, schema: { openAPIV3Schema } }] } } as any,
    discovered,
  );
const check = (schema, value, old?) =>
  checkedValues(
    [{ name: "v", value }],
    define(schema),
    "here",
    variablesBudget(),
    old && [{ name: "v", value: old }],
  )[0].value;
const ruled = (rule, schema = {}) => ({ ...schema, "x-kubernetes-validations": [{ rule }] });
const object = (properties, rest = {}) => ({ type: "object", properties, ...rest });
const list = (items) => ({ type: "array", items });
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
  [ruled("self. matches('^(a+)+$') && matches(self, r'^\\w')", text), "aa", `${"a".repeat(99)}!`, "failed rule"],
  [
    ruled("self.__namespace__ == self.namespace && self.__in__ > 0", object({ namespace: text, in: integer })),
    { namespace: "a", in: 1 },
    { namespace: "a", in: 0 },
    "failed rule",
  ],
  [
    ruled("self[0] < self[1] && duration(self[0]) > duration('1s')", list({ ...text, format: "duration" })),
    ["9m", "10m"],
    ["10m", "9m"],
    "failed rule",
  ],
  [
    ruled("self[0] < self[1]", list({ ...text, format: "date-time" })),
    ["2030-01-01T02:00:00+02:00", "2030-01-01T01:00:00Z"],
    ["2030-01-01T01:00:00Z", "2030-01-01T02:00:00+02:00"],
    "failed rule",
  ],
  [ruled("isQuantity(self)", text), "1.5Gi", "1.5GB", "failed rule"],
  [ruled("quantity(self).isGreaterThan(quantity('1G'))", text), "1Gi", "1000M", "failed rule"],
  [ruled("quantity(self).isLessThan(quantity('1'))", text), "999m", "1000m", "failed rule"],
  [ruled("quantity(self).compareTo(quantity('1Ki')) == -1", text), "1k", "1024", "failed rule"],
  [ruled("quantity(self) == quantity('0.5Gi')", text), "512Mi", "500Mi", "failed rule"],
  [ruled("quantity(self).asApproximateFloat() == 0.07", text), "70m", "7m", "failed rule"],
  [ruled("self.isSorted()", list(integer)), [2, 2, 10], [10, 2], "failed rule"],
  [ruled("self.sum() == 0", list(integer)), [], [1, 2], "failed rule"],
  [ruled("self.max() - self.min() == 8", list(integer)), [3, 10, 2], [3, 10], "failed rule"],
  [ruled("self.indexOf('b') == 1 && self[1].indexOf('b') == 0", list(text)), ["a", "b"], ["b", "b"], "failed rule"],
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
  expect(() => check(ruled("url(self).getHost() == 'a'", text), "1")).toThrow(
    expect.objectContaining({ code: "UnsupportedExpression" }),
  );
});

test.each([
  "self.n - (self.n - 1) == 1 && -(self.n + 1) < -3",
  "self.n / (2 * 2) == 0 && !(self.n % 2 == 0)",
  "(self.n > 5 ? 'a' : 'b') == 'b' ? true : false",
  "self.n == 3.0 && self.f > 1 && self.f < 1.5000000001",
  "has(self.m.a) && !has(self.m.z) && 'a' in self.m && self.m['a'] == 'x'",
  "self.?z.orValue(2) == 2 && self.m[?'a'].hasValue() && self.?z.or(self.?n).value() == 3",
  "self.l.all(x, self.l.exists_one(y, x == y)) && self.m.exists(k, k == 'a')",
  "self.l.map(x, x != 'a', x + x) == ['bb'] && self.l.filter(x, x in ['a']).size() == 1",
  "cel.bind(j, self.l.join('-'), j.split('-') == self.l && size(j) == 3) && self.l.join() == 'ab'",
  "{'k': [1, 2]}['k'][1] == 2 && size(self.m) == 1 && [].size() == 0 && self.l != []",
  `"""it's""" == "it's" // it's a comment\n && r'\\d' == '\\\\d' && b'a'.size() == 1 && 1u < 2u`,
  "self.z == 1 || type(self.n) == int && string(self.n) == '3' && int('3') == self.n && self.m != null",
  "timestamp('2030-01-01T00:00:00Z') + duration('1h') > timestamp('2030-01-01T00:30:00Z')",
  Array.from({ length: 200 }, (_, at) => `self.n==${202 - at}`).join("||"),
])("counting a rule's cost keeps its meaning: %#", (rule) => {
  const self = { n: 3, f: 1.5, m: { a: "x" }, l: ["a", "b"] };
  const plain = new Environment({ enableOptionalTypes: true, unlistedVariablesAreDyn: true });
  expect(plain.evaluate(rule, { self: { ...self, n: 3n } })).toBe(true);
  const open = { "x-kubernetes-preserve-unknown-fields": true };
  expect(check(ruled(rule, open), self)).toEqual(self);
  expect(() => check(ruled(`!(${rule})`, open), self)).toThrow("failed rule");
});

const names = (length) => Array.from({ length }, (_, at) => `name-${at}`);
const unique = ruled("self.all(a, self.exists_one(b, a == b))", list(text));
const doubled = (step) => `${`cel.bind(self, ${step}, `.repeat(40)}self == self${")".repeat(40)}`;
const multiplying = (depth) =>
  depth ? { ...list(multiplying(depth - 1)), default: Array(20).fill(null) } : { default: 1 };

test("large values of real shapes are within the limit", () => {
  expect(check(unique, names(500))).toHaveLength(500);
  expect(check({ ...list({ ...text, pattern: "^[a-z]+-[0-9]+$" }), uniqueItems: true }, names(50_000))).toHaveLength(
    50_000,
  );
});

test.each([
  ["nested loops", ruled("self.all(a, self.all(b, self.all(c, true)))", list(text)), names(5000)],
  ["loops whose failure is passed over", ruled("self.all(a, self.all(b, true)) || true", list(text)), names(5000)],
  ["a search in a loop", ruled("self.all(a, a in self)", list(text)), names(50_000)],
  ["many cheap rules", list(unique), Array(100).fill(names(300))],
  ["a list that doubles", ruled(doubled("self + self"), list(text)), ["a"]],
  ["a value that shares its halves", ruled(doubled("dyn([self, self])"), list(text)), ["a"]],
  ["a long separator", ruled("self.split('').join(self) != ''", text), "a".repeat(20_000)],
  ["a large pattern in a rule", ruled("self.matches('[ab]*a[ab]{999}c')", text), "ab".repeat(100_000)],
  ["a large pattern in a schema", { ...text, pattern: "[ab]*a[ab]{999}c" }, "ab".repeat(100_000)],
  ["defaults within defaults", multiplying(9), null],
])("the limit stops %s", (_, schema, value) => {
  expect(() => check(schema, value)).toThrow(
    expect.objectContaining({
      code: "UnsupportedExpression",
      message: expect.stringMatching(/^variable v: .*more than 10,000,000 steps$/),
    }),
  );
});

test("a long number is not read as a duration", () => {
  expect(() => check(ruled("duration(self) > duration('1s')", text), "1".repeat(100_000))).toThrow(
    "could not be evaluated",
  );
});

test("a variable must be defined, and given if it is required", () => {
  expect(() => clusterValues([], define(text), variablesBudget())).toThrow("v is required");
  expect(() => clusterValues([{ name: "w", value: 1 }], define(text), variablesBudget())).toThrow(
    "w is not a variable of the class",
  );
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
