import type { Finding } from "../../api/finding.ts";
import { clipped, listed } from "../../api/words.ts";
import { groupFindings, severityNames } from "./findings.ts";
import { plain } from "./terminal.ts";

const entities: Record<string, string> = { "<": "&lt;", ">": "&gt;", "&": "&amp;" };

const escaped = (text: string): string =>
  text
    .replace(/[\\`*_[\]|~$]|:(?=\S)|(?<=www)\.|^[-+=]|(?<=^\d+)[.)](?= )/gi, "\\$&")
    .replace(/^#/, "\\#")
    .replace(/[<>&]/g, (character) => entities[character] ?? "")
    // Mentions and issue links are found after escapes are undone, so only a break stops them.
    .replace(/@(?=\w)|#(?=\d)/g, "$&&#8203;");

/** Text that cannot become markup, a link or a mention. A harmless `code span` in it stays one. */
export const markdownText = (text: string): string =>
  plain(text)
    .split(/((?<!`)`[\w ./:=@,+%"'{}-]+`(?!`))/)
    .map((part, index) => (index % 2 === 1 ? part : escaped(part)))
    .join("");

export const markdownTable = (header: readonly string[], rows: readonly string[][]): string =>
  [header.map(markdownText), header.map(() => "---"), ...rows.map((row) => row.map(markdownText))]
    .map((cells) => `| ${cells.join(" | ")} |`)
    .join("\n");

/** A block for each finding, the worst first. */
export const findingsMarkdown = (findings: readonly Finding[], mostOfOneCode = 10): string[] =>
  groupFindings(findings, mostOfOneCode).flatMap(({ shown, rest }) => [
    ...shown.map(({ severity, code, message, fix, objects }) =>
      [
        `- **${severityNames[severity]}** (${markdownText(code)}): ${markdownText(clipped(message, 2000))}`,
        ...(objects.length > 0 ? [`  - Objects: ${markdownText(clipped(listed(objects), 2000))}`] : []),
        ...(fix ? [`  - Fix: ${markdownText(clipped(fix, 2000))}`] : []),
      ].join("\n"),
    ),
    ...(rest ? [`- ${markdownText(rest)}`] : []),
  ]);

/** GitHub takes 65,536 characters in a comment. */
const commentLength = 60_000;

/** Joins blocks, the most important first, into one pull-request comment. `last` always fits. */
export function comment(blocks: readonly string[], last: readonly string[] = []): string {
  let room = commentLength - last.join("\n\n").length;
  const fitting = blocks.filter((block) => {
    room -= block.length + 2;
    return room >= 0;
  });
  const cut =
    fitting.length < blocks.length ? ["_Cut short to fit a comment. `-o html` and `-o json` have the rest._"] : [];
  return `${[...fitting, ...cut, ...last].join("\n\n")}\n`;
}
