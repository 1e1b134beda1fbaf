import { annotations, labels, taints } from "../../api/keys.ts";
import { k8s, type Node, type Taint } from "../../api/kubernetes.ts";
import { controllerOf, isDeleting } from "../../api/object.ts";
import type { Machine } from "../../api/types.ts";
import type { Kube } from "../../kube/client.ts";
import { membersBy } from "../../kube/store.ts";
import { isQuarantined, updateOf, withdrawalOf } from "../../rollout/marks.ts";
import { cordonerOf } from "../drain.ts";

const byProviderId = membersBy<Node>((node) => node.spec?.providerID || undefined);

/** A Machine's Node: the one that it has been bound to, or else the only one with its provider ID. */
export function nodeOf(workload: Kube, { spec, status }: Machine): Node | undefined {
  if (status?.nodeRef) {
    const node = workload.get(k8s.Node, undefined, status.nodeRef.name);
    // A later machine can come back under the same host name.
    const reused = spec.providerID && node?.spec?.providerID && node.spec.providerID !== spec.providerID;
    return reused ? undefined : node;
  }
  const nodes = spec.providerID ? workload.list(k8s.Node, byProviderId, spec.providerID) : [];
  if (nodes.length < 2) return nodes[0];
  throw new Error(
    `Nodes ${nodes.map(({ metadata }) => metadata.name).join(" and ")} share provider ID ${spec.providerID}`,
  );
}

export interface NodeWishes {
  /** Evicted pods should prefer other nodes. */
  outdated: boolean;
  /** The autoscaler must not pick this node: mid-rollout, the pool would lose another one. */
  shielded: boolean;
  interruptible: boolean;
}

const ledgers = {
  labels: "cluster.x-k8s.io/labels-from-machine",
  annotations: "cluster.x-k8s.io/annotations-from-machine",
  taints: "cluster.x-k8s.io/taints-from-machine",
};
export const scaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
export const shieldRecord = "rollwright.io/shielded";

const syncedLabel =
  /^(node-role\.kubernetes\.io|([^/]+\.)?node-restriction\.kubernetes\.io|([^/]+\.)?node\.cluster\.x-k8s\.io)(\/|$)/;
const syncedAnnotation = /^([^/]+\.)?node\.cluster\.x-k8s\.io(\/|$)/;

type Changes = Record<string, string | null>;

const listedIn = (node: Node, ledger: string): string[] =>
  node.metadata.annotations?.[ledger]?.split(",").filter(Boolean) ?? [];

/** The Machine's entries that belong on its Node, with null for those that an earlier sync put there and that have gone. */
function synced(machine: Machine, node: Node, part: "labels" | "annotations", pattern: RegExp): [Changes, string] {
  const changes: Changes = {};
  for (const key of listedIn(node, ledgers[part])) changes[key] = null;
  const keys = Object.keys(machine.metadata[part] ?? {}).filter((key) => pattern.test(key));
  for (const key of keys) changes[key] = machine.metadata[part]?.[key] ?? "";
  return [changes, keys.sort().join(",")];
}

const idOfTaint = ({ key, effect }: Taint): string => `${key}:${effect}`;

function taintsFor(machine: Machine, node: Node, outdated: boolean): [Taint[], string] {
  const firstSync = node.metadata.annotations?.[ledgers.taints] === undefined;
  const declared = machine.spec.taints ?? [];
  const wanted: Taint[] = declared
    .filter(({ propagation }) => propagation === "Always" || firstSync)
    .map(({ key, value, effect }) => ({ key, value, effect }));
  if (outdated) wanted.push({ key: taints.outdatedRevision, effect: "PreferNoSchedule" });
  const pending = new Map(wanted.map((taint) => [idOfTaint(taint), taint]));
  const stillDeclared = new Set(declared.map(idOfTaint));
  const dropped = listedIn(node, ledgers.taints).filter((id) => !stillDeclared.has(id));
  const kept = (node.spec?.taints ?? []).flatMap((taint) => {
    const replacement = pending.get(idOfTaint(taint));
    pending.delete(idOfTaint(taint));
    if (replacement) return [{ ...taint, value: replacement.value }];
    const ours = taint.key === taints.uninitialized || taint.key === taints.outdatedRevision;
    return ours || dropped.includes(idOfTaint(taint)) ? [] : [taint];
  });
  const always = declared.filter(({ propagation }) => propagation === "Always").map(idOfTaint);
  return [[...kept, ...pending.values()], always.sort().join(",")];
}

function shield(node: Node, shielded: boolean): Changes {
  const present = node.metadata.annotations ?? {};
  if (shielded) return present[scaleDownDisabled] === "true" ? {} : { [scaleDownDisabled]: "true", [shieldRecord]: "" };
  return present[shieldRecord] === undefined ? {} : { [scaleDownDisabled]: null, [shieldRecord]: null };
}

/** The merge patch that makes a Node reflect its Machine, in one write. */
export function nodePatch(machine: Machine, node: Node, wishes: NodeWishes): object {
  const { name, namespace } = machine.metadata;
  const owner = controllerOf(machine);
  const [labelChanges, labelLedger] = synced(machine, node, "labels", syncedLabel);
  const [annotationChanges, annotationLedger] = synced(machine, node, "annotations", syncedAnnotation);
  const [nodeTaints, taintLedger] = taintsFor(machine, node, wishes.outdated);
  const outOfService =
    isDeleting(machine) || withdrawalOf(machine) || isQuarantined(machine) || updateOf(machine)?.affectsAvailability;
  const release = cordonerOf(node) === "manager" && !outOfService ? null : undefined;
  return {
    metadata: {
      labels: {
        ...labelChanges,
        [labels.interruptible]: wishes.interruptible ? "" : undefined,
        [labels.quarantined]: isQuarantined(machine) ? "true" : null,
      },
      annotations: {
        ...annotationChanges,
        ...shield(node, wishes.shielded),
        "cluster.x-k8s.io/cluster-name": machine.spec.clusterName,
        "cluster.x-k8s.io/cluster-namespace": namespace,
        "cluster.x-k8s.io/machine": name,
        "cluster.x-k8s.io/owner-kind": owner?.kind,
        "cluster.x-k8s.io/owner-name": owner?.name,
        [ledgers.labels]: labelLedger,
        [ledgers.annotations]: annotationLedger,
        [ledgers.taints]: taintLedger,
        [annotations.cordonedBy]: release,
      },
    },
    spec: { taints: nodeTaints.length > 0 ? nodeTaints : null, unschedulable: release },
  };
}
