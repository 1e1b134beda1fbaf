import { counted, listed, number } from "../../api/words.ts";
import type { Obstacle } from "../../disruption/findings/obstacle.ts";
import { comment, findingsMarkdown, markdownTable, markdownText } from "../report/markdown-parts.ts";
import { findingsHtml, html, htmlTable, page } from "../report/page.ts";
import { columns, findingsText, json, plain } from "../report/terminal.ts";
import { type Check, type NodeCheck, nodeVerdicts } from "./result.ts";

const verdictNames: Record<NodeCheck["verdict"], string> = {
  drainable: "drainable",
  needsRoom: "needs room",
  unknown: "unknown",
  waits: "waits",
  blocked: "blocked",
};

const outcomeNames: Record<Check["outcome"], string> = {
  drainable: "Drainable",
  blocked: "Blocked",
  unknown: "Unknown",
};

function headline({ outcome, nodes, findings }: Check): string {
  const blockers = findings.filter(({ severity }) => severity === "blocker");
  const permanent = blockers.filter((finding) => finding.permanent).length;
  const free = nodes.filter(({ verdict }) => verdict === "drainable").length;
  const obstacles = {
    drainable: "Nothing stops a drain.",
    blocked: `${counted(blockers.length, "blocker")}: ${number(permanent)} permanent, ${number(blockers.length - permanent)} passing.`,
    unknown: "The input does not show whether every drain can finish.",
  }[outcome];
  const ofNodes = nodes.length > 0 ? ` ${number(free)} of ${counted(nodes.length, "node")} clear.` : "";
  return `${obstacles}${ofNodes}`;
}

const scope = ({ nodes, pods, budgets }: Check): string =>
  `Checked ${listed([counted(nodes.length, "node"), counted(pods.length, "pod"), counted(budgets.length, "budget")])}.`;

/** Each blocker says which sort it is. */
const labelled = (findings: readonly Obstacle[]): Obstacle[] =>
  findings.map((one) =>
    one.severity === "blocker" ? { ...one, code: `${one.code}, ${one.permanent ? "permanent" : "passing"}` } : one,
  );

const nodeHeader = ["Node", "Drain", "Pods", "In the way"];

/** The worst first. */
const nodeRows = (nodes: readonly NodeCheck[]): string[][] =>
  nodes
    .toSorted((a, b) => nodeVerdicts.indexOf(b.verdict) - nodeVerdicts.indexOf(a.verdict))
    .map(({ name, verdict, pods, obstacles }) => [
      name,
      verdictNames[verdict],
      number(pods),
      listed([...new Set(obstacles.map(({ object }) => object.replace(/^PodDisruptionBudget\//, "budget ")))], 3),
    ]);

const mostNodesShown = 30;

function shortNodeTable({ nodes }: Check): { rows: string[][]; rest: string[] } {
  const left = nodes.length - mostNodesShown;
  return {
    rows: nodeRows(nodes).slice(0, mostNodesShown),
    rest: left > 0 ? [`And ${counted(left, "more node")}; -o html and -o json list them all.`] : [],
  };
}

function checkText(check: Check): string {
  const { rows, rest } = shortNodeTable(check);
  const table = rows.length > 0 ? [[...columns([nodeHeader, ...rows]), ...rest].join("\n")] : [];
  const summary = plain(`${outcomeNames[check.outcome]}. ${headline(check)} ${scope(check)}`);
  return `${[summary, ...table, ...findingsText(labelled(check.findings))].join("\n\n")}\n`;
}

function checkMarkdown(check: Check): string {
  const { rows, rest } = shortNodeTable(check);
  return comment([
    `### Drain check: ${check.outcome}`,
    markdownText(`${headline(check)} ${scope(check)}`),
    ...findingsMarkdown(labelled(check.findings)),
    ...(rows.length > 0 ? [markdownTable(nodeHeader, rows)] : []),
    ...rest.map(markdownText),
  ]);
}

function checkHtml(check: Check): string {
  const title = `Drain check: ${check.outcome}`;
  const budgetHeader = ["Budget", "Expected", "Desired healthy", "Healthy", "Disruptions allowed", "Reason"];
  const budgets = check.budgets
    .toSorted((a, b) => a.disruptionsAllowed - b.disruptionsAllowed)
    .map((one) => [
      `${one.namespace}/${one.name}`,
      one.expectedPods,
      one.desiredHealthy,
      one.currentHealthy,
      one.disruptionsAllowed,
      one.reason,
    ]);
  const section = (name: string, header: string[], rows: (string | number)[][]) =>
    rows.length > 0 && html`<section><h2>${name}</h2>${htmlTable(name, header, rows)}</section>`;
  const body = html`<h1>${title}</h1>
<p>${headline(check)} ${scope(check)}</p>
${findingsHtml(labelled(check.findings))}
${section("Nodes", nodeHeader, nodeRows(check.nodes))}
${section("Budgets", budgetHeader, budgets)}`;
  return page({ title, body });
}

export const checkReports = { text: checkText, json, markdown: checkMarkdown, html: checkHtml } satisfies Record<
  string,
  (check: Check) => string
>;
