import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { conditionOf } from "../../src/api/conditions.ts";
import { freePort } from "../../src/sandbox/programs.ts";
import { parseRules } from "../../src/updater/rules-file.ts";
import { rollwright } from "../support/cli.ts";
import { newImage, newUser, newVersion, rulesDocument, rulesFile } from "../support/example-pool.ts";
import { expectWithinBudget, type Pool, startPool } from "../support/live-pool.ts";
import { controlPlanePrograms, describeWith } from "../support/needs.ts";
import { type ApiServer, type Daemon, eventually, startDaemon, startSandbox } from "../support/sandbox.ts";

describeWith(controlPlanePrograms, "rollouts on real Kubernetes", () => {
  let sandbox: ApiServer;
  let manager: Daemon;
  let metricsAddress: string;
  const pools: Pool[] = [];

  const metrics = async () => (await fetch(`http://${metricsAddress}/metrics`)).text();
  async function poolIn(namespace: string, edits = {}) {
    const pool = await startPool(sandbox, namespace, edits);
    pools.push(pool);
    return pool;
  }

  beforeAll(async () => {
    sandbox = await startSandbox({ manager: false, rules: parseRules(rulesDocument, rulesFile) });
    metricsAddress = `127.0.0.1:${await freePort()}`;
    manager = startDaemon(["run", "--kubeconfig", sandbox.kubeconfig, "--metrics-addr", metricsAddress]);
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
    const change = changeOf(pool);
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
});
