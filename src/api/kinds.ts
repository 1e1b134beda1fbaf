/** Our kinds. This file imports only types, so controllers never load the schemas. */
import { defineKind } from "./object.ts";
import type * as api from "./types.ts";

const cluster = "cluster.x-k8s.io/v1beta2";
const bootstrap = `bootstrap.${cluster}`;
const controlPlane = `controlplane.${cluster}`;
const runtime = `runtime.${cluster}`;
const addons = `addons.${cluster}`;
const ipam = `ipam.${cluster}`;

export const kinds = {
  Cluster: defineKind<api.Cluster>(cluster, "Cluster"),
  ClusterClass: defineKind<api.ClusterClass>(cluster, "ClusterClass"),
  Machine: defineKind<api.Machine>(cluster, "Machine"),
  MachineSet: defineKind<api.MachineSet>(cluster, "MachineSet"),
  MachineDeployment: defineKind<api.MachineDeployment>(cluster, "MachineDeployment"),
  MachinePool: defineKind<api.MachinePool>(cluster, "MachinePool"),
  MachineDrainRule: defineKind<api.MachineDrainRule>(cluster, "MachineDrainRule"),
  MachineHealthCheck: defineKind<api.MachineHealthCheck>(cluster, "MachineHealthCheck"),
  KubeadmConfig: defineKind<api.KubeadmConfig>(bootstrap, "KubeadmConfig"),
  KubeadmConfigTemplate: defineKind<api.KubeadmConfigTemplate>(bootstrap, "KubeadmConfigTemplate"),
  KubeadmControlPlane: defineKind<api.KubeadmControlPlane>(controlPlane, "KubeadmControlPlane"),
  KubeadmControlPlaneTemplate: defineKind<api.KubeadmControlPlaneTemplate>(controlPlane, "KubeadmControlPlaneTemplate"),
  ExtensionConfig: defineKind<api.ExtensionConfig>(runtime, "ExtensionConfig"),
  ClusterResourceSet: defineKind<api.ClusterResourceSet>(addons, "ClusterResourceSet"),
  ClusterResourceSetBinding: defineKind<api.ClusterResourceSetBinding>(addons, "ClusterResourceSetBinding"),
  IPAddress: defineKind<api.IPAddress>(ipam, "IPAddress"),
  IPAddressClaim: defineKind<api.IPAddressClaim>(ipam, "IPAddressClaim"),
};
