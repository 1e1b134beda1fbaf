import * as z from "zod/mini";
import {
  anyJson,
  between,
  count,
  flag,
  int32,
  keyedList,
  list,
  matching,
  options,
  seconds,
  struct,
  text,
  textMap,
  time,
} from "./fields.ts";
import { healthCheckFields, poolHealthCheckFields } from "./health-check.ts";
import { deletionTimeouts, gates, machineDeletion, taints } from "./machine.ts";
import { deletionOrder, failureDomains } from "./pools.ts";
import { controlPlaneRolloutFields, poolRollout } from "./rollout.ts";
import {
  contractReference,
  failure,
  observed,
  replicaCounts,
  statusOf,
  subdomain,
  templateMetadata,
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
  deletion: z.lazy(() => options({ order: deletionOrder, ...deletionTimeouts })),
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

const topology = z.lazy(() => {
  const variables = keyedList(struct({ name: text(256), value: anyJson }), 1000, "name");
  const member = { replicas: count, variables: options({ overrides: variables }) };
  const worker = {
    name: matching(63, /^([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$/, "a label value"),
    class: text(256),
  };
  const namespace = matching(63, /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/, "the name of a namespace");
  return struct(
    { classRef: struct({ name: subdomain }, { namespace }), version },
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

export const clusterSpec = z.lazy(() => {
  const port = between(1, 65535);
  const ranges = struct({ cidrBlocks: list(text(43), 100) });
  return options({
    paused: flag,
    clusterNetwork: options({ apiServerPort: port, services: ranges, pods: ranges, serviceDomain: text(253) }),
    controlPlaneEndpoint: options({ host: text(512), port }),
    controlPlaneRef: contractReference,
    infrastructureRef: contractReference,
    topology,
    availabilityGates: gates,
  });
});

export const clusterStatus = z.lazy(() => {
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
