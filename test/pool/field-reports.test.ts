// Faults that were reported against node rollouts in the field, each with the outcome that would have been right.
import { describe, expect, test } from "vitest";
import { conditionOf, isTrue } from "../../src/api/conditions.ts";
import { kinds } from "../../src/api/kinds.ts";
import { k8s } from "../../src/api/kubernetes.ts";
import { isDeleting } from "../../src/api/object.ts";
import { deployment, hostedCluster, machineSpec, rolling, version } from "../support/fleet.ts";
import { minutes, Scenario } from "../support/scenario.ts";

const fleet = (...patches) => [...hostedCluster(), deployment("web", ...patches)];
const isNew = (machine) => machine.spec.version === "v1.33.5";
const mark = { metadata: { annotations: { "cluster.x-k8s.io/delete-machine": "yes" } } };

test.each([
  { maxSurge: 0, maxUnavailable: 1, peak: 3, minAvailable: 2 },
  { maxSurge: 1, maxUnavailable: 0, peak: 4, minAvailable: 3 },
])(
  "R2: a machine holds its place until it is gone, with maxSurge $maxSurge",
  async ({ maxSurge, maxUnavailable, ...bounds }) => {
    const scenario = await Scenario.settled(fleet(rolling(maxSurge, maxUnavailable)), { durations: { delete: 600 } });
    await scenario.edit(version("v1.33.5"));
    await scenario.settle();
    expect(scenario.seen).toEqual({ created: 3, deleted: 3, updated: 0, ...bounds });
  },
);

test("R3: scaling mid-rollout never empties the old set", async () => {
  const scenario = await Scenario.settled(fleet({ replicas: 20 }, rolling(2, 0)), {
    boots: (machine) => !isNew(machine),
  });
  const sizes = () => [
    scenario.machines().filter((one) => !isNew(one)).length,
    scenario.machines().filter(isNew).length,
  ];
  await scenario.edit(version("v1.33.5"));
  await scenario.settle();
  expect(sizes()).toEqual([20, 2]);
  await scenario.edit({ replicas: 21 });
  await scenario.settle();
  expect(sizes()).toEqual([20, 3]);
  await scenario.edit({ replicas: 19 });
  await scenario.settle();
  expect(sizes()).toEqual([19, 2]);
  expect(scenario.seen.minAvailable).toBe(19);
});

test.each(["Oldest", "Newest"])(
  "R4: scaling down by one deletes one provisioning machine, under order %s",
  async (order) => {
    const scenario = await Scenario.settled(fleet({ deletion: { order } }), { durations: { delete: 300 } });
    const original = scenario.machines().map(({ metadata }) => metadata.name);
    await scenario.edit({ replicas: 6 });
    await scenario.advance(10_000);
    await scenario.edit({ replicas: 5 });
    // Each new manager lists and sorts the machines afresh.
    for (let i = 0; i < 20; i++) {
      await scenario.advance(20_000);
      scenario.faults.crash();
    }
    await scenario.settle();
    expect(scenario.seen).toMatchObject({ created: 3, deleted: 1 });
    expect(scenario.machines().map(({ metadata }) => metadata.name)).toEqual(expect.arrayContaining(original));
  },
);

describe("R5: new machines that never become available", () => {
  test("cost no old machine, and a revert leaves the original ones", async () => {
    const scenario = await Scenario.settled(fleet({ replicas: 5 }));
    const original = scenario.machines().map(({ metadata }) => metadata.uid);
    scenario.shop.api.listen(k8s.Node, (before, node) => {
      if (before || !node) return;
      const conditions = [...node.status!.conditions!, { type: "DiskPressure", status: "True" as const }];
      scenario.shop.api.put({ ...node, status: { ...node.status, conditions } });
    });
    await scenario.edit(version("v1.33.5"));
    await scenario.advance(minutes(120));
    expect(scenario.seen).toMatchObject({ created: 1, deleted: 0, peak: 6 });
    expect(conditionOf(scenario.pool(), "MachinesReady")?.message).toContain("DiskPressure");
    await scenario.edit(version("v1.33.4"));
    await scenario.settle();
    expect(scenario.machines().map(({ metadata }) => metadata.uid)).toEqual(original);
  });

  test("cost no old machine even if those are unavailable too", async () => {
    const scenario = await Scenario.settled(fleet(), { boots: (machine) => !isNew(machine) });
    for (const machine of scenario.machines()) scenario.setNodeCondition(machine, "Ready", "False");
    await scenario.edit(version("v1.33.5"));
    await scenario.settle();
    expect(scenario.seen).toMatchObject({ created: 1, deleted: 0 });
  });
});

test.each([false, true])("R6: reads that lag by 35 s make one set and two machines (restart: %s)", async (restart) => {
  const scenario = await Scenario.settled(hostedCluster());
  let sets = 0;
  scenario.api.listen(kinds.MachineSet, (before) => {
    if (!before) sets++;
  });
  scenario.setLag(35_000);
  scenario.faults.fate = ({ object }) =>
    restart && object.kind === "MachineSet" && scenario.faults.crashes === 0 ? "crash" : undefined;
  await scenario.create(deployment("web", { replicas: 2 }));
  await scenario.settle();
  expect({ sets, machines: scenario.seen.created, crashes: scenario.faults.crashes }).toEqual({
    sets: 1,
    machines: 2,
    crashes: Number(restart),
  });
  expect(scenario.pool().status?.availableReplicas).toBe(2);
});

describe("R8: the autoscaler", () => {
  test("is told to leave a pool's nodes alone until its last old machine is gone", async () => {
    const scenario = await Scenario.settled(fleet());
    const bounds = {
      "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size": "1",
      "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size": "9",
    };
    await scenario.patch(scenario.pool(), { metadata: { annotations: bounds } });
    const hook = "pre-drain.delete.hook.machine.cluster.x-k8s.io/backup";
    const last = scenario.machines().at(-1);
    await scenario.patch(last, { metadata: { annotations: { [hook]: "" } } });
    const shielded = () =>
      scenario
        .machines()
        .map(
          (machine) =>
            scenario.nodeOf(machine).metadata.annotations?.["cluster-autoscaler.kubernetes.io/scale-down-disabled"],
        );

    await scenario.edit(version("v1.33.5"));
    await scenario.advance(minutes(45));
    expect(scenario.machines().filter(isNew)).toHaveLength(3);
    expect(isTrue(scenario.pool(), "RollingOut")).toBe(true);
    expect(shielded()).toEqual(["true", "true", "true", "true"]);

    await scenario.patch(last, { metadata: { annotations: { [hook]: null } } });
    await scenario.settle();
    expect(isTrue(scenario.pool(), "RollingOut")).toBe(false);
    expect(shielded()).toEqual([undefined, undefined, undefined]);
    expect(scenario.seen).toMatchObject({ created: 3, deleted: 3 });
  });

  test("loses the machine that it marked, whichever set that is in", async () => {
    const scenario = await Scenario.settled(fleet({ replicas: 4 }));
    await scenario.edit(version("v1.33.5"));
    await scenario.advance(minutes(3));
    const starting = scenario.machines().filter((machine) => isNew(machine) && !machine.status?.nodeRef);
    expect([scenario.machines().length, starting.length]).toEqual([5, 1]);
    await scenario.patch(starting[0], mark);
    await scenario.edit({ replicas: 3 });
    await scenario.advance(1000);
    expect(isDeleting(scenario.api.peek(kinds.Machine, "default", starting[0]!.metadata.name)!)).toBe(true);
    await scenario.settle();
    expect(scenario.seen.minAvailable).toBe(3);
  });
});

/** A StatefulSet's only pod, on a given node, under a budget that never lets it go. */
function lonePod(scenario, machine, { budget = {}, spec = {} } = {}) {
  const labels = { app: "broker" };
  const pod = {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: "broker-1", namespace: "default", labels },
    spec: { nodeName: machine.status.nodeRef.name, containers: [{ name: "broker" }], ...spec },
    status: { phase: "Running", conditions: [{ type: "Ready", status: "True" }] },
  };
  const guard = {
    apiVersion: "policy/v1",
    kind: "PodDisruptionBudget",
    metadata: { name: "broker", namespace: "default" },
    spec: { minAvailable: 1, selector: { matchLabels: labels }, ...budget },
  };
  scenario.shop.workloads.load([pod, guard]);
  return pod;
}

const stillThere = (scenario, machine) => scenario.api.peek(kinds.Machine, "default", machine.metadata.name);
const stepOf = (scenario, machine) => conditionOf(stillThere(scenario, machine), "Deleting");
const timeouts = (scenario) => scenario.world.events.filter(({ reason }) => reason === "NodeDrainTimedOut");
const drainTimeout = (nodeDrainTimeoutSeconds) => machineSpec({ deletion: { nodeDrainTimeoutSeconds } });

test("R15: a drain follows the node, not a pod's name", async () => {
  const scenario = await Scenario.settled(fleet(drainTimeout(1800)));
  const [a, b] = scenario.machines();
  const pod = lonePod(scenario, a, { budget: { minAvailable: 0 } });
  const asked = new Set();
  scenario.shop.api.evictor = ({ metadata }) => {
    asked.add(metadata.uid);
    return { code: 400, message: "admission webhook denied the request" };
  };
  await scenario.delete(a);
  await scenario.advance(minutes(2));
  expect(stepOf(scenario, a)?.message).toContain("admission webhook denied");

  scenario.shop.api.drop(pod);
  const moved = scenario.shop.api.put({ ...pod, spec: { ...pod.spec, nodeName: b!.status!.nodeRef!.name } });
  await scenario.advance(5000);
  expect(stepOf(scenario, a)?.reason).toBe("WaitingForInfrastructureDeletion");
  await scenario.settle();
  expect([asked.size, asked.has(moved.metadata.uid), timeouts(scenario)]).toEqual([1, false, []]);
});

describe("R16: the drain timeout", () => {
  test("reaches a machine that is already draining", async () => {
    const scenario = await Scenario.settled(fleet(drainTimeout(0)));
    const [victim] = scenario.machines();
    lonePod(scenario, victim);
    await scenario.patch(victim, mark);
    await scenario.edit({ replicas: 2 });
    await scenario.advance(minutes(20));
    expect(stepOf(scenario, victim)?.reason).toBe("DrainingNode");
    await scenario.edit(drainTimeout(300));
    await scenario.advance(0);
    expect(stepOf(scenario, victim)?.reason).not.toBe("DrainingNode");
    await scenario.settle();
    expect([scenario.machines().length, scenario.api.all(kinds.MachineSet).length]).toEqual([2, 1]);
  });

  test("counts from the start of the drain, across a restart", async () => {
    const scenario = await Scenario.settled(fleet(drainTimeout(7200)));
    const [victim] = scenario.machines();
    lonePod(scenario, victim);
    await scenario.advance(minutes(30 * 24 * 60));
    await scenario.delete(victim);
    await scenario.advance(3_600_000);
    scenario.faults.crash();
    await scenario.advance(3_599_000);
    expect(stepOf(scenario, victim)?.reason).toBe("DrainingNode");
    await scenario.advance(1000);
    expect(stepOf(scenario, victim)?.reason).not.toBe("DrainingNode");
  });
});

describe("R17: a dead node with a single-replica pod and a volume", () => {
  async function deadNode(patch, budget = {}) {
    const scenario = await Scenario.settled(fleet(patch));
    const [victim] = scenario.machines();
    lonePod(scenario, victim, { budget, spec: { tolerations: [{ operator: "Exists" }] } });
    const node = scenario.nodeOf(victim);
    scenario.shop.api.put({
      ...node,
      status: { ...node.status, volumesAttached: [{ name: "kubernetes.io/csi/disk^1" }] },
    });
    scenario.setNodeCondition(victim, "Ready", "Unknown");
    await scenario.advance(minutes(5));
    await scenario.delete(victim);
    return { scenario, victim };
  }

  test("is never bypassed silently", async () => {
    const { scenario, victim } = await deadNode({});
    await scenario.advance(minutes(120));
    expect(stepOf(scenario, victim)?.message).toMatch(
      new RegExp(`Node ${victim!.metadata.name}.*default/broker-1.*budget broker`, "s"),
    );
  });

  test("goes under AlwaysAllow, without waiting for its kubelet or its volume", async () => {
    const { scenario, victim } = await deadNode({}, { unhealthyPodEvictionPolicy: "AlwaysAllow" });
    await scenario.advance(minutes(1));
    expect([stillThere(scenario, victim), timeouts(scenario)]).toEqual([undefined, []]);
  });

  test("goes when the drain timeout ends, and that is recorded", async () => {
    const { scenario, victim } = await deadNode(drainTimeout(600));
    await scenario.advance(599_000);
    expect(stepOf(scenario, victim)?.reason).toBe("DrainingNode");
    await scenario.advance(minutes(1));
    expect(stillThere(scenario, victim)).toBeUndefined();
    expect(timeouts(scenario).length).toBeGreaterThan(0);
  });
});

describe("R18: a node that cannot be drained", () => {
  async function stuck(onTimeout, maxSurge) {
    const scenario = await Scenario.settled(
      fleet({ replicas: 5, deletion: { order: "Random" } }, rolling(maxSurge, 0), {
        rollout: { drain: { timeoutSeconds: 1800, onTimeout } },
      }),
    );
    const [victim] = scenario.machines();
    const pod = lonePod(scenario, victim);
    await scenario.edit(version("v1.33.5"));
    await scenario.settle();
    expect(isDeleting(scenario.shop.api.peek(k8s.Pod, "default", pod.metadata.name)!)).toBe(false);
    return { scenario, victim };
  }

  async function retry(scenario, victim) {
    await scenario.shop.api.patch(scenario.shop.api.peek(k8s.PodDisruptionBudget, "default", "broker"), {
      spec: { minAvailable: 0 },
    });
    await scenario.patch(victim, {
      metadata: {
        labels: { "rollwright.io/quarantined": null },
        annotations: { "rollwright.io/drain-timed-out": null },
      },
    });
    await scenario.settle();
    expect(scenario.versions()).toEqual(Array(5).fill("v1.33.5"));
    expect(scenario.hold()).toBeUndefined();
  }

  test("is given back whole under Stop", async () => {
    const { scenario, victim } = await stuck("Stop", 2);
    expect(scenario.machines()).toHaveLength(5);
    expect(isTrue(stillThere(scenario, victim), "Available")).toBe(true);
    expect(scenario.nodeOf(victim).spec?.unschedulable).toBeUndefined();
    expect(scenario.hold()).toEqual({
      reason: "DrainTimedOut",
      message: expect.stringContaining(victim!.metadata.name),
    });
    await retry(scenario, victim);
  });

  test("stays cordoned beside five new ones under Quarantine", async () => {
    const { scenario, victim } = await stuck("Quarantine", 2);
    expect(scenario.versions()).toEqual(["v1.33.4", ...Array(5).fill("v1.33.5")]);
    expect(scenario.nodeOf(victim)).toMatchObject({
      metadata: { labels: { "rollwright.io/quarantined": "true" } },
      spec: { unschedulable: true },
    });
    await retry(scenario, victim);
  });

  test("uses up a surge of one under Quarantine, and the pool says so", async () => {
    const { scenario, victim } = await stuck("Quarantine", 1);
    expect(scenario.hold()?.message).toContain("Quarantine has used up the surge");
    await retry(scenario, victim);
  });
});
