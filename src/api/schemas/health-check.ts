/** MachineHealthCheck, and the parts of it that topologies and classes repeat. */

import * as z from "zod/mini";
import { labels } from "../keys.ts";
import { anyText, count, later, list, matching, options, seconds, struct, text } from "./fields.ts";
import { labelSelector, selectsSomething } from "./labels.ts";
import { ruled } from "./rules.ts";
import {
  clusterName,
  conditionStatus,
  countOrPercent,
  observed,
  qualifiedName,
  statusOf,
  templateReference,
} from "./shared.ts";

const checks = later(() => {
  const present = anyText.check(z.minLength(1));
  const derived = ["Ready", "Available", "HealthCheckSucceeded", "OwnerRemediated", "ExternallyRemediated"];
  const machineCondition = ruled(qualifiedName(316), {
    message: `must not be one that depends on the health check: ${derived.join(", ")}`,
    holds: (type) => !derived.includes(type),
  });
  return options({
    nodeStartupTimeoutSeconds: ruled(seconds, {
      message: "must be at least 30 seconds, or 0 to wait for ever",
      holds: (timeout) => timeout === 0 || timeout >= 30,
      cel: "self == 0 || self >= 30",
    }),
    unhealthyNodeConditions: list(struct({ type: present, status: present, timeoutSeconds: seconds }), 100),
    unhealthyMachineConditions: list(
      struct({ type: machineCondition, status: conditionStatus, timeoutSeconds: seconds }),
      100,
    ),
  });
});

const remediation = {
  templateRef: templateReference,
  triggerIf: later(() =>
    options({
      unhealthyLessThanOrEqualTo: countOrPercent,
      unhealthyInRange: matching(32, /^\[[0-9]+-[0-9]+\]$/, "a range, such as [3-5]"),
    }),
  ),
};

export const healthCheckFields = { checks, remediation: later(() => options(remediation)) };

export const poolHealthCheckFields = {
  checks,
  remediation: later(() => options({ ...remediation, maxInFlight: countOrPercent })),
};

export const machineHealthCheckSpec = later(() =>
  ruled(struct({ clusterName, selector: ruled(labelSelector, selectsSomething) }, healthCheckFields), {
    at: "selector",
    message: "names another cluster than spec.clusterName",
    holds: (spec) => (spec.selector.matchLabels?.[labels.clusterName] ?? spec.clusterName) === spec.clusterName,
  }),
);

export const machineHealthCheckStatus = later(() =>
  statusOf(
    {
      ...observed,
      expectedMachines: count,
      currentHealthy: count,
      remediationsAllowed: count,
      targets: list(text(253), 10000),
    },
    {},
  ),
);
