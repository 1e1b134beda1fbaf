import { describe, expect, test } from "vitest";
import { mergePatch } from "../../src/api/json.ts";
import { kinds } from "../../src/api/kinds.ts";
import { k8s } from "../../src/api/kubernetes.ts";
import { planChange } from "../../src/plan/change.ts";
import { engines } from "../../src/rollout/engine.ts";
import {
  app,
  configRef,
  configTemplate,
  deployment,
  hostedCluster,
  machineSpec,
  machineTemplate,
  rolling,
  templateRef,
  version,
  versionRule,
} from "../support/fleet.ts";
import { minutes, Scenario, start } from "../support/scenario.ts";

const now = start + minutes(600);
const plan = (from, to, more = {}) => planChange({ from, to, engine: engines.rollwright, now, ...more });
const fleet = (...patches) => [...hostedCluster(), deployment("web", ...patches)];
const edit = (before, after, more = {}) => plan(fleet(...before), [deployment("web", ...before, ...after)], more);
const upgrade = (before = [], more = {}) => edit(before, [version("v1.33.5")], more);
const codes = ({ findings }, severity?) =>
  findings.filter((one) => !severity || one.severity === severity).map(({ code }) => code);
const blockers = (result) => result.findings.filter(({ severity }) => severity === "blocker");

test("a replacement is counted and timed from the assumptions", async () => {
  const result = await upgrade([{ replicas: 4 }, rolling(2, 0)], { assumptions: { provision: 100, delete: 10 } });
  expect(result).toMatchObject({
    outcome: "completes",
    durationSeconds: 220,
    fleet: { peakExtraMachines: 2, peakUnavailableMachines: 0 },
  });
  expect(result.pools).toMatchObject([
    {
      replicas: 4,
      maxSurge: 2,
      created: 4,
      deleted: 4,
      peakMachines: 6,
      minAvailable: 4,
      causes: [{ path: "spec.template.spec.version", from: "v1.33.4", to: "v1.33.5" }],
    },
  ]);
  expect(codes(result)).toEqual(["NoWorkloads"]);
});

test("the same input gives the same plan, in whatever order it comes", async () => {
  const [from, to] = [
    [...fleet(), deployment("api", { replicas: 5 })],
    [deployment("web", version("v1.33.5")), deployment("api", version("v1.33.5"))],
  ];
  const more = { workloads: app("shop", 20, { maxUnavailable: 1 }) };
  const [first, second] = [
    await plan(from, to, more),
    await plan(from.toReversed(), to.toReversed(), { ...more, now: now + 86_400_000 }),
  ];
  expect(first.timeline.length).toBeGreaterThan(20);
  expect(JSON.stringify(second)).toBe(JSON.stringify(first));
});

test.each([
  {
    name: "scaling up",
    after: { replicas: 5 },
    pool: { created: 2, deleted: 0, causes: [{ path: "spec.replicas", from: 3, to: 5 }] },
  },
  { name: "scaling to zero", after: { replicas: 0 }, pool: { created: 0, deleted: 3, minAvailable: 0 } },
  {
    name: "a rollout.after that has passed",
    after: { rollout: { after: "2025-01-01T00:00:00Z" } },
    pool: { created: 3, startSeconds: 0 },
  },
  {
    name: "one that is an hour off",
    after: { rollout: { after: "2030-01-07T23:00:00Z" } },
    pool: { created: 3, startSeconds: 3600 },
  },
])("$name completes", async ({ after, pool }) => {
  expect(await edit([], [after])).toMatchObject({ outcome: "completes", pools: [pool] });
});

test.each([
  { name: "a rollout.after that has passed", before: { rollout: { after: "2025-01-01T00:00:00Z" } }, warnings: [] },
  {
    name: "a scheduled rollout",
    before: { rollout: { after: "2031-01-01T00:00:00Z" } },
    warnings: ["RolloutScheduled"],
  },
  { name: "a maximum age", before: { rollout: { maxAgeSeconds: 3600 } }, warnings: [] },
  { name: "a paused pool", before: { paused: true }, warnings: [] },
  { name: "a readiness gate", before: machineSpec({ readinessGates: [{ conditionType: "Warm" }] }), warnings: [] },
])("a fleet with $name is unchanged against itself", async ({ before, warnings }) => {
  const result = await edit([before], []);
  expect([result.outcome, codes(result)]).toEqual(["unchanged", warnings]);
});

test.each([
  { name: "a paused pool", before: { paused: true }, code: "Paused" },
  { name: "OnDelete", before: { rollout: { strategy: { type: "OnDelete" } } }, code: "OnDelete" },
  {
    name: "Require with no rules",
    before: { rollout: { inPlace: { policy: "Require" } } },
    code: "InPlaceNotPossible",
  },
])("an upgrade of $name is blocked", async ({ before, code }) => {
  const result = await upgrade([before]);
  expect([result.outcome, codes(result, "blocker"), result.pools[0]?.created]).toEqual(["blocked", [code], 0]);
});

test("an upgrade in a paused Cluster is blocked", async () => {
  const [cluster, ...rest] = fleet();
  const result = await plan(
    [mergePatch(cluster, { spec: { paused: true } }), ...rest],
    [deployment("web", version("v1.33.5"))],
  );
  expect([result.outcome, codes(result, "blocker")]).toEqual(["blocked", ["Paused"]]);
});

test.each([
  { code: "ReadinessGateNotModelled", before: machineSpec({ readinessGates: [{ conditionType: "Warm" }] }) },
  {
    code: "DeletionHookNotModelled",
    before: {
      template: { metadata: { annotations: { "pre-drain.delete.hook.machine.cluster.x-k8s.io/backup": "" } } },
    },
  },
])("what another controller has to do is unknown: $code", async ({ code, before }) => {
  const result = await upgrade([before]);
  expect([result.outcome, codes(result, "unknown"), result.pools[0]?.created]).toEqual(["unknown", [code], 3]);
});

test("a harmless update under cluster-api warns that its releases ignore the flag", async () => {
  const result = await upgrade([], { engine: engines["cluster-api"], rules: versionRule(false) });
  expect([result.outcome, codes(result)]).toEqual(["completes", ["HarmlessNeedsNewerClusterApi"]]);
});

describe("templates", () => {
  test("one edited under its old name rolls nothing, and says so", async () => {
    const result = await plan(fleet(), [machineTemplate("small", { size: "large" })]);
    expect([result.outcome, codes(result)]).toEqual(["unchanged", ["TemplateEditedInPlace"]]);
  });

  test("a misspelt name blocks", async () => {
    const result = await edit([], [machineSpec({ infrastructureRef: templateRef("smal") })]);
    expect(blockers(result)).toMatchObject([
      { code: "TemplateMissing", message: expect.stringContaining("TestMachineTemplate smal") },
    ]);
  });

  test("a pool given alone is planned with a warning, and is unknown only if rules need its templates", async () => {
    const [from, to] = [
      [deployment("web")],
      [deployment("web", machineSpec({ infrastructureRef: templateRef("large") }))],
    ];
    const result = await plan(from, to);
    expect([result.outcome, result.pools[0]?.created, codes(result)]).toEqual([
      "completes",
      3,
      ["MissingContext", "NoWorkloads"],
    ]);
    expect(codes(await plan(from, to, { rules: versionRule(false) }), "unknown")).toEqual(["TemplateUnknown"]);
  });

  test("no secret in them reaches the plan", async () => {
    const secrets = {
      files: [{ path: "/a", content: "hunter2" }],
      preKubeadmCommands: ["login hunter2"],
      users: [{ name: "a", passwd: "hunter2" }],
    };
    const to = [
      configTemplate("next", secrets),
      machineTemplate("large", {
        size: "large",
        userData: "hunter2",
        adminPassword: 12_345_678,
        extra: "hunter2",
        image: "https://a:hunter2@example.com/i",
      }),
      deployment(
        "web",
        machineSpec({ infrastructureRef: templateRef("large"), bootstrap: { configRef: configRef("next") } }),
      ),
    ];
    const result = await plan(fleet(), to);
    expect(result.pools[0]?.causes).toContainEqual({
      path: "infrastructureMachine.spec.size",
      from: "small",
      to: "large",
    });
    expect(JSON.stringify(result)).not.toMatch(/hunter2|12345678/);
  });
});

test("a changed control plane that has machines, and is not modelled, is unknown", async () => {
  const plane = (release) => ({ ...hostedCluster()[2], spec: { replicas: 3, version: release } });
  const from = [...fleet().filter(({ kind }) => kind !== "HostedControlPlane"), plane("v1.33.4")];
  expect(codes(await plan(from, [plane("v1.33.5")]), "unknown")).toEqual(["KindNotModelled"]);
});

test("a Machine that no pool owns is not passed over", async () => {
  const machine = {
    ...deployment("lone"),
    kind: "Machine",
    spec: {
      ...deployment("lone").spec.template.spec,
      infrastructureRef: { ...templateRef("lone"), kind: "TestMachine" },
    },
  };
  expect(codes(await plan(fleet(), [machine]), "unknown")).toEqual(["KindNotModelled"]);
  expect((await plan([...fleet(), machine], [machine])).outcome).toBe("unchanged");
});

test("a Secret that only the new machines need is named, unless the input has its key", async () => {
  const config = configTemplate("next", {
    files: [{ path: "/a", contentFrom: { secret: { name: "ca", key: "crt" } } }],
  });
  const secret = (stringData) => ({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: "ca", namespace: "default" },
    stringData,
  });
  const missing = async (...more) => {
    const to = [config, deployment("web", machineSpec({ bootstrap: { configRef: configRef("next") } })), ...more];
    return (await plan(fleet(), to)).findings.flatMap(({ code, objects }) =>
      code === "MissingContext" ? objects : [],
    );
  };
  expect([await missing(), await missing(secret({ cert: "x" })), await missing(secret({ crt: "x" }))]).toEqual([
    ["Secret/default/ca"],
    ["Secret/default/ca"],
    [],
  ]);
});

describe("R13 and R14: a budget that can never open", () => {
  const custom = (budget) => [
    ...app("job", 3, budget).slice(1),
    {
      apiVersion: "example.com/v1",
      kind: "Runner",
      metadata: { name: "job", namespace: "default", uid: "r" },
      spec: {},
    },
    {
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: { name: "runners.example.com" },
      spec: { group: "example.com", names: { kind: "Runner", plural: "runners" }, versions: [{ name: "v1" }] },
    },
    ...[0, 1, 2].map((n) => ({
      apiVersion: "v1",
      kind: "Pod",
      metadata: {
        name: `job-${n}`,
        namespace: "default",
        labels: { app: "job" },
        ownerReferences: [{ apiVersion: "example.com/v1", kind: "Runner", name: "job", uid: "r", controller: true }],
      },
      spec: { containers: [{ name: "job" }] },
    })),
  ];
  const overlapping = [
    ...app("job", 1, { minAvailable: 0 }),
    mergePatch(app("job", 1, { minAvailable: 0 })[1], { metadata: { name: "other" } }),
  ];

  test.each([
    { name: "maxUnavailable 0", workloads: app("job", 3, { maxUnavailable: 0 }), says: /maxUnavailable/ },
    { name: "neither field", workloads: app("job", 3, {}), says: /neither.*dropped/is },
    { name: "maxUnavailable over an owner without scale", workloads: custom({ maxUnavailable: 1 }), says: /Runner/ },
    { name: "a percentage over an owner without scale", workloads: custom({ minAvailable: "50%" }), says: /Runner/ },
    { name: "two budgets over one pod", workloads: overlapping, says: /job.*other/s },
  ])("$name blocks, and the machine, pod, budget and fix are named", async ({ workloads, says }) => {
    const result = await upgrade([], { workloads });
    const [finding] = blockers(result);
    expect(result.outcome).toBe("blocked");
    expect(`${finding.message} ${finding.fix}`).toMatch(says);
    expect(finding.objects.map((id) => id.split("/")[0])).toEqual(
      expect.arrayContaining(["Machine", "Pod", "PodDisruptionBudget"]),
    );
  });

  test.each([
    { name: "minAvailable 0", workloads: app("job", 3, { minAvailable: 0 }) },
    { name: "a whole minAvailable over an owner without scale", workloads: custom({ minAvailable: 2 }) },
  ])("$name does not", async ({ workloads }) => {
    expect(await upgrade([], { workloads })).toMatchObject({ outcome: "completes", pools: [{ evictions: 3 }] });
  });

  test("a drain timeout gets past it, and the plan says at what cost", async () => {
    const result = await upgrade([machineSpec({ deletion: { nodeDrainTimeoutSeconds: 600 } })], {
      workloads: app("job", 3, { maxUnavailable: 0 }),
    });
    expect([result.outcome, codes(result)]).toEqual(["completes", ["DrainTimeoutKillsPods"]]);
  });

  test("rollout.drain stops at it", async () => {
    const result = await upgrade([{ rollout: { drain: { timeoutSeconds: 600 } } }], {
      workloads: app("job", 3, { maxUnavailable: 0 }),
    });
    expect(codes(result, "blocker")).toContain("DrainTimedOut");
  });
});

test("pods that fit nowhere else block a rollout without surge, once a node's size is known", async () => {
  const workloads = app(
    "big",
    6,
    { maxUnavailable: 1 },
    { containers: [{ name: "big", resources: { requests: { cpu: "2" } } }] },
  );
  const outcome = async (patch, assumptions) => (await upgrade([patch], { workloads, assumptions })).outcome;
  expect([
    await outcome(rolling(0, 1), {}),
    await outcome(rolling(0, 1), { cpu: "4" }),
    await outcome(rolling(1, 0), { cpu: "4" }),
  ]).toEqual(["completes", "blocked", "completes"]);
});

describe("an export", () => {
  const exportOf = ({ api }, wanted = (_kind) => true) =>
    api
      .kinds()
      .filter(({ kind }) => kind !== "Secret" && wanted(kind))
      .flatMap((kind) => api.all(kind))
      // A real export's UIDs are not the ones that the plan's own store hands out.
      .map((object) => JSON.parse(JSON.stringify(object).replaceAll("-4000-8000-", "-4000-9000-")));
  const dumpOf = ({ shop: { api } }) =>
    [k8s.Node, k8s.Pod, k8s.PodDisruptionBudget].flatMap((kind) => api.all<any>(kind));

  test.each([
    { name: "everything", kept: /./ },
    { name: "our kinds alone", kept: /^(Cluster|Machine.*)$/ },
    { name: "pools and machines", kept: /^Machine(Deployment)?$/ },
    { name: "pools and sets", kept: /^Machine(Deployment|Set)$/ },
  ])("of $name is unchanged against its manifests, and rolls like them", async ({ kept }) => {
    const from = exportOf(await Scenario.settled(fleet()), (kind) => kept.test(kind));
    expect(await plan(from, fleet())).toMatchObject({ outcome: "unchanged", timeline: [] });
    expect(await plan(from, fleet(version("v1.33.5")))).toMatchObject({
      outcome: "completes",
      pools: [{ created: 3, deleted: 3, minAvailable: 3 }],
    });
  });

  test("taken mid-rollout plans what is left", async () => {
    const scenario = await Scenario.settled(fleet());
    await scenario.edit(version("v1.33.5"));
    await scenario.advance(minutes(3));
    const result = await plan(exportOf(scenario), fleet(version("v1.33.5")), { now: scenario.world.clock.now() });
    expect(result).toMatchObject({
      outcome: "completes",
      pools: [{ deleted: 2, causes: [{ from: "v1.33.4", to: "v1.33.5" }] }],
    });
  });

  test("with a new machine that never came up stays blocked on it", async () => {
    const scenario = await Scenario.settled(fleet(), { boots: ({ spec }) => spec.version === "v1.33.4" });
    await scenario.edit(version("v1.33.5"));
    await scenario.settle();
    expect(codes(await plan(exportOf(scenario), fleet(version("v1.33.5"))), "blocker")).toEqual(["MachineUnavailable"]);
  });

  test("with a broken machine is unchanged with a warning, and loses that machine first", async () => {
    const scenario = await Scenario.settled(fleet());
    const broken = scenario.machines()[2]!;
    scenario.setNodeCondition(broken, "Ready", "False");
    await scenario.settle();
    const same = await plan(exportOf(scenario), fleet());
    expect([same.outcome, codes(same)]).toEqual(["unchanged", ["PoolUnhealthy"]]);
    const { timeline, pools } = await plan(exportOf(scenario), fleet(version("v1.33.5")));
    expect([timeline.find(({ event }) => event === "deleting")?.machine, pools[0]?.minAvailable]).toEqual([
      broken.metadata.name,
      2,
    ]);
  });

  test.each([true, false])(
    "only pods on machines that are drained can block (machines exported: %s)",
    async (exported) => {
      const manifests = [...fleet(), deployment("db", { replicas: 1 })];
      const scenario = await Scenario.settled(manifests);
      const hostname = scenario.api.all(kinds.Machine).find(({ metadata }) => metadata.name.startsWith("db"))!
        .metadata.name;
      scenario.shop.workloads.load(
        app("postgres", 1, { minAvailable: 1 }, { nodeSelector: { "kubernetes.io/hostname": hostname } }),
      );
      const [from, workloads] = [exported ? exportOf(scenario) : manifests, dumpOf(scenario)];
      expect((await plan(from, [deployment("web", version("v1.33.5"))], { workloads })).outcome).toBe("completes");
      expect((await plan(from, [deployment("db", { replicas: 1 }, version("v1.33.5"))], { workloads })).outcome).toBe(
        "blocked",
      );
    },
  );

  test("a dump with more nodes than the manifests have machines is unknown", async () => {
    const scenario = await Scenario.settled(fleet({ replicas: 5 }), { workloads: app("shop", 10) });
    expect(codes(await upgrade([], { workloads: dumpOf(scenario) }), "unknown")).toEqual(["NodesNotMatched"]);
  });
});

test("a fleet past the limit is refused before it is built", async () => {
  await expect(edit([], [{ replicas: 2_000_000 }])).rejects.toThrow(
    /MachineDeployment\/default\/web: spec.replicas: 2000000 machines/,
  );
});

test("so is a topology that grows past it", async () => {
  const topology = {
    classRef: { name: "c" },
    version: "v1.33.4",
    workers: { machineDeployments: [{ class: "w", name: "w", replicas: 2_000_000 }] },
  };
  await expect(plan(fleet(), [mergePatch(hostedCluster()[0], { spec: { topology } })])).rejects.toThrow(
    "machines are more than",
  );
});
