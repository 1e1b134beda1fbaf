import { expect, test } from "vitest";
import { requestsOf } from "../../src/disruption/fit/requests.ts";
import { Scheduler } from "../../src/disruption/fit/scheduler.ts";
import { apartOver, asks, chance, hostname, node, pod, selecting, zone } from "../support/workloads.ts";

const cpu = (amount: string, more = {}) => ({ name: "c", resources: { requests: { cpu: amount } }, ...more });
const sidecar = (amount: string) => cpu(amount, { restartPolicy: "Always" });

test.each([
  ["containers add up", { containers: [cpu("1"), cpu("2")] }, 3000],
  ["a limit stands in for a request", { containers: [{ name: "c", resources: { limits: { cpu: "2" } } }] }, 2000],
  [
    "the largest init container counts if it is more",
    { containers: [cpu("1")], initContainers: [cpu("3"), cpu("2")] },
    3000,
  ],
  [
    "a sidecar runs beside later init containers",
    { containers: [cpu("1")], initContainers: [sidecar("1"), cpu("3")] },
    4000,
  ],
  ["but not beside earlier ones", { containers: [cpu("1")], initContainers: [cpu("3"), sidecar("1")] }, 3000],
  [
    "overhead comes on top of the pod's own request",
    { containers: [cpu("1")], resources: { requests: { cpu: "2" } }, overhead: { cpu: "250m" } },
    2250,
  ],
])("%s", (_name, spec, millicores) => {
  expect(requestsOf(spec).get("cpu")).toBe(millicores);
});

function cluster(nodes: any[], pods: any[] = []) {
  const scheduler = new Scheduler();
  const add = (one: any) => {
    const tenant = { pod: one, demand: scheduler.demands.of(one) };
    scheduler.add(tenant);
    return tenant;
  };
  for (const one of nodes) scheduler.setNode(one.metadata.name, one);
  pods.forEach(add);
  const place = (spec = {}) => {
    const demand = scheduler.demands.of(pod("web-new", undefined, spec));
    return scheduler.find(demand)?.name ?? scheduler.misfit(demand).refusals.map(({ text }) => text);
  };
  return { scheduler, add, place };
}

const size = { cpu: "2", pods: "3" };
const port = { containers: [{ name: "c", ports: [{ containerPort: 80 }] }], hostNetwork: true };
const spread = {
  topologySpreadConstraints: [
    { maxSkew: 1, topologyKey: hostname, whenUnsatisfiable: "DoNotSchedule", labelSelector: selecting("web") },
  ],
};

test.each([
  ["cpu", node("a", { size }), [pod("x-0", "a", asks({ cpu: "1" }))], asks({ cpu: "1001m" }), "too little free cpu"],
  ["pod count", node("a", { size }), ["0", "1", "2"].map((at) => pod(`x-${at}`, "a")), {}, "the limit on pods"],
  ["a device", node("a", { size }), [], asks({ "example.com/gpu": 1 }), "too little free example.com/gpu"],
  ["a host port", node("a"), [pod("x-0", "a", port)], port, "host port 80"],
  ["a selector", node("a"), [], { nodeSelector: { [hostname]: "b" } }, "its node selector or node affinity"],
  ["a taint", node("a", { taints: [{ key: "gpu", effect: "NoSchedule" }] }), [], {}, "the taint gpu"],
  ["a cordon", node("a", { unschedulable: true }), [], {}, "a cordon"],
  ["lost readiness", node("a", { ready: "Unknown" }), [], {}, "the taint node.kubernetes.io/unreachable"],
  [
    "anti-affinity",
    node("a"),
    [pod("web-0", "a")],
    apartOver(hostname, "web"),
    `its pod anti-affinity over ${hostname}`,
  ],
  [
    "a neighbour",
    node("a"),
    [pod("x-0", "a", apartOver(hostname, "web"))],
    {},
    `another pod's anti-affinity over ${hostname}`,
  ],
])("a node is ruled out by %s", (_name, only, pods, spec, reason) => {
  expect(cluster([only], pods).place(spec)).toEqual([reason]);
});

test("a finished pod takes no room, and a node of unknown size takes anything", () => {
  expect(
    cluster([node("a", { size })], [pod("x-0", "a", { phase: "Succeeded", ...asks({ cpu: 2 }) })]).place(
      asks({ cpu: 2 }),
    ),
  ).toBe("a");
  expect(cluster([node("a")]).place(asks({ cpu: 999, "example.com/gpu": 8 }))).toBe("a");
});

test("a cordoned node still counts in a spread, until it is gone", () => {
  const { scheduler, place } = cluster([node("a", { unschedulable: true }), node("b")], [pod("web-0", "b")]);
  expect(place(spread)).toContain(`its topology spread over ${hostname}`);
  scheduler.setNode("a", undefined);
  expect(place(spread)).toBe("b");
});

test("a busy node beats an empty one that would rather not have the pod", () => {
  const outdated = node("old", { taints: [{ key: "outdated", effect: "PreferNoSchedule" }] });
  const { place } = cluster([outdated, node("new", { size })], [pod("x-0", "new", asks({ cpu: 1 }))]);
  expect([place(), place(asks({ cpu: 2 }))]).toEqual(["new", "old"]);
});

test("counts kept through any changes give the answers of a fresh count", () => {
  const { below, pick, oneIn } = chance(3);
  const zoneSpread = {
    topologySpreadConstraints: [
      { ...spread.topologySpreadConstraints[0], topologyKey: zone, nodeTaintsPolicy: "Honor" },
    ],
  };
  const specs = [
    asks({ cpu: "700m" }),
    port,
    spread,
    zoneSpread,
    apartOver(zone, "web"),
    { nodeSelector: { [hostname]: "n3" } },
  ];
  const { scheduler, add } = cluster([]);
  const nodes = new Map<string, any>();
  const tenants: any[] = [];
  for (let step = 0; step < 600; step++) {
    const name = `n${below(9)}`;
    if (oneIn(3)) {
      const changed = oneIn(3)
        ? undefined
        : node(name, { size, labels: { [zone]: pick("a", "b", "c") }, unschedulable: oneIn(4) });
      nodes.set(name, changed);
      scheduler.setNode(name, changed);
    } else if (tenants.length > below(30)) {
      scheduler.remove(tenants.splice(below(tenants.length), 1)[0]);
    } else {
      tenants.push(add(pod(`${pick("web", "db")}-${step}`, name, pick(...specs))));
    }
    const fresh = cluster(
      [...nodes.values()].filter(Boolean),
      tenants.map((tenant) => tenant.pod),
    ).scheduler;
    const probe = pod("web-new", undefined, pick(...specs));
    const [kept, counted] = [scheduler, fresh].map((one) => one.find(one.demands.of(probe))?.load);
    expect(kept).toBe(counted);
  }
});
