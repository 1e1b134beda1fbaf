import { setTimeout as delay } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { conditionOf, isTrue } from "../../src/api/conditions.ts";
import { kinds } from "../../src/api/kinds.ts";
import { Fleet } from "../../src/cli/takeover/fleet.ts";
import { readDefinitions, readInstallation } from "../../src/cli/takeover/installation.ts";
import { startDaemon } from "../support/sandbox.ts";
import { apply, builtCluster, clusterClass, patch, plainCluster, setMotd, settled } from "./support/clusters.ts";
import { runAsDeployments } from "./support/deployments.ts";
import { type FileUpdates, serveFileUpdates } from "./support/extension.ts";
import { startLedger } from "./support/ledger.ts";
import { type Management, startManagement } from "./support/management.ts";
import { until } from "./support/until.ts";

describe("takeover and handback, with upstream's managers as Deployments", () => {
  let management: Management;
  let extension: FileUpdates;
  let stopFollowing: () => Promise<void>;
  let original: unknown;
  const theirs = ["built", "plain"];
  const ours = ["our-built", "our-plain"];
  const sizes = { built: 6, plain: 4, "our-built": 2, "our-plain": 2 };
  const allSettled = (names: string[], goal = {}) =>
    Promise.all(names.map((name) => settled(management, name, { machines: sizes[name], ...goal }, 600)));

  async function installation() {
    const { definitions, webhooks, deployments } = await readInstallation(management.api);
    const essence = ({ metadata: { name, labels, annotations }, spec, webhooks }: any) => {
      // Upstream's own manager keeps this one, and changes it whenever the CRD is written.
      const { "crd-migration.cluster.x-k8s.io/observed-generation": _, ...kept } = annotations ?? {};
      return { name, labels, annotations: kept, spec, webhooks };
    };
    return [...definitions, ...webhooks, ...deployments].map(essence);
  }

  /** Lets the manager that has just come in look at everything. */
  async function managed(clusters: string[]) {
    for (const kind of [kinds.MachineDeployment, kinds.KubeadmControlPlane]) {
      await until(async () => {
        for (const { metadata, status } of await management.api.list<any>(kind))
          expect(status.observedGeneration, metadata.name).toBe(metadata.generation);
      });
    }
    await allSettled(clusters);
    // Nothing marks the moment at which a manager has decided to do nothing.
    await delay(20_000);
    await allSettled(clusters);
  }

  beforeAll(async () => {
    management = await startManagement({ system: "upstream", provider: true });
    stopFollowing = await runAsDeployments(management);
    extension = await serveFileUpdates(management);
    await apply(
      management,
      ...clusterClass("demo", { bootSeconds: 3 }),
      ...plainCluster("plain", { workers: 3, bootSeconds: 3 }),
    );
    await apply(management, builtCluster("built", "demo", { workers: 3 }));
    await allSettled(theirs);
    original = await installation();
  }, 900_000);
  afterAll(async () => {
    await stopFollowing?.();
    await management?.close();
    await extension?.close();
  });

  test("our manager stands by, and a dry run changes nothing", async () => {
    await expect(management.rollwright("takeover")).rejects.toThrow("no Rollwright manager");
    await management.start("rollwright");
    await until(() => expect(management.log("rollwright")).toContain("Cluster API is installed"));
    expect(await management.rollwright("takeover", "--dry-run")).toContain("capi-controller-manager from 1 to 0");
    expect(await installation()).toEqual(original);
  });

  test("a takeover that is interrupted and rerun changes no machine", async () => {
    const ledger = await startLedger(management);
    const interrupted = startDaemon(["takeover", "--kubeconfig", management.kubeconfig]);
    await interrupted.says("Remove ");
    await interrupted.stop("SIGKILL");
    await management.rollwright("takeover");
    await management.rollwright("takeover");
    await until(async () => {
      for (const pool of await management.api.list(kinds.MachineDeployment))
        expect(conditionOf(pool, "RolloutHeld")).toBeDefined();
    });
    await managed(theirs);
    ledger.stop();
    for (const pool of Object.values(ledger.pools))
      expect(pool).toMatchObject({ created: 0, deleted: 0, leastServing: pool.peak });
    expect(extension.finished).toEqual([]);
    expect(await management.kubectl(["get", "machines.v1beta1.cluster.x-k8s.io", "-o", "name"])).toContain("plain-");
  });

  test("handing back is refused while our additions are set", async () => {
    await patch(management, "md/plain", { spec: { rollout: { soakSeconds: 5 } } });
    await expect(management.rollwright("handback")).rejects.toThrow(
      "MachineDeployment/default/plain sets spec.rollout.soakSeconds, which Cluster API would drop",
    );
    await patch(management, "md/plain", { spec: { rollout: { soakSeconds: null } } });
  });

  test("a handback that is interrupted and rerun changes no machine, and restores what was there", async () => {
    const small = { planes: 1, workers: 1 };
    await apply(management, builtCluster("our-built", "demo", small), ...plainCluster("our-plain", small));
    await patch(management, "kubeadmconfigtemplate/our-plain", {
      spec: { template: { spec: { users: [], ntp: {} } } },
    });
    await allSettled(ours);
    const ledger = await startLedger(management);
    const interrupted = startDaemon(["handback", "--kubeconfig", management.kubeconfig]);
    await interrupted.says("Restore ");
    await interrupted.stop("SIGKILL");
    await management.rollwright("handback");
    await management.rollwright("handback");
    expect(await installation()).toEqual(original);
    await managed([...theirs, ...ours]);
    ledger.stop();
    for (const pool of Object.values(ledger.pools)) expect(pool).toMatchObject({ created: 0, deleted: 0 });
    expect(extension.finished).toEqual([]);
    for (const cluster of await management.api.list(kinds.Cluster))
      if (cluster.spec.topology) expect(isTrue(cluster, "TopologyReconciled")).toBe(true);
  });

  test("upstream's CRDs and webhooks would accept every object as new", async () => {
    const { objects } = await Fleet.read(management.api, await readDefinitions(management.api));
    const items = objects.map(({ apiVersion, kind, metadata: { name, namespace, labels }, spec }) => ({
      apiVersion,
      kind,
      metadata: { name: `${name}-copy`, namespace, labels },
      spec,
    }));
    const accepted = await management.kubectl(["create", "--dry-run=server", "-f", "-"], {
      apiVersion: "v1",
      kind: "List",
      items,
    });
    expect(accepted.trim().split("\n")).toHaveLength(objects.length);
    await management.kubectl(["delete", "cluster", ...ours, "--timeout=5m"]);
  });

  const withinBudget = (name: string, pool, replicas: number) => {
    expect.soft(pool.peak, name).toBeLessThanOrEqual(replicas + 1);
    expect.soft(pool.leastServing, name).toBeGreaterThanOrEqual(replicas);
  };

  test("an in-place rollout goes on through a takeover and a handback", async () => {
    if (!management.programs.has("rollwright")) await management.start("rollwright");
    const ledger = await startLedger(management);
    const underWay = (done: number) =>
      until(() => expect([extension.waiting.size, extension.updated.size]).toEqual([3, done]), 400);
    extension.allows = () => false;
    await setMotd(management, "plain", "second");
    await patch(management, "cluster/built", {
      spec: { topology: { variables: [{ name: "motd", value: "second" }] } },
    });
    // Both pools and the larger control plane. The other has one machine, which its spare replaces.
    await underWay(0);
    await management.rollwright("takeover");
    const first = new Set(extension.waiting);
    extension.allows = (name) => first.has(name);
    await underWay(3);
    await management.rollwright("handback");
    extension.allows = () => true;
    await allSettled(theirs, { motd: "second" });
    ledger.stop();
    expect(extension.updated.size).toBe(6);
    for (const [name, pool] of Object.entries(ledger.pools)) {
      expect.soft(pool, name).toMatchObject({ created: 1, deleted: 1 });
      withinBudget(name, pool, name === "plain/plane" ? 1 : 3);
    }
  });

  test("a replacing rollout goes on through a takeover and a handback", async () => {
    if (!management.programs.has("rollwright")) await management.start("rollwright");
    const motd = extension.updated.size > 0 ? "second" : "hello";
    const ledger = await startLedger(management);
    const version = "v1.34.0";
    const created = (name: string, count: number) =>
      until(() => expect(ledger.pools[name]?.created).toBeGreaterThanOrEqual(count), 400);
    await patch(management, "cluster/built", { spec: { topology: { version } } });
    await patch(management, "kcp/plain", { spec: { version } });
    await patch(management, "md/plain", { spec: { template: { spec: { version } } } });
    await created("built/plane", 1);
    await management.rollwright("takeover");
    await created("built/plane", 2);
    await until(() => management.rollwright("handback"));
    await created("built/workers", 1);
    await management.rollwright("takeover");
    await created("built/workers", 2);
    await until(() => management.rollwright("handback"));
    await allSettled(theirs, { version, motd });
    ledger.stop();
    for (const [name, pool] of Object.entries(ledger.pools)) {
      const replicas = name === "plain/plane" ? 1 : 3;
      expect.soft(pool, name).toMatchObject({ created: replicas, deleted: replicas });
      withinBudget(name, pool, replicas);
    }
  });
});
