import { messageOf } from "../../api/errors.ts";
import type { Finding } from "../../api/finding.ts";
import { k8s } from "../../api/kubernetes.ts";
import { controllerOf, type Kind, type KubeObject, kindOf } from "../../api/object.ts";
import { definitionKind } from "../../disruption/inventory.ts";
import { asWorkload } from "../../input/shapes.ts";
import type { CachePolicy } from "../../kube/cache.ts";
import { LiveApi } from "../../kube/live/api.ts";
import { untrustedEndpoint } from "../../kube/live/kubeconfig.ts";
import { failedWith } from "../../kube/port.ts";
import { fromBase64 } from "../../kubeadm/encoding.ts";
import { cronJobKind } from "../check/gaps.ts";

export interface LiveWorkloads {
  objects: KubeObject[];
  findings: Finding[];
}

const essential: Kind[] = [k8s.Node, k8s.Pod, k8s.PodDisruptionBudget];
const supporting: Kind[] = [
  k8s.Namespace,
  k8s.Deployment,
  k8s.ReplicaSet,
  k8s.StatefulSet,
  k8s.DaemonSet,
  k8s.ReplicationController,
  k8s.Job,
  cronJobKind,
  k8s.PersistentVolume,
  k8s.PersistentVolumeClaim,
];

/** Everything that a drain depends on, as a full dump would hold it. It needs only `get` and `list`. */
export async function readLiveWorkloads(api: LiveApi, namespace?: string): Promise<LiveWorkloads> {
  const scope: CachePolicy = { namespace, trim: asWorkload };
  const refused: string[] = [];
  const ifAllowed = (read: Promise<KubeObject[]>, missed?: Kind): Promise<KubeObject[]> =>
    read.catch((error) => {
      if (!failedWith(error, 403, 404)) throw error;
      if (missed) refused.push(missed.kind);
      return [];
    });
  const lists = await Promise.all([
    ...essential.map((kind) => api.list(kind, scope)),
    ...supporting.map((kind) => ifAllowed(api.list(kind, scope), kind)),
  ]);
  const objects = lists.flat();

  // Whether a budget can count a custom owner's replicas depends on the scale subresource in its CRD.
  // Without the right to read these, the budget's own status has to do.
  const definitionOf = async (kind: Kind): Promise<KubeObject[]> => {
    const found = await api.get(definitionKind, undefined, `${(await api.resolve(kind)).plural}.${kind.group}`);
    return found ? [found] : [];
  };
  const owners = objects.flatMap((object) => (kindOf(object) === k8s.Pod ? (controllerOf(object) ?? []) : []));
  const custom = new Map(owners.map((owner) => [kindOf(owner), owner.apiVersion]));
  const more = [...custom]
    .filter(([kind]) => kind.group.includes("."))
    .map(([kind, apiVersion]) => ({ ...kind, apiVersion }))
    .flatMap((kind) => [api.list(kind, scope), definitionOf(kind)].map((read) => ifAllowed(read)));
  return {
    objects: objects.concat(...(await Promise.all(more))),
    findings: refused.length > 0 ? [kindsUnread(refused)] : [],
  };
}

const kindsUnread = (kinds: string[]): Finding => ({
  severity: "unknown",
  code: "WorkloadKindsUnread",
  message: `Drains depend on objects that could not be read: ${kinds.sort().join(", ")}.`,
  fix: "Allow `get` and `list` on them.",
  objects: [],
});

/** A workload cluster's objects, through its kubeconfig Secret. Where that fails, none, and a warning. */
export async function readThroughSecret(
  management: LiveApi,
  namespace: string,
  cluster: string,
): Promise<LiveWorkloads> {
  const [name, objects] = [`${cluster}-kubeconfig`, [`Cluster/${namespace}/${cluster}`]];
  let api: LiveApi | undefined;
  try {
    const kubeconfig = (await management.get(k8s.Secret, namespace, name))?.data?.value;
    if (!kubeconfig) throw new Error(`Secret ${namespace}/${name} does not exist`);
    api = new LiveApi(untrustedEndpoint(fromBase64(kubeconfig), `Secret ${namespace}/${name}`));
    const read = await readLiveWorkloads(api);
    return { ...read, findings: read.findings.map((finding) => ({ ...finding, objects })) };
  } catch (error) {
    const message = `The workloads of ${namespace}/${cluster} could not be read, so only its machines are judged: ${messageOf(error)}`;
    const fix = `Allow \`get\` on Secret ${namespace}/${name} and reach its API server from here, or pass a dump with --workloads.`;
    return { objects: [], findings: [{ severity: "warning", code: "WorkloadsUnread", message, fix, objects }] };
  } finally {
    api?.close();
  }
}
