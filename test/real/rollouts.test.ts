import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import { pipeline } from "node:stream";
import { setTimeout as delay } from "node:timers/promises";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { conditionOf } from "../../src/api/conditions.ts";
import { components } from "../../src/sandbox/components.ts";
import { freePort } from "../../src/sandbox/programs.ts";
import { parseRules } from "../../src/updater/rules.ts";
import { rollwright } from "../support/cli.ts";
import { rulesDocument, rulesFile, startPool } from "../support/live-pool.ts";
import { controlPlanePrograms, describeWith } from "../support/needs.ts";
import { type ApiServer, type Daemon, eventually, startDaemon, startSandbox } from "../support/sandbox.ts";

type Pool = Awaited<ReturnType<typeof startPool>>;

const template = (spec: object) => ({ MachineDeployment: { spec: { template: { spec } } } });
const newImage = (pool: Pool) =>
  [
    template({ infrastructureRef: { name: "next" } }),
    pool.copy("SandboxMachineTemplate", "next", { template: { spec: { image: "linux-2" } } }),
  ] as const;
const newUser = (pool: Pool) =>
  [
    template({ bootstrap: { configRef: { name: "next" } } }),
    pool.copy("KubeadmConfigTemplate", "next", { template: { spec: { users: [{ name: "oncall" }] } } }),
  ] as const;
const newVersion = () => [template({ version: "v1.34.1" })] as const;

/** The example's budgets: 4 machines with a surge of 1, and 8 pods of which 1 may be away. */
function expectWithinBudget(pool: Pool) {
  const { peakMachines, minAvailable, minNodes, minPods } = pool.seen();
  expect({ minAvailable, minNodes }).toEqual({ minAvailable: 4, minNodes: 4 });
  expect(peakMachines).toBeLessThanOrEqual(5);
  expect(minPods).toBeGreaterThanOrEqual(7);
}

describeWith(controlPlanePrograms, "rollouts on real Kubernetes", () => {
  let sandbox: ApiServer;
  let manager: Daemon;
  let metricsAddress: string;
  const pools: Pool[] = [];

  async function startManager() {
    metricsAddress = `127.0.0.1:${await freePort()}`;
    manager = startDaemon(["run", "--kubeconfig", sandbox.kubeconfig, "--metrics-addr", metricsAddress]);
  }
  const metrics = async () => (await fetch(`http://${metricsAddress}/metrics`)).text();
  async function poolIn(namespace: string, edits = {}) {
    const pool = await startPool(sandbox, namespace, edits);
    pools.push(pool);
    return pool;
  }

  beforeAll(async () => {
    sandbox = await startSandbox({ manager: false, rules: parseRules(rulesDocument, rulesFile) });
    await startManager();
    await manager.says('"leading"');
  });
  afterEach(({ task }) => {
    if (task.result?.state === "fail") console.error(manager.output().split("\n").slice(-30).join("\n"));
  });
  afterAll(async () => {
    for (const pool of pools) pool.close();
    await manager?.stop();
    await sandbox?.close();
  });

  test.concurrent.each([
    ["replacement", newImage, { created: 4, deleted: 4, updatedInPlace: 0 }],
    ["disruptive", newVersion, { created: 1, deleted: 1, updatedInPlace: 3 }],
    ["harmless", newUser, { created: 0, deleted: 0, updatedInPlace: 4, minPods: 8 }],
  ])("a %s rollout does what plan said, within every budget", async (name, changeOf, counts) => {
    const pool = await poolIn(name);
    const change = changeOf(pool) as [any];
    const { created, deleted, updatedInPlace, peakMachines, minAvailable } = await pool.plan(...change);
    await pool.change(...change);
    await pool.settled();
    expect(pool.seen()).toMatchObject(counts);
    expect(pool.seen()).toMatchObject({ created, deleted, updatedInPlace, peakMachines, minAvailable });
    expectWithinBudget(pool);
  });

  describe.concurrent("a node whose only pod may not leave", () => {
    const setOf = (machine: any) => machine.metadata.ownerReferences[0].name;

    async function stuck(namespace: string, onTimeout: string, maxSurge: number, reason: string, replicas = 1) {
      const rollout = { strategy: { rollingUpdate: { maxSurge } }, drain: { timeoutSeconds: 8, onTimeout } };
      const pool = await poolIn(namespace, {
        MachineDeployment: { spec: { replicas: 5, rollout } },
        // The host port keeps the pods on different nodes.
        Deployment: {
          spec: {
            replicas,
            template: {
              spec: { containers: [{ name: "db", image: "db", ports: [{ containerPort: 80, hostPort: 80 }] }] },
            },
          },
        },
        PodDisruptionBudget: { spec: { minAvailable: replicas, maxUnavailable: null } },
      });
      const pods = pool.pods();
      const [pod] = pods;
      const machine = pool.machines().find(({ status }) => status.nodeRef.name === pod.spec.nodeName);
      await pool.change(...newImage(pool));
      await eventually(() => expect(conditionOf<any>(pool.pool(), "RolloutHeld")?.reason).toBe(reason));
      const updated = () => pool.machines().filter((one) => setOf(one) !== setOf(machine)).length;
      const node = () => pool.nodes().find(({ metadata }) => metadata.name === pod.spec.nodeName);
      async function relaxAndRetry() {
        expect(pool.pods()).toEqual(pods);
        expect(await metrics()).toContain(
          `rollwright_rollout_stalled{kind="MachineDeployment",namespace="${namespace}",name="workers"} 1`,
        );
        // From here on a drain should finish, however busy the machine is.
        const patient = { spec: { rollout: { drain: { timeoutSeconds: 600 } } } };
        await pool.change({ PodDisruptionBudget: { spec: { minAvailable: 0 } }, MachineDeployment: patient });
        const retry = await rollwright([
          "rollout",
          "retry",
          "md/workers",
          "-n",
          namespace,
          "--kubeconfig",
          sandbox.kubeconfig,
        ]);
        expect(retry.code, retry.stderr).toBe(0);
        await pool.settled();
        expect(updated()).toBe(5);
      }
      return { pool, node, updated, relaxAndRetry };
    }

    test("is given back by Stop, and the pool returns to its size", async () => {
      const { pool, node, relaxAndRetry } = await stuck("stop", "Stop", 2, "DrainTimedOut");
      await eventually(() => expect([pool.machines().length, pool.cordoned().length]).toEqual([5, 0]));
      expect(node()).toBeDefined();
      await relaxAndRetry();
    });

    test("is set aside by Quarantine, and the rest are updated", async () => {
      const { pool, node, updated, relaxAndRetry } = await stuck("quarantine", "Quarantine", 2, "Quarantined");
      await eventually(() => expect([pool.machines().length, updated()]).toEqual([6, 5]));
      expect(node()).toMatchObject({
        metadata: { labels: { "rollwright.io/quarantined": "true" } },
        spec: { unschedulable: true },
      });
      await relaxAndRetry();
    });

    test("stops the rollout when its quarantine uses up the surge", async () => {
      const { pool, updated, relaxAndRetry } = await stuck("no-surge", "Quarantine", 1, "Quarantined", 5);
      expect(conditionOf<any>(pool.pool(), "RolloutHeld").message).toMatch(/surge/i);
      expect([pool.machines().length, updated()]).toEqual([6, 1]);
      await relaxAndRetry();
    });
  });

  test("a cluster that is cut off loses no machine, and holds up no other", async () => {
    const target = new URL(sandbox.controlPlane.setup.server);
    const sockets = new Set<Socket>();
    let cut = false;
    const relay = createServer((socket) => {
      sockets.add(socket.on("error", () => {}));
      if (!cut) pipeline(socket, connect(Number(target.port), target.hostname), socket, () => {});
    });
    await once(relay.listen(0, "127.0.0.1"), "listening");
    const setCut = (value: boolean) => {
      cut = value;
      for (const socket of sockets) socket.destroy();
    };
    try {
      const [far, near] = await Promise.all([poolIn("far"), poolIn("near")]);
      const value = btoa(
        sandbox.controlPlane.kubeconfig.replace(target.host, `127.0.0.1:${(relay.address() as any).port}`),
      );
      const secret = { apiVersion: "v1", kind: "Secret", metadata: { namespace: "far", name: "demo-kubeconfig" } };
      await sandbox.api.patch(secret, { metadata: { ownerReferences: null }, data: { value } });
      await eventually(() => expect(sockets.size).toBeGreaterThan(0));
      setCut(true);
      await Promise.all([far.change(...newImage(far)), near.change(...newImage(near))]);
      await near.settled();
      await eventually(async () =>
        expect(await metrics()).toContain('cluster_reachable{namespace="far",name="demo"} 0'),
      );
      await delay(1000);
      expect(far.machines().filter(({ metadata }) => metadata.deletionTimestamp)).toEqual([]);
      expect(far.seen().deleted).toBe(0);
      setCut(false);
      await far.settled();
      expect(far.seen()).toMatchObject({ created: 4, deleted: 4, peakMachines: 5, minNodes: 4 });
    } finally {
      relay.close();
    }
  });

  test("kill -9 of the leader, then a restart of the API server and etcd, ends in the same fleet", async () => {
    const pool = await poolIn("faults");
    const leader = manager;
    await startManager();
    await manager.says("standing by");
    await pool.change(...newImage(pool));
    await eventually(() => expect(pool.cordoned()).toHaveLength(1));
    await leader.stop("SIGKILL");
    await eventually(() => expect(pool.seen().deleted).toBeGreaterThanOrEqual(2));
    // The other two would come back by themselves, but only after backing off for up to a minute.
    await sandbox.controlPlane.stop(...components);
    await sandbox.controlPlane.start("etcd", "kube-apiserver");
    await sandbox.controlPlane.start(...components);
    await pool.settled();
    expect(pool.seen()).toMatchObject({ created: 4, deleted: 4 });
    expectWithinBudget(pool);
  });
});
