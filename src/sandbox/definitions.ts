import type { KubeObject } from "../api/object.ts";

interface Shape {
  group: string;
  kind: string;
  /** The first is the one stored. */
  versions: string[];
  labels: Record<string, string>;
}

/** A CRD with a status subresource, for a kind that takes any fields. */
export function definitionOf({ group, kind, versions, labels }: Shape): KubeObject {
  const plural = `${kind.toLowerCase()}s`;
  const anything = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}`, labels },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind, plural },
      versions: versions.map((name, index) => ({
        name,
        served: true,
        storage: index === 0,
        subresources: { status: {} },
        schema: { openAPIV3Schema: { type: "object", properties: { spec: anything, status: anything } } },
      })),
    },
  };
}

const providerKinds = {
  infrastructure: ["SandboxCluster", "SandboxMachine"],
  bootstrap: ["SandboxConfig"],
  controlplane: ["SandboxControlPlane"],
};

export const isSandboxKind = ({ kind }: { kind: string }): boolean =>
  Object.values(providerKinds).flat().includes(kind);

/** The sandbox's provider: each of its kinds, and a template for each. */
export const providerDefinitions = (): KubeObject[] =>
  Object.entries(providerKinds).flatMap(([role, kinds]) =>
    [...kinds, ...kinds.map((kind) => `${kind}Template`)].map((kind) =>
      definitionOf({
        group: `${role}.cluster.x-k8s.io`,
        kind,
        versions: ["v1beta2"],
        labels: { "cluster.x-k8s.io/v1beta2": "v1beta2" },
      }),
    ),
  );
