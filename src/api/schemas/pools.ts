/** MachineDeployment, MachineSet and MachinePool. */
import * as z from "zod/mini";
import { anyText, atomic, count, flag, int32, intOrText, list, options, struct, text } from "./fields.ts";
import { machineInitialization, machineSpec } from "./machine.ts";
import { poolRollout } from "./rollout.ts";
import {
  clusterName,
  failure,
  labelSelector,
  observed,
  replicaCounts,
  scalable,
  statusOf,
  templateMetadata,
} from "./shared.ts";

export const deletionOrder = z.enum(["Random", "Newest", "Oldest"]);
export const machineNaming = z.lazy(() => options({ template: text(256) }));
export const failureDomains = z.lazy(() => list(text(256), 100));

const template = z.lazy(() => struct({ spec: machineSpec }, { metadata: templateMetadata }));
const setFields = {
  replicas: count,
  selector: labelSelector,
  machineNaming,
  deletion: z.lazy(() => options({ order: deletionOrder })),
};
const legacyCounts = { readyReplicas: int32, availableReplicas: int32 };

export const machineSetSpec = z.lazy(() => struct({ clusterName, template }, setFields));

export const machineSetStatus = z.lazy(() =>
  statusOf(scalable, { ...failure, ...legacyCounts, fullyLabeledReplicas: int32 }),
);

export const machineDeploymentSpec = z.lazy(() =>
  struct(
    { clusterName, template },
    { ...setFields, rollout: poolRollout, remediation: options({ maxInFlight: intOrText }), paused: flag },
  ),
);

export const machineDeploymentStatus = z.lazy(() =>
  statusOf(
    { ...scalable, phase: z.enum(["ScalingUp", "ScalingDown", "Running", "Failed", "Unknown"]) },
    { ...legacyCounts, updatedReplicas: int32, unavailableReplicas: int32 },
  ),
);

export const machinePoolSpec = z.lazy(() =>
  struct({ clusterName, template }, { replicas: count, failureDomains, providerIDList: list(text(512), 10000) }),
);

export const machinePoolStatus = z.lazy(() =>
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
