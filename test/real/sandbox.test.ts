import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { rollwright } from "../support/cli.ts";
import { controlPlanePrograms, describeWith } from "../support/needs.ts";
import { type Daemon, eventually, kubectlFor, readAudit, startDaemon } from "../support/sandbox.ts";

const newFolder = () => mkdtempSync(join(tmpdir(), "rollwright-test-"));
const programsIn = (dir: string) =>
  execFileSync("ps", ["-A", "-ww", "-o", "args="], { encoding: "utf8" })
    .split("\n")
    .filter((line) => line.includes(join(dir, "rollwright-state-")));

test("the sandbox says how to install what it lacks, and overwrites no one's kubeconfig", async () => {
  const dir = newFolder();
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const start = () => rollwright(["sandbox", "--dir", dir], { env: { PATH: dir, KUBEBUILDER_ASSETS: "" } });
  expect(await start()).toMatchObject({ code: 1, stderr: expect.stringContaining("To install:\n  micromamba create") });
  writeFileSync(join(dir, "kubeconfig"), "current-context: production");
  expect(await start()).toMatchObject({ code: 1, stderr: expect.stringContaining("is not a sandbox's") });
  expect(readFileSync(join(dir, "kubeconfig"), "utf8")).toBe("current-context: production");
});

describeWith([...controlPlanePrograms, "ps"], "rollwright sandbox", () => {
  const dir = newFolder();
  const kubectl = kubectlFor(join(dir, "kubeconfig"));
  const field = (object: string, path: string) => kubectl(["get", object, "-o", `jsonpath={${path}}`]);
  const reaches = (object: string, path: string, value: string) =>
    eventually(async () => expect(await field(object, path)).toBe(value), 120, 1000);
  let sandbox: Daemon;

  beforeAll(async () => {
    sandbox = startDaemon([
      "sandbox",
      "--dir",
      dir,
      "--audit-log",
      join(dir, "audit.log"),
      "--assume",
      "provision=500ms",
    ]);
    await sandbox.says("The sandbox is ready");
  });
  afterAll(async () => {
    await sandbox.stop();
    rmSync(dir, { recursive: true });
  });

  test("the example gives a running pool, which kubectl shows and scales", async () => {
    await kubectl(["apply", "-f", "examples/sandbox", "-f", "examples/cluster"]);
    await reaches("pdb/web", ".status.currentHealthy", "8");
    await kubectl(["scale", "md/workers", "--replicas=5"]);
    await reaches("md/workers", ".status.availableReplicas", "5");
    expect(await kubectl(["get", "md"])).toMatch(/workers +demo +True +5 +5 +5 +5 +5 +Running .* v1\.34\.0/);
    await reaches("kcp/shop", ".status.availableReplicas", "3");
    await reaches("md/shop-workers", ".status.availableReplicas", "6");
  });

  test("a v1beta1 manifest applies, and replaces no machine", async () => {
    const machines = await field("machines", ".items[*].metadata.uid");
    const { apiVersion, kind, spec } = JSON.parse(
      await kubectl(["get", "machinedeployments.v1beta1.cluster.x-k8s.io/workers", "-o", "json"]),
    );
    spec.template.spec.nodeDrainTimeout = "10m";
    await kubectl(["apply", "-f", "-"], { apiVersion, kind, metadata: { name: "workers" }, spec });
    await reaches(
      "machines",
      '.items[?(@.spec.clusterName=="demo")].spec.deletion.nodeDrainTimeoutSeconds',
      "600 600 600 600 600",
    );
    expect(await field("machines", ".items[*].metadata.uid")).toBe(machines);
  });

  test("a settled fleet gets no write in a minute, leases aside", async () => {
    const writes = async () =>
      (await readAudit(join(dir, "audit.log")))
        .filter(({ userAgent, verb }) => userAgent === "rollwright" && !["get", "list", "watch"].includes(verb))
        .filter(({ objectRef }) => objectRef.resource !== "leases")
        .map(({ verb, requestURI }) => `${verb} ${requestURI}`);
    let count = -1;
    // Settled means that the status writes which were put off have been made too.
    for (let before = -2; before !== count; [before, count] = [count, (await writes()).length]) await delay(3000);
    await delay(60_000);
    expect(count).toBeGreaterThan(0);
    expect((await writes()).slice(count)).toEqual([]);
    expect(readFileSync(join(dir, "logs", "rollwright.log"), "utf8")).not.toContain('"level":"error"');
  });

  test("deleting a cluster leaves nothing of it", async () => {
    await kubectl(["delete", "cluster", "demo", "shop", "--timeout=120s"]);
    const remains = [
      "get",
      "machines,machinesets,sandboxmachines,sandboxclusters,kubeadmconfigs,secrets,nodes",
      "-o",
      "name",
    ];
    await eventually(async () => expect(await kubectl(remains)).toBe(""), 120, 1000);
  });

  test("it leaves no process behind, whether killed or asked to stop", async () => {
    expect(await rollwright(["sandbox", "--dir", dir])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("already running"),
    });
    expect(programsIn(dir).length).toBeGreaterThanOrEqual(4);
    await sandbox.stop("SIGKILL");
    await eventually(() => expect(programsIn(dir)).toEqual([]));

    sandbox = startDaemon(["sandbox", "--dir", dir]);
    await eventually(() => expect(programsIn(dir)).not.toEqual([]));
    expect(existsSync(join(dir, "kubeconfig"))).toBe(false);
    expect(await sandbox.stop("SIGINT")).toBe(0);
    await eventually(() => expect(programsIn(dir)).toEqual([]));
    expect(readdirSync(dir).filter((name) => !["audit.log", "kubectl-cache"].includes(name))).toEqual(["logs"]);
  });
});
