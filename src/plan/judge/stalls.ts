import { conditionOf, type Hold, isTrue, rolloutHeld } from "../../api/conditions.ts";
import type { Finding } from "../../api/finding.ts";
import { annotations } from "../../api/keys.ts";
import { hasAnnotation, idOf, isDeleting, keyOf } from "../../api/object.ts";
import type { Machine } from "../../api/types.ts";
import { clusterKeyOf } from "../../kube/indexes.ts";
import { isQuarantined, withdrawalOf } from "../../rollout/marks.ts";
import { isAvailable, type PoolObject } from "../../simulator/pools.ts";
import { drainRulesOf } from "../../simulator/promises.ts";
import type { World } from "../../simulator/world.ts";
import { controlPlaneFixes } from "./control-plane.ts";

const fixes: Record<string, string> = {
  ...controlPlaneFixes,
  Paused: "Resume it: `rollwright rollout resume`, or remove `spec.paused` or the paused annotation.",
  OnDelete: "Delete the outdated Machines at your own pace, or set `rollout.strategy.type: RollingUpdate`.",
  TemplateMissing: "Add the template to the change, or correct the reference.",
  InPlaceNotPossible: "Cover those paths with a rule, or set `rollout.inPlace.policy: Prefer`.",
  InPlaceUpdateFailed: "Mend what the update's message names, or revert the change.",
  ExtensionFailed: "Check that the extension is running and registered once.",
  DrainTimedOut:
    "Clear what held the drain, or raise `rollout.drain.timeoutSeconds`; then run `rollwright rollout retry`.",
  Quarantined:
    "Clear what held the drain, or raise `rollout.drain.timeoutSeconds`; then run `rollwright rollout retry`.",
  AwaitingControlPlane: "Clear what holds up the control plane: workers are not created while it is upgrading.",
  AwaitingKubelet:
    "Give the pool an image, or an in-place rule, that installs that version. Then delete those Machines.",
  OutsideWindow: "Correct `rollout.windows`.",
  NoBudget: "Raise `maxUnavailable`, or `maxSurge` and `rollout.inPlace.spares`.",
  KubernetesVersionSkew:
    "Upgrade the control plane first. Workers may be up to three minor versions behind it, and never ahead.",
  KubeadmVersionSkew: "Give the pool the control plane's minor version: kubeadm joins no other.",
  ControlPlaneVersionSkew: "Let the pool follow the Cluster's version.",
};

/** A stuck pool has a few stuck machines that tell the story, and the rest only repeat it. */
const mostMachines = 20;

/** Why a pool came to rest before it had converged. */
export function stallFindings(world: World, pool: PoolObject, machines: readonly Machine[]): Finding[] {
  const id = idOf(pool);
  const hold = holdOf(pool);
  const stuck = machines.flatMap((machine) => stuckDrain(world, id, machine, hold)).slice(0, mostMachines);
  const routine = !hold || hold.reason.startsWith("Awaiting");
  if (routine && stuck.length > 0) return stuck;
  const broken = machines.filter((machine) => !isAvailable(machine) && !isQuarantined(machine)).slice(0, mostMachines);
  if (routine && broken.length > 0) return broken.map((machine) => unavailable(id, machine));
  const { reason, message } = hold ?? {
    reason: "Stalled",
    message: "It came to rest before every machine was up to date.",
  };
  const fix =
    fixes[reason] ?? "Clear what the message names. `rollwright status` shows the same wait on a live cluster.";
  return [
    {
      severity: reason === "ExtensionFailed" ? "unknown" : "blocker",
      code: reason,
      message: `${id}: ${message}`,
      fix,
      objects: [id],
    },
    ...stuck,
  ];
}

function holdOf(pool: PoolObject): Hold | undefined {
  const type = isTrue(pool, "Paused") ? "Paused" : rolloutHeld;
  return isTrue(pool, type) ? conditionOf(pool, type) : undefined;
}

function stuckDrain(world: World, pool: string, machine: Machine, hold: Hold | undefined): Finding[] {
  const node = machine.status?.nodeRef?.name;
  const deleting = conditionOf(machine, "Deleting");
  const waitsFor =
    world.extension.draining.get(keyOf(machine)) ??
    (isDeleting(machine) && deleting?.reason === "DrainingNode" ? deleting.message : undefined) ??
    (withdrawalOf(machine) && conditionOf(machine, "Draining")?.message);
  const gaveUp = isQuarantined(machine) || hasAnnotation(machine, annotations.drainTimedOut);
  if (!node || (waitsFor === undefined && !gaveUp) || hold?.reason === "Paused") return [];
  const about = [pool, idOf(machine)];
  const explained = world.cluster(clusterKeyOf(machine) ?? "").workloads.explain(node, drainRulesOf(world, machine));
  const findings = explained.map((finding) => ({
    ...finding,
    message: `Machine ${machine.metadata.name} cannot be drained. ${finding.message}`,
    objects: [...new Set([...finding.objects, ...about])],
  }));
  if (gaveUp || findings.some(({ severity }) => severity !== "warning")) return findings;
  const message = `The drain of Machine ${machine.metadata.name} does not finish. ${waitsFor?.replaceAll("\n", " ")}`;
  const fix = "Make sure that those pods can leave, or end by themselves if the drain is to wait for that.";
  return [
    {
      severity: waitsFor?.includes("Pods to complete") ? "unknown" : "blocker",
      code: "DrainStuck",
      message,
      fix,
      objects: about,
    },
  ];
}

function unavailable(pool: string, machine: Machine): Finding {
  const why = conditionOf(machine, isDeleting(machine) ? "Deleting" : "Ready")?.message.replaceAll("\n", " ") ?? "";
  const state = isDeleting(machine) ? "is never deleted" : "is not available, and the rollout waits for it";
  return {
    severity: "blocker",
    code: isDeleting(machine) ? "DeletionStuck" : "MachineUnavailable",
    message: `Machine ${machine.metadata.name} ${state}. ${why}`.trim(),
    fix: isDeleting(machine)
      ? "Clear what the message names."
      : "Mend or delete the machine, or raise `maxUnavailable`.",
    objects: [pool, idOf(machine)],
  };
}
