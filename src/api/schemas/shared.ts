/** Pieces that several kinds share. */

import * as z from "zod/mini";
import {
  anyText,
  between,
  int32,
  int64,
  intOrText,
  keyedList,
  later,
  list,
  marked,
  matching,
  options,
  struct,
  text,
  time,
} from "./fields.ts";
import { labelValuePattern, labelValueShape, subdomainPattern } from "./labels.ts";
import { ruled } from "./rules.ts";

export const subdomain = matching(
  253,
  subdomainPattern,
  'lower-case letters, digits, "-" and ".", starting and ending with a letter or digit',
);
/** A name that also has to fit in a label. */
export const shortName = subdomain.check(z.maxLength(63));
export const kindName = matching(63, /^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$/, "the name of a kind");
export const groupVersion = matching(
  317,
  /^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/)?[a-z]([-a-z0-9]*[a-z0-9])?$/,
  "a group and version, such as infrastructure.cluster.x-k8s.io/v1beta2",
);
export const qualifiedName = (max: number) =>
  matching(
    max,
    /^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$/,
    "a name with an optional prefix, such as example.com/name",
  );
export const namespaceName = matching(63, /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/, 'lower-case letters, digits and "-"');
export const labelValue = matching(63, labelValuePattern, labelValueShape);
export const clusterName = marked(labelValue, {
  "x-kubernetes-validations": [{ rule: "self == oldSelf", message: "cannot be changed" }],
});
/** A version as something else reports it. */
export const version = text(256);
export const kubernetesVersion = matching(
  256,
  /^v?(0|[1-9][0-9]*)(\.(0|[1-9][0-9]*)){2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$/,
  "a version with three numbers, such as v1.34.1",
);

export const countOrPercent = ruled(marked(intOrText, { maxLength: 10 }), {
  message: 'must be a whole number of at least 0, or a percentage such as "25%"',
  holds: (value) => (typeof value === "number" ? value >= 0 : /^[0-9]{1,9}%$/.test(value)),
  cel: "type(self) == int ? self >= 0 : self.matches('^[0-9]{1,9}%$')",
});

export const contractReference = struct({ apiGroup: subdomain, kind: kindName, name: subdomain });
export const templateReference = later(() => struct({ apiVersion: groupVersion, kind: kindName, name: subdomain }));
export const nameReference = later(() => struct({ name: subdomain }));

export const conditionStatus = z.enum(["True", "False", "Unknown"]);

const conditions = later(() =>
  keyedList(
    struct(
      {
        type: qualifiedName(316),
        status: conditionStatus,
        reason: matching(1024, /^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$/, "one word in CamelCase"),
        message: text(32768, 0),
        lastTransitionTime: time,
      },
      { observedGeneration: int64.check(z.gte(0)) },
    ),
    32,
    "type",
  ),
);

/** A status with conditions. `legacy` names what only v1beta1 had, which v1beta2 keeps under `deprecated`. */
export const statusOf = <S extends z.core.$ZodShape, L extends z.core.$ZodShape>(fields: S, legacy: L) =>
  options({
    conditions,
    ...fields,
    deprecated: options({
      v1beta1: options({
        conditions: list(
          struct(
            { type: text(256), status: anyText, lastTransitionTime: time },
            { severity: text(32, 0), reason: text(256), message: text(10240) },
          ),
        ),
        ...legacy,
      }),
    }),
  });

export const observed = { observedGeneration: int64.check(z.gte(1)) };
export const failure = { failureReason: anyText, failureMessage: text(10240) };
export const versionCount = later(() => struct({ version }, { replicas: between(1) }));

export const replicaCounts = {
  replicas: int32,
  readyReplicas: int32,
  availableReplicas: int32,
  upToDateReplicas: int32,
  versions: later(() => keyedList(versionCount, 100, "version")),
};

/** What the scale subresource reads besides the count. */
export const scalable = { ...observed, ...replicaCounts, selector: text(4096) };
