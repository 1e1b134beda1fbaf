/**
 * UpdateMachine says only what a machine should become. To know which rules that takes, the updater keeps on each
 * Machine a hash of what every rule's paths held when it last was settled, or when that rule last ran.
 */
import { createHash } from "node:crypto";
import { isObject } from "../api/json.ts";
import type { Machine } from "../api/types.ts";
import { type Rule, type Specs, valuesOf } from "./rules.ts";

export const updaterAnnotations = {
  /** A `Baseline`, as JSON. */
  baseline: "rollwright.io/applied-rules",
  /** The updater may have cordoned the Node, and has to look before it is finished. */
  draining: "rollwright.io/updater-draining",
  /** Why the update does not go on. Upstream's manager shows a failure's message only in its log. */
  failure: "rollwright.io/update-failure",
} as const;

/** Hashes by `keyOfRule`. A rule that has started and not succeeded has "", so that it runs even after a revert. */
export type Baseline = Record<string, string>;

const digest = (value: unknown, length: number): string =>
  createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, length);

/** A hash means nothing for other paths, so they are part of its key. */
export const keyOfRule = (rule: Rule): string => `${rule.name}@${digest(rule.paths, 6)}`;

export const hashOf = (rule: Rule, specs: Specs): string => digest(valuesOf(rule, specs), 24);

export const baselineFrom = (rules: readonly Rule[], specs: Specs): Baseline =>
  Object.fromEntries(rules.map((rule) => [keyOfRule(rule), hashOf(rule, specs)]));

/** The machine's baseline, if it has one for exactly these rules. */
export function baselineOf(machine: Machine, rules: readonly Rule[]): Baseline | undefined {
  let stored: unknown;
  try {
    stored = JSON.parse(machine.metadata.annotations?.[updaterAnnotations.baseline] ?? "");
  } catch {
    return undefined;
  }
  if (!isObject(stored) || Object.keys(stored).length !== rules.length) return undefined;
  return rules.every((rule) => typeof stored[keyOfRule(rule)] === "string") ? (stored as Baseline) : undefined;
}

/** The rules that have to run to take a machine from its baseline to these specs, in the file's order. */
export const rulesDue = (rules: readonly Rule[], baseline: Baseline, specs: Specs): Rule[] =>
  rules.filter((rule) => baseline[keyOfRule(rule)] !== hashOf(rule, specs));
