import { afterAll, beforeAll, expect, test } from "vitest";
import { conditionOf } from "../../src/api/conditions.ts";
import { kinds } from "../../src/api/kinds.ts";
import { k8s } from "../../src/api/kubernetes.ts";
import { kindOf } from "../../src/api/object.ts";
import { installDefinitions } from "../../src/kube/live/definitions.ts";
import { core, object } from "../controllers/rig.ts";
import { kubeadmDocuments } from "../kubeadm/samples.ts";
import { testDefinition } from "../support/definitions.ts";
import { controlPlanePrograms, describeWith } from "../support/needs.ts";
import { eventually, startSandbox } from "../support/sandbox.ts";

describeWith(controlPlanePrograms, "in the sandbox", () => {
  let sandbox;
  const read = (like) => sandbox.api.get(kindOf(like), like.metadata.namespace, like.metadata.name);
  const holds = (like, type) =>
    eventually(async () => expect(conditionOf(await read(like), type)).toMatchObject({ status: "True" }));

  beforeAll(async () => {
    sandbox = await startSandbox();
    await sandbox.kubectl(["apply", "-f", "examples/sandbox/cluster.yaml"]);
  });
  afterAll(() => sandbox.close());

  test("a MachinePool gets its data, adopts its Node and is deleted without a trace", async () => {
    const { api } = sandbox;
    const apiGroup = "infrastructure.cluster.x-k8s.io";
    const labels = { "cluster.x-k8s.io/v1beta2": "v1" };
    await installDefinitions(api, [testDefinition("TestMachinePool", { group: apiGroup, labels })], "test");
    const group = await api.create(
      object(`${apiGroup}/v1`, "TestMachinePool", "batch", { spec: { providerIDList: ["test://a"] } }),
    );
    const config = await api.create(
      object(kinds.KubeadmConfig.apiVersion, "KubeadmConfig", "batch", { spec: { verbosity: 2 } }),
    );
    const spec = {
      clusterName: "demo",
      version: "v1.34.1",
      infrastructureRef: { apiGroup, kind: group.kind, name: "batch" },
      bootstrap: { configRef: { apiGroup: kinds.KubeadmConfig.group, kind: config.kind, name: "batch" } },
    };
    const pool = await api.create(
      core("MachinePool", "batch", { spec: { clusterName: "demo", replicas: 1, template: { spec } } }),
    );
    await holds(pool, "BootstrapConfigReady");
    const { token } = kubeadmDocuments(atob((await api.get(k8s.Secret, "default", "batch")).data.value))[0].discovery
      .bootstrapToken;
    expect(await api.get(k8s.Secret, "kube-system", `bootstrap-token-${token.slice(0, 6)}`)).toBeDefined();

    const status = { conditions: [{ type: "Ready", status: "True" }], nodeInfo: { kubeletVersion: "v1.34.1" } };
    const node = await api.create({
      apiVersion: "v1",
      kind: "Node",
      metadata: { name: "a" },
      spec: { providerID: "test://a" },
      status,
    });
    await api.patch(group, { status: { ready: true, replicas: 1 } }, "status");
    await holds(pool, "Available");
    await api.delete(pool);
    await eventually(async () =>
      expect((await Promise.all([pool, group, config, node].map(read))).filter(Boolean)).toEqual([]),
    );
  });

  test("a ClusterResourceSet applies a CRD with an object of it, and follows an edit", async () => {
    const { api } = sandbox;
    const widget = (spec) => object("example.com/v1", "Widget", "w", { spec }, { namespace: "widgets" });
    const namespace = { apiVersion: "v1", kind: "Namespace", metadata: { name: "widgets" } };
    const data = (spec) => ({ all: JSON.stringify([widget(spec), testDefinition("Widget"), namespace]) });
    const labels = { "cluster.x-k8s.io/cluster-name": "demo" };
    const source = await api.create(object("v1", "ConfigMap", "widgets", { data: data({ old: 1 }) }, { labels }));
    await sandbox.kubectl(["label", "cluster", "demo", "widgets=yes"]);
    const spec = {
      clusterSelector: { matchLabels: { widgets: "yes" } },
      strategy: "Reconcile",
      resources: [{ kind: "ConfigMap", name: "widgets" }],
    };
    const set = await api.create(
      object(kinds.ClusterResourceSet.apiVersion, "ClusterResourceSet", "widgets", { spec }),
    );
    await holds(set, "ResourcesApplied");
    await api.patch(source, { data: data({ new: 2 }) });
    await eventually(async () => expect((await read(widget({}))).spec).toEqual({ new: 2 }));
    await api.delete(set);
    await eventually(async () =>
      expect([await read(set), await api.list(kinds.ClusterResourceSetBinding)]).toEqual([undefined, []]),
    );
  });
});
