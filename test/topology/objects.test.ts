import { expect, test } from "vitest";
import { controlPlaneOf, copyOf, healthCheckOf, workerOf } from "../../src/topology/objects.ts";
import { applyInline } from "../../src/topology/patches.ts";
import { describe } from "../../src/topology/provenance.ts";
import { variablesOf } from "../../src/topology/variables.ts";
import { edited, small } from "./fleet.ts";

/** The desired objects of the infrastructure, the control plane and the first worker, and that worker's check. */
function desired(edit, older = false): any {
  const objects = edited(edit, small);
  const [cluster, clusterClass] = ["Cluster", "ClusterClass"].map((kind) => objects.find((one) => one.kind === kind));
  const template = ({ kind }) => objects.find((one) => one.kind === kind);
  const variables = variablesOf(clusterClass);
  const { members, input, patches } = describe(cluster, clusterClass, { variables, template });
  const parts = input.parts.map((part) =>
    patches.reduce((next, patch) => applyInline(next, patch, variables, input), part),
  );
  const copies = members.map((member) =>
    Object.fromEntries(
      member.slots.map((slot) => [slot.field, copyOf(cluster, member, slot, parts.shift()!.template)]),
    ),
  );
  const unpatched = template(members[1].slots[0].source);
  return {
    infrastructure: copies[0].self,
    plane: controlPlaneOf(cluster, members[1], { copies: copies[1], unpatched, version: "v1.32.8", older }),
    worker: workerOf(cluster, members[2] as any, copies[2], "v1.32.8"),
    machine: (copies[2].infrastructure as any).spec.template.spec,
    check: healthCheckOf(cluster, members[2]),
  };
}

const web = (cluster) => cluster.spec.topology.workers.machineDeployments[0];
const workerClass = (clusterClass) => clusterClass.spec.workers.machineDeployments[0];
const operations = (clusterClass) => clusterClass.spec.patches[0].definitions[0].jsonPatches;

test("the Cluster's settings lie over the class's, field by field", () => {
  const { worker, machine, check } = desired(({ Cluster, ClusterClass }) => {
    Object.assign(workerClass(ClusterClass), {
      deletion: { order: "Oldest", nodeDrainTimeoutSeconds: 60 },
      naming: { template: "{{ .machineDeployment.topologyName }}" },
    });
    workerClass(ClusterClass).rollout.soakSeconds = 30;
    Object.assign(web(Cluster), {
      deletion: { nodeDrainTimeoutSeconds: 0 },
      rollout: { inPlace: { policy: "Never" } },
      healthCheck: { enabled: false },
      variables: { overrides: [{ name: "workerSize", value: "large" }] },
    });
  });
  expect(worker).toMatchObject({
    metadata: { name: "web" },
    spec: {
      deletion: { order: "Oldest" },
      rollout: { soakSeconds: 30, inPlace: { policy: "Never" }, strategy: { rollingUpdate: { maxSurge: "50%" } } },
      template: { spec: { deletion: { nodeDrainTimeoutSeconds: 0 } } },
    },
  });
  expect(machine.size).toBe("large");
  expect(check).toBeUndefined();
});

test("operations accumulate, and a template's output is YAML 1.1", () => {
  const at = (path) => `/spec/template/spec/${path}`;
  const { machine } = desired(({ ClusterClass }) =>
    operations(ClusterClass).push(
      { op: "add", path: at("list"), valueFrom: { template: "[yes, 010, '{{ .builtin.cluster.name }}']" } },
      { op: "add", path: at("list/-"), value: "{{ jinja }}" },
      { op: "add", path: at("list/0"), valueFrom: { variable: "builtin.machineDeployment.replicas" } },
      { op: "replace", path: at("size"), value: null },
      { op: "add", path: at("a~1b"), value: 1 },
      { op: "remove", path: at("image") },
    ),
  );
  expect(machine).toEqual({ list: [1, true, 8, "shop", "{{ jinja }}"], size: null, "a/b": 1 });
});

test.each([
  [{ op: "replace", path: "/spec/template/spec/absent", value: 1 }, 'no place for "absent"'],
  [{ op: "add", path: "/spec/template/spec/absent/deeper", value: 1 }, 'no place for "absent"'],
  [
    { op: "add", path: "/spec/template/spec/x", valueFrom: { variable: "workerSize[0]" } },
    "variable workerSize[0] is not set",
  ],
  [{ op: "add", path: "/spec/template/spec/x", valueFrom: { variable: "builtin.controlPlane.version" } }, "is not set"],
])("%j is refused", (operation, message) => {
  expect(() => desired(({ ClusterClass }) => operations(ClusterClass).push(operation))).toThrow(message);
});

test("no patch changes the control plane's version, size or machine template", () => {
  const { plane } = desired(({ ClusterClass: { spec } }) => {
    const machineTemplate = { metadata: { labels: { a: "b" } }, spec: { infrastructureRef: { name: "x" } } };
    const value = { version: "v9.9.9", replicas: 9, machineTemplate, remediation: { maxRetry: 2 } };
    const selector = { ...spec.controlPlane.templateRef, matchResources: { controlPlane: true } };
    spec.patches = [
      { name: "p", definitions: [{ selector, jsonPatches: [{ op: "add", path: "/spec/template/spec", value }] }] },
    ];
  });
  expect(plane.spec).toMatchObject({ version: "v1.32.8", replicas: 1, remediation: { maxRetry: 2 } });
  expect(plane.spec.machineTemplate.spec.infrastructureRef.name).toBe("shop-");
  expect(plane.spec.machineTemplate.metadata.labels).not.toHaveProperty("a");
});

test("a provider on the v1beta1 contract gets that shape, and keeps its endpoint", () => {
  const { plane, infrastructure } = desired(({ ClusterClass, SandboxClusterTemplate }) => {
    ClusterClass.spec.controlPlane.deletion = { nodeDrainTimeoutSeconds: 3660, nodeDeletionTimeoutSeconds: 0 };
    SandboxClusterTemplate.spec.template.spec = { controlPlaneEndpoint: { host: "", port: 0 } };
  }, true);
  expect(plane.spec.machineTemplate).toMatchObject({
    nodeDrainTimeout: "1h1m0s",
    nodeDeletionTimeout: "0s",
    infrastructureRef: { apiVersion: "infrastructure.cluster.x-k8s.io/v1beta2", namespace: "default" },
  });
  expect(infrastructure.spec).toEqual({});
});
