import { expect, test } from "vitest";
import { kinds } from "../../src/api/kinds.ts";
import { k8s } from "../../src/api/kubernetes.ts";
import { machineController } from "../../src/controllers/machine/machine.ts";
import { machinePoolController } from "../../src/controllers/machine-pool/index.ts";
import { engines } from "../../src/rollout/engine.ts";
import { core, object, Rig, runningCluster } from "./rig.ts";

const infrastructure = "infrastructure.cluster.x-k8s.io";
const uninitialized = { key: "node.cluster.x-k8s.io/uninitialized", effect: "NoSchedule" };

async function setUp(spec = {}) {
  const rig = new Rig((ports) => [
    machinePoolController(ports),
    machineController({ ...ports, engine: engines.rollwright }),
  ]);
  const cluster = rig.api.put(runningCluster());
  const infrastructureRef = { apiGroup: infrastructure, kind: "TestMachinePool", name: "batch" };
  const template = {
    metadata: { labels: { team: "data" } },
    spec: { clusterName: "shop", version: "v1.34.1", infrastructureRef, ...spec },
  };
  const pool = rig.api.put(core("MachinePool", "batch", { spec: { clusterName: "shop", replicas: 2, template } }));
  const group = rig.api.put(object(`${infrastructure}/v1beta2`, "TestMachinePool", "batch", { spec: {} }));
  await rig.run();
  const boot = (name, kubeletVersion = "v1.34.1", providerID = `test://${name}`) => {
    const conditions = [{ type: "Ready", status: "True", lastTransitionTime: new Date(rig.clock.now()).toISOString() }];
    const node = {
      spec: { providerID, taints: [uninitialized] },
      status: { conditions, nodeInfo: { kubeletVersion } },
    };
    rig.workload.put({ apiVersion: "v1", kind: "Node", metadata: { name }, ...node });
  };
  /** The provider reports these instances. */
  const report = (names, status = {}) =>
    rig.edit(group, {
      spec: { providerIDList: names.map((name) => `test://${name}`) },
      status: { ready: true, replicas: names.length, ...status },
    });
  const start = async (...names) => {
    for (const name of names) boot(name);
    await report(names);
  };
  const nodes = () => rig.workload.all(k8s.Node).map(({ metadata }) => metadata.name);
  return { rig, cluster, pool, group, boot, report, start, nodes, status: () => rig.now(pool).status };
}

test("a pool goes from pending to running, and then gets no writes", async () => {
  const configRef = { apiGroup: "bootstrap.cluster.x-k8s.io", kind: "TestConfig", name: "batch" };
  const { rig, pool, group, start, status } = await setUp({ bootstrap: { configRef }, minReadySeconds: 60 });
  expect(status().phase).toBe("Pending");
  expect(rig.now(group).metadata.ownerReferences).toMatchObject([{ kind: "MachinePool", controller: true }]);
  const created = { dataSecretName: "data", initialization: { dataSecretCreated: true } };
  rig.api.put(object("bootstrap.cluster.x-k8s.io/v1beta2", "TestConfig", "batch", { status: created }));
  await rig.run();
  expect([status().phase, rig.now(pool).spec.template.spec.bootstrap.dataSecretName]).toEqual(["Provisioning", "data"]);

  await start("a", "b");
  expect(status()).toMatchObject({
    phase: "Running",
    replicas: 2,
    readyReplicas: 2,
    availableReplicas: 0,
    nodeRefs: [{ name: "a" }, { name: "b" }],
  });
  expect(rig.workload.all(k8s.Node).map(({ spec }) => spec!.taints)).toEqual([[], []]);
  await rig.run(1);
  const holding = status().conditions.filter((one) => one.status === "True");
  expect(holding.map(({ type }) => type).sort()).toEqual([
    "Available",
    "BootstrapConfigReady",
    "InfrastructureReady",
    "MachinesReady",
    "MachinesUpToDate",
  ]);
  rig.faults.writes.length = 0;
  rig.faults.crash();
  await rig.run(60);
  expect([rig.faults.writes, rig.said]).toEqual([[], []]);
});

test("a pool without bootstrap tells its provider that there is no data", async () => {
  const { rig, pool, status } = await setUp();
  expect(rig.now(pool).spec.template.spec.bootstrap).toEqual({ dataSecretName: "" });
  expect(status().phase).toBe("Provisioning");
});

test("a rollout is followed, and a retired instance's Node is deleted", async () => {
  const { rig, pool, start, boot, report, nodes, status } = await setUp();
  await start("a", "b");
  await rig.edit(pool, { spec: { template: { spec: { version: "v1.35.0" } } } });
  boot("c", "v1.35.0");
  await report(["b", "c"]);
  expect(nodes()).toEqual(["b", "c"]);
  expect(status()).toMatchObject({
    upToDateReplicas: 1,
    versions: [
      { version: "v1.34.1", replicas: 1 },
      { version: "v1.35.0", replicas: 1 },
    ],
  });
  expect(rig.condition(pool, "RollingOut")?.status).toBe("True");
});

test("no Node is deleted on a list that cannot be trusted, or for having an old one's name", async () => {
  const { rig, start, boot, report, nodes } = await setUp();
  await start("a", "b");
  await report([], { replicas: 2 });
  await report(["a"], { ready: false });
  expect(nodes()).toEqual(["a", "b"]);
  rig.workload.drop(rig.workload.all(k8s.Node)[1]);
  boot("b", "v1.34.1", "test://someone-else");
  await report(["a"]);
  expect(nodes()).toEqual(["a", "b"]);
});

test.each([
  ["has lost its providerIDList", null],
  ["has an old providerIDList", ["test://a"]],
])("a pool that %s keeps its Nodes until the provider is ready to retire one", async (_name, providerIDList) => {
  const { rig, pool, start, report, nodes } = await setUp();
  await start("a", "b");
  await report(["a", "b"], { ready: false });
  await rig.edit(pool, { spec: { providerIDList } });
  expect(nodes()).toEqual(["a", "b"]);
  await report(["a"]);
  expect(nodes()).toEqual(["a"]);
});

test("a lost connection is not read as lost Nodes, and what was retired meanwhile is still deleted", async () => {
  const { rig, pool, start, report, nodes, status } = await setUp();
  await start("a", "b");
  await rig.setReachable(false);
  await report(["a"]);
  expect([status().readyReplicas, rig.condition(pool, "Available")?.status]).toEqual([2, "Unknown"]);
  await rig.setReachable(true);
  expect(nodes()).toEqual(["a"]);
});

test("each instance that the provider shows gets a Machine, and deleting that removes the instance", async () => {
  const { rig, pool, boot, report, nodes, status } = await setUp();
  const labels = { "cluster.x-k8s.io/cluster-name": "shop", "cluster.x-k8s.io/pool-name": "batch" };
  const instances = ["a", "b"].map((name) => {
    boot(name);
    const fields = { spec: { providerID: `test://${name}` }, status: { initialization: { provisioned: true } } };
    return rig.api.put(object(`${infrastructure}/v1beta2`, "TestPoolMachine", name, fields, { labels }));
  });
  await report(["a", "b"], { infrastructureMachineKind: "TestPoolMachine" });
  await rig.run(1);
  const [first] = rig.api.all(kinds.Machine);
  expect(first).toMatchObject({
    metadata: { labels: { team: "data" } },
    spec: { version: "v1.34.1" },
    status: { nodeRef: { name: "a" } },
  });
  expect(status()).toMatchObject({ readyReplicas: 2, availableReplicas: 2, upToDateReplicas: 2 });
  await rig.edit(pool, { spec: { template: { spec: { version: "v1.35.0" } } } });
  expect(rig.condition(first, "UpToDate")?.status).toBe("False");

  await rig.api.delete(first);
  await rig.run(1);
  expect([rig.now(instances[0]), rig.now(first), nodes()]).toEqual([undefined, undefined, ["b"]]);
  await rig.api.delete(pool);
  await rig.run(1);
  expect([rig.api.all(kinds.Machine), rig.now(pool), nodes(), rig.said]).toEqual([[], undefined, [], []]);
});

test("deletion waits for the provider, then removes the Nodes", async () => {
  const { rig, cluster, pool, group, start, nodes } = await setUp();
  await start("a", "b");
  await rig.edit(group, { metadata: { finalizers: ["provider"] } });
  await rig.edit(cluster, { spec: { paused: true } });
  await rig.api.delete(pool);
  await rig.run(1);
  expect(rig.now(group).metadata.deletionTimestamp).toBeUndefined();
  await rig.edit(cluster, { spec: { paused: null } });
  expect(rig.condition(pool, "Deleting")?.message).toContain("TestMachinePool batch");
  expect(nodes()).toEqual(["a", "b"]);
  await rig.edit(group, { metadata: { finalizers: null } });
  expect([rig.now(pool), nodes()]).toEqual([undefined, []]);
});

test("an unreachable cluster holds a deletion only for nodeDeletionTimeoutSeconds", async () => {
  const { rig, pool, start } = await setUp({ deletion: { nodeDeletionTimeoutSeconds: 120 } });
  await start("a", "b");
  await rig.setReachable(false);
  await rig.api.delete(pool);
  await rig.run(1);
  expect(rig.condition(pool, "Deleting")?.message).toContain("reachable");
  await rig.run(1);
  expect(rig.now(pool)).toBeUndefined();
});
