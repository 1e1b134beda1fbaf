import { readdirSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { reports } from "../../src/plan/report/index.ts";
import { rollwright } from "../support/cli.ts";
import { corpus, describeWith } from "../support/needs.ts";
import {
  block,
  change,
  clusterId,
  clusterValues,
  codesOf,
  messageOf,
  planOf,
  poolEdit,
  poolTf,
  poolValues,
  terraformPlan,
  upgrade,
  web,
} from "./support.ts";

const between = (from, to) => planOf({ "main.tf": to }, { from: { "main.tf": from } });
const withSettings = (...lines) =>
  poolTf(`node_count = 3\n${lines.length > 0 ? block("upgrade_settings", ...lines) : ""}`);
const [timeout, soak] = ["drain_timeout_in_minutes = 30", (minutes) => `node_soak_duration_in_minutes = ${minutes}`];

describe("a pool with no surge and 30% unavailable", () => {
  const example = withSettings('max_surge = "0"', 'max_unavailable = "30%"', timeout, soak(5));
  const upgraded = {
    maxSurge: 0,
    maxUnavailable: 1,
    created: 0,
    updatedInPlace: 3,
    minAvailable: 2,
    durationSeconds: 1260,
  };

  test("alone is planned as an upgrade, and the report says so", async () => {
    const plan = await planOf({ "main.tf": example });
    expect([plan.outcome, codesOf(plan)]).toEqual(["completes", ["LeaveOutZero"]]);
    expect(web(plan)).toMatchObject(upgraded);
    expect(reports.text(plan)).toContain("this is what an upgrade of each pool would do");
  });

  test("is unchanged against itself, and upgraded by a version", async () => {
    expect((await between(example, example)).outcome).toBe("unchanged");
    expect(
      web(await between(example, example.replace("node_count", 'orchestrator_version = "1.34"\nnode_count'))),
    ).toMatchObject(upgraded);
  });
});

describe("R12: in Terraform", () => {
  const surge = 'max_surge = "10%"';
  const first = withSettings(surge, timeout, soak(10));

  test("a soak of 0, or a switch to max_unavailable, changes no node", async () => {
    for (const to of [
      withSettings(surge, timeout, soak(0)),
      withSettings('max_surge = "0"', 'max_unavailable = "30%"', timeout),
    ]) {
      expect([(await between(first, to)).outcome, (await between(to, to)).outcome]).toEqual(["unchanged", "unchanged"]);
    }
  });

  test.each([[[surge]], [[surge, "drain_timeout_in_minutes = 0"]], [[]]])(
    "clearing the timeout replaces the pool: %j",
    async (lines) => {
      const plan = await between(first, withSettings(...lines));
      expect(web(plan)).toMatchObject({ created: 3, deleted: 3, minAvailable: 0 });
      expect(messageOf(plan, "PoolReplaced")).toContain(
        "Clearing `upgrade_settings.drain_timeout_in_minutes` replaces the pool",
      );
      expect((await between(withSettings(...lines), withSettings(...lines))).outcome).toBe("unchanged");
    },
  );

  const cluster = (...lines) =>
    `${block(
      'resource "azurerm_kubernetes_cluster" "shop"',
      block("default_node_pool", 'name = "system"', "node_count = 3", block("upgrade_settings", ...lines)),
    )}\n${first}`;

  test("clearing it on the default pool replaces the cluster", async () => {
    const plan = await between(cluster(surge, timeout), cluster(surge));
    expect(messageOf(plan, "ClusterReplaced")).toContain(
      "Clearing `default_node_pool.upgrade_settings.drain_timeout_in_minutes`",
    );
    expect(plan.pools.map(({ deleted }) => deleted)).toEqual([3, 3]);
  });

  test("both at 0 is refused, as is max_unavailable on the default pool", async () => {
    const plan = await between(first, withSettings('max_surge = "0"', 'max_unavailable = "0"', timeout));
    expect([plan.outcome, messageOf(plan, "NoUpgradeBudget")]).toEqual([
      "blocked",
      expect.stringContaining("are both 0"),
    ]);
    expect(codesOf(await between(cluster(surge), cluster('max_unavailable = "1"')))).toEqual([
      "MaxUnavailableOnSystemPool",
    ]);
  });
});

describe(".tf files", () => {
  const variable = (name, ...lines) => `${block(`variable "${name}"`, ...lines)}\n`;
  const sized = {
    "a/main.tf": poolTf("node_count = local.sizes[var.stage]"),
    "a/locals.tf": block("locals", "sizes = { dev = 1, test = 2, prod = 3, dr = 4 }"),
  };

  test("take variables in Terraform's order", async () => {
    const layers = [
      ["a/variables.tf", variable("stage", 'default = "dev"')],
      ["a/terraform.tfvars", 'stage = "test"'],
      ["a/a.auto.tfvars.json", { stage: "prod" }],
      ["dr.tfvars", 'stage = "dr"'],
    ];
    for (const count of [1, 2, 3, 4])
      expect(web(await planOf({ ...sized, ...Object.fromEntries(layers.slice(0, count)) })).replicas).toBe(count);
  });

  test("do not guess whether a tfvars file is used", async () => {
    const plan = await planOf({
      ...sized,
      "a/v.tf": variable("stage", 'default = "dev"'),
      "a/env/prod.tfvars": 'stage = "prod"',
    });
    expect(messageOf(plan, "ValueUnknown")).toContain("a/env/prod.tfvars sets");
  });

  test("follow local modules, for_each and dynamic blocks", async () => {
    const dynamic = block(
      'dynamic "upgrade_settings"',
      "for_each = var.surges",
      block("content", `max_surge = "\${upgrade_settings.value}%"`),
    );
    const plan = await planOf({
      "a/main.tf": block(
        'module "pools"',
        'source = "./pool"',
        "for_each = { web = 4, db = 2 }",
        "name = each.key",
        "size = each.value",
      ),
      "a/pool/main.tf":
        variable("surges", "default = [50]") +
        poolTf(`node_count = var.size\n${dynamic}`).replace('= "web"', "= var.name"),
    });
    expect(plan.pools.map(({ name, replicas, maxSurge }) => [name, replicas, maxSurge]).sort()).toEqual([
      ["db", 2, 1],
      ["web", 4, 2],
    ]);
  });

  test("name the attribute that needs evaluating, and the command", async () => {
    const plan = await planOf({ "main.tf": poolTf("node_count = max(1, 2)") });
    expect(plan.outcome).toBe("unknown");
    expect(plan.findings).toMatchObject([
      {
        message: expect.stringContaining("`node_count` is an expression"),
        fix: expect.stringContaining("terraform show -json"),
      },
    ]);
  });

  test("compare an expression by what goes into it", async () => {
    const at = (size) => variable("size", `default = "${size}"`) + poolTf("node_count = 3\nvm_size = upper(var.size)");
    expect((await between(at("a"), at("a"))).outcome).toBe("unchanged");
    expect(messageOf(await between(at("a"), at("b")), "ValueUnknown")).toContain("may be rotated");
  });

  test("are unknown where a module that cannot be read changes", async () => {
    const at = (version) => block('module "aks"', 'source = "Azure/aks/azurerm"', `version = "${version}"`);
    expect([codesOf(await between(at(1), at(1))), codesOf(await between(at(1), at(2)))]).toEqual([
      [],
      ["ResourceNotRead"],
    ]);
  });

  test("obey ignore_changes and moved", async () => {
    const [three, ignoring] = [poolTf("node_count = 3"), block("lifecycle", "ignore_changes = [node_count]")];
    expect((await between(three, poolTf(`node_count = 4\n${ignoring}`))).outcome).toBe("unchanged");
    const renamed = poolTf("node_count = 3", "front");
    expect(codesOf(await between(three, renamed))).toEqual(["PoolReplaced"]);
    const moved = block(
      "moved",
      "from = azurerm_kubernetes_cluster_node_pool.web",
      "to = azurerm_kubernetes_cluster_node_pool.front",
    );
    expect((await between(three, renamed + moved)).outcome).toBe("unchanged");
  });

  test("do not take a moved block for another resource's", async () => {
    const type = "azurerm_kubernetes_cluster_node_pool";
    const moved = (from, to) => `${block("moved", `from = ${type}.${from}`, `to = ${type}.${to}`)}\n`;
    const renaming = async (blocks) =>
      codesOf(await between(poolTf("node_count = 3"), poolTf("node_count = 3", "front") + blocks));
    expect(await renaming(moved("wbe", "front"))).toEqual(["PoolReplaced"]);
    expect(await renaming(moved("web", "f"))).toEqual(["PoolReplaced"]);
    expect(await renaming(moved("web", "mid") + moved("mid", "front"))).toEqual([]);
  });

  const subnet = (header, name, prefix = "10.0.0.0/16") =>
    `${block(`${header} "azurerm_subnet" "s"`, `name = "${name}"`, `address_prefixes = ["${prefix}"]`)}\n`;
  const sizedBy = (expression) => poolTf(`node_count = 3\nvm_size = ${expression}`);
  const inSubnet = (address) => poolTf(`node_count = 3\nvnet_subnet_id = ${address}.id`);

  test.each([
    [
      "the order of a list",
      (v) => ({
        "a/main.tf": variable("s", `default = ${v ? '["a", "b"]' : '["b", "a"]'}`) + sizedBy("element(var.s, 0)"),
      }),
    ],
    [
      "the case of a word",
      (v) => ({ "a/main.tf": variable("s", `default = "${v ? "p" : "P"}"`) + sizedBy('var.s == "p" ? "a" : "b"') }),
    ],
    [
      "a module's output",
      (v) => ({
        "a/main.tf": `${block('module "m"', 'source = "./m"')}\n${sizedBy("module.m.size")}`,
        "a/m/main.tf": block('output "size"', `value = "s${v}"`),
      }),
    ],
    ["a subnet's name", (v) => ({ "a/main.tf": subnet("resource", `n${v}`) + inSubnet("azurerm_subnet.s") })],
    [
      "which subnet is looked up",
      (v) => ({ "a/main.tf": subnet("data", `n${v}`) + inSubnet("data.azurerm_subnet.s") }),
    ],
    [
      "what triggers a replacement",
      (v) => ({
        "a/main.tf": `${block('resource "terraform_data" "t"', `input = ${v}`)}\n${poolTf(`node_count = 3\n${block("lifecycle", "replace_triggered_by = [terraform_data.t.id]")}`)}`,
      }),
    ],
  ])("notice a change to %s", async (_, at) => {
    expect((await planOf(at(0), { from: at(0) })).outcome).toBe("unchanged");
    expect((await planOf(at(1), { from: at(0) })).outcome).toBe("unknown");
  });

  test("compare a long chain of expressions", async () => {
    const chain = Array.from({ length: 40 }, (_, i) => `l${i + 1} = lower(local.l${i})`);
    const at = (first) => `${block("locals", `l0 = "${first}"`, ...chain)}\n${sizedBy("local.l40")}`;
    expect([(await between(at("a"), at("a"))).outcome, (await between(at("a"), at("b"))).outcome]).toEqual([
      "unchanged",
      "unknown",
    ]);
  });

  test("in JSON may have a null for a dynamic block", async () => {
    const pool = { name: "web", node_count: 2, dynamic: { upgrade_settings: null } };
    const plan = await planOf({
      "main.tf.json": { resource: { azurerm_kubernetes_cluster_node_pool: { web: pool } } },
    });
    expect(web(plan).updatedInPlace).toBe(2);
  });

  test("keep a subnet's ID when it grows, or gets a sibling", async () => {
    const sized = (prefix) => subnet("resource", "n", prefix) + inSubnet("azurerm_subnet.s");
    const each = (names) =>
      `${block('resource "azurerm_subnet" "s"', `for_each = ${names}`, "name = each.value")}\n${inSubnet('azurerm_subnet.s["a"]')}`;
    expect((await between(sized("10.0.0.0/24"), sized("10.0.0.0/23"))).outcome).toBe("unchanged");
    expect((await between(each('{ a = "x" }'), each('{ a = "x", b = "y" }'))).outcome).toBe("unchanged");
    expect((await between(each('{ a = "x" }'), each('{ a = "y" }'))).outcome).toBe("unknown");
  });

  test("do not take two folders that are not given for the same module", async () => {
    const call = block('module "platform"', 'source = "../platform"');
    const plan = await planOf({ "new/prod/main.tf": call }, { from: { "old/prod/main.tf": call } });
    expect(plan.findings).toMatchObject([{ code: "ResourceNotRead", fix: expect.stringContaining("folder") }]);
    expect(codesOf(await planOf({ "a/new/main.tf": call }, { from: { "a/old/main.tf": call } }))).toEqual([]);
  });

  test("take *.auto.tfvars in the order of their names, JSON or not", async () => {
    const values = { "a/b.auto.tfvars.json": { stage: "prod" }, "a/a.auto.tfvars": 'stage = "dev"' };
    expect(web(await planOf({ ...sized, ...values })).replicas).toBe(3);
  });

  test("destroy a pool that they leave out", async () => {
    const other = poolTf("node_count = 1", "db").replace('= "web"', '= "db"');
    expect(web(await between(poolTf("node_count = 3") + other, other)).deleted).toBe(3);
  });

  test("keep a sensitive variable out of reports", async () => {
    const at = (size) =>
      variable("size", `default = "${size}"`, "sensitive = true") +
      poolTf(`node_count = 3\ntemporary_name_for_rotation = "t"\nvm_size = "x\${var.size}"`);
    const plan = await between(at("hush1"), at("hush2"));
    expect(web(plan).causes).toEqual([{ path: "vm_size", from: "(hidden)", to: "(hidden)" }]);
    expect(reports.json(plan)).not.toContain("hush");
  });
});

describe("a Terraform plan", () => {
  test("never shows a sensitive value", async () => {
    const secret = {
      name: "hush",
      vm_size: "hush1",
      orchestrator_version: "1.33.77",
      node_labels: { a: "hush" },
      vnet_subnet_id: "/hush",
    };
    const mask = Object.fromEntries(Object.keys(secret).map((name) => [name, true]));
    const cluster = (url) => clusterValues({ name: "hush", http_proxy_config: [{ http_proxy: url }] });
    const plan = await planOf(
      terraformPlan(
        change("azurerm_kubernetes_cluster", cluster("hush1"), cluster("hush2"), { before_sensitive: { name: true } }),
        change(
          "azurerm_kubernetes_cluster_node_pool",
          poolValues(secret),
          poolValues({ ...secret, orchestrator_version: "1.35.77" }),
          { after_sensitive: mask },
        ),
      ),
    );
    expect(codesOf(plan)).toEqual(["VersionSkew"]);
    for (const report of Object.values(reports)) expect(report(plan)).not.toMatch(/hush|\.3\d\.77/);
  });

  test("does not give away a sensitive count by planning with it", async () => {
    const plan = await planOf(poolEdit(upgrade, { base: { node_count: 137 }, after_sensitive: { node_count: true } }));
    expect(messageOf(plan, "ValueUnknown")).toContain("`node_count` is marked sensitive");
    expect(reports.json(plan)).not.toContain("137");
  });

  test.each([
    [{ orchestrator_version: null }, { orchestrator_version: true }],
    [{ node_count: null }, { node_count: true }],
    [{ ...upgrade, upgrade_settings: [{}] }, { upgrade_settings: [{ max_surge: true }] }],
  ])("with %j known only after apply is unknown", async (edit, after_unknown) => {
    const plan = await planOf(poolEdit(edit, { after_unknown }));
    expect([plan.outcome, codesOf(plan)]).toEqual(["unknown", ["ValueUnknown"]]);
  });

  test("may leave to Azure what a new pool does not set", async () => {
    const after = poolValues({ max_pods: null, orchestrator_version: null });
    const more = { actions: ["create"], after_unknown: { id: true, max_pods: true, orchestrator_version: true } };
    const plan = await planOf(terraformPlan(change("azurerm_kubernetes_cluster_node_pool", null, after, more)), {
      network: "node-subnet",
    });
    expect([plan.outcome, web(plan).created, web(plan).peakAddresses]).toEqual(["completes", 5, 155]);
  });

  const countsOf = ({ pools }) => Object.fromEntries(pools.map((pool) => [pool.name, [pool.created, pool.deleted]]));

  test("destroys a deposed pool, beside the one that took its address", async () => {
    const type = "azurerm_kubernetes_cluster_node_pool";
    const deposed = { ...change(type, poolValues({ name: "old" }), null, { actions: ["delete"] }), deposed: "1a2b" };
    const plan = await planOf(terraformPlan(change(type, poolValues(), poolValues(), { actions: ["no-op"] }), deposed));
    expect([plan.outcome, countsOf(plan)]).toEqual(["completes", { web: [0, 0], old: [0, 5] }]);
  });

  test("leaves running a pool that it replaces and forgets, so that its name stays taken", async () => {
    const forgetting = (name) => planOf(poolEdit({ name }, { actions: ["create", "forget"] }));
    expect(countsOf(await forgetting("next"))).toMatchObject({ web: [0, 0], next: [5, 0] });
    expect((await forgetting("web")).outcome).toBe("blocked");
  });

  test("that failed is unknown, and one with --from is refused", async () => {
    const { "plan.json": plan } = poolEdit({});
    expect(codesOf(await planOf({ "plan.json": { ...plan, errored: true } }))).toEqual(["TerraformPlanIncomplete"]);
    await expect(planOf(poolEdit({}), { from: poolEdit({}) })).rejects.toThrow("leave out --from");
  });

  test("of the state is read through its modules", async () => {
    const resources = [
      {
        address: "module.a.x.web",
        mode: "managed",
        type: "azurerm_kubernetes_cluster_node_pool",
        values: poolValues(),
      },
    ];
    const state = { format_version: "1.0", values: { root_module: { child_modules: [{ resources }] } } };
    expect(web(await planOf({ "state.json": state })).updatedInPlace).toBe(5);
  });
});

describe("Azure's JSON", () => {
  const pool = {
    name: "web",
    count: 3,
    vmSize: "a",
    maxPods: 30,
    orchestratorVersion: "1.33",
    currentOrchestratorVersion: "1.33.4",
    nodeImageVersion: "a",
  };
  const shown = (patch) => ({
    "a.json": {
      id: clusterId,
      name: "shop",
      networkProfile: { networkPlugin: "azure" },
      agentPoolProfiles: [{ ...pool, ...patch }],
    },
  });

  test.each([
    [
      { orchestratorVersion: "1.34" },
      { updatedInPlace: 3, peakAddresses: 124, causes: [{ path: "orchestratorVersion" }] },
    ],
    [{ nodeImageVersion: "b" }, { updatedInPlace: 3, causes: [{ path: "nodeImageVersion" }] }],
    [{ orchestratorVersion: "1.33.4" }, { outcome: "unchanged" }],
    [{ localDnsProfile: { mode: "Required" } }, { outcome: "unknown" }],
    [{ count: 5 }, { created: 2, updatedInPlace: 0 }],
    [{ vmSize: "b" }, { created: 3, deleted: 3 }],
  ])("with %j", async (patch, expected) => {
    expect(web(await planOf(shown(patch), { from: shown({}) }))).toMatchObject(expected);
  });

  test("from ARM and from az mean the same", async () => {
    const arm = {
      value: [
        { id: `${clusterId.toLowerCase()}/agentPools/web`, name: "web", properties: { ...pool, enableFIPS: true } },
      ],
    };
    const plan = await planOf({ "arm.json": arm }, { from: shown({ enableFips: true }) });
    expect([plan.outcome, plan.pools.length]).toEqual(["unchanged", 1]);
  });
});

test.each([
  ["tfplan", "PK\u0003\u0004tfplan", "terraform show -json tfplan > plan.json"],
  ["plan.json", '{"@level":"info"}\n{"@level":"info"}', "the log of `terraform plan -json`"],
  ["plan.txt", "Terraform will perform the following actions:", "as text"],
  ["terraform.tfstate", '{"version": 4, "terraform_version": "1.9.0"}', "raw Terraform state"],
  ["pools.txt", "Name  VmSize\r\n----  ------\r\nweb   a", "-o json"],
  ["plan.json", '{"format_version":"2.0","resource_changes":[]}', "format_version"],
  ["plan.json", '{"format_version":"1.2","resource_changes":[]}', "no AKS cluster or node pool in plan.json"],
  ["main.tf", '\na = "hush\n', /^main.tf:2: not valid Terraform \(Invalid multi-line string\)/],
  [
    "main.tf",
    withSettings('max_surge = "ten"'),
    "main.tf: azurerm_kubernetes_cluster_node_pool.web: upgrade_settings.max_surge must be",
  ],
  ["main.tf", poolTf("node_count = 999999"), "more than 5000 nodes"],
])("%s with %j is refused with the cause", async (name, content, message) => {
  await expect(planOf({ [name]: content })).rejects.toThrow(message);
});

describe("the command", () => {
  const env = { KUBECONFIG: "/nonexistent" };

  test("plans the example", async () => {
    const side = (flag, values) => [flag, "examples/aks", flag, `examples/aks/${values}.tfvars`];
    const flags = [...side("--from", "before"), ...side("--to", "after"), "--workloads", "examples/aks/workloads.yaml"];
    const { code, stdout } = await rollwright(["plan", ...flags], { env });
    expect([code, stdout.split("\n")[0]]).toEqual([
      0,
      expect.stringMatching(/^Completes .*: 12 machines updated in place\.$/),
    ]);
  });

  test("reads PowerShell's UTF-16 from standard input, and looks for no cluster", async () => {
    const stdin = Buffer.from(
      `\ufeff${JSON.stringify(poolEdit(upgrade)["plan.json"], null, 2).replaceAll("\n", "\r\n")}`,
      "utf16le",
    );
    const { code, stdout } = await rollwright(["plan", "--to", "-", "--subnet", "10.0.0.0/25", "-o", "json"], {
      stdin,
      env,
    });
    expect([code, JSON.parse(stdout).engine]).toEqual([2, "aks"]);
  });
});

describeWith(["corpus"], "real Azure output", () => {
  test("is read alone, and from each file to each", async () => {
    const all = readdirSync(corpus("aks")).map((name) => ({ [name]: readFileSync(corpus("aks", name), "utf8") }));
    expect(all.length).toBeGreaterThan(2);
    for (const to of all) {
      expect((await planOf(to)).pools).toMatchObject([{ outcome: "completes", updatedInPlace: 3 }]);
      for (const from of all)
        expect((await planOf(to, { from })).outcome).toMatch(from === to ? /unchanged/ : /unchanged|completes/);
    }
    const flags = ["--from", corpus("aks", "arm-pool-list.json"), "--to", corpus("aks", "arm-pool.json")];
    expect((await rollwright(["plan", "--engine", "aks", ...flags])).stdout).toMatch(/^Unchanged/);
  });
});
