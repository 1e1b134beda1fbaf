import { type Difference, differences, valueAt } from "../../api/json.ts";
import type { KubeObject } from "../../api/object.ts";
import { comparable } from "../../rollout/change.ts";
import type { Cause } from "../result.ts";

const hidden = "(hidden)";

// Providers' fields are opaque, so text is shown only where its field is of a sort that never holds a secret.
const neverSecret =
  /(^|[a-z])(version|name|kind|apiGroup|type|size|sku|flavor|image|imageTag|imageRepository|ami|id|template|offer|publisher|zone|region|location|failureDomain|after|policy|format|class)$/i;
const maybeSecret =
  /secret|passw|token|credential|private|key(?!Name)|cert|content|data(?!Disk|center|store)|command|script|env|auth/i;

function shown(path: readonly string[], value: unknown): unknown {
  if (value === undefined || value === null) return null;
  if (path.some((field) => maybeSecret.test(field))) return hidden;
  if (typeof value === "number" || typeof value === "boolean") return value;
  const plainWord = typeof value === "string" && /^[\w.:/+-]{0,253}$/.test(value) && !value.includes("://");
  return plainWord && neverSecret.test(path.at(-1) ?? "") ? value : hidden;
}

/** Differences as a report may show them. */
export const causesOf = (changes: readonly Difference[]): Cause[] =>
  changes.map(({ path, from, to }) => ({ path: path.join("."), from: shown(path, from), to: shown(path, to) }));

/** How two templates differ in what they give a machine, under the paths that a rules file would use. */
export function templateChanges(
  root: "infrastructureMachine" | "bootstrapConfig",
  before: KubeObject | undefined,
  after: KubeObject | undefined,
): Difference[] {
  if (!before || !after) return [];
  const specOf = (template: KubeObject): unknown =>
    comparable(template, valueAt(template.spec, "template", "spec")) ?? {};
  return differences(specOf(before), specOf(after), [root, "spec"]);
}
