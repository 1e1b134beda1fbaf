import * as z from "zod/mini";
import { equal } from "../json.ts";
import { taints as ownTaints } from "../keys.ts";
import { anyText, flag, int32, int64, keyedList, later, list, options, seconds, struct, text, time } from "./fields.ts";
import { labelSelector } from "./labels.ts";
import { either, notEmpty, type Rule, ruled } from "./rules.ts";
import {
  clusterName,
  contractReference,
  failure,
  kubernetesVersion,
  labelValue,
  nameReference,
  observed,
  qualifiedName,
  statusOf,
} from "./shared.ts";

export const deletionTimeouts = {
  nodeDrainTimeoutSeconds: seconds,
  nodeVolumeDetachTimeoutSeconds: seconds,
  nodeDeletionTimeoutSeconds: seconds,
};
export const machineDeletion = later(() => options(deletionTimeouts));

export const gates = later(() =>
  keyedList(
    struct({ conditionType: qualifiedName(316) }, { polarity: z.enum(["Positive", "Negative"]) }),
    32,
    "conditionType",
  ),
);

const reservedTaints: string[] = [
  ownTaints.uninitialized,
  ownTaints.outdatedRevision,
  "node-role.kubernetes.io/master",
];
const isFreeTaint = (key: string): boolean =>
  key === "node.kubernetes.io/out-of-service" ||
  !(reservedTaints.includes(key) || /^node\.(cloudprovider\.)?kubernetes\.io\//.test(key));

export const taints = later(() =>
  keyedList(
    struct(
      {
        key: ruled(qualifiedName(317), { message: "is reserved for Kubernetes or Cluster API", holds: isFreeTaint }),
        effect: z.enum(["NoSchedule", "PreferNoSchedule", "NoExecute"]),
        propagation: z.enum(["Always", "OnInitialization"]),
      },
      { value: labelValue },
    ),
    64,
    "key",
    "effect",
  ),
);

const bootstrap = ruled(
  options({ configRef: contractReference, dataSecretName: text(253, 0) }),
  either("configRef", "dataSecretName"),
);
const settings = {
  version: kubernetesVersion,
  providerID: text(512),
  failureDomain: text(256),
  minReadySeconds: seconds,
  readinessGates: gates,
  deletion: machineDeletion,
  taints,
};

export const machineSpec = later(() =>
  struct({ clusterName, bootstrap, infrastructureRef: contractReference }, settings),
);

/** A managed pool's provider may bootstrap its machines itself. */
export const machinePoolMachineSpec = later(() =>
  struct({ clusterName, infrastructureRef: contractReference }, { bootstrap, ...settings }),
);

export const machineInitialization = later(() =>
  options({ bootstrapDataSecretCreated: flag, infrastructureProvisioned: flag }),
);

export const machineStatus = later(() =>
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

const selectors = <S extends z.core.$ZodShape>(fields: S) =>
  ruled(list(ruled(options(fields), notEmpty as Rule<unknown>), 32), {
    message: "may have each entry only once",
    holds: (entries) => entries.every((entry, index) => entries.findIndex((other) => equal(entry, other)) === index),
  });

export const machineDrainRuleSpec = later(() =>
  struct(
    {
      drain: ruled(struct({ behavior: z.enum(["Drain", "Skip", "WaitCompleted"]) }, { order: int32 }), {
        at: "order",
        message: "applies only when behavior is Drain",
        holds: ({ behavior, order }) => behavior === "Drain" || order === undefined,
        cel: "self.behavior == 'Drain' || !has(self.order)",
      }),
    },
    {
      machines: selectors({ selector: labelSelector, clusterSelector: labelSelector }),
      pods: selectors({ selector: labelSelector, namespaceSelector: labelSelector }),
    },
  ),
);
