import * as z from "zod/mini";
import {
  anyText,
  flag,
  int32,
  int64,
  keyedList,
  list,
  matching,
  options,
  seconds,
  struct,
  text,
  time,
} from "./fields.ts";
import {
  clusterName,
  contractReference,
  failure,
  labelSelector,
  nameReference,
  observed,
  qualifiedName,
  statusOf,
  version,
} from "./shared.ts";

export const deletionTimeouts = {
  nodeDrainTimeoutSeconds: seconds,
  nodeVolumeDetachTimeoutSeconds: seconds,
  nodeDeletionTimeoutSeconds: seconds,
};
export const machineDeletion = z.lazy(() => options(deletionTimeouts));

export const gates = z.lazy(() =>
  keyedList(
    struct({ conditionType: qualifiedName(316) }, { polarity: z.enum(["Positive", "Negative"]) }),
    32,
    "conditionType",
  ),
);

export const taints = z.lazy(() =>
  keyedList(
    struct(
      {
        key: qualifiedName(317),
        effect: z.enum(["NoSchedule", "PreferNoSchedule", "NoExecute"]),
        propagation: z.enum(["Always", "OnInitialization"]),
      },
      { value: matching(63, /^(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?$/, "a label value") },
    ),
    64,
    "key",
    "effect",
  ),
);

export const machineSpec = z.lazy(() =>
  struct(
    {
      clusterName,
      bootstrap: options({ configRef: contractReference, dataSecretName: text(253, 0) }),
      infrastructureRef: contractReference,
    },
    {
      version,
      providerID: text(512),
      failureDomain: text(256),
      minReadySeconds: seconds,
      readinessGates: gates,
      deletion: machineDeletion,
      taints,
    },
  ),
);

export const machineInitialization = z.lazy(() =>
  options({ bootstrapDataSecretCreated: flag, infrastructureProvisioned: flag }),
);

export const machineStatus = z.lazy(() =>
  statusOf(
    {
      ...observed,
      initialization: machineInitialization,
      nodeRef: nameReference,
      nodeInfo: options({
        architecture: anyText,
        bootID: anyText,
        containerRuntimeVersion: anyText,
        kernelVersion: anyText,
        kubeProxyVersion: anyText,
        kubeletVersion: anyText,
        machineID: anyText,
        operatingSystem: anyText,
        osImage: anyText,
        systemUUID: anyText,
        swap: options({ capacity: int64 }),
      }),
      addresses: list(
        struct({
          type: z.enum(["Hostname", "ExternalIP", "InternalIP", "ExternalDNS", "InternalDNS"]),
          address: text(256),
        }),
        256,
      ),
      failureDomain: text(256),
      phase: z.enum([
        "Pending",
        "Provisioning",
        "Provisioned",
        "Running",
        "Updating",
        "Deleting",
        "Deleted",
        "Failed",
        "Unknown",
      ]),
      lastUpdated: time,
      certificatesExpiryDate: time,
      deletion: options({
        waitForPreDrainHookStartTime: time,
        nodeDrainStartTime: time,
        waitForNodeVolumeDetachStartTime: time,
        waitForPreTerminateHookStartTime: time,
      }),
    },
    failure,
  ),
);

export const machineDrainRuleSpec = z.lazy(() =>
  struct(
    { drain: struct({ behavior: z.enum(["Drain", "Skip", "WaitCompleted"]) }, { order: int32 }) },
    {
      machines: list(options({ selector: labelSelector, clusterSelector: labelSelector }), 32),
      pods: list(options({ selector: labelSelector, namespaceSelector: labelSelector }), 32),
    },
  ),
);
