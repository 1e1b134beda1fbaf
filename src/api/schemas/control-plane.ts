/** KubeadmControlPlane and its template. */

import type * as z from "zod/mini";
import { kubeadmConfigSpec } from "./bootstrap.ts";
import { between, count, flag, int32, later, marked, options, seconds, struct, text, time } from "./fields.ts";
import { templateMetadata } from "./labels.ts";
import { gates, machineDeletion, taints } from "./machine.ts";
import { machineNaming } from "./pools.ts";
import { controlPlaneRollout } from "./rollout.ts";
import { type Rule, ruled } from "./rules.ts";
import { contractReference, failure, kubernetesVersion, scalable, statusOf, version } from "./shared.ts";

const settings = {
  kubeadmConfigSpec,
  rollout: controlPlaneRollout,
  remediation: later(() => options({ maxRetry: int32, retryPeriodSeconds: seconds, minHealthyPeriodSeconds: seconds })),
  machineNaming,
};
const machineSettings = { deletion: machineDeletion, taints };

interface Settings {
  replicas?: number;
  kubeadmConfigSpec?: z.infer<typeof kubeadmConfigSpec>;
  rollout?: z.infer<typeof controlPlaneRollout>;
}

const keepsQuorum: Rule<Settings>[] = [
  {
    at: "replicas",
    message: "must be odd, unless etcd is external",
    holds: ({ replicas = 1, kubeadmConfigSpec }) =>
      replicas % 2 === 1 || kubeadmConfigSpec?.clusterConfiguration?.etcd?.external !== undefined,
    cel: "self.replicas % 2 == 1 || self.?kubeadmConfigSpec.?clusterConfiguration.?etcd.?external.hasValue()",
  },
  {
    at: "replicas",
    message: "must be at least 3 when maxSurge is 0",
    holds: ({ replicas = 1, rollout }) => replicas >= 3 || String(rollout?.strategy?.rollingUpdate?.maxSurge) !== "0",
    cel: "self.replicas >= 3 || !(self.?rollout.?strategy.?rollingUpdate.?maxSurge.orValue(1) in [dyn(0), dyn('0')])",
  },
];

const certificatesLast: Rule<Settings>[] = [
  {
    at: "kubeadmConfigSpec.clusterConfiguration.certificateValidityPeriodDays",
    message: "must be at most caCertificateValidityPeriodDays",
    holds: ({ kubeadmConfigSpec }) => {
      const { certificateValidityPeriodDays = 0, caCertificateValidityPeriodDays = 3650 } =
        kubeadmConfigSpec?.clusterConfiguration ?? {};
      return certificateValidityPeriodDays <= caCertificateValidityPeriodDays;
    },
  },
  {
    at: "rollout.before.certificatesExpiryDays",
    message: "must be less than certificateValidityPeriodDays, or every new machine would be due for replacement",
    holds: ({ rollout, kubeadmConfigSpec }) =>
      (rollout?.before?.certificatesExpiryDays ?? 0) <
      (kubeadmConfigSpec?.clusterConfiguration?.certificateValidityPeriodDays ?? Number.POSITIVE_INFINITY),
  },
];

export const kubeadmControlPlaneSpec = later(() => {
  const spec = struct({ infrastructureRef: contractReference }, { ...machineSettings, readinessGates: gates });
  return ruled(
    struct(
      { version: kubernetesVersion, machineTemplate: struct({ spec }, { metadata: templateMetadata }) },
      { replicas: marked(between(1), { default: 1 }), ...settings },
    ),
    ...keepsQuorum,
    ...certificatesLast,
  );
});

export const kubeadmControlPlaneStatus = later(() =>
  statusOf(
    {
      ...scalable,
      version,
      initialization: options({ controlPlaneInitialized: flag }),
      lastRemediation: struct({ machine: text(253), time, retryCount: count }),
    },
    { ...failure, readyReplicas: int32, updatedReplicas: int32, unavailableReplicas: int32 },
  ),
);

export const kubeadmControlPlaneTemplateSpec = later(() => {
  const machineTemplate = options({ metadata: templateMetadata, spec: options(machineSettings) });
  return struct({
    template: options({
      metadata: templateMetadata,
      spec: ruled(options({ machineTemplate, ...settings }), ...certificatesLast),
    }),
  });
});
