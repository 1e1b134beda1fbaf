import { annotations } from "../../api/keys.ts";

/** Upstream's names, so that either controller can take over from the other. */

export const fieldManager = "capi-kubeadmcontrolplane";
export const finalizer = "kubeadm.controlplane.cluster.x-k8s.io";
export const cleanupHook = `${annotations.preTerminateHookPrefix}/kcp-cleanup`;
export const repairInProgress = "controlplane.cluster.x-k8s.io/remediation-in-progress";
export const repairFor = "controlplane.cluster.x-k8s.io/remediation-for";
export const skipKubeProxy = "controlplane.cluster.x-k8s.io/skip-kube-proxy";
export const skipCoreDns = "controlplane.cluster.x-k8s.io/skip-coredns";

/** The key of both the label and the taint that kubeadm gives a control-plane Node. */
export const nodeRole = "node-role.kubernetes.io/control-plane";
export const systemNamespace = "kube-system";

/** Each static pod, and the Machine condition that reports on it. */
export const podConditions = {
  "kube-apiserver": "APIServerPodHealthy",
  "kube-controller-manager": "ControllerManagerPodHealthy",
  "kube-scheduler": "SchedulerPodHealthy",
  etcd: "EtcdPodHealthy",
} as const;

export type Component = keyof typeof podConditions;

export const componentsOf = (externalEtcd: boolean): Component[] =>
  (Object.keys(podConditions) as Component[]).filter((name) => name !== "etcd" || !externalEtcd);

export const nodeCondition = "NodeKubeadmLabelsAndTaintsSet";
export const memberCondition = "EtcdMemberHealthy";

/** The conditions that a control-plane machine needs in order to be ready. */
export const healthConditions = (externalEtcd: boolean): string[] => [
  nodeCondition,
  ...componentsOf(externalEtcd).map((name) => podConditions[name]),
  ...(externalEtcd ? [] : [memberCondition]),
];
