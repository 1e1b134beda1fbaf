import type { Hold } from "../../api/conditions.ts";
import { annotations } from "../../api/keys.ts";
import { k8s, type Workload } from "../../api/kubernetes.ts";
import { minorsBetween, withPrefix } from "../../api/kubernetes-version.ts";
import { defineKind, hasAnnotation, type KubeObject, timestamp } from "../../api/object.ts";
import type { Kube } from "../../kube/client.ts";
import { NotReady } from "../../kube/topic.ts";
import { updateClusterConfiguration, withCoreDnsImage } from "../../kubeadm/config.ts";
import type { ClusterConfiguration } from "../../kubeadm/spec.ts";
import { coreDnsHold, coreDnsImage, kubeProxyImage } from "../../rollout/control-plane/addons.ts";
import type { MachineParts } from "../../rollout/control-plane/change.ts";
import { skipCoreDns, skipKubeProxy, systemNamespace } from "./keys.ts";
import type { Plane } from "./plane.ts";

/** What a control plane keeps up inside its own cluster. */

export const kubeadmConfigName = "kubeadm-config";

const configurationOf = ({ controlPlane }: Plane): ClusterConfiguration =>
  controlPlane.spec.kubeadmConfigSpec?.clusterConfiguration ?? {};

async function editKubeadmConfig(workload: Kube, edit: (text: string) => string): Promise<void> {
  const map = workload.get(k8s.ConfigMap, systemNamespace, kubeadmConfigName);
  if (!map) throw new Error(`ConfigMap ${systemNamespace}/${kubeadmConfigName} is missing, so no machine can join.`);
  await workload.patch(map, { data: { ClusterConfiguration: edit(map.data?.ClusterConfiguration ?? "") } });
}

const rbac = "rbac.authorization.k8s.io";
const bindings = defineKind<KubeObject>(`${rbac}/v1`, "ClusterRoleBinding");
const binding = (name: string, role: string, kind: "User" | "Group", subject: string) => ({
  apiVersion: bindings.apiVersion,
  kind: bindings.kind,
  metadata: { name },
  roleRef: { apiGroup: rbac, kind: "ClusterRole", name: role },
  subjects: [{ apiGroup: rbac, kind, name: subject }],
});

/** Rights that a new kubeadm's credentials rely on. A cluster that is already past that minor version has them. */
function bindingsFor(version: string): KubeObject[] {
  const admins = "kubeadm:cluster-admins";
  const kubeletClient = "kube-apiserver-kubelet-client";
  return [
    ...(minorsBetween("1.29", version) === 0 ? [binding(admins, "cluster-admin", "Group", admins)] : []),
    ...(minorsBetween("1.38", version) < 0
      ? [binding("kubeadm:apiserver-kubelet-client", "system:kubelet-api-admin", "User", kubeletClient)]
      : []),
  ];
}

/** Does for the cluster what `kubeadm upgrade` would have done before a machine of this spec joins it. */
export async function prepareForJoin(plane: Plane, workload: Kube): Promise<void> {
  const version = withPrefix(plane.controlPlane.spec.version);
  await editKubeadmConfig(workload, (text) => updateClusterConfiguration(text, configurationOf(plane), version));
  for (const wanted of bindingsFor(version)) {
    if (!(await workload.api.get(bindings, undefined, wanted.metadata.name))) await workload.create(wanted);
  }
}

const imageOf = (owner: Workload | undefined, container: string): string | undefined =>
  owner?.spec?.template?.spec?.containers?.find(({ name }) => name === container)?.image;

async function setImage(workload: Kube, owner: Workload, container: string, image: string): Promise<void> {
  const containers = owner.spec?.template?.spec?.containers?.map((one) =>
    one.name === container ? { ...one, image } : one,
  );
  await workload.patch(owner, { spec: { template: { spec: { containers } } } });
}

/** Both are read past the cache, which would otherwise have to hold every Deployment in the cluster. */
export async function updateAddons(plane: Plane, workload: Kube): Promise<Hold | undefined> {
  const { controlPlane } = plane;
  const configuration = configurationOf(plane);
  if (!hasAnnotation(controlPlane, skipKubeProxy)) {
    const proxy = await workload.api.get(k8s.DaemonSet, systemNamespace, "kube-proxy");
    const image = imageOf(proxy, "kube-proxy");
    const version = withPrefix(controlPlane.spec.version);
    if (proxy && image) await setImage(workload, proxy, "kube-proxy", kubeProxyImage(image, version, configuration));
  }

  if (hasAnnotation(controlPlane, skipCoreDns)) return undefined;
  const dns = await workload.api.get(k8s.Deployment, systemNamespace, "coredns");
  const image = imageOf(dns, "coredns");
  const wanted = image && coreDnsImage(image, configuration);
  if (!dns || !image || !wanted || wanted === image) return undefined;
  const hold = coreDnsHold(
    image,
    wanted,
    workload.get(k8s.ConfigMap, systemNamespace, "coredns")?.data?.Corefile ?? "",
  );
  if (hold) return hold;
  await editKubeadmConfig(workload, (text) => withCoreDnsImage(text, configuration.dns));
  await setImage(workload, dns, "coredns", wanted);
  return undefined;
}

/** Reads once when a machine's API server certificate expires. The Machine controller copies it into the status. */
export async function recordExpiry(plane: Plane, { machine, config }: MachineParts): Promise<void> {
  const { ports, pass, kube, namespace, cluster } = plane;
  const node = machine.status?.nodeRef?.name;
  if (!node || !config || hasAnnotation(config, annotations.certificatesExpiry)) return;
  const { initConfiguration: init, joinConfiguration: join } = config.spec ?? {};
  const port = (join?.controlPlane ?? init)?.localAPIEndpoint?.bindPort ?? 6443;
  let expiry: number;
  try {
    expiry = await ports.controlPlanes.certificateExpiry(pass, namespace, cluster.name, node, port);
  } catch (error) {
    if (error instanceof NotReady) throw error;
    ports.event(
      machine,
      "Warning",
      "CertificateExpiryUnknown",
      `The API server on ${node} could not be asked when its certificate expires`,
    );
    return pass.checkAt(pass.now + 60_000);
  }
  await kube.patch(config, { metadata: { annotations: { [annotations.certificatesExpiry]: timestamp(expiry) } } });
}
