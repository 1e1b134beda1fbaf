import { conditionOf, isFalse, isTrue } from "../../api/conditions.ts";
import { annotations } from "../../api/keys.ts";
import { kinds } from "../../api/kinds.ts";
import { minorsBetween } from "../../api/kubernetes-version.ts";
import { byName, hasAnnotation, isDeleting, type KubeObject } from "../../api/object.ts";
import type { Cluster, KubeadmControlPlane, Machine } from "../../api/types.ts";
import type { Kube } from "../../kube/client.ts";
import { clusterKeyOf } from "../../kube/indexes.ts";
import type { Pass } from "../../kube/manager.ts";
import { membersBy } from "../../kube/store.ts";
import { addressOf } from "../../kubeadm/kubeconfig.ts";
import { changeOf, type MachineParts } from "../../rollout/control-plane/change.ts";
import { parseRepair } from "../../rollout/control-plane/repair.ts";
import type { Member } from "../../rollout/control-plane/view.ts";
import { deletionHooksOf, isMarkedForDeletion, pendingHooksOf, updateFailed, updateOf } from "../../rollout/marks.ts";
import { isControlPlaneMachine } from "../cluster/census.ts";
import { clusterFacts } from "../cluster/facts.ts";
import { kindOfRef, referenced } from "../contract.ts";
import { ownerRemediated, succeeded } from "../health-check/checks.ts";
import type { Ports } from "../ports.ts";
import { upgradeFacts } from "../preflight.ts";
import { cleanupHook, repairFor } from "./keys.ts";

export function hostFacts(cluster: Cluster | undefined) {
  const facts = clusterFacts(cluster);
  if (!cluster || !facts) return undefined;
  const domains = cluster.status?.failureDomains?.filter(({ controlPlane }) => controlPlane) ?? [];
  return {
    ...facts,
    ...upgradeFacts(cluster),
    name: cluster.metadata.name,
    address: addressOf(cluster.spec?.controlPlaneEndpoint),
    failureDomains: domains.map(({ name }) => name),
  };
}

/** What one pass over a control plane works with. */
export interface Plane {
  ports: Ports;
  pass: Pass;
  kube: Kube;
  namespace: string;
  /** Replaced after each write to it. */
  controlPlane: KubeadmControlPlane;
  cluster: NonNullable<ReturnType<typeof hostFacts>>;
  /** Oldest first. Each is kept current with this pass's writes. */
  machines: MachineParts[];
  template: KubeObject | undefined;
}

const controlPlaneMachines = membersBy<Machine>((machine) =>
  isControlPlaneMachine(machine) ? clusterKeyOf(machine) : undefined,
);

const createdAt = ({ metadata }: Machine): number => Date.parse(metadata.creationTimestamp ?? "") || 0;

/** A cluster's control-plane machines, oldest first, whoever owns them. */
export const machinesIn = (kube: Kube, clusterKey: string): Machine[] =>
  kube
    .list(kinds.Machine, controlPlaneMachines, clusterKey)
    .sort((a, b) => createdAt(a) - createdAt(b) || byName(a, b));

export function partsOf(kube: Kube, machine: Machine): MachineParts {
  const { infrastructureRef, bootstrap } = machine.spec;
  const ref = bootstrap.configRef;
  const isKubeadm = ref !== undefined && kindOfRef(ref) === kinds.KubeadmConfig;
  return {
    machine,
    infrastructure: referenced(kube, machine, infrastructureRef),
    config: isKubeadm ? kube.get(kinds.KubeadmConfig, machine.metadata.namespace, ref.name) : undefined,
  };
}

function deletionOf(machine: Machine): Member["deletion"] {
  if (!isDeleting(machine)) return undefined;
  if (!hasAnnotation(machine, cleanupHook)) return "released";
  if (conditionOf(machine, "Deleting")?.reason !== "WaitingForPreTerminateHook") return "draining";
  // From 1.31 the kubelet stops working with its etcd member, and other hooks may need it.
  const goesLast = !machine.spec.version || minorsBetween("1.31", machine.spec.version) >= 0;
  return goesLast && deletionHooksOf(machine, annotations.preTerminateHookPrefix).length > 1 ? "draining" : "held";
}

function updateStateOf(machine: Machine): Member["update"] {
  if (!updateOf(machine)) return undefined;
  if (!pendingHooksOf(machine).includes("UpdateMachine")) return "starting";
  return conditionOf(machine, "Updating")?.reason === updateFailed ? "failed" : "running";
}

export function memberOf(
  { controlPlane, ports, pass }: Plane,
  parts: MachineParts,
  trouble: string | undefined,
): Member {
  const { machine } = parts;
  const condemned = isFalse(machine, succeeded) && isFalse(machine, ownerRemediated);
  const { lastTransitionTime = "", message } = conditionOf(machine, succeeded) ?? {};
  const failure = {
    since: Date.parse(lastTransitionTime),
    cause: message || "it failed a health check",
    requested: hasAnnotation(machine, annotations.remediateMachine),
  };
  return {
    name: machine.metadata.name,
    version: machine.spec.version,
    failureDomain: machine.spec.failureDomain,
    node: machine.status?.nodeRef?.name,
    available: isTrue(machine, "Available") && !isDeleting(machine),
    trouble,
    change: changeOf(controlPlane, parts, ports.engine, pass.now),
    marked: isMarkedForDeletion(machine),
    failure: condemned ? failure : undefined,
    replaces: parseRepair(machine.metadata.annotations?.[repairFor]),
    update: updateStateOf(machine),
    deletion: deletionOf(machine),
  };
}
