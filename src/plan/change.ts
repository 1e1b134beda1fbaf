import { InputError } from "../api/errors.ts";
import { groupOf, type KubeObject } from "../api/object.ts";
import { overlay } from "./overlay/index.ts";
import { type PlanRequest, plan } from "./plan.ts";
import type { Plan } from "./result.ts";

export const isFleetObject = ({ apiVersion }: KubeObject): boolean => groupOf(apiVersion).endsWith("cluster.x-k8s.io");

const poolOwners = new Set(["Cluster", "KubeadmControlPlane", "MachineDeployment", "MachineSet", "MachinePool"]);

/** Plans what applying `to` would do. Here it holds only what is to be applied. */
export function planChange(change: PlanRequest): Promise<Plan> {
  const { objects, findings } = overlay(change.from, change.to);
  // With nothing to change, "unchanged" would hide a wrong path, context or namespace.
  if (!objects.some((object) => isFleetObject(object) && poolOwners.has(object.kind))) {
    throw new InputError(
      "there is no Cluster or pool to plan for, before or after the change. Check --from, or --context and -n",
    );
  }
  return plan({ ...change, to: objects, findings: [...(change.findings ?? []), ...findings] });
}
