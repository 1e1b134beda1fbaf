/** Something that `plan` or `check` has to say. docs/findings.md explains each code. */
export interface Finding {
  /** A blocker stops the rollout; unknown is what could not be modelled or asked. */
  severity: "blocker" | "warning" | "unknown";
  /** Stable, in UpperCamelCase. */
  code: string;
  message: string;
  /** The smallest change that clears it. */
  fix: string;
  /** Each as `Kind/namespace/name`, or `Kind/name`. */
  objects: string[];
}

const severities: Finding["severity"][] = ["blocker", "unknown", "warning"];

/** The worst first. */
export const bySeverity = (a: Finding, b: Finding): number =>
  severities.indexOf(a.severity) - severities.indexOf(b.severity);
