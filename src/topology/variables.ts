import { entryOf } from "../api/collections.ts";
import { equal, withoutEmpty } from "../api/json.ts";
import { compareText } from "../api/object.ts";
import type { ClusterClass } from "../api/types.ts";
import { Budget } from "../template/budget.ts";
import { brokenRules } from "./cel/rules.ts";
import { Fault, within } from "./fault.ts";
import { malformedIn, type Schema, schemaProblems, withDefaults } from "./schema.ts";

export interface Variable {
  name: string;
  value: unknown;
}

/** A variable with each of its definitions, as a class's status lists it. */
export type DefinedVariable = NonNullable<NonNullable<ClusterClass["status"]>["variables"]>[number];

export type Definition = DefinedVariable["definitions"][number] & { name: string };

export const inline = "inline";

/** The class's own variables together with those that its extensions define, by name. */
export function defineVariables({ spec }: ClusterClass, discovered: Definition[]): DefinedVariable[] {
  const byName = new Map<string, DefinedVariable["definitions"]>();
  const own = (spec.variables ?? []).map((variable) => ({ ...variable, from: inline }));
  for (const { name, ...definition } of [...own, ...discovered]) {
    entryOf(byName, name, () => []).push(definition);
  }
  const meaning = ({ required, schema }: Omit<Definition, "name">): unknown => [
    required === true,
    withoutEmpty(schema),
  ];
  return [...byName]
    .sort(([a], [b]) => compareText(a, b))
    .map(([name, definitions]) => {
      const [first, ...others] = definitions.map(meaning);
      return { name, definitions, definitionsConflict: others.some((other) => !equal(other, first)) };
    });
}

/** The class's variables, taking the discovered ones from its status. */
export function variablesOf(clusterClass: ClusterClass): DefinedVariable[] {
  const stored = discoveringPatches(clusterClass).length > 0 ? (clusterClass.status?.variables ?? []) : [];
  const all = stored.flatMap(({ name, definitions }) => definitions.map((definition) => ({ name, ...definition })));
  return defineVariables(
    clusterClass,
    all.filter(({ from }) => from !== inline),
  );
}

export const discoveringPatches = ({ spec }: ClusterClass) =>
  (spec.patches ?? []).filter(({ external }) => external?.discoverVariablesExtension);

const schemaOf = ({ definitions }: DefinedVariable): Schema => definitions[0]?.schema.openAPIV3Schema as Schema;

export function checkDefinitions(defined: DefinedVariable[]): void {
  for (const variable of defined) {
    const refuse = (problem: string): never => {
      throw new Fault("InvalidClass", `variable ${variable.name} ${problem}`);
    };
    if (variable.name === "builtin" || variable.name.includes(".")) refuse("has a name that is not allowed");
    if (variable.definitionsConflict) {
      refuse(`has conflicting definitions, from ${variable.definitions.map(({ from }) => from).join(" and ")}`);
    }
    const malformed = malformedIn(schemaOf(variable), "schema.openAPIV3Schema");
    if (malformed) refuse(`has a malformed ${malformed}`);
  }
}

/** For all the variables and overrides of one Cluster. */
export const variablesBudget = (): Budget =>
  new Budget(10_000_000, "checking the Cluster's variables takes more than 10,000,000 steps");

const filled = (value: unknown, variable: DefinedVariable, budget: Budget): unknown =>
  within("InvalidClass", `variable ${variable.name}`, () => withDefaults(value, schemaOf(variable), budget));

/** The variables that are not given and have a default. */
export const defaultedVariables = (
  given: Variable[],
  defined: DefinedVariable[],
  budget = variablesBudget(),
): Variable[] =>
  defined
    .filter((variable) => schemaOf(variable).default !== undefined && !given.some(({ name }) => name === variable.name))
    .map((variable) => ({ name: variable.name, value: filled(undefined, variable, budget) }));

const mostProblems = 5;

/** The given values with the defaults inside them filled in. Throws unless all are valid. */
export function checkedValues(
  given: Variable[],
  defined: DefinedVariable[],
  place: string,
  budget: Budget,
  old?: Variable[],
): Variable[] {
  const problems: string[] = [];
  /** Whether there are none. */
  const note = (found: Iterable<string>): boolean => {
    const known = problems.length;
    for (const problem of found) if (problems.push(problem) >= mostProblems) break;
    return problems.length === known;
  };
  const values = given.flatMap(({ name, value: written }) => {
    const variable = defined.find((candidate) => candidate.name === name);
    if (!variable) {
      problems.push(`${name} is not a variable of the class`);
      return [];
    }
    const schema = schemaOf(variable);
    const value = filled(written, variable, budget);
    const before = old?.find((candidate) => candidate.name === name);
    const oldValue = before && filled(before.value, variable, budget);
    within("InvalidClass", `variable ${name}`, () => {
      if (note(schemaProblems(value, schema, name, budget))) note(brokenRules(value, schema, name, budget, oldValue));
    });
    return { name, value };
  });
  if (problems.length > 0)
    throw new Fault("InvalidVariables", `${place}: ${problems.slice(0, mostProblems).join("; ")}`);
  return values;
}

export const missingVariables = (given: Variable[], defined: DefinedVariable[]): string[] =>
  defined
    .filter((variable) => variable.definitions.some(({ required }) => required))
    .filter((variable) => schemaOf(variable).default === undefined && !given.some(({ name }) => name === variable.name))
    .map(({ name }) => name);

/** A Cluster's own variables, where those that are left out take their defaults or are missed. */
export function clusterValues(
  given: Variable[],
  defined: DefinedVariable[],
  budget: Budget,
  old?: Variable[],
): Variable[] {
  const place = "spec.topology.variables";
  const values = checkedValues([...given, ...defaultedVariables(given, defined, budget)], defined, place, budget, old);
  const missing = missingVariables(given, defined);
  if (missing.length === 0) return values;
  throw new Fault("InvalidVariables", `${place}: ${missing.map((name) => `${name} is required`).join("; ")}`);
}
