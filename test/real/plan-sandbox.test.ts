import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { isTrue } from "../../src/api/conditions.ts";
import { kinds } from "../../src/api/kinds.ts";
import { k8s } from "../../src/api/kubernetes.ts";
import { listOf, pinnedWorkload } from "../plan/sample-fleet.ts";
import { rollwright } from "../support/cli.ts";
import { controlPlanePrograms, describeWith } from "../support/needs.ts";
import { eventually, startSandbox } from "../support/sandbox.ts";

const manifests = "examples/sandbox";

describeWith(controlPlanePrograms, "plan against a settled sandbox", () => {
  let sandbox: Awaited<ReturnType<typeof startSandbox>>;
  let live: string[];
  let upgrade: string;

  async function plan(args: string[], stdin = "") {
    const { stdout, stderr } = await rollwright(["plan", ...args, "-o", "json"], { stdin });
    expect(stderr).toBe("");
    return JSON.parse(stdout);
  }

  async function exported(...flags: string[]) {
    const fleet = await sandbox.kubectl(["api-resources", "--namespaced", "-o", "name"]);
    const resources = fleet.split("\n").filter((name) => name.endsWith("cluster.x-k8s.io"));
    const path = join(sandbox.dir, "export.yaml");
    await writeFile(path, await sandbox.kubectl(["get", resources.join(), "-o", "yaml", ...flags]));
    return ["--from", path];
  }

  beforeAll(async () => {
    sandbox = await startSandbox();
    await sandbox.kubectl(["create", "clusterrolebinding", "planner", "--clusterrole=cluster-admin", "--user=planner"]);
    live = ["--kubeconfig", await sandbox.kubeconfigAs("planner")];
    upgrade = (await readFile(join(manifests, "pool.yaml"), "utf8")).replace("v1.34.0", "v1.34.1");
    await sandbox.kubectl(["apply", "-f", manifests]);
    await sandbox.kubectl(["apply", "-f", "-"], listOf([pinnedWorkload[0]]));
    await eventually(async () => {
      const [[pool], pods] = await Promise.all([sandbox.api.list(kinds.MachineDeployment), sandbox.api.list(k8s.Pod)]);
      expect([pool.status?.availableReplicas, pods.filter((pod) => isTrue(pod, "Ready")).length]).toEqual([4, 9]);
    });
  });
  afterAll(() => sandbox?.close());

  test.each([[[]], [["--show-managed-fields"]]])(
    "its export %j is unchanged by the manifests that made it",
    async (flags) => {
      expect(await plan([...(await exported(...flags)), "--to", manifests])).toMatchObject({
        outcome: "unchanged",
        findings: [],
      });
    },
  );

  test("so is the live cluster", async () => {
    expect(await plan([...live, "--to", manifests])).toMatchObject({
      outcome: "unchanged",
      engine: "rollwright",
      findings: [],
    });
  });

  test("an upgrade replaces the real machines, evicts the real pods, and takes its times from history", async () => {
    const result = await plan([...live, "--to", "-"], upgrade);
    expect(result).toMatchObject({ outcome: "completes", pools: [{ created: 4, deleted: 4, minAvailable: 4 }] });
    expect(result.pools[0].evictions).toBeGreaterThanOrEqual(9);
    expect(result.assumptions.provision).toBeLessThan(120);
    const deleted = result.timeline.filter(({ event }) => event === "deleted").map(({ machine }) => machine);
    expect(deleted.sort()).toEqual((await sandbox.api.list(kinds.Machine)).map(({ metadata }) => metadata.name));
  });

  test("a budget that never opens blocks both plan and check", async () => {
    await sandbox.kubectl(["apply", "-f", "-"], listOf(pinnedWorkload));
    const { outcome, findings } = await plan([...live, "--to", "-"], upgrade);
    expect([outcome, findings[0].objects]).toEqual([
      "blocked",
      expect.arrayContaining(["PodDisruptionBudget/default/db"]),
    ]);
    expect((await rollwright(["check", ...live])).code).toBe(2);
  });

  test("neither wrote anything, although they were allowed to", async () => {
    const requests = await sandbox.audit();
    const own = requests.filter(({ user }) => user.username === "planner");
    expect(new Set(own.map(({ verb }) => verb))).toEqual(new Set(["get", "list"]));
  });
});
