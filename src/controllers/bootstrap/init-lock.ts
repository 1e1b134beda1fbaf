/**
 * Only one machine may run `kubeadm init`. The lock is a ConfigMap that names it. It is taken by creating it,
 * passes on only once its Machine is gone, and is removed only after the cluster is initialized.
 */
import { labels } from "../../api/keys.ts";
import { kinds } from "../../api/kinds.ts";
import { type ConfigMap, k8s } from "../../api/kubernetes.ts";
import type { Kube } from "../../kube/client.ts";
import { clusterFacts } from "../cluster/facts.ts";
import { clusterReference } from "../owners.ts";
import type { Context } from "./context.ts";

const field = "lock-information";

const lockOf = (kube: Kube, namespace: string | undefined, cluster: string): ConfigMap | undefined =>
  kube.get(k8s.ConfigMap, namespace, `${cluster}-lock`);

const holderOf = (lock: ConfigMap): string => JSON.parse(lock.data?.[field] ?? "{}").machineName ?? "";

/** Whether this config's Machine holds the lock now. A lost race fails the pass with a conflict. */
export async function takeInitLock({ pass: { kube }, namespace, owner, cluster }: Context): Promise<boolean> {
  // Read together with the lock: it may have been removed since this pass began.
  if (kube.select(kinds.Cluster, namespace, cluster.name, clusterFacts)?.controlPlaneInitialized) return false;
  const lock = lockOf(kube, namespace, cluster.name);
  const data = { [field]: JSON.stringify({ machineName: owner.name }) };
  if (!lock) {
    const metadata = {
      name: `${cluster.name}-lock`,
      namespace,
      labels: { [labels.clusterName]: cluster.name },
      ownerReferences: [clusterReference(cluster.name, cluster.uid)],
    };
    await kube.create<ConfigMap>({ apiVersion: "v1", kind: "ConfigMap", metadata, data });
    return true;
  }
  const holder = holderOf(lock);
  if (holder === owner.name) return true;
  if (kube.get(kinds.Machine, namespace, holder) ?? (await kube.api.get(kinds.Machine, namespace, holder)))
    return false;
  await kube.patch(lock, { data });
  return true;
}

export async function removeInitLock(kube: Kube, namespace: string | undefined, cluster: string): Promise<void> {
  const lock = lockOf(kube, namespace, cluster);
  if (lock?.data?.[field]) await kube.delete(lock);
}
