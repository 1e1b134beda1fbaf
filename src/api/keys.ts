/** Labels, annotations, taints and finalizers that more than one part reads. Upstream's keep upstream's meaning. */

export const labels = {
  clusterName: "cluster.x-k8s.io/cluster-name",
  deploymentName: "cluster.x-k8s.io/deployment-name",
  setName: "cluster.x-k8s.io/set-name",
  poolName: "cluster.x-k8s.io/pool-name",
  controlPlane: "cluster.x-k8s.io/control-plane",
  controlPlaneName: "cluster.x-k8s.io/control-plane-name",
  templateHash: "machine-template-hash",
  interruptible: "cluster.x-k8s.io/interruptible",
  watchFilter: "cluster.x-k8s.io/watch-filter",
  /** On a Machine and its Node: its drain timed out, and it stays cordoned. */
  quarantined: "rollwright.io/quarantined",
} as const;

export const annotations = {
  paused: "cluster.x-k8s.io/paused",
  deleteMachine: "cluster.x-k8s.io/delete-machine",
  remediateMachine: "cluster.x-k8s.io/remediate-machine",
  clonedFromName: "cluster.x-k8s.io/cloned-from-name",
  clonedFromGroupKind: "cluster.x-k8s.io/cloned-from-groupkind",
  autoscalerMin: "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size",
  autoscalerMax: "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size",
  revision: "machinedeployment.clusters.x-k8s.io/revision",
  desiredReplicas: "machinedeployment.clusters.x-k8s.io/desired-replicas",
  maxReplicas: "machinedeployment.clusters.x-k8s.io/max-replicas",
  excludeNodeDraining: "machine.cluster.x-k8s.io/exclude-node-draining",
  excludeVolumeDetach: "machine.cluster.x-k8s.io/exclude-wait-for-node-volume-detach",
  certificatesExpiry: "machine.cluster.x-k8s.io/certificates-expiry",
  preDrainHookPrefix: "pre-drain.delete.hook.machine.cluster.x-k8s.io",
  preTerminateHookPrefix: "pre-terminate.delete.hook.machine.cluster.x-k8s.io",
  updateInProgress: "in-place-updates.internal.cluster.x-k8s.io/update-in-progress",
  pendingHooks: "runtime.cluster.x-k8s.io/pending-hooks",
  okToDelete: "runtime.cluster.x-k8s.io/ok-to-delete",
  skipVersionCheck: "unsafe.topology.cluster.x-k8s.io/disable-update-version-check",
  /** What a conversion could not express in the object's version. Never copied to another object, or compared. */
  conversionData: "cluster.x-k8s.io/conversion-data",
  lastApplied: "kubectl.kubernetes.io/last-applied-configuration",
  /** On a Machine: a drain that can be taken back. The value is a `Withdrawal` as JSON. */
  withdrawal: "rollwright.io/withdrawal",
  /** On a Machine: its drain timed out and it was given back. The rollout is stopped until this goes. */
  drainTimedOut: "rollwright.io/drain-timed-out",
  /** On a MachineSet: the `rollout.after` that it satisfies, whatever the API server's clock said. */
  rolledAfter: "rollwright.io/rolled-after",
  /** On a Machine: it is older than `rollout.maxAgeSeconds`, and so outdated. */
  expired: "rollwright.io/expired",
  /** On a Machine, or on the MachineSet that takes over from it: why it is replaced or updated. */
  cause: "rollwright.io/cause",
  /** On a Node: who cordoned it, and so has to uncordon it. */
  cordonedBy: "rollwright.io/cordoned-by",
} as const;

export const taints = {
  uninitialized: "node.cluster.x-k8s.io/uninitialized",
  outdatedRevision: "node.cluster.x-k8s.io/outdated-revision",
} as const;

export const finalizers = {
  cluster: "cluster.cluster.x-k8s.io",
  machine: "machine.cluster.x-k8s.io",
  machineSet: "cluster.x-k8s.io/machineset",
  machineDeployment: "cluster.x-k8s.io/machinedeployment",
} as const;

export const clusterSecretType = "cluster.x-k8s.io/secret";
