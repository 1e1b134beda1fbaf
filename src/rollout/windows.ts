import { Cron } from "croner";
import type { Hold } from "../api/conditions.ts";
import { timestamp } from "../api/object.ts";

export interface Window {
  /** A five-field cron expression. */
  start: string;
  /** Elapsed time, so a window is as long on the night that the clocks change as on any other. */
  durationSeconds: number;
  timeZone?: string;
}

export interface ClosedWindow extends Hold {
  /** Infinity if no window ever opens again. */
  opensAt: number;
}

/** Undefined while disruption may start. */
export function closedWindow(windows: readonly Window[] | undefined, now: number): ClosedWindow | undefined {
  if (!windows?.length) return undefined;
  const opensAt = Math.min(...windows.map((window) => unfinishedStart(window, now)));
  if (opensAt <= now) return undefined;
  const message = Number.isFinite(opensAt)
    ? `Waiting for the window that opens at ${timestamp(opensAt)}.`
    : "None of rollout.windows ever opens.";
  return { reason: "OutsideWindow", message, opensAt };
}

const largestClockChange = 2 * 3_600_000;

/** Time-zone arithmetic is slow, and a window's answer holds until that opening ends. */
const known = new WeakMap<Window, { askedAt: number; start: number }>();

/** The start of the first opening that has not ended yet. */
function unfinishedStart(window: Window, now: number): number {
  const duration = window.durationSeconds * 1000;
  const last = known.get(window);
  if (last && last.askedAt <= now && now < last.start + duration) return last.start;
  const schedule = new Cron(window.start, { timezone: window.timeZone ?? "UTC" });
  // A start in the hour that the clocks skip is moved, and is found only by looking from before the skip.
  let start = now - duration - largestClockChange;
  do start = schedule.nextRun(new Date(start + 1000))?.getTime() ?? Number.POSITIVE_INFINITY;
  while (start + duration <= now);
  known.set(window, { askedAt: now, start });
  return start;
}
