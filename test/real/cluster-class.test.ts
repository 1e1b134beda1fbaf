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
import { definitionOf } from "../../src/sandbox/definitions.ts";
import { certificates } from "../support/hooks.ts";
import { controlPlanePrograms, describeWith } from "../support/needs.ts";
import { eventually, startSandbox } from "../support/sandbox.ts";
import { edited, examples, objectsIn, small, worker } from "../topology/fleet.ts";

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

    await expect(apply(standard.replace("class: worker", "class: node"))).rejects.toThrow(
      "spec.workers.machineDeployments[worker]: cannot be removed: it is in use by Cluster shop",
    );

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

  test("a class may name an older version of a provider's kinds, whose defaults are not drift", async () => {
    const group = "infrastructure.cluster.x-k8s.io";
    const labels = { "cluster.x-k8s.io/v1beta2": "v1beta2" };
    for (const kind of ["OldMachine", "OldMachineTemplate"]) {
      const definition: any = definitionOf({ group, kind, versions: ["v1beta2", "v1beta1"], labels });
      const holding = (properties) => ({ type: "object", "x-kubernetes-preserve-unknown-fields": true, properties });
      const disks = { type: "array", items: holding({ type: { type: "string", default: "ssd" } }) };
      for (const { schema } of definition.spec.versions) {
        schema.openAPIV3Schema.properties.spec = holding({ template: holding({ spec: holding({ disks }) }) });
      }
      await apply(definition);
    }
    // kubectl fails, rather than wait, while a new CRD has no conditions at all.
    await eventually(() =>
      sandbox.kubectl(["wait", "crd", `oldmachinetemplates.${group}`, "--for=condition=Established"]),
    );
    const older = { apiVersion: `${group}/v1beta1`, kind: "OldMachineTemplate" };
    const [clusterClass, cluster] = edited(
      ({ ClusterClass, Cluster }) => {
        ClusterClass.metadata.name = Cluster.spec.topology.classRef.name = "older";
        Object.assign(ClusterClass.spec.workers.machineDeployments[0].infrastructure.templateRef, older);
        Object.assign(ClusterClass.spec.patches[0].definitions[0].selector, older);
        Cluster.spec.topology.workers.machineDeployments = [worker("web", { replicas: 0 })];
      },
      [small[0], small.at(-1)],
    );
    await apply(readFileSync(`${examples}/before/class.yaml`, "utf8"));
    await apply({ ...older, metadata: { name: "standard" }, spec: { template: { spec: {} } } });
    clusterClass.spec.patches[0].definitions[0].jsonPatches.push({
      op: "add",
      path: "/spec/template/spec/disks",
      value: [{ size: 9 }],
    });
    await apply(clusterClass);
    await apply(cluster);

    const inUse = async () => {
      const [pool] = await sandbox.api.list(kinds.MachineDeployment);
      return sandbox.api.get<any>(
        kindNamed(group, older.kind),
        "default",
        pool.spec.template.spec.infrastructureRef.name,
      );
    };
    const first = await eventually(inUse);
    expect(first.spec.template.spec).toMatchObject({ size: "small", disks: [{ size: 9, type: "ssd" }] });
    // An edit by another owner makes the topology ask the server again.
    await sandbox.api.patch(first, { spec: { template: { spec: { zone: "a" } } } });
    await eventually(async () =>
      expect((await sandbox.audit()).some(({ requestURI }) => /oldmachinetemplates.*dryRun/.test(requestURI))).toBe(
        true,
      ),
    );
    await setTopology({ variables: [{ name: "workerSize", value: "large" }] });
    await eventually(async () => expect((await inUse()).spec.template.spec.size).toBe("large"));
    const created = (await sandbox.audit()).flatMap(
      ({ requestURI }) => /oldmachinetemplates\/(shop[\w-]+)/.exec(requestURI)?.[1] ?? [],
    );
    expect(new Set(created).size).toBe(2);
    const versions = conditionOf(await sandbox.api.get(kinds.ClusterClass, "default", "older"), "RefVersionsUpToDate");
    expect(versions?.status).toBe("False");
  });
});
