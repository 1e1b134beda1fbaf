/** What patches work on: each template to be copied, with the variables that apply to it. */
import type { JsonObject } from "../api/json.ts";
import { annotations } from "../api/keys.ts";
import { kinds } from "../api/kinds.ts";
import { withPrefix } from "../api/kubernetes-version.ts";
import type { KubeObject } from "../api/object.ts";
import type { TemplateMetadata, TemplateReference } from "../api/types.ts";
import { topologyAnnotations } from "./keys.ts";
import { isWorker, labelsOf, type ManagedCluster, type Member, type Role, type Slot } from "./members.ts";
import { checkedValues, clusterValues, type DefinedVariable, type Variable, variablesBudget } from "./variables.ts";

export interface Scope {
  variables: Variable[];
  builtin: JsonObject;
}

export interface Part extends Scope {
  role: Role;
  className: string | undefined;
  template: KubeObject;
}

/** Everything that the patched templates depend on, beside the patches. Parts are in the order of their slots. */
export interface PatchInput extends Scope {
  parts: Part[];
}

export const workerKinds = { machineDeployment: kinds.MachineDeployment, machinePool: kinds.MachinePool };

function without(map: Record<string, string> | undefined, ...keys: string[]): Record<string, string> | undefined {
  const kept = Object.entries(map ?? {}).filter(([key]) => !keys.includes(key));
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}

export const withoutRecords = (map: Record<string, string> | undefined): Record<string, string> | undefined =>
  without(map, annotations.lastApplied, annotations.conversionData);

/** The labels and annotations of a member and of its machines. */
export function metadataOf(cluster: ManagedCluster, member: Member): TemplateMetadata {
  const [base, own] = [member.defaults.metadata, member.settings.metadata];
  const { deferUpgrade, holdSequence } = topologyAnnotations;
  return {
    labels: { ...base?.labels, ...own?.labels, ...labelsOf(cluster, member) },
    annotations: without({ ...base?.annotations, ...own?.annotations }, deferUpgrade, holdSequence),
  };
}

export const classKeyOf = ({ metadata, spec }: ManagedCluster): { namespace: string | undefined; name: string } => ({
  namespace: spec.topology.classRef.namespace ?? metadata.namespace,
  name: spec.topology.classRef.name,
});

function clusterBuiltin(cluster: ManagedCluster, infrastructure: Member): JsonObject {
  const { name, namespace, uid, labels, annotations } = cluster.metadata;
  const { serviceDomain, services, pods } = cluster.spec.clusterNetwork ?? {};
  const network = { serviceDomain, services: services?.cidrBlocks, pods: pods?.cidrBlocks };
  const classRef = classKeyOf(cluster);
  const version = withPrefix(cluster.spec.topology.version);
  return {
    name,
    namespace,
    uid,
    metadata: { labels: { ...labels, ...labelsOf(cluster, infrastructure) }, annotations: withoutRecords(annotations) },
    topology: { version, classRef, class: classRef.name, classNamespace: classRef.namespace },
    network: Object.values(network).some(Boolean) ? network : undefined,
  };
}

function memberBuiltin(cluster: ManagedCluster, member: Member, version: string | undefined): JsonObject {
  const { role, name, settings, slots } = member;
  if (role === "infrastructureCluster") return {};
  const named = (field: Slot["field"]) => slots.filter((slot) => slot.field === field).map(({ name }) => ({ name }))[0];
  const [infrastructureRef, configRef] = [named("infrastructure"), named("bootstrap")];
  const own = isWorker(member)
    ? { class: settings.class, topologyName: settings.name, infrastructureRef, bootstrap: configRef && { configRef } }
    : { machineTemplate: infrastructureRef && { infrastructureRef } };
  return { [role]: { name, version, replicas: settings.replicas, metadata: metadataOf(cluster, member), ...own } };
}

export interface Blueprint {
  variables: DefinedVariable[];
  template(reference: TemplateReference): KubeObject;
}

/**
 * Throws if a variable is invalid. Otherwise gives the input for any choice of versions: a member's is that of
 * its present step, not the final one.
 */
export function patchInputOf(cluster: ManagedCluster, blueprint: Blueprint, members: Member[]) {
  const budget = variablesBudget();
  const variables = clusterValues(cluster.spec.topology.variables ?? [], blueprint.variables, budget);
  const overrides = members.map(({ settings, path }) =>
    checkedValues(settings.variables?.overrides ?? [], blueprint.variables, `${path}.variables.overrides`, budget),
  );
  return (versionOf: (member: Member) => string | undefined): PatchInput => {
    const parts = members.flatMap((member, at) => {
      const { role, settings, slots } = member;
      const scope = { variables: overrides[at] ?? [], builtin: memberBuiltin(cluster, member, versionOf(member)) };
      return slots.map(({ source }) => ({
        role,
        className: settings.class,
        template: blueprint.template(source),
        ...scope,
      }));
    });
    return { variables, builtin: { cluster: clusterBuiltin(cluster, members[0] as Member) }, parts };
  };
}
