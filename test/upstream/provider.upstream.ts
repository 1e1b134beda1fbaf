import { execFileSync } from "node:child_process";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { k8s } from "../../src/api/kubernetes.ts";
import { apply, builtCluster, clusterClass, patch, settled } from "./support/clusters.ts";
import { type Management, startManagement } from "./support/management.ts";
import { until } from "./support/until.ts";
import { upstreamPath } from "./support/upstream.ts";

/** The extension defines this variable, and requires it. */
const repository = { name: "imageRepository", value: "example" };

describe("upstream's provider and test extension, under our manager", () => {
  let management: Management;
  let machines: string[];
  beforeAll(async () => {
    management = await startManagement({ system: "rollwright", provider: true, extension: true });
  });
  afterAll(() => management?.close());

  /** The lifecycle hooks that the extension has recorded answering. */
  async function answered() {
    const record = await management.api.get(
      k8s.ConfigMap,
      "default",
      "demo-test-extension-test-extension-hookresponses",
    );
    const answers = Object.keys(record?.data ?? {}).filter((key) => key.endsWith("-actualResponseStatus"));
    return answers.map((key) => key.split("-")[0]);
  }
  const allowInPlace = (allowed: boolean) =>
    patch(management, "extensionconfig/test-extension", {
      spec: { settings: { disableInPlaceUpdates: `${!allowed}` } },
    });

  test("create a cluster from a class", async () => {
    const external = {
      generatePatchesExtension: "generate-patches.test-extension",
      validateTopologyExtension: "validate-topology.test-extension",
      discoverVariablesExtension: "discover-variables.test-extension",
    };
    await apply(
      management,
      ...clusterClass("demo", { external }),
      builtCluster("demo", "demo", { variables: [repository] }),
    );
    machines = await settled(management, "demo", { machines: 5 });
    expect(await answered()).toEqual(expect.arrayContaining(["BeforeClusterCreate", "AfterControlPlaneInitialized"]));
  });

  test("clusterctl describes it", async () => {
    const args = ["describe", "cluster", "demo", "--kubeconfig", management.kubeconfig, "--grouping=false"];
    const env = { HOME: management.dir, CLUSTERCTL_DISABLE_VERSIONCHECK: "true" };
    await until(
      () => {
        const tree = execFileSync(upstreamPath("clusterctl"), args, { encoding: "utf8", env });
        expect(tree).toMatch(/Cluster default\/demo, v1.33.0 +5\/5 +5 +5 +5 +True +Available/);
        expect(tree).toMatch(/KubeadmControlPlane default\/demo-\w+, v1.33.0 +3\/3 +3 +3 +3 +True +Available/);
        expect(tree).toMatch(/MachineDeployment default\/demo-web-\w+, v1.33.0 +2\/2 +2 +2 +2 +True +Available/);
        for (const name of machines) expect(tree).toContain(`Machine default/${name}`);
      },
      30,
      1000,
    );
  });

  // The provider never changes a Node's kubelet version, so an upgrade has to replace.
  test("upgrade it, replacing every machine", async () => {
    await allowInPlace(false);
    await patch(management, "cluster/demo", { spec: { topology: { version: "v1.34.0" } } });
    const upgraded = await settled(management, "demo", { machines: 5, version: "v1.34.0" });
    expect(upgraded.filter((name) => machines.includes(name))).toEqual([]);
    machines = upgraded;
    const hooks = ["Cluster", "ControlPlane", "Workers"].flatMap((part) => [
      `Before${part}Upgrade`,
      `After${part}Upgrade`,
    ]);
    await until(async () => expect(await answered()).toEqual(expect.arrayContaining(hooks)));
  });

  test("update it in place, but for one spare in the control plane and one in the pool", async () => {
    await allowInPlace(true);
    await patch(management, "cluster/demo", {
      spec: { topology: { variables: [repository, { name: "motd", value: "new" }] } },
    });
    const updated = await settled(management, "demo", { machines: 5, version: "v1.34.0", motd: "new" });
    expect(updated.filter((name) => machines.includes(name))).toHaveLength(3);
  });

  test("delete it, leaving nothing", async () => {
    await management.kubectl(["delete", "cluster/demo", "--timeout=5m"]);
    const left = ["get", "cluster-api,secrets", "-l", "cluster.x-k8s.io/cluster-name=demo", "-o", "name"];
    await until(async () => expect(await management.kubectl(left)).toBe(""));
    expect(await answered()).toContain("BeforeClusterDelete");
  });
});
