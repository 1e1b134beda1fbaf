import { type Verdict, verdict } from "../../api/conditions.ts";
import { annotations } from "../../api/keys.ts";
import { kinds } from "../../api/kinds.ts";
import { controllerOf, hasAnnotation, type KubeObject, keyOf } from "../../api/object.ts";
import type { Cluster } from "../../api/types.ts";
import type { Kube } from "../../kube/client.ts";
import { clusterKeyOf } from "../../kube/indexes.ts";
import { membersBy } from "../../kube/store.ts";
import type { Ports } from "../ports.ts";
import { isControlPlaneMachine } from "./census.ts";
import { rivalFor } from "./facts.ts";
import type { ClusterObservation } from "./status.ts";

const standaloneMachines = membersBy<KubeObject>(
  (machine) => (controllerOf(machine) ? undefined : clusterKeyOf(machine)),
  () => false,
);

/** Deletes a cluster's parts in order, each only when the one before is gone. Returns what it waits for. */
export async function deleteParts(
  { hooks }: Ports,
  kube: Kube,
  cluster: Cluster,
  seen: Omit<ClusterObservation, "deleting">,
): Promise<Verdict> {
  const waiting = (reason: string, message: string): Verdict => verdict("Deleting", true, reason, message);
  const hooked = cluster.spec?.topology && !hasAnnotation(cluster, annotations.okToDelete);
  if (hooked && hooks.handlers(kube, "BeforeClusterDelete", cluster.metadata.namespace ?? "").length > 0) {
    return waiting("WaitingForBeforeDeleteHook", "Waiting for the BeforeClusterDelete hook");
  }

  const standalone = kube.list(kinds.Machine, standaloneMachines, keyOf(cluster));
  const workers = [...seen.pools, ...standalone.filter((machine) => !isControlPlaneMachine(machine))];
  const own = (part: KubeObject | undefined): KubeObject[] => (part && !rivalFor(part, cluster) ? [part] : []);
  const controlPlane = [...own(seen.controlPlane), ...standalone.filter(isControlPlaneMachine)];
  const stages = [
    { name: "Workers", objects: workers, machines: seen.workers.total },
    { name: "ControlPlane", objects: controlPlane, machines: seen.controlPlaneMachines.total },
    { name: "Infrastructure", objects: own(seen.infrastructure), machines: 0 },
  ];
  for (const { name, objects, machines } of stages) {
    if (objects.length === 0 && machines === 0) continue;
    await Promise.all(objects.map((object) => kube.delete(object)));
    const names = objects.slice(0, 5).map(({ kind, metadata }) => `${kind} ${metadata.name}`);
    return waiting(`WaitingFor${name}Deletion`, `Waiting for ${names.join(", ") || "Machines"} to be deleted`);
  }
  return waiting("DeletionCompleted", "");
}
