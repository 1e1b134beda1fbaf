/** Kubernetes' own kinds, as far as we read them. Other fields pass through untouched. */

import { defineKind, type KubeObject, type ObjectMeta } from "./object.ts";

export type Labels = Record<string, string>;
export type Quantity = string | number;
export type Quantities = Record<string, Quantity>;

export interface Requirement {
  key: string;
  /** In, NotIn, Exists or DoesNotExist; for nodes also Gt and Lt. */
  operator: string;
  values?: string[];
}

export interface LabelSelector {
  matchLabels?: Labels;
  matchExpressions?: Requirement[];
}

export interface CoreCondition {
  type: string;
  status: "True" | "False" | "Unknown";
  reason?: string;
  message?: string;
  lastTransitionTime?: string;
  lastHeartbeatTime?: string;
}

export interface Taint {
  key: string;
  value?: string;
  /** NoSchedule, PreferNoSchedule or NoExecute. */
  effect: string;
  timeAdded?: string;
}

export interface Toleration {
  key?: string;
  operator?: string;
  value?: string;
  effect?: string;
  tolerationSeconds?: number;
}

export interface NodeSelector {
  nodeSelectorTerms?: { matchExpressions?: Requirement[]; matchFields?: Requirement[] }[];
}

export interface PodAffinityTerm {
  labelSelector?: LabelSelector;
  namespaces?: string[];
  namespaceSelector?: LabelSelector;
  topologyKey: string;
  matchLabelKeys?: string[];
  mismatchLabelKeys?: string[];
}

export interface Affinity {
  nodeAffinity?: { requiredDuringSchedulingIgnoredDuringExecution?: NodeSelector };
  podAffinity?: { requiredDuringSchedulingIgnoredDuringExecution?: PodAffinityTerm[] };
  podAntiAffinity?: { requiredDuringSchedulingIgnoredDuringExecution?: PodAffinityTerm[] };
}

export interface SpreadConstraint {
  maxSkew: number;
  topologyKey: string;
  whenUnsatisfiable: string;
  labelSelector?: LabelSelector;
  matchLabelKeys?: string[];
  minDomains?: number;
  nodeAffinityPolicy?: string;
  nodeTaintsPolicy?: string;
}

export interface Resources {
  requests?: Quantities;
  limits?: Quantities;
}

export interface Container {
  name: string;
  image?: string;
  resources?: Resources;
  ports?: { containerPort?: number; hostPort?: number; hostIP?: string; protocol?: string }[];
  /** Always on an init container makes it a sidecar. */
  restartPolicy?: string;
}

export interface Volume {
  name: string;
  emptyDir?: { medium?: string };
  ephemeral?: object;
  persistentVolumeClaim?: { claimName: string };
}

export interface PodSpec {
  nodeName?: string;
  containers?: Container[];
  initContainers?: Container[];
  resources?: Resources;
  overhead?: Quantities;
  hostNetwork?: boolean;
  nodeSelector?: Labels;
  affinity?: Affinity;
  tolerations?: Toleration[];
  topologySpreadConstraints?: SpreadConstraint[];
  volumes?: Volume[];
  priority?: number;
  priorityClassName?: string;
  preemptionPolicy?: string;
  runtimeClassName?: string;
  schedulerName?: string;
  schedulingGates?: { name: string }[];
  resourceClaims?: { name: string }[];
  terminationGracePeriodSeconds?: number;
}

export interface ContainerStatus {
  name: string;
  ready?: boolean;
  state?: { waiting?: { reason?: string; message?: string }; running?: object; terminated?: { reason?: string } };
}

export interface Pod extends KubeObject {
  spec?: PodSpec;
  status?: {
    phase?: string;
    reason?: string;
    startTime?: string;
    conditions?: CoreCondition[];
    containerStatuses?: ContainerStatus[];
    initContainerStatuses?: ContainerStatus[];
  };
}

export interface NodeInfo {
  architecture?: string;
  bootID?: string;
  containerRuntimeVersion?: string;
  kernelVersion?: string;
  kubeProxyVersion?: string;
  kubeletVersion?: string;
  machineID?: string;
  operatingSystem?: string;
  osImage?: string;
  systemUUID?: string;
}

export interface Node extends KubeObject {
  spec?: { providerID?: string; unschedulable?: boolean; taints?: Taint[] };
  status?: {
    addresses?: { type: string; address: string }[];
    allocatable?: Quantities;
    capacity?: Quantities;
    conditions?: CoreCondition[];
    nodeInfo?: NodeInfo;
    volumesAttached?: { name: string; devicePath?: string }[];
  };
}

export interface BudgetStatus {
  observedGeneration?: number;
  expectedPods?: number;
  desiredHealthy?: number;
  currentHealthy?: number;
  disruptionsAllowed?: number;
  disruptedPods?: Record<string, string>;
  conditions?: CoreCondition[];
}

export interface PodDisruptionBudget extends KubeObject {
  spec?: {
    minAvailable?: number | string;
    maxUnavailable?: number | string;
    selector?: LabelSelector;
    unhealthyPodEvictionPolicy?: string;
  };
  status?: BudgetStatus;
}

export type Namespace = KubeObject;

export interface Secret extends KubeObject {
  type?: string;
  /** Each value in base64. */
  data?: Record<string, string>;
  stringData?: Record<string, string>;
}

export interface ConfigMap extends KubeObject {
  data?: Record<string, string>;
}

export interface PodTemplate {
  metadata?: Partial<ObjectMeta>;
  spec?: PodSpec;
}

/** Any built-in kind that makes pods from a template. */
export interface Workload extends KubeObject {
  spec?: {
    replicas?: number;
    selector?: LabelSelector;
    template?: PodTemplate;
    /** StatefulSet only. */
    volumeClaimTemplates?: { metadata?: { name?: string } }[];
    ordinals?: { start?: number };
    podManagementPolicy?: string;
    /** Job only. */
    parallelism?: number;
    completions?: number;
    suspend?: boolean;
  };
  status?: { replicas?: number; readyReplicas?: number; conditions?: CoreCondition[] };
}

export type DaemonSet = Workload;
export type Deployment = Workload;

export interface VolumeAttachment extends KubeObject {
  spec?: { attacher?: string; nodeName?: string; source?: { persistentVolumeName?: string } };
  status?: { attached?: boolean };
}

export interface PersistentVolume extends KubeObject {
  spec?: {
    claimRef?: { kind?: string; namespace?: string; name?: string };
    csi?: { driver: string; volumeHandle: string };
    nodeAffinity?: { required?: NodeSelector };
  };
}

export interface PersistentVolumeClaim extends KubeObject {
  spec?: { volumeName?: string };
}

export const k8s = {
  Pod: defineKind<Pod>("v1", "Pod"),
  Node: defineKind<Node>("v1", "Node"),
  Namespace: defineKind<Namespace>("v1", "Namespace"),
  Secret: defineKind<Secret>("v1", "Secret"),
  ConfigMap: defineKind<ConfigMap>("v1", "ConfigMap"),
  PersistentVolume: defineKind<PersistentVolume>("v1", "PersistentVolume"),
  PersistentVolumeClaim: defineKind<PersistentVolumeClaim>("v1", "PersistentVolumeClaim"),
  ReplicationController: defineKind<Workload>("v1", "ReplicationController"),
  DaemonSet: defineKind<DaemonSet>("apps/v1", "DaemonSet"),
  Deployment: defineKind<Deployment>("apps/v1", "Deployment"),
  ReplicaSet: defineKind<Workload>("apps/v1", "ReplicaSet"),
  StatefulSet: defineKind<Workload>("apps/v1", "StatefulSet"),
  Job: defineKind<Workload>("batch/v1", "Job"),
  PodDisruptionBudget: defineKind<PodDisruptionBudget>("policy/v1", "PodDisruptionBudget"),
  VolumeAttachment: defineKind<VolumeAttachment>("storage.k8s.io/v1", "VolumeAttachment"),
};
