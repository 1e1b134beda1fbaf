import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { crds } from "../../src/api/crds.ts";
import { annotations, labels } from "../../src/api/keys.ts";
import { kinds } from "../../src/api/kinds.ts";
import { controllerReferenceTo } from "../../src/api/object.ts";
import { rollwright, startRollwright } from "../support/cli.ts";
import { describeWith } from "../support/needs.ts";
import { type ApiServer, eventually, startApiServer } from "../support/sandbox.ts";

describeWith(["etcd", "kube-apiserver", "kubectl"], "status and rollout, on a real API server", () => {
  let server: ApiServer;
  const create = ({ apiVersion, kind }, name: string, spec, metadata = {}) =>
    server.api.create<any>({ apiVersion, kind, metadata: { namespace: "default", name, ...metadata }, spec });
  const get = (kind, name: string) => server.api.get<any>(kind, "default", name);
  const run = (...args: string[]) => rollwright([...args, "--kubeconfig", server.kubeconfig]);
  const infrastructureRef = { apiGroup: "infrastructure.cluster.x-k8s.io", kind: "ServerTemplate", name: "t" };
  const spec = { clusterName: "c", bootstrap: { dataSecretName: "s" }, infrastructureRef };
  const poolSpec = { clusterName: "c", replicas: 2, selector: {}, template: { spec } };
  const owned = { "topology.cluster.x-k8s.io/owned": "", [labels.clusterName]: "c" };

  beforeAll(async () => {
    server = await startApiServer({ crds: crds() });
    const machineDeployments = ["first", "second"].map((name) => ({ name, class: "worker" }));
    await create(kinds.Cluster, "c", {
      topology: { classRef: { name: "k" }, version: "v1.34.0", workers: { machineDeployments } },
    });
    await create(kinds.MachineDeployment, "c-second", poolSpec, {
      labels: { ...owned, "topology.cluster.x-k8s.io/deployment-name": "second" },
    });
    await create(
      kinds.KubeadmControlPlane,
      "c",
      { version: "v1.34.0", machineTemplate: { spec: { infrastructureRef } } },
      { labels: owned },
    );
    const web = await create(kinds.MachineDeployment, "web", poolSpec);
    const set = await create(kinds.MachineSet, "web-1", poolSpec, { ownerReferences: [controllerReferenceTo(web)] });
    const ownerReferences = [controllerReferenceTo(set)];
    const quarantined = { labels: { [labels.quarantined]: "true" } };
    await create(kinds.Machine, "stopped", spec, { ownerReferences, annotations: { [annotations.drainTimedOut]: "" } });
    await create(kinds.Machine, "quarantined", spec, { ownerReferences, ...quarantined });
    await create(kinds.Machine, "elsewhere", spec, quarantined);
  });
  afterAll(() => server?.close());

  test("status --watch follows a pause, a retry and a resume", async () => {
    const watching = startRollwright(["status", "--watch", "--kubeconfig", server.kubeconfig]);
    onTestFinished(() => void watching.kill());
    let output = "";
    watching.stdout.on("data", (chunk) => (output += chunk));
    const screen = () => output.split("NAMESPACE").at(-1);
    await eventually(() => expect(screen()).toMatch(/KubeadmControlPlane\/c .*Machine quarantined: Quarantined/s));

    expect((await run("rollout", "pause", "md/web")).stdout).toBe("MachineDeployment/web paused\n");
    await eventually(() => expect(screen()).toMatch(/web .* Paused/));
    expect(await run("rollout", "restart", "md/web")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("resume it first"),
    });
    expect((await run("rollout", "retry", "machinedeployments.cluster.x-k8s.io/web")).stdout).toContain("2 machines");
    await run("rollout", "resume", "MachineDeployment/web");
    await eventually(() => expect(screen()).not.toMatch(/Paused|Quarantined|DrainTimedOut/));
    expect((await get(kinds.Machine, "elsewhere")).metadata.labels).toHaveProperty([labels.quarantined]);
  });

  test("restart goes to the Cluster for what its topology makes, and otherwise to the pool", async () => {
    const replies = await Promise.all(
      ["md/web", "md/c-second", "kcp/c"].map((pool) => run("rollout", "restart", pool)),
    );
    expect(replies.map(({ stderr }) => stderr)).toEqual(["", "", ""]);
    const rollout = { after: expect.any(String) };
    const { controlPlane, workers } = (await get(kinds.Cluster, "c")).spec.topology;
    expect(controlPlane).toEqual({ rollout });
    expect(workers.machineDeployments.map((entry) => entry.rollout)).toEqual([undefined, rollout]);
    expect((await get(kinds.MachineDeployment, "web")).spec.rollout).toMatchObject(rollout);
    expect((await get(kinds.MachineDeployment, "c-second")).spec.rollout?.after).toBeUndefined();
  });

  test("a control plane is paused by its annotation, and a missing pool is named", async () => {
    await run("rollout", "pause", "kcp/c");
    const { pools } = JSON.parse((await run("status", "-o", "json")).stdout);
    expect(pools[0]).toMatchObject({ kind: "KubeadmControlPlane", state: "Paused" });
    expect((await run("rollout", "pause", "md/web", "-n", "other")).stderr).toBe(
      'rollwright: there is no MachineDeployment "web" in namespace other\n',
    );
  });
});
