/** A small cluster of the sandbox's provider, as a user would write it. */

const provider = "infrastructure.cluster.x-k8s.io";

export function fleetObjects({ version = "v1.33.4", replicas = 2, api = "v1beta2", labels = {} } = {}): any[] {
  const object = (apiVersion: string, kind: string, name: string, spec) => ({
    apiVersion,
    kind,
    metadata: { name },
    spec,
  });
  const ref = (kind: string, name: string) =>
    api === "v1beta2" ? { apiGroup: provider, kind, name } : { apiVersion: `${provider}/v1beta2`, kind, name };
  const machine = {
    clusterName: "shop",
    version,
    bootstrap: { dataSecretName: "bootstrap" },
    infrastructureRef: ref("SandboxMachineTemplate", "web"),
  };
  return [
    object(`cluster.x-k8s.io/${api}`, "Cluster", "shop", { infrastructureRef: ref("SandboxCluster", "shop") }),
    object(`${provider}/v1beta2`, "SandboxCluster", "shop", {}),
    object(`${provider}/v1beta2`, "SandboxMachineTemplate", "web", { template: { spec: { size: "small" } } }),
    object(`cluster.x-k8s.io/${api}`, "MachineDeployment", "web", {
      clusterName: "shop",
      replicas,
      selector: { matchLabels: { pool: "web" } },
      template: { metadata: { labels: { pool: "web", ...labels } }, spec: machine },
    }),
  ];
}

export const listOf = (items: unknown[]) => JSON.stringify({ apiVersion: "v1", kind: "List", items });

/** One pod that its budget never lets go. */
export const pinnedWorkload = [
  {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name: "db" },
    spec: {
      selector: { matchLabels: { app: "db" } },
      template: { metadata: { labels: { app: "db" } }, spec: { containers: [{ name: "db", image: "db" }] } },
    },
  },
  {
    apiVersion: "policy/v1",
    kind: "PodDisruptionBudget",
    metadata: { name: "db" },
    spec: { maxUnavailable: 0, selector: { matchLabels: { app: "db" } } },
  },
];
