import { entryOf } from "../../api/collections.ts";
import { labels } from "../../api/keys.ts";
import { kinds } from "../../api/kinds.ts";
import type { Machine } from "../../api/types.ts";
import { isControlPlaneMachine } from "../../controllers/cluster/census.ts";
import { clusterKeyOf } from "../../kube/indexes.ts";
import type { ObjectSet } from "../object-set.ts";

const machineGroups = new WeakMap<ObjectSet, Map<string | undefined, Machine[]>>();

/** One machine for each set of labels and version in a cluster, and every control-plane machine. */
export function sampleOf(side: ObjectSet, cluster: string | undefined): Machine[] {
  let groups = machineGroups.get(side);
  if (!groups) {
    groups = new Map();
    const seen = new Set<string>();
    for (const machine of side.all(kinds.Machine)) {
      const kind = JSON.stringify([clusterKeyOf(machine), machine.metadata.labels, machine.spec.version]);
      if (isControlPlaneMachine(machine) || !seen.has(kind))
        entryOf(groups, clusterKeyOf(machine), () => []).push(machine);
      seen.add(kind);
    }
    machineGroups.set(side, groups);
  }
  return groups.get(cluster) ?? [];
}

export const poolOf = (side: ObjectSet, { metadata }: Machine) =>
  side.get(kinds.MachineDeployment, metadata.namespace, metadata.labels?.[labels.deploymentName] ?? "");
