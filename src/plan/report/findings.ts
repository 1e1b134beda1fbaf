import { groupBy } from "../../api/collections.ts";
import { bySeverity, type Finding } from "../../api/finding.ts";
import { counted } from "../../api/words.ts";

export const severityNames = { blocker: "Blocker", unknown: "Unknown", warning: "Warning" } as const;

/** Findings of one severity and code. */
export interface FindingGroup {
  shown: Finding[];
  /** A sentence about those that are left out. */
  rest?: string;
}

/** The worst first, and at most `most` of each code, since a fleet may have one fault a thousand times. */
export function groupFindings(findings: readonly Finding[], most: number): FindingGroup[] {
  const worstFirst = findings.toSorted(bySeverity);
  return [...groupBy(worstFirst, ({ severity, code }) => `${severity} ${code}`).values()].map((alike) => ({
    shown: alike.slice(0, most),
    rest:
      alike.length > most
        ? `And ${counted(alike.length - most, `more ${alike[0].code} finding`)}; -o json lists them all.`
        : undefined,
  }));
}
