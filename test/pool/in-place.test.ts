import { describe, expect, test } from "vitest";
import { conditionOf, isTrue } from "../../src/api/conditions.ts";
import { kinds } from "../../src/api/kinds.ts";
import { k8s } from "../../src/api/kubernetes.ts";
import { kindNamed, timestamp } from "../../src/api/object.ts";
import { engines } from "../../src/rollout/engine.ts";
import {
  app,
  deployment,
  hostedCluster,
  machineSpec,
  machineTemplate,
  rolling,
  templateRef,
  version,
  versionRule,
} from "../support/fleet.ts";
import { minutes, Scenario } from "../support/scenario.ts";

const fleet = (...patches) => [...hostedCluster(), deployment("web", { replicas: 6 }, ...patches)];
const inPlace = (fields) => ({ rollout: { inPlace: fields } });

async function upgraded(objects, options) {
  const scenario = await Scenario.settled(objects, options);
  await scenario.edit(version("v1.33.5"));
  await scenario.settle();
  return scenario;
}

test.each([
  { name: "one spare comes first", patches: [rolling(3, 0)], created: 1, updated: 5, peak: 7, minAvailable: 6 },
  {
    name: "more spares go faster",
    patches: [rolling(3, 0), inPlace({ spares: 2 })],
    created: 2,
    updated: 4,
    peak: 8,
    minAvailable: 6,
  },
  {
    name: "spares stay within maxSurge",
    patches: [rolling(2, 0), inPlace({ spares: "100%" })],
    created: 2,
    updated: 4,
    peak: 8,
    minAvailable: 6,
  },
  {
    name: "maxUnavailable needs no spare",
    patches: [rolling(3, 2), inPlace({ spares: 2 })],
    created: 0,
    updated: 6,
    peak: 6,
    minAvailable: 4,
  },
  { name: "Never replaces", patches: [inPlace({ policy: "Never" })], created: 6, updated: 0, peak: 7, minAvailable: 6 },
])("a disruptive update: $name", async ({ name: _name, patches, ...expected }) => {
  const scenario = await upgraded(fleet(...patches), {
    rules: versionRule(true),
    workloads: app("shop", 12, { maxUnavailable: 1 }),
  });
  expect(scenario.seen).toEqual({ ...expected, deleted: expected.created });
  expect(scenario.machines().map((machine) => scenario.nodeOf(machine).status?.nodeInfo?.kubeletVersion)).toEqual(
    Array(6).fill("v1.33.5"),
  );
  expect(scenario.shop.api.all(k8s.Node).filter(({ spec }) => spec?.unschedulable || spec?.taints)).toEqual([]);
});

test.each([
  { maxUnavailable: 0, pace: 1 },
  { maxUnavailable: 2, pace: 2 },
])(
  "a harmless update under maxUnavailable $maxUnavailable adds no machine, keeps Available, and goes $pace at a time",
  async ({ maxUnavailable, pace }) => {
    const scenario = await Scenario.settled(fleet(rolling(3, maxUnavailable)), {
      rules: versionRule(false),
      workloads: app("shop", 6, { maxUnavailable: 0 }),
    });
    let most = 0;
    scenario.api.listen(kinds.Machine, () => {
      most = Math.max(most, scenario.machines().filter((machine) => isTrue(machine, "Updating")).length);
      expect(scenario.machines().every((machine) => isTrue(machine, "Available"))).toBe(true);
    });
    await scenario.edit(version("v1.33.5"));
    await scenario.advance(1000);
    expect(scenario.machines().map((machine) => conditionOf(machine, "Updating")?.message)).toContain(
      "In-place update in progress (does not affect availability)",
    );
    await scenario.settle();
    expect({ ...scenario.seen, most }).toEqual({
      created: 0,
      deleted: 0,
      updated: 6,
      peak: 6,
      minAvailable: 6,
      most: pace,
    });
  },
);

test("an update removes what the template dropped, and keeps what the provider wrote", async () => {
  const rules = [{ name: "all", paths: [["infrastructureMachine"]], affectsAvailability: false }];
  const objects = [
    ...fleet(machineSpec({ infrastructureRef: templateRef("tagged") })),
    machineTemplate("tagged", { tag: "x" }),
  ];
  const scenario = await Scenario.settled(objects, { rules });
  await scenario.edit(machineSpec({ infrastructureRef: templateRef("small") }));
  await scenario.settle();
  const [updated] = scenario.api.all(kindNamed("infrastructure.cluster.x-k8s.io", "TestMachine"));
  expect(updated?.spec).toEqual({ size: "small", providerID: expect.any(String) });
  expect(updated?.metadata.annotations).toEqual({
    "cluster.x-k8s.io/cloned-from-name": "small",
    "cluster.x-k8s.io/cloned-from-groupkind": "TestMachineTemplate.infrastructure.cluster.x-k8s.io",
  });
});

describe("a change that the rules cover only in part", () => {
  const change = [version("v1.33.5"), machineSpec({ infrastructureRef: templateRef("spot") })];
  const objects = (...patches) => [...fleet(...patches), machineTemplate("spot", { spotMarketOptions: {} })];

  test("replaces the machines", async () => {
    const scenario = await Scenario.settled(objects(), { rules: versionRule(false) });
    await scenario.edit(...change);
    await scenario.settle();
    expect(scenario.seen).toMatchObject({ created: 6, updated: 0 });
  });

  test("stops under Require, and names the path", async () => {
    const scenario = await Scenario.settled(objects(inPlace({ policy: "Require" })), { rules: versionRule(false) });
    await scenario.edit(...change);
    await scenario.settle();
    expect(scenario.seen).toMatchObject({ created: 0, deleted: 0, updated: 0 });
    expect(scenario.hold()).toEqual({
      reason: "InPlaceNotPossible",
      message: expect.stringContaining("infrastructureMachine.spec.spotMarketOptions"),
    });
  });
});

test("Require holds a machine that is past its maximum age, rather than replace it", async () => {
  const scenario = await Scenario.settled(fleet(inPlace({ policy: "Require" }), { rollout: { maxAgeSeconds: 3600 } }));
  await scenario.advance(minutes(120));
  expect([scenario.seen.created, scenario.hold()?.reason]).toEqual([0, "InPlaceNotPossible"]);
});

test("rollout.after always replaces", async () => {
  const scenario = await Scenario.settled(fleet(), { rules: versionRule(false) });
  await scenario.edit({ rollout: { after: timestamp(scenario.world.clock.now()) } });
  await scenario.settle();
  expect(scenario.seen).toMatchObject({ created: 6, updated: 0 });
});

test.each([true, false])(
  "a machine that fails its update stops the spread, and a revert replaces it (disruptive: %s)",
  async (disruptive) => {
    let failing: string | undefined;
    const failure = ({ metadata }) => {
      failing ??= metadata.name;
      return failing === metadata.name ? "disk full" : undefined;
    };
    const scenario = await upgraded(fleet(rolling(0, 2)), { rules: versionRule(disruptive), failure });
    await scenario.advance(minutes(60));
    expect(scenario.versions().filter((one) => one === "v1.33.5")).toHaveLength(2);
    expect(scenario.hold()).toEqual({ reason: "InPlaceUpdateFailed", message: expect.stringContaining(failing!) });
    expect(conditionOf(scenario.api.peek(kinds.Machine, "default", failing!), "Updating")?.message).toContain(
      "disk full",
    );

    await scenario.edit(version("v1.33.4"));
    await scenario.settle();
    expect(scenario.versions()).toEqual(Array(6).fill("v1.33.4"));
    expect(scenario.seen).toMatchObject({ created: 1, deleted: 1 });
  },
);

test("an extension that cannot be asked holds the rollout, rather than have machines replaced", async () => {
  let up = false;
  const hooks = {
    handlers: (_kube, hook) => (hook === "CanUpdateMachineSet" ? ["ask.mine"] : []),
    call: async () => {
      if (!up) throw new Error("connection refused");
      return {};
    },
  };
  const scenario = await upgraded(fleet(), { hooks });
  expect(scenario.seen.created).toBe(0);
  expect(scenario.hold()).toEqual({
    reason: "ExtensionFailed",
    message: expect.stringContaining("connection refused"),
  });
  up = true;
  await scenario.advance(minutes(60));
  expect(scenario.seen.created).toBe(6);
});

test("with a soak the manager drains first, waits, and uncordons afterwards", async () => {
  const scenario = await Scenario.settled(fleet(rolling(0, 1), { rollout: { soakSeconds: 600 } }), {
    rules: versionRule(true),
    workloads: app("shop", 6),
  });
  const cordoned = () => scenario.shop.api.all(k8s.Node).filter(({ spec }) => spec?.unschedulable);
  await scenario.edit(version("v1.33.5"));
  await scenario.advance(600_000);
  expect(cordoned().map(({ metadata }) => metadata.annotations?.["rollwright.io/cordoned-by"])).toEqual(["manager"]);
  expect(scenario.versions()).not.toContain("v1.33.5");
  await scenario.advance(10_000);
  expect(scenario.versions()).toContain("v1.33.5");
  await scenario.settle();
  expect([cordoned(), scenario.seen.updated]).toEqual([[], 6]);
});

test("a Node that someone else had cordoned stays cordoned", async () => {
  const scenario = await Scenario.settled(fleet(rolling(0, 1), { rollout: { drain: {} } }), {
    rules: versionRule(true),
  });
  const [machine] = scenario.machines();
  await scenario.shop.api.patch(scenario.nodeOf(machine), { spec: { unschedulable: true } });
  await scenario.edit(version("v1.33.5"));
  await scenario.settle();
  expect([scenario.nodeOf(machine).spec?.unschedulable, scenario.seen.updated]).toEqual([true, 6]);
});

test("the aks engine borrows maxSurge spares, and keeps every original machine", async () => {
  const scenario = await Scenario.settled(fleet(rolling(2, 0), { rollout: { drain: {} } }), {
    engine: engines.aks,
    rules: versionRule(true),
  });
  const original = scenario.machines().map(({ metadata }) => metadata.uid);
  await scenario.edit(version("v1.33.5"));
  await scenario.settle();
  expect(scenario.seen).toEqual({ created: 2, deleted: 2, updated: 6, peak: 8, minAvailable: 6 });
  expect(scenario.machines().map(({ metadata }) => metadata.uid)).toEqual(original);
});
