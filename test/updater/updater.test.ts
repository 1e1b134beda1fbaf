import { describe, expect, onTestFinished, test, vi } from "vitest";
import { annotations } from "../../src/api/keys.ts";
import { kinds } from "../../src/api/kinds.ts";
import { k8s } from "../../src/api/kubernetes.ts";
import { kindNamed } from "../../src/api/object.ts";
import { Cache } from "../../src/kube/cache.ts";
import { systemClock } from "../../src/kube/clock.ts";
import { createLogger } from "../../src/kube/live/log.ts";
import { MemoryApi } from "../../src/kube/memory.ts";
import { updateMark } from "../../src/rollout/marks.ts";
import { updaterAnnotations as marks } from "../../src/updater/baseline.ts";
import { parseRules } from "../../src/updater/rules-file.ts";
import { startUpdater } from "../../src/updater/updater.ts";

const entries = [
  { name: "keys", paths: ["bootstrapConfig.spec.users"], affectsAvailability: false },
  { name: "tags", paths: ["infrastructureMachine.spec.tags"], affectsAvailability: false },
  { name: "kubelet", paths: ["machine.spec.version"] },
];
const group = "infrastructure.cluster.x-k8s.io";
const serverKind = kindNamed(group, "Server");
const metadata = { name: "m", namespace: "default" };
const until = (check) => vi.waitUntil(check, { timeout: 10_000, interval: 2 });

/** One machine in set `old`, with a Node and a pod. The test plays the manager. */
function fixture() {
  const [api, cluster] = [new MemoryApi(systemClock), new MemoryApi(systemClock)];
  const owner = {
    apiVersion: kinds.MachineSet.apiVersion,
    kind: "MachineSet",
    name: "old",
    uid: "set",
    controller: true,
  };
  api.put({ apiVersion: `${group}/v1beta2`, kind: "Server", metadata, spec: { tags: { a: "1" } } });
  api.put({ apiVersion: kinds.KubeadmConfig.apiVersion, kind: "KubeadmConfig", metadata, spec: {} });
  api.put({
    apiVersion: kinds.Machine.apiVersion,
    kind: "Machine",
    metadata: { ...metadata, ownerReferences: [owner] },
    spec: {
      clusterName: "c",
      version: "v1",
      providerID: "test://m",
      infrastructureRef: { apiGroup: group, kind: "Server", name: "m" },
      bootstrap: { configRef: { apiGroup: kinds.KubeadmConfig.group, kind: "KubeadmConfig", name: "m" } },
    },
    status: { nodeRef: { name: "n" } },
  });
  cluster.put({ apiVersion: "v1", kind: "Node", metadata: { name: "n" }, spec: { providerID: "test://m" } });
  cluster.put({ apiVersion: "v1", kind: "Pod", metadata, spec: { nodeName: "n" }, status: { phase: "Running" } });
  cluster.evictor = (pod) => {
    cluster.drop(pod);
    return { code: 201, message: "" };
  };

  const peek = (kind) => api.peek<any>(kind, "default", "m");
  const objects = () => ({
    machine: peek(kinds.Machine),
    infrastructureMachine: peek(serverKind),
    bootstrapConfig: peek(kinds.KubeadmConfig),
  });
  const annotate = (values) => api.patch(peek(kinds.Machine), { metadata: { annotations: values } });
  const node = () => cluster.peek(k8s.Node, undefined, "n")!;
  const it = {
    api,
    cluster,
    node,
    objects,
    /** Each command that ran, with the Node's state at the time. */
    ran: [] as string[],
    command: (_rule: string): unknown => undefined,
    handlers: undefined as any,
    stop: async () => {},
    annotation: (key: string) => peek(kinds.Machine).metadata.annotations?.[key],
    async start(rules = entries) {
      await it.stop();
      const [cache, workload] = [new Cache(api), new Cache(cluster)];
      const run = async ({ name }) => {
        const drained = node().spec?.unschedulable && cluster.all(k8s.Pod).length === 0;
        it.ran.push(drained ? `${name} (drained)` : name);
        await it.command(name);
      };
      const parsed = parseRules({ kind: "InPlaceRules", rules }, "rules.yaml");
      const updater = startUpdater(
        { rules: parsed, cache, run, workload: (pass) => pass.on(workload) },
        createLogger("silent"),
      );
      it.handlers = updater.handlers;
      it.stop = () => updater.stop().then(() => [cache, workload].forEach((one) => void one.stop()));
    },
    async settled() {
      await it.start();
      await until(() => it.annotation(marks.baseline));
      return it;
    },
    async begin({ version, users, tags }: any, affectsAvailability = true) {
      await annotate({ [annotations.updateInProgress]: updateMark({ affectsAvailability }) });
      await api.patch(peek(serverKind), { spec: { tags } });
      await api.patch(peek(kinds.KubeadmConfig), { spec: { users } });
      await api.patch(peek(kinds.Machine), { spec: { version } });
    },
    end: () => annotate({ [annotations.updateInProgress]: null }),
    /** Calls UpdateMachine, which may hold its reply this long. */
    update: (milliseconds = 10_000, desired = objects()) =>
      it.handlers.UpdateMachine({ desired }, { deadline: Date.now() + 1000 + milliseconds }),
    canUpdate(from, to, milliseconds = 10_000) {
      const side = ({ version = "v1", users }) => ({
        machineSet: { metadata: { ...metadata, name: "old" }, spec: { template: { spec: { version } } } },
        infrastructureMachineTemplate: { spec: { template: { spec: {} } } },
        bootstrapConfigTemplate: { spec: { template: { spec: { users } } } },
      });
      const call = { deadline: Date.now() + 1000 + milliseconds };
      return it.handlers.CanUpdateMachineSet({ current: side(from), desired: side(to) }, call);
    },
  };
  onTestFinished(() => it.stop());
  return it;
}

const users = [{ name: "a" }];
const finished = { retryAfterSeconds: 0 };
const failing = (name: string) => (rule: string) => rule === name && Promise.reject(new Error("exited with status 3"));

describe("UpdateMachine", () => {
  test("runs just the changed rule, without a drain, in one call, and only once", async () => {
    const it = await fixture().settled();
    await it.begin({ users }, false);
    expect([await it.update(), await it.update()]).toEqual([finished, finished]);
    expect(it.ran).toEqual(["keys"]);
    expect(it.cluster.all(k8s.Pod)).toHaveLength(1);
  });

  test("drains before a disruptive rule, and uncordons after", async () => {
    const it = await fixture().settled();
    await it.begin({ users, version: "v2" });
    expect(await it.update()).toEqual(finished);
    expect(it.ran).toEqual(["keys", "kubelet (drained)"]);
    expect([it.node().spec?.unschedulable, it.annotation(marks.draining)]).toEqual([undefined, undefined]);
  });

  test("runs nothing while a pod cannot be evicted, and says which", async () => {
    const it = await fixture().settled();
    it.cluster.evictor = () => ({ code: 429, message: "not now" });
    await it.begin({ version: "v2" });
    await until(async () => (await it.update(20)).message.includes("Pod default/m: not now"));
    expect(it.ran).toEqual([]);
    await it.end();
    await until(() => !it.node().spec?.unschedulable);
  });

  test("drains a Node that its cache does not show yet", async () => {
    const it = fixture();
    const watch = it.cluster.watch.bind(it.cluster);
    vi.spyOn(it.cluster, "watch").mockImplementation((kind, scope, sink) => {
      if (kind !== k8s.Node) return watch(kind, scope, sink);
      sink.replace([], "0", "v1beta2");
      return () => {};
    });
    await it.settled();
    await it.begin({ version: "v2" });
    expect(await it.update()).toEqual(finished);
    expect(it.ran).toEqual(["kubelet (drained)"]);
  });

  test("starts no further rule once the Machine is paused", async () => {
    const it = await fixture().settled();
    const pause = (value) =>
      it.api.patch(it.objects().machine, { metadata: { annotations: { [annotations.paused]: value } } });
    it.command = (rule) => rule === "keys" && pause("");
    await it.begin({ users, version: "v2" });
    expect(await it.update(200)).toMatchObject({ retryAfterSeconds: 1 });
    await until(() => it.annotation(annotations.paused) === "");
    expect([it.ran, it.node().spec?.unschedulable]).toEqual([["keys"], undefined]);
    await pause(null);
    expect(await it.update()).toEqual(finished);
    expect(it.ran).toEqual(["keys", "kubelet (drained)"]);
  });

  test("leaves the manager's cordon to the manager", async () => {
    const it = await fixture().settled();
    const cordon = {
      metadata: { annotations: { [annotations.cordonedBy]: "manager" } },
      spec: { unschedulable: true },
    };
    await it.cluster.patch(it.node(), cordon);
    await it.begin({ version: "v2" });
    expect(await it.update()).toEqual(finished);
    expect(it.node()).toMatchObject(cordon);
  });

  test("after a restart runs the rule that was cut short, and none that had succeeded", async () => {
    const it = await fixture().settled();
    it.command = (rule) => rule === "kubelet" && new Promise(() => {});
    await it.begin({ users, version: "v2" });
    await until(async () => (await it.update(20)).message === "Running rule kubelet");
    it.command = () => {};
    await it.start();
    expect(await it.update()).toEqual(finished);
    expect(it.ran).toEqual(["keys", "kubelet (drained)", "kubelet (drained)"]);
    expect(it.node().spec?.unschedulable).toBeUndefined();
  });

  test("shows a failure on the Machine, stays cordoned, backs off, and undoes the rule on a revert", async () => {
    const it = await fixture().settled();
    it.command = failing("kubelet");
    await it.begin({ version: "v2" });
    const failure = "Rule kubelet failed: exited with status 3";
    await expect(it.update()).rejects.toThrow(failure);
    await expect(it.update()).rejects.toThrow(failure);
    expect([it.ran.length, it.annotation(marks.failure), it.node().spec?.unschedulable]).toEqual([1, failure, true]);
    it.command = () => {};
    await it.begin({ version: "v1" });
    expect(await it.update()).toEqual(finished);
    expect([it.ran.length, it.annotation(marks.failure)]).toEqual([2, undefined]);
  });

  test("runs nothing when a harmless update turns out to need a disruptive rule", async () => {
    const it = await fixture().settled();
    await it.begin({ users, version: "v2" }, false);
    await expect(it.update()).rejects.toThrow("Rule kubelet affects availability");
    expect([it.ran, it.node().spec?.unschedulable]).toEqual([[], undefined]);
  });

  test("does not take a baseline from a machine that is mid-update, and declines its set", async () => {
    const it = fixture();
    await it.begin({ users });
    await it.start();
    await expect(it.update()).rejects.toThrow("no baseline");
    expect(await it.canUpdate({}, { users })).toEqual({ message: "Machine/default/m has no baseline for these rules" });
    expect([it.ran, it.annotation(marks.baseline)]).toEqual([[], undefined]);
  });

  test("does not finish an update whose rule was removed meanwhile", async () => {
    const it = await fixture().settled();
    await it.begin({ version: "v2" });
    await it.start(entries.slice(0, 2));
    await expect(it.update()).rejects.toThrow("no baseline");
  });

  test("believes the API and not the request", async () => {
    const it = await fixture().settled();
    const forged = { ...it.objects(), bootstrapConfig: { spec: { users: [{ name: "intruder" }] } } };
    await expect(it.update(0, forged)).rejects.toThrow("is not being updated");
    await it.begin({ users });
    await expect(it.update(0, forged)).rejects.toThrow("does not match");
    expect(it.ran).toEqual([]);
  });

  test("keeps one update apart from the next", async () => {
    const it = await fixture().settled();
    for (const change of [{ users }, { tags: { b: "2" } }, { users: null }]) {
      await it.begin(change, false);
      expect(await it.update()).toEqual(finished);
      await it.end();
    }
    expect(it.ran).toEqual(["keys", "tags", "keys"]);
  });
});

describe("CanUpdateMachineSet", () => {
  test("has no side effects", async () => {
    const it = await fixture().settled();
    const before = [it.api.version, it.cluster.version];
    expect(await it.canUpdate({}, { users })).toMatchObject({ affectsAvailability: false });
    expect(await it.canUpdate({}, { version: "v2" })).toMatchObject({ affectsAvailability: true });
    expect([it.api.version, it.cluster.version, it.ran]).toEqual([...before, []]);
  });

  test("waits for the baseline of a machine that has just appeared", async () => {
    const it = fixture();
    await it.start();
    expect(it.annotation(marks.baseline)).toBeUndefined();
    expect((await it.canUpdate({}, { users })).bootstrapConfigTemplatePatch).toBeDefined();
    expect(it.annotation(marks.baseline)).toBeDefined();
  });

  test("fails, and so replaces nothing, while a baseline cannot be written", async () => {
    const it = fixture();
    vi.spyOn(it.api, "patch").mockRejectedValue(new Error("forbidden"));
    await it.start();
    await expect(it.canUpdate({}, { users }, 50)).rejects.toThrow("not recorded yet");
  });

  test("is disruptive when a machine has drifted on a disruptive rule's path", async () => {
    const it = await fixture().settled();
    expect((await it.canUpdate({ version: "v2" }, { version: "v2", users })).affectsAvailability).toBe(true);
  });
});
