import { describe, expect, test } from "vitest";
import { k8s } from "../../src/api/kubernetes.ts";
import { isPodReady } from "../../src/disruption/pod.ts";
import { MemoryApi } from "../../src/kube/memory.ts";
import { VirtualClock } from "../../src/simulator/clock.ts";
import { WorkloadCluster } from "../../src/simulator/workloads/cluster.ts";
import { apartOver, asks, budget, custom, hostname, node, nodes, pod, workload } from "../support/workloads.ts";

function start(machines: any[], objects: any[]) {
  const clock = new VirtualClock(Date.UTC(2030, 0));
  const api = new MemoryApi(clock);
  const cluster = new WorkloadCluster(api, clock, { podStart: 20, podStop: 10 });
  for (const one of machines) api.put(one);
  const loaded = cluster.load(objects);
  const pods = (nodeName?: string) => api.all(k8s.Pod).filter(({ spec }) => !nodeName || spec?.nodeName === nodeName);
  const change = (name: string, options: object) => api.put(node(name, options));
  return {
    api,
    clock,
    cluster,
    loaded,
    pods,
    change,
    ready: () => pods().filter((one) => isPodReady(one) && !one.metadata.deletionTimestamp).length,
    allowed: (name: string) => api.peek(k8s.PodDisruptionBudget, "shop", name)?.status?.disruptionsAllowed,
    seconds: (count: number) => clock.advance(count * 1000),
    /** Cordons and evicts until nothing more changes. Gives whether the node is empty. */
    async drain(name: string) {
      const current = api.peek(k8s.Node, undefined, name)!;
      api.put({ ...current, spec: { ...current.spec, unschedulable: true } });
      for (let version = 0; version !== api.version; await clock.settle()) {
        version = api.version;
        for (const one of pods(name)) await api.evict(one);
      }
      return pods(name).length === 0;
    },
  };
}

const codes = (findings: any[]) => findings.map(({ severity, code }) => `${severity} ${code}`);
const web = (replicas: number, spec = {}) => workload("Deployment", "web", replicas, spec);
const oneAtATime = budget("web", { maxUnavailable: 1 });

test("manifests start spread out, Ready and at rest", async () => {
  const { api, clock, pods, ready, allowed } = start(nodes(3), [
    web(6),
    workload("DaemonSet", "logs", undefined),
    workload("Job", "once", undefined),
    oneAtATime,
  ]);
  const { version } = api;
  await clock.settle();
  expect(nodes(3).map(({ metadata }) => pods(metadata.name).length)).toEqual([4, 3, 3]);
  expect([ready(), allowed("web"), api.version]).toEqual([10, 1, version]);
});

test("an eviction spends the budget until the replacement is Ready, and a dry run spends nothing", async () => {
  const { api, cluster, pods, allowed, seconds } = start(nodes(3), [web(3), oneAtATime]);
  const evicted: string[] = [];
  cluster.onEviction = (_pod, nodeName) => evicted.push(nodeName);
  const [first, second] = pods() as any[];
  expect((await api.evict(second, { dryRun: true })).code).toBe(201);
  expect((await api.evict(first)).code).toBe(201);
  expect(await api.evict(second)).toEqual({
    code: 429,
    message: expect.stringContaining("needs 2 healthy pods and has 2"),
  });
  expect(pods()).toHaveLength(4);
  await seconds(10);
  expect([pods().length, allowed("web")]).toEqual([3, 0]);
  await seconds(10);
  expect([allowed("web"), evicted]).toEqual([1, [first.spec.nodeName]]);
});

test("a StatefulSet brings the same name back with a new UID, once the old pod is gone", async () => {
  const { api, pods, change, seconds, ready } = start(nodes(2), [
    workload("StatefulSet", "db", 1, { terminationGracePeriodSeconds: 4 }),
  ]);
  const old = pods()[0]!;
  change("n0", { unschedulable: true });
  await api.evict(old);
  await seconds(3);
  expect(pods()).toMatchObject([{ metadata: { uid: old.metadata.uid } }]);
  await seconds(21);
  expect(pods()).toMatchObject([{ metadata: { name: "db-0" }, spec: { nodeName: "n1" } }]);
  expect([ready(), (await api.evict(old)).code]).toEqual([1, 409]);
});

test("a DaemonSet known only from its pods exists, and follows the nodes", async () => {
  const owner = workload("DaemonSet", "logs", undefined);
  const pinned = {
    nodeAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: {
        nodeSelectorTerms: [{ matchFields: [{ key: "metadata.name", operator: "In", values: ["n0"] }] }],
      },
    },
  };
  const { api, clock, pods, change } = start(nodes(1), [pod("logs-a", "n0", { owner, affinity: pinned })]);
  change("new", { taints: [{ key: "uninitialized", effect: "NoSchedule" }] });
  expect(pods("new")).toHaveLength(0);
  change("new", {});
  api.drop(node("n0"));
  await clock.settle();
  expect(pods().map(({ spec }) => spec?.nodeName)).toEqual(["new"]);
  expect(api.peek(k8s.DaemonSet, "shop", "logs")).toBeDefined();
});

test("a pod with no room waits, holds its budget shut, is explained, and starts when a node appears", async () => {
  const { cluster, drain, change, ready } = start(nodes(2), [web(2, apartOver(hostname, "web")), oneAtATime]);
  expect([await drain("n0"), await drain("n1")]).toEqual([true, false]);
  expect(codes(cluster.findings())).toEqual(["warning PodFitsNowhere"]);
  expect(codes(cluster.explain("n1"))).toEqual(["blocker PodFitsNowhere", "blocker UnreadyPods"]);
  change("n2", {});
  change("n3", {});
  expect([await drain("n1"), ready(), cluster.findings()]).toEqual([true, 2, []]);
});

test("the pods of a deleted node are replaced, but an ownerless one is lost", async () => {
  const { api, clock, pods } = start(nodes(2), [web(4), pod("lone", "n0")]);
  api.drop(node("n0"));
  await clock.settle();
  expect(pods().map(({ spec, metadata }) => `${metadata.labels?.app} ${spec?.nodeName}`)).toEqual(
    Array(4).fill("web n1"),
  );
});

describe("a broken pod in a dump", () => {
  const owner = workload("ReplicaSet", "web", 2);
  const broken = pod("web-a", "n0", { owner, ready: false });

  test("stays broken, and blocks its healthy sibling", async () => {
    const { cluster, drain } = start(nodes(3), [owner, broken, pod("web-b", "n1", { owner }), oneAtATime]);
    expect(await drain("n1")).toBe(false);
    expect(cluster.explain("n1")).toMatchObject([
      { code: "UnreadyPods", message: expect.stringContaining("web-a (not Ready)") },
    ]);
  });

  test.each([
    ["a healthy one, given a healthy sibling", true, 2],
    ["another broken one, given none", false, 0],
  ])("is replaced by %s", async (_name, siblingReady, readyAtEnd) => {
    const { drain, ready, pods } = start(nodes(3), [owner, broken, pod("web-b", "n1", { owner, ready: siblingReady })]);
    expect([await drain("n0"), pods().length, ready()]).toEqual([true, 2, readyAtEnd]);
  });
});

describe("R17: a dead node holds a lone pod under minAvailable 1", () => {
  const forEver = { tolerations: [{ key: "node.kubernetes.io/unreachable", operator: "Exists" }] };
  const dead = (policy?: string, spec: object = forEver) => {
    const world = start(nodes(3), [
      web(1, spec),
      budget("web", { minAvailable: 1, unhealthyPodEvictionPolicy: policy }),
    ]);
    world.change("n0", { ready: "Unknown" });
    return world;
  };

  test("nothing bypasses the budget, and the node, pod and budget are named", async () => {
    const { cluster, drain } = dead();
    expect(await drain("n0")).toBe(false);
    expect(cluster.explain("n0")[0]?.objects).toEqual([
      "PodDisruptionBudget/shop/web",
      "Deployment/shop/web",
      "Pod/shop/web-00000",
      "Node/n0",
    ]);
  });

  test("AlwaysAllow lets it go, though its kubelet never confirms that", async () => {
    const { drain, pods, ready } = dead("AlwaysAllow");
    await drain("n0");
    expect([ready(), pods("n0")[0]?.metadata.deletionTimestamp]).toEqual([1, expect.any(String)]);
  });

  test("without the toleration, Kubernetes itself replaces it after five minutes", async () => {
    const { seconds, ready } = dead(undefined, {});
    await seconds(319);
    expect(ready()).toBe(0);
    await seconds(1);
    expect(ready()).toBe(1);
  });

  test("it recovers with its node", async () => {
    const { clock, change, pods } = dead();
    change("n0", {});
    await clock.settle();
    expect(pods("n0").map(isPodReady)).toEqual([true]);
  });
});

test("a budget that is relaxed or deleted takes effect at once", async () => {
  const closed = budget("web", { maxUnavailable: 0 });
  const { api, drain } = start(nodes(3), [web(3), closed, budget("web", { minAvailable: 1 }, "second")]);
  expect(await drain("n0")).toBe(false);
  api.drop(budget("web", {}, "second"));
  expect(await drain("n0")).toBe(false);
  await api.patch(closed, { spec: { maxUnavailable: 1 } });
  expect(await drain("n0")).toBe(true);
});

test.each([
  ["another scheduler", [web(1, { schedulerName: "volcano" })], "unknown PlacementUnknown"],
  ["a resource claim", [web(1, { resourceClaims: [{ name: "gpu" }] })], "unknown PlacementUnknown"],
  [
    "preemption",
    [web(1, { priority: 9, ...asks({ cpu: 2 }) }), pod("low", "n1", asks({ cpu: 2 }))],
    "unknown PlacementUnknown",
  ],
  [
    "a volume that is not given",
    [web(1, { volumes: [{ name: "v", persistentVolumeClaim: { claimName: "v" } }] })],
    "warning VolumeUnknown",
  ],
  [
    "a custom owner's scale",
    [pod("web-a", "n0", { owner: custom("Pool", "web", 1, true)[0] }), oneAtATime],
    "unknown OwnerUnknown",
  ],
  ["an ownerless pod", [pod("lone", "n0")], "warning OwnerlessPods"],
])("%s is reported only once a pod has had to move", async (_name, objects, code) => {
  const { cluster, drain } = start(nodes(2, { size: { cpu: 2 } }), objects);
  expect(cluster.findings()).toEqual([]);
  await drain("n0");
  expect(codes(cluster.findings())).toEqual([code]);
});

test("guarded manifests that fit nowhere leave the answer unknown", () => {
  expect(codes(start(nodes(1), [web(1, { nodeSelector: { gpu: "yes" } }), oneAtATime]).loaded)).toEqual([
    "unknown PodNeverPlaced",
  ]);
});

test("explain follows drain rules", () => {
  const { cluster } = start(nodes(1), [web(1), budget("web", { minAvailable: 1 })]);
  const under = (behavior: string) => codes(cluster.explain("n0", [{ spec: { drain: { behavior } } } as any]));
  expect(["Drain", "Skip", "WaitCompleted"].map(under)).toEqual([
    ["blocker BudgetNeverOpens"],
    [],
    ["unknown PodAwaitsCompletion"],
  ]);
});

test("a StatefulSet recreates a pod only once those before it are Ready", async () => {
  const owner = workload("StatefulSet", "db", 3);
  const given = [0, 1, 2].map((at) => pod(`db-${at}`, `n${at}`, { owner, ready: at > 0 }));
  const { drain, pods, ready } = start(nodes(4), [owner, ...given]);
  await drain("n2");
  await drain("n1");
  expect(pods()).toHaveLength(1);
  await drain("n0");
  expect(ready()).toBe(3);
});
