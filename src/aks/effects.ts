import type { NodePool } from "./model.ts";
import { fingerprintOf, reveal } from "./values.ts";

/** What an edit to each attribute does to nodes, as the azurerm provider has it. */

/** `unmodelled` is for attributes that no list here names. */
export type Effect = "none" | "upgrade" | "rotate" | "replace" | "unmodelled";

const names = (text: string): Set<string> => new Set(text.split(/\s+/));

const rotating = names(`vm_size zones max_pods os_disk_size_gb os_disk_type kubelet_config kubelet_disk_type
  linux_os_config fips_enabled host_encryption_enabled node_public_ip_enabled pod_subnet_id vnet_subnet_id snapshot_id
  ultra_ssd_enabled only_critical_addons_enabled`);

const replacing =
  names(`name type priority eviction_policy spot_max_price os_type windows_profile gpu_instance gpu_driver
  host_group_id capacity_reservation_group_id proximity_placement_group_id node_public_ip_prefix_id`);

export const versioning = names("orchestrator_version current_orchestrator_version node_image_version");

const harmless = names(`id kubernetes_cluster_id node_count auto_scaling_enabled min_count max_count node_labels
  node_taints tags mode scale_down_mode temporary_name_for_rotation timeouts provider`);

/** Left out of a configuration, these keep the value that they have. */
export const computed = names(`node_count vm_size kubelet_disk_type max_pods node_labels os_disk_size_gb os_sku
  workload_runtime orchestrator_version current_orchestrator_version node_image_version kubernetes_version
  current_kubernetes_version kubelet_identity pod_ip_allocation_mode secure_boot vtpm ssh_access`);

export const defaults: Record<string, unknown> = {
  type: "VirtualMachineScaleSets",
  priority: "Regular",
  os_type: "Linux",
  os_disk_type: "Managed",
  spot_max_price: -1,
  eviction_policy: "Delete",
};

/** Azure cannot unset these, so the provider makes the resource anew. */
export const cannotBeCleared = names(
  "upgrade_settings.drain_timeout_in_minutes upgrade_settings.undrainable_node_behavior",
);

const isSet = (value: unknown): boolean => fingerprintOf(value) !== "";
const matches = (value: unknown, pattern: RegExp): boolean => pattern.test(String(reveal(value)));

export function poolEffect({ resource, isDefault }: NodePool, attribute: string, from: unknown, to: unknown): Effect {
  const isTerraform = resource.format !== "azure";
  if (cannotBeCleared.has(attribute)) return isTerraform && isSet(from) && !isSet(to) ? "replace" : "none";
  if (harmless.has(attribute) || attribute.startsWith("upgrade_settings")) return "none";
  if (versioning.has(attribute)) return "upgrade";
  if (attribute === "os_sku") {
    if ([from ?? "Ubuntu", to].every((sku) => matches(sku, /^(Ubuntu|AzureLinux)/))) return "upgrade";
    return isDefault ? "rotate" : "replace";
  }
  if (attribute === "fips_enabled" && !isTerraform) return "upgrade";
  // Rotation is the provider's own doing. Without it, such a pool has to be deleted and added again.
  if (rotating.has(attribute)) return isTerraform ? "rotate" : "replace";
  return replacing.has(attribute) ? "replace" : "unmodelled";
}

const replacingCluster = names(`name location resource_group_name dns_prefix dns_prefix_private_cluster edge_zone
  disk_encryption_set_id node_resource_group private_cluster_enabled private_dns_zone_id linux_profile
  network_profile.network_mode network_profile.dns_service_ip network_profile.service_cidr network_profile.service_cidrs
  network_profile.load_balancer_sku network_profile.ip_versions`);

const reimaging = names("http_proxy_config custom_ca_trust_certificates_base64 kubelet_identity");

const harmlessToCluster = names(`id default_node_pool kubernetes_version current_kubernetes_version tags sku_tier
  support_plan auto_scaler_profile automatic_upgrade_channel automatic_channel_upgrade node_os_upgrade_channel
  node_os_channel_upgrade maintenance_window maintenance_window_auto_upgrade maintenance_window_node_os upgrade_override
  oms_agent monitor_metrics microsoft_defender azure_policy_enabled cost_analysis_enabled image_cleaner_enabled
  image_cleaner_interval_hours key_vault_secrets_provider workload_autoscaler_profile workload_identity_enabled
  local_account_disabled run_command_enabled timeouts provider`);

/** `upgrade` here is a reimage of every pool. */
export function clusterEffect(attribute: string, from: unknown, to: unknown): Effect {
  if (harmlessToCluster.has(attribute)) return "none";
  if (reimaging.has(attribute)) return "upgrade";
  switch (attribute) {
    case "network_profile.network_plugin":
      return matches(from, /^kubenet$/i) && matches(to, /^azure$/i) ? "unmodelled" : "replace";
    case "network_profile.network_plugin_mode":
      return matches(to, /^overlay$/i) ? "upgrade" : "replace";
    case "network_profile.network_policy":
    case "network_profile.network_data_plane":
      if (!isSet(to)) return "unmodelled";
      return !isSet(from) || matches(to, /^cilium$/i) ? "upgrade" : "replace";
    case "network_profile.pod_cidr":
    case "network_profile.pod_cidrs":
      return isSet(from) && isSet(to) ? "replace" : "none";
  }
  // Azure fills most of these in, and writing down what it chose changes nothing.
  return replacingCluster.has(attribute) && isSet(from) && isSet(to) ? "replace" : "unmodelled";
}
