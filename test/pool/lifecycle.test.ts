import { describe, expect, test } from "vitest";
import { conditionOf, isTrue } from "../../src/api/conditions.ts";
import { kinds } from "../../src/api/kinds.ts";
import { k8s } from "../../src/api/kubernetes.ts";
import { kindNamed, timestamp } from "../../src/api/object.ts";
import { deployment, hostedCluster, machineSpec, rolling, templateRef, version } from "../support/fleet.ts";
import { minutes, Scenario } from "../support/scenario.ts";

const fleet = (...patches) => [...hostedCluster(), deployment("web", ...patches)];
const testMachine = kindNamed("infrastructure.cluster.x-k8s.io", "TestMachine");
const names = (objects) => objects.map(({ metadata }) => metadata.name).sort();
const untouched = { created: 0, deleted: 0, updated: 0 };

test("a settled pool has upstream's shape, and a new manager writes nothing to it", async () => {
  const scenario = await Scenario.settled(fleet());
  const [set] = scenario.api.all(kinds.MachineSet);
  const [machine] = scenario.machines();
  expect(scenario.pool().status).toMatchObject({
    ...{ replicas: 3, readyReplicas: 3, availableReplicas: 3, upToDateReplicas: 3, phase: "Running" },
    selector: "cluster.x-k8s.io/cluster-name=shop,cluster.x-k8s.io/deployment-name=web",
    versions: [{ version: "v1.33.4", replicas: 3 }],
  });
  expect(set).toMatchObject({
    metadata: { annotations: { "machinedeployment.clusters.x-k8s.io/revision": "1" } },
    spec: { replicas: 3 },
    status: { availableReplicas: 3 },
  });
  expect(machine).toMatchObject({
    metadata: { labels: { "cluster.x-k8s.io/set-name": set!.metadata.name }, finalizers: ["machine.cluster.x-k8s.io"] },
    status: { phase: "Running", initialization: { bootstrapDataSecretCreated: true, infrastructureProvisioned: true } },
  });
  expect(scenario.api.peek(testMachine, "default", machine!.metadata.name)?.metadata).toMatchObject({
    annotations: { "cluster.x-k8s.io/cloned-from-name": "small" },
    ownerReferences: [{ kind: "Machine", controller: true }],
  });
  expect(scenario.nodeOf(machine).spec?.taints).toBeUndefined();
  expect(isTrue(scenario.api.peek(kinds.Cluster, "default", "shop"), "Available")).toBe(true);
  expect(await scenario.writesAfterRestart()).toEqual([]);
});

test.each([
  { maxSurge: "25%", maxUnavailable: "25%", peak: 13, minAvailable: 8 },
  { maxSurge: "0%", maxUnavailable: "5%", peak: 10, minAvailable: 9 },
])(
  "of 10, surge $maxSurge rounds up and unavailable $maxUnavailable down, never both to 0",
  async ({ maxSurge, maxUnavailable, ...bounds }) => {
    const scenario = await Scenario.settled(fleet({ replicas: 10 }, rolling(maxSurge, maxUnavailable)));
    await scenario.edit(version("v1.33.5"));
    await scenario.settle();
    expect(scenario.seen).toMatchObject({ created: 10, deleted: 10, ...bounds });
  },
);

test("labels, annotations, taints and timeouts come and go without a rollout", async () => {
  const scenario = await Scenario.settled(fleet());
  const taint = { key: "dedicated", value: "web", effect: "NoSchedule" };
  await scenario.edit(
    {
      template: { metadata: { labels: { team: "a", "node-role.kubernetes.io/web": "" }, annotations: { note: "x" } } },
    },
    machineSpec({ taints: [{ ...taint, propagation: "Always" }], deletion: { nodeDrainTimeoutSeconds: 0 } }),
  );
  await scenario.settle();
  const objects = () => {
    const [machine] = scenario.machines();
    return {
      machine: machine!,
      infrastructure: scenario.api.peek(testMachine, "default", machine!.metadata.name)!,
      node: scenario.nodeOf(machine),
    };
  };
  expect(objects()).toMatchObject({
    machine: { metadata: { labels: { team: "a" } }, spec: { deletion: { nodeDrainTimeoutSeconds: 0 } } },
    infrastructure: { metadata: { labels: { team: "a" }, annotations: { note: "x" } } },
    node: { metadata: { labels: { "node-role.kubernetes.io/web": "" } }, spec: { taints: [taint] } },
  });
  expect(objects().node.metadata.labels?.team).toBeUndefined();

  await scenario.patch(objects().machine, { metadata: { labels: { mine: "kept" } } });
  await scenario.edit({ template: { metadata: null } }, machineSpec({ taints: null, deletion: null }));
  await scenario.settle();
  expect(
    JSON.stringify(Object.values(objects()).map(({ metadata, spec }) => [metadata.labels, metadata.annotations, spec])),
  ).not.toMatch(/team|note|dedicated|node-role|nodeDrain/);
  expect(objects().machine.metadata.labels?.mine).toBe("kept");
  expect(scenario.seen).toMatchObject(untouched);
});

test("a label that machines were created with is withdrawn from their providers' objects too", async () => {
  const scenario = await Scenario.settled(fleet({ template: { metadata: { labels: { team: "a" } } } }));
  await scenario.edit({ template: { metadata: null } });
  await scenario.settle();
  expect(scenario.api.all(testMachine).map(({ metadata }) => metadata.labels?.team)).toEqual([
    undefined,
    undefined,
    undefined,
  ]);
});

test("a revert takes up the old set again, under the highest revision", async () => {
  const scenario = await Scenario.settled(fleet());
  const original = names(scenario.api.all(kinds.MachineSet));
  await scenario.edit(version("v1.33.5"));
  await scenario.advance(minutes(3));
  await scenario.edit(version("1.33.4"));
  await scenario.settle();
  expect(names(scenario.api.all(kinds.MachineSet))).toEqual(original);
  expect(scenario.pool().metadata.annotations?.["machinedeployment.clusters.x-k8s.io/revision"]).toBe("3");
  expect(scenario.versions()).toEqual(["v1.33.4", "v1.33.4", "v1.33.4"]);
});

test("rollout.after replaces every machine once, when its time comes", async () => {
  const scenario = await Scenario.settled(fleet());
  await scenario.edit({ rollout: { after: timestamp(scenario.world.clock.now() + minutes(60)) } });
  await scenario.advance(minutes(59));
  expect(scenario.seen).toMatchObject(untouched);
  await scenario.settle();
  expect(scenario.seen).toMatchObject({ created: 3, deleted: 3 });
  expect(scenario.world.events.at(-1)?.message).toContain("spec.rollout.after");
});

test("maxAgeSeconds replaces only the machines that have reached it", async () => {
  const scenario = await Scenario.settled(fleet({ replicas: 2, rollout: { maxAgeSeconds: 86_400 } }));
  const first = names(scenario.machines());
  await scenario.advance(minutes(12 * 60));
  await scenario.edit({ replicas: 3 });
  await scenario.advance(minutes(13 * 60));
  expect(scenario.seen).toMatchObject({ created: 3, deleted: 2, minAvailable: 2, peak: 4 });
  expect(names(scenario.machines()).filter((name) => first.includes(name))).toEqual([]);
});

describe("pausing", () => {
  test("spec.paused holds the rollout, and lets scaling and propagation go on", async () => {
    const scenario = await Scenario.settled(fleet());
    await scenario.edit({ paused: true, replicas: 4 }, version("v1.33.5"), machineSpec({ minReadySeconds: 5 }));
    await scenario.settle();
    expect(scenario.versions()).toEqual(Array(4).fill("v1.33.4"));
    expect(scenario.machines().map(({ spec }) => spec.minReadySeconds)).toEqual([5, 5, 5, 5]);
    expect(scenario.hold()?.reason).toBe("Paused");
    await scenario.edit({ paused: false });
    await scenario.settle();
    expect(scenario.versions()).toEqual(Array(4).fill("v1.33.5"));
  });

  test("mid-rollout, the surge stays, and a scale-down still happens", async () => {
    const scenario = await Scenario.settled(fleet({ replicas: 5 }));
    await scenario.edit(version("v1.33.5"));
    await scenario.advance(minutes(1));
    await scenario.edit({ paused: true });
    await scenario.settle();
    expect(scenario.machines()).toHaveLength(6);
    await scenario.edit({ replicas: 3 });
    await scenario.settle();
    expect(scenario.machines()).toHaveLength(4);
  });

  test("a paused Cluster stops everything, deletion included", async () => {
    const scenario = await Scenario.settled(fleet());
    const cluster = scenario.api.peek(kinds.Cluster, "default", "shop");
    await scenario.patch(cluster, { spec: { paused: true } });
    await scenario.edit({ replicas: 5 });
    await scenario.delete(scenario.machines()[0]);
    await scenario.settle();
    expect(scenario.seen).toMatchObject(untouched);
    expect([scenario.pool(), ...scenario.machines()].every((object) => isTrue(object, "Paused"))).toBe(true);
    await scenario.patch(cluster, { spec: { paused: false } });
    await scenario.settle();
    expect(scenario.seen).toMatchObject({ created: 3, deleted: 1 });
  });
});

test.each([
  { order: "Oldest", left: [1, 2] },
  { order: "Newest", left: [0, 1] },
])("deletion.order $order decides who goes", async ({ order, left }) => {
  const scenario = await Scenario.settled(fleet({ replicas: 0, deletion: { order } }));
  const byAge: string[] = [];
  for (const replicas of [1, 2, 3]) {
    await scenario.edit({ replicas });
    await scenario.settle();
    byAge.push(names(scenario.machines()).find((name) => !byAge.includes(name)));
  }
  await scenario.edit({ replicas: 2 });
  await scenario.settle();
  expect(names(scenario.machines())).toEqual(left.map((at) => byAge[at]).sort());
});

test("machineNaming names a machine and its providers' objects", async () => {
  const scenario = await Scenario.settled(
    fleet({ machineNaming: { template: "{{ .cluster.name }}-node-{{ .random }}" } }),
  );
  for (const name of names(scenario.machines())) expect(name).toMatch(/^shop-node-[a-z0-9]{5}$/);
  expect(names(scenario.api.all(testMachine))).toEqual(names(scenario.machines()));
});

test("an old machine stays until the new one has passed its gate and stayed ready", async () => {
  const scenario = await Scenario.settled(fleet({ replicas: 1 }));
  const pass = (machine) => {
    const conditions = [
      ...machine.status.conditions,
      { type: "Warm", status: "True", reason: "Warm", message: "", lastTransitionTime: timestamp(0) },
    ];
    return scenario.api.patch(machine, { status: { conditions } }, "status");
  };
  await pass(scenario.machines()[0]);
  await scenario.advance(minutes(10));
  await scenario.edit(
    version("v1.33.5"),
    machineSpec({ minReadySeconds: 300, readinessGates: [{ conditionType: "Warm" }] }),
  );
  await scenario.settle();
  const fresh = scenario.machines().find(({ spec }) => spec.version === "v1.33.5");
  expect(conditionOf(fresh, "Ready")?.message).toContain("Warm");
  await pass(fresh);
  await scenario.advance(299_000);
  expect(scenario.machines().some(({ metadata }) => metadata.deletionTimestamp)).toBe(false);
  await scenario.settle();
  expect(scenario.versions()).toEqual(["v1.33.5"]);
});

test("a deletion goes through its hooks, the drain and the volumes, in that order", async () => {
  const scenario = await Scenario.settled(fleet(machineSpec({ deletion: { nodeVolumeDetachTimeoutSeconds: 600 } })));
  const [victim] = scenario.machines();
  const [preDrain, preTerminate] = ["pre-drain", "pre-terminate"].map(
    (phase) => `${phase}.delete.hook.machine.cluster.x-k8s.io/mine`,
  );
  const step = async (annotations, wait = 5000) => {
    await scenario.patch(victim, { metadata: { annotations } });
    await scenario.advance(wait);
    return conditionOf(scenario.api.peek(kinds.Machine, "default", victim!.metadata.name), "Deleting")?.reason;
  };
  await step({ [preDrain!]: "", [preTerminate!]: "" });
  const node = scenario.nodeOf(victim);
  scenario.shop.api.put({
    ...node,
    status: { ...node.status, volumesAttached: [{ name: "kubernetes.io/csi/disk^1" }] },
  });
  await scenario.delete(victim);

  expect(await step({}, minutes(60))).toBe("WaitingForPreDrainHook");
  expect(scenario.nodeOf(victim).spec?.unschedulable).toBeUndefined();
  expect(await step({ [preDrain!]: null }, 599_000)).toBe("WaitingForVolumeDetach");
  expect(scenario.nodeOf(victim).spec?.unschedulable).toBe(true);
  expect(await step({})).toBe("WaitingForPreTerminateHook");
  expect(await step({ [preTerminate!]: null })).toBe("WaitingForInfrastructureDeletion");
  await scenario.settle();
  for (const kind of [testMachine, kinds.KubeadmConfig])
    expect(names(scenario.api.all(kind))).toEqual(names(scenario.machines()));
  expect(names(scenario.shop.api.all(k8s.Node))).toEqual(names(scenario.machines()));
});

test("a Node that cannot be deleted is given up on after nodeDeletionTimeoutSeconds", async () => {
  const scenario = await Scenario.settled(fleet(machineSpec({ deletion: { nodeDeletionTimeoutSeconds: 300 } })));
  scenario.faults.fate = ({ verb, object }) => (verb === "delete" && object.kind === "Node" ? "throttled" : undefined);
  await scenario.edit({ replicas: 2 });
  await scenario.advance(299_000);
  expect(scenario.machines()).toHaveLength(3);
  await scenario.advance(1000);
  expect(scenario.machines()).toHaveLength(2);
});

test("a missing template holds the rollout before it takes a machine, whatever the budget", async () => {
  const scenario = await Scenario.settled(fleet(rolling(0, 1)));
  await scenario.edit(machineSpec({ infrastructureRef: templateRef("typo") }));
  await scenario.settle();
  expect(scenario.seen).toMatchObject(untouched);
  expect(scenario.hold()).toEqual({ reason: "TemplateMissing", message: "TestMachineTemplate typo does not exist." });
});

test("a workload cluster that is out of reach loses no machine", async () => {
  const scenario = await Scenario.settled(fleet(rolling(0, 1)));
  scenario.world.setReachable("default/shop", false);
  await scenario.edit(version("v1.33.5"), { replicas: 2 });
  await scenario.advance(minutes(60));
  expect(scenario.seen).toMatchObject(untouched);
  expect(scenario.hold()?.reason).toBe("ClusterUnreachable");
  scenario.world.setReachable("default/shop", true);
  await scenario.settle();
  expect(scenario.versions()).toEqual(["v1.33.5", "v1.33.5"]);
});

test("a MachineSet that stands alone scales, and rolls nothing", async () => {
  const scenario = await Scenario.settled([...hostedCluster(), { ...deployment("alone"), kind: "MachineSet" }]);
  await scenario.patch(scenario.api.all(kinds.MachineSet)[0], { spec: { replicas: 4, ...version("v1.33.5") } });
  await scenario.settle();
  expect(scenario.versions()).toEqual(["v1.33.4", "v1.33.4", "v1.33.4", "v1.33.5"]);
  expect(scenario.api.all(kinds.MachineSet)[0]?.status?.availableReplicas).toBe(4);
});

test("a pool takes back its sets and machines after they lose their owners", async () => {
  const scenario = await Scenario.settled(fleet());
  for (const object of [...scenario.api.all(kinds.MachineSet), ...scenario.machines()]) {
    scenario.api.put({ ...object, metadata: { ...object.metadata, ownerReferences: undefined } });
  }
  await scenario.settle();
  expect(scenario.seen).toMatchObject(untouched);
  expect(scenario.pool().status?.availableReplicas).toBe(3);
});

test("deleting the Cluster leaves nothing behind", async () => {
  const scenario = await Scenario.settled(fleet());
  await scenario.delete(scenario.api.peek(kinds.Cluster, "default", "shop"));
  await scenario.settle();
  expect(scenario.api.kinds().flatMap((kind) => scenario.api.all(kind).map((object) => object.kind))).toEqual([]);
});
