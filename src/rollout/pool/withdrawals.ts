import type { Member } from "./roster.ts";
import type { Decision, PoolView, Revision, Step } from "./view.ts";

/** Ends the drains that came first: with the deletion or update that they were for, or by taking them back. */
export function settleWithdrawals(view: PoolView): Decision {
  const { current, old, policy, now } = view;
  const steps: Step[] = [];
  let dueAt: number | undefined;
  const hasCome = (since: string, seconds: number): boolean => {
    const time = Date.parse(since) + seconds * 1000;
    if (time > now) dueAt = Math.min(time, dueAt ?? time);
    return time <= now;
  };

  // After a revert, what held these machines back no longer applies to them.
  for (const standing of ["withdrawn", "quarantined", "undrainable"] as const) {
    for (const machine of current.machines.in(standing)) steps.push(giveBack(current, machine, false));
  }

  let quarantined = old.reduce((sum, { machines }) => sum + machines.count("quarantined"), 0);
  for (const from of old) {
    for (const machine of from.machines.in("withdrawn")) {
      const { before, startedAt = "", drainedAt } = machine.withdrawal ?? {};
      const updateIsOff = from.method === "replace" || current.machines.count("updateFailed") > 0;
      if (view.paused || (before === "update" && updateIsOff)) {
        steps.push(giveBack(from, machine, false));
      } else if (drainedAt) {
        if (!hasCome(drainedAt, policy.soakSeconds)) continue;
        if (before === "update") steps.push({ kind: "update", from, machine, affectsAvailability: true });
        else steps.push({ kind: "delete", from, machine, cause: "Outdated" });
      } else if (policy.drain && hasCome(startedAt, policy.drain.timeoutSeconds)) {
        const quarantine = policy.drain.onTimeout === "Quarantine" && quarantined++ < policy.drain.maxQuarantined;
        steps.push(quarantine ? { kind: "quarantine", from, machine } : giveBack(from, machine, true));
      }
    }
  }
  return { steps, dueAt };
}

const giveBack = (from: Revision, machine: Member, timedOut: boolean): Step => ({
  kind: "giveBack",
  from,
  machine,
  timedOut,
});
