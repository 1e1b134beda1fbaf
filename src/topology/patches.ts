/** A class's inline patches. */
import { isObject, type JsonObject, valueAt } from "../api/json.ts";
import type { KubeObject } from "../api/object.ts";
import type { ClusterClass } from "../api/types.ts";
import { parseYaml } from "../input/yaml.ts";
import { checkTemplate, renderTemplate } from "../template/index.ts";
import { memoize } from "../template/memoize.ts";
import { Fault, within } from "./fault.ts";
import type { Part, Scope } from "./parts.ts";
import { type DefinedVariable, inline, type Variable } from "./variables.ts";

export type Patch = NonNullable<ClusterClass["spec"]["patches"]>[number];
type PatchDefinition = NonNullable<Patch["definitions"]>[number];
export type Operation = PatchDefinition["jsonPatches"][number];

/** The variables that a patch may see: those that its own source defines. */
export function visibleTo(patch: Patch, defined: DefinedVariable[], variables: Variable[]): Variable[] {
  const source = patch.external ? patch.name : inline;
  return variables.filter(({ name }) =>
    defined.some((variable) => variable.name === name && variable.definitions.some(({ from }) => from === source)),
  );
}

/** What a template or a `valueFrom.variable` reads. An override replaces a whole variable. */
export function dataFor(patch: Patch, defined: DefinedVariable[], cluster: Scope, part?: Scope): JsonObject {
  const variables = visibleTo(patch, defined, [...cluster.variables, ...(part?.variables ?? [])]);
  const values = Object.fromEntries(variables.map(({ name, value }) => [name, value]));
  return { ...values, builtin: { ...cluster.builtin, ...part?.builtin } };
}

function selects({ selector }: PatchDefinition, { template, role, className = "" }: Part): boolean {
  if (selector.apiVersion !== template.apiVersion || selector.kind !== template.kind) return false;
  if (role === "infrastructureCluster" || role === "controlPlane") return selector.matchResources[role] === true;
  return (selector.matchResources[`${role}Class`]?.names ?? []).some(
    (name) =>
      name === className ||
      (name.startsWith("*") && className.endsWith(name.slice(1))) ||
      (name.endsWith("*") && className.startsWith(name.slice(0, -1))),
  );
}

// Across a fleet, most templates render to the same few texts.
const parsed = memoize((text) => ({ value: parseYaml(text, "the rendered template") }));
const evaluate = (template: string, data: unknown): unknown =>
  parsed(renderTemplate(template, data, { sprig: true })).value;

export const isEnabled = ({ enabledIf }: Patch, data: JsonObject): boolean =>
  !enabledIf || within("PatchFailed", "enabledIf", () => evaluate(enabledIf, data)) === true;

function variableAt(data: JsonObject, path: string): unknown {
  let found: unknown = data;
  for (const [step, index] of path.matchAll(/\[(\d+)\]|[^.[]+/g)) {
    found = index ? (Array.isArray(found) ? found[Number(index)] : undefined) : valueAt(found, step);
    if (found === undefined || typeof found === "function")
      throw new Fault("PatchFailed", `variable ${path} is not set`);
  }
  return found;
}

export function valueOfOperation({ op, value, valueFrom }: Operation, data: JsonObject): unknown {
  if (op === "remove") return undefined;
  if (valueFrom?.variable) return variableAt(data, valueFrom.variable);
  if (valueFrom?.template) return evaluate(valueFrom.template, data);
  if (value === undefined) throw new Fault("PatchFailed", "it needs a value or valueFrom");
  return value;
}

export const stepsOf = (pointer: string): string[] =>
  pointer
    .split("/")
    .slice(1)
    .map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));

/** One JSON Patch operation. The result shares everything off its path, where a library would copy the template. */
function operate(target: unknown, op: Operation["op"], [step = "", ...rest]: string[], value: unknown): unknown {
  const adds = op === "add" && rest.length === 0;
  const inner = (old: unknown): unknown[] =>
    rest.length > 0 ? [operate(old, op, rest, value)] : op === "remove" ? [] : [value];
  if (Array.isArray(target)) {
    const at = step === "-" ? target.length : /^\d+$/.test(step) ? Number(step) : Number.NaN;
    if (at < target.length + Number(adds)) return target.toSpliced(at, Number(!adds), ...inner(target[at]));
  } else if (
    isObject(target) &&
    step !== "__proto__" &&
    (adds || (Object.hasOwn(target, step) && target[step] !== undefined))
  ) {
    const { [step]: old, ...others } = target;
    const [next] = inner(old);
    return next === undefined ? others : { ...target, [step]: next };
  }
  throw new Fault("PatchFailed", `the template has no place for "${step}"`);
}

/** The operations that a patch makes on a part: none if it is not selected or not enabled. */
export function operationsOn(part: Part, patch: Patch, data: () => JsonObject): Operation[] {
  const selected = patch.definitions?.filter((definition) => selects(definition, part)) ?? [];
  return selected.length > 0 && isEnabled(patch, data()) ? selected.flatMap(({ jsonPatches }) => jsonPatches) : [];
}

const patchable = /^\/(spec|metadata\/labels|metadata\/annotations)(\/|$)/;

const applyOperation = (template: KubeObject, operation: Operation, data: JsonObject): KubeObject =>
  within("PatchFailed", `${operation.op} ${operation.path}`, () => {
    if (!patchable.test(operation.path))
      throw new Fault("PatchFailed", "only spec, labels and annotations can be patched");
    return operate(template, operation.op, stepsOf(operation.path), valueOfOperation(operation, data));
  }) as KubeObject;

/** The part after one inline patch. */
export function applyInline(part: Part, patch: Patch, defined: DefinedVariable[], cluster: Scope): Part {
  let known: JsonObject | undefined;
  const data = (): JsonObject => (known ??= dataFor(patch, defined, cluster, part));
  return within("PatchFailed", `patch ${patch.name} on ${part.template.kind} ${part.template.metadata.name}`, () => {
    const operations = operationsOn(part, patch, data);
    if (operations.length === 0) return part;
    return { ...part, template: operations.reduce((next, one) => applyOperation(next, one, data()), part.template) };
  });
}

/** Throws for a fault that shows without a Cluster. */
export function checkPatch({ name, enabledIf, definitions = [] }: Patch): void {
  const operations = definitions.flatMap(({ jsonPatches }) => jsonPatches);
  within("InvalidClass", `patch ${name}`, () => {
    for (const text of [enabledIf, ...operations.map(({ valueFrom }) => valueFrom?.template)]) {
      if (text) checkTemplate(text, { sprig: true });
    }
  });
}
