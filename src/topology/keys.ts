/** Upstream's names, which either system must find on a fleet that the other built. */

export const topologyManager = "capi-topology";

export const topologyLabels = {
  owned: "topology.cluster.x-k8s.io/owned",
  machineDeployment: "topology.cluster.x-k8s.io/deployment-name",
  machinePool: "topology.cluster.x-k8s.io/pool-name",
} as const;

export const topologyAnnotations = {
  concurrency: "topology.cluster.x-k8s.io/upgrade-concurrency",
  deferUpgrade: "topology.cluster.x-k8s.io/defer-upgrade",
  holdSequence: "topology.cluster.x-k8s.io/hold-upgrade-sequence",
  dryRun: "topology.cluster.x-k8s.io/dry-run",
  upgradeStep: "topology.internal.cluster.x-k8s.io/upgrade-step",
  beforeUpgradePrefix: "before-upgrade.hook.cluster.cluster.x-k8s.io",
} as const;
