// Small, valid objects for scenario tests. Everything is in namespace "default", in a cluster named "shop".
import { mergePatch } from "../../src/api/json.ts";
import { kinds } from "../../src/api/kinds.ts";

const v1beta2 = "cluster.x-k8s.io/v1beta2";
const infrastructure = "infrastructure.cluster.x-k8s.io";
const metadata = (name) => ({ name, namespace: "default" });

export const templateRef = (name) => ({ apiGroup: infrastructure, kind: "TestMachineTemplate", name });
export const configRef = (name) => ({ apiGroup: "bootstrap.cluster.x-k8s.io", kind: "KubeadmConfigTemplate", name });

export const machineTemplate = (name, spec = {}) => ({
  apiVersion: `${infrastructure}/v1beta2`,
  kind: "TestMachineTemplate",
  metadata: metadata(name),
  spec: { template: { spec: { size: "small", ...spec } } },
});

export const configTemplate = (name, spec = {}) => ({
  apiVersion: `bootstrap.${v1beta2}`,
  kind: "KubeadmConfigTemplate",
  metadata: metadata(name),
  spec: { template: { spec } },
});

/** A cluster whose control plane is managed elsewhere, with the templates that `deployment` names. */
export const hostedCluster = () => [
  {
    apiVersion: v1beta2,
    kind: "Cluster",
    metadata: metadata("shop"),
    spec: {
      infrastructureRef: { apiGroup: infrastructure, kind: "TestCluster", name: "shop" },
      controlPlaneRef: { apiGroup: "controlplane.cluster.x-k8s.io", kind: "HostedControlPlane", name: "shop" },
    },
  },
  { apiVersion: `${infrastructure}/v1beta2`, kind: "TestCluster", metadata: metadata("shop"), spec: {} },
  { apiVersion: `controlplane.${v1beta2}`, kind: "HostedControlPlane", metadata: metadata("shop"), spec: {} },
  machineTemplate("small"),
  configTemplate("worker"),
];

const controlPlaneRef = { apiGroup: "controlplane.cluster.x-k8s.io", kind: "KubeadmControlPlane", name: "shop" };

/** A cluster with a KubeadmControlPlane of 3, with each of `patches` merged into its spec. */
export function kubeadmCluster(...patches) {
  const [cluster, infrastructure, _hosted, ...templates] = hostedCluster();
  const spec = {
    replicas: 3,
    version: "v1.33.4",
    machineTemplate: { spec: { infrastructureRef: templateRef("small") } },
  };
  return [
    mergePatch(cluster, { spec: { controlPlaneRef } }),
    infrastructure,
    {
      apiVersion: kinds.KubeadmControlPlane.apiVersion,
      kind: controlPlaneRef.kind,
      metadata: metadata("shop"),
      spec: patches.reduce(mergePatch, spec),
    },
    ...templates,
  ];
}

/** A check of every machine in the cluster, which fails a Node that has been silent for five minutes. */
export const healthCheck = (...patches) => ({
  apiVersion: kinds.MachineHealthCheck.apiVersion,
  kind: "MachineHealthCheck",
  metadata: metadata("shop"),
  spec: patches.reduce(mergePatch, {
    clusterName: "shop",
    selector: {},
    checks: { unhealthyNodeConditions: [{ type: "Ready", status: "Unknown", timeoutSeconds: 300 }] },
  }),
});

export const rolling = (maxSurge, maxUnavailable) => ({
  rollout: { strategy: { type: "RollingUpdate", rollingUpdate: { maxSurge, maxUnavailable } } },
});

/** A MachineDeployment of 3, with each of `patches` merged into its spec. */
export const deployment = (name, ...patches) => ({
  apiVersion: v1beta2,
  kind: "MachineDeployment",
  metadata: metadata(name),
  spec: patches.reduce(mergePatch, {
    clusterName: "shop",
    replicas: 3,
    template: {
      spec: {
        clusterName: "shop",
        version: "v1.33.4",
        bootstrap: { configRef: configRef("worker") },
        infrastructureRef: templateRef("small"),
      },
    },
  }),
});

/** A patch for a pool's spec. */
export const machineSpec = (spec) => ({ template: { spec } });
export const version = (value) => machineSpec({ version: value });

/** A Deployment, and a PodDisruptionBudget if `budget` is given. */
export function app(name, replicas, budget?, podSpec = {}) {
  const selector = { matchLabels: { app: name } };
  const template = { metadata: { labels: { app: name } }, spec: { containers: [{ name }], ...podSpec } };
  return [
    { apiVersion: "apps/v1", kind: "Deployment", metadata: metadata(name), spec: { replicas, selector, template } },
    ...(budget
      ? [
          {
            apiVersion: "policy/v1",
            kind: "PodDisruptionBudget",
            metadata: metadata(name),
            spec: { selector, ...budget },
          },
        ]
      : []),
  ];
}

/** Rules that cover a version change, in place. */
export const versionRule = (affectsAvailability) => [
  { name: "kubelet", paths: [["machine", "version"]], affectsAvailability, timeoutSeconds: 600 },
];
