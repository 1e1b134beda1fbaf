/** Reads and checks an InPlaceRules file. */
import { InputError } from "../api/errors.ts";
import { isObject, type JsonObject, valueAt } from "../api/json.ts";
import { readDocument } from "../input/documents.ts";
import { type Rule, roots } from "./rules.ts";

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
