import type { LabelSelector, Labels, Requirement } from "./kubernetes.ts";
import { compareText } from "./object.ts";

/** A label's value. Labels are users' text, so one named `constructor` must not find the prototype's. */
export function labelValue(labels: Labels | undefined, key: string): string | undefined {
  const value = labels?.[key];
  return typeof value === "string" ? value : undefined;
}

export function meetsRequirement({ operator, values }: Requirement, value: string | undefined): boolean {
  switch (operator) {
    case "In":
      return value !== undefined && !!values?.includes(value);
    case "NotIn":
      return value === undefined || !values?.includes(value);
    case "Exists":
      return value !== undefined;
    case "DoesNotExist":
      return value === undefined;
    case "Gt":
      return !!value && Number(value) > Number(values?.[0]);
    case "Lt":
      return !!value && Number(value) < Number(values?.[0]);
    default:
      return false;
  }
}

/** As in Kubernetes, an empty selector matches everything and an absent one nothing. */
export function matchesSelector(selector: LabelSelector | null | undefined, labels: Labels | undefined): boolean {
  if (!selector) return false;
  const { matchLabels, matchExpressions } = selector;
  for (const key in matchLabels) if (labels?.[key] !== matchLabels[key]) return false;
  return !matchExpressions || matchExpressions.every((rule) => meetsRequirement(rule, labelValue(labels, rule.key)));
}

function requirementText({ key, operator, values = [] }: Requirement): string {
  if (operator === "Exists") return key;
  if (operator === "DoesNotExist") return `!${key}`;
  return `${key} ${operator.toLowerCase()} (${values.toSorted().join(",")})`;
}

/** The selector as `kubectl -l` and a scale subresource write it. */
export function selectorText({ matchLabels, matchExpressions }: LabelSelector = {}): string {
  return [
    ...Object.entries(matchLabels ?? {}).map(([key, value]) => ({ key, text: `${key}=${value}` })),
    ...(matchExpressions ?? []).map((rule) => ({ key: rule.key, text: requirementText(rule) })),
  ]
    .sort((a, b) => compareText(a.key, b.key))
    .map(({ text }) => text)
    .join(",");
}
