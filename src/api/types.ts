/** The v1beta2 types, inferred from the schemas. A field with a default is optional: nothing fills it in. */
import type * as z from "zod/mini";
import type { ObjectMeta } from "./object.ts";
import type { schemas } from "./schemas/index.ts";
import type { labelSelector, templateMetadata } from "./schemas/labels.ts";
import type { templateReference } from "./schemas/shared.ts";

type Schemas = typeof schemas;

export type KindName = keyof Schemas;

interface Resource<K extends KindName> {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta;
  spec: z.infer<Schemas[K]["spec"]>;
  status?: Schemas[K] extends { status: infer Status } ? z.infer<Status> : never;
}

export interface Cluster extends Resource<"Cluster"> {}
export interface ClusterClass extends Resource<"ClusterClass"> {}
export interface Machine extends Resource<"Machine"> {}
export interface MachineSet extends Resource<"MachineSet"> {}
export interface MachineDeployment extends Resource<"MachineDeployment"> {}
export interface MachinePool extends Resource<"MachinePool"> {}
export interface MachineDrainRule extends Resource<"MachineDrainRule"> {}
export interface MachineHealthCheck extends Resource<"MachineHealthCheck"> {}
export interface KubeadmConfig extends Resource<"KubeadmConfig"> {}
export interface KubeadmConfigTemplate extends Resource<"KubeadmConfigTemplate"> {}
export interface KubeadmControlPlane extends Resource<"KubeadmControlPlane"> {}
export interface KubeadmControlPlaneTemplate extends Resource<"KubeadmControlPlaneTemplate"> {}
export interface ExtensionConfig extends Resource<"ExtensionConfig"> {}
export interface ClusterResourceSet extends Resource<"ClusterResourceSet"> {}
export interface ClusterResourceSetBinding extends Resource<"ClusterResourceSetBinding"> {}
export interface IPAddress extends Resource<"IPAddress"> {}
export interface IPAddressClaim extends Resource<"IPAddressClaim"> {}

export type MachineSpec = Machine["spec"];
export type MachineStatus = NonNullable<Machine["status"]>;
export type MachineTemplate = MachineSet["spec"]["template"];
export type PoolRollout = NonNullable<MachineDeployment["spec"]["rollout"]>;

export type KubeadmConfigSpec = KubeadmConfig["spec"];
export type Topology = NonNullable<Cluster["spec"]["topology"]>;
export type LabelSelector = z.infer<typeof labelSelector>;
export type TemplateMetadata = z.infer<typeof templateMetadata>;
export type TemplateReference = z.infer<typeof templateReference>;
