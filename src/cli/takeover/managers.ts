import { messageOf } from "../../api/errors.ts";
import { kinds } from "../../api/kinds.ts";
import { k8s } from "../../api/kubernetes.ts";
import { type KnownKind, type KubeObject, keyOf } from "../../api/object.ts";
import { matchesSelector } from "../../api/selector.ts";
import { isFinished } from "../../disruption/pod.ts";
import type { LiveApi } from "../../kube/live/api.ts";
import { pathOf } from "../../kube/live/discovery.ts";
import { LeaseObserver, leaseKind } from "../../kube/live/lease.ts";
import { failedWith } from "../../kube/port.ts";
import { type Manager, type Provider, providerOf, providers, type Webhooks } from "./installation.ts";

/** Which managers are running, upstream's and ours. */

const probes: Record<Provider, [KnownKind<KubeObject>, object]> = {
  "cluster-api": [kinds.Cluster, { paused: true }],
  "bootstrap-kubeadm": [kinds.KubeadmConfigTemplate, { template: { spec: { format: "cloud-config" } } }],
  "control-plane-kubeadm": [kinds.KubeadmControlPlane, { version: "v1.33.0" }],
};

/** Whether a manager's webhooks answer a dry run. That shows it to be running however it was started. */
async function answers(api: LiveApi, provider: Provider): Promise<boolean> {
  const [kind, spec] = probes[provider];
  const body = { apiVersion: kind.apiVersion, kind: kind.kind, metadata: { generateName: "rollwright-probe-" }, spec };
  const path = `${pathOf(await api.resolve(kind), "kube-system")}?dryRun=All`;
  try {
    await api.transport.request({ method: "POST", path, body });
    return true;
  } catch (error) {
    if (/failed calling webhook|conversion webhook/.test(messageOf(error))) return false;
    if (failedWith(error, 400, 422) || /denied the request/.test(messageOf(error))) return true;
    throw error;
  }
}

/** Of the managers that these registered webhooks lead to, those that are running, or those that are not. */
export async function upstreamManagers(api: LiveApi, webhooks: Webhooks[], running: boolean): Promise<Provider[]> {
  const registered = providers.filter((provider) => webhooks.some((one) => providerOf(one) === provider));
  const answered = await Promise.all(registered.map((provider) => answers(api, provider)));
  return registered.filter((_, index) => answered[index] === running);
}

export async function scale(api: LiveApi, { metadata }: KubeObject, replicas: number): Promise<void> {
  const deployment = await api.get(k8s.Deployment, metadata.namespace, metadata.name);
  if (deployment) await api.patch(deployment, { spec: { replicas } });
}

/** A pod that is terminating has left its Service, but may still write. */
export async function lingeringPod(api: LiveApi, deployments: Manager[]): Promise<string | undefined> {
  for (const { metadata, spec } of deployments) {
    const pods = await api.list(k8s.Pod, { namespace: metadata.namespace });
    const pod = pods.find((one) => !isFinished(one) && matchesSelector(spec.selector, one.metadata.labels));
    if (pod) return `pod ${keyOf(pod)} is still there`;
  }
  return undefined;
}

/** Gives a function that names a Lease which one of our managers holds, of any shard. It must be asked repeatedly. */
export function ourLeader(api: LiveApi): () => Promise<string | undefined> {
  const observers = new Map<string, LeaseObserver>();
  return async () => {
    const leases = (await api.list(leaseKind)).filter(({ metadata }) => /^rollwright(\.|$)/.test(metadata.name));
    const held = leases.filter((lease) => {
      const observer = observers.get(keyOf(lease)) ?? new LeaseObserver();
      observers.set(keyOf(lease), observer);
      observer.observe(lease);
      return observer.holder;
    });
    return held.map(keyOf)[0];
  };
}
