import { groupBy } from "../../api/collections.ts";
import { kinds } from "../../api/kinds.ts";
import { type Condition, controllerOf, type KubeObject } from "../../api/object.ts";
import type { Machine, MachineSet } from "../../api/types.ts";

/** A pool or control plane of any kind, as far as `status` and `rollout` look. */
export interface Pool extends KubeObject {
  spec?: { replicas?: number; paused?: boolean; rollout?: { soakSeconds?: number } };
  status?: {
    observedGeneration?: number;
    conditions?: Condition[];
    replicas?: number;
    availableReplicas?: number;
    upToDateReplicas?: number;
    /** The v1beta1 contract's forerunners of the two above. */
    readyReplicas?: number;
    updatedReplicas?: number;
  };
}

/** Machines by the UID of their pool. Owners decide, since labels hold only a hash of a long name. */
export function machinesByPool(machines: readonly Machine[], sets: readonly MachineSet[]): Map<string, Machine[]> {
  const deployments = new Map(sets.map((set) => [set.metadata.uid, deploymentOf(set)]));
  return groupBy(machines, (machine) => {
    const owner = controllerOf(machine)?.uid ?? "";
    return deployments.get(owner) ?? owner;
  });
}

/** The UID of the MachineDeployment that a set is a revision of. */
export function deploymentOf(set: MachineSet): string | undefined {
  const owner = controllerOf(set);
  return owner?.kind === kinds.MachineDeployment.kind ? owner.uid : undefined;
}
