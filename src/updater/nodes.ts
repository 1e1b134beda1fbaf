import { annotations } from "../api/keys.ts";
import { hasAnnotation } from "../api/object.ts";
import type { Machine } from "../api/types.ts";
import { drainStep, uncordon } from "../controllers/drain.ts";
import { nodeOf } from "../controllers/machine/node.ts";
import type { Ports } from "../controllers/ports.ts";
import type { Pass } from "../kube/manager.ts";

function reach(workloadOf: Ports["workload"], machine: Machine, pass: Pass) {
  const workload = workloadOf(pass, machine.metadata.namespace ?? "", machine.spec.clusterName);
  if (!workload) throw new Error(`Waiting for cluster ${machine.spec.clusterName}, which cannot be reached`);
  return { workload, node: nodeOf(workload, machine) };
}

/** Takes one step of the machine's drain, and says what it still waits for. */
export async function drain(workloadOf: Ports["workload"], machine: Machine, pass: Pass): Promise<string | undefined> {
  if (hasAnnotation(machine, annotations.excludeNodeDraining)) return undefined;
  const { workload, node } = reach(workloadOf, machine, pass);
  return node && drainStep(pass, { workload, machine, node, by: "updater" });
}

/** Lifts the updater's own cordon. One that the manager or a person set is theirs to lift. */
export async function release(workloadOf: Ports["workload"], machine: Machine, pass: Pass): Promise<void> {
  const { workload, node } = reach(workloadOf, machine, pass);
  if (node) await uncordon(workload, node, "updater");
}
