import { convertObject } from "../../api/conversion/index.ts";
import type { Difference } from "../../api/json.ts";
import { annotations } from "../../api/keys.ts";
import { kinds } from "../../api/kinds.ts";
import { withPrefix } from "../../api/kubernetes-version.ts";
import { hasAnnotation, type KubeObject } from "../../api/object.ts";
import type { KubeadmConfig, KubeadmConfigSpec, KubeadmControlPlane, Machine } from "../../api/types.ts";
import { day } from "../../kubeadm/pki.ts";
import type { Engine } from "../engine.ts";
import { configChanges } from "./config.ts";
import { rolloutOf } from "./policy.ts";
import type { Member } from "./view.ts";

/** Up to v1.11, upstream kept a joining machine's `clusterConfiguration` here instead of in its config. */
export const recordedConfiguration = "controlplane.cluster.x-k8s.io/kubeadm-cluster-configuration";

export interface MachineParts {
  machine: Machine;
  infrastructure: KubeObject | undefined;
  config: KubeadmConfig | undefined;
}

/** The spec that a machine was made with. A record that cannot be read is no reason to replace it. */
export function actualSpec(
  controlPlane: KubeadmControlPlane,
  machine: Machine,
  config: KubeadmConfig,
): KubeadmConfigSpec {
  const record = machine.metadata.annotations?.[recordedConfiguration];
  if (record === undefined) return config.spec ?? {};
  try {
    const { marshalVersion = "v1beta1", ...clusterConfiguration } = JSON.parse(record) ?? {};
    const apiVersion = `${kinds.KubeadmConfig.group}/${marshalVersion}`;
    const recorded = { apiVersion, kind: config.kind, metadata: { name: "" }, spec: { clusterConfiguration } };
    const { spec } = convertObject(recorded, kinds.KubeadmConfig.apiVersion) as KubeadmConfig;
    return { ...config.spec, clusterConfiguration: spec?.clusterConfiguration };
  } catch {
    return { ...config.spec, clusterConfiguration: controlPlane.spec.kubeadmConfigSpec?.clusterConfiguration };
  }
}

/** The template is judged by its name alone. A machine that does not say where it came from counts as current. */
export function templateChanges({ spec }: KubeadmControlPlane, infrastructure: KubeObject | undefined): Difference[] {
  const { [annotations.clonedFromName]: fromName, [annotations.clonedFromGroupKind]: fromKind } =
    infrastructure?.metadata.annotations ?? {};
  if (!fromName || !fromKind) return [];
  const { apiGroup, kind, name } = spec.machineTemplate.spec.infrastructureRef;
  const path = ["spec", "machineTemplate", "spec", "infrastructureRef"];
  return [
    { path: [...path, "kind"], from: fromKind, to: `${kind}.${apiGroup}` },
    { path: [...path, "name"], from: fromName, to: name },
  ].filter(({ from, to }) => from !== to);
}

/** How a machine differs from the spec, as paths in the control plane. The values may be secret. */
export function specChanges(
  controlPlane: KubeadmControlPlane,
  { machine, infrastructure, config }: MachineParts,
): Difference[] {
  const [from, to] = [withPrefix(machine.spec.version), withPrefix(controlPlane.spec.version)];
  return [
    ...(from === to ? [] : [{ path: ["spec", "version"], from, to }]),
    ...templateChanges(controlPlane, infrastructure),
    ...(config ? configChanges(controlPlane, actualSpec(controlPlane, machine, config), from ?? to) : []),
  ];
}

export interface Deadline {
  /** The field under `spec.rollout` that sets it. */
  field: string;
  value: unknown;
  at: number;
}

/** The times at which a machine becomes outdated with no change to the spec. */
export function deadlinesOf(controlPlane: KubeadmControlPlane, machine: Machine, engine: Engine): Deadline[] {
  const { after, before, maxAgeSeconds } = rolloutOf(controlPlane, engine);
  const createdAt = Date.parse(machine.metadata.creationTimestamp ?? "");
  const days = before?.certificatesExpiryDays;
  const renewAt = Date.parse(machine.status?.certificatesExpiryDate ?? "") - Number(days) * day;
  return [
    { field: "after", value: after, at: Date.parse(after ?? "") },
    { field: "before.certificatesExpiryDays", value: days, at: renewAt },
    { field: "maxAgeSeconds", value: maxAgeSeconds, at: createdAt + Number(maxAgeSeconds) * 1000 },
    // A machine that was born past its deadline would only be replaced by another like it, for ever.
  ].filter(({ at }) => at > createdAt);
}

export function changeOf(
  controlPlane: KubeadmControlPlane,
  parts: MachineParts,
  engine: Engine,
  now: number,
): Member["change"] {
  const passed = deadlinesOf(controlPlane, parts.machine, engine).filter(({ at }) => at <= now);
  const causes = [
    // Only paths are given for a kubeadm config, whose values may be secret.
    ...specChanges(controlPlane, parts).map(({ path, from, to }) =>
      path[1] === "kubeadmConfigSpec" ? path.join(".") : `${path.join(".")}: ${from ?? "unset"} -> ${to}`,
    ),
    ...passed.map(({ field, value }) => `spec.rollout.${field}: ${value}`),
  ];
  if (causes.length === 0) return undefined;
  const forced = passed.length > 0 || hasAnnotation(parts.machine, annotations.remediateMachine);
  return { cause: causes.slice(0, 10).join("; "), forced };
}
