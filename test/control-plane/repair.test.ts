import { describe, expect, test } from "vitest";
import { conditionOf } from "../../src/api/conditions.ts";
import { mergePatch } from "../../src/api/json.ts";
import { kinds } from "../../src/api/kinds.ts";
import { k8s } from "../../src/api/kubernetes.ts";
import { kindNamed } from "../../src/api/object.ts";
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
import { minutes } from "../support/scenario.ts";
import { healthCheck, kubeadmCluster, PlaneScenario } from "./support.ts";

const workers = (check, pool = {}, options = {}) =>
  PlaneScenario.of([...hostedCluster(), deployment("web", pool), healthCheck(check)], options);
const checkOf = (s) => s.api.all(kinds.MachineHealthCheck)[0];
const limit = (unhealthyLessThanOrEqualTo) => ({ remediation: { triggerIf: { unhealthyLessThanOrEqualTo } } });
const timeout = (timeoutSeconds) => ({
  checks: { unhealthyNodeConditions: [{ type: "Ready", status: "Unknown", timeoutSeconds }] },
});
const annotate = (s, machine, key) =>
  s.patch(machine, { metadata: { annotations: { [`cluster.x-k8s.io/${key}`]: "" } } });
const revive = (s, machine) => s.setNodeCondition(machine, "Ready", "True");
const deleting = (s) => s.machines().filter((machine) => machine.metadata.deletionTimestamp);

describe("a control plane's repair", () => {
  test("replaces a dead leader, and records it", async () => {
    const s = await PlaneScenario.of([...kubeadmCluster(), healthCheck()]);
    const dead = s.etcd.leader!;
    s.kill(s.machine(dead));
    await s.advance(299_000);
    expect(deleting(s)).toEqual([]);
    await s.settle();
    expect(s.seen).toMatchObject({ created: 1, deleted: 1, peak: 3 });
    expect(s.plane.status!.lastRemediation).toMatchObject({ machine: dead, retryCount: 0 });
    s.expectHealthy(3);
    expect(await s.writesAfterRestart()).toEqual([]);
  });

  test("R23: five members recover from losing two, one change at a time", async () => {
    const s = await PlaneScenario.of([...kubeadmCluster({ replicas: 5 }), healthCheck()]);
    const dead = s.names().slice(0, 2);
    let mostAtOnce = 0;
    s.api.listen(kinds.Machine, () => {
      mostAtOnce = Math.max(
        mostAtOnce,
        s.machines().filter(({ metadata, status }) => metadata.deletionTimestamp || !status?.nodeRef).length,
      );
    });
    s.kill(...dead.map((name) => s.machine(name)));
    await s.settle();
    expect(s.etcdChanges.sort()).toEqual(dead.map((name) => `removeMember ${name}`));
    expect(mostAtOnce).toBe(1);
    s.expectHealthy(5);
  });

  test("R23: with three of five lost, nothing is deleted", async () => {
    const s = await PlaneScenario.of([...kubeadmCluster({ replicas: 5 }), healthCheck()]);
    s.kill(...s.machines().slice(0, 3));
    await s.advance(minutes(120));
    expect([deleting(s), s.seen.deleted, s.etcdChanges, s.waitsFor?.reason]).toEqual([[], 0, [], "EtcdQuorumLost"]);
    expect(conditionOf(s.plane, "Available")).toMatchObject({
      status: "False",
      message: expect.stringContaining("no quorum"),
    });
  });

  test("keeps a healthy member while another is down, even when asked", async () => {
    const s = await PlaneScenario.of([...kubeadmCluster(), healthCheck()]);
    const [a, b] = s.machines();
    s.etcd.stopped.add(a!.metadata.name);
    await annotate(s, b, "remediate-machine");
    await s.advance(minutes(30));
    expect([deleting(s), s.waitsFor?.reason]).toEqual([[], "EtcdQuorumAtRisk"]);
    expect(conditionOf(s.machine(b!.metadata.name), "OwnerRemediated")?.reason).toBe("CannotBeRemediated");
  });

  test("does not delete its only machine until there are others", async () => {
    const s = await PlaneScenario.of([...kubeadmCluster({ replicas: 1 }), healthCheck()]);
    await annotate(s, s.machines()[0], "remediate-machine");
    await s.settle();
    expect([deleting(s), s.waitsFor?.reason]).toEqual([[], "CannotBeRemediated"]);
    await s.editPlane({ replicas: 3 });
    await s.settle();
    expect(s.seen.deleted).toBe(1);
    s.expectHealthy(3);
  });

  test("replaces a first machine that never boots", async () => {
    const tried = new Set();
    const boots = (machine) => [...tried.add(machine.metadata.name)][0] !== machine.metadata.name;
    const s = await PlaneScenario.of([...kubeadmCluster(), healthCheck()], { boots });
    expect(tried.size).toBe(4);
    s.expectHealthy(3);
  });

  test("retries after its period, and maxRetry 2 allows three replacements", async () => {
    let boots = (_machine) => true;
    const remediation = { maxRetry: 2, retryPeriodSeconds: 1800 };
    const s = await PlaneScenario.of([...kubeadmCluster({ remediation }), healthCheck()], {
      boots: (machine) => boots(machine),
    });
    boots = () => false;
    s.kill(s.machines()[0]);
    await s.settle();
    const times = s.world.events.filter(({ reason }) => reason === "SuccessfulDelete").map(({ time }) => time);
    expect(times.map((time) => (time - times[0]!) / 1000)).toEqual([0, 1800, 3600]);
    await s.advance(minutes(24 * 60));
    expect([s.seen.created, s.waitsFor?.reason]).toEqual([3, "RemediationRetriesExhausted"]);
    const stuck = s.names();
    boots = (machine) => !stuck.includes(machine.metadata.name);
    await s.editPlane({ kubeadmConfigSpec: { preKubeadmCommands: ["mend"] } });
    await s.settle();
    s.expectHealthy(3);
  });

  test("a failure after minHealthyPeriodSeconds is no retry", async () => {
    const s = await PlaneScenario.of([...kubeadmCluster({ remediation: { maxRetry: 0 } }), healthCheck()]);
    const original = s.names();
    s.kill(s.machines()[0]);
    await s.advance(minutes(90));
    s.kill(s.machines().find(({ metadata }) => !original.includes(metadata.name)));
    await s.settle();
    expect(s.seen.created).toBe(2);
    s.expectHealthy(3);
  });

  test("removes an etcd member that has no machine", async () => {
    const s = await PlaneScenario.of(kubeadmCluster());
    s.etcd.admit("forgotten", false);
    s.etcd.stopped.add("forgotten");
    await s.advance(minutes(15));
    expect(s.etcdChanges).toEqual(["removeMember forgotten"]);
    s.expectHealthy(3);
  });
});

describe("a health check", () => {
  test("counts its targets, and writes nothing once they are healthy", async () => {
    const s = await workers(limit("40%"), { replicas: 5 });
    expect(checkOf(s).status).toMatchObject({
      expectedMachines: 5,
      currentHealthy: 5,
      remediationsAllowed: 2,
      targets: s.names(),
    });
    expect(await s.writesAfterRestart()).toEqual([]);
  });

  test.each([
    { name: "a deleted Node", harm: (s, machine) => s.shop.api.drop(s.nodeOf(machine)), repaired: 1 },
    {
      name: "the remediate-machine annotation",
      harm: (s, machine) => annotate(s, machine, "remediate-machine"),
      repaired: 1,
    },
    {
      name: "a Machine condition",
      harm: (s, machine) => s.setNodeCondition(machine, "DiskPressure", "True"),
      repaired: 1,
    },
    {
      name: "skip-remediation",
      harm: (s, machine) => annotate(s, machine, "skip-remediation").then(() => s.kill(machine)),
      repaired: 0,
    },
    { name: "a lost connection", harm: (s) => s.world.setReachable("default/shop", false), repaired: 0 },
  ])("repairs $repaired for $name", async ({ harm, repaired }) => {
    const unhealthyMachineConditions = [
      { type: "NodeHealthy", status: "False", timeoutSeconds: 60 },
      { type: "NodeReady", status: "Unknown", timeoutSeconds: 600 },
    ];
    const s = await workers({ checks: { unhealthyMachineConditions } });
    await harm(s, s.machines()[0]);
    await s.advance(minutes(60));
    s.world.setReachable("default/shop", true);
    await s.settle();
    expect(s.seen).toMatchObject({ created: repaired, deleted: repaired });
  });

  test("repairs only inside unhealthyInRange", async () => {
    const s = await workers({ remediation: { triggerIf: { unhealthyInRange: "[2-3]" } } }, { replicas: 5 });
    s.kill(s.machines()[0]);
    await s.settle();
    expect(s.seen.deleted).toBe(0);
    s.kill(s.machines()[1]);
    await s.settle();
    expect(s.seen.deleted).toBe(2);
  });

  test("leaves a machine alone while it restarts for an in-place update", async () => {
    const s = await workers({}, rolling(0, 1), { rules: versionRule(true), durations: { inPlace: 900 } });
    await s.edit(version("v1.33.5"));
    await s.advance(minutes(1));
    const updating = s.machines().find((machine) => machine.status!.phase === "Updating");
    s.kill(updating);
    await s.advance(minutes(16));
    revive(s, updating);
    await s.settle();
    expect(s.seen).toMatchObject({ deleted: 0, updated: 3 });
  });

  test("hands a repair to another controller through templateRef, and takes it back on recovery", async () => {
    const templateRef = { apiVersion: "remediation.example.com/v1", kind: "RebootTemplate", name: "reboot" };
    const s = await workers({ remediation: { templateRef } });
    await s.create({
      ...templateRef,
      name: undefined,
      metadata: { name: "reboot", namespace: "default" },
      spec: { template: { spec: { hard: true } } },
    });
    const requests = () => s.api.all(kindNamed("remediation.example.com", "Reboot"));
    const [machine] = s.machines();
    s.kill(machine);
    await s.settle();
    expect(requests()).toMatchObject([{ metadata: { name: machine!.metadata.name }, spec: { hard: true } }]);
    revive(s, machine);
    await s.settle();
    expect([requests(), s.seen.deleted, conditionOf(s.machines()[0], "ExternallyRemediated")]).toEqual([
      [],
      0,
      undefined,
    ]);
  });

  test("that is deleted calls off the repairs that were queued", async () => {
    const s = await workers({}, { remediation: { maxInFlight: 1 } });
    s.kill(...s.machines());
    await s.advance(310_000);
    await s.delete(checkOf(s));
    await s.settle();
    expect(s.seen.deleted).toBe(1);
  });

  test.each([0, 300])(
    "R5: new Nodes that are Ready but broken cost no old machine, with a timeout of %d s",
    async (timeoutSeconds) => {
      const checks = { unhealthyNodeConditions: [{ type: "DiskBroken", status: "True", timeoutSeconds }] };
      let broken = false;
      const shapeNode = (node) => {
        const [ready] = node.status.conditions;
        return broken ? mergePatch(node, { status: { conditions: [ready, { ...ready, type: "DiskBroken" }] } }) : node;
      };
      const s = await workers({ checks }, { replicas: 5 }, { shapeNode });
      const original = s.names();
      const reported = new Set();
      s.api.listen(kinds.Machine, (_before, machine) => {
        if (!machine || original.includes(machine.metadata.name)) return;
        expect(conditionOf(machine, "Available")?.status).not.toBe("True");
        reported.add(conditionOf(machine, "Ready")?.message);
      });
      broken = true;
      await s.create(machineTemplate("large"));
      await s.edit(machineSpec({ infrastructureRef: templateRef("large") }));
      await s.advance(minutes(120));
      expect(s.seen).toMatchObject({ peak: 6, minAvailable: 5 });
      expect([...reported].join()).toMatch(/MachineHealthCheck shop: .*DiskBroken=True/);
      await s.edit(machineSpec({ infrastructureRef: templateRef("small") }));
      await s.settle();
      expect([s.names(), s.failures()]).toEqual([original, []]);
    },
  );

  test.each([
    { name: "holds, and names what it waits for", budget: {}, deletion: {}, goneAt: undefined },
    {
      name: "ends under AlwaysAllow",
      budget: { unhealthyPodEvictionPolicy: "AlwaysAllow" },
      deletion: {},
      goneAt: 330,
    },
    { name: "ends at the drain timeout", budget: {}, deletion: { nodeDrainTimeoutSeconds: 600 }, goneAt: 930 },
  ])("R17: the drain of a dead node $name", async ({ budget, deletion, goneAt }) => {
    const tolerations = [{ key: "node.kubernetes.io/unreachable", operator: "Exists" }];
    const s = await workers({}, machineSpec({ deletion }), {
      workloads: app("db", 1, { minAvailable: 1, ...budget }, { tolerations }),
    });
    const [pod] = s.shop.api.all(k8s.Pod);
    const machine = s.machine(pod!.spec!.nodeName);
    const node = s.nodeOf(machine);
    s.shop.api.put(mergePatch(node, { status: { volumesAttached: [{ name: "kubernetes.io/csi/disk^db" }] } }));
    const diedAt = s.seconds;
    let took;
    s.api.listen(kinds.Machine, (_before, after) => {
      if (!after) took = s.seconds - diedAt;
    });
    s.kill(machine);
    await s.advance(minutes(60));
    if (goneAt) {
      expect(took).toBeGreaterThanOrEqual(goneAt);
      expect(took).toBeLessThan(goneAt + 5);
      expect(s.world.events.some(({ reason }) => reason === "NodeDrainTimedOut")).toBe(goneAt === 930);
    } else {
      const { message } = conditionOf(s.machine(machine.metadata.name), "Deleting")!;
      for (const name of [node.metadata.name, pod!.metadata.name, "db"]) expect(message).toContain(name);
      expect(took).toBeUndefined();
    }
  });

  test.each([
    { name: "together", gap: 0, seconds: 600 },
    { name: "10 s apart", gap: 10_000, seconds: 600 },
    { name: "together, with no timeout", gap: 0, seconds: 0 },
  ])("R20: a threshold saves ten workers that look dead and recover $name", async ({ gap, seconds }) => {
    const s = await workers({ ...limit("40%"), ...timeout(seconds) }, { replicas: 10 });
    s.kill(...s.machines());
    await s.advance(minutes(15));
    expect(s.machines().map((machine) => conditionOf(machine, "HealthCheckSucceeded")?.status)).toEqual(
      Array(10).fill("False"),
    );
    expect(conditionOf(checkOf(s), "RemediationAllowed")).toMatchObject({
      status: "False",
      message: expect.stringContaining("10 of 10"),
    });
    for (const machine of s.machines()) {
      revive(s, machine);
      if (gap) await s.advance(gap);
    }
    await s.settle();
    expect([s.seen.deleted, checkOf(s).status.currentHealthy]).toEqual([0, 10]);
  });

  test("R20: a machine that stays dead after the outage is still repaired", async () => {
    const s = await workers(limit("40%"), { replicas: 10 });
    s.kill(...s.machines());
    await s.advance(minutes(15));
    for (const machine of s.machines().slice(1)) revive(s, machine);
    await s.settle();
    expect(s.seen).toMatchObject({ deleted: 1, created: 1 });
  });

  test("R20: maxInFlight repairs one at a time, and none that has recovered", async () => {
    const s = await workers(
      timeout(600),
      { replicas: 10, remediation: { maxInFlight: 1 } },
      { durations: { delete: 130 } },
    );
    let inFlight = 0;
    s.api.listen(kinds.Machine, () => {
      inFlight = Math.max(inFlight, deleting(s).length);
    });
    s.kill(...s.machines());
    await s.advance(minutes(15));
    const recovered = s.machines().filter(({ metadata, status }) => !metadata.deletionTimestamp && status?.nodeRef);
    for (const machine of recovered) revive(s, machine);
    await s.settle();
    expect([inFlight, s.seen.deleted]).toEqual([1, 3]);
    expect(s.names()).toEqual(expect.arrayContaining(recovered.map(({ metadata }) => metadata.name)));
  });

  test("R21: a machine that never booted is replaced, and the others are then updated in place", async () => {
    let stuck;
    const boots = ({ metadata }) => {
      stuck ??= metadata.name;
      return metadata.name !== stuck;
    };
    const s = new PlaneScenario({ boots, rules: versionRule(true), durations: { provision: 30 } });
    await s.create(...hostedCluster(), deployment("web", rolling(0, 1)), healthCheck());
    await s.advance(60_000);
    s.reset();
    const booted = s
      .machines()
      .filter(({ metadata }) => metadata.name !== stuck)
      .map(({ metadata }) => metadata.uid);
    await s.edit(version("v1.33.5"));
    await s.settle();
    expect(s.seen).toEqual({ created: 1, deleted: 1, updated: 2, peak: 3, minAvailable: 2 });
    expect(s.machines().map(({ metadata }) => metadata.uid)).toEqual(expect.arrayContaining(booted));
    expect(s.pool().status).toMatchObject({ upToDateReplicas: 3, availableReplicas: 3 });
  });
});
