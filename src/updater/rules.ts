/** In-place rules: which changes can be made on a running machine. `plan` and `updater` both answer from here. */
import { InputError } from "../api/errors.ts";
import { equal, isObject, type JsonObject, valueAt } from "../api/json.ts";
import type { KubeObject } from "../api/object.ts";
import { mergePatchOf } from "../hooks/patch.ts";
import type { HookPatch, HookRequest, HookResponse, MachineObjects, MachineSetObjects } from "../hooks/wire.ts";
import { readDocument } from "../input/documents.ts";

const roots = ["machine", "infrastructureMachine", "bootstrapConfig"] as const;
type Root = (typeof roots)[number];

export interface Rule {
  name: string;
  /** Each is a root, then the fields below its `spec`. */
  paths: [Root, ...string[]][];
  affectsAvailability: boolean;
  /** The program and its arguments. Only `updater` needs it. */
  run?: string[];
  timeoutSeconds: number;
}

/** The `spec` of each of a machine's objects, or what a MachineSet's templates say it will be. */
export type Specs = Record<Root, unknown>;

/** The rest of a Machine's spec either refers to the other objects or changes without a rollout. */
const machineFields = ["version", "failureDomain"];
const maxTimeoutSeconds = 86_400;

export const readRules = async (file: string): Promise<Rule[]> => parseRules(await readDocument(file), file);

export function parseRules(document: unknown, file: string): Rule[] {
  const fail = (problem: string): never => {
    throw new InputError(`${file}: ${problem}`);
  };
  if (!isObject(document) || document.kind !== "InPlaceRules") return fail("expected kind: InPlaceRules");
  checkFields(document, ["apiVersion", "kind", "metadata", "rules"], fail);
  if (!Array.isArray(document.rules)) return fail("rules must be a list");
  const names = new Set<string>();
  return document.rules.map((entry: unknown, index) => {
    const name = valueAt(entry, "name");
    const failRule = (problem: string): never =>
      fail(`rules[${index}]${typeof name === "string" ? ` ${JSON.stringify(name)}` : ""}: ${problem}`);
    const rule = parseRule(entry, failRule);
    if (names.has(rule.name)) failRule("an earlier rule has this name");
    names.add(rule.name);
    return rule;
  });
}

type Fail = (problem: string) => never;

function checkFields(object: JsonObject, known: string[], fail: Fail): void {
  const unknown = Object.keys(object).find((field) => !known.includes(field));
  if (unknown !== undefined) fail(`unknown field ${JSON.stringify(unknown)}; the fields are ${known.join(", ")}`);
}

const isTextList = (value: unknown): value is string[] =>
  Array.isArray(value) && value.length > 0 && value.every((item) => typeof item === "string");

function parseRule(entry: unknown, fail: Fail): Rule {
  if (!isObject(entry)) fail("expected name, paths and run");
  checkFields(entry, ["name", "paths", "affectsAvailability", "run", "timeoutSeconds"], fail);
  const { name, paths, run, affectsAvailability = true, timeoutSeconds = 600 } = entry;
  if (typeof name !== "string" || !/^[a-z\d][\w.-]{0,62}$/i.test(name)) {
    fail("name must be 1 to 63 letters, digits, dots, dashes or underscores");
  }
  if (!isTextList(paths)) fail("paths must list at least one path, such as [machine.spec.version]");
  if (typeof affectsAvailability !== "boolean") fail("affectsAvailability must be true or false");
  if (run !== undefined && !(isTextList(run) && run[0])) {
    fail("run must list a program and its arguments as strings, such as [./upgrade.sh, --fast]; no shell reads it");
  }
  if (typeof timeoutSeconds !== "number" || !(timeoutSeconds > 0 && timeoutSeconds <= maxTimeoutSeconds)) {
    fail(`timeoutSeconds must be a number above 0, and at most ${maxTimeoutSeconds}`);
  }
  return { name, paths: paths.flatMap((path) => parsePath(path, fail)), affectsAvailability, run, timeoutSeconds };
}

const segment = /\.([\w-]+)|\["([^"]+)"\]/g;

function parsePath(path: string, fail: Fail): Rule["paths"] {
  const refuse = (problem: string): never => fail(`path ${JSON.stringify(path)} ${problem}`);
  if (`.${path}`.replace(segment, "") !== "") {
    refuse('must be field names joined by dots. Name a list as a whole, and write a key with dots as ["a.b/c"]');
  }
  const [first, second, ...fields] = [...`.${path}`.matchAll(segment)].map((match) => match[1] ?? match[2] ?? "");
  const root = roots.find((candidate) => candidate === first);
  if (!root || second !== "spec") return refuse(`must start with one of ${roots.map((r) => `${r}.spec`).join(", ")}`);
  if (root !== "machine") return [[root, ...fields]];
  if (fields.length === 0) return machineFields.map((field) => [root, field]);
  if (!machineFields.includes(fields.join("."))) {
    refuse("never starts a rollout: of a Machine, only spec.version and spec.failureDomain do");
  }
  return [[root, ...fields]];
}

export const specsOfMachine = (objects: MachineObjects): Specs => ({
  machine: objects.machine.spec,
  infrastructureMachine: objects.infrastructureMachine.spec,
  bootstrapConfig: objects.bootstrapConfig?.spec,
});

const inTemplate = ["spec", "template", "spec"];

export const specsOfSet = (objects: MachineSetObjects): Specs => ({
  machine: valueAt(objects.machineSet, ...inTemplate),
  infrastructureMachine: valueAt(objects.infrastructureMachineTemplate, ...inTemplate),
  bootstrapConfig: valueAt(objects.bootstrapConfigTemplate, ...inTemplate),
});

/** Sorts keys and drops nulls and empty lists, which clients send or leave out as they please. */
function canonical(value: unknown): unknown {
  if (Array.isArray(value)) return value.length > 0 ? value.map(canonical) : undefined;
  if (!isObject(value)) return value ?? undefined;
  const fields = Object.keys(value).sort();
  return Object.fromEntries(fields.map((field) => [field, canonical(value[field])]));
}

/** What a rule's paths hold, in a form that is the same whenever their meaning is. */
export const valuesOf = (rule: Rule, specs: Specs): unknown[] =>
  rule.paths.map((path) => canonical(valueAt(specs, ...path)));

/** The rules that a change uses, in the file's order. */
export const rulesUsed = (rules: readonly Rule[], current: Specs, desired: Specs): Rule[] =>
  rules.filter((rule) => !equal(valuesOf(rule, current), valuesOf(rule, desired)));

/** `current` with the value at one path taken from `desired`. */
function withValueFrom(current: unknown, desired: unknown, [field, ...rest]: string[]): unknown {
  if (field === undefined) return desired;
  const [before, after] = [current ?? {}, desired ?? {}];
  if (!isObject(before) || !isObject(after)) return current;
  const value = withValueFrom(before[field], after[field], rest);
  if (equal(value, before[field])) return current;
  const result = { ...before, [field]: value };
  // An object that held nothing but this path goes with it.
  return desired === undefined && equal(result, {}) ? undefined : result;
}

/** A patch for each object, covering just what the rules name. `at` is where an object keeps the spec. */
function answer(rules: readonly Rule[], current: Specs, desired: Specs, at: string[]) {
  const reached = rules
    .flatMap((rule) => rule.paths)
    .reduce<unknown>((specs, path) => withValueFrom(specs, desired, path), current);
  const nest = (spec: unknown): unknown => at.reduceRight((inner, field) => ({ [field]: inner }), spec ?? {});
  const patchFor = (root: Root, object: KubeObject | undefined): HookPatch | undefined =>
    object && mergePatchOf(nest(current[root]), nest(valueAt(reached, root)));
  return { patchFor, affectsAvailability: rulesUsed(rules, current, desired).some((rule) => rule.affectsAvailability) };
}

export function answerCanUpdateMachine(
  rules: readonly Rule[],
  { current, desired }: HookRequest<"CanUpdateMachine">,
): HookResponse<"CanUpdateMachine"> {
  const { patchFor, affectsAvailability } = answer(rules, specsOfMachine(current), specsOfMachine(desired), ["spec"]);
  return {
    machinePatch: patchFor("machine", current.machine),
    infrastructureMachinePatch: patchFor("infrastructureMachine", current.infrastructureMachine),
    bootstrapConfigPatch: patchFor("bootstrapConfig", current.bootstrapConfig),
    affectsAvailability,
  };
}

export function answerCanUpdateMachineSet(
  rules: readonly Rule[],
  { current, desired }: HookRequest<"CanUpdateMachineSet">,
): HookResponse<"CanUpdateMachineSet"> {
  const { patchFor, affectsAvailability } = answer(rules, specsOfSet(current), specsOfSet(desired), inTemplate);
  return {
    machineSetPatch: patchFor("machine", current.machineSet),
    infrastructureMachineTemplatePatch: patchFor("infrastructureMachine", current.infrastructureMachineTemplate),
    bootstrapConfigTemplatePatch: patchFor("bootstrapConfig", current.bootstrapConfigTemplate),
    affectsAvailability,
  };
}
