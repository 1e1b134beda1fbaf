import { type Plan, poolId, type TimelineEntry } from "../result.ts";
import { comment, findingsMarkdown, markdownTable, markdownText } from "./markdown-parts.ts";
import * as summary from "./summary.ts";
import { timelineHeader, timelineRows, timelinesOf } from "./timeline.ts";

const mostTableRows = 50;

function poolMarkdown(pools: summary.Alike, entries: TimelineEntry[]): string {
  const facts = [...summary.causesOf(pools).map((cause) => ["Cause", cause] as const), ...summary.factsOf(pools)];
  return [
    `**${markdownText(summary.poolTitle(pools))}**`,
    facts.map(([label, text]) => `- ${label}: ${markdownText(text)}`).join("\n"),
    ...(entries.length > 0 && pools.length === 1
      ? ["<details><summary>Timeline</summary>", markdownTable(timelineHeader, timelineRows(entries)), "</details>"]
      : []),
  ].join("\n\n");
}

export function planMarkdown(plan: Plan): string {
  const groups = summary.groupClusters(plan);
  const rows = groups.flatMap(({ pools }) => pools).map(summary.overviewRow);
  const timelines = timelinesOf(plan);
  const block = (text: string | undefined, prefix = ""): string[] => (text ? [prefix + markdownText(text)] : []);
  return comment(
    [
      ...block(summary.verdict(plan), "### "),
      ...block(summary.fleetPeaks(plan)),
      ...(plan.notes ?? []).map(markdownText),
      ...findingsMarkdown(plan.findings.filter(({ severity }) => severity !== "warning")),
      ...(rows.length > 0 ? [markdownTable(summary.overviewHeader, rows.slice(0, mostTableRows))] : []),
      ...block(rows.length > mostTableRows ? `And ${rows.length - mostTableRows} more.` : undefined),
      ...findingsMarkdown(
        plan.findings.filter(({ severity }) => severity === "warning"),
        5,
      ),
      ...groups.flatMap((group) => [
        ...block(summary.groupTitle(group), "#### "),
        ...group.pools.map((alike) => poolMarkdown(alike, timelines.get(poolId(alike[0])) ?? [])),
      ]),
    ],
    [...block(summary.unchangedPools(plan)), ...block(summary.assumptionsOf(plan))],
  );
}
