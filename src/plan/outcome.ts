/** Sums up what a plan found. */

import { entryOf } from "../api/collections.ts";
import { bySeverity, type Finding } from "../api/finding.ts";
import type { Plan, PoolPlan } from "./result.ts";

export function outcomeOf(pools: readonly PoolPlan[], findings: readonly Finding[]): Plan["outcome"] {
  if (findings.some(({ severity }) => severity === "blocker")) return "blocked";
  if (findings.some(({ severity }) => severity === "unknown")) return "unknown";
  if (pools.some(({ outcome }) => outcome === "blocked")) return "blocked";
  return pools.some(({ outcome }) => outcome !== "unchanged") ? "completes" : "unchanged";
}

/** The worst first, each once. */
export const inOrder = (findings: readonly Finding[]): Finding[] =>
  [...new Map(findings.map((finding) => [JSON.stringify(finding), finding])).values()].sort(bySeverity);

/** One finding for each thing that there is to say, however many clusters it is true of. */
export function merged(findings: Finding[]): Finding[] {
  const alike = new Map<string, Finding>();
  for (const finding of findings) {
    entryOf(alike, finding.code + finding.message, () => ({ ...finding, objects: [] })).objects.push(
      ...finding.objects,
    );
  }
  return [...alike.values()];
}
