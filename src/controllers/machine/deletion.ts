import { messageOf } from "../../api/errors.ts";
import { valueAt } from "../../api/json.ts";
import { annotations } from "../../api/keys.ts";
import { kinds } from "../../api/kinds.ts";
import type { Node } from "../../api/kubernetes.ts";
import { hasAnnotation, isDeleting, type KubeObject, timestamp } from "../../api/object.ts";
import type { Machine, MachineStatus } from "../../api/types.ts";
import { nextBatch } from "../../disruption/drain-order.ts";
import type { Kube } from "../../kube/client.ts";
import type { Pass } from "../../kube/manager.ts";
import { NotReady } from "../../kube/topic.ts";
import { deletionHooksOf, withdrawalOf } from "../../rollout/marks.ts";
import { censusOf, isControlPlaneMachine } from "../cluster/census.ts";
import type { ClusterFacts } from "../cluster/facts.ts";
import { kindOfRef } from "../contract.ts";
import { podsOn } from "../disruptions.ts";
import { drainContext, drainStep, isUnreachable } from "../drain.ts";
import { belongsToAnother } from "../owners.ts";
import type { Ports } from "../ports.ts";
import { attachedVolumes } from "./volumes.ts";

export interface MachineObservation {
  cluster: ClusterFacts | undefined;
  infrastructure: KubeObject | undefined;
  bootstrap: KubeObject | undefined;
  /** Undefined while the workload cluster cannot be reached. */
  workload: Kube | undefined;
  node: Node | undefined;
}

type StartTimes = NonNullable<MachineStatus["deletion"]>;

export interface DeletionProgress {
  /** The reason of the `Deleting` condition. */
  reason: string;
  message: string;
  startTimes: StartTimes;
}

type Waiting = Omit<DeletionProgress, "startTimes"> | undefined;

/** Takes a Machine as far through its deletion as it can go now. Every step is safe to repeat. */
export async function advanceDeletion(
  ports: Ports,
  pass: Pass,
  machine: Machine,
  seen: MachineObservation,
): Promise<DeletionProgress> {
  const startTimes = { ...machine.status?.deletion };
  const deletion = { ports, pass, machine, seen, startTimes };
  // A machine that came up while its cluster was out of reach may have a Node, and pods, that we have not seen.
  const unseen = machine.spec.providerID !== undefined && !seen.workload && seen.cluster?.controlPlaneInitialized;
  const nodeMatters =
    (machine.status?.nodeRef !== undefined || unseen === true) && clusterOutlives(pass.kube, machine, seen);
  const running = seen.infrastructure !== undefined && !isDeleting(seen.infrastructure);
  // Past the pre-terminate hook the kubelet may be gone, so the drain is never run again.
  const drains = nodeMatters && running && !startTimes.waitForPreTerminateHookStartTime;
  const waiting =
    (nodeMatters ? awaitHooks(deletion, "PreDrain") : undefined) ??
    (drains ? ((await drain(deletion)) ?? awaitVolumes(deletion)) : undefined) ??
    awaitHooks(deletion, "PreTerminate") ??
    (await deleteProviderObject(deletion, "Infrastructure", seen.infrastructure)) ??
    (await deleteProviderObject(deletion, "Bootstrap", seen.bootstrap)) ??
    (nodeMatters ? await deleteNode(deletion) : undefined);
  return { ...(waiting ?? { reason: "DeletionCompleted", message: "" }), startTimes };
}

interface Deletion {
  ports: Ports;
  pass: Pass;
  machine: Machine;
  seen: MachineObservation;
  startTimes: StartTimes;
}

const controlPlaneFacts = (plane: KubeObject | undefined): Record<"ours" | "deleting" | "external", boolean> => ({
  ours: plane?.kind === kinds.KubeadmControlPlane.kind,
  deleting: plane !== undefined && isDeleting(plane),
  external: valueAt(plane?.status, "externalManagedControlPlane") === true,
});

/** Whether there will be a cluster left for this machine's pods to move to. */
function clusterOutlives(kube: Kube, machine: Machine, { cluster, workload }: MachineObservation): boolean {
  if (!cluster || cluster.deleting) return false;
  const { namespace } = machine.metadata;
  const ref = cluster.controlPlaneRef;
  const plane = ref && kube.select(kindOfRef(ref), namespace, ref.name, controlPlaneFacts);
  if (plane?.deleting) return false;
  // Ours holds on to its last machine until it has made another.
  if (plane?.ours && cluster.controlPlaneInitialized) return true;
  // A worker in a cluster that answers is always drained, whoever runs its control plane.
  if (plane?.external || (!isControlPlaneMachine(machine) && (workload || !ref))) return true;
  return censusOf(kube, namespace, machine.spec.clusterName, "controlPlane").staying > 0;
}

function awaitHooks({ pass, machine, startTimes }: Deletion, phase: "PreDrain" | "PreTerminate"): Waiting {
  const prefix = phase === "PreDrain" ? annotations.preDrainHookPrefix : annotations.preTerminateHookPrefix;
  const hooks = deletionHooksOf(machine, prefix);
  if (hooks.length === 0) return undefined;
  startTimes[`waitFor${phase}HookStartTime`] ??= timestamp(pass.now);
  return { reason: `WaitingFor${phase}Hook`, message: `Waiting for hooks to be removed: ${hooks.join(", ")}` };
}

/** Whether a timeout has run out. It is read afresh on each pass, so an edit reaches a wait that has begun. */
export function hasTimedOut(pass: Pass, since: string, seconds: number | undefined): boolean {
  if (!seconds) return false;
  const deadline = Date.parse(since) + seconds * 1000;
  if (pass.now < deadline) pass.wakeAt(deadline);
  return pass.now >= deadline;
}

const unreachableCluster = "Waiting for the workload cluster, which cannot be reached";

async function drain({ ports, pass, machine, seen: { workload, node }, startTimes }: Deletion): Promise<Waiting> {
  if (hasAnnotation(machine, annotations.excludeNodeDraining) || startTimes.waitForNodeVolumeDetachStartTime)
    return undefined;
  const withdrawal = withdrawalOf(machine);
  startTimes.nodeDrainStartTime ??= withdrawal?.startedAt ?? timestamp(pass.now);
  const timeout = machine.spec.deletion?.nodeDrainTimeoutSeconds;
  if (workload && !node) return undefined;
  const timedOut = hasTimedOut(pass, startTimes.nodeDrainStartTime, timeout);
  if (timedOut) {
    const left =
      workload &&
      node &&
      !nextBatch(podsOn(workload, node.metadata.name), drainContext(pass, { workload, machine, node })).done;
    const message = `The drain of Node ${machine.status?.nodeRef?.name ?? "(not seen)"} did not finish in ${timeout} s, and the machine is deleted anyway`;
    if (left !== false) ports.event(machine, "Warning", "NodeDrainTimedOut", message);
    return undefined;
  }
  if (!workload || !node) return { reason: "DrainingNode", message: unreachableCluster };
  const seconds = withdrawal?.drainedAt ? 0 : ports.engine.drainIntervalSeconds;
  const cadence = { seconds, since: Date.parse(startTimes.nodeDrainStartTime) };
  const remaining = await drainStep(pass, { workload, machine, node, by: "manager", cadence }).catch((error) => {
    if (error instanceof NotReady) throw error;
    // The start time has to be saved even so, or a timeout would never come.
    pass.checkAt(pass.now + 5000);
    return `* ${messageOf(error)}`;
  });
  return remaining === undefined
    ? undefined
    : { reason: "DrainingNode", message: `Draining Node ${node.metadata.name}:\n${remaining}` };
}

function awaitVolumes({ pass, machine, seen: { workload, node }, startTimes }: Deletion): Waiting {
  // A kubelet that is out of reach never reports a detach.
  if (hasAnnotation(machine, annotations.excludeVolumeDetach) || (workload && (!node || isUnreachable(node))))
    return undefined;
  let message = unreachableCluster;
  if (workload && node) {
    const skipped = () =>
      nextBatch(podsOn(workload, node.metadata.name), drainContext(pass, { workload, machine, node })).skipped;
    const volumes = attachedVolumes(workload, node, skipped);
    if (volumes.length === 0) return undefined;
    message = `Waiting for volumes to detach from Node ${node.metadata.name}: ${volumes.slice(0, 5).join(", ")}`;
  }
  startTimes.waitForNodeVolumeDetachStartTime ??= timestamp(pass.now);
  const timeout = machine.spec.deletion?.nodeVolumeDetachTimeoutSeconds;
  if (hasTimedOut(pass, startTimes.waitForNodeVolumeDetachStartTime, timeout)) return undefined;
  return { reason: "WaitingForVolumeDetach", message };
}

async function deleteProviderObject(
  { pass, machine }: Deletion,
  role: string,
  object: KubeObject | undefined,
): Promise<Waiting> {
  if (!object || belongsToAnother(object, machine)) return undefined;
  // A provider ID that has only just been set is the one trace of a Node, and has to be seen first.
  await pass.kube.delete(object, { ifUnchanged: !machine.spec.providerID });
  return { reason: `WaitingFor${role}Deletion`, message: `Waiting for ${object.kind} to be deleted` };
}

/** When the deletion of a Node first failed. Every pass over one Machine has the same `Pass`. */
const firstRefusals = new WeakMap<Pass, number>();

async function deleteNode({ pass, machine, seen: { workload, node } }: Deletion): Promise<Waiting> {
  const timeout = machine.spec.deletion?.nodeDeletionTimeoutSeconds ?? 10;
  let message = unreachableCluster;
  try {
    if (node) await workload?.delete(node);
    if (workload) return undefined;
  } catch (error) {
    message = messageOf(error);
    pass.checkAt(pass.now + 1000);
    // The timeout counts from the start of the deletion, so it has usually run out before the first try.
    const since = firstRefusals.get(pass) ?? pass.now;
    firstRefusals.set(pass, since);
    if (!hasTimedOut(pass, timestamp(since), Math.min(timeout, 10))) return { reason: "DeletingNode", message };
  }
  return hasTimedOut(pass, machine.metadata.deletionTimestamp ?? "", timeout)
    ? undefined
    : { reason: "DeletingNode", message };
}
