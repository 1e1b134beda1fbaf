import { execFile } from "node:child_process";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { load } from "js-yaml";
import { Agent, request } from "undici";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { conditionOf, isTrue } from "../../src/api/conditions.ts";
import { kinds } from "../../src/api/kinds.ts";
import { k8s } from "../../src/api/kubernetes.ts";
import { freePort } from "../../src/sandbox/programs.ts";
import { rollwright } from "../support/cli.ts";
import { startPool } from "../support/live-pool.ts";
import { controlPlanePrograms, describeWith, program } from "../support/needs.ts";
import { type ApiServer, type Daemon, eventually, startDaemon, startSandbox } from "../support/sandbox.ts";
import { startSshExample } from "../support/sshd.ts";

const system = "rollwright-system";
const replicas = 2;

describeWith([...controlPlanePrograms, "helm", "sshd", "ssh"], "the chart's manager, with the SSH updater", () => {
  let sandbox: ApiServer;
  let pool: Awaited<ReturnType<typeof startPool>>;
  let ssh: Awaited<ReturnType<typeof startSshExample>>;
  let manager: Daemon;
  let updater: Daemon;
  let updaterAddress: string;

  const install = (...flags: string[]) =>
    promisify(execFile)(
      program("helm")!,
      [
        "upgrade",
        "--install",
        "rollwright",
        "charts/rollwright",
        "-n",
        system,
        "--create-namespace",
        "--reset-values",
        ...flags,
      ],
      { env: { ...process.env, KUBECONFIG: sandbox.kubeconfig, KUBECACHEDIR: join(sandbox.dir, "helm-cache") } },
    );
  const cli = (...args: string[]) => rollwright([...args, "--kubeconfig", sandbox.kubeconfig, "-n", "team"]);

  /** Runs the pod's command as a process, with the pod's token. Only its addresses differ, to stay on loopback. */
  async function startManager() {
    const { spec } = JSON.parse(await sandbox.kubectl(["get", "deployment", "rollwright", "-n", system, "-o", "json"]));
    const { serviceAccountName, containers } = spec.template.spec;
    const config: any = load(readFileSync(sandbox.kubeconfig, "utf8"));
    config.users[0].user = { token: await sandbox.kubectl(["create", "token", serviceAccountName, "-n", system]) };
    const kubeconfig = join(sandbox.dir, "manager.kubeconfig");
    writeFileSync(kubeconfig, JSON.stringify(config));
    const webhook = `127.0.0.1:${await freePort()}`;
    const args = containers[0].args.map((arg: string) =>
      arg
        .replace(/^--webhook-addr=.*/, `--webhook-addr=${webhook}`)
        .replace(/^--webhook-service=.*/, `--webhook-url=https://${webhook}`)
        .replace(/-addr=:\d+/, "-addr=127.0.0.1:0"),
    );
    manager = startDaemon([...args, "--kubeconfig", kubeconfig]);
    await manager.says("leading");
  }

  async function startUpdater() {
    const flags = [
      "--register",
      "--listen",
      updaterAddress,
      "--ca-dir",
      ssh.at("ca"),
      "--kubeconfig",
      sandbox.kubeconfig,
    ];
    updater = startDaemon(["updater", "--rules", ssh.at("rules.yaml"), ...flags]);
    await updater.says("serving");
  }

  beforeAll(async () => {
    sandbox = await startSandbox({ manager: false });
    ssh = await startSshExample(join(sandbox.dir, "ssh"));
    updaterAddress = `127.0.0.1:${await freePort()}`;
    await install();
    await Promise.all([startManager(), startUpdater()]);
    pool = await startPool(sandbox, "team", {
      MachineDeployment: { spec: { replicas } },
      Deployment: { spec: { replicas: 2 } },
    });
  });
  afterAll(async () => {
    pool?.close();
    await Promise.all([manager?.stop(), updater?.stop(), ssh?.close()]);
    await sandbox?.close();
  });

  test("new SSH keys reach every machine as text, with no drain and no new machine", async () => {
    const sshAuthorizedKeys = ["ssh-ed25519 AAAA ops", "ssh-ed25519 BBBB it's $(id) `id`"];
    const keys = pool.copy("KubeadmConfigTemplate", "keys", {
      template: { spec: { users: [{ name: "ops", sshAuthorizedKeys }] } },
    });
    const spec = { bootstrap: { configRef: { name: "keys" } } };
    await pool.change({ MachineDeployment: { spec: { template: { spec } } } }, keys);
    await pool.settled();
    expect(pool.seen()).toMatchObject({
      created: 0,
      updatedInPlace: replicas,
      minAvailable: replicas,
      minNodes: replicas,
      minPods: 2,
    });
    expect(ssh.read("home/.ssh/authorized_keys")).toBe(`${sshAuthorizedKeys.join("\n")}\n`);
    expect(ssh.logins()).toBe(replicas);
  });

  test("a kubelet upgrade drains, shows its failure without the output, and goes on after a restart", async () => {
    writeFileSync(ssh.at("broken"), "");
    rmSync(ssh.at("home/.ssh"), { recursive: true, force: true });
    await pool.change({ MachineDeployment: { spec: { template: { spec: { version: "v1.34.1" } } } } });
    const failure = "Rule kubelet failed: node exited with status 7";
    await eventually(() =>
      expect(
        pool
          .machines()
          .map((one) => conditionOf<any>(one, "Updating")?.message)
          .join(),
      ).toContain(failure),
    );
    expect((await cli("status")).stdout).toContain(failure);
    expect(pool.cordoned()).toHaveLength(1);
    expect(pool.pods().map((pod) => pod.spec.nodeName)).not.toContain(pool.cordoned()[0].metadata.name);
    expect(JSON.stringify(pool.machines()) + updater.output() + manager.output()).not.toContain("s3cret");

    expect(await updater.stop()).toBe(0);
    rmSync(ssh.at("broken"));
    await startUpdater();
    await pool.settled();
    expect(pool.seen()).toMatchObject({
      created: 1,
      deleted: 1,
      updatedInPlace: 1,
      minAvailable: replicas,
      minPods: 1,
    });
    expect(ssh.read("commands")).toBe("install-kubernetes v1.34.1\nkubeadm upgrade node\nsystemctl restart kubelet\n");
    expect(() => ssh.read("home/.ssh/authorized_keys")).toThrow("ENOENT");
  });

  test("the updater answers the registered certificate, and nobody without it", async () => {
    const { data } = (await sandbox.api.get(k8s.Secret, "kube-system", "rollwright-updater-client"))!;
    const discover = (credential = {}) => {
      const dispatcher = new Agent({ connect: { ca: ssh.read("ca/ca.crt"), ...credential } });
      onTestFinished(() => dispatcher.destroy());
      const url = `https://${updaterAddress}/hooks.runtime.cluster.x-k8s.io/v1alpha1/discovery`;
      return request(url, { method: "POST", body: "{}", dispatcher });
    };
    const [cert, key] = ["tls.crt", "tls.key"].map((entry) => Buffer.from(data![entry]!, "base64"));
    expect((await discover({ cert, key })).statusCode).toBe(200);
    await expect(discover()).rejects.toThrow();
    expect(isTrue(await sandbox.api.get(kinds.ExtensionConfig, undefined, "rollwright-updater"), "Discovered")).toBe(
      true,
    );
  });

  test("rollout restart replaces every machine, and the service account was refused nothing", async () => {
    await pool.change({});
    expect((await cli("rollout", "restart", "md/workers")).stderr).toBe("");
    await eventually(() => expect(pool.seen().deleted).toBe(replicas));
    await pool.settled();
    expect(pool.seen()).toMatchObject({ created: replicas, updatedInPlace: 0, minAvailable: replicas });
    expect((await cli("status")).stdout).toMatch(/workers +█{20} 2\/2 .* Settled/);
    const own = (await sandbox.audit()).filter(
      ({ user }) => user.username === `system:serviceaccount:${system}:rollwright`,
    );
    expect(own.some(({ verb, objectRef }) => verb === "delete" && objectRef.resource === "machines")).toBe(true);
    expect(
      own.filter(({ responseStatus }) => responseStatus?.code === 403).map(({ requestURI }) => requestURI),
    ).toEqual([]);
  });

  test.each([
    ["pdb.enabled=true", 1],
    ["pdb.maxUnavailable=0", 0],
    ["pdb.minAvailable=0", 2],
    ["pdb.minAvailable=2", 0],
    ["pdb.maxUnavailable=50%", 1],
    ["pdb.minAvailable=100%", 0],
  ])("with %s the budget lets %i of the manager's two pods go", async (value, disruptionsAllowed) => {
    await install("--set", value);
    await eventually(async () => {
      const { metadata, status } = (await sandbox.api.get(k8s.PodDisruptionBudget, system, "rollwright"))!;
      const desiredHealthy = 2 - disruptionsAllowed;
      expect(status).toMatchObject({
        observedGeneration: metadata.generation,
        currentHealthy: 2,
        desiredHealthy,
        disruptionsAllowed,
      });
    });
  });
});
