import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { parseYaml } from "../../src/input/yaml.ts";
import { describeWith, program } from "../support/needs.ts";

const cases: [string, unknown][] = [
  ["[y, Yes, ON, n, no, Off, tRUE, 'yes']", [true, true, true, false, false, false, "tRUE", "yes"]],
  ["[0644, 0o644, 089, 0x1F, -0b11, 1_000, 0_7]", [420, 420, 89, 31, -3, 1000, 7]],
  ["[1.10, 1e3, .5, 5., +1, -0, 012345e6]", [1.1, 1000, 0.5, 5, 1, 0, 12_345_000_000]],
  ["[1:30, 1e999, _1, 0x, 1.2.3, ._5]", ["1:30", "1e999", "_1", "0x", "1.2.3", "._5"]],
  ["[~, null, NULL, nULL]", [null, null, null, "nULL"]],
  ["[2020-01-01, 2020-01-01T00:00:00Z, !!timestamp 2020-01-01]", ["2020-01-01", "2020-01-01T00:00:00Z", "2020-01-01"]],
  ['[!!binary aGk=, !!str 1, !!int "3", !x 12, !x {a: 1}, =, <<]', ["hi", "1", 3, "12", { a: 1 }, "=", "<<"]],
  ["{on: 1, 1.10: a, 0x10: b}", { true: 1, "1.1": "a", "16": "b" }],
  ["{a: 1, a: 2}", { a: 2 }],
  ["[&b {a: 1}, {<<: *b, a: 5}, {a: 5, <<: *b}]", [{ a: 1 }, { a: 5 }, { a: 1 }]],
  ["{<<: [{a: 1}, {a: 7, c: 9}]}", { a: 1, c: 9 }],
  ['{"<<": {a: 1}}', { "<<": { a: 1 } }],
  ["|\r\n  a\r\n  b\r\n", "a\nb\n"],
  ["[a,\nb]", ["a", "b"]],
];

test.each(cases)("reads %j", (text, value) => expect(parseYaml(`x: ${text}`)).toEqual({ x: value }));

describeWith(["kubectl"], "the real kubectl", () => {
  test("reads each of those in the same way", () => {
    const fields = cases.map(([text], index) => `x${index}: ${text}\n`).join("");
    const input = `apiVersion: example.com/v1\nkind: Sample\nmetadata: {name: a}\n${fields}`;
    const output = execFileSync(program("kubectl")!, "label --local -f - a=b -o json".split(" "), { input });
    const read = JSON.parse(output.toString());
    expect(cases.map((_, index) => read[`x${index}`])).toEqual(cases.map(([, value]) => value));
  });
});

test.each(["password: *hunter2", "password: !hunter2! x", 'password: "hunter2', "a: b\n  password: hunter2: x"])(
  "an error names the line and quotes nothing of %j",
  (text) => {
    expect(() => parseYaml(text, "a.yaml", 10)).toThrow(/^a\.yaml:1\d: not valid YAML: (?!.*hunter2)/);
  },
);

test("an unrendered Helm template is an error that says so", () => {
  expect(() => parseYaml("replicas: {{ .Values.replicas }}")).toThrow("helm template");
});

test("text pasted from a page is an error that says why", () => {
  expect(() => parseYaml("a:\u00a0b\nc: d")).toThrow("non-breaking space");
  expect(() => parseYaml("```yaml\na: b\n```")).toThrow("Markdown fence");
});

test("so is UTF-16 without a byte order mark", () => {
  expect(() => parseYaml(Buffer.from("a: b", "utf16le").toString())).toThrow("byte order mark");
});

test("no key reaches a prototype", () => {
  expect((parseYaml("__proto__: {polluted: 1}\n<<: {__proto__: {polluted: 1}}") as any).polluted).toBeUndefined();
});

const doubling = (first: string, use: (name: string) => string) =>
  `a0: &a0 ${first}\n${Array.from({ length: 40 }, (_, i) => `a${i + 1}: &a${i + 1} ${use(`*a${i}`)}`).join("\n")}`;

test.each([
  ["an alias bomb", doubling("[x]", (name) => `[${name}, ${name}]`), "aliases expand"],
  ["a merge bomb", doubling("{x: 1}", (name) => `{<<: [${name}, ${name}]}`), "aliases expand"],
  ["one long string, many times", `a: &a ${"x".repeat(100_000)}\nb: [${"*a,".repeat(100)}]`, "aliases expand"],
  ["an alias inside itself", "a: &a [*a]", "aliases nest"],
  ["deep nesting", "[".repeat(10_000), "nested more than 100"],
])("refuses %s", (_, text, message) => expect(() => parseYaml(text)).toThrow(message));
