/** A pool's Nodes, which are found by the provider IDs that its infrastructure lists. */
import { conditionOf } from "../../api/conditions.ts";
import { equal } from "../../api/json.ts";
import { taints } from "../../api/keys.ts";
import { k8s, type Node } from "../../api/kubernetes.ts";
import type { MachinePool } from "../../api/types.ts";
import type { Kube } from "../../kube/client.ts";
import { membersBy } from "../../kube/store.ts";

export const kubeletOf = (node: Node | undefined): string | undefined => node?.status?.nodeInfo?.kubeletVersion;

const relevant = (node: Node): unknown[] => [
  node.metadata.uid,
  node.spec?.taints,
  conditionOf(node, "Ready")?.status,
  kubeletOf(node),
];

const byProviderId = membersBy<Node>(
  (node) => node.spec?.providerID || undefined,
  (before, after) => !equal(relevant(before), relevant(after)),
);

export const nodeWithId = (workload: Kube, providerID: string): Node | undefined =>
  workload.list(k8s.Node, byProviderId, providerID)[0];

/** Says whose Node this is, and opens it to pods. Where it has a Machine, the Machine controller does both. */
export function claimNode(workload: Kube, pool: MachinePool, node: Node): Promise<Node> {
  const kept = node.spec?.taints?.filter(({ key }) => key !== taints.uninitialized);
  const annotations = {
    "cluster.x-k8s.io/cluster-name": pool.spec.clusterName,
    "cluster.x-k8s.io/cluster-namespace": pool.metadata.namespace,
    "cluster.x-k8s.io/owner-kind": pool.kind,
    "cluster.x-k8s.io/owner-name": pool.metadata.name,
  };
  return workload.patch(node, { metadata: { annotations }, spec: { taints: kept } });
}

const identity = (node: Node | undefined): [string | undefined, string | undefined] => [
  node?.metadata.uid,
  node?.spec?.providerID,
];

/** The Nodes in the pool's status that still exist. */
export function recordedNodes(workload: Kube, pool: MachinePool): { name: string; uid?: string; providerID: string }[] {
  return (pool.status?.nodeRefs ?? []).flatMap(({ name = "", uid }) => {
    const [currentUid, providerID] = workload.select(k8s.Node, undefined, name, identity);
    // A later instance can come back under the same host name.
    return providerID && currentUid === uid ? { name, uid, providerID } : [];
  });
}

/** Deletes the Nodes that the pool has recorded, except those of the instances that remain. */
export async function deleteRetiredNodes(
  workload: Kube,
  pool: MachinePool,
  remaining: ReadonlySet<string | undefined>,
): Promise<void> {
  for (const { name, uid, providerID } of recordedNodes(workload, pool)) {
    if (!remaining.has(providerID)) await workload.delete({ apiVersion: "v1", kind: "Node", metadata: { name, uid } });
  }
}
