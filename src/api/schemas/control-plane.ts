/** KubeadmControlPlane and its template. */
import * as z from "zod/mini";
import { kubeadmConfigSpec } from "./bootstrap.ts";
import { count, flag, int32, options, seconds, struct, text, time } from "./fields.ts";
import { gates, machineDeletion, taints } from "./machine.ts";
import { machineNaming } from "./pools.ts";
import { controlPlaneRollout } from "./rollout.ts";
import { contractReference, failure, scalable, statusOf, templateMetadata, version } from "./shared.ts";

const settings = {
  kubeadmConfigSpec,
  rollout: controlPlaneRollout,
  remediation: z.lazy(() =>
    options({ maxRetry: int32, retryPeriodSeconds: seconds, minHealthyPeriodSeconds: seconds }),
  ),
  machineNaming,
};
const machineSettings = { deletion: machineDeletion, taints };

export const kubeadmControlPlaneSpec = z.lazy(() => {
  const spec = struct({ infrastructureRef: contractReference }, { ...machineSettings, readinessGates: gates });
  return struct(
    { version, machineTemplate: struct({ spec }, { metadata: templateMetadata }) },
    { replicas: count, ...settings },
  );
});

export const kubeadmControlPlaneStatus = z.lazy(() =>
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

export const kubeadmControlPlaneTemplateSpec = z.lazy(() => {
  const machineTemplate = options({ metadata: templateMetadata, spec: options(machineSettings) });
  return struct({ template: options({ metadata: templateMetadata, spec: options({ machineTemplate, ...settings }) }) });
});
