/** The CustomResourceDefinitions, generated from the schemas. */

import { age, columns } from "./columns.ts";
import type { OpenApi } from "./conversion/move.ts";
import { descriptionOf } from "./descriptions.ts";
import { kinds } from "./kinds.ts";
import type { KubeObject } from "./object.ts";
import { currentSchema, olderSchema, schemaAt } from "./openapi.ts";
import type { KindName } from "./types.ts";
import { kindNames, olderVersionsOf } from "./versions.ts";

/** Where the API server finds the conversion webhook. */
export interface WebhookClientConfig {
  url?: string;
  service?: { namespace: string; name: string; path?: string; port?: number };
  /** Base64. */
  caBundle?: string;
}

const shortNames: Partial<Record<KindName, string[]>> = {
  Cluster: ["cl"],
  ClusterClass: ["cc"],
  Machine: ["ma"],
  MachineSet: ["ms"],
  MachineDeployment: ["md"],
  MachinePool: ["mp"],
  MachineHealthCheck: ["mhc", "mhcs"],
  KubeadmControlPlane: ["kcp"],
  ExtensionConfig: ["ext"],
};

function described(schema: OpenApi, path: string[], description = descriptionOf(path)): OpenApi {
  const { properties, items } = schema;
  const fields = Object.entries(properties ?? {}).map(([name, field]) => [
    name,
    // The API server lets no CRD say anything about an object's own metadata.
    path.length === 1 && name === "metadata" ? field : described(field, [...path, name]),
  ]);
  return {
    ...(description && { description }),
    ...schema,
    ...(properties && { properties: Object.fromEntries(fields) }),
    ...(items && { items: described(items, path, "") }),
  };
}

function subresourcesOf(schema: OpenApi): object {
  const has = (...path: string[]): boolean => schemaAt(schema, path) !== undefined;
  const scale = {
    specReplicasPath: ".spec.replicas",
    statusReplicasPath: ".status.replicas",
    ...(has("status", "selector") && { labelSelectorPath: ".status.selector" }),
  };
  return { ...(has("status") && { status: {} }), ...(has("spec", "replicas") && { scale }) };
}

function versionOf(kind: KindName, name: string): object {
  const storage = name === "v1beta2";
  const schema = storage ? described(currentSchema(kind), [kind]) : olderSchema(kind);
  return {
    name,
    served: true,
    storage,
    ...(!storage && { deprecated: true }),
    schema: { openAPIV3Schema: schema },
    subresources: subresourcesOf(schema),
    additionalPrinterColumns: storage ? columns[kind] : [age],
  };
}

function definitionOf(kind: KindName, conversion: WebhookClientConfig | undefined): KubeObject {
  const { group } = kinds[kind];
  const singular = kind.toLowerCase();
  const plural = `${singular}${singular.endsWith("s") ? "es" : "s"}`;
  const older = conversion ? olderVersionsOf(kind) : [];
  // The kubeadm kinds are providers, and these labels say which version meets which contract.
  const contracts = kind.startsWith("Kubeadm") ? [...older, "v1beta2"] : [];
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: {
      name: `${plural}.${group}`,
      labels: {
        "app.kubernetes.io/part-of": "rollwright",
        // `clusterctl move` finds kinds by this label.
        "clusterctl.cluster.x-k8s.io": "",
        ...Object.fromEntries(contracts.map((version) => [`cluster.x-k8s.io/${version}`, version])),
      },
    },
    spec: {
      group,
      scope: kind === "ExtensionConfig" ? "Cluster" : "Namespaced",
      names: {
        kind,
        listKind: `${kind}List`,
        singular,
        plural,
        categories: ["cluster-api"],
        ...(shortNames[kind] && { shortNames: shortNames[kind] }),
      },
      conversion: conversion
        ? { strategy: "Webhook", webhook: { clientConfig: conversion, conversionReviewVersions: ["v1"] } }
        : { strategy: "None" },
      versions: [...older, "v1beta2"].map((name) => versionOf(kind, name)),
    },
  };
}

/** Without a conversion webhook, only v1beta2 is served. */
export const crds = ({ conversion }: { conversion?: WebhookClientConfig } = {}): KubeObject[] =>
  kindNames.map((kind) => definitionOf(kind, conversion));
