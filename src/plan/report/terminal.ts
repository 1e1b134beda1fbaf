import type { Finding } from "../../api/finding.ts";
import { listed } from "../../api/words.ts";
import { groupFindings, severityNames } from "./findings.ts";

/** Control characters, line separators, and the marks that reorder text. */
const unprintable = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;

const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** One line that a terminal can only print. */
export const plain = (text: string): string => text.replace(unprintable, escaped);

/** Indented JSON that is as safe to print, and parses to the same value. */
export const json = (value: unknown): string =>
  `${JSON.stringify(value, null, 2).replace(/[\x7f-\x9f\p{Zl}\p{Zp}\p{Bidi_Control}]/gu, escaped)}\n`;

/** Rows with their columns lined up. The last column is not padded. */
export function columns(rows: readonly string[][]): string[] {
  const cells = rows.map((row) => row.map(plain));
  const widths: number[] = [];
  for (const row of cells) for (const [i, cell] of row.entries()) widths[i] = Math.max(widths[i] ?? 0, cell.length);
  return cells.map((row) =>
    row
      .map((cell, i) => cell.padEnd(widths[i] ?? 0))
      .join("  ")
      .trimEnd(),
  );
}

/** A paragraph for each finding, the worst first. */
export const findingsText = (findings: readonly Finding[], mostOfOneCode = 20): string[] =>
  groupFindings(findings, mostOfOneCode).flatMap(({ shown, rest }) => [
    ...shown.map(({ severity, code, message, fix, objects }) =>
      [
        `${severityNames[severity]} (${code}): ${message}`,
        ...(objects.length > 0 ? [`  Objects  ${listed(objects)}`] : []),
        ...(fix ? [`  Fix      ${fix}`] : []),
      ]
        .map(plain)
        .join("\n"),
    ),
    ...(rest ? [plain(rest)] : []),
  ]);
