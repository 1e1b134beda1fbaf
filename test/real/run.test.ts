import { setTimeout as delay } from "node:timers/promises";
import { Agent, request } from "undici";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { crds } from "../../src/api/crds.ts";
import { kinds } from "../../src/api/kinds.ts";
import { refusalOf } from "../../src/cli/run/metrics.ts";
import { leaseKind } from "../../src/kube/live/lease.ts";
import { freePort } from "../../src/sandbox/programs.ts";
import { describeWith } from "../support/needs.ts";
import { type ApiServer, eventually, startApiServer, startDaemon } from "../support/sandbox.ts";

const templated = (kind: string) => ({
  templateRef: { apiVersion: "infrastructure.cluster.x-k8s.io/v1beta2", kind: `${kind}Template`, name: "a" },
});

describeWith(["etcd", "kube-apiserver", "kubectl"], "rollwright run", () => {
  let server: ApiServer;
  beforeAll(async () => {
    server = await startApiServer({ audit: true });
  });
  afterAll(() => server?.close());

  async function run(user: string, ...flags: string[]) {
    const kubeconfig = await server.kubeconfigAs(user, ["system:masters"]);
    const manager = startDaemon(["run", "--kubeconfig", kubeconfig, "--lease-seconds", "6", ...flags]);
    onTestFinished(async () => {
      manager.child.kill("SIGCONT");
      await manager.stop();
    });
    return manager;
  }

  /** A Cluster gets its finalizer as soon as a manager acts on it. */
  async function cluster(name: string, metadata: any = {}) {
    const { namespace = "default" } = metadata;
    const { apiVersion, kind } = kinds.Cluster;
    const object = { apiVersion, kind, metadata: { name, namespace, ...metadata }, spec: { paused: false } };
    await eventually(() => server.api.create(object));
    const isManaged = async () =>
      (await server.api.get(kinds.Cluster, namespace, name))!.metadata.finalizers !== undefined;
    return { isManaged, managed: () => eventually(async () => expect(await isManaged()).toBe(true)) };
  }

  const writesBy = async (user: string) =>
    (await server.audit()).filter(
      (entry) => entry.user.username === user && !["get", "list", "watch"].includes(entry.verb),
    );

  test("installs missing CRDs, serves probes and metrics, and releases its lease on SIGTERM", async () => {
    const [health, metrics] = [`127.0.0.1:${await freePort()}`, `127.0.0.1:${await freePort()}`];
    const manager = await run("first", "--health-addr", health, "--metrics-addr", metrics);
    await (await cluster("first")).managed();
    expect([(await fetch(`http://${health}/healthz`)).ok, (await fetch(`http://${health}/readyz`)).ok]).toEqual([
      true,
      true,
    ]);
    const text = await (await fetch(`http://${metrics}/metrics`)).text();
    expect(text).toContain("rollwright_leader 1");
    expect(text).toMatch(/rollwright_api_requests_total{target="management",method="PATCH",code="200"} \d+/);
    expect(await manager.stop()).toBe(0);
    expect((await server.api.get(leaseKind, "kube-system", "rollwright"))?.spec?.holderIdentity).toBe("");
    for (const line of manager.output().trim().split("\n")) expect(JSON.parse(line).level).toBe("info");
  });

  test("a leader that was frozen past its lease writes nothing on waking, and leads again later", async () => {
    const frozen = await run("frozen");
    await (await cluster("before")).managed();
    const standby = await run("standby");
    await standby.says("holds the lease");
    frozen.child.kill("SIGSTOP");
    await standby.says('"leading"');
    // With the new leader stopped too, this Cluster is work that the old one finds waiting.
    standby.child.kill("SIGSTOP");
    const [waiting, written] = [await cluster("during"), (await writesBy("frozen")).length];
    frozen.child.kill("SIGCONT");
    await frozen.says("no longer leading");
    await waiting.managed();
    const writes = (await writesBy("frozen")).slice(written).filter(({ responseStatus }) => responseStatus.code < 300);
    expect(writes[0].objectRef.resource).toBe("leases");
    expect(frozen.output().match(/"leading"/g)).toHaveLength(2);
  });

  test("stands down while one of upstream's managers holds its lease", async () => {
    const manager = await run("polite");
    await (await cluster("ours")).managed();
    const lease = await server.api.create({
      apiVersion: leaseKind.apiVersion,
      kind: "Lease",
      metadata: { name: "kubeadm-control-plane-manager-leader-election-capi", namespace: "kube-public" },
      spec: {
        holderIdentity: "upstream",
        leaseDurationSeconds: 600,
        renewTime: new Date().toISOString().replace("Z", "000Z"),
      },
    });
    await manager.says("standing by");
    expect(manager.output()).toContain(`Cluster API's manager holds the lease kube-public/${lease.metadata.name}`);
    const theirs = await cluster("theirs");
    await delay(1500);
    expect(await theirs.isManaged()).toBe(false);
    await server.api.patch(lease, { spec: { holderIdentity: "" } });
    await theirs.managed();
  });

  test("one that is started by hand gives way to one that keeps its lease elsewhere", async () => {
    const installed = await run("installed", "--system-namespace", "kube-public");
    await installed.says('"leading"');
    const byHand = await run("by-hand");
    await byHand.says("a Rollwright manager holds the lease kube-public/rollwright");
    await (await cluster("contested")).managed();
    expect(await writesBy("by-hand")).toEqual([]);
    await installed.stop();
    await (await cluster("left")).managed();
  });

  test("shards lead side by side, and leave the rest alone", async () => {
    await server.kubectl(["create", "namespace", "team"]);
    const other = await cluster("other", { labels: { "cluster.x-k8s.io/watch-filter": "green" } });
    const unlabelled = await cluster("unlabelled");
    await Promise.all([run("team", "--namespace", "team"), run("blue", "--watch-filter", "Blue_1")]);
    await (await cluster("in-team", { namespace: "team" })).managed();
    await (await cluster("blue", { labels: { "cluster.x-k8s.io/watch-filter": "Blue_1" } })).managed();
    expect([await other.isManaged(), await unlabelled.isManaged()]).toEqual([false, false]);
  });

  test("metrics beyond loopback are for callers whom RBAC allows", async () => {
    await server.kubectl(["create", "serviceaccount", "prometheus"]);
    const token = (await server.kubectl(["create", "token", "prometheus"])).trim();
    const refusal = (authorization?: string) => refusalOf(server.api, { headers: { authorization } });
    expect([await refusal(), await refusal("Bearer forged"), await refusal(`Bearer ${token}`)]).toEqual([
      401, 401, 403,
    ]);
    await server.kubectl(["create", "clusterrole", "metrics", "--verb=get", "--non-resource-url=/metrics"]);
    await server.kubectl([
      "create",
      "clusterrolebinding",
      "metrics",
      "--clusterrole=metrics",
      "--serviceaccount=default:prometheus",
    ]);
    await eventually(async () => expect(await refusal(`Bearer ${token}`)).toBeUndefined());
  });

  test("with a webhook it converts and validates, for the API server alone, and a restart installs nothing", async () => {
    const address = `127.0.0.1:${await freePort()}`;
    const flags = ["--webhook-addr", address, "--webhook-url", `https://${address}`];
    // As upstream leaves them: converted by a Service of its own, whose CA cert-manager keeps writing in.
    const service = { namespace: "capi-system", name: "capi-webhook-service" };
    const theirs = crds({ conversion: { service } }).find(({ metadata }) => metadata.name.startsWith("ipaddresses."))!;
    const annotations = { "cert-manager.io/inject-ca-from": "capi-system/capi-serving-cert" };
    await server.api.apply({ ...theirs, metadata: { ...theirs.metadata, annotations } }, "clusterctl");
    const manager = await run("installer", ...flags);
    await eventually(() => server.kubectl(["get", "validatingwebhookconfiguration", "rollwright"]));
    expect(await server.kubectl(["get", "crd", theirs.metadata.name, "-o", "json"])).not.toContain("capi-system");
    const older = {
      apiVersion: "cluster.x-k8s.io/v1beta1",
      kind: "Cluster",
      metadata: { name: "older", namespace: "default" },
      spec: {
        controlPlaneRef: {
          apiVersion: "controlplane.cluster.x-k8s.io/v1beta1",
          kind: "KubeadmControlPlane",
          name: "a",
        },
      },
    };
    const created = await eventually(() => server.api.create(older));
    const stored = (await server.api.get(kinds.Cluster, "default", "older"))!;
    expect(stored.spec?.controlPlaneRef).toEqual({
      apiGroup: "controlplane.cluster.x-k8s.io",
      kind: "KubeadmControlPlane",
      name: "a",
    });
    expect(created.spec.controlPlaneRef).toMatchObject(older.spec.controlPlaneRef);
    const removal = [
      "patch",
      "cluster",
      "older",
      "--dry-run=server",
      "--type=merge",
      "-p",
      '{"spec":{"paused":true,"controlPlaneRef":null}}',
    ];
    await eventually(() => expect(server.kubectl(removal)).rejects.toThrow("spec.controlPlaneRef: cannot be removed"));

    await server.kubectl(["apply", "-f", "-"], {
      apiVersion: kinds.ClusterClass.apiVersion,
      kind: "ClusterClass",
      metadata: { name: "small" },
      spec: {
        kubernetesVersions: ["v1.34.0"],
        infrastructure: templated("SandboxCluster"),
        controlPlane: templated("SandboxControlPlane"),
      },
    });
    const classy = (version: string) => ({
      apiVersion: kinds.Cluster.apiVersion,
      kind: "Cluster",
      metadata: { name: "classy", namespace: "default" },
      spec: { paused: true, topology: { classRef: { name: "small" }, version } },
    });
    await server.api.apply(classy("v1.34.0"), "test");
    await expect(server.api.apply(classy("v1.43.0"), "test")).rejects.toThrow("v1.43.0");

    const dispatcher = new Agent({ connect: { rejectUnauthorized: false } });
    const guess = await request(`https://${address}/${"0".repeat(48)}/convert`, {
      method: "POST",
      body: "{}",
      dispatcher,
    });
    expect(guess.statusCode).toBe(403);
    await dispatcher.destroy();

    await manager.stop();
    await run("restarted", ...flags);
    await (await cluster("after-restart")).managed();
    const resources = new Set((await writesBy("restarted")).map(({ objectRef }) => objectRef.resource));
    for (const installed of ["customresourcedefinitions", "validatingwebhookconfigurations", "secrets"]) {
      expect(resources).not.toContain(installed);
    }
  });
});
