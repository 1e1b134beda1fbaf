// Faults that seeds or reading turned up, each as small as it can be made.
import { expect, test } from "vitest";
import { conditionOf } from "../../src/api/conditions.ts";
import { annotations } from "../../src/api/keys.ts";
import { k8s } from "../../src/api/kubernetes.ts";
import { isDeleting } from "../../src/api/object.ts";
import { engines } from "../../src/rollout/engine.ts";
import {
  app,
  configRef,
  configTemplate,
  deployment,
  hostedCluster,
  rolling,
  version,
  versionRule,
} from "../support/fleet.ts";
import { minutes, Scenario } from "../support/scenario.ts";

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
