import { readFile } from "node:fs/promises";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { kinds } from "../../src/api/kinds.ts";
import { mergePatchOf, serveHooks } from "../../src/hooks/index.ts";
import { definitionOf, providerDefinitions } from "../../src/sandbox/definitions.ts";
import { fleetObjects, listOf } from "../plan/sample-fleet.ts";
import { rollwright } from "../support/cli.ts";
import { certificates } from "../support/hooks.ts";
import { describeWith } from "../support/needs.ts";
import { type ApiServer, eventually, startApiServer } from "../support/sandbox.ts";

const base64 = (text: string) => Buffer.from(text).toString("base64");

describeWith(["etcd", "kube-apiserver", "kubectl"], "plan, as a reader of a cluster that serves only v1beta1", () => {
  let server: ApiServer;
  let kubeconfig: string;
  const apply = (...objects) => server.kubectl(["apply", "-f", "-"], listOf(objects));

  async function allow(name: string, group: string, resource: string) {
    const [apiVersion, metadata] = ["rbac.authorization.k8s.io/v1", { name }];
    const rules = [{ apiGroups: [group], resources: [resource], verbs: ["get", "list"] }];
    const binding = {
      roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name },
      subjects: [{ kind: "User", name: "reader" }],
    };
    await apply(
      { apiVersion, kind: "ClusterRole", metadata, rules },
      { apiVersion, kind: "ClusterRoleBinding", metadata, ...binding },
    );
  }

  async function plan(settings = {}) {
    const stdin = listOf(fleetObjects({ api: "v1beta1", ...settings }));
    const { code, stdout, stderr } = await rollwright(["plan", "--to", "-", "--kubeconfig", kubeconfig, "-o", "json"], {
      stdin,
    });
    const result = stdout ? JSON.parse(stdout) : {};
    return { code, stderr, ...result, codes: result.findings?.map((finding) => finding.code) };
  }
  const upgrade = () => plan({ version: "v1.34.1" });

  beforeAll(async () => {
    const older = ["Cluster", "MachineDeployment", "MachineSet", "Machine"].map((kind) =>
      definitionOf({ group: kinds.Cluster.group, kind, versions: ["v1beta1"], labels: {} }),
    );
    const extension: any = definitionOf({ ...kinds.ExtensionConfig, versions: ["v1alpha1"], labels: {} });
    extension.spec.scope = "Cluster";
    server = await startApiServer({ crds: [...older, extension, ...providerDefinitions()], audit: true });
    kubeconfig = await server.kubeconfigAs("reader");
    await apply(...fleetObjects({ api: "v1beta1" }));
  });
  afterAll(() => server?.close());

  test("fails without the right to list the fleet, and is unknown without the right to list extensions", async () => {
    expect(await upgrade()).toMatchObject({ code: 1, stderr: expect.stringMatching(/^rollwright: .*forbidden.*\n$/) });
    await allow("fleet", kinds.Cluster.group, "*");
    await allow("provider", "infrastructure.cluster.x-k8s.io", "*");
    expect(await upgrade()).toMatchObject({ code: 3, codes: expect.arrayContaining(["ExtensionNotAsked"]) });
    await allow("extensions", kinds.ExtensionConfig.group, "*");
  });

  test("predicts upstream's controllers, and warns when it may not read the workloads", async () => {
    expect(await plan()).toMatchObject({ code: 0, outcome: "unchanged", engine: "cluster-api" });
    const result = await upgrade();
    expect(result).toMatchObject({ code: 0, outcome: "completes", pools: [{ created: 2, deleted: 2 }] });
    expect(result.codes).toContain("WorkloadsUnread");
  });

  test("reads workloads through the cluster's Secret, unless that would run a command", async () => {
    await allow("secrets", "", "secrets");
    const store = (text: string) =>
      apply({ apiVersion: "v1", kind: "Secret", metadata: { name: "shop-kubeconfig" }, data: { value: base64(text) } });
    const config = JSON.parse(await server.kubectl(["config", "view", "--raw", "-o", "json"]));
    config.users[0].user = { exec: { command: "true" } };
    await store(JSON.stringify(config));
    expect(JSON.stringify((await upgrade()).findings)).toContain("exec is not allowed");
    await store(await readFile(server.kubeconfig, "utf8"));
    expect((await upgrade()).codes).not.toContain("WorkloadsUnread");
  });

  test("asks an extension what it can update, never tells it to, and is unknown once it is gone", async () => {
    const tls = await certificates();
    const updates: unknown[] = [];
    const handlers = {
      CanUpdateMachineSet: ({ current, desired }) => ({
        machineSetPatch: mergePatchOf(current.machineSet, desired.machineSet),
      }),
      UpdateMachine: (request) => ({ retryAfterSeconds: updates.push(request) }),
    };
    const extension = await serveHooks({ ...tls.server, port: 0, handlers });
    onTestFinished(() => extension.close().catch(() => {}));
    const clientConfig = { url: `https://127.0.0.1:${extension.port}`, caBundle: base64(tls.ca.cert) };
    const apiVersion = `${kinds.ExtensionConfig.group}/v1alpha1`;
    const config = await server.api.create({
      apiVersion,
      kind: "ExtensionConfig",
      metadata: { name: "test" },
      spec: { clientConfig },
    });
    const discovered = Object.entries({
      "can-update-machine-set": "CanUpdateMachineSet",
      "update-machine": "UpdateMachine",
    }).map(([name, hook]) => ({ name: `${name}.test`, requestHook: { apiVersion: `hooks.${apiVersion}`, hook } }));
    await server.api.patch(config, { status: { handlers: discovered } }, "status");

    expect(await upgrade()).toMatchObject({ code: 0, pools: [{ created: 1, updatedInPlace: 1 }] });
    expect(updates).toEqual([]);
    await extension.close();
    expect(await upgrade()).toMatchObject({ code: 3, codes: expect.arrayContaining(["ExtensionNotAsked"]) });
  });

  test("only ever read", async () => {
    await eventually(async () => {
      const verbs = (await server.audit()).filter(({ user }) => user.username === "reader").map(({ verb }) => verb);
      expect(new Set(verbs)).toEqual(new Set(["get", "list"]));
    }, 5);
  });
});
