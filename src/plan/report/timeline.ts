import { groupBy } from "../../api/collections.ts";
import { duration, number } from "../../api/words.ts";
import type { Plan, TimelineEntry } from "../result.ts";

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

/** Over a stretch of time, the steps between these only repeat their counts. */
const milestones: TimelineEntry["event"][] = [
  "creating",
  "updated",
  "deleted",
  "givenBack",
  "quarantined",
  "unavailable",
];
const underWay = ["draining", "updating", "updatingHarmlessly", "deleting"] as const;

function eventsText(entries: readonly TimelineEntry[], events: readonly TimelineEntry["event"][], prefix = ""): string {
  const byEvent = groupBy(entries, (entry) => entry.event);
  return events
    .filter((event) => byEvent.has(event))
    .map((event) => `${number(byEvent.get(event)?.length ?? 0)} ${prefix}${eventNames[event]}`)
    .join(", ");
}

/** Joins each moment that has no milestone to the next that has. */
function upToEachMilestone(moments: TimelineEntry[][]): TimelineEntry[][] {
  let passed = 0;
  const hasMilestone = (moment: TimelineEntry[]): boolean => moment.some(({ event }) => milestones.includes(event));
  return [...groupBy(moments, (moment) => (hasMilestone(moment) ? passed++ : passed)).values()].map((some) =>
    some.flat(),
  );
}

const mostRows = 8;

export const timelineHeader = ["Time", "Machines", "Available", "Events"];

/** A row for each moment or, where there are many, for each stretch of time, with its most machines and fewest available. */
export function timelineRows(entries: readonly TimelineEntry[]): string[][] {
  const moments = [...groupBy(entries, (entry) => entry.atSeconds).values()];
  const isBrief = moments.length <= mostRows;
  const steps = isBrief ? moments : upToEachMilestone(moments);
  const perRow = Math.ceil(steps.length / mostRows);
  const rows: string[][] = [];
  for (let index = 0; index < steps.length; index += perRow) {
    const row = steps.slice(index, index + perRow).flat();
    const [from, until] = [row[0], row.at(-1)].map((entry) => duration(entry?.atSeconds ?? 0));
    const settled = row.filter((entry, at) => entry.atSeconds !== row[at + 1]?.atSeconds);
    rows.push([
      from === until ? `${from}` : `${from} – ${until}`,
      number(settled.reduce((most, entry) => Math.max(most, entry.machines), 0)),
      number(settled.reduce((least, entry) => Math.min(least, entry.available), Number.POSITIVE_INFINITY)),
      (!isBrief && eventsText(row, milestones)) || eventsText(row, [...new Set(row.map(({ event }) => event))]),
    ]);
  }
  const latest = new Map(entries.map((entry) => [entry.machine, entry]));
  const stuck = eventsText([...latest.values()], underWay, "still ");
  return stuck ? [...rows, ["then", "", "", stuck]] : rows;
}
