import fc from "fast-check";
import { dump } from "js-yaml";
import { expect, test } from "vitest";
import { InputError } from "../../src/api/errors.ts";
import { documentsOf } from "../../src/input/documents.ts";
import { limits } from "../../src/input/limits.ts";
import { objectsIn } from "../../src/input/objects.ts";
import { asWorkload } from "../../src/input/shapes.ts";
import { sourceOf } from "../../src/input/sources.ts";

const read = (content) => [...documentsOf(sourceOf("f", Buffer.from(content)))];
const valuesIn = (content) => read(content).map(({ value }) => value);

const map = (name: string) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name },
  data: { x: "é\n---\n- }\n\n" },
});
const objects = [map("a"), map("b")];
const list = { apiVersion: "v1", items: objects, kind: "List" };
const untyped = objects.map(({ metadata, data }) => ({ metadata, data }));
const clean = objects.map((object) => dump(object)).join("---\n");
const utf16 = (text: string) => Buffer.from(`\ufeff${text}`, "utf16le");

test.each([
  ["CRLF", clean.replaceAll("\n", "\r\n")],
  ["bare carriage returns", `# a comment\n${clean}`.replaceAll("\n", "\r")],
  ["a bare list", JSON.stringify(objects)],
  ["a byte order mark", `\ufeff${clean}`],
  ["files with marks, joined", objects.map((object) => `\ufeff---\n${dump(object)}`).join("")],
  ["PowerShell's UTF-16", utf16(clean.replaceAll("\n", "\r\n"))],
  ["big-endian UTF-16 JSON", utf16(JSON.stringify(list)).swap16()],
  ["Helm's comments and empty documents", `---\n# Source: a\n--- # b\n\n---\n${clean}...\n---\nnull\n---`],
  ["a directive", `%YAML 1.1\n---\n${clean}`],
  ["kubectl's List", dump(list, { noArrayIndent: true })],
  ["an indented List", dump(list)],
  ["a List in flow style", dump(list, { flowLevel: 0 })],
  ["a List in a List", dump({ kind: "List", items: [list, { kind: "List", items: null }] })],
  ["a typed list", JSON.stringify({ kind: "ConfigMapList", apiVersion: "v1", items: untyped })],
  ["anchors across items", dump({ ...list, items: objects.map((object) => ({ ...object, data: objects[0].data })) })],
  ["JSON with tabs", JSON.stringify(list, null, "\t")],
  ["concatenated JSON", objects.map((object) => JSON.stringify(object)).join("")],
  ["JSON between separators", objects.map((object) => JSON.stringify(object)).join("\n---\n")],
])("%s gives the clean file's objects", (_, content) => expect(valuesIn(content)).toEqual(objects));

test("documents and items know their lines", () => {
  const lines = (text: string) => read(text).map(({ line }) => line);
  expect(lines("# c\n\na: 1\n---\nkind: List\nitems:\n- a: 1\n  b: 2\n# c\n- a: 2\n")).toEqual([3, 7, 10]);
  expect(lines('{"kind": "List", "items": [\n{},\n\n{}]}\n{}')).toEqual([2, 4, 5]);
  expect(() => read("a: 1\n---\nkind: List\nitems:\n- a: 1\n- a: [\n  }")).toThrow("f:7: not valid YAML");
});

test("items stay where they are in something that is not a List", () => {
  const value = { kind: "Basket", items: [{ a: 1 }, { a: 2 }] };
  expect([...valuesIn(dump(value)), ...valuesIn(JSON.stringify(value))]).toEqual([value, value]);
});

test("a dump that was cut short is an error, not a shorter list", () => {
  expect(() => read(JSON.stringify(list).slice(0, -20))).toThrow("cut short");
  expect(() => read(dump(list, { noArrayIndent: true }).replace("kind: List\n", ""))).toThrow("cut short");
});

test("a List may be larger than any one document", () => {
  const item = `- data: ${"x".repeat(limits.yamlDocumentBytes / 8)}\n`;
  expect(read(`items:\n${item.repeat(9)}kind: List\n`)).toHaveLength(9);
});

test.each([
  ["a huge YAML document", `a: ${"x".repeat(limits.yamlDocumentBytes)}`, "larger than 8 MB"],
  ["deep JSON", "[".repeat(101) + "]".repeat(101), "nested more than 100"],
  ["JSON with too many values", `[${"0,".repeat(limits.jsonDocumentValues + 1)}0]`, "values"],
])("refuses %s", (_, content, message) => expect(() => read(content)).toThrow(message));

const seeded = { seed: 8, numRuns: 500 };

test("any List reads as its items, in either format", () => {
  const text = fc.string({ unit: fc.constantFrom(..."a \n-#\"'\\{}[],:&*é", "---", "items:") });
  const item = fc.record(
    { items: fc.array(fc.oneof(text, fc.dictionary(text, text, { noNullPrototype: true }))), text },
    { noNullPrototype: true },
  );
  fc.assert(
    fc.property(fc.array(item), fc.boolean(), (items, noArrayIndent) => {
      expect(valuesIn(JSON.stringify({ items, kind: "List" }, null, 1))).toEqual(items);
      expect(valuesIn(dump({ items, kind: "List" }, { noArrayIndent }))).toEqual(items);
    }),
    seeded,
  );
});

test("a damaged file is read or refused, and never crashes", () => {
  const pod = { ...map("p"), kind: "Pod", spec: { containers: [{ resources: { requests: { cpu: 1 } } }] } };
  const whole = { ...list, items: [pod, ...objects] };
  const junk = fc.constantFrom("", ..."\n\t\0\"'{}[],:-#&*!|%\\", "<<: ", "\n---\n", "\nitems:\n", "\n- ", "null");
  const edits = fc.array(fc.tuple(fc.nat(500), fc.nat(12), junk), { minLength: 1, maxLength: 4 });
  fc.assert(
    fc.property(fc.constantFrom(clean, dump(whole), JSON.stringify(whole)), edits, (sample, changes) => {
      const damaged = changes.reduce((text, [at, cut, put]) => text.slice(0, at) + put + text.slice(at + cut), sample);
      try {
        objectsIn([sourceOf("f", Buffer.from(damaged))], "default", asWorkload);
      } catch (error) {
        expect(error).toBeInstanceOf(InputError);
      }
    }),
    { ...seeded, numRuns: 5000 },
  );
});
