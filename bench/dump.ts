/** A made-up dump of a healthy cluster, with the fields that `kubectl get -o json` prints. */

const created = "2026-03-01T00:00:00Z";
let serial = 0;
const metadata = (name: string, namespace?: string, more = {}) => ({
  creationTimestamp: created,
  generation: 1,
  name,
  namespace,
  resourceVersion: String(++serial),
  uid: `5e46a1cc-0754-4b36-9eed-${String(serial).padStart(12, "0")}`,
  ...more,
});
const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }: any) => [
  { apiVersion, blockOwnerDeletion: true, controller: true, kind, name, uid },
];
const holds = (type: string) => ({ lastTransitionTime: created, status: "True", type });

const node = (index: number) => ({
  apiVersion: "v1",
  kind: "Node",
  metadata: metadata(`node-${index}`, undefined, {
    labels: { "kubernetes.io/hostname": `node-${index}`, "topology.kubernetes.io/zone": `zone-${index % 3}` },
  }),
  spec: {},
  status: { allocatable: { cpu: "16", memory: "64Gi", pods: "110" }, conditions: [holds("Ready")] },
});

/** One workload in ten keeps its pods on separate nodes, and one in ten spreads them over zones. */
function podSpec(index: number, labelSelector: object) {
  const apart = [{ labelSelector, topologyKey: "kubernetes.io/hostname" }];
  const spread = { labelSelector, maxSkew: 1, topologyKey: "topology.kubernetes.io/zone" };
  return {
    affinity:
      index % 10 === 1 ? { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: apart } } : undefined,
    containers: [
      {
        image: "app:1",
        imagePullPolicy: "IfNotPresent",
        name: "app",
        resources: { requests: { cpu: "250m", memory: "512Mi" } },
      },
    ],
    dnsPolicy: "ClusterFirst",
    restartPolicy: "Always",
    schedulerName: "default-scheduler",
    terminationGracePeriodSeconds: 30,
    tolerations: ["not-ready", "unreachable"].map((name) => ({
      effect: "NoExecute",
      key: `node.kubernetes.io/${name}`,
      operator: "Exists",
      tolerationSeconds: 300,
    })),
    topologySpreadConstraints: index % 10 === 2 ? [{ ...spread, whenUnsatisfiable: "DoNotSchedule" }] : undefined,
  };
}

/** Each workload has a budget, and all share one namespace, which is the hard case for matching them. */
export function* dump(nodes: number, workloads: number, replicas: number): Generator<any> {
  for (let index = 0; index < nodes; index++) yield node(index);
  for (let index = 0; index < workloads; index++) {
    const name = `app-${index}`;
    const selector = { matchLabels: { team: "shop", app: name } };
    const labels = { ...selector.matchLabels, "pod-template-hash": "bfd74dff8" };
    const spec = { replicas, selector, template: { metadata: { labels }, spec: podSpec(index, selector) } };
    const deployment = { apiVersion: "apps/v1", kind: "Deployment", metadata: metadata(name, "shop"), spec };
    const setMetadata = metadata(`${name}-bfd74dff8`, "shop", { ownerReferences: ownedBy(deployment) });
    const set = { ...deployment, kind: "ReplicaSet", metadata: setMetadata };
    yield* [deployment, set];
    yield {
      apiVersion: "policy/v1",
      kind: "PodDisruptionBudget",
      metadata: metadata(name, "shop"),
      spec: { maxUnavailable: 1, selector },
    };
    for (let replica = 0; replica < replicas; replica++) {
      yield {
        apiVersion: "v1",
        kind: "Pod",
        metadata: metadata(`${setMetadata.name}-${replica}`, "shop", { labels, ownerReferences: ownedBy(set) }),
        spec: { ...spec.template.spec, nodeName: `node-${(index * replicas + replica) % nodes}` },
        status: {
          conditions: ["Initialized", "Ready", "ContainersReady", "PodScheduled"].map(holds),
          phase: "Running",
        },
      };
    }
  }
}
