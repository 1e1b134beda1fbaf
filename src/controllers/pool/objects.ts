import { annotations, finalizers, labels } from "../../api/keys.ts";
import { kinds } from "../../api/kinds.ts";
import { withPrefix } from "../../api/kubernetes-version.ts";
import { labelValueFor } from "../../api/names.ts";
import { controllerReferenceTo } from "../../api/object.ts";
import type {
  LabelSelector,
  Machine,
  MachineDeployment,
  MachineSet,
  MachineSpec,
  TemplateMetadata,
} from "../../api/types.ts";
import { cloneReference } from "../machine/clones.ts";
import { controllerNamed } from "../machine/lineage.ts";

/** The objects that a pool is made of, as they are applied. Pure. */

export const managers = { deployment: "capi-machinedeployment", set: "capi-machineset" } as const;

/** The selector with what upstream's webhook would add to it. */
export function selectorOf({ kind, metadata, spec }: MachineDeployment | MachineSet): LabelSelector {
  const { matchLabels, matchExpressions } = spec.selector ?? {};
  const isEmpty = Object.keys(matchLabels ?? {}).length === 0 && !matchExpressions?.length;
  const own = isEmpty
    ? { [kind === "MachineSet" ? labels.setName : labels.deploymentName]: labelValueFor(metadata.name) }
    : {};
  return { matchLabels: { ...matchLabels, ...own, [labels.clusterName]: spec.clusterName }, matchExpressions };
}

const notCopied = new Set<string>([
  annotations.lastApplied,
  annotations.revision,
  annotations.desiredReplicas,
  annotations.maxReplicas,
  annotations.paused,
  annotations.conversionData,
]);

export interface SetState {
  name: string;
  hash: string;
  replicas: number;
  /** The template's fields that would need a rollout. They never change. */
  rolled: MachineSpec;
  annotations: Record<string, string | undefined>;
}

/** What reaches machines without a rollout. */
export const propagatedFieldsOf = ({ minReadySeconds, readinessGates, taints, deletion }: MachineSpec) => ({
  minReadySeconds,
  readinessGates,
  taints,
  deletion,
});

export function machineSetFor(deployment: MachineDeployment, state: SetState): MachineSet {
  const { metadata, spec } = deployment;
  const selector = selectorOf(deployment);
  const hashed = { [labels.templateHash]: state.hash };
  const templateLabels = {
    ...spec.template.metadata?.labels,
    ...selector.matchLabels,
    [labels.deploymentName]: labelValueFor(metadata.name),
    ...hashed,
  };
  const copied = Object.entries(metadata.annotations ?? {}).filter(([key]) => !notCopied.has(key));
  const own = Object.entries(state.annotations).filter((entry): entry is [string, string] => entry[1] !== undefined);
  const { version, failureDomain, bootstrap, infrastructureRef } = state.rolled;
  return {
    apiVersion: kinds.MachineSet.apiVersion,
    kind: "MachineSet",
    metadata: {
      name: state.name,
      namespace: metadata.namespace,
      labels: templateLabels,
      annotations: Object.fromEntries([...copied, ...own]),
      finalizers: [finalizers.machineSet],
      ownerReferences: [controllerReferenceTo(deployment)],
    },
    spec: {
      clusterName: spec.clusterName,
      replicas: state.replicas,
      selector: { ...selector, matchLabels: { ...selector.matchLabels, ...hashed } },
      deletion: spec.deletion,
      machineNaming: spec.machineNaming,
      template: {
        metadata: { labels: templateLabels, annotations: spec.template.metadata?.annotations },
        spec: {
          clusterName: spec.clusterName,
          version: withPrefix(version),
          failureDomain,
          bootstrap,
          infrastructureRef,
          ...propagatedFieldsOf(spec.template.spec),
        },
      },
    },
  };
}

/** The labels and annotations that a set gives its Machines and their providers' objects. */
export function inheritedFrom(set: MachineSet): TemplateMetadata {
  const deployment = controllerNamed(set, "MachineDeployment");
  return {
    labels: {
      ...set.spec.template.metadata?.labels,
      [labels.clusterName]: set.spec.clusterName,
      [labels.setName]: labelValueFor(set.metadata.name),
      ...(deployment && { [labels.deploymentName]: labelValueFor(deployment) }),
    },
    annotations: set.spec.template.metadata?.annotations,
  };
}

/** A set's Machine: a new one, or with `existing` one that keeps what it was created with. */
export function machineFor(set: MachineSet, name: string, existing?: MachineSpec): Machine {
  const template = set.spec.template.spec;
  const { configRef, dataSecretName } = template.bootstrap;
  const { version, failureDomain } = existing ?? template;
  return {
    apiVersion: kinds.Machine.apiVersion,
    kind: "Machine",
    metadata: {
      name,
      namespace: set.metadata.namespace,
      ...inheritedFrom(set),
      finalizers: [finalizers.machine],
      ownerReferences: [controllerReferenceTo(set)],
    },
    spec: {
      clusterName: set.spec.clusterName,
      version: withPrefix(version),
      // One that the provider chose stays the Machine controller's.
      failureDomain: template.failureDomain && failureDomain,
      bootstrap: existing
        ? {
            configRef: existing.bootstrap.configRef,
            dataSecretName: existing.bootstrap.configRef ? undefined : existing.bootstrap.dataSecretName,
          }
        : { configRef: configRef && cloneReference(configRef, name), dataSecretName },
      infrastructureRef: existing?.infrastructureRef ?? cloneReference(template.infrastructureRef, name),
      ...propagatedFieldsOf(template),
    },
  };
}
