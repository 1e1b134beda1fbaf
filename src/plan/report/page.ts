import type { Finding } from "../../api/finding.ts";
import { listed } from "../../api/words.ts";
import { groupFindings, severityNames } from "./findings.ts";
import { pageStyle } from "./style.ts";
import { plain } from "./terminal.ts";

/** Markup that is safe to print. Only the `html` tag makes it. */
class Html {
  readonly markup: string;

  constructor(markup: string) {
    this.markup = markup;
  }
}

export type { Html };

type Content = Html | string | number | undefined | false | readonly Content[];

function markupOf(content: Content): string {
  if (content instanceof Html) return content.markup;
  if (content === undefined || content === false) return "";
  if (typeof content === "object") return content.map(markupOf).join("");
  return plain(String(content)).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** A template in which every value is text, unless it came from this tag too. */
export const html = (parts: TemplateStringsArray, ...values: Content[]): Html =>
  new Html(parts.map((part, index) => part + markupOf(values[index])).join(""));

/** The first cell of each row is its heading. */
export const htmlTable = (label: string, header: readonly string[], rows: readonly Content[][]): Html =>
  html`<div class="scroll" role="region" tabindex="0" aria-label="${label}"><table>
<thead><tr>${header.map((cell) => html`<th scope="col">${cell}</th>`)}</tr></thead>
<tbody>${rows.map(([first, ...rest]) => html`<tr><th scope="row">${first}</th>${rest.map((cell) => html`<td>${cell}</td>`)}</tr>`)}</tbody>
</table></div>`;

const withCode = (text: string): Content =>
  text.split(/`([^`]+)`/).map((part, index) => (index % 2 === 1 ? html`<code>${part}</code>` : part));

const findingHtml = ({ severity, code, message, fix, objects }: Finding): Html =>
  html`<article class="finding ${severity}">
<h3><span class="badge ${severity}">${severityNames[severity]}</span> ${code}</h3>
<p>${withCode(message)}</p>
<dl>${objects.length > 0 && html`<dt>Objects</dt><dd><code>${listed(objects, 50)}</code></dd>`}${fix && html`<dt>Fix</dt><dd>${withCode(fix)}</dd>`}</dl>
</article>`;

const openFindings = 3;

/** A section with every finding, the worst first. Repeats of one code are folded away. */
export function findingsHtml(findings: readonly Finding[]): Html {
  if (findings.length === 0) return html``;
  const groups = groupFindings(findings, Number.POSITIVE_INFINITY).map(({ shown }) => {
    const folded = shown.slice(openFindings);
    return [
      shown.slice(0, openFindings).map(findingHtml),
      folded.length > 0 &&
        html`<details><summary>${folded.length} more with the code ${folded[0]?.code}</summary>${folded.map(findingHtml)}</details>`,
    ];
  });
  return html`<section><h2>Findings</h2>${groups}</section>`;
}

/** One self-contained page. It has no script, and its policy lets it load nothing. */
export const page = ({ title, body, style = "" }: { title: string; body: Html; style?: string }): string =>
  html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title}</title>
<style>${new Html(pageStyle + style)}</style>
</head>
<body><main>${body}</main></body>
</html>
`.markup;
