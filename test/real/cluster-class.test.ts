import { readFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { conditionOf } from "../../src/api/conditions.ts";
import { kinds } from "../../src/api/kinds.ts";
import { k8s } from "../../src/api/kubernetes.ts";
import { kindNamed } from "../../src/api/object.ts";
import { serveHooks } from "../../src/hooks/server.ts";
import { toBase64 } from "../../src/kubeadm/encoding.ts";
import { planChange } from "../../src/plan/change.ts";
import { engines } from "../../src/rollout/engine.ts";
import { certificates } from "../support/hooks.ts";
import { controlPlanePrograms, describeWith } from "../support/needs.ts";
import { eventually, startSandbox } from "../support/sandbox.ts";
import { examples, objectsIn, small } from "../topology/fleet.ts";

const machineTemplates = kindNamed<any>("infrastructure.cluster.x-k8s.io", "SandboxMachineTemplate");

describeWith(controlPlanePrograms, "in the sandbox", () => {
  let sandbox: Awaited<ReturnType<typeof startSandbox>>;
  beforeAll(async () => {
    sandbox = await startSandbox();
  });
  afterAll(() => sandbox?.close());

  const apply = (object) => sandbox.kubectl(["apply", "-f", "-"], object);
  const setTopology = (topology) =>
    sandbox.kubectl(["patch", "cluster", "shop", "--type=merge", "-p", JSON.stringify({ spec: { topology } })]);
  const progress = async () =>
    conditionOf(await sandbox.api.get(kinds.Cluster, "default", "shop"), "TopologyReconciled");
  const machines = () => sandbox.api.list(kinds.Machine);
  const names = async (kind) => (await sandbox.api.list(kind)).map(({ metadata }) => metadata.name).sort();
  const settlesAt = (versions: string[]) =>
    eventually(async () => {
      const all = await machines();
      expect(all.map(({ spec }) => spec.version).sort()).toEqual(versions);
      expect(all.map((machine) => conditionOf(machine, "Available")?.status)).toEqual(["True", "True", "True"]);
    }, 90);

  test("a class-built cluster is created, upgraded past a blocking hook, rebased and deleted", async () => {
    const { ca, server } = await certificates();
    let backedUp = false;
    const steps: string[] = [];
    const extension = await serveHooks({
      ...server,
      handlers: {
        BeforeControlPlaneUpgrade: ({ toKubernetesVersion }) => {
          steps.push(toKubernetesVersion);
          return toKubernetesVersion === "v1.34.1" && !backedUp ? { retryAfterSeconds: 1, message: "backing up" } : {};
        },
      },
    });
    onTestFinished(() => extension.close());
    const clientConfig = { url: `https://127.0.0.1:${extension.port}`, caBundle: toBase64(ca.cert) };
    const { apiVersion, kind } = kinds.ExtensionConfig;
    await apply({ apiVersion, kind, metadata: { name: "backup" }, spec: { clientConfig } });

    const standard = readFileSync(`${examples}/before/class.yaml`, "utf8");
    await apply(standard);
    await apply(small.at(-1));
    await settlesAt(["v1.32.8", "v1.32.8", "v1.32.8"]);

    await setTopology({ version: "v1.34.1" });
    await eventually(async () => expect((await progress())?.message).toContain("backing up"), 90);
    await settlesAt(["v1.32.8", "v1.32.8", "v1.33.4"]);
    backedUp = true;
    await settlesAt(["v1.34.1", "v1.34.1", "v1.34.1"]);
    expect([...new Set(steps)]).toEqual(["v1.33.4", "v1.34.1"]);

    const before = await names(kinds.Machine);
    await apply(standard.replaceAll("standard", "hardened").replace("template: node-", "template: hardened-"));
    await setTopology({ classRef: { name: "hardened" } });
    await eventually(async () => {
      const kept = (await machines()).filter(({ metadata }) => before.includes(metadata.name));
      expect(kept.map(({ metadata }) => metadata.labels)).toMatchObject([{ "cluster.x-k8s.io/control-plane": "" }]);
      expect(await names(machineTemplates)).toHaveLength(5);
      expect(await progress()).toMatchObject({ status: "True" });
    }, 90);
    await settlesAt(["v1.34.1", "v1.34.1", "v1.34.1"]);

    // Waking the topology makes it write nothing, not even a dry run.
    const applies = async () =>
      (await sandbox.audit()).filter(({ requestURI }) => requestURI.includes("capi-topology")).length;
    const written = await applies();
    expect(written).toBeGreaterThan(0);
    await sandbox.kubectl(["label", "cluster", "shop", "team=web"]);
    await setTimeout(1000);
    expect(await applies()).toBe(written);

    const exportKinds =
      "clusters,clusterclasses,machinedeployments,machinesets,machines,machinehealthchecks,kubeadmcontrolplanes,kubeadmcontrolplanetemplates,kubeadmconfigs,kubeadmconfigtemplates,sandboxclusters,sandboxclustertemplates,sandboxmachines,sandboxmachinetemplates";
    const exported = objectsIn("export.yaml", await sandbox.kubectl(["get", exportKinds, "-o", "yaml"]));
    const plan = await planChange({ from: exported, to: exported, engine: engines.rollwright, now: Date.now() });
    expect(plan).toMatchObject({ outcome: "unchanged", pools: { length: 3 } });

    await sandbox.kubectl(["delete", "cluster", "shop", "--timeout=90s"]);
    await eventually(async () => {
      for (const kind of [machineTemplates, kinds.KubeadmConfigTemplate])
        expect(await names(kind)).toEqual(["hardened", "standard"]);
      for (const kind of [kinds.Machine, kinds.MachineHealthCheck, kinds.KubeadmControlPlane])
        expect(await names(kind)).toEqual([]);
      expect(await sandbox.api.list(k8s.Secret, { namespace: "default" })).toEqual([]);
    }, 90);
  });
});
