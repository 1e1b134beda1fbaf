/** The pods that plain manifests stand for. */

import { valueAt } from "../api/json.ts";
import { k8s, type Labels, type Pod, type PodSpec, type Toleration } from "../api/kubernetes.ts";
import { controllerOf, kindOf } from "../api/object.ts";
import { asWorkload } from "../input/shapes.ts";
import { fateOfHook, succeeded } from "./chart-hooks.ts";
import { conditionTaints } from "./fit/node-filter.ts";
import type { Inventory } from "./inventory.ts";
import type { Owner, Owners } from "./owners.ts";

/** What the DaemonSet controller lets its pods tolerate. */
const daemonTolerations: Toleration[] = [
  { key: conditionTaints.notReady, effect: "NoExecute" },
  { key: conditionTaints.unreachable, effect: "NoExecute" },
  { key: conditionTaints.cordoned },
  ...["disk", "memory", "pid"].map((resource) => ({ key: `node.kubernetes.io/${resource}-pressure` })),
].map((toleration) => ({ ...toleration, operator: "Exists" }));

const running: Pod["status"] = { phase: "Running", conditions: [{ type: "Ready", status: "True" }] };
export const pending: Pod["status"] = { phase: "Pending" };

/** A pod that is on a node and Ready. */
export const runningOn = (pod: Pod, nodeName: string | undefined): Pod => ({
  ...pod,
  spec: { ...pod.spec, nodeName },
  status: running,
});

/** A name like those that Kubernetes generates, but the same on every run. */
export const generatedName = (prefix: string, serial: number): string =>
  `${prefix}-${serial.toString(36).padStart(5, "0")}`;

/** The owners whose pods the input leaves to be imagined. In a dump that has pods, an owner without any has none. */
export function ownersToExpand(inventory: Inventory, owners: Owners, withPods: ReadonlySet<Owner>): Owner[] {
  const isDump = inventory.pods.some((pod) => pod.status?.phase && !fateOfHook(pod));
  return inventory
    .kinds()
    .flatMap((kind) => inventory.all(kind))
    .filter((object) => {
      if (!Array.isArray(valueAt(object.spec, "template", "spec", "containers"))) return false;
      const parent = controllerOf(object);
      const parentSpec = parent && inventory.get(kindOf(parent), object.metadata.namespace, parent.name)?.spec;
      // `kubectl create --dry-run` writes a status too, with nothing in it but zeros.
      const isExported = object.metadata.uid || Object.values(object.status ?? {}).some(Boolean);
      return !(isDump && isExported) && !valueAt(parentSpec, "template");
    })
    .map((object) => owners.ofObject(object))
    .filter((owner) => !withPods.has(owner));
}

export function podCountOf({ kind, object, scale, autoscaledMinimum }: Owner): number {
  const { parallelism = 1, completions = parallelism, suspend, replicas, selector } = object?.spec ?? {};
  if (typeof scale === "number") return scale;
  // A custom kind with a selector beside its template is modelled on a Deployment.
  if (kind !== k8s.Job)
    return Number.isInteger(replicas) ? Number(replicas) : (autoscaledMinimum ?? (selector ? 1 : 0));
  const ended = object?.status?.conditions?.some(
    ({ type, status }) => /^(Complete|Failed)$/.test(type) && status === "True",
  );
  return suspend || ended ? 0 : Math.min(parallelism, completions);
}

function podOf(owner: Owner, name: string, labels: Labels | undefined, spec: PodSpec | undefined): Pod {
  const { apiVersion = "apps/v1", metadata } = owner.object ?? {};
  const controller = {
    apiVersion,
    kind: owner.kind.kind,
    name: owner.name,
    uid: metadata?.uid ?? owner.id,
    controller: true,
  };
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name, namespace: owner.namespace, labels, ownerReferences: [controller] },
    spec,
  };
}

/** An owner's pods, with no node or status yet. `serial` keeps generated names apart. */
export function podsOf(owner: Owner, serial: number): Pod[] {
  const { template, ordinals, volumeClaimTemplates = [] } = owner.object?.spec ?? {};
  const jobLabels =
    owner.kind === k8s.Job ? { "job-name": owner.name, "batch.kubernetes.io/job-name": owner.name } : {};
  const labels = { ...template?.metadata?.labels, ...jobLabels } as Labels;
  const spec = template?.spec;
  // Nothing has checked the template of a kind that we do not know.
  if (owner.isCustom) asWorkload(podOf(owner, owner.name, labels, spec));
  const ended = owner.object && fateOfHook(owner.object) && { status: succeeded };
  return Array.from({ length: podCountOf(owner) }, (_, index) => {
    if (owner.kind !== k8s.StatefulSet)
      return { ...podOf(owner, generatedName(owner.name, serial + index), labels, spec), ...ended };
    const ordinal = String((ordinals?.start ?? 0) + index);
    const name = `${owner.name}-${ordinal}`;
    const claims = volumeClaimTemplates.map(({ metadata }) => ({
      name: metadata?.name ?? "",
      persistentVolumeClaim: { claimName: `${metadata?.name}-${name}` },
    }));
    const identity = { "statefulset.kubernetes.io/pod-name": name, "apps.kubernetes.io/pod-index": ordinal };
    return podOf(owner, name, { ...labels, ...identity }, { ...spec, volumes: [...(spec?.volumes ?? []), ...claims] });
  });
}

/** The pod that a DaemonSet puts on each node: from its template, or else from one of its pods, unpinned. */
export function daemonPodOf(owner: Owner, example: Pod | undefined): Pod {
  const template = owner.object?.spec?.template;
  const spec = template?.spec ?? { ...example?.spec, affinity: undefined };
  const tolerations = [...(spec.tolerations ?? []), ...daemonTolerations];
  return podOf(owner, owner.name, (template ?? example)?.metadata?.labels, { ...spec, tolerations });
}
