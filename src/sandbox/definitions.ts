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

/** The sandbox's infrastructure provider. */
export const providerDefinitions = (): KubeObject[] =>
  ["Cluster", "Machine", "MachinePool"]
    .flatMap((role) => [`Sandbox${role}`, `Sandbox${role}Template`])
    .map((kind) =>
      definitionOf({
        group: "infrastructure.cluster.x-k8s.io",
        kind,
        versions: ["v1beta2"],
        labels: { "cluster.x-k8s.io/v1beta2": "v1beta2" },
      }),
    );
