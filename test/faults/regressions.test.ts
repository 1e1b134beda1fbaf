// Faults that seeds or reading turned up, each as small as it can be made.
import { describe, expect, test } from "vitest";
import { conditionOf } from "../../src/api/conditions.ts";
import { annotations } from "../../src/api/keys.ts";
import { kinds } from "../../src/api/kinds.ts";
import { k8s } from "../../src/api/kubernetes.ts";
import { isDeleting } from "../../src/api/object.ts";
import { engines } from "../../src/rollout/engine.ts";
import {
  app,
  configRef,
  configTemplate,
  deployment,
  hostedCluster,
  kubeadmCluster,
  machineSpec,
  machineTemplate,
  rolling,
  templateRef,
  version,
  versionRule,
} from "../support/fleet.ts";
import { minutes, Scenario } from "../support/scenario.ts";
import { testMachines } from "./witness.ts";

const poolOf = (patches, options = {}) =>
  Scenario.settled([...hostedCluster(), deployment("web", ...patches)], options);
const pauseCluster = (s, paused) => s.patch(hostedCluster()[0], { spec: { paused } });

const blindSpells = [
  { spell: "the manager was down", begin: (s) => s.faults.kill(), end: (s) => s.faults.crash() },
  {
    spell: "the cluster was cut off",
    begin: (s) => s.world.setReachable("default/shop", false),
    end: (s) => s.world.setReachable("default/shop", true),
  },
  { spell: "the cluster was paused", begin: (s) => pauseCluster(s, true), end: (s) => pauseCluster(s, false) },
];
const losses = [
  { loss: "died", lose: (s, machine) => s.setNodeCondition(machine, "Ready", "Unknown") },
  { loss: "was deleted", lose: (s, machine) => s.shop.api.drop(s.nodeOf(machine)) },
];

test.each(blindSpells.flatMap((spell) => losses.map((loss) => ({ ...spell, ...loss }))))(
  "a Node that $loss while $spell is not counted as available",
  async ({ begin, end, lose }) => {
    const s = await poolOf([{ rollout: { strategy: { type: "OnDelete" } } }]);
    await s.edit(version("v1.33.5"));
    await s.settle();
    await begin(s);
    await s.advance(1000);
    const lost = s.machines().at(-1)!;
    lose(s, lost);
    await s.edit(rolling(0, 1));
    await s.advance(minutes(1));
    // The write that tells of the loss is not the first to land.
    let refusals = 2;
    s.faults.fate = ({ object }) =>
      object.metadata.name === lost.metadata.name && refusals-- > 0 ? "throttled" : undefined;
    await end(s);
    await s.advance(10_000);
    expect(
      s
        .machines()
        .filter(isDeleting)
        .map(({ metadata }) => metadata.name),
    ).toEqual([lost.metadata.name]);
  },
);

test.each([
  { edit: "taken back", patch: version("v1.33.4") },
  { edit: "paused", patch: { paused: true } },
])("a change that is $edit while the extension is being asked takes no machine", async ({ patch }) => {
  const s = await poolOf([rolling(0, 1)], { rules: [] });
  s.faults.hookFate = () => "slow";
  await s.edit(version("v1.33.5"));
  await s.advance(1000);
  await s.edit(patch);
  await s.settle();
  expect(s.seen).toMatchObject({ created: 0, deleted: 0 });
});

test("a Node is not left behind because one request to delete it failed", async () => {
  const s = await poolOf([]);
  let refusals = 3;
  s.faults.fate = ({ verb, object }) =>
    verb === "delete" && object.kind === "Node" && refusals-- > 0 ? "throttled" : undefined;
  await s.edit({ replicas: 2 });
  await s.settle();
  expect(s.shop.api.all(k8s.Node)).toHaveLength(2);
});

test("a Node that can never be deleted does not keep its Machine", async () => {
  const s = await poolOf([]);
  s.faults.fate = ({ verb, object }) => (verb === "delete" && object.kind === "Node" ? "throttled" : undefined);
  await s.edit({ replicas: 2 });
  await s.settle();
  expect(s.machines()).toHaveLength(2);
});

test("a stuck drain comes to rest under an engine that polls", async () => {
  const s = await poolOf([{ rollout: { soakSeconds: 60 } }], {
    engine: engines.aks,
    workloads: app("db", 3, { maxUnavailable: 0 }),
  });
  await s.edit(version("v1.33.5"));
  await s.settle(minutes(60));
  expect(s.hold()?.reason).toBe("AwaitingDrain");
});

test("a label that a machine gained as its update began goes when the template drops it", async () => {
  const s = await poolOf([], { rules: [{ name: "all", paths: [["bootstrapConfig"]], affectsAvailability: false }] });
  await s.create(configTemplate("next", { preKubeadmCommands: ["true"] }));
  let refusals = 3;
  s.faults.fate = ({ verb, object }) =>
    verb === "apply" && object.kind === "Machine" && refusals-- > 0 ? "throttled" : undefined;
  await s.edit({
    template: { metadata: { labels: { team: "a" } }, spec: { bootstrap: { configRef: configRef("next") } } },
  });
  await s.settle();
  await s.edit({ template: { metadata: { labels: { team: null } } } });
  await s.settle();
  expect(s.machines().map(({ metadata }) => metadata.labels?.team)).toEqual([undefined, undefined, undefined]);
});

test("a harmless update that is failing, and so being retried, counts toward the pace", async () => {
  let isFailing = true;
  const s = await poolOf([{ rollout: { inPlace: { policy: "Require" } } }], {
    rules: versionRule(false),
    failure: ({ spec }) => (isFailing && spec.version === "v1.33.5" ? "no such package" : undefined),
  });
  await s.edit(version("v1.33.5"));
  await s.settle();
  await s.edit(version("v1.33.6"));
  await s.settle();
  expect(s.hold()?.reason).toBe("InPlaceUpdateFailed");
  isFailing = false;
  await s.advance(minutes(10));
  expect(s.versions()).toEqual(["v1.33.6", "v1.33.6", "v1.33.6"]);
});

test("a pool waits for a dead machine even if it is marked for deletion", async () => {
  const s = await poolOf([]);
  const [marked, dead] = s.machines();
  for (const machine of [marked, dead])
    await s.patch(machine, { metadata: { annotations: { [annotations.deleteMachine]: "" } } });
  s.setNodeCondition(dead, "Ready", "Unknown");
  await s.settle();
  expect(s.hold()?.message).toBe(`Waiting for Machine ${dead.metadata.name} to become available.`);
});

test("a paused pool whose last revision cannot grow says that it is paused", async () => {
  const s = await poolOf([]);
  const template = hostedCluster().find(({ kind }) => kind === "TestMachineTemplate");
  await s.delete(template);
  await s.edit({ paused: true, replicas: 4 }, version("v1.33.5"));
  await s.settle();
  expect(s.hold()).toEqual({ reason: "Paused", message: expect.stringContaining("small does not exist") });
});

test("a machine that came up while its cluster was cut off is not shut down unseen", async () => {
  const s = await poolOf([{ replicas: 1 }]);
  await s.edit({ replicas: 2 });
  await s.advance(1000);
  s.world.setReachable("default/shop", false);
  await s.advance(minutes(3));
  await s.edit({ replicas: 1 });
  await s.advance(minutes(3));
  expect(s.machines().map(({ status }) => conditionOf({ status }, "Deleting")?.reason)).toContain("DrainingNode");
  s.world.setReachable("default/shop", true);
  await s.settle();
  expect([s.machines().length, s.shop.api.all(k8s.Node).length]).toEqual([1, 1]);
});

const planeOf = (s) => s.api.all(kinds.KubeadmControlPlane)[0];

test.each(
  [
    {
      fleet: "pool",
      objects: [...hostedCluster(), deployment("web", rolling(0, 1))],
      edit: (s) => s.edit(version("v1.33.5")),
    },
    {
      fleet: "control plane",
      objects: kubeadmCluster(rolling(0, undefined)),
      edit: (s) => s.patch(planeOf(s), { spec: { version: "v1.33.5" } }),
    },
  ].flatMap((one) => [0, 1, 2].map((at) => ({ ...one, at }))),
)("a $fleet whose watch lags takes no machine after someone has deleted machine $at", async ({ objects, edit, at }) => {
  const s = await Scenario.settled(objects);
  s.setLag(35_000);
  await edit(s);
  await s.advance(10_000);
  const deleted = s.machines()[at];
  await s.delete(deleted);
  await s.advance(30_000);
  expect(
    s
      .machines()
      .filter(isDeleting)
      .map(({ metadata }) => metadata.name),
  ).toEqual([deleted.metadata.name]);
});

test("pools whose watch lags never have two lists of machines under way", async () => {
  const pools = ["a", "b", "c"].map((name) => deployment(name, rolling(0, 1)));
  const s = await Scenario.settled([...hostedCluster(), ...pools]);
  s.setLag(5000);
  const list = s.api.list.bind(s.api);
  const lists = { open: 0, most: 0 };
  s.api.list = async (kind, scope) => {
    if (kind !== kinds.Machine) return list(kind, scope);
    lists.most = Math.max(lists.most, ++lists.open);
    await new Promise((answer) => s.world.clock.after(10_000, answer));
    lists.open--;
    return list(kind, scope);
  };
  for (const pool of pools) await s.patch(pool, { spec: version("v1.33.5") });
  await s.settle();
  expect(new Set(s.versions())).toEqual(new Set(["v1.33.5"]));
  expect(lists.most).toBe(1);
});

test.each([0, 200])("a rollout whose watch is %i ms behind lists its machines only at the start", async (lag) => {
  const s = await poolOf([{ replicas: 10 }, rolling(0, 1)]);
  s.setLag(lag);
  const { api } = s;
  const list = api.list.bind(api);
  let lists = 0;
  api.list = (kind, scope) => {
    lists += Number(kind === kinds.Machine);
    return list(kind, scope);
  };
  await s.advance(minutes(1));
  await s.edit(version("v1.33.5"));
  await s.settle();
  expect([s.seen.deleted, lists]).toEqual([10, 1]);
});

test("a machine whose update ends while its cluster is cut off is not available until its Node is seen", async () => {
  const s = await poolOf([{ replicas: 1 }, rolling(0, 1)], { rules: versionRule(true) });
  await s.edit(version("v1.33.5"));
  await s.advance(10_000);
  s.world.setReachable("default/shop", false);
  await s.advance(minutes(2));
  expect(conditionOf(s.machines()[0], "Available")).toMatchObject({ status: "False", reason: "ConnectionDown" });
  s.world.setReachable("default/shop", true);
  await s.settle();
  expect(conditionOf(s.machines()[0], "Available")?.status).toBe("True");
});

const firstTenMinutes = { rollout: { windows: [{ start: "0 * * * *", durationSeconds: 600 }] } };

test.each([
  {
    fleet: "pool",
    objects: [...hostedCluster(), deployment("web", rolling(0, 1), firstTenMinutes)],
    edit: (s) => s.edit(version("v1.33.5")),
  },
  {
    fleet: "control plane",
    objects: kubeadmCluster(rolling(0, undefined), firstTenMinutes),
    edit: (s) => s.patch(planeOf(s), { spec: { version: "v1.33.5" } }),
  },
])("a $fleet takes no machine if its window shuts while the extension is being asked", async ({ objects, edit }) => {
  const s = await Scenario.settled(objects, { rules: [] });
  await s.advance(minutes(70) - 10_000 - s.seconds * 1000);
  s.faults.hookFate = () => "slow";
  await edit(s);
  await s.advance(minutes(40));
  expect(s.seen).toMatchObject({ deleted: 0, minAvailable: 3 });
  await s.settle();
  expect(s.versions()).toEqual(Array(3).fill("v1.33.5"));
});

test.each([1, 3])(
  "a control plane of %i whose machines are all deleted is drained, and leaves no Node",
  async (replicas) => {
    const s = await Scenario.settled(kubeadmCluster({ replicas }), {
      workloads: app(
        "dns",
        2,
        { maxUnavailable: 1 },
        { tolerations: [{ key: "node-role.kubernetes.io/control-plane", operator: "Exists" }] },
      ),
    });
    for (const machine of s.machines()) await s.delete(machine);
    await s.settle();
    expect(s.seen).toMatchObject({ created: replicas, deleted: replicas });
    expect(s.shop.api.all(k8s.Node)).toHaveLength(replicas);
  },
);

test("a pool says so when a kubelet stays at another version", async () => {
  const s = await poolOf([]);
  const [machine] = s.machines();
  const node = s.nodeOf(machine);
  s.shop.api.put({ ...node, status: { ...node.status, nodeInfo: { kubeletVersion: "v1.33.1" } } });
  await s.settle();
  expect(s.hold()).toEqual({ reason: "AwaitingKubelet", message: expect.stringContaining(machine.metadata.name) });
});

describe("a template that was edited under its name", () => {
  const sizes = (s) => s.api.all(testMachines).map(({ spec }) => spec.size);
  const resize = { name: "resize", paths: [["infrastructureMachine", "size"]], affectsAvailability: true };
  async function edited(rules) {
    const s = await poolOf([rolling(0, 1)], { rules });
    await s.patch(machineTemplate("small"), { spec: { template: { spec: { size: "large" } } } });
    await s.create(machineTemplate("renamed", { size: "large" }));
    await s.settle();
    return s;
  }

  test("does not ride along with another in-place update", async () => {
    const s = await edited(versionRule(false));
    await s.edit(version("v1.33.5"));
    await s.settle();
    expect([s.seen.updated, sizes(s)]).toEqual([3, Array(3).fill("small")]);
  });

  test.each([
    { rules: versionRule(false), seen: { deleted: 3, updated: 0 } },
    { rules: [resize], seen: { deleted: 0, updated: 3, minAvailable: 2 } },
  ])("is rolled out by a new name as the change that it is: $seen", async ({ rules, seen }) => {
    const s = await edited(rules);
    await s.edit(machineSpec({ infrastructureRef: templateRef("renamed") }));
    await s.settle();
    expect(s.seen).toMatchObject(seen);
    expect(sizes(s)).toEqual(Array(3).fill("large"));
  });
});
