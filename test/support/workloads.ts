/** Small builders for a workload cluster's objects, all in the namespace `shop`. */

import { createHash } from "node:crypto";

export const hostname = "kubernetes.io/hostname";
export const zone = "topology.kubernetes.io/zone";

export const node = (
  name: string,
  { labels = {}, size = undefined as any, ready = "True", ...spec }: any = {},
): any => ({
  apiVersion: "v1",
  kind: "Node",
  metadata: { name, labels: { [hostname]: name, ...labels } },
  spec,
  status: { allocatable: size, conditions: [{ type: "Ready", status: ready }] },
});

export const nodes = (count: number, options = {}) => Array.from({ length: count }, (_, i) => node(`n${i}`, options));

export const asks = (requests: object) => ({ containers: [{ name: "app", image: "app", resources: { requests } }] });

export const selecting = (app: string) => ({ matchLabels: { app } });

export const apartOver = (topologyKey: string, app: string) => ({
  affinity: {
    podAntiAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey, labelSelector: selecting(app) }],
    },
  },
});

export const workload = (kind: string, name: string, replicas: number | undefined, podSpec = {}): any => ({
  apiVersion: kind === "Job" ? "batch/v1" : "apps/v1",
  kind,
  metadata: { name, namespace: "shop" },
  spec: {
    replicas,
    selector: selecting(name),
    template: { metadata: { labels: { app: name } }, spec: { ...asks({}), ...podSpec } },
  },
});

export const budget = (app: string, spec: object, name = app): any => ({
  apiVersion: "policy/v1",
  kind: "PodDisruptionBudget",
  metadata: { name, namespace: "shop" },
  spec: { selector: selecting(app), ...spec },
});

/** A pod as a dump shows it. `db-0` has the label `app: db`. */
export const pod = (
  name: string,
  nodeName: string | undefined,
  { owner = undefined as any, ready = true, phase = "Running", metadata = {}, ...spec }: any = {},
): any => ({
  apiVersion: "v1",
  kind: "Pod",
  metadata: {
    name,
    namespace: "shop",
    uid: `uid-${name}`,
    labels: { app: name.split("-")[0] },
    ownerReferences: owner && [
      {
        apiVersion: owner.apiVersion,
        kind: owner.kind,
        name: owner.metadata.name,
        uid: owner.metadata.uid ?? "owner",
        controller: true,
      },
    ],
    ...metadata,
  },
  spec: { ...asks({}), nodeName, ...spec },
  status: { phase, conditions: [{ type: "Ready", status: ready && phase === "Running" ? "True" : "False" }] },
});

/** The volume of the claim `data-<n>`. With `on`, only nodes that have one of its values can use it. */
export const volume = (n: number, on?: { key: string; values: string[] }, labels?: object): any => ({
  apiVersion: "v1",
  kind: "PersistentVolume",
  metadata: { name: `pv-${n}`, labels },
  spec: {
    claimRef: { namespace: "shop", name: `data-${n}` },
    nodeAffinity: on && { required: { nodeSelectorTerms: [{ matchExpressions: [{ ...on, operator: "In" }] }] } },
  },
});

/** A custom owner and its CRD. */
export function custom(kind: string, name: string, replicas: number | undefined, scalable: boolean): [any, any] {
  const plural = `${kind.toLowerCase()}s`;
  const version = {
    name: "v1",
    served: true,
    storage: true,
    schema: { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } },
    subresources: scalable
      ? { scale: { specReplicasPath: ".spec.replicas", statusReplicasPath: ".status.replicas" } }
      : undefined,
  };
  return [
    { apiVersion: "example.com/v1", kind, metadata: { name, namespace: "shop" }, spec: { replicas } },
    {
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: { name: `${plural}.example.com` },
      spec: { group: "example.com", scope: "Namespaced", names: { kind, plural }, versions: [version] },
    },
  ];
}

/** A small seeded generator, so that a failing case can be run again. */
export function chance(seed: number, stream = 0) {
  let state = createHash("sha256").update(`${seed}/${stream}`).digest().readUInt32BE();
  const below = (limit: number) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * limit);
  };
  return { below, pick: <T>(...choices: T[]) => choices[below(choices.length)]!, oneIn: (n: number) => below(n) === 0 };
}

export async function inParallel<T>(items: Iterable<T>, work: (item: T) => Promise<unknown>) {
  const queue = [...items].values();
  await Promise.all(
    Array.from({ length: 16 }, async () => {
      for (const item of queue) await work(item);
    }),
  );
}
