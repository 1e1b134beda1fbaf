/** Checks a v1beta2 object against its schema, and puts what is wrong into words. */
import * as z from "zod/mini";
import { follow, type Path, type Problem } from "./problem.ts";
import { schemaOf } from "./schemas/index.ts";
import type { KindName } from "./types.ts";

export interface Fault extends Problem {
  /** Only a rule of our own is broken. */
  ours?: boolean;
  /** The field's name or value holds a template's variable. */
  variable?: boolean;
}

const typeNames: Record<string, string> = {
  string: "a string",
  number: "a whole number",
  int: "a whole number",
  boolean: "true or false",
  array: "a list",
  object: "a mapping",
  record: "a mapping",
};

function describe(issue: z.core.$ZodIssue, value: unknown): string {
  if (value === undefined && issue.code !== "custom") return "is required";
  switch (issue.code) {
    case "invalid_type": {
      const needsQuotes = issue.expected === "string" && typeof value !== "object";
      return `must be ${typeNames[issue.expected]}${needsQuotes ? " (put it in quotes)" : ""}`;
    }
    case "invalid_union":
      return "must be a whole number or a string";
    case "invalid_value":
      return `must be ${issue.values.length > 1 ? "one of " : ""}${issue.values.join(", ")}${typeof value === "boolean" ? " (put it in quotes)" : ""}`;
    case "too_small":
      return issue.origin === "string" || issue.origin === "array"
        ? "must not be empty"
        : `must be at least ${issue.minimum}`;
    case "too_big":
      if (issue.origin === "string") return `must be at most ${issue.maximum} characters long`;
      return issue.origin === "array" ? `must have at most ${issue.maximum} items` : `must be at most ${issue.maximum}`;
    case "invalid_format":
      return issue.format === "datetime" ? "must be a time, such as 2030-01-31T22:00:00Z" : issue.message;
    default:
      return issue.message;
  }
}

/** Blames a template's variable, if a wrong value has one. */
export function variableHint(value: unknown): string | undefined {
  const name = typeof value === "string" ? /\$\{ *([A-Z_][A-Z0-9_]{0,99}) *[-}:=/#%^,]/.exec(value)?.[1] : undefined;
  return name && `\${${name}} has not been substituted; render the template first, as \`clusterctl generate\` does`;
}

/** A status was written by some controller, perhaps a newer one, so only a wrong type in it is a fault. */
export function faultsIn(kind: KindName, object: unknown): Fault[] {
  const faults: Fault[] = [];
  const blamed = new Set<string>();
  for (const issue of z.safeParse(schemaOf(kind), object).error?.issues ?? []) {
    const path = issue.path as Path;
    const value = follow(object, path);
    if (path[0] === "status" && (issue.code !== "invalid_type" || value === undefined)) continue;
    if (issue.code === "unrecognized_keys") {
      for (const key of issue.keys) faults.push({ path: [...path, key], message: "unknown field" });
      continue;
    }
    const ours = issue.code === "custom" && issue.params?.ours === true;
    if (issue.code !== "custom" && blamed.has(String(path))) continue;
    blamed.add(String(path));
    const hint = variableHint(value) ?? variableHint(path.at(-1));
    faults.push({ path, message: hint ?? describe(issue, value), ours, variable: hint !== undefined });
  }
  return faults;
}
