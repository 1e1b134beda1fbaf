/** ClusterResourceSet and its binding. */

import * as z from "zod/mini";
import { filledList, flag, later, list, marked, struct, text, time } from "./fields.ts";
import { labelSelector, selectsSomething } from "./labels.ts";
import { ruled } from "./rules.ts";
import { clusterName, observed, statusOf } from "./shared.ts";

const resource = { kind: later(() => z.enum(["Secret", "ConfigMap"])), name: text(253) };

export const clusterResourceSetSpec = later(() =>
  struct(
    { clusterSelector: ruled(labelSelector, selectsSomething), resources: filledList(struct(resource), 100) },
    { strategy: marked(z.enum(["ApplyOnce", "Reconcile"]), { default: "ApplyOnce" }) },
  ),
);

export const clusterResourceSetStatus = later(() => statusOf(observed, {}));

export const clusterResourceSetBindingSpec = later(() => {
  const resources = list(struct({ ...resource, applied: flag }, { hash: text(256), lastAppliedTime: time }), 100);
  return struct({ clusterName }, { bindings: list(struct({ clusterResourceSetName: text(253) }, { resources }), 100) });
});
