import { describe, expect, onTestFinished, test, vi } from "vitest";
import { conditionOf } from "../../src/api/conditions.ts";
import { kinds } from "../../src/api/kinds.ts";
import { kindNamed } from "../../src/api/object.ts";
import { Memory } from "../../src/controllers/topology/memory.ts";
import { mergePatchOf } from "../../src/hooks/patch.ts";
import { minutes, Scenario } from "../support/scenario.ts";
import { clusterIn, edited, extension, progressOf, setTopology, small, withTopology, worker } from "./fleet.ts";

const machineTemplates = kindNamed<any>("infrastructure.cluster.x-k8s.io", "SandboxMachineTemplate");
const nameInTopology = ({ metadata }) => metadata.labels["topology.cluster.x-k8s.io/deployment-name"] ?? "plane";
const classIn = ({ api }) => api.peek(kinds.ClusterClass, "default", "standard");
const deployment = ({ api }, name) => api.all(kinds.MachineDeployment).find((one) => nameInTopology(one) === name);
const templateOf = (scenario, name) =>
  scenario.api.peek(machineTemplates, "default", deployment(scenario, name).spec.template.spec.infrastructureRef.name);
const sized = (value) => ({ variables: [{ name: "workerSize", value }] });
const annotated = (key) => ({ metadata: { annotations: { [`topology.cluster.x-k8s.io/${key}`]: "" } } });

/** Records "+member version" and "-member version" as machines come and go. */
function machineLog(scenario, log: string[] = []) {
  scenario.api.listen(kinds.Machine, (before, after) => {
    const machine = after ?? before;
    if (!before || !after) log.push(`${after ? "+" : "-"}${nameInTopology(machine)} ${machine.spec.version}`);
  });
  return log;
}

const countsByKind = ({ api }) =>
  Object.fromEntries(api.kinds().flatMap((kind) => (api.all(kind).length ? [[kind.kind, api.all(kind).length]] : [])));

test("a cluster is built with upstream's labels and owners, and is then left alone", async () => {
  const scenario = await Scenario.settled(small);
  expect(progressOf(scenario)).toMatchObject({ status: "True", reason: "ReconcileSucceeded" });
  expect(conditionOf(clusterIn(scenario), "Available")?.status).toBe("True");
  const labels = {
    "cluster.x-k8s.io/cluster-name": "shop",
    "topology.cluster.x-k8s.io/owned": "",
    "topology.cluster.x-k8s.io/deployment-name": "web",
  };
  expect(deployment(scenario, "web")).toMatchObject({
    metadata: {
      name: expect.stringMatching(/^shop-web-\w{5}$/),
      labels,
      managedFields: [{ manager: "capi-topology" }],
    },
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels } } },
  });
  expect(templateOf(scenario, "web")).toMatchObject({
    metadata: {
      labels,
      annotations: { "cluster.x-k8s.io/cloned-from-name": "standard" },
      ownerReferences: [{ kind: "Cluster" }],
    },
    spec: { template: { spec: { size: "small", image: "node-1.32.8" } } },
  });
  expect(scenario.api.all(kinds.KubeadmControlPlane)[0].metadata.ownerReferences).toMatchObject([{ kind: "Cluster" }]);
  expect(scenario.api.all(kinds.MachineHealthCheck)).toHaveLength(2);
  expect(classIn(scenario).status).toMatchObject({
    variables: [{ name: "workerSize", definitions: [{ from: "inline" }] }],
  });
  expect(conditionOf(classIn(scenario), "Ready")?.status).toBe("True");
  expect(scenario.api.peek(machineTemplates, "default", "standard").metadata.ownerReferences).toMatchObject([
    { kind: "ClusterClass" },
  ]);
  expect(await scenario.writesAfterRestart()).toEqual([]);
});

describe("an upgrade", () => {
  test("across two minors visits each with the control plane, moves workers once, and calls every hook in order", async () => {
    const log: string[] = [];
    const names = ["Cluster", "ControlPlane", "Workers"].flatMap((part) => [
      `Before${part}Upgrade`,
      `After${part}Upgrade`,
    ]);
    const noting = (hook) => (request) =>
      void log.push(`${hook} ${request.toKubernetesVersion ?? request.kubernetesVersion}`);
    const hooks = extension(Object.fromEntries(names.map((hook) => [hook, noting(hook)])));
    const scenario = await Scenario.settled(small, { hooks });
    const counts = countsByKind(scenario);
    machineLog(scenario, log);
    await setTopology(scenario, { version: "v1.34.1", ...sized("large") });
    await scenario.settle();
    expect(log.join("\n")).toBe(`BeforeClusterUpgrade v1.34.1
BeforeControlPlaneUpgrade v1.33.4
+plane v1.33.4
-plane v1.32.8
AfterControlPlaneUpgrade v1.33.4
BeforeControlPlaneUpgrade v1.34.1
+plane v1.34.1
-plane v1.33.4
AfterControlPlaneUpgrade v1.34.1
BeforeWorkersUpgrade v1.34.1
+web v1.34.1
-web v1.32.8
+batch v1.34.1
-batch v1.32.8
AfterWorkersUpgrade v1.34.1
AfterClusterUpgrade v1.34.1`);
    expect(hooks.calls[0].request).toMatchObject({
      fromKubernetesVersion: "v1.32.8",
      controlPlaneUpgrades: [{ version: "v1.33.4" }, { version: "v1.34.1" }],
      workersUpgrades: [{ version: "v1.34.1" }],
    });
    expect(clusterIn(scenario).metadata.annotations ?? {}).toEqual({});
    expect(countsByKind(scenario)).toEqual(counts);
  });

  test("moves workers on the way when they would fall four minors behind", async () => {
    const versions = ["v1.32.8", "v1.33.1", "v1.33.4", "v1.34.1", "v1.35.0", "v1.36.2"];
    const scenario = await Scenario.settled(
      edited(({ ClusterClass }) => (ClusterClass.spec.kubernetesVersions = versions), small),
    );
    const log = machineLog(scenario);
    await setTopology(scenario, { version: "v1.36.2" });
    await scenario.settle();
    expect(log.filter((line) => line[0] === "+").join(" ")).toBe(
      "+plane v1.33.4 +plane v1.34.1 +plane v1.35.0 +web v1.35.0 +batch v1.35.0 +plane v1.36.2 +web v1.36.2 +batch v1.36.2",
    );
  });

  test("follows an extension's plan", async () => {
    const steps = [{ version: "v1.33.9" }, { version: "v1.34.1" }];
    const hooks = extension({
      GenerateUpgradePlan: ({ fromControlPlaneKubernetesVersion: plane, fromWorkersKubernetesVersion: workers }) => ({
        controlPlaneUpgrades: steps.filter(({ version }) => version > plane),
        workersUpgrades: steps.filter(({ version }) => version > workers),
      }),
    });
    const upgrade = { external: { generateUpgradePlanExtension: "handler.test" } };
    const objects = edited(
      ({ ClusterClass }) => Object.assign(ClusterClass.spec, { upgrade, kubernetesVersions: undefined }),
      small,
    );
    const scenario = await Scenario.settled(objects, { hooks });
    const log = machineLog(scenario);
    await setTopology(scenario, { version: "v1.34.1" });
    await scenario.settle();
    expect(log.filter((line) => line.startsWith("+web"))).toEqual(["+web v1.33.9", "+web v1.34.1"]);
  });

  test("waits for a blocking hook, which is asked no sooner than it said", async () => {
    let retryAfterSeconds = 60;
    const hooks = extension({ BeforeWorkersUpgrade: () => ({ retryAfterSeconds, message: "backing up" }) });
    const scenario = await Scenario.settled(small, { hooks });
    await setTopology(scenario, { version: "v1.33.4", ...sized("large") });
    await scenario.advance(minutes(20));
    expect(scenario.versions()).toEqual(["v1.32.8", "v1.32.8", "v1.33.4"]);
    expect(templateOf(scenario, "web").spec.template.spec.size).toBe("small");
    expect(progressOf(scenario).message).toContain("BeforeWorkersUpgrade hook is blocking: handler.test: backing up");
    expect(clusterIn(scenario).status.workers.upgradePlan).toEqual([{ version: "v1.33.4" }]);
    expect(hooks.calls.length).toBeLessThanOrEqual(20);
    retryAfterSeconds = 0;
    await scenario.settle();
    expect(scenario.versions()).toEqual(["v1.33.4", "v1.33.4", "v1.33.4"]);
  });

  test("takes as many deployments at once as the annotation allows", async () => {
    const three = withTopology({ workers: { machineDeployments: ["a", "b", "c"].map((name) => worker(name)) } }, small);
    const scenario = await Scenario.settled(three);
    const log = machineLog(scenario);
    const annotations = { "topology.cluster.x-k8s.io/upgrade-concurrency": "2" };
    await scenario.patch(clusterIn(scenario), {
      metadata: { annotations },
      spec: { topology: { version: "v1.33.4" } },
    });
    await scenario.settle();
    expect(log.slice(2).map((line) => line.slice(0, 2))).toEqual(["+a", "+b", "-a", "-b", "+c", "-c"]);
  });

  test.each([
    ["defer-upgrade", ["plane", "a", "c"]],
    ["hold-upgrade-sequence", ["plane", "a"]],
  ])("obeys %s, and goes on when it is lifted", async (key, upgraded) => {
    const workers = (b) => ({ workers: { machineDeployments: [worker("a"), worker("b", b), worker("c")] } });
    const scenario = await Scenario.settled(withTopology(workers(annotated(key)), small));
    const log = machineLog(scenario);
    await setTopology(scenario, { version: "v1.33.4" });
    await scenario.settle();
    expect(log.filter((line) => line[0] === "+")).toEqual(upgraded.map((name) => `+${name} v1.33.4`));
    expect(progressOf(scenario).reason).toBe("MachineDeploymentsUpgradeDeferred");
    await setTopology(scenario, workers({}));
    await scenario.settle();
    expect(progressOf(scenario).status).toBe("True");
    expect(scenario.seen.created).toBe(4);
  });

  test("lets a control plane that is stuck on its first step be steered", async () => {
    const policy = (policy) => ({ controlPlane: { rollout: policy && { inPlace: { policy } } } });
    const scenario = await Scenario.settled(withTopology(policy("Require"), small));
    const plane = () => scenario.api.all(kinds.KubeadmControlPlane)[0];
    await setTopology(scenario, { version: "v1.34.1" });
    await scenario.settle();
    expect([plane().spec.version, scenario.hold(plane())?.reason]).toEqual(["v1.33.4", "InPlaceNotPossible"]);
    await setTopology(scenario, policy(null));
    await scenario.settle();
    expect(new Set(scenario.versions())).toEqual(new Set(["v1.34.1"]));
  });

  test("gives a deployment that waits its windows and its policy, and nothing else", async () => {
    const workers = (rest) => ({
      workers: { machineDeployments: [worker("web", { ...annotated("defer-upgrade"), ...rest })] },
    });
    const scenario = await Scenario.settled(withTopology(workers({}), small));
    await setTopology(scenario, { version: "v1.33.4" });
    await scenario.settle();
    const { spec } = deployment(scenario, "web");
    const steering = { inPlace: { policy: "Require" }, windows: [{ start: "0 22 * * *", durationSeconds: 600 }] };
    await setTopology(scenario, workers({ replicas: 2, rollout: { ...steering, maxAgeSeconds: 60 } }));
    await scenario.settle();
    expect(deployment(scenario, "web").spec).toEqual({ ...spec, rollout: { ...spec.rollout, ...steering } });
    await setTopology(scenario, workers({}));
    await scenario.settle();
    expect(deployment(scenario, "web").spec).toEqual(spec);
  });

  test("creates a new deployment only once the control plane has arrived", async () => {
    const scenario = await Scenario.settled(small);
    const log = machineLog(scenario);
    await setTopology(scenario, {
      version: "v1.33.4",
      workers: { machineDeployments: [worker("web"), worker("new")] },
    });
    await scenario.settle();
    expect(log.indexOf("+new v1.33.4")).toBeGreaterThan(log.indexOf("-plane v1.32.8"));
    expect(scenario.machines().map(nameInTopology).sort()).toEqual(["new", "plane", "web"]);
    expect(countsByKind(scenario)).toMatchObject({
      MachineHealthCheck: 2,
      SandboxMachineTemplate: 4,
      KubeadmConfigTemplate: 3,
    });
  });
});

test("creation and deletion wait for their hooks, and nothing is left behind", async () => {
  const waits = { create: 30, delete: 30 };
  const hooks = extension({
    BeforeClusterCreate: () => ({ retryAfterSeconds: waits.create }),
    AfterControlPlaneInitialized: () => {},
    BeforeClusterDelete: () => ({ retryAfterSeconds: waits.delete }),
  });
  const scenario = new Scenario({ hooks });
  await scenario.create(...small);
  const given = countsByKind(scenario);
  await scenario.advance(minutes(5));
  expect(countsByKind(scenario)).toEqual(given);
  expect(progressOf(scenario).reason).toBe("ClusterCreating");
  waits.create = 0;
  await scenario.settle();
  expect(hooks.calls.filter(({ hook }) => hook === "AfterControlPlaneInitialized")).toHaveLength(1);
  await scenario.delete(clusterIn(scenario));
  await scenario.advance(minutes(5));
  expect(scenario.machines()).toHaveLength(3);
  waits.delete = 0;
  await scenario.settle();
  expect({ ...countsByKind(scenario), Cluster: 1 }).toEqual(given);
  expect(clusterIn(scenario)).toBeUndefined();
});

describe("a rebase", () => {
  async function rebased(edit) {
    const scenario = await Scenario.settled(small);
    const other = edited((objects) => edit(objects), small).filter(({ kind }) => kind !== "Cluster");
    const renamed = JSON.parse(JSON.stringify(other).replaceAll('"standard"', '"other"'));
    await scenario.create(...renamed);
    await setTopology(scenario, { classRef: { name: "other" } });
    await scenario.settle();
    return scenario;
  }

  test("replaces only the machines whose templates differ", async () => {
    const scenario = await rebased(
      ({ KubeadmConfigTemplate }) => (KubeadmConfigTemplate.spec.template.spec = { preKubeadmCommands: ["true"] }),
    );
    expect(scenario.seen).toMatchObject({ created: 2, deleted: 2 });
    expect(templateOf(scenario, "web").metadata.annotations["cluster.x-k8s.io/cloned-from-name"]).toBe("other");
  });

  test("to another kind of infrastructure changes nothing", async () => {
    const scenario = await rebased(({ ClusterClass, SandboxClusterTemplate }) => {
      SandboxClusterTemplate.kind = ClusterClass.spec.infrastructure.templateRef.kind = "OtherClusterTemplate";
      ClusterClass.spec.patches = [];
    });
    expect(progressOf(scenario).message).toMatch(/^IncompatibleClass: .*SandboxCluster.* to OtherCluster/);
    expect(scenario.seen.created).toBe(0);
  });
});

test("other owners' fields are not drift, but an edit to one of ours is undone", async () => {
  const scenario = await Scenario.settled(
    withTopology({ workers: { machineDeployments: [{ name: "web", class: "worker" }] } }, small),
  );
  const template = templateOf(scenario, "web");
  await scenario.patch(template, { spec: { template: { spec: { diskType: "ssd" } } } });
  await scenario.patch(deployment(scenario, "web"), {
    spec: { replicas: 2, rollout: { strategy: { rollingUpdate: { maxSurge: 9 } } } },
  });
  await scenario.settle();
  expect(templateOf(scenario, "web").metadata.name).toBe(template.metadata.name);
  expect(deployment(scenario, "web").spec).toMatchObject({
    replicas: 2,
    rollout: { strategy: { rollingUpdate: { maxSurge: "50%" } } },
  });
  expect(await scenario.writesAfterRestart()).toEqual([]);
});

test("an empty list that a patch leaves is not sent to the API, unless it means something", async () => {
  const objects = edited(({ ClusterClass: { spec } }) => {
    const selector = { ...spec.controlPlane.templateRef, name: undefined, matchResources: { controlPlane: true } };
    const value = { files: [], initConfiguration: { nodeRegistration: { taints: [] } } };
    const jsonPatches = [{ op: "add", path: "/spec/template/spec/kubeadmConfigSpec", value }];
    spec.patches.push({ name: "lists", definitions: [{ selector, jsonPatches }] });
  }, small);
  const { api } = await Scenario.settled(objects);
  expect(api.all(kinds.KubeadmControlPlane)[0].spec.kubeadmConfigSpec).toEqual({
    initConfiguration: { nodeRegistration: { taints: [] } },
  });
});

test("upstream's finalizers do not hold up a fleet that was taken over", async () => {
  const scenario = await Scenario.settled(small);
  for (const pool of [deployment(scenario, "batch"), ...scenario.api.all(kinds.MachineSet)]) {
    const finalizers = [...(pool.metadata.finalizers ?? []), `${pool.kind.toLowerCase()}.topology.cluster.x-k8s.io`];
    await scenario.patch(pool, { metadata: { finalizers } });
  }
  await setTopology(scenario, { workers: { machineDeployments: [worker("web")] } });
  await scenario.settle();
  expect(countsByKind(scenario)).toMatchObject({ MachineDeployment: 1, MachineSet: 1 });
});

test("an extension defines variables, patches templates and may refuse the result", async () => {
  const hooks = extension({
    DiscoverVariables: () => ({
      variables: [{ name: "disk", schema: { openAPIV3Schema: { type: "integer", default: 20 } } }],
    }),
    GeneratePatches: ({ variables, items }, { unit }) => ({
      items: items
        .filter(({ holderReference }) => holderReference.fieldPath === "spec.template.spec.infrastructureRef")
        .map(({ uid }) => ({
          uid,
          ...mergePatchOf({}, { spec: { template: { spec: { disk: variables[0].value + unit } } } }),
        })),
    }),
    ValidateTopology: ({ variables }) => {
      if (variables[0].value > 100) throw new Error("the disk is too large");
    },
  });
  const handlers = ["discoverVariables", "generatePatches", "validateTopology"].map((hook) => [
    `${hook}Extension`,
    "handler.test",
  ]);
  const external = { ...Object.fromEntries(handlers), settings: { unit: "Gi" } };
  const objects = edited(({ ClusterClass }) => ClusterClass.spec.patches.push({ name: "disks", external }), small);
  const scenario = await Scenario.settled(objects, { hooks });
  expect(templateOf(scenario, "web").spec.template.spec).toMatchObject({ disk: "20Gi", image: "node-1.32.8" });
  expect(clusterIn(scenario).spec.topology.variables).toContainEqual({ name: "disk", value: 20 });
  await setTopology(scenario, { variables: [{ name: "disk", value: 500 }] });
  await scenario.settle();
  expect(progressOf(scenario).message).toContain("the disk is too large");
  expect(scenario.seen.created).toBe(0);
});

test("a class cannot call an extension that serves only other namespaces", async () => {
  const hooks = extension({ GeneratePatches: () => ({}) });
  hooks.handlers = (_, hook, namespace?) =>
    hook === "GeneratePatches" && namespace === "other" ? ["handler.test"] : [];
  const patch = { name: "theirs", external: { generatePatchesExtension: "handler.test" } };
  const scenario = new Scenario({ hooks });
  await scenario.create(...edited(({ ClusterClass }) => ClusterClass.spec.patches.push(patch), small));
  await scenario.advance(minutes(1));
  expect(progressOf(scenario).message).toContain("no known extension has this handler for namespace default");
  expect(hooks.calls).toEqual([]);
});

test("nothing is remembered of a pool that is gone", async () => {
  const recall = vi.spyOn(Memory.prototype, "recall");
  onTestFinished(() => recall.mockRestore());
  const scenario = await Scenario.settled(small);
  const remembered = (pool) =>
    [...(recall.mock.contexts.at(-1) as Memory).stored.keys()].filter((name) => name.includes(pool));
  expect(remembered("-batch-")).toHaveLength(4);
  await setTopology(scenario, { workers: { machineDeployments: [worker("web")] } });
  await scenario.settle();
  expect([remembered("-batch-").length, remembered("-web-").length]).toEqual([0, 4]);
});

test("a crash after any of the topology's writes ends as a clean run does", async () => {
  const ours = /Template$|^(Cluster|SandboxCluster|KubeadmControlPlane|MachineDeployment|MachineHealthCheck)$/;
  async function run(crashAt: number) {
    const scenario = new Scenario({ durations: { provision: 1, delete: 0 } });
    let writes = 0;
    scenario.faults.fate = ({ verb, object }) =>
      (verb === "patch"
        ? object.kind === "Cluster"
        : ours.test(object.kind) || (verb === "apply" && object.kind === "Secret")) && ++writes === crashAt
        ? "crash"
        : undefined;
    const log = machineLog(scenario);
    await scenario.create(...withTopology({ workers: { machineDeployments: [worker("web")] } }, small));
    await scenario.settle();
    await setTopology(scenario, { version: "v1.34.1", ...sized("large") });
    await scenario.settle();
    const { annotations = {} } = clusterIn(scenario).metadata;
    return {
      writes,
      end: { log: log.sort(), counts: countsByKind(scenario), annotations, status: progressOf(scenario).status },
    };
  }
  const clean = await run(0);
  expect(clean.end.status).toBe("True");
  for (let crashAt = 1; crashAt <= clean.writes; crashAt++)
    expect((await run(crashAt)).end, `write ${crashAt}`).toEqual(clean.end);
});
