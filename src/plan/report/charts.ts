import { groupBy } from "../../api/collections.ts";
import { counted, duration, number } from "../../api/words.ts";
import type { PoolPlan, TimelineEntry } from "../result.ts";
import { type Html, html } from "./page.ts";

/** The HTML report's charts. They share one time axis, from 0 to `end` seconds. */

const phaseNames = {
  old: "Not yet changed",
  creating: "Provisioning",
  draining: "Draining",
  waiting: "Cordoned",
  updating: "Updating",
  harmless: "Updating while available",
  deleting: "Deleting",
  down: "Unavailable",
  done: "Up to date",
};
type Phase = keyof typeof phaseNames;

interface Stretch {
  phase: Phase;
  from: number;
  until: number;
}

interface Life {
  machine: string;
  stretches: Stretch[];
}

/** A machine's events as stretches of time. What "drained" and "available" lead to depends on what came before. */
function stretchesOf(entries: TimelineEntry[], end: number): Stretch[] {
  const stretches: Stretch[] = entries[0]?.event === "creating" ? [] : [{ phase: "old", from: 0, until: end }];
  const seen = new Set<TimelineEntry["event"]>();
  for (const { event, atSeconds } of entries) {
    seen.add(event);
    const serving = seen.has("creating") || seen.has("updated") ? "done" : "old";
    const next: Record<TimelineEntry["event"], Phase | undefined> = {
      creating: "creating",
      available: serving,
      givenBack: serving,
      updated: "done",
      draining: "draining",
      drained: seen.has("deleting") ? "deleting" : "waiting",
      quarantined: "waiting",
      updating: "updating",
      updatingHarmlessly: "harmless",
      deleting: "deleting",
      unavailable: "down",
      deleted: undefined,
    };
    const [last, phase] = [stretches.at(-1), next[event]];
    if (phase === last?.phase) continue;
    if (last) last.until = atSeconds;
    if (phase) stretches.push({ phase, from: atSeconds, until: end });
  }
  return stretches.filter(({ from, until }) => until > from);
}

const percent = (part: number, whole: number): number => Math.round((part / whole) * 10_000) / 100;

function lifeRow({ machine, stretches }: Life, end: number): Html {
  const told = ({ phase, from, until }: Stretch): string =>
    `${phaseNames[phase]} from ${duration(from)}${until < end ? ` to ${duration(until)}` : ""}`;
  const bars = stretches.map(
    (stretch) =>
      html`<i class="${stretch.phase}" style="left:${percent(stretch.from, end)}%;width:${percent(stretch.until - stretch.from, end)}%"></i>`,
  );
  return html`<div class="row machine"><span title="${machine}">${machine}</span><div role="img" title="${stretches.map(told).join("; ")}">${bars}</div></div>`;
}

const mostOverviewRows = 200;

/** Evenly chosen machines as thin lines, to show a large rollout's shape. */
function overview(lives: Life[], end: number): Html {
  const isNew = ({ stretches }: Life): number => Number(stretches[0]?.phase === "creating");
  const sample = lives
    .toSorted((a, b) => isNew(a) - isNew(b))
    .filter((_, index) => index % Math.ceil(lives.length / mostOverviewRows) === 0);
  const bars = sample.flatMap(({ stretches }, row) => stretches.map((stretch) => ({ ...stretch, row })));
  const paths = [...groupBy(bars, (bar) => bar.phase)].map(([phase, alike]) => {
    const boxes = alike.map(
      ({ from, until, row }) =>
        `M${percent(from, end)} ${row}h${Math.max(0.2, percent(until - from, end))}v1H${percent(from, end)}z`,
    );
    return html`<path class="${phase}" d="${boxes.join("")}"/>`;
  });
  const label = `${counted(lives.length, "machine")}, the existing ones first`;
  return html`<div class="row"><span class="wrap">${label}</span><svg class="overview" role="img" aria-label="${label}" viewBox="0 0 100 ${sample.length}" preserveAspectRatio="none">${paths}</svg></div>`;
}

const mostOpenRows = 40;
const rowsPerFold = 250;

/** A row for each machine. A large pool's rows are folded: the browser lays out none of them, yet can search them. */
function machineRows(lives: Life[], end: number): Html {
  const rows = lives.map((life) => lifeRow(life, end));
  if (rows.length <= mostOpenRows) return html`${rows}`;
  const folds = Array.from({ length: Math.ceil(rows.length / rowsPerFold) }, (_, index) => {
    const [from, until] = [index * rowsPerFold, Math.min(rows.length, (index + 1) * rowsPerFold)];
    return html`<details><summary>Machines ${number(from + 1)} to ${number(until)}</summary>${rows.slice(from, until)}</details>`;
  });
  const all = folds.length > 1 ? html`<details><summary>Every machine</summary>${folds}</details>` : folds;
  return html`${overview(lives, end)}${all}`;
}

const columnCount = 500;

/** A step line. Each column shows its worst count, so that no dip or peak is lost. */
function stepLine(entries: TimelineEntry[], field: "machines" | "available", end: number, y: (n: number) => number) {
  const columns = groupBy(entries, (entry) => String(Math.round((entry.atSeconds / end) * columnCount)));
  const worse = field === "machines" ? Math.max : Math.min;
  const steps = [...columns].map(([column, inColumn]) => {
    const counts = inColumn.map((entry) => entry[field]);
    const settled = columns.has(String(Number(column) + 1)) ? "" : `V${y(counts.at(-1) ?? 0)}`;
    return `H${percent(Number(column), columnCount)}V${y(counts.reduce((a, b) => worse(a, b)))}${settled}`;
  });
  return html`<path class="line ${field}" d="M0 ${y(countBefore(entries[0], field))}${steps.join("")}H100"/>`;
}

function countBefore(first: TimelineEntry | undefined, field: "machines" | "available"): number {
  if (!first) return 0;
  return first[field] - Number(field === "machines" && first.event === "creating");
}

function budgetChart(pool: PoolPlan, entries: TimelineEntry[], end: number): Html {
  const [floor, ceiling] = [Math.max(0, pool.replicas - pool.maxUnavailable), pool.replicas + pool.maxSurge];
  const [low, high] = [Math.min(floor, pool.minAvailable), Math.max(ceiling, pool.peakMachines)];
  const y = (count: number): number => Math.round(850 - ((count - low) / Math.max(1, high - low)) * 700) / 10;
  const label = `Peak ${number(pool.peakMachines)} machines, against a limit of ${number(ceiling)}. Lowest availability ${number(pool.minAvailable)}, against a floor of ${number(floor)}.`;
  // Where the two limits nearly meet, their labels keep apart.
  const floorAt = Math.max(y(floor), y(ceiling) + 20);
  return html`<div class="row"><div class="limits" aria-hidden="true"><span style="top:${y(ceiling)}%">at most ${counted(ceiling, "machine")}</span><span style="top:${floorAt}%">at least ${number(floor)} available</span></div>
<svg class="budget" role="img" aria-label="${label}" viewBox="0 0 100 100" preserveAspectRatio="none">
<rect class="allowed" x="0" width="100" y="${y(ceiling)}" height="${y(floor) - y(ceiling)}"/>
<path class="line limit" d="M0 ${y(ceiling)}H100M0 ${y(floor)}H100"/>${stepLine(entries, "machines", end, y)}${stepLine(entries, "available", end, y)}</svg></div>`;
}

const tickSteps = [1, 5, 10, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 43_200, 86_400];

function axis(end: number): Html {
  const step = tickSteps.find((seconds) => end / seconds <= 8) ?? Math.ceil(end / 86_400 / 8) * 86_400;
  const ticks = Array.from({ length: Math.floor((end * 0.96) / step) + 1 }, (_, index) => index * step);
  return html`<div class="row axis" aria-hidden="true"><span></span><div>${ticks.map((at) => html`<b style="left:${percent(at, end)}%">${duration(at)}</b>`)}</div></div>`;
}

export function poolCharts(pool: PoolPlan, entries: TimelineEntry[], end: number): Html {
  const lives = [...groupBy(entries, (entry) => entry.machine)].map(([machine, own]) => ({
    machine,
    stretches: stretchesOf(own, end),
  }));
  const used = new Set(lives.flatMap(({ stretches }) => stretches.map(({ phase }): string => phase)));
  const keys = Object.entries(phaseNames).filter(([phase]) => used.has(phase));
  return html`<div class="charts">${budgetChart(pool, entries, end)}${axis(end)}${machineRows(lives, end)}
<ul class="legend"><li><i class="key machines"></i>All machines</li><li><i class="key available"></i>Available</li>${keys.map(([phase, name]) => html`<li><i class="${phase}"></i>${name}</li>`)}</ul></div>`;
}

export const chartStyle = `
.charts { --old: #c9d0dc; --done: #8fd3b4; --blue: #2f6fde; margin-top: 10px; }
@media (prefers-color-scheme: dark) { .charts { --old: #3d4759; --done: #2a7d5b; --blue: #6ea5ff; } }
.old { --fill: var(--old); } .done { --fill: var(--done); } .creating { --fill: var(--blue); }
.draining { --fill: #e69f00; } .waiting { --fill: #a8793a; } .updating { --fill: #9560e0; }
.harmless { --fill: #12a3b8; } .deleting { --fill: #d1495b; } .down { --fill: var(--text); }
.row { display: grid; grid-template-columns: min(220px, 34%) minmax(0, 1fr); gap: 12px; }
.row > span { font: 11px/15px ui-monospace, monospace; color: var(--muted); text-align: right; white-space: nowrap;
  overflow: hidden; text-overflow: ellipsis; }
.row > span.wrap { white-space: normal; font: 12px system-ui, sans-serif; }
.row > div { position: relative; }
.machine:hover { background: var(--page); }
.machine i { position: absolute; top: 2px; height: 11px; min-width: 2px; }
.charts i { background: var(--fill); print-color-adjust: exact; forced-color-adjust: none; }
.charts svg { display: block; width: 100%; }
.overview { height: 200px; } .overview path { fill: var(--fill); shape-rendering: crispEdges; }
.budget { height: 76px; } .allowed { fill: var(--page); }
.line { fill: none; stroke: var(--fill); stroke-width: 2; vector-effect: non-scaling-stroke; }
.limit { --fill: var(--muted); stroke-width: 1; stroke-dasharray: 4 4; }
.machines { --fill: var(--blue); } .line.machines { stroke-width: 4; opacity: .6; } .available { --fill: var(--good); }
.limits span { position: absolute; right: 0; translate: 0 -50%; font-size: 12px; color: var(--muted); white-space: nowrap; }
.axis div { height: 22px; border-top: 1px solid var(--line); }
.axis b { position: absolute; padding-left: 4px; border-left: 1px solid var(--line); font: 11px/17px system-ui, sans-serif;
  color: var(--muted); white-space: nowrap; }
@media (max-width: 640px) { .axis b:nth-child(even) { display: none; } }
.legend { display: flex; flex-wrap: wrap; justify-content: flex-end; gap: 2px 16px; list-style: none; margin: 10px 0 0;
  padding: 0; font-size: 12px; color: var(--muted); }
.legend i { display: inline-block; width: 12px; height: 10px; margin-right: 6px; vertical-align: middle; }
.legend .key { height: 3px; }
.facts { display: flex; flex-wrap: wrap; gap: 0 20px; font-size: 14px; }
`;
