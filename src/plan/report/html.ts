import { capitalized, number } from "../../api/words.ts";
import { type Plan, poolId, type TimelineEntry } from "../result.ts";
import { chartStyle, poolCharts } from "./charts.ts";
import { findingsHtml, type Html, html, htmlTable, page } from "./page.ts";
import * as summary from "./summary.ts";
import { timelinesOf } from "./timeline.ts";

function poolCard(pools: summary.Alike, id: string, entries: TimelineEntry[], end: number): Html {
  const [pool] = pools;
  const members = pools.map((member) => summary.overviewRow([member]));
  return html`<article class="card" id="${id}">
<h3>${summary.poolTitle(pools)} <span class="badge ${pool.outcome}">${capitalized(pool.outcome)}</span></h3>
${summary.causesOf(pools).map((cause) => html`<p><span class="muted">Cause</span> <code>${cause}</code></p>`)}
<p class="facts">${summary.factsOf(pools).map(([label, text]) => html`<span><span class="muted">${label}</span> ${text}</span>`)}</p>
${entries.length > 0 && poolCharts(pool, entries, end)}
${pools.length > 1 && html`<details><summary>All ${number(pools.length)} pools (the charts show the first)</summary>${htmlTable("Alike pools", summary.overviewHeader, members)}</details>`}
</article>`;
}

export function planHtml(plan: Plan): string {
  const groups = summary.groupClusters(plan);
  const timelines = timelinesOf(plan);
  // A margin shows what each machine is left doing.
  const end =
    Math.max(1, plan.durationSeconds, plan.timeline.at(-1)?.atSeconds ?? 0) * (plan.outcome === "blocked" ? 1.2 : 1.04);
  const idOf = (group: number, pool: number): string => `pool-${group}-${pool}`;
  const rows = groups.flatMap(({ pools }, group) =>
    pools
      .map(summary.overviewRow)
      .map(([name, ...rest], pool) => [html`<a href="#${idOf(group, pool)}">${name}</a>`, ...rest]),
  );
  const sections = groups.map(
    (group, index) => html`<section><h2>${summary.groupTitle(group) ?? `Cluster ${group.clusters[0]}`}</h2>
${group.pools.map((pools, pool) => poolCard(pools, idOf(index, pool), timelines.get(poolId(pools[0])) ?? [], end))}</section>`,
  );
  const body = html`<header><p class="muted">Rollwright plan <span class="badge ${plan.outcome}">${capitalized(plan.outcome)}</span></p>
<h1>${summary.verdict(plan)}</h1><p class="muted">${summary.fleetPeaks(plan)}</p>${plan.notes?.map((note) => html`<p>${note}</p>`)}</header>
${findingsHtml(plan.findings)}
${rows.length > 1 && html`<section><h2>Pools</h2>${htmlTable("Pools", summary.overviewHeader, rows)}</section>`}
${sections}
<footer class="muted"><p>${summary.unchangedPools(plan)}</p><p>${summary.assumptionsOf(plan)}</p></footer>`;
  return page({ title: `Rollwright plan: ${plan.outcome}`, body, style: chartStyle });
}
