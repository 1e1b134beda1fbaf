import { expect, test } from "vitest";
import { applyHookPatch, forHook, mergePatchOf } from "../../src/hooks/patch.ts";

const object = Object.freeze({ apiVersion: "a/v1", kind: "A", metadata: { name: "x" }, spec: { a: 1, list: [1] } });
const encoded = (text: string, patchType: any = "JSONPatch") => ({
  patchType,
  patch: Buffer.from(text).toString("base64"),
});

test("both kinds of patch apply, and leave the original alone", () => {
  const desired = { ...object, spec: { list: [1, 2] } };
  expect(applyHookPatch(object, mergePatchOf(object, desired))).toEqual(desired);
  const operations = '[{"op":"remove","path":"/spec/a"},{"op":"add","path":"/spec/list/-","value":2}]';
  expect(applyHookPatch(object, encoded(operations))).toEqual(desired);
  expect(object.spec).toEqual({ a: 1, list: [1] });
});

test.each([undefined, {}, encoded("[]"), encoded("null"), encoded("{}", "JSONMergePatch")])(
  "%j changes nothing",
  (patch) => expect(applyHookPatch(object, patch)).toEqual(object),
);

const doubling = Array.from({ length: 60 }, (_, i) => ({ op: "copy", from: "/spec", path: `/spec/${i}` }));

test.each([
  ["not JSON in base64", encoded("s3cret")],
  ["patchType must be", encoded("{}", "Strategic")],
  ["list of operations", encoded("{}")],
  ["does not exist", encoded('[{"op":"replace","path":"/spec/b","value":"s3cret"}]')],
  ["not an object", encoded('"s3cret"', "JSONMergePatch")],
  ["copies more than 3 MiB", encoded(JSON.stringify(doubling))],
  ["cannot be applied", encoded('[{"op":"add","path":"/__proto__/a","value":1}]')],
])("a bad patch is refused without being quoted: %s", (problem, patch) => {
  expect(() => applyHookPatch(object, patch)).toThrow(problem);
  expect(() => applyHookPatch(object, patch)).not.toThrow("s3cret");
});

test("a request carries no status and no bookkeeping", () => {
  const full = { ...object, metadata: { name: "x", uid: "1", finalizers: ["f"] }, status: { ready: true } };
  expect(forHook(full)).toEqual(object);
});
