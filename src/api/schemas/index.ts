/** The v1beta2 schemas of every kind. */
import type * as z from "zod/mini";
import { clusterResourceSetBindingSpec, clusterResourceSetSpec, clusterResourceSetStatus } from "./addons.ts";
import { kubeadmConfigSpec, kubeadmConfigStatus, kubeadmConfigTemplateSpec } from "./bootstrap.ts";
import { clusterSpec, clusterStatus } from "./cluster.ts";
import { clusterClassSpec, clusterClassStatus } from "./cluster-class.ts";
import {
  kubeadmControlPlaneSpec,
  kubeadmControlPlaneStatus,
  kubeadmControlPlaneTemplateSpec,
} from "./control-plane.ts";
import { extensionConfigSpec, extensionConfigStatus } from "./extension.ts";
import { anyText, options, struct } from "./fields.ts";
import { machineHealthCheckSpec, machineHealthCheckStatus } from "./health-check.ts";
import { ipAddressClaimSpec, ipAddressClaimStatus, ipAddressSpec } from "./ipam.ts";
import { machineDrainRuleSpec, machineSpec, machineStatus } from "./machine.ts";
import { metadataOf } from "./metadata.ts";
import {
  machineDeploymentSpec,
  machineDeploymentStatus,
  machinePoolSpec,
  machinePoolStatus,
  machineSetSpec,
  machineSetStatus,
} from "./pools.ts";

export const schemas = {
  Cluster: { spec: clusterSpec, status: clusterStatus },
  ClusterClass: { spec: clusterClassSpec, status: clusterClassStatus },
  Machine: { spec: machineSpec, status: machineStatus },
  MachineSet: { spec: machineSetSpec, status: machineSetStatus },
  MachineDeployment: { spec: machineDeploymentSpec, status: machineDeploymentStatus },
  MachinePool: { spec: machinePoolSpec, status: machinePoolStatus },
  MachineDrainRule: { spec: machineDrainRuleSpec },
  MachineHealthCheck: { spec: machineHealthCheckSpec, status: machineHealthCheckStatus },
  KubeadmConfig: { spec: kubeadmConfigSpec, status: kubeadmConfigStatus },
  KubeadmConfigTemplate: { spec: kubeadmConfigTemplateSpec },
  KubeadmControlPlane: { spec: kubeadmControlPlaneSpec, status: kubeadmControlPlaneStatus },
  KubeadmControlPlaneTemplate: { spec: kubeadmControlPlaneTemplateSpec },
  ExtensionConfig: { spec: extensionConfigSpec, status: extensionConfigStatus },
  ClusterResourceSet: { spec: clusterResourceSetSpec, status: clusterResourceSetStatus },
  ClusterResourceSetBinding: { spec: clusterResourceSetBindingSpec },
  IPAddress: { spec: ipAddressSpec },
  IPAddressClaim: { spec: ipAddressClaimSpec, status: ipAddressClaimStatus },
};

/** What stands for `spec` in the kinds that may leave it out. */
export const emptySpecs: Partial<Record<keyof typeof schemas, object>> = {
  Cluster: {},
  KubeadmConfig: {},
  KubeadmConfigTemplate: { template: {} },
  KubeadmControlPlaneTemplate: { template: {} },
};

const wholeSchemas = new Map<string, z.ZodMiniType>();

/** The schema of a whole object. */
export function schemaOf(kind: keyof typeof schemas): z.ZodMiniType {
  let schema = wholeSchemas.get(kind);
  if (!schema) {
    const { spec, status }: { spec: z.ZodMiniType; status?: z.ZodMiniType } = schemas[kind];
    const header = { apiVersion: anyText, kind: anyText, metadata: metadataOf(kind) };
    schema = struct({ ...header, spec }, { status: status ?? options({}) });
    wholeSchemas.set(kind, schema);
  }
  return schema;
}
