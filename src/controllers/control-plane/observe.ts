import { type Hold, isFalse, type Verdict, verdict, withConditions } from "../../api/conditions.ts";
import { k8s } from "../../api/kubernetes.ts";
import { isDeleting } from "../../api/object.ts";
import type { Machine } from "../../api/types.ts";
import type { Kube } from "../../kube/client.ts";
import { runsVersion } from "../../rollout/change.ts";
import { hasExternalEtcd, policyOf, rolloutOf } from "../../rollout/control-plane/policy.ts";
import type { Member, Step, View } from "../../rollout/control-plane/view.ts";
import { pendingVersion } from "../../rollout/preflight.ts";
import { closedWindow } from "../../rollout/windows.ts";
import { ownerRemediated, succeeded } from "../health-check/checks.ts";
import { inspectComponents } from "./components.ts";
import { inspectEtcd, memberVerdict } from "./etcd.ts";
import { componentsOf, healthConditions, systemNamespace } from "./keys.ts";
import { memberOf, type Plane } from "./plane.ts";
import { upToDateVerdict } from "./status.ts";
import { owedRepair } from "./steps.ts";
import { kubeadmConfigName } from "./workload.ts";

const exists = (object: unknown): boolean => object !== undefined;

/**
 * Whether the cluster exists, so that a new machine must join it and a deletion could harm it. A move or a
 * restore loses the status, so anything that only a running cluster could have left counts too.
 */
export function hasStarted(
  { controlPlane, cluster }: Plane,
  machines: readonly Machine[],
  workload: Kube | undefined,
): boolean {
  if (controlPlane.status?.initialization?.controlPlaneInitialized || machines.length > 1) return true;
  const [only] = machines;
  if (!only || cluster.controlPlaneInitialized) return cluster.controlPlaneInitialized;
  if (isDeleting(only) || (isFalse(only, succeeded) && isFalse(only, ownerRemediated))) return false;
  if (!workload) return only.status?.nodeRef !== undefined;
  const bootstrapped = only.spec.bootstrap.dataSecretName !== undefined;
  return bootstrapped && workload.select(k8s.ConfigMap, systemNamespace, kubeadmConfigName, exists);
}

function creationHold({ controlPlane, cluster, template, machines }: Plane, missing: string[]): Hold | undefined {
  const { version, machineTemplate } = controlPlane.spec;
  if (missing.length > 0) {
    return {
      reason: "CertificatesMissing",
      message: `No machine can be created without Secret ${missing.join(", ")}.`,
    };
  }
  if (!template) {
    const { kind, name } = machineTemplate.spec.infrastructureRef;
    return { reason: "TemplateMissing", message: `${kind} ${name} does not exist.` };
  }
  const pending = pendingVersion(version, cluster.target, cluster.step);
  // The topology waits for an upgrade that is under way, which therefore must not wait for the topology.
  const upgrading = machines.some(({ machine }) => !runsVersion(machine.spec.version ?? "", version));
  if (!pending || upgrading || machines.length === 0) return undefined;
  return { reason: "AwaitingTopology", message: `Waiting for the topology to hand over version ${pending}.` };
}

export interface Observation {
  view: View;
  /** The health conditions of each machine, in the order of `view.members`. */
  verdicts: Verdict[][];
}

/** Asks etcd afresh every time: no step is ever decided on an earlier answer. */
export async function observe(
  plane: Plane,
  workload: Kube | undefined,
  initialized: boolean,
  missingSecrets: string[],
): Promise<Observation> {
  const { ports, pass, controlPlane, cluster, namespace } = plane;
  const external = hasExternalEtcd(controlPlane);
  const seen = plane.machines.map((parts) => {
    const health = inspectComponents(workload, parts, componentsOf(external));
    return { ...health, machine: parts.machine, member: memberOf(plane, parts, health.trouble) };
  });
  const members = seen.map(({ member }) => member);
  const nodes = new Map(
    seen.flatMap(({ member, reachable }) =>
      member.node && member.deletion !== "released" ? [[member.node, reachable]] : [],
    ),
  );
  const etcd = external ? undefined : await inspectEtcd(ports.controlPlanes.etcd(pass, namespace, cluster.name), nodes);
  const view = {
    now: pass.now,
    policy: policyOf(controlPlane, ports.engine),
    initialized,
    reachable: workload !== undefined,
    members,
    etcd,
    failureDomains: cluster.failureDomains,
    repair: owedRepair(plane, members),
    creationHold: creationHold(plane, missingSecrets),
    closedWindow: closedWindow(rolloutOf(controlPlane, ports.engine).windows, pass.now),
  };
  const verdicts = seen.map(({ member, machine, verdicts }) => [
    ...(member.deletion
      ? healthConditions(external).map((type) => verdict(type, false, "Deleting", "Machine is deleting"))
      : [...verdicts, ...(etcd ? [memberVerdict(etcd, member)] : [])]),
    upToDateVerdict(machine, member),
  ]);
  return { view, verdicts };
}

function repairVerdicts({ failure, deletion }: Member, step: Step): Verdict[] {
  if (!failure) return [];
  if (deletion) return [verdict(ownerRemediated, false, "MachineDeleting", "Machine is deleting")];
  if (step.kind !== "hold") return [];
  const reason = step.reason.startsWith("Awaiting") ? "RemediationDeferred" : "CannotBeRemediated";
  return [verdict(ownerRemediated, false, reason, step.message)];
}

export async function reportOnMachines(
  { machines, kube, pass }: Plane,
  { view, verdicts }: Observation,
  step: Step,
): Promise<void> {
  for (const [i, parts] of machines.entries()) {
    const all = [...(verdicts[i] ?? []), ...repairVerdicts(view.members[i] as Member, step)];
    const { machine } = parts;
    parts.machine = await kube.setStatus(machine, {
      ...machine.status,
      conditions: withConditions(machine, all, pass.now),
    });
  }
}
