import { describe, expect, test } from "vitest";
import { reports } from "../../src/plan/report/index.ts";
import { app } from "../support/fleet.ts";
import {
  change,
  clusterValues,
  codesOf,
  messageOf,
  planOf,
  poolEdit,
  poolValues,
  subnetId,
  terraformPlan,
  upgrade,
  web,
} from "./support.ts";

const settings = (values) => ({ base: { upgrade_settings: [values] } });

describe("an upgrade", () => {
  test.each([
    [{ max_surge: "2" }, { maxSurge: 2, created: 2, deleted: 2, peakMachines: 7, minAvailable: 5, peakAddresses: 217 }],
    [{ max_surge: "33%" }, { maxSurge: 2, maxUnavailable: 0 }],
    [{ max_surge: "9" }, { maxSurge: 5, peakMachines: 10 }],
    [{ max_unavailable: "30%" }, { maxSurge: 0, maxUnavailable: 2, created: 0, minAvailable: 3, peakAddresses: 155 }],
    [{}, { maxSurge: 1 }],
    [{ max_surge: "5", node_soak_duration_in_minutes: 10 }, { durationSeconds: 180 + 600 + 120 + 60 }],
  ])("with %j reimages every node", async (values, expected) => {
    const plan = await planOf(poolEdit(upgrade, settings(values)));
    expect(web(plan)).toMatchObject({ kind: "AKSNodePool", replicas: 5, updatedInPlace: 5, ...expected });
    expect(web(plan).causes).toEqual([{ path: "orchestrator_version", from: "1.33", to: "1.34" }]);
    expect([plan.outcome, codesOf(plan)]).toEqual(["completes", []]);
    expect(reports.text(plan)).not.toContain("replaced");
  });

  test("of a spot pool neither surges nor drains", async () => {
    const plan = await planOf(poolEdit(upgrade, { base: { priority: "Spot", upgrade_settings: [] } }), {
      workloads: app(
        "db",
        1,
        { minAvailable: 1 },
        { tolerations: [{ operator: "Exists" }], nodeSelector: { agentpool: "web" } },
      ),
    });
    expect(web(plan)).toMatchObject({ created: 0, updatedInPlace: 5, evictions: 0 });
    expect([plan.outcome, codesOf(plan)]).toEqual(["completes", ["SpotNotDrained"]]);
  });

  test("of an autoscaled pool runs at its size, and counts addresses at its maximum", async () => {
    const base = { auto_scaling_enabled: true, min_count: 2, max_count: 20, upgrade_settings: [{ max_surge: "10%" }] };
    expect(web(await planOf(poolEdit(upgrade, { base })))).toMatchObject({
      replicas: 5,
      maxSurge: 1,
      peakAddresses: 22 * 31,
    });
  });

  test("that outlasts Terraform's timeout says so", async () => {
    const slow = settings({ max_surge: "1", node_soak_duration_in_minutes: 15 });
    expect(codesOf(await planOf(poolEdit(upgrade, slow)))).toEqual(["TerraformTimesOut"]);
    expect(codesOf(await planOf(poolEdit({ ...upgrade, timeouts: { update: "2h" } }, slow)))).toEqual([]);
  });

  test.each([8, 3])("goes with a resize to %i", async (node_count) => {
    const plan = await planOf(poolEdit({ ...upgrade, node_count }), {
      workloads: app("shop", 8, { maxUnavailable: 1 }),
    });
    expect([plan.outcome, web(plan).created - web(plan).deleted]).toEqual(["completes", node_count - 5]);
  });
});

const nodeName = (index) => `aks-web-12345678-vmss00000${index}`;
const nodes = Array.from({ length: 5 }, (_, index) => ({
  apiVersion: "v1",
  kind: "Node",
  metadata: { name: nodeName(index), labels: { "kubernetes.azure.com/agentpool": "web" } },
}));

/** A dump in which one node holds a lone pod under a budget. */
const lonePod = (index, minAvailable = 1) => [
  ...nodes,
  { ...nodes[0], metadata: { name: "aks-other-1-vmss000000", labels: { "kubernetes.azure.com/agentpool": "other" } } },
  {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: "broker", namespace: "default", labels: { app: "broker" } },
    spec: { nodeName: nodeName(index), containers: [{ name: "broker" }] },
    status: { phase: "Running", conditions: [{ type: "Ready", status: "True" }] },
  },
  app("broker", 1, { minAvailable })[1],
];

describe("R18: a node that cannot be drained", () => {
  const stuck = (undrainable_node_behavior, max_surge, workloads) =>
    planOf(poolEdit(upgrade, settings({ max_surge, drain_timeout_in_minutes: 30, undrainable_node_behavior })), {
      workloads,
    });
  const eventsOf = (plan, index) =>
    plan.timeline.filter(({ machine }) => machine === nodeName(index)).map(({ event }) => event);

  test("goes back into service under Schedule, and the pool returns to 5", async () => {
    const plan = await stuck("Schedule", "2", lonePod(2));
    expect([plan.outcome, web(plan).evictions]).toEqual(["blocked", 0]);
    expect(eventsOf(plan, 2)).toEqual(["draining", "givenBack", "available"]);
    expect(plan.timeline.at(-1)).toMatchObject({ machines: 5, available: 5 });
    expect(messageOf(plan, "DrainTimedOut")).toContain(`${nodeName(2)} does not drain within 30 minutes`);
    expect(messageOf(plan, "BudgetNeverOpens")).toContain(`Node ${nodeName(2)} cannot be drained`);
  });

  test("stays quarantined beside 5 upgraded nodes under Cordon", async () => {
    const plan = await stuck("Cordon", "2", lonePod(2));
    expect(web(plan)).toMatchObject({ outcome: "blocked", updatedInPlace: 4, created: 2, deleted: 1, evictions: 0 });
    expect(eventsOf(plan, 2)).toEqual(["draining", "quarantined"]);
    expect(plan.timeline.at(-1)).toMatchObject({ machines: 6, available: 5 });
    expect(messageOf(plan, "Quarantined")).toMatch(/upgrade-status=Quarantined.*other nodes are upgraded/);
  });

  test("uses up a surge of 1 when it comes first", async () => {
    const plan = await stuck("Cordon", "1", lonePod(0));
    expect(web(plan)).toMatchObject({ outcome: "blocked", updatedInPlace: 0, evictions: 0 });
    expect(messageOf(plan, "Quarantined")).toContain("Quarantine has used up the surge");
  });

  test("is upgraded with the rest once the budget is relaxed", async () => {
    const plan = await stuck("Cordon", "1", lonePod(0, 0));
    expect([plan.outcome, web(plan).updatedInPlace, plan.timeline.at(-1)?.machines]).toEqual(["completes", 5, 5]);
  });

  test("loses its pod to a forced upgrade", async () => {
    const cluster = { upgrade_override: [{ force_upgrade_enabled: true, effective_until: "2031-01-01T00:00:00Z" }] };
    const plan = await planOf(poolEdit(upgrade, { cluster }), { workloads: lonePod(0) });
    expect([plan.outcome, codesOf(plan)]).toEqual(["completes", ["UpgradeForced"]]);
  });

  test("is not passed over when its pool has no place for it", async () => {
    const plan = await planOf(poolEdit(upgrade, { base: { node_count: 4 } }), { workloads: lonePod(4) });
    expect([plan.outcome, codesOf(plan)]).toEqual(["unknown", ["NodesNotMatched"]]);
  });

  test("is not passed over when its pool's name is hidden", async () => {
    const plan = await planOf(poolEdit(upgrade, { after_sensitive: { name: true } }), { workloads: lonePod(1) });
    expect([plan.outcome, codesOf(plan)]).toEqual(["unknown", ["NodesNotMatched"]]);
  });

  test("is found in a dump without Nodes", async () => {
    const plan = await stuck("Schedule", "2", lonePod(3).slice(-2));
    expect(messageOf(plan, "DrainTimedOut")).toContain(nodeName(3));
  });

  test("may be one that is not Ready", async () => {
    const [first, ...rest] = lonePod(0, 0);
    const broken = { ...first, status: { conditions: [{ type: "Ready", status: "False" }] } };
    expect((await stuck("Schedule", "2", [broken, ...rest])).outcome).toMatch(/blocked|unknown/);
  });

  test("holds up a scale-down", async () => {
    const plan = await planOf(poolEdit({ node_count: 0 }), { workloads: lonePod(1) });
    expect(messageOf(plan, "BudgetNeverOpens")).toContain(`Node ${nodeName(1)} cannot be drained`);
  });
});

describe("the scheduler sees a pool's", () => {
  const noSurge = { upgrade_settings: [{ max_unavailable: "1" }] };
  const outcome = async (base, workloads) => (await planOf(poolEdit(upgrade, { base }), { workloads })).outcome;

  test("labels and taints", async () => {
    const base = { node_labels: { team: "db" }, node_taints: ["team=db:NoSchedule"] };
    const placed = { nodeSelector: { team: "db" }, tolerations: [{ key: "team", operator: "Exists" }] };
    expect(await outcome(base, app("db", 5, { maxUnavailable: 1 }, placed))).toBe("completes");
    expect(await outcome(base, app("db", 5, { maxUnavailable: 1 }, { ...placed, tolerations: [] }))).toBe("unknown");
  });

  test("max pods", async () => {
    const full = app("shop", 50, { maxUnavailable: 1 });
    expect(await outcome({ ...noSurge, max_pods: 10 }, full)).toBe("blocked");
    expect(await outcome({ ...noSurge, max_pods: 13 }, full)).toBe("completes");
    expect(await outcome({ max_pods: 10 }, full)).toBe("completes");
  });

  test("zones", async () => {
    const pinned = app(
      "db",
      2,
      { maxUnavailable: 1 },
      { nodeSelector: { "topology.kubernetes.io/zone": "westeurope-3" } },
    );
    expect(await outcome({ ...noSurge, zones: ["1", "2", "3"] }, pinned)).toBe("blocked");
    expect(await outcome({ ...noSurge, zones: ["1", "2", "3"], node_count: 6 }, pinned)).toBe("completes");
  });
});

describe("an edit that", () => {
  const resize = { vm_size: "Standard_D8s_v5", temporary_name_for_rotation: "webtmp" };

  test.each(["topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone"])(
    "changes the zones of a pool is unknown where a volume has the label %s",
    async (key) => {
      const volume = { apiVersion: "v1", kind: "PersistentVolume", metadata: { name: "db", labels: { [key]: "a-1" } } };
      const edit = poolEdit({ ...resize, zones: ["2", "3"] }, { base: { zones: ["1", "2"] } });
      const others = app("shop", 2);
      expect(codesOf(await planOf(edit, { workloads: others }))).not.toContain("ZonesNotModelled");
      expect(codesOf(await planOf(edit, { workloads: [...others, volume] }))).toContain("ZonesNotModelled");
    },
  );

  test("rotates doubles the pool twice", async () => {
    const plan = await planOf(poolEdit({ ...resize, max_pods: 50 }));
    expect(web(plan)).toMatchObject({
      created: 10,
      deleted: 10,
      updatedInPlace: 0,
      peakMachines: 10,
      peakAddresses: 510,
      durationSeconds: 480,
    });
    expect(codesOf(plan)).toEqual(["PoolRotated"]);
    expect(plan.timeline.filter(({ machine }) => machine === "aks-web-temporary-1").map(({ event }) => event)).toEqual([
      "creating",
      "available",
      "deleting",
      "deleted",
    ]);
  });

  test("rotates needs a temporary name", async () => {
    const plan = await planOf(poolEdit({ vm_size: resize.vm_size }));
    expect([plan.outcome, codesOf(plan), web(plan).created]).toEqual([
      "blocked",
      ["TemporaryNameMissing", "PoolRotated"],
      0,
    ]);
  });

  test("rotates is unknown where a budget could stop the deletion", async () => {
    expect(codesOf(await planOf(poolEdit(resize), { workloads: lonePod(1) }))).toContain("DeletionMeetsBudget");
    expect((await planOf(poolEdit(resize), { workloads: app("shop", 6, { maxUnavailable: 1 }) })).outcome).toBe(
      "completes",
    );
  });

  test("replaces a pool empties it first", async () => {
    const plan = await planOf(
      poolEdit({ os_type: "Windows" }, { actions: ["delete", "create"], replace_paths: [["os_type"]] }),
    );
    expect(web(plan)).toMatchObject({ created: 5, deleted: 5, minAvailable: 0, peakMachines: 5 });
    expect(messageOf(plan, "PoolReplaced")).toContain("Changing `os_type` replaces the pool");
  });

  test("replaces the cluster replaces every pool", async () => {
    const replace = { actions: ["delete", "create"] };
    const plan = await planOf(
      terraformPlan(
        change("azurerm_kubernetes_cluster", clusterValues(), clusterValues({ id: null, location: "northeurope" }), {
          ...replace,
          replace_paths: [["location"]],
          after_unknown: { id: true },
        }),
        change(
          "azurerm_kubernetes_cluster_node_pool",
          poolValues(),
          poolValues({ kubernetes_cluster_id: null, max_pods: null }),
          { ...replace, after_unknown: { kubernetes_cluster_id: true, max_pods: true } },
        ),
      ),
    );
    expect(plan.pools.map(({ deleted, causes }) => [deleted, causes[0]?.path])).toEqual([
      [1, "location"],
      [5, "location"],
    ]);
    expect(codesOf(plan)).toEqual(["ClusterReplaced"]);
  });

  test("deletes a pool says that it is not drained", async () => {
    const plan = await planOf(
      terraformPlan(change("azurerm_kubernetes_cluster_node_pool", poolValues(), null, { actions: ["delete"] })),
    );
    expect([web(plan).deleted, codesOf(plan)]).toEqual([5, ["PoolDeleted"]]);
  });

  test("touches only labels, tags and the surge changes no node", async () => {
    const plan = await planOf(
      poolEdit({ tags: { a: "b" }, node_labels: { a: "b" }, upgrade_settings: [{ max_surge: "1" }] }),
    );
    expect([plan.outcome, plan.findings]).toEqual(["unchanged", []]);
  });
});

test.each([
  [{ mode: "System", upgrade_settings: [{ max_unavailable: "1" }] }, "MaxUnavailableOnSystemPool"],
  [{ upgrade_settings: [{ max_surge: "0%" }] }, "NoUpgradeBudget"],
  [{ upgrade_settings: [{ max_surge: "1", max_unavailable: "1" }] }, "SurgeAndUnavailable"],
  [{ upgrade_settings: [{ max_surge: "1", node_soak_duration_in_minutes: 31 }] }, "SettingOutOfRange"],
  [{ auto_scaling_enabled: true, min_count: 6, max_count: 5 }, "SettingOutOfRange"],
  [{ node_count: 999 }, "PoolTooLarge"],
  [{ orchestrator_version: "1.35" }, "VersionSkew"],
  [{ orchestrator_version: "1.32" }, "VersionDowngrade"],
])("%j is refused as %s", async (edit, code) => {
  const plan = await planOf(poolEdit({ ...upgrade, ...edit }));
  expect([plan.outcome, codesOf(plan), plan.timeline]).toEqual(["blocked", [code], []]);
});

test("a control plane may not leave a pool four versions behind", async () => {
  const planAt = (orchestrator_version) => {
    const pool = poolValues({ orchestrator_version });
    const cluster = change(
      "azurerm_kubernetes_cluster",
      clusterValues({ kubernetes_version: "1.33" }),
      clusterValues(),
    );
    return planOf(terraformPlan(cluster, change("azurerm_kubernetes_cluster_node_pool", pool, pool)));
  };
  expect(codesOf(await planAt("1.30"))).toEqual(["VersionSkew", "ControlPlaneUpgrade"]);
  expect((await planAt("1.31")).outcome).toBe("unchanged");
});

describe("addresses", () => {
  const network = (profile) => ({ cluster: { network_profile: [profile] } });

  test.each([
    ["node-subnet", {}, [8 * 31]],
    [
      "overlay",
      network({ network_plugin: "azure", network_plugin_mode: "overlay", pod_cidr: "10.244.0.0/16" }),
      [8, 8 * 256],
    ],
    ["kubenet", network({ network_plugin: "kubenet" }), [8]],
  ])("in %s mode add up over the pools", async (mode, options, peaks) => {
    const { subnets } = await planOf(poolEdit(upgrade, options));
    expect(subnets.map(({ networkMode, peakAddresses }) => [networkMode, peakAddresses])).toEqual(
      peaks.map((peak) => [mode, peak]),
    );
  });

  test("under kubenet allow 400 nodes", async () => {
    const options = { ...network({ network_plugin: "kubenet" }), base: { node_count: 398 } };
    expect(codesOf(await planOf(poolEdit(upgrade, options)))).toEqual(["ClusterTooLarge"]);
  });

  test("of a pod subnet are counted apart", async () => {
    const plan = await planOf(poolEdit(upgrade, { base: { pod_subnet_id: `${subnetId}-pods` } }), {
      subnets: ["nodes-pods=/26"],
    });
    expect(web(plan).peakAddresses).toBe(7);
    expect(messageOf(plan, "SubnetTooSmall")).toContain("59 usable addresses, and the change needs at least 112");
  });

  test("that do not fit block the upgrade, and the surge that would fit does", async () => {
    const subnet = { id: subnetId, name: "nodes", address_prefixes: ["10.0.0.0/24"] };
    const surging = (max_surge) =>
      terraformPlan(
        ...poolEdit(upgrade, settings({ max_surge }))["plan.json"].resource_changes,
        change("azurerm_subnet", subnet, subnet),
      );
    const plan = await planOf(surging("3"));
    expect(plan.subnets).toMatchObject([{ name: "nodes", peakAddresses: 279, usableAddresses: 251, largestSurge: 2 }]);
    expect([plan.outcome, plan.findings[0]?.fix]).toEqual(["blocked", expect.stringContaining("max_surge` to 2")]);
    expect((await planOf(surging("2"))).outcome).toBe("completes");
    expect((await planOf(surging("3"), { subnets: ["10.0.0.0/23"] })).outcome).toBe("completes");
  });

  test("are unknown only where the missing network mode decides", async () => {
    const lone = { "pool.json": { name: "web", count: 3, vmSize: "a", maxPods: 110 } };
    const outcomes = [
      { subnets: ["/22"] },
      { subnets: ["/24"] },
      { subnets: ["/24"], network: "overlay" },
      { subnets: ["/29"] },
    ];
    const plans = await Promise.all(outcomes.map((options) => planOf(lone, options)));
    expect(plans.map(({ outcome }) => outcome)).toEqual(["completes", "unknown", "completes", "blocked"]);
  });

  test.each(["10.0.0.0", "10.0.0.0/31", "300.0.0.0/24", "wbe=/24"])("--subnet %s is refused", async (subnet) => {
    await expect(planOf(poolEdit(upgrade), { subnets: [subnet] })).rejects.toThrow(/^--subnet /);
  });
});
