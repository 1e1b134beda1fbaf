/** MachineHealthCheck, and the parts of it that topologies and classes repeat. */
import * as z from "zod/mini";
import { anyText, count, intOrText, list, matching, options, seconds, struct, text } from "./fields.ts";
import {
  clusterName,
  conditionStatus,
  labelSelector,
  observed,
  qualifiedName,
  statusOf,
  templateReference,
} from "./shared.ts";

const checks = z.lazy(() => {
  const present = anyText.check(z.minLength(1));
  return options({
    nodeStartupTimeoutSeconds: seconds,
    unhealthyNodeConditions: list(struct({ type: present, status: present, timeoutSeconds: seconds }), 100),
    unhealthyMachineConditions: list(
      struct({ type: qualifiedName(316), status: conditionStatus, timeoutSeconds: seconds }),
      100,
    ),
  });
});

const remediation = {
  templateRef: templateReference,
  triggerIf: z.lazy(() =>
    options({
      unhealthyLessThanOrEqualTo: intOrText,
      unhealthyInRange: matching(32, /^\[[0-9]+-[0-9]+\]$/, "a range, such as [3-5]"),
    }),
  ),
};

export const healthCheckFields = { checks, remediation: z.lazy(() => options(remediation)) };

export const poolHealthCheckFields = {
  checks,
  remediation: z.lazy(() => options({ ...remediation, maxInFlight: intOrText })),
};

export const machineHealthCheckSpec = z.lazy(() => struct({ clusterName, selector: labelSelector }, healthCheckFields));

export const machineHealthCheckStatus = z.lazy(() =>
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
