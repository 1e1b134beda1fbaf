import { annotations } from "../../api/keys.ts";
import type { Machine } from "../../api/types.ts";
import type { Pass } from "../../kube/manager.ts";
import type { Roster } from "../../rollout/pool/roster.ts";
import type { SetMachines } from "./rosters.ts";

const settled = ["available", "unavailable", "nodeless", "marked"] as const;

/** Marks the machines that are past `rollout.maxAgeSeconds`, and unmarks those that no longer are. */
export async function markExpired(
  pass: Pass,
  { machines, expired }: SetMachines,
  maxAgeSeconds = Number.POSITIVE_INFINITY,
): Promise<void> {
  const expiryOf = (createdAt: string): number => Date.parse(createdAt) + maxAgeSeconds * 1000;
  const changes: [Machine | undefined, "" | null][] = [];
  const collect = (
    roster: Roster,
    order: "Oldest" | "Newest",
    value: "" | null,
    lines: readonly Parameters<Roster["in"]>[0][],
  ): void => {
    for (const standing of lines) {
      for (const { name, createdAt } of roster.in(standing, order)) {
        const isExpired = expiryOf(createdAt) <= pass.now;
        if (!isExpired) pass.checkAt(expiryOf(createdAt));
        if (isExpired !== (value === "")) break;
        changes.push([roster.machine(name), value]);
      }
    }
  };
  if (Number.isFinite(maxAgeSeconds)) collect(machines, "Oldest", "", settled);
  collect(expired, "Newest", null, [...settled, "withdrawn", "undrainable", "quarantined"]);
  for (const [machine, value] of changes) {
    if (machine) await pass.kube.patch(machine, { metadata: { annotations: { [annotations.expired]: value } } });
  }
}
