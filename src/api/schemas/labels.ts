/** Labels, annotations and selectors. */

import * as z from "zod/mini";
import { anyText, atomic, later, list, meaningfulWhenEmpty, options, struct } from "./fields.ts";
import { type Rule, ruled } from "./rules.ts";

export const subdomainPattern = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;
export const labelValuePattern = /^(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?$/;
export const labelValueShape =
  'a label value: at most 63 letters, digits, "-", "_" and ".", starting and ending with a letter or digit';

const isLabelValue = (value: string): boolean => value.length <= 63 && labelValuePattern.test(value);

function isLabelKey(key: string): boolean {
  const slash = key.indexOf("/");
  const name = key.slice(slash + 1);
  return (
    name !== "" && isLabelValue(name) && (slash < 0 || (slash <= 253 && subdomainPattern.test(key.slice(0, slash))))
  );
}

const keyMessage =
  "is not a valid key: that is a name of at most 63 characters, with an optional prefix, such as example.com/name";

const mapOf = (problemWith: (key: string, value: string) => string | false) =>
  z.record(anyText, anyText).check(({ value: map, issues }) => {
    for (const [key, value] of Object.entries(map)) {
      const message = problemWith(key, value);
      if (message) issues.push({ code: "custom", input: value, path: [key], message });
    }
  });

export const labelFields = {
  labels: mapOf((key, value) => (isLabelKey(key) ? !isLabelValue(value) && `must be ${labelValueShape}` : keyMessage)),
  annotations: mapOf((key) => !isLabelKey(key.toLowerCase()) && keyMessage),
};

export const templateMetadata = options(labelFields);

const requirement = later(() =>
  ruled(
    struct({ key: anyText, operator: anyText }, { values: list(anyText) }),
    { at: "key", message: keyMessage, holds: ({ key }) => isLabelKey(key) },
    {
      at: "operator",
      message: "must be In or NotIn with values, or Exists or DoesNotExist without",
      holds: ({ operator, values }) =>
        (values?.length ? ["In", "NotIn"] : ["Exists", "DoesNotExist"]).includes(operator),
    },
  ),
);

export const labelSelector = meaningfulWhenEmpty(
  atomic(options({ matchLabels: labelFields.labels, matchExpressions: list(requirement) })),
);

export const selectsSomething: Rule<z.infer<typeof labelSelector>> = {
  message: "must not be empty",
  holds: ({ matchLabels = {}, matchExpressions = [] }) => Object.keys(matchLabels).length + matchExpressions.length > 0,
};
