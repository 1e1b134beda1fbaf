/** In-place rules: which changes can be made on a running machine. `plan` and `updater` both answer from here. */
import { equal, isObject, valueAt } from "../api/json.ts";
import type { KubeObject } from "../api/object.ts";
import { mergePatchOf } from "../hooks/patch.ts";
import type { HookPatch, HookRequest, HookResponse, MachineObjects, MachineSetObjects } from "../hooks/wire.ts";

export const roots = ["machine", "infrastructureMachine", "bootstrapConfig"] as const;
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
