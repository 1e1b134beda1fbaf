import { type Plan, poolId, type TimelineEntry } from "../result.ts";
import * as summary from "./summary.ts";
import { columns, findingsText, plain } from "./terminal.ts";
import { timelineHeader, timelineRows, timelinesOf } from "./timeline.ts";

/** With more pools than this, timelines would bury the rest. */
const mostTimelines = 12;

function poolText(pools: summary.Alike, entries: TimelineEntry[]): string {
  const under = (label: string, lines: string[]): string[][] => lines.map((line, i) => [i === 0 ? label : "", line]);
  const timeline = entries.length > 0 && pools.length === 1 ? columns([timelineHeader, ...timelineRows(entries)]) : [];
  const rows = [...under("Cause", summary.causesOf(pools)), ...summary.factsOf(pools), ...under("Timeline", timeline)];
  return [plain(summary.poolTitle(pools)), ...columns(rows).map((line) => `  ${line}`)].join("\n");
}

export function planText(plan: Plan): string {
  const groups = summary.groupClusters(plan);
  const timelines = groups.flatMap(({ pools }) => pools).length <= mostTimelines ? timelinesOf(plan) : undefined;
  const line = (text: string | undefined): string[] => (text ? [plain(text)] : []);
  const paragraphs = [
    [summary.verdict(plan), ...line(summary.fleetPeaks(plan)), ...(plan.notes ?? []).map(plain)].join("\n"),
    ...findingsText(plan.findings.filter(({ severity }) => severity !== "warning")),
    ...groups.flatMap((group) => {
      const pools = group.pools.map((alike) => poolText(alike, timelines?.get(poolId(alike[0])) ?? []));
      const title = summary.groupTitle(group);
      return title ? [plain(title), ...pools.map((text) => text.replace(/^/gm, "  "))] : pools;
    }),
    ...line(summary.unchangedPools(plan)),
    ...findingsText(
      plan.findings.filter(({ severity }) => severity === "warning"),
      5,
    ),
    ...line(summary.assumptionsOf(plan)),
  ];
  return `${paragraphs.join("\n\n")}\n`;
}
