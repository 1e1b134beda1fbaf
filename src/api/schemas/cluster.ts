import * as z from "zod/mini";
import {
  anyJson,
  count,
  flag,
  int32,
  keyedList,
  later,
  list,
  options,
  seconds,
  struct,
  text,
  textMap,
  time,
} from "./fields.ts";
import { healthCheckFields, poolHealthCheckFields } from "./health-check.ts";
import { templateMetadata } from "./labels.ts";
import { deletionTimeouts, gates, machineDeletion, taints } from "./machine.ts";
import { clusterNetwork, port } from "./network.ts";
import { deletionOrder, failureDomains } from "./pools.ts";
import { controlPlaneRolloutFields, poolRollout } from "./rollout.ts";
import {
  contractReference,
  failure,
  kubernetesVersion,
  namespaceName,
  observed,
  replicaCounts,
  shortName,
  statusOf,
  subdomain,
  version,
  versionCount,
} from "./shared.ts";

/** What a class sets for each kind of member, and a topology may override. */
export const controlPlaneSettings = {
  metadata: templateMetadata,
  deletion: machineDeletion,
  readinessGates: gates,
  taints,
};
export const deploymentSettings = {
  ...controlPlaneSettings,
  deletion: later(() => options({ order: deletionOrder, ...deletionTimeouts })),
  failureDomain: text(256),
  minReadySeconds: seconds,
};
export const machinePoolSettings = {
  metadata: templateMetadata,
  deletion: machineDeletion,
  taints,
  failureDomains,
  minReadySeconds: seconds,
};

const topology = later(() => {
  const variables = keyedList(struct({ name: text(256), value: anyJson }), 1000, "name");
  const member = { replicas: count, variables: options({ overrides: variables }) };
  const worker = {
    name: shortName,
    class: text(256),
  };
  return struct(
    { classRef: struct({ name: subdomain }, { namespace: namespaceName }), version: kubernetesVersion },
    {
      controlPlane: options({
        ...member,
        ...controlPlaneSettings,
        healthCheck: options({ enabled: flag, ...healthCheckFields }),
        rollout: options({ after: time, ...controlPlaneRolloutFields }),
      }),
      workers: options({
        machineDeployments: keyedList(
          struct(worker, {
            ...member,
            ...deploymentSettings,
            healthCheck: options({ enabled: flag, ...poolHealthCheckFields }),
            rollout: poolRollout,
          }),
          2000,
          "name",
        ),
        machinePools: keyedList(struct(worker, { ...member, ...machinePoolSettings }), 2000, "name"),
      }),
      variables,
    },
  );
});

export const clusterSpec = later(() =>
  options({
    paused: flag,
    clusterNetwork,
    controlPlaneEndpoint: options({ host: text(512), port }),
    controlPlaneRef: contractReference,
    infrastructureRef: contractReference,
    topology,
    availabilityGates: gates,
  }),
);

export const clusterStatus = later(() => {
  const machines = options({
    ...replicaCounts,
    desiredReplicas: int32,
    versions: list(versionCount, 32),
    upgradePlan: list(struct({ version }), 32),
  });
  return statusOf(
    {
      ...observed,
      initialization: options({ infrastructureProvisioned: flag, controlPlaneInitialized: flag }),
      controlPlane: machines,
      workers: machines,
      failureDomains: keyedList(struct({ name: text(256) }, { controlPlane: flag, attributes: textMap }), 100, "name"),
      phase: z.enum(["Pending", "Provisioning", "Provisioned", "Deleting", "Failed", "Unknown"]),
    },
    failure,
  );
});
