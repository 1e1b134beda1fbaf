import { expect } from "vitest";
import { mergePatch } from "../../src/api/json.ts";
import { sourceOf } from "../../src/input/sources.ts";
import { planAks } from "../../src/plan/aks/index.ts";
import { reports } from "../../src/plan/report/index.ts";
import { start } from "../support/scenario.ts";

export const clusterId = "/subscriptions/0/resourceGroups/g/providers/Microsoft.ContainerService/managedClusters/shop";
export const subnetId = "/subscriptions/0/resourceGroups/g/providers/Microsoft.Network/virtualNetworks/v/subnets/nodes";

/** Files by name, as text or as JSON. Those with a folder in their name count as found in it. */
const files = (contents) =>
  Object.entries(contents).map(([path, content]) =>
    sourceOf(path, Buffer.from(typeof content === "string" ? content : JSON.stringify(content)), path.includes("/")),
  );

/** Every report of every test is also checked for the words of the objects that stand in for AKS's. */
export async function planOf(to, { from = undefined as any, ...rest }: any = {}) {
  const plan = await planAks({ to: files(to), from: from && files(from), now: start, ...rest });
  for (const report of [reports.json, reports.text])
    expect(report(plan)).not.toMatch(
      /standin|Machine[ DS/]|x-k8s|rollout\.|rollwright rollout|PromiseBroken|undefined/,
    );
  return plan;
}

export const codesOf = (plan) => plan.findings.map(({ code }) => code).filter((code) => code !== "NoWorkloads");
export const messageOf = (plan, code) => plan.findings.find((found) => found.code === code)?.message;
export const web = (plan) => plan.pools.find(({ name }) => name === "web");

export const poolValues = (patch = {}) =>
  mergePatch<any>(
    {
      name: "web",
      kubernetes_cluster_id: clusterId,
      vm_size: "Standard_D4s_v5",
      node_count: 5,
      max_pods: 30,
      mode: "User",
      priority: "Regular",
      orchestrator_version: "1.33",
      vnet_subnet_id: subnetId,
      pod_subnet_id: "",
      upgrade_settings: [{ max_surge: "2", max_unavailable: "", drain_timeout_in_minutes: 0 }],
    },
    patch,
  );

export const clusterValues = (patch = {}) =>
  mergePatch<any>(
    {
      id: clusterId,
      name: "shop",
      location: "westeurope",
      kubernetes_version: "1.34",
      network_profile: [{ network_plugin: "azure", network_plugin_mode: "" }],
      default_node_pool: [
        {
          name: "system",
          node_count: 1,
          max_pods: 30,
          only_critical_addons_enabled: true,
          vnet_subnet_id: subnetId,
          upgrade_settings: [{ max_surge: "1" }],
        },
      ],
    },
    patch,
  );

/** An entry of `resource_changes`. */
export const change = (type, before, after, more = {}) => ({
  address: `module.aks.${type}.this`,
  module_address: "module.aks",
  mode: "managed",
  type,
  name: "this",
  change: { actions: [before === after ? "no-op" : "update"], before, after, after_unknown: {}, ...more },
});

export const terraformPlan = (...changes) => ({
  "plan.json": { format_version: "1.2", terraform_version: "1.9.0", resource_changes: changes },
});

/** A plan that edits the pool "web" of an unchanged cluster. */
export function poolEdit(edit, { base = {}, cluster = {}, ...more }: any = {}) {
  const [same, before] = [clusterValues(cluster), poolValues(base)];
  return terraformPlan(
    change("azurerm_kubernetes_cluster", same, same),
    change("azurerm_kubernetes_cluster_node_pool", before, mergePatch(before, edit), more),
  );
}

export const upgrade = { orchestrator_version: "1.34" };

export const poolTf = (body, label = "web") => `resource "azurerm_kubernetes_cluster_node_pool" "${label}" {
  name                  = "web"
  kubernetes_cluster_id = azurerm_kubernetes_cluster.shop.id
  ${body}
}
`;

export const block = (name, ...lines) => `${name} {\n${lines.join("\n")}\n}`;
