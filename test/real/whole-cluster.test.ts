import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { isTrue } from "../../src/api/conditions.ts";
import { kinds } from "../../src/api/kinds.ts";
import { controlPlanePrograms, describeWith } from "../support/needs.ts";
import { eventually, startSandbox } from "../support/sandbox.ts";

describeWith(controlPlanePrograms, "a whole cluster in the sandbox", () => {
  test("is created, upgraded, repaired and deleted, leaving nothing behind", { timeout: 600_000 }, async () => {
    const { api, kubectl, dir, close } = await startSandbox();
    onTestFinished(close);
    const runs = (version, without = []) =>
      eventually(
        async () => {
          const machines = await api.list(kinds.Machine);
          const states = machines.map((one) => [
            one.spec.version,
            isTrue(one, "Available") && isTrue(one, "HealthCheckSucceeded"),
          ]);
          expect(states).toEqual(Array(9).fill([version, true]));
          expect(machines.filter(({ metadata }) => without.includes(metadata.name))).toEqual([]);
          const plane = await api.get(kinds.KubeadmControlPlane, "default", "shop");
          expect(plane!.status).toMatchObject({ version, replicas: 3, availableReplicas: 3, upToDateReplicas: 3 });
          expect(isTrue(plane, "EtcdClusterHealthy")).toBe(true);
          return machines;
        },
        180,
        500,
      );

    await kubectl(["apply", "-f", "examples/cluster"]);
    await runs("v1.33.4");

    const manifests = await readFile("examples/cluster/cluster.yaml", "utf8");
    await kubectl(["apply", "-f", "-"], manifests.replaceAll("v1.33.4", "v1.34.1"));
    const upgraded = await runs("v1.34.1");
    expect(upgraded.flatMap(({ spec }) => spec.failureDomain ?? []).sort()).toEqual(["zone-a", "zone-b", "zone-c"]);
    expect(await kubectl(["get", "-n", "kube-system", "ds/kube-proxy", "-o", "yaml"])).toContain("kube-proxy:v1.34.1");

    const lost = [upgraded.find(({ spec }) => spec.failureDomain), upgraded.find(({ spec }) => !spec.failureDomain)];
    await kubectl(["delete", "node", ...lost.map((machine) => machine!.status!.nodeRef!.name)]);
    await runs(
      "v1.34.1",
      lost.map((machine) => machine!.metadata.name),
    );

    await kubectl(["delete", "cluster", "shop", "--timeout=180s"]);
    const ours =
      "kcp,md,ms,machines,mhc,kubeadmconfigs,kubeadmconfigtemplates,sandboxclusters,sandboxmachines,sandboxmachinetemplates";
    await eventually(
      async () => {
        const left = await kubectl([
          "get",
          "-A",
          "-o",
          "name",
          `${ours},nodes,pods,secrets,configmaps,daemonsets,deployments`,
        ]);
        expect(
          left.split("\n").filter((name) => name && !/kube-root-ca|apiserver|rollwright-webhook/.test(name)),
        ).toEqual([]);
      },
      60,
      1000,
    );
    const log = (await readFile(join(dir, "logs", "rollwright.log"), "utf8")).split("\n");
    // A busy host can make a controller lose the same race several times in a row.
    expect(log.filter((line) => line.includes('"level":"error"') && !line.includes("has been modified"))).toEqual([]);
  });
});
