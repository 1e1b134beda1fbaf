import type { Hold } from "../../api/conditions.ts";
import { failureHold, waitOf } from "./holds.ts";
import { Ledger } from "./ledger.ts";
import type { Member, Standing } from "./roster.ts";
import type { Decision, PoolView, Revision } from "./view.ts";
import { settleWithdrawals } from "./withdrawals.ts";

/** Machines in the order that they are best lost: the ones that serve nothing come first. */
const leastUseful: readonly Standing[] = ["condemned", "updateFailed", "nodeless", "unavailable"];

/** What to do to a pool now. It reads counters and the heads of sorted lines, never every machine. */
export function decidePool(view: PoolView): Decision {
  const settled = settleWithdrawals(view);
  // These change who counts for what, so the rest is decided on their result.
  if (settled.steps.length > 0) return settled;

  const ledger = new Ledger(view);
  const hold = failureHold(view) ?? view.rolloutHold;
  repair(view, ledger);
  shrink(view, ledger, hold);
  if (!hold) roll(view, ledger);
  grow(view, ledger, hold);
  const { steps } = ledger;
  if (steps.length > 0) return { steps, dueAt: settled.dueAt };
  const cannotGrow = shortfall(view, ledger, hold) > 0 || ledger.count("condemned") > 0 ? view.creationHold : undefined;
  return { steps, dueAt: settled.dueAt, hold: cannotGrow ?? waitOf(view, ledger, hold) };
}

function repair({ policy, creationHold }: PoolView, ledger: Ledger): void {
  if (creationHold || ledger.count("condemned") === 0) return;
  const inFlight = ledger.revisions.flatMap(({ machines }) => machines.in("deleting")).filter((one) => one.repairing);
  let slots = policy.maxRepairs - inFlight.length;
  for (const from of ledger.revisions) {
    for (const machine of ledger.free(from, "condemned", "Newest")) {
      if (slots-- <= 0) return;
      ledger.take({ kind: "delete", from, machine, cause: "Unhealthy" });
    }
  }
}

/** The spares that an in-place rollout has a use for right now. */
function sparesWanted({ policy, old }: PoolView, { fresh, updatable, updating }: Ledger): number {
  if (policy.borrowsSpares) return updatable + updating > 0 ? policy.spares : 0;
  const disruptive = old.some(({ method, machines }) => method === "disruptiveUpdate" && machines.total > 0);
  return disruptive && updatable > 0 && fresh < policy.replicas ? policy.spares : 0;
}

/** The machines beyond `replicas` that may stay. */
function surplusAllowed(view: PoolView, ledger: Ledger, hold: Hold | undefined): number {
  const { maxSurge } = view.policy;
  if (!hold) return ledger.old > 0 ? maxSurge : sparesWanted(view, ledger);
  if (hold.reason === "DrainTimedOut" || ledger.old === 0) return 0;
  // Surge that was standing when the rollout came to a halt waits with it.
  return Math.max(0, Math.min(maxSurge, ledger.fresh, ledger.staying - view.previousReplicas));
}

/** Deletes the machines that the pool has no room for, whatever their revision. */
function shrink(view: PoolView, ledger: Ledger, hold: Hold | undefined): void {
  const { policy, current, old } = view;
  const floor = policy.replicas - policy.maxUnavailable;
  const order = policy.borrowsSpares ? "Newest" : policy.order;
  const remove = (revisions: readonly Revision[], lines: readonly Standing[], excess: () => number): void => {
    for (const standing of lines) {
      for (const from of revisions) {
        if (excess() <= 0) return;
        const free = ledger.free(from, standing, order);
        const room = Math.min(excess(), ledger.serving - floor);
        for (const machine of standing === "available" ? view.picker.pick(free, room, false) : free) {
          if (excess() <= 0) return;
          // A machine in a harmless update is left out of `serving`, yet losing it costs like any other.
          if (machine.serving && ledger.serving <= floor) continue;
          ledger.take({ kind: "delete", from, machine, cause: "ScaleDown" });
        }
      }
    }
  };

  // Someone chose these, so they go first; and while one waits for the budget, no other goes in its place.
  const spares = hold ? 0 : sparesWanted(view, ledger);
  const surplus = surplusAllowed(view, ledger, hold);
  remove([current], ["marked"], () => ledger.staying - policy.replicas - (hold ? surplus : spares));
  // Within the surge, an old one is the rollout's to take, with the drain and soak that go with that.
  remove(old, ["marked"], () => ledger.staying - policy.replicas - surplus);
  const waiting = (revisions: readonly Revision[]): number =>
    revisions.reduce((sum, revision) => sum + [...ledger.free(revision, "marked")].length, 0);

  // A machine that is only just back from its update is no spare.
  const anyone: Standing[] = policy.borrowsSpares
    ? ["nodeless", "available"]
    : ["updating", ...leastUseful, "available"];
  const [borrowed, markedFresh] = [policy.borrowsSpares ? spares : 0, waiting([current])];
  remove([current], anyone, () => ledger.fresh - policy.replicas - borrowed - markedFresh);

  const ceiling = policy.replicas + surplus + waiting(ledger.revisions);
  const excess = (): number => ledger.staying - ceiling;
  // A stopped rollout hands back what it added, and leaves the old machines alone.
  if (hold?.reason === "DrainTimedOut") remove([current], anyone, excess);
  remove(old, [...leastUseful, "available"], excess);
  remove([current], anyone, excess);
  remove(old, ["updating"], excess);
  // Its deletion would hang as its drain did, so it goes only when no other machine is left to go.
  if (ledger.staying === ledger.count("undrainable")) remove(old, ["undrainable"], excess);
}

type Fate = "delete" | "update";

/** Takes old machines, as far as the budget goes, to be replaced or updated. */
function roll(view: PoolView, ledger: Ledger): void {
  for (const standing of [...leastUseful, "marked", "available"] as const) {
    for (const from of view.old) {
      if (from.machines.count(standing) === 0) continue;
      const free = ledger.free(from, standing);
      const evicts = standing === "available" && from.method !== "harmlessUpdate";
      for (const machine of evicts ? view.picker.pick(free, roomFor(view, ledger, true, false), true) : free) {
        const fate = fateOf(view, ledger, from, standing);
        const harmless = fate === "update" && from.method === "harmlessUpdate";
        if (!fate || roomFor(view, ledger, machine.serving, harmless) <= 0) break;
        begin(view, ledger, from, machine, fate);
      }
    }
  }
}

/** How many more old machines may be disrupted. */
function roomFor({ policy }: PoolView, ledger: Ledger, serving: boolean, harmless: boolean): number {
  const pace = harmless ? Math.max(1, policy.maxUnavailable) : policy.maxUnavailable;
  const floor = policy.replicas - pace;
  // Even a broken old machine stays until a working new one has earned its place.
  const room = (serving ? ledger.serving : ledger.old + ledger.freshServing) - floor;
  return harmless ? Math.min(room, pace - ledger.updating - ledger.retrying) : room;
}

function fateOf(view: PoolView, ledger: Ledger, from: Revision, standing: Standing): Fate | undefined {
  const { replicas, borrowsSpares, mayReplace } = view.policy;
  if (from.method === "replace") return "delete";
  if (standing === "updateFailed") return mayReplace ? "delete" : undefined;
  const surplus = ledger.fresh + ledger.updatable - replicas;
  // These cannot be updated, so they are the ones that a spare replaces.
  if (standing === "nodeless" || standing === "condemned") return surplus > 0 ? "delete" : undefined;
  if (surplus > sparesWanted(view, ledger)) return "delete";
  return borrowsSpares || ledger.fresh < replicas ? "update" : "delete";
}

function begin({ policy }: PoolView, ledger: Ledger, from: Revision, machine: Member, fate: Fate): void {
  const harmless = fate === "update" && from.method === "harmlessUpdate";
  // A pre-drain hook runs only on a deleting machine, so that one keeps upstream's order.
  const canWithdraw =
    machine.standing !== "updateFailed" && machine.standing !== "condemned" && machine.node !== undefined;
  const drainsFirst =
    (policy.drain !== undefined || policy.soakSeconds > 0) &&
    canWithdraw &&
    !(fate === "delete" && machine.hasPreDrainHook);
  if (drainsFirst && !harmless) ledger.take({ kind: "withdraw", from, machine, before: fate });
  else if (fate === "update") ledger.take({ kind: "update", from, machine, affectsAvailability: !harmless });
  else ledger.take({ kind: "delete", from, machine, cause: "Outdated" });
}

/** How many machines the pool would create if `maxSurge` and everything else allowed. */
function shortfall(view: PoolView, ledger: Ledger, hold: Hold | undefined): number {
  const { replicas, borrowsSpares } = view.policy;
  const emptyPlaces = replicas - ledger.fresh - ledger.vacating;
  if (hold) return Math.min(replicas - ledger.staying, emptyPlaces);
  const spares = Math.min(sparesWanted(view, ledger), ledger.updatable);
  const missing = replicas + spares - ledger.fresh - ledger.updatable;
  return borrowsSpares ? missing - ledger.vacating : Math.min(missing, emptyPlaces);
}

function grow(view: PoolView, ledger: Ledger, hold: Hold | undefined): void {
  const { replicas, maxSurge } = view.policy;
  const count = Math.min(shortfall(view, ledger, hold), replicas + maxSurge - ledger.total);
  if (count > 0 && !view.creationHold) ledger.steps.push({ kind: "create", count });
}
