// Each fault strikes a control plane's rollout as an etcd member is removed, before the manager hears that it was.
import { fork } from "node:child_process";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { loadAll } from "js-yaml";
import { afterAll, beforeAll, expect, onTestFailed, test } from "vitest";
import { isTrue } from "../../src/api/conditions.ts";
import { kinds } from "../../src/api/kinds.ts";
import { k8s } from "../../src/api/kubernetes.ts";
import { isDeleting, kindNamed } from "../../src/api/object.ts";
import { Cache } from "../../src/kube/cache.ts";
import { controlPlanePrograms, describeWith } from "../support/needs.ts";
import { relayedKubeconfig } from "../support/relay.ts";
import { eventually, restartApiServer, startSandbox } from "../support/sandbox.ts";

const sandboxMachines = kindNamed("infrastructure.cluster.x-k8s.io", "SandboxMachine");

describeWith(controlPlanePrograms, "a control plane on real Kubernetes keeps its quorum and its budget", () => {
  let sandbox: Awaited<ReturnType<typeof startSandbox>>;
  let watcher: Cache;
  let leader: ReturnType<typeof startManager>;
  let patch = 4;
  let seen = { created: 0, deleted: 0, peak: 0, leastUp: 3, lostQuorum: false };
  let onRemoval: (() => Promise<unknown>) | undefined;
  const managers: ReturnType<typeof startManager>[] = [];
  const etcd = () => sandbox.controlPlanes.etcdOf("default", "shop");
  const plane = async () => (await sandbox.api.get(kinds.KubeadmControlPlane, "default", "shop"))!;

  function startManager() {
    const entry = join(import.meta.dirname, "../support/plane-manager.ts");
    const child = fork(entry, [sandbox.kubeconfig], { execArgv: ["--import", "tsx"], silent: true });
    let output = "";
    child.stderr!.on("data", (chunk) => (output += chunk));
    child.on("message", async ({ id, method, args }: any) => {
      const reply = await etcd()
        [method](...args)
        .then(
          (result) => ({ result }),
          ({ message }) => ({ error: message }),
        );
      if (method === "removeMember") await onRemoval?.();
      child.send({ id, ...reply }, () => {});
    });
    const says = (words: string) => eventually(() => expect(output).toContain(words));
    const manager = { child, says, output: () => output };
    managers.push(manager);
    return manager;
  }

  const settled = () =>
    eventually(async () => {
      const { status, spec, metadata } = await plane();
      const counters = { replicas: 3, availableReplicas: 3, upToDateReplicas: 3 };
      expect(status).toMatchObject({ ...counters, version: spec.version, observedGeneration: metadata.generation });
      const names = async (kind) => (await sandbox.api.list(kind)).map(({ metadata }) => metadata.name).sort();
      const all = await Promise.all([kinds.Machine, k8s.Node, sandboxMachines, kinds.KubeadmConfig].map(names));
      expect(all).toEqual(Array(4).fill([...etcd().members.keys()].sort()));
      expect(etcd().members.size).toBe(3);
    });

  function look() {
    const machines = [...watcher.store(kinds.Machine).objects.values()];
    const isUp = (machine) => !isDeleting(machine) && etcd().isUp(machine.metadata.name);
    seen.peak = Math.max(seen.peak, machines.length);
    seen.leastUp = Math.min(seen.leastUp, machines.filter(isUp).length);
    seen.lostQuorum ||= !etcd().hasQuorum;
  }

  beforeAll(async () => {
    sandbox = await startSandbox({ manager: false });
    leader = startManager();
    await leader.says('"leading"');
    const objects: any[] = loadAll(await readFile("examples/cluster/cluster.yaml", "utf8"));
    for (const object of objects.filter(({ kind }) => kind !== "MachineDeployment"))
      await sandbox.api.apply(object, "test");
    await settled();
    watcher = new Cache(sandbox.api);
    watcher.store(kinds.Machine).listen((before, after) => {
      seen.created += Number(!before);
      seen.deleted += Number(!after);
      look();
    });
    await eventually(() => expect(watcher.store(kinds.Machine).synced).toBe(true));
    etcd().onChange = look;
  });
  afterAll(async () => {
    for (const { child } of managers) child.kill("SIGKILL");
    watcher?.stop();
    await sandbox?.close();
  });

  async function upgradeThrough(fault: () => Promise<unknown>) {
    onTestFailed(() => console.error(leader.output().split("\n").slice(-30).join("\n")));
    seen = { created: 0, deleted: 0, peak: 0, leastUp: 3, lostQuorum: false };
    const struck = new Promise((resolve) => {
      onRemoval = () => {
        onRemoval = undefined;
        resolve(fault());
        return struck.catch(() => {});
      };
    });
    await sandbox.api.patch(await plane(), { spec: { version: `v1.33.${++patch}` } });
    await struck;
    await settled();
    await eventually(
      () => expect(seen).toEqual({ created: 3, deleted: 3, peak: 4, leastUp: 3, lostQuorum: false }),
      10,
    );
    expect(isTrue(await plane(), "EtcdClusterHealthy")).toBe(true);
  }

  async function succeed(signal: NodeJS.Signals) {
    const former = leader;
    former.child.kill(signal);
    leader = startManager();
    await leader.says('"leading"');
    return former;
  }

  test("when the leader is killed", () => upgradeThrough(() => succeed("SIGKILL")));

  test("when the leader freezes, and wakes to find a successor", async () => {
    const frozen = leader;
    await upgradeThrough(async () => (await succeed("SIGSTOP")).child.kill("SIGCONT"));
    await frozen.says("no longer leading");
    frozen.child.kill("SIGKILL");
  });

  test("when the API server is away for longer than the leader may lead", () =>
    upgradeThrough(() => restartApiServer(sandbox, () => leader.says("no longer leading"))));

  test("when the management cluster's etcd is killed", () =>
    upgradeThrough(async () => {
      await sandbox.controlPlane.stop("etcd");
      await sandbox.controlPlane.start("etcd");
    }));

  test("when its cluster is cut off", async () => {
    const relay = await relayedKubeconfig(sandbox, [["default", "shop"]]);
    await upgradeThrough(async () => {
      relay.setCut(true);
      void delay(5000).then(() => relay.setCut(false));
    });
  });
});
