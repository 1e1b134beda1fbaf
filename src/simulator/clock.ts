import { setImmediate } from "node:timers/promises";
import type { Clock, Timer } from "../kube/clock.ts";

interface Alarm extends Timer {
  callback: (() => void) | undefined;
  background: boolean;
}

/** Rounds of work at one instant beyond which controllers must be waking each other for ever. */
const mostRoundsAtOnce = 200_000;

/** A clock that jumps to the next timer whenever nothing else can run. Timers due together fire in the order set. */
export class VirtualClock implements Clock {
  #now: number;
  readonly #alarms = new Map<number, Alarm[]>();
  /** The keys of `#alarms`, latest first. */
  readonly #instants: number[] = [];
  #deadlines = 0;
  readonly #outside = new Set<Promise<unknown>>();

  constructor(start: number) {
    this.#now = start;
  }

  now(): number {
    return this.#now;
  }

  after(milliseconds: number, callback: () => void, background = false): Timer {
    const alarm: Alarm = {
      callback,
      background,
      cancel: () => {
        if (alarm.callback && !background) this.#deadlines--;
        alarm.callback = undefined;
      },
    };
    if (!background) this.#deadlines++;
    const due = this.#now + Math.max(0, Math.ceil(milliseconds));
    const together = this.#alarms.get(due);
    if (together) {
      together.push(alarm);
    } else {
      this.#alarms.set(due, [alarm]);
      let at = this.#instants.length;
      while (at > 0 && (this.#instants[at - 1] as number) < due) at--;
      this.#instants.splice(at, 0, due);
    }
    return alarm;
  }

  /** Keeps time still until real input or output, such as a call to a live extension, has ended. */
  standStillFor<T>(work: Promise<T>): Promise<T> {
    const done = (): boolean => this.#outside.delete(ended);
    const ended: Promise<unknown> = work.then(done, done);
    this.#outside.add(ended);
    return work;
  }

  /** Runs until no deadline is left before `until`, or until `stop` says so. True if only background timers remain. */
  async settle(until = Number.POSITIVE_INFINITY, stop?: () => boolean): Promise<boolean> {
    await this.#run(until, () => !this.#hasDeadlineBy(until) || stop?.() === true);
    return this.#deadlines === 0;
  }

  #hasDeadlineBy(time: number): boolean {
    if (this.#deadlines === 0 || !Number.isFinite(time)) return this.#deadlines > 0;
    const isDeadline = ({ callback, background }: Alarm): boolean => callback !== undefined && !background;
    return this.#instants.findLast((due) => due <= time && this.#alarms.get(due)?.some(isDeadline)) !== undefined;
  }

  /** Moves to a later time without living through it: what was due meanwhile fires then. */
  skipTo(time: number): void {
    const overdue: Alarm[] = [];
    for (let due = this.#instants.at(-1); due !== undefined && due <= time; due = this.#instants.at(-1)) {
      for (const alarm of this.#alarms.get(due) ?? []) overdue.push(alarm);
      this.#alarms.delete(due);
      this.#instants.pop();
    }
    this.#now = time;
    this.#alarms.set(time, overdue);
    this.#instants.push(time);
  }

  /** Lets exactly this much time pass. */
  async advance(milliseconds: number): Promise<void> {
    const until = this.#now + milliseconds;
    await this.#run(until, () => false);
    this.#now = until;
  }

  async #run(until: number, stop: () => boolean): Promise<void> {
    for (let rounds = 0; ; rounds++) {
      await setImmediate();
      if (this.#outside.size > 0) {
        await Promise.all(this.#outside);
        continue;
      }
      const due = this.#instants.at(-1);
      if (due === undefined || due > until || stop()) return;
      if (due > this.#now) rounds = 0;
      if (rounds > mostRoundsAtOnce) throw new Error("The simulation keeps working without time passing.");
      const alarms = this.#alarms.get(due) ?? [];
      this.#alarms.delete(due);
      this.#instants.pop();
      for (const alarm of alarms) {
        const { callback } = alarm;
        if (!callback) continue;
        this.#now = due;
        alarm.cancel();
        callback();
      }
    }
  }
}
