/** What `kubectl get` shows for each kind. */
import type { KindName } from "./types.ts";

interface Column {
  name: string;
  type: string;
  jsonPath: string;
  priority?: number;
}

const text = (name: string, jsonPath: string): Column => ({ name, type: "string", jsonPath });
const number = (name: string, jsonPath: string): Column => ({ name, type: "integer", jsonPath });
const wide = (column: Column): Column => ({ ...column, priority: 10 });
const condition = (name: string, type = name, field = "status"): Column =>
  text(name, `.status.conditions[?(@.type=="${type}")].${field}`);
const owner = (kind: string): Column => text(kind, `.metadata.ownerReferences[?(@.kind=="${kind}")].name`);
const address = (type: string): Column => wide(text(`${type}-IP`, `.status.addresses[?(@.type=="${type}IP")].address`));

export const age: Column = { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" };

const cluster = text("Cluster", ".spec.clusterName");
const labelledCluster = text("Cluster", ".metadata.labels['cluster\\.x-k8s\\.io/cluster-name']");
const available = condition("Available");
const paused = wide(condition("Paused"));
const held = wide(condition("Held", "RolloutHeld", "reason"));
const phase = text("Phase", ".status.phase");
const version = text("Version", ".spec.version");
const templateVersion = text("Version", ".spec.template.spec.version");
const pool = [text("Pool Name", ".spec.poolRef.name"), text("Pool Kind", ".spec.poolRef.kind")];

const counters = {
  Current: "replicas",
  Ready: "readyReplicas",
  Available: "availableReplicas",
  "Up-to-date": "upToDateReplicas",
};
const replicas = [
  number("Desired", ".spec.replicas"),
  ...Object.entries(counters).map(([name, field]) => number(name, `.status.${field}`)),
];

const machinesOf = (prefix: string, part: string): Column[] =>
  Object.entries({ Desired: "desiredReplicas", ...counters }).map(([name, field]) => {
    const column = number(`${prefix} ${name}`, `.status.${part}.${field}`);
    return name === "Current" || name === "Ready" ? wide(column) : column;
  });

export const columns: Record<KindName, Column[]> = {
  Cluster: [
    text("ClusterClass", ".spec.topology.classRef.name"),
    available,
    ...machinesOf("CP", "controlPlane"),
    ...machinesOf("W", "workers"),
    paused,
    phase,
    age,
    text("Version", ".spec.topology.version"),
  ],
  ClusterClass: [paused, condition("Ready"), condition("Variables Ready", "VariablesReady"), age],
  Machine: [
    cluster,
    text("Node Name", ".status.nodeRef.name"),
    wide(text("Provider ID", ".spec.providerID")),
    text("Failure domain", ".status.failureDomain"),
    condition("Ready"),
    available,
    condition("Up-to-date", "UpToDate"),
    address("Internal"),
    address("External"),
    wide(text("OS-Image", ".status.nodeInfo.osImage")),
    paused,
    phase,
    age,
    version,
  ],
  MachineSet: [cluster, ...replicas, paused, age, templateVersion],
  MachineDeployment: [cluster, available, ...replicas, paused, held, phase, age, templateVersion],
  MachinePool: [cluster, ...replicas, paused, phase, age, templateVersion],
  MachineDrainRule: [text("Behavior", ".spec.drain.behavior"), number("Order", ".spec.drain.order"), age],
  MachineHealthCheck: [
    cluster,
    number("Replicas", ".status.expectedMachines"),
    number("Healthy", ".status.currentHealthy"),
    paused,
    age,
  ],
  KubeadmConfig: [
    labelledCluster,
    paused,
    { name: "Data secret created", type: "boolean", jsonPath: ".status.initialization.dataSecretCreated" },
    age,
  ],
  KubeadmConfigTemplate: [owner("ClusterClass"), owner("Cluster"), age],
  KubeadmControlPlane: [
    labelledCluster,
    available,
    ...replicas,
    paused,
    held,
    { name: "Initialized", type: "boolean", jsonPath: ".status.initialization.controlPlaneInitialized" },
    age,
    version,
  ],
  KubeadmControlPlaneTemplate: [owner("ClusterClass"), age],
  ExtensionConfig: [paused, condition("Discovered"), age],
  ClusterResourceSet: [condition("Applied", "ResourcesApplied"), paused, age],
  ClusterResourceSetBinding: [cluster, age],
  IPAddress: [text("Address", ".spec.address"), ...pool, age],
  IPAddressClaim: [...pool, age],
};
