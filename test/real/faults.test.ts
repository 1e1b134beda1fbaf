// Each fault strikes two rollouts that are under way, one by replacement and one in place.
import { execFile } from "node:child_process";
import { setTimeout as delay } from "node:timers/promises";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, onTestFailed, onTestFinished, test } from "vitest";
import { k8s } from "../../src/api/kubernetes.ts";
import { freePort } from "../../src/sandbox/programs.ts";
import { parseRules } from "../../src/updater/rules-file.ts";
import { newImage, newVersion, rulesDocument, rulesFile } from "../support/example-pool.ts";
import { expectWithinBudget, type Pool, startPool } from "../support/live-pool.ts";
import { controlPlanePrograms, describeWith, program } from "../support/needs.ts";
import { relayedKubeconfig } from "../support/relay.ts";
import { type ApiServer, eventually, restartApiServer, startDaemon, startSandbox } from "../support/sandbox.ts";

describeWith([...controlPlanePrograms, "etcdctl"], "rollouts on real Kubernetes finish within every budget", () => {
  let sandbox: ApiServer;
  let replaced: Pool;
  let updated: Pool;
  let bystander: Pool;
  let round = 0;

  beforeAll(async () => {
    sandbox = await startSandbox({ manager: false, rules: parseRules(rulesDocument, rulesFile) });
    const installer = startDaemon(["run", "--kubeconfig", sandbox.kubeconfig]);
    const starting = (namespace: string) => startPool(sandbox, namespace);
    [replaced, updated, bystander] = await Promise.all(["replaced", "updated", "bystander"].map(starting));
    await installer.stop();
  });
  afterAll(async () => {
    for (const pool of [replaced, updated, bystander]) pool?.close();
    await sandbox?.close();
  });

  /** Each is a user of its own, so that the audit log tells them apart. */
  async function startManager(user: string, leaseSeconds: number, ...flags: string[]) {
    const kubeconfig = await sandbox.kubeconfigAs(user, ["system:masters"]);
    const manager = startDaemon(["run", "--kubeconfig", kubeconfig, "--lease-seconds", `${leaseSeconds}`, ...flags]);
    onTestFailed(() => console.error(`${user}:`, manager.output().split("\n").slice(-30).join("\n")));
    onTestFinished(async () => {
      manager.child.kill("SIGCONT");
      await manager.stop();
    });
    const requests = async () => (await sandbox.audit()).filter((entry) => entry.user.username === user);
    return { ...manager, requests };
  }

  async function leaderAndStandby(name: string) {
    const leader = await startManager(name, 6);
    await leader.says('"leading"');
    const standby = await startManager(`${name}-standby`, 6);
    await standby.says("holds the lease");
    return { leader, standby };
  }

  async function startRollouts() {
    round++;
    await Promise.all([replaced.change(...newImage(replaced, round)), updated.change(...newVersion(updated, round))]);
    await eventually(() => expect(updated.seen().updatedInPlace).toBeGreaterThan(0), 120, 10);
    await eventually(() => expect(replaced.seen().created).toBeGreaterThan(1), 120, 10);
    expect([replaced.seen().deleted < 4, updated.seen().updatedInPlace < 3], "both are unfinished").toEqual([
      true,
      true,
    ]);
  }

  /** An eviction that dies halfway has spent its budget, which Kubernetes would give back only after two minutes. */
  async function refundLostEvictions() {
    for (const budget of await sandbox.api.list<any>(k8s.PodDisruptionBudget)) {
      for (const [pod, time] of Object.entries<string>(budget.status.disruptedPods ?? {})) {
        if (Date.now() - Date.parse(time) < 5000) continue;
        await sandbox.api.patch(budget, { status: { disruptedPods: { [pod]: null } } }, "status");
      }
    }
  }

  /** Settling counts the Nodes, infrastructure machines and configs, and the cordons. */
  async function expectFinished(expectBudget = expectWithinBudget) {
    // The API server may still be finding etcd again.
    const refunding = setInterval(() => refundLostEvictions().catch(() => {}), 1000);
    await Promise.all([replaced.settled(), updated.settled()]).finally(() => clearInterval(refunding));
    expect(replaced.seen()).toMatchObject({ created: 4, deleted: 4, updatedInPlace: 0 });
    expect(updated.seen()).toMatchObject({ created: 1, deleted: 1, updatedInPlace: 3 });
    expect(updated.nodes().map(({ status }) => status.nodeInfo.kubeletVersion)).toEqual(
      Array(4).fill(`v1.34.${round}`),
    );
    for (const pool of [replaced, updated]) {
      expectBudget(pool);
      const wanted = pool.machines().map(({ spec }) => spec.bootstrap.dataSecretName);
      await eventually(async () => {
        const secrets = await sandbox.api.list(k8s.Secret, { namespace: pool.pool().metadata.namespace });
        expect(secrets.flatMap(({ data, metadata }) => (data?.format ? metadata.name : []))).toEqual(wanted.sort());
      });
    }
  }

  test("when the leader is killed", async () => {
    const { leader } = await leaderAndStandby("killed");
    await startRollouts();
    await leader.stop("SIGKILL");
    await expectFinished();
  });

  test("when the leader freezes past its lease, and wakes while its successor is at work", async () => {
    const { leader, standby } = await leaderAndStandby("frozen");
    await startRollouts();
    leader.child.kill("SIGSTOP");
    await standby.says('"leading"');
    const { created } = replaced.seen();
    await eventually(() => expect(replaced.seen().created).toBeGreaterThan(Math.min(created, 3)), 120, 10);
    const wokenAt = Date.now();
    leader.child.kill("SIGCONT");
    await leader.says("no longer leading");
    await expectFinished();
    const late = (await leader.requests())
      .filter(({ requestReceivedTimestamp }) => Date.parse(requestReceivedTimestamp) >= wokenAt)
      .filter(({ verb, objectRef }) => !["get", "list", "watch"].includes(verb) && objectRef.resource !== "leases");
    expect(late.map(({ verb, requestURI }) => `${verb} ${requestURI}`)).toEqual([]);
  });

  test("when the API server is killed, and stays away for longer than the leader may lead", async () => {
    const { leader } = await leaderAndStandby("deposed");
    await startRollouts();
    await restartApiServer(sandbox, () => leader.says("no longer leading"));
    await expectFinished();
  });

  test("when etcd is killed under the API server, and the leader keeps its caches", async () => {
    const leader = await startManager("patient", 120);
    await startRollouts();
    await sandbox.controlPlane.stop("etcd");
    await delay(2000);
    await sandbox.controlPlane.start("etcd");
    await expectFinished();
    expect(leader.output()).not.toContain("no longer leading");
  });

  test("when etcd is compacted past the place where the leader's watches broke off", async () => {
    const leader = await startManager("behind", 300);
    await startRollouts();
    const etcdctl = async (...args: string[]) =>
      (await promisify(execFile)(program("etcdctl")!, [...sandbox.controlPlane.setup.etcdFlags, ...args])).stdout;
    leader.child.kill("SIGSTOP");
    let compactedAt = 0;
    // A running API server would serve the old history from its own cache.
    await restartApiServer(sandbox, async () => {
      compactedAt = JSON.parse(await etcdctl("put", "/unrelated", "", "-w", "json")).header.revision;
      await etcdctl("compact", "--physical", String(compactedAt));
    });
    const earlier = (await leader.requests()).length;
    leader.child.kill("SIGCONT");
    await expectFinished();
    const reads = (await leader.requests())
      .slice(earlier)
      .filter(({ verb, objectRef }) => objectRef?.resource === "machinesets" && ["list", "watch"].includes(verb));
    expect(Number(/resourceVersion=(\d+)/.exec(reads[0].requestURI)?.[1])).toBeLessThan(compactedAt);
    expect(reads.map(({ verb }) => verb)).toContain("list");
    expect(leader.output()).not.toContain("no longer leading");
  });

  test("when their clusters are cut off, which holds up no other", async () => {
    const relay = await relayedKubeconfig(sandbox, [
      ["replaced", "demo"],
      ["updated", "demo"],
    ]);
    const address = `127.0.0.1:${await freePort()}`;
    await startManager("far", 15, "--metrics-addr", address);
    await startRollouts();
    relay.setCut(true);
    // A machine that has been drained already may still go.
    const mostDeleted = replaced.seen().deleted + 1;
    await bystander.change(...newImage(bystander));
    await bystander.settled();
    expectWithinBudget(bystander);
    await eventually(async () => {
      const metrics = await (await fetch(`http://${address}/metrics`)).text();
      expect(metrics).toContain('cluster_reachable{namespace="replaced",name="demo"} 0');
    });
    await delay(1000);
    expect(replaced.seen().deleted).toBeLessThanOrEqual(mostDeleted);
    relay.setCut(false);
    // Machines that cannot be seen may be reported as unavailable. Their Nodes and pods show what was true.
    await expectFinished((pool) => {
      expect(pool.seen()).toMatchObject({ peakMachines: 5, minNodes: 4 });
      expect(pool.seen().minPods).toBeGreaterThanOrEqual(7);
    });
  });
});
