import { expect, test } from "vitest";
import { mergePatch } from "../../src/api/json.ts";
import { planMachinePools } from "../../src/plan/judge/machine-pools.ts";
import { ObjectSet } from "../../src/plan/object-set.ts";
import { core, object } from "../controllers/rig.ts";

const [infrastructure, bootstrap] = ["infrastructure.cluster.x-k8s.io", "bootstrap.cluster.x-k8s.io"];
const machine = {
  clusterName: "shop",
  version: "v1.33.4",
  infrastructureRef: { apiGroup: infrastructure, kind: "TestMachinePool", name: "batch" },
  bootstrap: { configRef: { apiGroup: bootstrap, kind: "KubeadmConfig", name: "batch" } },
};
const before = [
  core("MachinePool", "batch", { spec: { clusterName: "shop", replicas: 4, template: { spec: machine } } }),
  object(`${infrastructure}/v1beta2`, "TestMachinePool", "batch", { spec: { instanceType: "small" } }),
  object(`${bootstrap}/v1beta2`, "KubeadmConfig", "batch", { spec: {} }),
];

const planWith = (...specs) =>
  planMachinePools(new ObjectSet(before), new ObjectSet(before.map((one, at) => mergePatch(one, { spec: specs[at] }))));

test("what controllers write as a pool runs is no change", () => {
  const running = planWith(
    { providerIDList: ["a"], template: { spec: { version: "1.33.4", bootstrap: { dataSecretName: "batch" } } } },
    { providerIDList: ["a"] },
    { joinConfiguration: { discovery: { bootstrapToken: { token: "abcdef.0123456789abcdef" } } } },
  );
  expect(running).toMatchObject({
    pools: [{ outcome: "unchanged", replicas: 4, minAvailable: 4, causes: [] }],
    findings: [],
  });
});

test("a change to the pool or to either of its parts is listed, with secrets hidden", () => {
  const plan = planWith(
    { template: { spec: { version: "v1.34.1" } } },
    { instanceType: "large" },
    { files: [{ path: "/k", content: "hunter2" }] },
  );
  expect(plan.pools[0].causes).toEqual([
    { path: "spec.template.spec.version", from: "v1.33.4", to: "v1.34.1" },
    { path: "infrastructureMachinePool.spec.instanceType", from: "small", to: "large" },
    { path: "bootstrapConfig.spec.files", from: null, to: "(hidden)" },
  ]);
  expect(plan.findings).toMatchObject([
    { severity: "unknown", code: "ProviderSetsThePace", objects: ["MachinePool/default/batch"] },
  ]);
});

test("a pool that is scaled, added or removed is never left out", () => {
  const [some, none] = [new ObjectSet(before), new ObjectSet()];
  const plans = [planWith({ replicas: 0 }), planMachinePools(none, some), planMachinePools(some, none)];
  expect(plans.map(({ pools: [{ outcome, causes }] }) => [outcome, causes[0].from, causes[0].to])).toEqual([
    ["unknown", 4, 0],
    ["unknown", null, 4],
    ["unknown", 4, null],
  ]);
});
