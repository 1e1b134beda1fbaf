import { kinds } from "../api/kinds.ts";
import { type ConfigMap, k8s, type Node, type Pod, type Workload } from "../api/kubernetes.ts";
import { type KnownKind, type KubeObject, kindOf, ownerReferenceTo, timestamp } from "../api/object.ts";
import type { KubeadmControlPlane } from "../api/types.ts";
import { idOfToken } from "../controllers/bootstrap/tokens.ts";
import { type Component, systemNamespace } from "../controllers/control-plane/keys.ts";
import { kubeadmConfigName } from "../controllers/control-plane/workload.ts";
import type { Kube } from "../kube/client.ts";
import { clusterKeyOf } from "../kube/indexes.ts";
import { updateClusterConfiguration } from "../kubeadm/config.ts";
import type { ClusterConfiguration } from "../kubeadm/spec.ts";
import { coreDnsImage, kubeProxyImage } from "../rollout/control-plane/addons.ts";

/** What kubeadm and the kubelet put in a workload cluster's kube-system. */

const inSystem = ({ apiVersion, kind }: KnownKind<KubeObject>, name: string) => ({
  apiVersion,
  kind,
  metadata: { name, namespace: systemNamespace },
});

/** Keeps one mirror pod. The garbage collector takes it away with its Node. */
export async function runStaticPod(
  workload: Kube,
  node: Node,
  component: Component,
  ready: boolean,
  now: number,
): Promise<void> {
  const base = inSystem(k8s.Pod, `${component}-${node.metadata.name}`);
  const pod =
    workload.get(k8s.Pod, systemNamespace, base.metadata.name) ??
    (await workload.create<Pod>({
      ...base,
      metadata: {
        ...base.metadata,
        labels: { component, tier: "control-plane" },
        annotations: { "kubernetes.io/config.mirror": "simulated" },
        ownerReferences: [{ ...ownerReferenceTo(node), controller: true }],
      },
      spec: {
        nodeName: node.metadata.name,
        containers: [{ name: component, image: `registry.k8s.io/${component}` }],
        tolerations: [{ operator: "Exists" }],
      },
    }));
  const status = ready ? "True" : "False";
  if (pod.status?.conditions?.some((condition) => condition.type === "Ready" && condition.status === status)) return;
  const conditions = [{ type: "Ready", status, lastTransitionTime: timestamp(now) } as const];
  await workload.setStatus(pod, { ...pod.status, phase: "Running", conditions });
}

/** They run no pods, which would show up among a plan's evictions as if they were the user's. */
function addon(kind: KnownKind<Workload>, name: string, image: string): Workload {
  const labels = { "k8s-app": name };
  const spec = { containers: [{ name, image }], nodeSelector: { "simulated.rollwright.io/addons": "true" } };
  const replicas = kind === k8s.Deployment ? 0 : undefined;
  return {
    ...inSystem(kind, name),
    spec: { replicas, selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
  };
}

type Spec = Pick<KubeadmControlPlane["spec"], "version" | "kubeadmConfigSpec">;

const addons = (version: string, configuration: ClusterConfiguration): KubeObject[] => [
  addon(k8s.DaemonSet, "kube-proxy", kubeProxyImage("registry.k8s.io/kube-proxy", version, configuration)),
  addon(k8s.Deployment, "coredns", coreDnsImage("registry.k8s.io/coredns/coredns:v1.11.3", configuration)),
  {
    ...inSystem(k8s.ConfigMap, "coredns"),
    data: { Corefile: ".:53 {\n    kubernetes cluster.local\n}\n" },
  } as ConfigMap,
];

async function setAddons(workload: Kube, { version, kubeadmConfigSpec }: Spec, present: boolean): Promise<void> {
  for (const object of addons(version, kubeadmConfigSpec?.clusterConfiguration ?? {})) {
    const found = await workload.api.get(kindOf(object), systemNamespace, object.metadata.name);
    if (present && !found) await workload.create(object);
    if (!present && found) await workload.delete(found);
  }
}

/** On `kubeadm-config`: the clusters that use it. The sandbox's all share one API server. */
const usedBy = "simulated.rollwright.io/clusters";

/** Does what `kubeadm init` does to the cluster, or with `present` false undoes it. */
export async function install(workload: Kube, cluster: string, spec: Spec, present: boolean): Promise<void> {
  const map = workload.get(k8s.ConfigMap, systemNamespace, kubeadmConfigName);
  const before = map?.metadata.annotations?.[usedBy]?.split(",") ?? [];
  if (before.includes(cluster) === present) return;
  const users = present ? [...before, cluster] : before.filter((other) => other !== cluster);
  // Two control planes at different versions would take turns setting one kube-proxy's image for ever.
  await setAddons(workload, spec, present && users.length === 1);
  const annotations = { [usedBy]: users.join() };
  if (!map) {
    const base = inSystem(k8s.ConfigMap, kubeadmConfigName);
    const data = { ClusterConfiguration: updateClusterConfiguration("", {}, spec.version) };
    await workload.create<ConfigMap>({ ...base, metadata: { ...base.metadata, annotations }, data });
  } else if (users.length > 0) {
    await workload.patch(map, { metadata: { annotations } });
  } else {
    await workload.delete(map, { ifUnchanged: true });
  }
}

/** Join tokens would go with their cluster's API server. On a shared one, those that other clusters use stay. */
export async function dropTokens(kube: Kube, workload: Kube, cluster: string): Promise<void> {
  const others = (await kube.api.list(kinds.KubeadmConfig)).filter((config) => clusterKeyOf(config) !== cluster);
  const inUse = new Set(others.map(({ spec }) => idOfToken(spec?.joinConfiguration?.discovery?.bootstrapToken?.token)));
  for (const secret of await workload.api.list(k8s.Secret, { namespace: systemNamespace })) {
    const id = /^bootstrap-token-(.*)/.exec(secret.metadata.name)?.[1];
    if (id && !inUse.has(id)) await workload.delete(secret);
  }
}
