import { isTrue } from "../../api/conditions.ts";
import { annotations } from "../../api/keys.ts";
import { kinds } from "../../api/kinds.ts";
import { controllerOf, hasAnnotation, type KubeObject } from "../../api/object.ts";
import type { Machine, MachineDeployment, MachineSet } from "../../api/types.ts";
import type { Pass } from "../../kube/manager.ts";
import { changesSince, describeChanges, hasPassed, originOf, targetOf } from "../../rollout/change.ts";
import { autoscalerBoundsOf } from "../../rollout/pool/policy.ts";

/** How a worker stands to the MachineDeployment that it descends from. */
export interface Lineage {
  /** Why it is outdated, or empty. */
  changes: string;
  /** Its pool is autoscaled and in the middle of a rollout. */
  shielded: boolean;
}

export function controllerNamed(object: KubeObject, kind: "MachineSet" | "MachineDeployment"): string | undefined {
  const controller = controllerOf(object);
  return controller?.kind === kind ? controller.name : undefined;
}

const setFacts = (set: MachineSet | undefined) =>
  set && { origin: originOf(set), deployment: controllerNamed(set, "MachineDeployment") };

const deploymentFacts = (deployment: MachineDeployment | undefined) =>
  deployment && {
    target: targetOf(deployment),
    shielded: autoscalerBoundsOf(deployment) !== undefined && isTrue(deployment, "RollingOut"),
  };

/** Undefined for a machine outside any MachineDeployment. */
export function lineageOf(pass: Pass, machine: Machine): Lineage | undefined {
  const { kube, now } = pass;
  const { namespace } = machine.metadata;
  const setName = controllerNamed(machine, "MachineSet");
  const set = setName ? kube.select(kinds.MachineSet, namespace, setName, setFacts) : undefined;
  if (!set?.deployment) return undefined;
  const deployment = kube.select(kinds.MachineDeployment, namespace, set.deployment, deploymentFacts);
  if (!deployment) return undefined;
  const { after } = deployment.target;
  if (after && !hasPassed(after, now)) pass.checkAt(Date.parse(after));
  const changes = describeChanges(changesSince(set.origin, deployment.target, now));
  const expired = hasAnnotation(machine, annotations.expired) ? "It is older than rollout.maxAgeSeconds" : "";
  return { changes: changes || expired, shielded: deployment.shielded };
}
