import { expect, test } from "vitest";
import { conditionOf } from "../../src/api/conditions.ts";
import { k8s } from "../../src/api/kubernetes.ts";
import { isDeleting } from "../../src/api/object.ts";
import { engines } from "../../src/rollout/engine.ts";
import { app, deployment, hostedCluster, rolling, version } from "../support/fleet.ts";
import { minutes, Scenario } from "../support/scenario.ts";

/** A pool of six, where `layout` gives each app's budget and the machines, by position, that its pods are on. */
async function arranged(layout, patches, options = {}) {
  const scenario = await Scenario.settled(
    [...hostedCluster(), deployment("web", { replicas: 6 }, ...patches)],
    options,
  );
  const machines = scenario.machines();
  const objects = Object.entries<any>(layout).flatMap(([name, { budget, on, labels }]) => [
    ...app(name, on.length, budget).slice(1),
    ...on.map((at, index) => ({
      apiVersion: "v1",
      kind: "Pod",
      metadata: {
        ...{ name: `${name}-${index}`, namespace: "default", labels: { app: name, ...labels } },
        ownerReferences: [{ apiVersion: "apps/v1", kind: "ReplicaSet", name, uid: name, controller: true }],
      },
      spec: { nodeName: machines[at]!.metadata.name, containers: [{ name }] },
      status: { phase: "Running", conditions: [{ type: "Ready", status: "True" }] },
    })),
  ]);
  scenario.shop.workloads.load(objects);
  const taken: number[] = [];
  scenario.world.pools.listen((_pool, before, after) => {
    if (after && isDeleting(after) && !isDeleting(before!))
      taken.push(machines.findIndex(({ metadata }) => metadata.uid === after.metadata.uid));
  });
  const evicted: string[] = [];
  scenario.shop.workloads.onEviction = (pod) => evicted.push(pod.metadata.labels!.app!);
  await scenario.edit(version("v1.33.5"));
  return { scenario, taken, evicted, machines };
}

const shut = { db: { budget: { minAvailable: 1 }, on: [0] } };

test.each([
  { name: "takes last the machine whose pod cannot leave", patches: [], options: {}, taken: [1, 2, 3, 4, 5, 0] },
  { name: "obeys an explicit deletion order", patches: [{ deletion: { order: "Random" } }], options: {}, taken: [0] },
  { name: "goes by name as cluster-api", patches: [], options: { engine: engines["cluster-api"] }, taken: [0] },
])("a rollout $name", async ({ patches, options, ...expected }) => {
  const { scenario, taken, machines } = await arranged(shut, patches, options);
  await scenario.settle();
  expect(taken).toEqual(expected.taken);
  const stuck = scenario.machines().find(({ metadata }) => metadata.uid === machines[0]!.metadata.uid);
  expect(conditionOf(stuck, "Deleting")?.message).toMatch(/Pod default\/db-0: .*budget db needs 1 healthy pods/);
});

test("two machines that compete for one budget are not drained at once", async () => {
  const layout = {
    a: { budget: { minAvailable: 2 }, on: [0, 1, 2] },
    b: { budget: { minAvailable: 2 }, on: [3, 4, 5] },
  };
  const { scenario, taken } = await arranged(layout, [rolling(2, 0)]);
  await scenario.settle();
  expect(taken).toEqual([0, 3, 1, 4, 2, 5]);
});

test("with no room to spare, a rival waits rather than cordon the room that the other needs", async () => {
  const layout = { a: { budget: { minAvailable: 11 }, on: [0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5] } };
  const { scenario } = await arranged(layout, [rolling(0, "100%")]);
  await scenario.settle();
  expect(scenario.versions()).toEqual(Array(6).fill("v1.33.5"));
});

test("evicted pods go to new machines, so each moves once", async () => {
  const { scenario, evicted } = await arranged({ a: { on: [0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5] } }, []);
  await scenario.settle();
  expect(evicted).toHaveLength(12);
});

test.each([
  { engine: engines.rollwright, seconds: 15 },
  { engine: engines["cluster-api"], seconds: 40 },
])("under $engine.name, two pods of one tight budget are gone after $seconds s", async ({ engine, seconds }) => {
  const { scenario } = await arranged(
    { a: { budget: { minAvailable: 1 }, on: [0, 0] } },
    [{ deletion: { order: "Random" } }],
    { engine },
  );
  await scenario.advance(120_000);
  const began = scenario.seconds;
  let ended = 0;
  scenario.world.pools.listen((_pool, _before, after) => {
    if (!after) ended ||= scenario.seconds;
  });
  await scenario.settle();
  expect(ended - began - scenario.world.options.durations.delete).toBe(seconds);
});

test("drain rules order, skip and wait for pods", async () => {
  const rule = (name, drain) => ({
    apiVersion: "cluster.x-k8s.io/v1beta2",
    kind: "MachineDrainRule",
    metadata: { name, namespace: "default" },
    spec: { drain, pods: [{ selector: { matchLabels: { app: name } } }] },
  });
  const layout = {
    storage: { on: [0] },
    web: { on: [0] },
    agent: { on: [0] },
    job: { on: [0], labels: { "cluster.x-k8s.io/drain": "wait-completed" } },
  };
  const { scenario, evicted } = await arranged(layout, [{ deletion: { order: "Random" } }]);
  await scenario.create(rule("storage", { behavior: "Drain", order: 100 }), rule("agent", { behavior: "Skip" }));
  await scenario.advance(minutes(60));
  expect(evicted).toEqual(["web"]);
  scenario.shop.api.drop(scenario.shop.api.peek(k8s.Pod, "default", "job-0")!);
  await scenario.advance(minutes(1));
  expect([evicted, scenario.seen.deleted]).toEqual([["web", "storage"], 1]);
});

test("a pod that the cache has yet to show is still evicted before its machine goes", async () => {
  const scenario = await Scenario.settled([...hostedCluster(), deployment("web")], { workloads: app("seen", 3) });
  await scenario.edit({ replicas: 2 });
  await scenario.settle();
  const [victim] = scenario.machines();
  for (const pod of scenario.shop.api.all(k8s.Pod)) scenario.shop.api.drop({ ...pod });
  await scenario.shop.api.patch(scenario.nodeOf(victim), { spec: { unschedulable: true } });
  await scenario.settle();
  scenario.setLag(35_000);
  const late = scenario.shop.api.put({
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: "late", namespace: "default" },
    spec: { nodeName: victim!.metadata.name },
  });
  const evicted: string[] = [];
  scenario.shop.workloads.onEviction = (pod) => evicted.push(pod.metadata.name);
  await scenario.delete(victim);
  await scenario.settle();
  expect(evicted).toContain(late.metadata.name);
});

test("a machine with a pre-drain hook is deleted before it is drained, even where the drain comes first", async () => {
  const hook = { "pre-drain.delete.hook.machine.cluster.x-k8s.io/backup": "" };
  const scenario = await Scenario.settled([
    ...hostedCluster(),
    deployment("web", { rollout: { drain: {} }, template: { metadata: { annotations: hook } } }),
  ]);
  await scenario.edit(version("v1.33.5"));
  await scenario.settle();
  expect(
    scenario
      .machines()
      .filter(isDeleting)
      .map((machine) => [conditionOf(machine, "Deleting")?.reason, scenario.nodeOf(machine).spec?.unschedulable]),
  ).toEqual([["WaitingForPreDrainHook", undefined]]);
});

test("scaling goes on while a rollout is stopped, and a revert clears the stop", async () => {
  const { scenario } = await arranged(shut, [
    { deletion: { order: "Random" }, rollout: { drain: { timeoutSeconds: 60 } } },
  ]);
  await scenario.settle();
  await scenario.edit({ replicas: 8 });
  await scenario.settle();
  expect([scenario.machines().length, scenario.hold()?.reason]).toEqual([8, "DrainTimedOut"]);
  await scenario.edit(version("v1.33.4"));
  await scenario.settle();
  expect([scenario.versions(), scenario.hold()]).toEqual([Array(8).fill("v1.33.4"), undefined]);
});
