import { conditionOf } from "../../api/conditions.ts";
import { labels } from "../../api/keys.ts";
import { kinds } from "../../api/kinds.ts";
import { withPrefix } from "../../api/kubernetes-version.ts";
import { labelValueFor } from "../../api/names.ts";
import { controllerReferenceTo, hasAnnotation, isDeleting } from "../../api/object.ts";
import type { KubeadmConfig, Machine, MachineSpec, TemplateMetadata } from "../../api/types.ts";
import { type MachineParts, recordedConfiguration } from "../../rollout/control-plane/change.ts";
import { configSpecFor, type Role } from "../../rollout/control-plane/config.ts";
import { hasExternalEtcd } from "../../rollout/control-plane/policy.ts";
import { generateName } from "../../template/index.ts";
import { kindOfRef } from "../contract.ts";
import { cloneOf, cloneReference, syncMetadata } from "../machine/clones.ts";
import { adopt } from "../owners.ts";
import { cleanupHook, fieldManager, healthConditions, repairFor, repairInProgress } from "./keys.ts";
import { type Plane, partsOf } from "./plane.ts";

/** What a control plane passes on to its machines and their clones, with no rollout. */
export function inheritedMetadata({ controlPlane, cluster }: Plane): TemplateMetadata {
  const { metadata } = controlPlane.spec.machineTemplate;
  return {
    labels: {
      ...metadata?.labels,
      [labels.clusterName]: cluster.name,
      [labels.controlPlane]: "",
      [labels.controlPlaneName]: labelValueFor(controlPlane.metadata.name),
    },
    annotations: metadata?.annotations,
  };
}

type Identity = Pick<MachineSpec, "version" | "failureDomain" | "bootstrap" | "infrastructureRef">;

function machineWith(
  plane: Plane,
  name: string,
  identity: Identity,
  marks: Record<string, string>,
  existing?: Machine,
): Machine {
  const { controlPlane, cluster, namespace } = plane;
  const { deletion, taints, readinessGates = [] } = controlPlane.spec.machineTemplate.spec;
  // A gate that came before its condition would make a running machine unready for a moment.
  const applies = (type: string): boolean =>
    !existing ||
    !!conditionOf(existing, type) ||
    !!existing.spec.readinessGates?.some(({ conditionType }) => conditionType === type);
  const required = healthConditions(hasExternalEtcd(controlPlane)).filter(applies);
  const gates = [
    ...required.map((conditionType) => ({ conditionType })),
    ...readinessGates.filter(({ conditionType }) => !required.includes(conditionType)),
  ];
  const inherited = inheritedMetadata(plane);
  return {
    apiVersion: kinds.Machine.apiVersion,
    kind: kinds.Machine.kind,
    metadata: {
      name,
      namespace,
      uid: existing?.metadata.uid,
      labels: inherited.labels,
      annotations: { ...inherited.annotations, ...marks },
      ownerReferences: [controllerReferenceTo(controlPlane)],
    },
    spec: {
      ...identity,
      clusterName: cluster.name,
      deletion,
      taints,
      readinessGates: gates.length > 0 ? gates : undefined,
    },
  };
}

/** An existing Machine as it is to be applied. Its UID keeps the apply from bringing back one that has just gone. */
export function desiredMachine(plane: Plane, machine: Machine, version = machine.spec.version): Machine {
  const { failureDomain, bootstrap, infrastructureRef } = machine.spec;
  const kept = Object.entries(machine.metadata.annotations ?? {}).filter(([key]) =>
    [repairFor, recordedConfiguration].includes(key),
  );
  const hooked = !isDeleting(machine) || hasAnnotation(machine, cleanupHook);
  const marks = Object.fromEntries(hooked ? [...kept, [cleanupHook, ""]] : kept);
  // `dataSecretName` is the Machine controller's, unless there is no config to take it from.
  const source = bootstrap.configRef ? { configRef: bootstrap.configRef } : bootstrap;
  return machineWith(
    plane,
    machine.metadata.name,
    { version, failureDomain, bootstrap: source, infrastructureRef },
    marks,
    machine,
  );
}

export function configFor(plane: Plane, machine: Machine, role: Role): KubeadmConfig {
  const name = machine.spec.bootstrap.configRef?.name ?? machine.metadata.name;
  const ownerReferences = [controllerReferenceTo(machine)];
  return {
    apiVersion: kinds.KubeadmConfig.apiVersion,
    kind: kinds.KubeadmConfig.kind,
    metadata: { name, namespace: plane.namespace, ...inheritedMetadata(plane), ownerReferences },
    spec: configSpecFor(plane.controlPlane, role, machine.spec.version),
  };
}

/** Makes the clones that a new machine lacks. One that was deleted after it had done its work stays deleted. */
async function completeMachine(plane: Plane, parts: MachineParts, role: Role): Promise<void> {
  const { kube, template, controlPlane } = plane;
  const { machine } = parts;
  const { bootstrap, infrastructureRef, providerID } = machine.spec;
  if (isDeleting(machine) || providerID) return;
  const needsConfig = bootstrap.configRef?.kind === kinds.KubeadmConfig.kind && bootstrap.dataSecretName === undefined;
  if (!parts.config && needsConfig) parts.config = await kube.apply(configFor(plane, machine, role), fieldManager);
  const cloned = cloneReference(controlPlane.spec.machineTemplate.spec.infrastructureRef, infrastructureRef.name);
  if (!parts.infrastructure && template && kindOfRef(cloned) === kindOfRef(infrastructureRef)) {
    const clone = cloneOf(template, machine, inheritedMetadata(plane), cloned.name);
    parts.infrastructure = await kube.apply(clone, fieldManager);
  }
}

export async function createMachine(plane: Plane, failureDomain: string | undefined, role: Role): Promise<void> {
  const { controlPlane, cluster, kube, ports } = plane;
  const { machineNaming, machineTemplate, version } = controlPlane.spec;
  const name = generateName(
    machineNaming?.template || "{{ .kubeadmControlPlane.name }}-{{ .random }}",
    { cluster: { name: cluster.name }, kubeadmControlPlane: { name: controlPlane.metadata.name } },
    ports.random,
  );
  // Applying under a name that is taken would rewrite that machine.
  if (kube.get(kinds.Machine, plane.namespace, name)) throw new Error(`A Machine named ${name} already exists.`);
  const identity = {
    version: withPrefix(version),
    failureDomain,
    bootstrap: { configRef: { apiGroup: kinds.KubeadmConfig.group, kind: kinds.KubeadmConfig.kind, name } },
    infrastructureRef: cloneReference(machineTemplate.spec.infrastructureRef, name),
  };
  const repair = controlPlane.metadata.annotations?.[repairInProgress];
  const marks = { [cleanupHook]: "", ...(repair ? { [repairFor]: repair } : {}) };
  const machine = await kube.apply(machineWith(plane, name, identity, marks), fieldManager);
  ports.event(controlPlane, "Normal", "SuccessfulCreate", `Created Machine ${name}`);
  await completeMachine(plane, { machine, infrastructure: undefined, config: undefined }, role);
}

/** Adopts a machine if need be, finishes creating it, and passes on what changes without a rollout. */
export async function syncMachine(plane: Plane, stored: Machine, role: Role): Promise<MachineParts> {
  const { kube, controlPlane, cluster, template } = plane;
  const owned = await adopt(kube, stored, controllerReferenceTo(controlPlane), cluster.name);
  const parts = partsOf(kube, await kube.apply(desiredMachine(plane, owned), fieldManager));
  await completeMachine(plane, parts, role);
  if (isDeleting(parts.machine)) return parts;
  const inherited = inheritedMetadata(plane);
  if (parts.infrastructure) await syncMetadata(kube, parts.infrastructure, inherited, fieldManager, template);
  if (parts.config) await syncMetadata(kube, parts.config, inherited, fieldManager);
  return partsOf(kube, parts.machine);
}
