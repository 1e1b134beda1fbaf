import type { Plan, TimelineEntry } from "../result.ts";
import { groupBy } from "./findings.ts";
import { duration, number } from "./words.ts";

/** Each pool's entries, by `Kind/namespace/name`. */
export const timelinesOf = (plan: Plan): ReadonlyMap<string, TimelineEntry[]> =>
  groupBy(plan.timeline, (entry) => entry.pool);

const eventNames: Record<TimelineEntry["event"], string> = {
  creating: "created",
  available: "available",
  draining: "draining",
  drained: "drained",
  givenBack: "given back",
  quarantined: "quarantined",
  updating: "updating",
  updatingHarmlessly: "updating while available",
  updated: "updated",
  deleting: "deleting",
  deleted: "deleted",
  unavailable: "unavailable",
};

/** Over a stretch of time, these steps only repeat the count of what they lead to. */
const leadsTo: Partial<Record<TimelineEntry["event"], TimelineEntry["event"]>> = {
  draining: "drained",
  drained: "deleted",
  deleting: "deleted",
  updating: "updated",
  updatingHarmlessly: "updated",
};

function eventsText(entries: TimelineEntry[], isMoment: boolean): string {
  const byEvent = groupBy(entries, (entry) => entry.event);
  return [...byEvent.values()]
    .filter(([{ event }]) => isMoment || !byEvent.has(leadsTo[event] ?? ""))
    .map((alike) => `${number(alike.length)} ${eventNames[alike[0].event]}`)
    .join(", ");
}

const mostRows = 8;

export const timelineHeader = ["Time", "Machines", "Available", "Events"];

/** A row for each moment or, where there are many, for each stretch of time, with its most machines and fewest available. */
export function timelineRows(entries: readonly TimelineEntry[]): string[][] {
  const moments = [...groupBy(entries, (entry) => String(entry.atSeconds)).values()];
  const perRow = Math.ceil(moments.length / mostRows);
  const rows: string[][] = [];
  for (let index = 0; index < moments.length; index += perRow) {
    const row = moments.slice(index, index + perRow).flat();
    const [from, until] = [row[0], row.at(-1)].map((entry) => duration(entry?.atSeconds ?? 0));
    rows.push([
      from === until ? `${from}` : `${from} – ${until}`,
      number(row.reduce((most, entry) => Math.max(most, entry.machines), 0)),
      number(row.reduce((least, entry) => Math.min(least, entry.available), Number.POSITIVE_INFINITY)),
      eventsText(row, perRow === 1),
    ]);
  }
  return rows;
}
