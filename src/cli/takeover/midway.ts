import { messageOf } from "../../api/errors.ts";
import { mergePatch } from "../../api/json.ts";
import { annotations } from "../../api/keys.ts";
import { kinds } from "../../api/kinds.ts";
import { k8s } from "../../api/kubernetes.ts";
import { controllerOf, idOf, isDeleting, type KubeObject, keyFor, kindOf } from "../../api/object.ts";
import type { Cluster, KubeadmConfig, Machine } from "../../api/types.ts";
import { tokenIdAnnotation } from "../../controllers/bootstrap/data.ts";
import { kindOfRef } from "../../controllers/contract.ts";
import { cordonerOf } from "../../controllers/drain.ts";
import { scaleDownDisabled, shieldRecord } from "../../controllers/machine/node.ts";
import { LiveApi } from "../../kube/live/api.ts";
import { untrustedEndpoint } from "../../kube/live/kubeconfig.ts";
import type { Api } from "../../kube/port.ts";
import { fromBase64 } from "../../kubeadm/encoding.ts";
import { pendingHooksOf, updateOf } from "../../rollout/marks.ts";
import { autoscalerBoundsOf } from "../../rollout/pool/policy.ts";
import type { Fleet } from "./fleet.ts";
import { editOf, type Readiness } from "./ready.ts";

/** Machines and Nodes that our controllers are in the middle of, and that upstream's could not finish as they are. */

export async function machinesMidway(api: Api, fleet: Fleet): Promise<Readiness> {
  const { obstacles, edits }: Readiness = { obstacles: [], edits: [] };
  for (const machine of fleet.all(kinds.Machine)) {
    const [booting, updating] = [!machine.status?.nodeRef, pendingHooksOf(machine).includes("UpdateMachine")];
    if (isDeleting(machine) || !(booting || updating)) continue;
    const { infrastructureRef, bootstrap, providerID } = machine.spec;
    for (const ref of [infrastructureRef, bootstrap.configRef].filter((one) => one !== undefined)) {
      const part = await api.get(kindOfRef(ref), machine.metadata.namespace, ref.name);
      // We make a Machine before its parts, and upstream after them.
      if (!part && !providerID && controllerOf(machine))
        obstacles.push(`${idOf(machine)} does not have its ${ref.kind} yet: try again in a moment`);
      if (!part) continue;
      // We unmark a finished update's parts first, and upstream calls no hook for parts without the mark.
      const marks =
        updating && updateOf(machine) && !updateOf(part) ? { [annotations.updateInProgress]: "" } : undefined;
      const spec = booting && kindOf(part) === kinds.KubeadmConfig ? await tokenFor(api, part) : undefined;
      edits.push(...editOf(part, mergePatch(part, { metadata: { annotations: marks }, spec })));
    }
  }
  return { obstacles, edits };
}

/** Upstream keeps a token alive only if it finds it in the config. Ours is only in the bootstrap data. */
async function tokenFor(api: Api, part: KubeObject): Promise<object | undefined> {
  const { metadata, status } = part as KubeadmConfig;
  const secret = await api.get(k8s.Secret, metadata.namespace, status?.dataSecretName ?? metadata.name);
  const id = secret?.metadata.annotations?.[tokenIdAnnotation];
  const data = fromBase64(secret?.data?.value ?? "");
  // Ignition holds its files as data URLs.
  const texts = [data, ...(data.match(/(?<=;base64,)[\w+/=]+/g) ?? []).map(fromBase64)];
  const tokens = texts.join("\n").match(/[a-z0-9]{6}\.[a-z0-9]{16}/g);
  const token = tokens?.find((found) => found.startsWith(`${id}.`));
  return token ? { joinConfiguration: { discovery: { bootstrapToken: { token } } } } : undefined;
}

/** The clusters whose Nodes may carry a mark that only our manager would take off. */
export function markedClusters(fleet: Fleet): Cluster[] {
  const keyOfCluster = ({ metadata, spec }: Pick<Machine, "metadata"> & { spec: { clusterName: string } }): string =>
    keyFor(metadata.namespace, spec.clusterName);
  const keys = new Set([
    ...fleet.all(kinds.MachineDeployment).filter(autoscalerBoundsOf).map(keyOfCluster),
    // An update's cause stays on its Machine, and a cordon outlasts the update by a moment.
    ...fleet
      .all(kinds.Machine)
      .filter((machine) => updateOf(machine) || machine.metadata.annotations?.[annotations.cause])
      .map(keyOfCluster),
  ]);
  return fleet
    .all(kinds.Cluster)
    .filter((cluster) => !isDeleting(cluster) && cluster.status?.initialization?.controlPlaneInitialized)
    .filter(({ metadata }) => keys.has(keyFor(metadata.namespace, metadata.name)));
}

async function inWorkload<T>(api: LiveApi, { metadata }: Cluster, use: (workload: LiveApi) => Promise<T>): Promise<T> {
  const name = `${metadata.name}-kubeconfig`;
  const kubeconfig = fromBase64((await api.get(k8s.Secret, metadata.namespace, name))?.data?.value ?? "");
  const workload = new LiveApi(untrustedEndpoint(kubeconfig, `Secret ${keyFor(metadata.namespace, name)}`));
  try {
    return await use(workload);
  } finally {
    workload.close();
  }
}

/** Upstream never uncordons a Node. One whose Machine is being deleted does not need it to. */
export function cordonObstacles(api: LiveApi, cluster: Cluster, fleet: Fleet): Promise<string[]> {
  const leaving = fleet
    .all(kinds.Machine)
    .filter((machine) => isDeleting(machine) && machine.metadata.namespace === cluster.metadata.namespace)
    .flatMap(({ spec, status }) => (spec.clusterName === cluster.metadata.name ? [status?.nodeRef?.name] : []));
  return inWorkload(api, cluster, async (workload) =>
    (await workload.list(k8s.Node))
      .filter((node) => cordonerOf(node) === "manager" && !leaving.includes(node.metadata.name))
      .map((node) => `${idOf(node)} of ${idOf(cluster)} is cordoned for an update: wait until it is back in service`),
  ).catch((error) => [`${idOf(cluster)} cannot be reached from here (see --skip-nodes): ${messageOf(error)}`]);
}

/** Upstream would leave these Nodes out of the autoscaler's reach for ever. */
export const liftShields = (api: LiveApi, cluster: Cluster): Promise<void> =>
  inWorkload(api, cluster, async (workload) => {
    for (const node of await workload.list(k8s.Node)) {
      if (node.metadata.annotations?.[shieldRecord] === undefined) continue;
      await workload.patch(node, { metadata: { annotations: { [shieldRecord]: null, [scaleDownDisabled]: null } } });
    }
  });
