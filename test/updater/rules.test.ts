import { describe, expect, test } from "vitest";
import { applyHookPatch } from "../../src/hooks/patch.ts";
import { answerCanUpdateMachine, answerCanUpdateMachineSet } from "../../src/updater/rules.ts";
import { parseRules } from "../../src/updater/rules-file.ts";

const parse = (...rules) => parseRules({ kind: "InPlaceRules", rules }, "rules.yaml");

const rules = parse(
  { name: "keys", paths: ["bootstrapConfig.spec.users"], affectsAvailability: false },
  { name: "tags", paths: ['infrastructureMachine.spec.tags["a.io/b"]'], affectsAvailability: false },
  { name: "disk", paths: ["infrastructureMachine.spec.disk"], affectsAvailability: false },
  { name: "disk-type", paths: ["infrastructureMachine.spec.disk.type"] },
  { name: "kubelet", paths: ["machine.spec.version"] },
);

const forms = {
  CanUpdateMachine: [answerCanUpdateMachine, ["machine", "infrastructureMachine", "bootstrapConfig"], (spec) => spec],
  CanUpdateMachineSet: [
    answerCanUpdateMachineSet,
    ["machineSet", "infrastructureMachineTemplate", "bootstrapConfigTemplate"],
    (spec) => ({ template: { spec } }),
  ],
} as const;

describe.each(Object.entries(forms))("%s", (_, [answer, fields, wrap]) => {
  const objects = (specs): any =>
    Object.fromEntries(fields.map((field, i) => [field, { metadata: { name: field }, spec: wrap(specs[i] ?? {}) }]));
  const [v1, v2] = [{ version: "v1" }, { version: "v2" }];
  const users = { users: [{ name: "a" }] };

  // Specs are [machine, infrastructure, bootstrap]. `reached` is what the patches give, when that is not `to`.
  test.each([
    { name: "a harmless change", from: [v1], to: [v1, {}, users], affects: false },
    { name: "a removal", from: [v1, {}, users], to: [v1], affects: false },
    { name: "one disruptive rule among harmless ones", from: [v1], to: [v2, {}, users], affects: true },
    { name: "the last key of a map", from: [v1, { tags: { "a.io/b": "1" } }], to: [v1], affects: false },
    { name: "a field beside a disruptive one", from: [v1], to: [v1, { disk: { size: 2 } }], affects: false },
    { name: "a field that two rules name", from: [v1], to: [v1, { disk: { type: "ssd" } }], affects: true },
    { name: "no change", from: [v1], to: [v1], affects: false },
    {
      name: "a change that is partly named",
      from: [v1, { image: "a" }],
      to: [
        { ...v2, failureDomain: "z" },
        { image: "b", tags: { "a.io/b": "1", other: "1" } },
      ],
      reached: [v2, { image: "a", tags: { "a.io/b": "1" } }],
      affects: true,
    },
  ])("$name", ({ from, to, reached = to, affects }) => {
    const current = objects(from);
    const reply: any = answer(rules, { current, desired: objects(to) });
    const patched = fields.map((field) => [field, applyHookPatch(current[field], reply[`${field}Patch`])]);
    expect(Object.fromEntries(patched)).toEqual(objects(reached));
    expect(reply.affectsAvailability).toBe(affects);
  });
});

const valid = { name: "a", paths: ["machine.spec.version"] };

test.each([
  [{ ...valid, affectAvailability: false }, 'rules.yaml: rules[0] "a": unknown field "affectAvailability"'],
  [{ ...valid, affectsAvailability: "false" }, "must be true or false"],
  [{ ...valid, run: "./a.sh --fast" }, "run must list a program"],
  [{ ...valid, timeoutSeconds: 0 }, "timeoutSeconds must be"],
  [{ ...valid, paths: [] }, "paths must list"],
  [{ ...valid, paths: ["spec.version"] }, "must start with one of machine.spec"],
  [{ ...valid, paths: ["machine.spec.verison"] }, "never starts a rollout"],
  [{ ...valid, paths: ["bootstrapConfig.spec.files[0].content"] }, "Name a list as a whole"],
  [{ paths: valid.paths }, "name must be"],
  [null, "rules[0]: expected name"],
])("%j is refused", (rule, problem) => expect(() => parse(rule)).toThrow(problem));

test("a file needs its kind, and a name for each rule of its own", () => {
  expect(() => parseRules({ rules: [] }, "rules.yaml")).toThrow("rules.yaml: expected kind: InPlaceRules");
  expect(() => parse(valid, valid)).toThrow('rules[1] "a": an earlier rule has this name');
});
