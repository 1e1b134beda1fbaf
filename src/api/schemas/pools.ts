/** MachineDeployment, MachineSet and MachinePool. */

import * as z from "zod/mini";
import { labels } from "../keys.ts";
import { matchesSelector } from "../selector.ts";
import { anyText, atomic, count, flag, int32, later, list, options, struct, text } from "./fields.ts";
import { labelSelector, templateMetadata } from "./labels.ts";
import { machineInitialization, machinePoolMachineSpec, machineSpec } from "./machine.ts";
import { poolRollout } from "./rollout.ts";
import { type Rule, ruled } from "./rules.ts";
import { clusterName, countOrPercent, failure, observed, replicaCounts, scalable, statusOf } from "./shared.ts";

export const deletionOrder = z.enum(["Random", "Newest", "Oldest"]);
export const machineNaming = later(() =>
  options({
    template: ruled(text(256), {
      message: "must contain {{ .random }}",
      holds: (template) => /\{\{[^{}]*\.random\b/.test(template),
    }),
  }),
);
export const failureDomains = later(() => list(text(256), 100));

const template = later(() => struct({ spec: machineSpec }, { metadata: templateMetadata }));
const setFields = {
  replicas: count,
  selector: labelSelector,
  machineNaming,
  deletion: later(() => options({ order: deletionOrder })),
};
const legacyCounts = { readyReplicas: int32, availableReplicas: int32 };

const oneCluster: Rule<{ clusterName: string; template: { spec: { clusterName: string } } }> = {
  at: "template.spec.clusterName",
  message: "must be the same as spec.clusterName",
  holds: (spec) => spec.template.spec.clusterName === spec.clusterName,
  cel: "self.template.spec.clusterName == self.clusterName",
};

/** Machines always get the cluster's label, so a selector may ask for it without the template's having it. */
const selectsItsMachines: Rule<{
  clusterName: string;
  selector?: z.infer<typeof labelSelector>;
  template: z.infer<typeof template>;
}> = {
  at: "template.metadata.labels",
  message: "must match spec.selector",
  holds: ({ clusterName, selector, template }) => {
    const own = { [labels.clusterName]: clusterName };
    const matchLabels = { ...selector?.matchLabels, ...own };
    return matchesSelector({ ...selector, matchLabels }, { ...template.metadata?.labels, ...own });
  },
};

export const machineSetSpec = later(() =>
  ruled(struct({ clusterName, template }, setFields), oneCluster, selectsItsMachines),
);

export const machineSetStatus = later(() =>
  statusOf(scalable, { ...failure, ...legacyCounts, fullyLabeledReplicas: int32 }),
);

export const machineDeploymentSpec = later(() =>
  ruled(
    struct(
      { clusterName, template },
      { ...setFields, rollout: poolRollout, remediation: options({ maxInFlight: countOrPercent }), paused: flag },
    ),
    oneCluster,
    selectsItsMachines,
  ),
);

export const machineDeploymentStatus = later(() =>
  statusOf(
    { ...scalable, phase: z.enum(["ScalingUp", "ScalingDown", "Running", "Failed", "Unknown"]) },
    { ...legacyCounts, updatedReplicas: int32, unavailableReplicas: int32 },
  ),
);

export const machinePoolSpec = later(() =>
  ruled(
    struct(
      { clusterName, template: struct({ spec: machinePoolMachineSpec }, { metadata: templateMetadata }) },
      { replicas: count, failureDomains, providerIDList: list(text(512), 10000) },
    ),
    oneCluster,
  ),
);

export const machinePoolStatus = later(() =>
  statusOf(
    {
      ...observed,
      ...replicaCounts,
      initialization: machineInitialization,
      nodeRefs: list(
        atomic(
          options({
            apiVersion: anyText,
            kind: anyText,
            namespace: anyText,
            name: anyText,
            uid: anyText,
            resourceVersion: anyText,
            fieldPath: anyText,
          }),
        ),
        10000,
      ),
      phase: z.enum([
        "Pending",
        "Provisioning",
        "Provisioned",
        "Running",
        "ScalingUp",
        "ScalingDown",
        "Scaling",
        "Deleting",
        "Failed",
        "Unknown",
      ]),
    },
    { ...failure, ...legacyCounts, unavailableReplicas: int32 },
  ),
);
