import { annotations } from "../api/keys.ts";
import { k8s } from "../api/kubernetes.ts";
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
  if (node) return drainStep(pass, { workload, machine, node, by: "updater" });
  // A cache that is behind must not pass for a Node that is gone, and has nothing to drain.
  const name = machine.status?.nodeRef?.name;
  const stored = name && (await workload.api.get(k8s.Node, undefined, name));
  if (!stored) return undefined;
  await workload.reread(stored);
  return nodeOf(workload, machine) && drain(workloadOf, machine, pass);
}

/** Lifts the updater's own cordon. One that the manager or a person set is theirs to lift. */
export async function release(workloadOf: Ports["workload"], machine: Machine, pass: Pass): Promise<void> {
  const { workload, node } = reach(workloadOf, machine, pass);
  if (node) await uncordon(workload, node, "updater");
}
