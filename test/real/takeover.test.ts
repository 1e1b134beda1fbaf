import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { kinds } from "../../src/api/kinds.ts";
import { k8s } from "../../src/api/kubernetes.ts";
import { readInstallation } from "../../src/cli/takeover/installation.ts";
import { upstreamGate } from "../../src/cli/takeover/standby.ts";
import { toBase64 } from "../../src/kubeadm/encoding.ts";
import { freePort } from "../../src/sandbox/programs.ts";
import { rollwright } from "../support/cli.ts";
import { deployment } from "../support/fleet.ts";
import { describeWith } from "../support/needs.ts";
import { startApiServer, startDaemon } from "../support/sandbox.ts";
import { upstreamLikeDefinitions } from "../support/upstream-like.ts";

// Upstream's own managers are in test/upstream. Here there is only what a stopped one leaves behind.
describeWith(["etcd", "kube-apiserver", "kubectl"], "takeover and handback", () => {
  test("adopt the CRDs and webhooks, give them back as they were, and leave no mark on a Node", async () => {
    const server = await startApiServer({ crds: upstreamLikeDefinitions() });
    onTestFinished(() => server.close());
    const { api, kubeconfig, kubectl } = server;
    const run = (...args: string[]) => rollwright([...args, "--kubeconfig", kubeconfig]);
    const create = (object: object) => kubectl(["create", "-f", "-"], object);
    const rule = { apiGroups: [kinds.Cluster.group], apiVersions: ["*"], operations: ["*"], resources: ["clusters"] };
    const clientConfig = { url: `https://127.0.0.1:${await freePort()}` };
    const webhook = { name: "a.example.com", clientConfig, rules: [rule], sideEffects: "None" };
    await create({
      apiVersion: "admissionregistration.k8s.io/v1",
      kind: "ValidatingWebhookConfiguration",
      metadata: { name: upstreamGate, labels: { "cluster.x-k8s.io/provider": "cluster-api" } },
      webhooks: [{ ...webhook, admissionReviewVersions: ["v1"] }],
    });
    const installed = async () => {
      const { definitions, webhooks } = await readInstallation(api);
      const changing = { generation: 0, resourceVersion: 0, uid: 0, creationTimestamp: 0, managedFields: 0 };
      return [...definitions, ...webhooks].map((one) => ({
        ...one,
        metadata: { ...one.metadata, ...changing },
        status: 0,
      }));
    };
    const before = await installed();

    const address = `127.0.0.1:${await freePort()}`;
    const manager = startDaemon([
      "run",
      "--kubeconfig",
      kubeconfig,
      "--webhook-addr",
      address,
      "--webhook-url",
      `https://${address}`,
    ]);
    onTestFinished(async () => void (await manager.stop()));
    await manager.says("Cluster API is installed");
    expect(await run("takeover", "--dry-run")).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(upstreamGate),
    });
    expect(await installed()).toEqual(before);
    expect(await run("takeover")).toMatchObject({ code: 0, stderr: "" });

    // The cluster is its own workload cluster, with an autoscaled pool and a Node that we have marked.
    const bounds = Object.fromEntries(
      ["min", "max"].map((end) => [`cluster.x-k8s.io/cluster-api-autoscaler-node-group-${end}-size`, "0"]),
    );
    const pool = deployment("web", { rollout: { soakSeconds: 5 } });
    pool.metadata.annotations = bounds;
    const { namespace } = pool.metadata;
    const name = pool.spec.clusterName;
    const cluster = await api.create<any>({
      ...kinds.Cluster,
      group: undefined,
      metadata: { namespace, name },
      spec: { paused: true },
    });
    await api.patch(cluster, { status: { initialization: { controlPlaneInitialized: true } } }, "status");
    const data = { value: toBase64(readFileSync(kubeconfig)) };
    await create({ apiVersion: "v1", kind: "Secret", metadata: { namespace, name: `${name}-kubeconfig` }, data });
    const shield = { "rollwright.io/shielded": "", "cluster-autoscaler.kubernetes.io/scale-down-disabled": "true" };
    await create({
      apiVersion: "v1",
      kind: "Node",
      metadata: { name: "n", annotations: { ...shield, "rollwright.io/cordoned-by": "manager" } },
    });
    await create(pool);

    const refused = await run("handback");
    expect(refused.code).toBe(1);
    expect(refused.stderr).toContain("web sets spec.rollout.soakSeconds, which Cluster API would drop");
    expect(refused.stderr).toMatch(/Node\/n of .* is cordoned for an update/);
    await api.patch(pool, { spec: { rollout: { soakSeconds: null } } });
    await kubectl(["annotate", "node/n", "rollwright.io/cordoned-by-"]);

    expect(await run("handback")).toMatchObject({ code: 0, stderr: "" });
    expect(await installed()).toEqual(before);
    expect((await api.get(k8s.Node, undefined, "n"))?.metadata.annotations).toBeUndefined();
    expect(await kubectl(["get", "validatingwebhookconfigurations", "-o", "name"])).not.toContain("rollwright");
    expect(await run("handback")).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^The fleet is Cluster API's/),
    });
  });
});
