import { describe, expect, test } from "vitest";
import { planChange } from "../../src/plan/change.ts";
import { engines } from "../../src/rollout/engine.ts";
import { rollwright } from "../support/cli.ts";
import { corpus, describeWith } from "../support/needs.ts";
import { Scenario, start } from "../support/scenario.ts";
import { edited, examples, manifests, small, withTopology, worker } from "./fleet.ts";

const plan = (from, to) => planChange({ from, to, engine: engines.rollwright, now: start + 86_400_000 });
const problems = ({ findings }) => findings.filter(({ severity }) => severity !== "warning");
const sources = ({ pools }) => [...new Set(pools.flatMap(({ causes }) => causes.map(({ source }) => source)))];
const imagePatch = (template) =>
  edited(
    ({ ClusterClass }) => (ClusterClass.spec.patches[0].definitions[0].jsonPatches[1].valueFrom = { template }),
    small,
  );

describeWith(["corpus"], "a provider's class", () => {
  describe.each(["docker", "vsphere"])("%s", (provider) => {
    const file = () => corpus("manifests", `${provider}-clusterclass.yaml`);

    test("is unchanged against itself and its converted form", async () => {
      expect((await plan(manifests(file()), manifests(file()))).outcome).toBe("unchanged");
      const { stdout: stdin } = await rollwright(["convert", file()]);
      const { stdout } = await rollwright(["plan", "--from", file(), "--to", "-", "-o", "json"], { stdin });
      expect(JSON.parse(stdout)).toMatchObject({ outcome: "unchanged", pools: { length: 2 } });
    });

    test("upgrades the control plane and then the workers, each machine once", async () => {
      const from = manifests(file());
      const result = await plan(from, withTopology({ version: "v1.34.1" }, from));
      expect(problems(result)).toEqual([]);
      const [plane, workers] = result.pools;
      expect(plane).toMatchObject({ kind: "KubeadmControlPlane", outcome: "completes", created: 3, deleted: 3 });
      expect(workers).toMatchObject({ outcome: "completes", created: workers.replicas, deleted: workers.replicas });
      expect(workers.startSeconds).toBeGreaterThanOrEqual(plane.startSeconds + plane.durationSeconds);
    });
  });
});

test("the example upgrades across two minor versions", async () => {
  const { code, stdout } = await rollwright([
    "plan",
    "--from",
    `${examples}/before`,
    "--to",
    `${examples}/after`,
    "-o",
    "json",
  ]);
  expect(code).toBe(0);
  expect(JSON.parse(stdout).pools.map(({ created }) => created)).toEqual([6, 2, 4]);
});

test.each([
  [
    "variable workerSize, through patch size",
    withTopology({ variables: [{ name: "workerSize", value: "large" }] }, small),
  ],
  ["patch size", imagePatch("fixed")],
  [
    "template SandboxMachineTemplate/standard",
    edited(({ SandboxMachineTemplate }) => (SandboxMachineTemplate.spec.template.spec.disk = 9), small),
  ],
  [
    "template KubeadmControlPlaneTemplate/next",
    edited(({ ClusterClass, KubeadmControlPlaneTemplate: template }) => {
      template.metadata.name = ClusterClass.spec.controlPlane.templateRef.name = "next";
      template.spec.template.spec.kubeadmConfigSpec.ntp.enabled = false;
    }, small),
  ],
  ["spec.topology.controlPlane.replicas", withTopology({ controlPlane: { replicas: 3 } }, small)],
])("a cause names its source: %s", async (source, to) => {
  const result = await plan(small, to);
  expect(result.outcome).toBe("completes");
  expect(sources(result)).toEqual([source]);
});

const upgraded = withTopology({ version: "v1.33.4" }, small);
const deferred = worker("web", { metadata: { annotations: { "topology.cluster.x-k8s.io/defer-upgrade": "" } } });

test.each([
  ["blocked", "InvalidVariables", withTopology({ variables: [{ name: "workerSize", value: "hunter2" }] }, small)],
  ["blocked", "ClassNotFound", withTopology({ classRef: { name: "typo" } }, small)],
  [
    "blocked",
    "TemplateNotFound",
    edited(({ ClusterClass }) => (ClusterClass.spec.infrastructure.templateRef.name = "typo"), small),
  ],
  [
    "blocked",
    "InvalidTopology",
    withTopology({ workers: { machineDeployments: [worker("web", { class: "typo" })] } }, small),
  ],
  ["blocked", "InvalidUpgrade", withTopology({ version: "v1.31.0" }, small)],
  [
    "blocked",
    "InvalidUpgrade",
    withTopology(
      { version: "v1.34.1" },
      edited(({ ClusterClass }) => delete ClusterClass.spec.kubernetesVersions, small),
    ),
  ],
  ["blocked", "PatchFailed", imagePatch("{{ .missing | upper }}")],
  ["blocked", "PatchFailed", imagePatch("{{ .builtin.machineDeployment.infrastructureRef.name }}")],
  ["blocked", "UpgradeDeferred", withTopology({ workers: { machineDeployments: [deferred] } }, upgraded)],
  [
    "blocked",
    "UpgradeHeld",
    edited(
      ({ Cluster }) => (Cluster.metadata.annotations = { "before-upgrade.hook.cluster.cluster.x-k8s.io/backup": "" }),
      upgraded,
    ),
  ],
  ["unknown", "UnsupportedExpression", imagePatch("{{ .workerSize | camelcase }}")],
  [
    "unknown",
    "ExtensionUnavailable",
    edited(
      ({ ClusterClass }) =>
        ClusterClass.spec.patches.push({ name: "x", external: { generatePatchesExtension: "a.b" } }),
      small,
    ),
  ],
  [
    "unknown",
    "ExtensionUnavailable",
    edited(
      ({ ClusterClass }) =>
        ClusterClass.spec.patches.push({ name: "x", external: { discoverVariablesExtension: "a.b" } }),
      small,
    ),
  ],
])("a change is %s with %s", async (outcome, code, to) => {
  const result = await plan(small, to);
  expect(result.outcome).toBe(outcome);
  expect(problems(result)).toContainEqual(expect.objectContaining({ code, objects: ["Cluster/default/shop"] }));
  expect(result.pools.map((pool) => pool.outcome)).toContain(outcome);
  expect(JSON.stringify(result)).not.toContain("hunter2");
});

test("a class written for v1beta1 is patched in that shape", async () => {
  const older = (level) =>
    edited(({ ClusterClass: { spec } }) => {
      const { templateRef } = spec.workers.machineDeployments[0].bootstrap;
      templateRef.apiVersion = "bootstrap.cluster.x-k8s.io/v1beta1";
      const selector = {
        apiVersion: templateRef.apiVersion,
        kind: templateRef.kind,
        matchResources: { machineDeploymentClass: { names: ["*"] } },
      };
      const value = { nodeRegistration: { kubeletExtraArgs: { v: level } } };
      spec.patches.push({
        name: "logs",
        definitions: [{ selector, jsonPatches: [{ op: "add", path: "/spec/template/spec/joinConfiguration", value }] }],
      });
    }, small);
  const result = await plan(older("2"), older("4"));
  expect(result.pools.map(({ created }) => created)).toEqual([0, 1, 1]);
  expect(sources(result)).toEqual(["patch logs"]);
});

describe("an export without managedFields", () => {
  const from = edited(
    ({ SandboxMachineTemplate }) =>
      Object.assign(SandboxMachineTemplate.spec.template.spec, { disks: [{ size: 9 }], spot: true }),
    small,
  );

  async function exported() {
    const { api } = await Scenario.settled(from, { seed: 2 });
    const objects = JSON.parse(
      JSON.stringify(api.kinds().flatMap((kind) => (kind.kind === "Secret" ? [] : api.all<any>(kind)))),
    );
    for (const { kind, metadata, spec } of objects) {
      delete metadata.managedFields;
      // What a provider's webhook would have added to the copies.
      if (kind === "SandboxMachineTemplate" && metadata.name !== "standard") spec.template.spec.disks[0].type = "ssd";
    }
    return objects;
  }

  test("is settled", async () => {
    const objects = await exported();
    expect((await plan(objects, objects)).outcome).toBe("unchanged");
    expect((await plan(objects, from)).outcome).toBe("unchanged");
  });

  test("shows a field that the class no longer sets", async () => {
    const to = edited(({ ClusterClass }) => ClusterClass.spec.patches[0].definitions[0].jsonPatches.pop(), from);
    const result = await plan(await exported(), to);
    expect(result.pools.map(({ created }) => created)).toEqual([0, 1, 1]);
    expect(result.pools[1].causes).toContainEqual(
      expect.objectContaining({ path: "infrastructureMachine.spec.image", to: null }),
    );
  });

  test("of the Cluster and its class alone stands for a settled fleet", async () => {
    const objects = (await exported()).filter(
      ({ kind, metadata }) => kind === "Cluster" || metadata.name === "standard",
    );
    const result = await plan(objects, withTopology({ version: "v1.33.4" }, from));
    expect(result.pools.map(({ created }) => created)).toEqual([1, 1, 1]);
  });
});

test("a variable that a rule fixes cannot be changed", async () => {
  const from = edited(({ ClusterClass }) => {
    ClusterClass.spec.variables[0].schema.openAPIV3Schema["x-kubernetes-validations"] = [
      { rule: "self == oldSelf", message: "is fixed" },
    ];
  }, small);
  const result = await plan(from, withTopology({ variables: [{ name: "workerSize", value: "large" }] }, from));
  expect(problems(result)).toMatchObject([
    { code: "InvalidVariables", message: "spec.topology.variables: workerSize: is fixed" },
  ]);
});

test("a new default reaches a Cluster only if an apply would reset its variables", async () => {
  const fleet = (size, variables) =>
    edited(({ ClusterClass: { spec }, Cluster }) => {
      spec.variables[0].schema.openAPIV3Schema.default = size;
      spec.variables.push({ name: "note", required: false, schema: { openAPIV3Schema: { type: "string" } } });
      Cluster.spec.topology.variables = variables;
    }, small);
  for (const [variables, outcome] of [
    [undefined, "unchanged"],
    [[{ name: "note", value: "" }], "completes"],
  ]) {
    const result = await plan(fleet("small", variables), fleet("large", variables));
    expect(result.outcome).toBe(outcome);
    expect(result.findings).toContainEqual(expect.objectContaining({ code: "DefaultChanged" }));
  }
});

test("a machine pool's objects are edited in place, after the control plane", async () => {
  const from = edited(({ ClusterClass: { spec }, Cluster }) => {
    const { bootstrap, infrastructure } = spec.workers.machineDeployments[0];
    const templateRef = { ...infrastructure.templateRef, kind: "SandboxMachinePoolTemplate" };
    spec.workers.machinePools = [{ class: "worker", bootstrap, infrastructure: { templateRef } }];
    const selector = { ...templateRef, name: undefined, matchResources: { machinePoolClass: { names: ["work*"] } } };
    spec.patches[0].definitions.push({ selector, jsonPatches: [spec.patches[0].definitions[0].jsonPatches[0]] });
    Cluster.spec.topology.workers = { machinePools: [worker("spot", { replicas: 2 }), worker("gpu")] };
  }, small);
  from.push({ ...from.find(({ kind }) => kind === "SandboxMachineTemplate"), kind: "SandboxMachinePoolTemplate" });
  expect((await plan(from, from)).outcome).toBe("unchanged");
  const result = await plan(
    from,
    withTopology({ version: "v1.33.4", variables: [{ name: "workerSize", value: "large" }] }, from),
  );
  expect(problems(result).map(({ code }) => code)).not.toContain("TopologyUnsettled");
  const pools = result.pools.filter(({ kind }) => kind === "MachinePool");
  expect(pools).toHaveLength(2);
  for (const pool of pools)
    expect(sources({ pools: [pool] })).toEqual(["spec.topology.version", "variable workerSize, through patch size"]);
});
