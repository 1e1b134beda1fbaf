import { describe, expect, test } from "vitest";
import { conditionOf } from "../../src/api/conditions.ts";
import { mergePatch } from "../../src/api/json.ts";
import { kinds } from "../../src/api/kinds.ts";
import { k8s } from "../../src/api/kubernetes.ts";
import { kindNamed } from "../../src/api/object.ts";
import { app, deployment, machineTemplate, templateRef, version, versionRule } from "../support/fleet.ts";
import { minutes, start } from "../support/scenario.ts";
import { deleteFirst, kubeadmCluster, PlaneScenario } from "./support.ts";

const upgrade = { version: "v1.34.1" };
const infrastructure = kindNamed("infrastructure.cluster.x-k8s.io", "TestMachine");
const system = (s, kind, name) => s.shop.api.peek(kind, "kube-system", name);
const imageOf = (s, kind, name) => system(s, kind, name).spec.template.spec.containers[0].image;
const configuration = (clusterConfiguration) => ({ kubeadmConfigSpec: { clusterConfiguration } });

describe("a control plane", () => {
  test("is initialized by one machine, joined by the rest, and then left alone", async () => {
    const s = await PlaneScenario.of(kubeadmCluster());
    s.expectHealthy(3);
    const roles = s.api.all(kinds.KubeadmConfig).map(({ spec }) => Boolean(spec.joinConfiguration?.controlPlane));
    expect(roles).toEqual([false, true, true]);
    expect(s.plane.status).toMatchObject({ version: "v1.33.4", initialization: { controlPlaneInitialized: true } });
    for (const machine of s.machines()) expect(machine.status!.certificatesExpiryDate).toMatch(/^2031-/);
    expect(await s.writesAfterRestart()).toEqual([]);
  });

  test.each([
    { name: "creates first", spec: {}, peak: 4, minAvailable: 3 },
    { name: "deletes first under maxSurge 0", spec: deleteFirst, peak: 3, minAvailable: 2 },
    { name: "of one machine", spec: { replicas: 1 }, peak: 2, minAvailable: 1 },
  ])("$name when it is upgraded", async ({ spec, peak, minAvailable }) => {
    const s = await PlaneScenario.of(kubeadmCluster(spec));
    const { replicas } = s.plane.spec;
    const causes = new Set();
    s.api.listen(
      kinds.Machine,
      (before, after) => after || causes.add(before!.metadata.annotations!["rollwright.io/cause"]),
    );
    await s.editPlane(upgrade);
    await s.advance(minutes(2));
    expect(imageOf(s, k8s.DaemonSet, "kube-proxy")).toMatch(/:v1.33.4$/);
    await s.settle();
    s.expectHealthy(replicas);
    expect(s.seen).toEqual({ created: replicas, deleted: replicas, updated: 0, peak, minAvailable });
    expect([...causes]).toEqual(["spec.version: v1.33.4 -> v1.34.1"]);
    expect(s.etcdChanges.filter((change) => change.startsWith("moveLeader")).length).toBeGreaterThan(0);
    expect(system(s, k8s.ConfigMap, "kubeadm-config").data.ClusterConfiguration).toContain("v1.34.1");
    expect(imageOf(s, k8s.DaemonSet, "kube-proxy")).toBe("registry.k8s.io/kube-proxy:v1.34.1");
    expect(await s.writesAfterRestart()).toEqual([]);
  });

  test("gives kubeadm's administrators their rights before the first machine of 1.29 joins", async () => {
    const s = await PlaneScenario.of(kubeadmCluster({ version: "v1.28.9" }));
    const bindings = kindNamed("rbac.authorization.k8s.io", "ClusterRoleBinding");
    const admins = () => s.shop.api.peek(bindings, undefined, "kubeadm:cluster-admins");
    expect(admins()).toBeUndefined();
    await s.editPlane({ version: "v1.29.4" });
    await s.advance(1000);
    expect(admins()).toMatchObject({
      roleRef: { name: "cluster-admin" },
      subjects: [{ kind: "Group", name: "kubeadm:cluster-admins" }],
    });
  });

  test("is upgraded before its workers", async () => {
    const s = await PlaneScenario.of([...kubeadmCluster(), deployment("web")]);
    await s.edit(version(upgrade.version));
    await s.settle();
    expect(s.hold()?.reason).toBe("KubernetesVersionSkew");
    await s.editPlane(upgrade);
    await s.advance(minutes(5));
    expect(s.hold()?.message).toContain("is upgrading to v1.34.1");
    expect(s.pool().status).toMatchObject({ replicas: 3, upToDateReplicas: 0 });
    await s.settle();
    expect(new Set(s.versions())).toEqual(new Set(["v1.34.1"]));
  });

  test("spreads over the failure domains that take control planes, through scaling and rollouts", async () => {
    const failureDomains = [..."abc"]
      .map((name) => ({ name, controlPlane: true }))
      .concat({ name: "d", controlPlane: false });
    const objects = kubeadmCluster().map((one) =>
      one.kind === "TestCluster" ? { ...one, spec: { failureDomains } } : one,
    );
    const s = await PlaneScenario.of(objects);
    const domains = () =>
      s
        .machines()
        .map((machine) => machine.spec.failureDomain)
        .sort()
        .join("");
    for (const [spec, expected] of [
      [upgrade, "abc"],
      [{ replicas: 5 }, "aabbc"],
      [{ replicas: 3 }, "abc"],
    ]) {
      await s.editPlane(spec);
      await s.settle();
      expect(domains()).toBe(expected);
    }
    s.expectHealthy(3);
  });

  test("passes on metadata and timeouts without a rollout, and takes them back", async () => {
    const s = await PlaneScenario.of(kubeadmCluster({ machineTemplate: { metadata: { labels: { old: "1" } } } }));
    const metadata = { labels: { old: null, team: "a" } };
    await s.editPlane({ machineTemplate: { metadata, spec: { deletion: { nodeDrainTimeoutSeconds: 60 } } } });
    await s.settle();
    for (const { metadata } of [...s.machines(), ...s.api.all(kinds.KubeadmConfig), ...s.api.all(infrastructure)]) {
      expect([metadata.labels!.old, metadata.labels!.team]).toEqual([undefined, "a"]);
    }
    expect(s.machines()[0]!.spec.deletion).toEqual({ nodeDrainTimeoutSeconds: 60 });
    expect(s.seen.created).toBe(0);
  });

  test.each([
    { spec: { version: "v1.35.0" }, reason: "MinorVersionSkipped" },
    { spec: { version: "v1.32.9" }, reason: "VersionDowngrade" },
    { spec: { machineTemplate: { spec: { infrastructureRef: templateRef("absent") } } }, reason: "TemplateMissing" },
    { spec: { ...upgrade, rollout: { inPlace: { policy: "Require" } } }, reason: "InPlaceNotPossible" },
  ])("gives up no machine under $reason", async ({ spec, reason }) => {
    const s = await PlaneScenario.of(kubeadmCluster(deleteFirst));
    await s.editPlane(spec);
    await s.settle();
    expect(s.waitsFor?.reason).toBe(reason);
    expect(s.seen).toMatchObject({ created: 0, minAvailable: 3 });
  });

  test("takes back an upgrade whose first machine never came up", async () => {
    const s = await PlaneScenario.of(kubeadmCluster(), {
      boots: (machine) => machine.spec.version !== upgrade.version,
    });
    const original = s.names();
    await s.editPlane(upgrade);
    await s.settle();
    expect(s.waitsFor?.message).toContain("it has no Node yet");
    await s.editPlane({ version: "v1.33.4" });
    await s.settle();
    expect(s.names()).toEqual(original);
    expect(system(s, k8s.ConfigMap, "kubeadm-config").data.ClusterConfiguration).toContain("v1.33.4");
    s.expectHealthy(3);
  });

  test.each([
    { rollout: { after: new Date(start + minutes(600)).toISOString() }, at: 600 },
    { rollout: { maxAgeSeconds: 36_000 }, at: 600 },
    { rollout: { before: { certificatesExpiryDays: 364 } }, at: 1440 },
  ])("replaces its machines when $rollout falls due", async ({ rollout, at }) => {
    const s = await PlaneScenario.of(kubeadmCluster());
    await s.editPlane({ rollout });
    await s.advance(minutes(at - 1) - s.seconds * 1000);
    expect(s.seen.created).toBe(0);
    await s.advance(minutes(60));
    expect(s.seen).toMatchObject({ created: 3, deleted: 3 });
    s.expectHealthy(3);
  });

  test("waits for its window", async () => {
    const s = await PlaneScenario.of(
      kubeadmCluster({ rollout: { windows: [{ start: "0 22 * * *", durationSeconds: 7200 }] } }),
    );
    await s.editPlane(upgrade);
    await s.advance(minutes(9 * 60));
    expect([s.seen.created, s.waitsFor?.reason]).toEqual([0, "OutsideWindow"]);
    await s.settle();
    s.expectHealthy(3);
  });

  test("with external etcd asks no etcd, and may have two machines", async () => {
    const external = { endpoints: ["https://etcd.example.com:2379"], caFile: "/ca", certFile: "/crt", keyFile: "/key" };
    const secrets = ["etcd", "apiserver-etcd-client"].map((name) => ({
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name: `shop-${name}`, namespace: "default" },
      data: { "tls.crt": "eA==", "tls.key": "eA==" },
    }));
    const s = await PlaneScenario.of([
      ...secrets,
      ...kubeadmCluster({ replicas: 2 }, configuration({ etcd: { external } })),
    ]);
    await s.editPlane(upgrade);
    await s.settle();
    expect(s.seen).toMatchObject({ created: 2, deleted: 2, minAvailable: 2 });
    expect([s.etcd.members.size, conditionOf(s.plane, "EtcdClusterHealthy"), s.waitsFor]).toEqual([
      0,
      undefined,
      undefined,
    ]);
  });

  test("moves CoreDNS without replacing a machine, unless its Corefile would break", async () => {
    const s = await PlaneScenario.of(kubeadmCluster());
    const containers = [{ name: "coredns", image: "k8s.gcr.io/coredns:1.6.7" }];
    await s.shop.api.patch(system(s, k8s.Deployment, "coredns"), { spec: { template: { spec: { containers } } } });
    const setCorefile = (Corefile) => s.shop.api.patch(system(s, k8s.ConfigMap, "coredns"), { data: { Corefile } });
    await setCorefile(".:53 {\n  kubernetes {\n    upstream\n  }\n}");
    await s.editPlane(configuration({ dns: { imageTag: "v1.12.1" } }));
    await s.settle();
    expect(s.waitsFor).toMatchObject({
      reason: "CorefileNeedsMigration",
      message: expect.stringContaining("upstream"),
    });
    await setCorefile(".:53 {\n  kubernetes\n}");
    await s.settle();
    expect(imageOf(s, k8s.Deployment, "coredns")).toBe("k8s.gcr.io/coredns/coredns:v1.12.1");
    expect(s.seen.created).toBe(0);
    s.expectHealthy(3);
  });

  test("keeps the last of its machines until another has joined, when a user deletes them all", async () => {
    const s = await PlaneScenario.of(kubeadmCluster());
    for (const machine of s.machines()) await s.delete(machine);
    await s.settle();

    s.expectHealthy(3);
    expect(s.seen).toMatchObject({ created: 3, deleted: 3 });
  });

  test("adopts its machines after a restore has dropped their owners and its status", async () => {
    const s = await PlaneScenario.of(kubeadmCluster());
    const original = s.names();
    for (const machine of s.machines()) s.api.put(mergePatch(machine, { metadata: { ownerReferences: null } }));
    s.api.put({ ...s.plane, status: undefined });
    s.faults.crash();
    await s.settle();
    expect(s.names()).toEqual(original);
    s.expectHealthy(3);
  });

  test("takes over machines from an older release, with no moment of unavailability", async () => {
    const s = await PlaneScenario.of(kubeadmCluster());
    const isOld = (type) => type !== "NodeKubeadmLabelsAndTaintsSet";
    for (const machine of s.machines()) {
      const readinessGates = machine.spec.readinessGates!.filter(({ conditionType }) => isOld(conditionType));
      const conditions = machine.status!.conditions!.filter(({ type }) => isOld(type));
      s.api.put(mergePatch(machine, { spec: { readinessGates }, status: { conditions } }));
    }
    s.faults.crash();
    await s.settle();
    expect([s.seen.created, s.seen.minAvailable, s.machines()[0]!.spec.readinessGates!.length]).toEqual([0, 3, 6]);
  });

  test("touches nothing while its cluster is out of reach", async () => {
    const s = await PlaneScenario.of(kubeadmCluster(deleteFirst));
    s.world.setReachable("default/shop", false);
    await s.editPlane(upgrade);
    await s.advance(minutes(30));
    expect([s.waitsFor?.reason, s.seen.deleted]).toEqual(["ClusterUnreachable", 0]);
    s.world.setReachable("default/shop", true);
    await s.settle();
    s.expectHealthy(3);
  });

  test("goes after the workers, and leaves nothing behind", async () => {
    const s = await PlaneScenario.of([...kubeadmCluster(), deployment("web")]);
    const order = [];
    s.api.listen(kinds.Machine, (before, after) => after || order.push(before!.metadata.name.split("-")[0]));
    await s.delete(s.api.all(kinds.Cluster)[0]);
    await s.settle();
    expect(order).toEqual(["web", "web", "web", "shop", "shop", "shop"]);
    expect(s.api.kinds().flatMap((kind) => s.api.all(kind).map(({ kind }) => kind))).toEqual([]);
  });
});

describe("in place", () => {
  test.each([
    { name: "a spare comes first", spec: {}, affects: true, seen: [1, 1, 2, 4, 3] },
    { name: "maxSurge 0 needs no spare", spec: deleteFirst, affects: true, seen: [0, 0, 3, 3, 2] },
    { name: "a harmless update needs no spare", spec: {}, affects: false, seen: [0, 0, 3, 3, 3] },
    {
      name: "policy Never replaces",
      spec: { rollout: { inPlace: { policy: "Never" } } },
      affects: false,
      seen: [3, 3, 0, 4, 3],
    },
  ])("$name", async ({ spec, affects, seen: [created, deleted, updated, peak, minAvailable] }) => {
    const s = await PlaneScenario.of(kubeadmCluster(spec), { rules: versionRule(affects) });
    await s.editPlane(upgrade);
    await s.settle();
    expect(s.seen).toEqual({ created, deleted, updated, peak, minAvailable });
    expect(s.plane.status!.version).toBe("v1.34.1");
    s.expectHealthy(3);
    expect(await s.writesAfterRestart()).toEqual([]);
  });

  test("templates and configs lose dropped fields and keep the provider's", async () => {
    const rules = [{ ...versionRule(false)[0], paths: [["infrastructureMachine"], ["bootstrapConfig"]] }];
    const templates = [machineTemplate("tagged", { tag: "a" }), machineTemplate("large", { size: "large" })];
    const uses = (name) => ({ machineTemplate: { spec: { infrastructureRef: templateRef(name) } } });
    const objects = kubeadmCluster(uses("tagged"), { kubeadmConfigSpec: { preKubeadmCommands: ["true"] } });
    const s = await PlaneScenario.of([...objects, ...templates], { rules });
    await s.editPlane({ ...uses("large"), kubeadmConfigSpec: { preKubeadmCommands: null, users: [{ name: "ops" }] } });
    await s.settle();
    expect(s.seen).toMatchObject({ created: 0, updated: 3 });
    for (const { spec } of s.api.all(infrastructure))
      expect(spec).toEqual({ size: "large", providerID: expect.any(String) });
    for (const { spec } of s.api.all(kinds.KubeadmConfig))
      expect([spec.users, spec.preKubeadmCommands]).toEqual([[{ name: "ops" }], undefined]);
    s.expectHealthy(3);
  });

  test("nothing starts while a machine is unhealthy", async () => {
    const s = await PlaneScenario.of(kubeadmCluster(), { rules: versionRule(false) });
    s.etcd.alarms.set(s.names()[1]!, "NOSPACE");
    await s.editPlane(upgrade);
    await s.advance(minutes(30));
    expect([s.seen.updated, s.seen.created, s.waitsFor?.message]).toEqual([0, 0, expect.stringContaining("NOSPACE")]);
    s.etcd.alarms.clear();
    await s.advance(minutes(30));
    expect(s.seen).toMatchObject({ created: 0, updated: 3 });
  });

  test("a failure stops the spread, and taking the change back replaces that machine", async () => {
    const s = await PlaneScenario.of(kubeadmCluster(), { rules: versionRule(false), failure: () => "disk full" });
    await s.editPlane(upgrade);
    await s.advance(minutes(30));
    expect([s.waitsFor?.reason, s.versions()]).toEqual(["InPlaceUpdateFailed", ["v1.33.4", "v1.33.4", "v1.34.1"]]);
    await s.editPlane({ version: "v1.33.4" });
    await s.advance(minutes(30));
    expect(s.seen).toMatchObject({ created: 1, deleted: 1 });
    s.expectHealthy(3);
  });
});

describe("field reports", () => {
  test.each([600, Number.POSITIVE_INFINITY])(
    "R22: no member goes while the replacement is a learner for %d s",
    async (seconds) => {
      const s = await PlaneScenario.of(kubeadmCluster(deleteFirst), { durations: { provision: 60 } });
      const [a, b, c] = [...s.etcd.members.keys()] as string[];
      await s.etcd.moveLeader(a!, s.etcd.members.get(b!)!.id);
      s.etcdChanges.length = 0;
      s.world.controlPlanes.learnerSeconds = () => seconds;
      await s.editPlane(upgrade);
      await s.advance(minutes(10));
      expect(s.etcdChanges).toEqual([`removeMember ${a}`]);
      expect(conditionOf(s.plane, "EtcdClusterHealthy")?.message).toContain("is still a learner");
      await s.settle();
      if (seconds === 600) {
        expect(s.etcdChanges).toEqual([
          `removeMember ${a}`,
          `moveLeader ${b}`,
          `removeMember ${b}`,
          `removeMember ${c}`,
        ]);
        s.expectHealthy(3);
      } else {
        expect([s.seen.deleted, s.waitsFor?.message]).toEqual([1, expect.stringContaining("is still a learner")]);
      }
    },
  );

  test("R24: the member goes after the drain and the other hooks, and before the infrastructure", async () => {
    const s = await PlaneScenario.of(kubeadmCluster(), { durations: { podStop: 30 } });
    const leader = s.etcd.leader!;
    const tolerations = [{ operator: "Exists" }];
    const pinned = {
      requiredDuringSchedulingIgnoredDuringExecution: {
        nodeSelectorTerms: [{ matchFields: [{ key: "metadata.name", operator: "In", values: [leader] }] }],
      },
    };
    s.shop.workloads.load(
      app("agent", 2, undefined, {
        tolerations: [{ ...tolerations[0], key: "node-role.kubernetes.io/control-plane" }],
        affinity: { nodeAffinity: pinned },
      }),
    );
    const hook = "pre-terminate.delete.hook.machine.cluster.x-k8s.io/backup";
    await s.patch(s.machine(leader), { metadata: { annotations: { [hook]: "" } } });
    await s.settle();

    const story = [];
    s.etcd.onChange = (change, node) => node === leader && story.push(change);
    s.shop.api.listen(
      k8s.Pod,
      (before, after) =>
        !after &&
        before!.spec!.nodeName === leader &&
        before!.metadata.namespace === "default" &&
        story.push("podExited"),
    );
    s.api.listen(
      infrastructure,
      (before, after) =>
        after?.metadata.name === leader &&
        after.metadata.deletionTimestamp !== before?.metadata.deletionTimestamp &&
        story.push("infrastructureDeleted"),
    );
    s.api.listen(kinds.Machine, (before, after) => {
      const [was, reason] = [before, after].map((machine) => conditionOf(machine, "Deleting")?.reason);
      if (after?.metadata.name !== leader || reason === was) return;
      if (reason === "DrainingNode") story.push("draining");
      if (reason !== "WaitingForPreTerminateHook") return;
      s.world.clock.after(
        60_000,
        () => story.push("hookDone") && s.patch(s.machine(leader), { metadata: { annotations: { [hook]: null } } }),
      );
    });
    await s.editPlane(upgrade);
    await s.settle();
    expect(story).toEqual([
      "moveLeader",
      "draining",
      "podExited",
      "podExited",
      "hookDone",
      "removeMember",
      "infrastructureDeleted",
    ]);
    s.expectHealthy(3);
  });
});
