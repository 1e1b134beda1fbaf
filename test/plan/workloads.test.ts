import { describe, expect, test } from "vitest";
import { mergePatch } from "../../src/api/json.ts";
import { k8s } from "../../src/api/kubernetes.ts";
import { planChange } from "../../src/plan/change.ts";
import { engines } from "../../src/rollout/engine.ts";
import { app, deployment, hostedCluster, machineSpec, rolling, version } from "../support/fleet.ts";
import { minutes, Scenario, start } from "../support/scenario.ts";
import { budget, node, pod, volume, workload, zone } from "../support/workloads.ts";

const poolLabel = "node.cluster.x-k8s.io/pool";
const pool = (name, ...patches) =>
  deployment(name, { template: { metadata: { labels: { [poolLabel]: name } } } }, ...patches);
const fleet = [...hostedCluster(), pool("db"), pool("web")];
const upgraded = (name, ...patches) => pool(name, version("v1.33.5"), ...patches);

async function verdict(to, workloads, { from = fleet as any[], ...more }: any = {}) {
  const now = start + minutes(600);
  const { outcome, findings } = await planChange({ from, to, workloads, engine: engines.rollwright, now, ...more });
  return [outcome, ...new Set(findings.map(({ code }) => code))];
}

describe("a manifest's pod that its budget never lets go", () => {
  const held = (podSpec = {}) => app("queue", 1, { minAvailable: 1 }, podSpec);

  test("is in the way of either pool that could run it", async () => {
    expect([await verdict([upgraded("db")], held()), await verdict([upgraded("web")], held())].sort()).toEqual([
      ["blocked", "BudgetNeverOpens"],
      ["unknown", "PlacementAssumed"],
    ]);
  });

  test("is not in the way of a pool that it cannot run on", async () => {
    expect(await verdict([upgraded("web")], held({ nodeSelector: { [poolLabel]: "db" } }))).toEqual(["completes"]);
  });

  test.each(["db", "web"])("does not stop %s where drains skip it or time out", async (name) => {
    const rule = {
      apiVersion: "cluster.x-k8s.io/v1beta2",
      kind: "MachineDrainRule",
      metadata: { name: "skip", namespace: "default" },
      spec: { drain: { behavior: "Skip" } },
    };
    const timeout = machineSpec({ deletion: { nodeDrainTimeoutSeconds: 60 } });
    expect((await verdict([upgraded(name), rule], held()))[0]).toBe("completes");
    expect((await verdict([upgraded(name, timeout)], held()))[0]).toBe("completes");
  });

  test.each(["db", "web"])("can stop %s from shrinking only if machines are picked blindly", async (name) => {
    const smaller = [pool(name, { replicas: 2 })];
    expect(await verdict(smaller, held())).toEqual(["completes"]);
    expect((await verdict(smaller, held(), { engine: engines["cluster-api"] }))[0]).toMatch(/blocked|unknown/);
  });
});

describe.each([zone, "topology.disk.csi.azure.com/zone"])("pods whose volumes select on %s", (key) => {
  const owner = workload("StatefulSet", "db", 2);
  const dump = [0, 1].flatMap((n) => [
    node(`db-${n}`, { labels: { [zone]: "eastus-1", [key]: "eastus-1" } }),
    pod(`db-${n}`, `db-${n}`, {
      owner,
      volumes: [{ name: "data", persistentVolumeClaim: { claimName: `data-${n}` } }],
    }),
    volume(n, { key, values: ["eastus-1"] }),
  ]);

  test.each([
    ["1", "completes"],
    ["2", "blocked"],
  ])("and whose pool is put in failure domain %s: %s", async (failureDomain, outcome) => {
    const from = [...hostedCluster(), pool("db", { replicas: 2 })];
    const to = [pool("db", { replicas: 2 }, machineSpec({ failureDomain }))];
    expect((await verdict(to, [...dump, owner, budget("db", { maxUnavailable: 1 })], { from }))[0]).toBe(outcome);
  });
});

describe("a pod that tolerates a cordon", () => {
  const workloads = app("agent", 1, undefined, { tolerations: [{ operator: "Exists" }] });
  const alone = (...patches) => ({
    from: [...hostedCluster(), pool("web", { replicas: 1 }, ...patches)],
    to: [upgraded("web", { replicas: 1 }, ...patches)],
  });

  test.each([{}, { podStop: 0 }])("and has nowhere else to go ends the plan as unknown (%j)", async (assumptions) => {
    const { from, to } = alone(rolling(0, 1));
    expect(await verdict(to, workloads, { from, assumptions })).toEqual(["unknown", "PodToleratesCordon"]);
  });

  test("gets a warning where it moves on", async () => {
    const { from, to } = alone();
    expect(await verdict(to, workloads, { from })).toEqual(["completes", "PodToleratesCordon"]);
  });
});

describe("workloads that leave something out", () => {
  const [owner, budget] = app("queue", 3, { maxUnavailable: 1 }) as any[];
  const reporting = (currentHealthy, disruptionsAllowed) =>
    mergePatch(budget, {
      metadata: { uid: "b", generation: 1 },
      status: { observedGeneration: 1, expectedPods: 3, desiredHealthy: 2, currentHealthy, disruptionsAllowed },
    });

  test.each([
    ["a dump of budgets alone", [reporting(3, 1)], ["unknown", "BudgetMatchesNothing", "NoPods"]],
    ["a spent budget without its pods", [owner, reporting(2, 0)], ["unknown", "PodsNotDumped"]],
    ["an open budget without its pods", [owner, reporting(3, 1)], ["completes"]],
    [
      "a namespace on only some manifests",
      [mergePatch(owner, { metadata: { namespace: "shop" } }), budget],
      ["unknown", "BudgetMatchesNothing"],
    ],
    ["the wrong file", hostedCluster(), ["completes", "NoPods"]],
  ])("%s", async (_, workloads, expected) => {
    expect(await verdict([upgraded("web")], workloads)).toEqual(expected);
    expect(await verdict([pool("web", { replicas: 4 })], workloads)).toEqual(["completes"]);
  });
});

async function cluster(...pools) {
  const { api, shop } = await Scenario.settled([...hostedCluster(), ...pools], { workloads: app("shop", 12) });
  const exported = api
    .kinds()
    .flatMap((kind) => (kind === k8s.Secret ? [] : api.all(kind)))
    .map((object) => JSON.parse(JSON.stringify(object).replaceAll("-4000-8000-", "-4000-9000-")));
  return { exported, dump: [k8s.Node, k8s.Pod].flatMap((kind) => shop.api.all<any>(kind)) };
}

test("manifests are placed on exported machines, by the labels that those give their Nodes", async () => {
  const { exported: from } = await cluster(pool("db"), pool("web"));
  const workloads = app("queue", 1, { minAvailable: 1 }, { nodeSelector: { [poolLabel]: "db" } });
  expect(await verdict([upgraded("db")], workloads, { from })).toEqual(["blocked", "BudgetNeverOpens"]);
  expect(await verdict([upgraded("web")], workloads, { from })).toEqual(["completes"]);
});

describe("a dump that lacks the Nodes that are drained", () => {
  test("and has others is unknown", async () => {
    const [{ exported }, { dump }] = [await cluster(pool("web")), await cluster(pool("other"))];
    const pods = dump.filter(({ kind }) => kind === "Pod");
    for (const [from, workloads] of [
      [fleet, dump],
      [exported, dump],
      [exported, pods],
    ])
      expect(await verdict([upgraded("web")], workloads, { from })).toEqual(["unknown", "NodesNotMatched"]);
  });

  test("and covers only another pool gets a warning", async () => {
    const { dump } = await cluster(pool("db"));
    expect(await verdict([upgraded("web")], dump)).toEqual(["completes", "NodesNotMatched"]);
    expect(await verdict([upgraded("db")], dump)).toEqual(["completes"]);
  });
});
