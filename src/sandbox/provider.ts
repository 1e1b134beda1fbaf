import { kinds } from "../api/kinds.ts";
import { type CoreCondition, k8s, type Node } from "../api/kubernetes.ts";
import type { Cluster } from "../api/types.ts";
import { clusterSecret } from "../controllers/bootstrap/secrets.ts";
import { referenced } from "../controllers/contract.ts";
import { type Controller, ignoresStatus, type Pass } from "../kube/manager.ts";
import { x509Pki } from "../kubeadm/x509.ts";
import { providerControllers } from "../simulator/provider.ts";
import { kubeletController } from "../simulator/workloads/kubelet.ts";
import { isSandboxKind } from "./definitions.ts";

/** Durations in seconds, and each Node's size. */
export interface Simulation {
  provision: number;
  delete: number;
  inPlace: number;
  podStart: number;
  podStop: number;
  cpu: string;
  memory: string;
}

export const defaultSimulation: Simulation = {
  provision: 2,
  delete: 1,
  inPlace: 2,
  podStart: 1,
  podStop: 1,
  cpu: "64",
  memory: "256Gi",
};

/** The one API server is every cluster's workload cluster too. */
export const sameCluster = (pass: Pass) => pass.kube;

const machineOf = (node: Node): string[] | undefined =>
  /^simulated:\/\/([^/]+)\/(.+)$/.exec(node.spec?.providerID ?? "")?.slice(1);

/** Cluster API's own manager, run against a sandbox, calls no Node healthy until these are reported. */
const withNoPressure = ({ status }: Node): CoreCondition[] => [
  ...(status?.conditions ?? []),
  ...["Memory", "Disk", "PID"].map((resource) => ({ type: `${resource}Pressure`, status: "False" as const })),
];

/** Plays the machines of the sandbox's own kinds, and their kubelets. Other providers' objects are left alone. */
export function sandboxControllers(simulation: Simulation, kubeconfig: string): Controller[] {
  const size = { cpu: simulation.cpu, memory: simulation.memory, pods: "110" };
  return [
    ...providerControllers({
      workload: sameCluster,
      pki: x509Pki,
      durations: simulation,
      serves: isSandboxKind,
      shapeNode: (node) => ({
        ...node,
        status: { ...node.status, capacity: size, allocatable: size, conditions: withNoPressure(node) },
      }),
    }),
    kubeletController({ ...simulation, isSimulated: (node) => machineOf(node) !== undefined }),
    kubeconfigController(kubeconfig),
    strayNodeController,
  ];
}

const kubeconfigController = (value: string): Controller<Cluster> => ({
  name: "sandbox-kubeconfig",
  kind: kinds.Cluster,
  wakesOn: ignoresStatus,
  async reconcile(cluster, { kube }) {
    const reference = cluster.spec?.infrastructureRef;
    const owner = reference && isSandboxKind(reference) ? referenced(kube, cluster, reference) : undefined;
    const { name, namespace } = cluster.metadata;
    const existing = kube.get(k8s.Secret, namespace, `${name}-kubeconfig`);
    const usersOwn = existing && !existing.metadata.ownerReferences;
    if (owner && !usersOwn)
      await kube.apply(clusterSecret(owner, name, `${name}-kubeconfig`, { value }), "rollwright-sandbox");
  },
});

/** The manager leaves the Nodes of a deleted Cluster, which would normally go with their API server. */
const strayNodeController: Controller<Node> = {
  name: "sandbox-node",
  kind: k8s.Node,
  wakesOn: () => false,
  async reconcile(node, { kube }) {
    const [namespace, name] = machineOf(node) ?? [];
    if (name && !kube.select(kinds.Machine, namespace, name, Boolean)) await kube.delete(node);
  },
};
