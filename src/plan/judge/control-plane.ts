import { conditionOf, rolloutHeld } from "../../api/conditions.ts";
import type { Finding } from "../../api/finding.ts";
import { type Difference, valueAt } from "../../api/json.ts";
import { annotations } from "../../api/keys.ts";
import { kinds } from "../../api/kinds.ts";
import { minorsBetween } from "../../api/kubernetes-version.ts";
import { idOf, keyOf } from "../../api/object.ts";
import type { Cluster, KubeadmConfig, KubeadmControlPlane, Machine } from "../../api/types.ts";
import { isControlPlaneMachine } from "../../controllers/cluster/census.ts";
import { clusterKeyOf } from "../../kube/indexes.ts";
import { deadlinesOf, specChanges } from "../../rollout/control-plane/change.ts";
import { versionHold } from "../../rollout/control-plane/decide.ts";
import type { Engine } from "../../rollout/engine.ts";
import { mostMinorsBehind } from "../../rollout/preflight.ts";
import { unknownContent } from "../fleet/context.ts";
import type { ObjectSet, Sides } from "../object-set.ts";
import { type Cause, type PoolPlan, poolId } from "../result.ts";
import { causesOf, templateChanges } from "./causes.ts";
import { poolOf, sampleOf } from "./samples.ts";

/** The smallest fix for each way in which a control plane stalls, by the reason of its `RolloutHeld` condition. */
export const controlPlaneFixes: Record<string, string> = {
  MinorVersionSkipped: "Upgrade one minor version at a time, and let each rollout finish.",
  VersionDowngrade: "Keep the version. Neither kubeadm nor etcd supports going back a minor version.",
  EtcdQuorumLost: "Bring the failed etcd members back, or restore etcd from a snapshot.",
  EtcdUnreachable: "Bring the control-plane machines back first.",
  EtcdQuorumAtRisk: "Mend the unhealthy etcd members first.",
  CannotBeRemediated: "Mend the machine by hand.",
  RemediationRetriesExhausted:
    "Find out why replacements fail, then delete the Machine or raise `remediation.maxRetry`.",
  CertificatesMissing: "Restore the Secret from a backup.",
  ForeignMachines: "Delete that Machine, or remove its owner so that the control plane adopts it.",
};

/** Why the machines that a control plane had before the change are outdated after it. */
export function controlPlaneCauses(
  { before, after }: Sides,
  controlPlane: KubeadmControlPlane,
  engine: Engine,
  now: number,
): Cause[] {
  const ref = controlPlane.spec.machineTemplate.spec.infrastructureRef;
  const machines = sampleOf(before, clusterKeyOf(controlPlane)).filter(isControlPlaneMachine);
  const changes = machines.toReversed().flatMap((machine): Difference[] => {
    const infrastructure = before.referenced(machine, machine.spec.infrastructureRef);
    const config = before.referenced(machine, machine.spec.bootstrap.configRef) as KubeadmConfig | undefined;
    const name = infrastructure?.metadata.annotations?.[annotations.clonedFromName] ?? ref.name;
    const templates = [before.referenced(machine, { ...ref, name }), after.referenced(machine, ref)] as const;
    const content = name === ref.name ? [] : templateChanges("infrastructureMachine", ...templates);
    const passed = deadlinesOf(controlPlane, machine, engine).filter(({ at }) => at <= now);
    return [
      ...specChanges(controlPlane, { machine, infrastructure, config }),
      ...(content.some(({ path }) => path.includes(unknownContent)) ? [] : content),
      ...passed.map(({ field, value }) => {
        const path = ["spec", "rollout", ...field.split(".")];
        return { path, from: valueAt(before.twinOf(controlPlane), ...path), to: value };
      }),
    ];
  });
  return [...new Map(causesOf(changes).map((cause) => [JSON.stringify(cause), cause])).values()];
}

/** What a plan has to say about control planes, beyond their stalls. */
export const controlPlaneFindings = (sides: Sides, pools: readonly PoolPlan[]): Finding[] => [
  ...pools
    .filter(({ kind, updatedHarmlessly }) => kind === "KubeadmControlPlane" && updatedHarmlessly > 0)
    .map(noSpare),
  ...sides.after.all(kinds.Cluster).flatMap((cluster) => skewFindings(sides, cluster)),
  ...sides.after.all(kinds.KubeadmControlPlane).flatMap(heldCoreDns),
];

function noSpare(pool: PoolPlan): Finding {
  const id = poolId(pool);
  const stake = pool.replicas < 3 ? "the cluster goes down with it" : "nothing is left to absorb another failure";
  return {
    severity: "warning",
    code: "ControlPlaneUpdateWithoutSpare",
    message: `${id} is updated in place with no spare machine to fall back on, because the update is said not to affect availability. If it does break a machine, ${stake}.`,
    fix: "Unless you are sure of that, leave `affectsAvailability` unset, so that a spare joins first.",
    objects: [id],
  };
}

/** It stops no machine, so it is no stall. */
function heldCoreDns(controlPlane: KubeadmControlPlane): Finding[] {
  const { reason: code = "", message } = conditionOf(controlPlane, rolloutHeld) ?? {};
  if (code !== "CorefileNeedsMigration" && code !== "CoreDNSDowngrade") return [];
  const id = idOf(controlPlane);
  const fix = "Choose another `clusterConfiguration.dns.imageTag`, or move CoreDNS by hand.";
  return [{ severity: "warning", code, message: `${id}: ${message}`, fix, objects: [id] }];
}

/** Preflight guards the workers that get created. This is about those that a change leaves as they are. */
function skewFindings({ before, after }: Sides, cluster: Cluster): Finding[] {
  const [was, plane] = [before, after].map((side) => side.referenced(cluster, cluster.spec?.controlPlaneRef));
  const [from, to] = [was, plane].map((one) => valueAt(one, "spec", "version"));
  if (!plane || typeof from !== "string" || typeof to !== "string") return [];
  // An upgrade that is refused has a finding of its own, and moves nothing.
  if (plane.kind === kinds.KubeadmControlPlane.kind && !cluster.spec?.topology && versionHold([from], to)) return [];
  const moved = minorsBetween(from, to) !== 0;
  const workersIn = (side: ObjectSet): Machine[] =>
    sampleOf(side, keyOf(cluster)).filter((machine) => !isControlPlaneMachine(machine) && machine.spec.version);
  const earlier = workersIn(before);
  // The control plane goes first, so it meets the workers as they were. Only a topology takes them along in steps.
  const workers = [...(moved && !cluster.spec?.topology ? earlier : []), ...workersIn(after)];
  return workers.flatMap((machine): Finding[] => {
    const { version = "", bootstrap } = machine.spec;
    const pool = poolOf(after, machine);
    const objects = [idOf(plane), idOf(pool ?? machine)];
    const behind = minorsBetween(version, to);
    const isNew = moved || !earlier.some(({ spec }) => spec.version === version);
    if (!isNew || conditionOf(pool, rolloutHeld)?.reason.endsWith("VersionSkew")) return [];
    if (behind < 0 || behind > mostMinorsBehind) {
      const message = `${objects[1]} would run ${version} under ${objects[0]} at ${to}. A kubelet may be up to ${mostMinorsBehind} minor versions behind its control plane, and never ahead.`;
      const fix =
        behind < 0 ? "Upgrade the control plane first." : "Upgrade those workers first, in a change of their own.";
      return [{ severity: "blocker", code: "KubernetesVersionSkew", message, fix, objects }];
    }
    const stays = pool && minorsBetween(pool.spec.template.spec.version ?? to, to) > 0;
    if (!stays || behind === 0 || bootstrap.configRef?.kind !== kinds.KubeadmConfig.kind) return [];
    const message = `${objects[1]} stays at ${version} while the control plane goes to ${to}. kubeadm joins no other minor version, so the pool cannot grow or replace a failed machine until it follows.`;
    return [
      {
        severity: "warning",
        code: "WorkersLeftBehind",
        message,
        fix: "Upgrade the pool too, now or soon after.",
        objects,
      },
    ];
  });
}
