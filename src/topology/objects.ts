/** The objects that a topology applies, in the shapes that upstream gives them. */

import { durationOf } from "../api/duration.ts";
import { mergePatch, valueAt, withoutEmpty } from "../api/json.ts";
import { annotations, labels } from "../api/keys.ts";
import { kinds } from "../api/kinds.ts";
import { groupOf, type KubeObject, kindOf, ownerReferenceTo } from "../api/object.ts";
import type { TemplateMetadata } from "../api/types.ts";
import { Fault } from "./fault.ts";
import { topologyLabels } from "./keys.ts";
import {
  isWorker,
  labelsOf,
  type ManagedCluster,
  type Member,
  objectKindOf,
  referenceTo,
  type Slot,
  type WorkerRole,
} from "./members.ts";
import { metadataOf, withoutRecords, workerKinds } from "./parts.ts";

/** A member's copies of templates, by what each is for. */
export type Copies = Partial<Record<Slot["field"], KubeObject>>;

/** A provider's Go types write an unset endpoint as zeros, which would overwrite the real one. */
function withoutBlankEndpoint(spec: unknown): unknown {
  const blank = (field: string, zero: unknown) =>
    valueAt(spec, "controlPlaneEndpoint", field) === zero ? null : undefined;
  const [host, port] = [blank("host", ""), blank("port", 0)];
  if (host === undefined && port === undefined) return spec;
  return mergePatch(spec, { controlPlaneEndpoint: host === null && port === null ? null : { host, port } });
}

/** The cluster's own copy of a patched template: another template, or the object that it describes. */
export function copyOf(cluster: ManagedCluster, member: Member, slot: Slot, template: KubeObject): KubeObject {
  const { source, rotates } = slot;
  const inherited = (rotates ? template.metadata : valueAt(template.spec, "template", "metadata")) as
    | TemplateMetadata
    | undefined;
  const own = slot.field === "self" ? metadataOf(cluster, member) : { labels: labelsOf(cluster, member) };
  return {
    apiVersion: template.apiVersion,
    kind: rotates ? source.kind : objectKindOf(source),
    metadata: {
      name: slot.name,
      namespace: cluster.metadata.namespace,
      labels: { ...inherited?.labels, ...own.labels },
      annotations: {
        ...withoutRecords(inherited?.annotations),
        ...own.annotations,
        [annotations.clonedFromName]: source.name,
        [annotations.clonedFromGroupKind]: `${source.kind}.${groupOf(source.apiVersion)}`,
      },
      ownerReferences: slot.field === "self" ? undefined : [ownerReferenceTo(cluster)],
    },
    spec: rotates ? template.spec : withoutBlankEndpoint(valueAt(template.spec, "template", "spec") ?? {}),
  };
}

/** What the class says of a member's machines, unless the Cluster says otherwise. */
function machineSettingsOf({ settings, defaults }: Member) {
  const { order, ...deletion } = { ...defaults.deletion, ...settings.deletion };
  const { readinessGates, taints, minReadySeconds, failureDomain, failureDomains } = { ...defaults, ...settings };
  return { order, deletion, readinessGates, taints, minReadySeconds, failureDomain, failureDomains };
}

/** Seconds as Go writes a duration. */
const duration = (seconds: number | undefined): string | undefined =>
  seconds === undefined ? undefined : durationOf(seconds);

export interface ControlPlaneInput {
  copies: Copies;
  /** Its template before any patch. */
  unpatched: KubeObject;
  version: string;
  /** Whether it implements the v1beta1 contract. */
  older: boolean;
}

/** The control plane's copy, under the fields that belong to the topology and that no patch can change. */
export function controlPlaneOf(cluster: ManagedCluster, member: Member, input: ControlPlaneInput): KubeObject {
  const { copies, unpatched, version, older } = input;
  const self = copies.self as KubeObject;
  const { after, ...ours } = { ...member.defaults.rollout, ...member.settings.rollout };
  if (withoutEmpty(ours) && kindOf(self) !== kinds.KubeadmControlPlane) {
    throw new Fault("InvalidTopology", `${member.path}.rollout: only \`after\` applies to a ${self.kind}`);
  }
  const { deletion, readinessGates, taints } = machineSettingsOf(member);
  const template = copies.infrastructure;
  const reference = template && referenceTo(template);
  const machine = older
    ? {
        readinessGates,
        taints,
        infrastructureRef: template && {
          apiVersion: template.apiVersion,
          kind: template.kind,
          name: template.metadata.name,
          namespace: cluster.metadata.namespace,
        },
        nodeDrainTimeout: duration(deletion.nodeDrainTimeoutSeconds),
        nodeVolumeDetachTimeout: duration(deletion.nodeVolumeDetachTimeoutSeconds),
        nodeDeletionTimeout: duration(deletion.nodeDeletionTimeoutSeconds),
      }
    : { spec: { readinessGates, taints, infrastructureRef: reference, deletion } };
  const original = valueAt(unpatched.spec, "template", "spec");
  const machineTemplate = mergePatch(protectedIn(valueAt(original, "machineTemplate")), {
    metadata: template && metadataOf(cluster, member),
    ...machine,
  });
  const owned = {
    version,
    replicas: member.settings.replicas ?? valueAt(original, "replicas"),
    rollout: withoutEmpty({ after: after ?? valueAt(original, "rollout", "after"), ...ours }),
    machineTemplate: withoutEmpty(machineTemplate),
  };
  const patched = template ? mergePatch(self.spec, { machineTemplate: { metadata: null } }) : self.spec;
  return { ...self, spec: mergePatch(patched, owned) };
}

const contractField = /^(metadata|spec|deletion|readinessGates|taints|node\w+Timeout(Seconds)?)$/;

/** The contract's fields in a control plane's `machineTemplate`. */
const protectedIn = (machineTemplate: unknown): unknown =>
  Object.fromEntries(
    Object.entries(machineTemplate ?? {})
      .filter(([field]) => contractField.test(field))
      .map(([field, value]) => [field, field === "spec" ? protectedIn(value) : value]),
  );

export function workerOf(
  cluster: ManagedCluster,
  member: Member & { role: WorkerRole },
  copies: Copies,
  version: string,
): KubeObject {
  const { role, name, settings, defaults } = member;
  const { order, failureDomain, failureDomains, ...machine } = machineSettingsOf(member);
  const clusterName = cluster.metadata.name;
  const metadata = metadataOf(cluster, member);
  const spec = {
    ...machine,
    clusterName,
    version,
    failureDomain,
    bootstrap: copies.bootstrap ? { configRef: referenceTo(copies.bootstrap) } : { dataSecretName: "" },
    infrastructureRef: referenceTo(copies.infrastructure as KubeObject),
  };
  // As upstream has it, a Cluster that sets `after` also gives up the class's strategy.
  const { strategy } =
    settings.rollout?.after || settings.rollout?.strategy ? settings.rollout : (defaults.rollout ?? {});
  const maxInFlight = settings.healthCheck?.remediation?.maxInFlight ?? defaults.healthCheck?.remediation?.maxInFlight;
  const own =
    role === "machinePool"
      ? { failureDomains }
      : {
          selector: { matchLabels: labelsOf(cluster, member) },
          rollout: { ...defaults.rollout, ...settings.rollout, strategy },
          deletion: { order },
          remediation: { maxInFlight },
        };
  return {
    apiVersion: workerKinds[role].apiVersion,
    kind: workerKinds[role].kind,
    metadata: { name, namespace: cluster.metadata.namespace, ...metadata },
    spec: withoutEmpty({ clusterName, replicas: settings.replicas, template: { metadata, spec }, ...own }),
  };
}

/** The member's MachineHealthCheck, if it has one. The Cluster's checks replace the class's as a whole. */
export function healthCheckOf(cluster: ManagedCluster, member: Member): KubeObject | undefined {
  const { settings, defaults, slots, name } = member;
  const chosen = [settings.healthCheck, defaults.healthCheck].find(
    (one) => withoutEmpty(one?.checks) || withoutEmpty(one?.remediation),
  );
  const hasMachines = slots.some(({ field }) => field === "infrastructure");
  if (!chosen || !hasMachines || settings.healthCheck?.enabled === false) return undefined;
  const { triggerIf, templateRef } = chosen.remediation ?? {};
  const owned = { [topologyLabels.owned]: "" };
  const machines = isWorker(member) ? { [topologyLabels[member.role]]: settings.name } : { [labels.controlPlane]: "" };
  return {
    apiVersion: kinds.MachineHealthCheck.apiVersion,
    kind: kinds.MachineHealthCheck.kind,
    metadata: {
      name,
      namespace: cluster.metadata.namespace,
      labels: { ...owned, [labels.clusterName]: cluster.metadata.name },
      ownerReferences: [ownerReferenceTo(cluster)],
    },
    spec: withoutEmpty({
      clusterName: cluster.metadata.name,
      selector: { matchLabels: { ...owned, ...machines } },
      checks: { nodeStartupTimeoutSeconds: 600, ...chosen.checks },
      remediation: { triggerIf, templateRef },
    }),
  };
}
