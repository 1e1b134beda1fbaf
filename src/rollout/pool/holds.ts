import type { Hold } from "../../api/conditions.ts";
import { compareText } from "../../api/object.ts";
import type { Ledger } from "./ledger.ts";
import type { Member, Standing } from "./roster.ts";
import type { PoolView, Revision } from "./view.ts";

/** Puts into words why a pool is not moving. Reasons that start with "Awaiting" are routine. */

const mostNames = 3;

/** "Machine a" or "Machines a, b, c and 4 more"; empty when none has one of these standings. */
function named(revisions: readonly Revision[], ...standings: Standing[]): string {
  return listed(standings.flatMap((standing) => revisions.map(({ machines }) => machines.in(standing))));
}

function listed(lines: readonly (readonly Member[])[]): string {
  const count = lines.reduce((sum, line) => sum + line.length, 0);
  if (count === 0) return "";
  const names = lines.flatMap((line) => line.slice(0, mostNames).map(({ name }) => name)).slice(0, mostNames);
  const more = count > names.length ? ` and ${count - names.length} more` : "";
  return `${count === 1 ? "Machine" : "Machines"} ${names.join(", ")}${more}`;
}

/** A failure that stops the rollout from spreading. */
export function failureHold({ current, old }: PoolView): Hold | undefined {
  const undrainable = named(old, "undrainable");
  if (undrainable) {
    const message = `${undrainable} did not drain in time and went back into service. The rollout is stopped until it is retried.`;
    return { reason: "DrainTimedOut", message };
  }
  const failed = named([current], "updateFailed");
  if (!failed) return undefined;
  return { reason: "InPlaceUpdateFailed", message: `${failed} failed to update in place, so no other is touched.` };
}

const routineWaits: { reason: string; standings: Standing[]; to: string }[] = [
  { reason: "AwaitingDeletion", standings: ["deleting"], to: "be deleted" },
  { reason: "AwaitingDrain", standings: ["withdrawn"], to: "drain and soak" },
  { reason: "AwaitingUpdate", standings: ["updating"], to: "update in place" },
  { reason: "AwaitingAvailability", standings: ["nodeless", "unavailable", "condemned"], to: "become available" },
];

/** What a pool with no step to take waits for, or undefined if it has converged. */
export function waitOf(view: PoolView, ledger: Ledger, hold: Hold | undefined): Hold | undefined {
  if (hold) return hold;
  const { revisions } = ledger;
  for (const { reason, standings, to } of routineWaits) {
    const machines = named(revisions, ...standings);
    if (machines) return { reason, message: `Waiting for ${machines} to ${to}.` };
  }
  const down = listed(revisions.map(({ machines }) => machines.in("marked").filter(({ serving }) => !serving)));
  if (down) return { reason: "AwaitingAvailability", message: `Waiting for ${down} to become available.` };
  const quarantined = named(revisions, "quarantined");
  if (quarantined) {
    const effect =
      ledger.old > 0 ? "Quarantine has used up the surge, so the rollout has stopped." : "The rest is done.";
    return { reason: "Quarantined", message: `${quarantined} did not drain in time. ${effect}` };
  }
  const failed = named(revisions, "updateFailed");
  if (failed) {
    const message = `${failed} failed to update in place, and inPlace.policy Require forbids a replacement.`;
    return { reason: "InPlaceUpdateFailed", message };
  }
  if (ledger.old === 0 && ledger.staying === view.policy.replicas) {
    const behind = listed([[...view.current.machines.kubeletDiffers].sort((a, b) => compareText(a.name, b.name))]);
    const message = `Waiting for the kubelet of ${behind} to report the pool's version.`;
    return behind ? { reason: "AwaitingKubelet", message } : undefined;
  }
  const message = "Any further step would take availability below replicas minus maxUnavailable.";
  return { reason: "NoBudget", message };
}
