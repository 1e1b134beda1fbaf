import { annotations } from "../../api/keys.ts";
import { hasAnnotation } from "../../api/object.ts";
import type { Machine } from "../../api/types.ts";
import type { Kube } from "../../kube/client.ts";
import type { MachineParts } from "../../rollout/control-plane/change.ts";
import { parseRepair } from "../../rollout/control-plane/repair.ts";
import type { Repair, Step, View } from "../../rollout/control-plane/view.ts";
import { cleanupHook, repairInProgress } from "./keys.ts";
import { createMachine } from "./machines.ts";
import type { Plane } from "./plane.ts";
import { resumeUpdate, startUpdate } from "./update.ts";
import { prepareForJoin } from "./workload.ts";

/** etcd has no watch here, so a change to it is followed by another look. */
const etcdSettles = 1000;

export const partsNamed = ({ machines }: Plane, name: string): MachineParts =>
  machines.find(({ machine }) => machine.metadata.name === name) as MachineParts;

export const release = (kube: Kube, machine: Machine): Promise<Machine> =>
  kube.patch(machine, { metadata: { annotations: { [cleanupHook]: null } } });

async function recordRepair(plane: Plane, repair: Repair | undefined): Promise<void> {
  if (!repair && !hasAnnotation(plane.controlPlane, repairInProgress)) return;
  const record = { [repairInProgress]: repair ? JSON.stringify(repair) : null };
  plane.controlPlane = await plane.kube.patch(plane.controlPlane, { metadata: { annotations: record } });
}

/**
 * The repair whose replacement is still owed. The record is written before the machine is deleted and dropped
 * after the replacement is created, so a crash can leave one that has not begun or is already done.
 */
export function owedRepair({ controlPlane }: Plane, members: View["members"]): Repair | undefined {
  const repair = parseRepair(controlPlane.metadata.annotations?.[repairInProgress]);
  const stale = members.some(({ name, deletion, replaces }) =>
    name === repair?.machine ? !deletion : replaces?.machine === repair?.machine,
  );
  return stale ? undefined : repair;
}

export async function takeStep(plane: Plane, view: View, step: Step, workload: Kube | undefined): Promise<void> {
  const { ports, pass, kube, namespace, cluster } = plane;
  const say = (reason: string, message: string): void => ports.event(plane.controlPlane, "Normal", reason, message);
  const etcd = () => ports.controlPlanes.etcd(pass, namespace, cluster.name);
  if (!view.repair || step.kind === "settled") await recordRepair(plane, undefined);
  switch (step.kind) {
    case "create":
      if (view.initialized && workload) await prepareForJoin(plane, workload);
      await createMachine(plane, step.failureDomain, view.initialized ? "join" : "init");
      return recordRepair(plane, undefined);
    case "update":
      if (workload) await prepareForJoin(plane, workload);
      await startUpdate(plane, partsNamed(plane, step.machine), step.cause, step.affectsAvailability);
      return say("UpdatingInPlace", `Updating Machine ${step.machine} in place: ${step.cause}`);
    case "resumeUpdate":
      return resumeUpdate(plane, partsNamed(plane, step.machine));
    case "delete": {
      const { repair, cause } = step;
      // Taking back an upgrade may do no more than delete its spare, and kubeadm-config has to go back too.
      const current = view.members.some(({ change }) => !change);
      if (workload && current && !repair) await prepareForJoin(plane, workload);
      if (repair && repair.retryCount >= (view.repair?.retryCount ?? 0)) await recordRepair(plane, repair);
      const { machine } = partsNamed(plane, step.machine);
      await kube.delete(await kube.patch(machine, { metadata: { annotations: { [annotations.cause]: cause } } }));
      return say("SuccessfulDelete", `Deleted Machine ${step.machine}: ${cause}`);
    }
    case "moveLeader":
      await etcd().moveLeader(step.from.name, step.to.id);
      say("EtcdLeaderMoved", `Moved the etcd leadership from ${step.from.name} to ${step.to.name}`);
      return pass.wakeAt(pass.now + etcdSettles);
    case "removePeer":
      await etcd().removeMember(step.through.name, step.peer.id);
      say("EtcdMemberRemoved", `Removed etcd member ${step.peer.name || step.peer.id}`);
      return pass.wakeAt(pass.now + etcdSettles);
    case "release":
      return void (await release(kube, partsNamed(plane, step.machine).machine));
    case "hold":
      return pass.wakeAt(step.until ?? Number.POSITIVE_INFINITY);
  }
}
