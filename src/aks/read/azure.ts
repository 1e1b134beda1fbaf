import { InputError } from "../../api/errors.ts";
import { isObject, type JsonObject } from "../../api/json.ts";
import { type Resource, types } from "../model.ts";

/** What `az aks` and Azure Resource Manager print. The two differ in nesting, and in the case of acronyms. */

const poolFields = {
  name: "name",
  node_count: "count",
  mode: "mode",
  vm_size: "vmSize",
  max_pods: "maxPods",
  auto_scaling_enabled: "enableAutoScaling",
  min_count: "minCount",
  max_count: "maxCount",
  priority: "scaleSetPriority",
  eviction_policy: "scaleSetEvictionPolicy",
  spot_max_price: "spotMaxPrice",
  scale_down_mode: "scaleDownMode",
  zones: "availabilityZones",
  orchestrator_version: "orchestratorVersion",
  current_orchestrator_version: "currentOrchestratorVersion",
  node_image_version: "nodeImageVersion",
  node_labels: "nodeLabels",
  node_taints: "nodeTaints",
  vnet_subnet_id: "vnetSubnetId",
  pod_subnet_id: "podSubnetId",
  pod_ip_allocation_mode: "podIpAllocationMode",
  os_type: "osType",
  os_sku: "osSku",
  os_disk_size_gb: "osDiskSizeGb",
  os_disk_type: "osDiskType",
  kubelet_config: "kubeletConfig",
  kubelet_disk_type: "kubeletDiskType",
  linux_os_config: "linuxOsConfig",
  fips_enabled: "enableFips",
  host_encryption_enabled: "enableEncryptionAtHost",
  node_public_ip_enabled: "enableNodePublicIp",
  node_public_ip_prefix_id: "nodePublicIpPrefixId",
  ultra_ssd_enabled: "enableUltraSsd",
  gpu_instance: "gpuInstanceProfile",
  gpu_driver: "gpuProfile.driver",
  host_group_id: "hostGroupId",
  capacity_reservation_group_id: "capacityReservationGroupId",
  proximity_placement_group_id: "proximityPlacementGroupId",
  snapshot_id: "creationData.sourceResourceId",
  workload_runtime: "workloadRuntime",
  secure_boot: "securityProfile.enableSecureBoot",
  vtpm: "securityProfile.enableVtpm",
  ssh_access: "securityProfile.sshAccess",
  local_dns_profile: "localDnsProfile",
  message_of_the_day: "messageOfTheDay",
  node_network_profile: "networkProfile",
  "upgrade_settings.max_surge": "upgradeSettings.maxSurge",
  "upgrade_settings.max_unavailable": "upgradeSettings.maxUnavailable",
  "upgrade_settings.max_blocked_nodes": "upgradeSettings.maxBlockedNodes",
  "upgrade_settings.drain_timeout_in_minutes": "upgradeSettings.drainTimeoutInMinutes",
  "upgrade_settings.node_soak_duration_in_minutes": "upgradeSettings.nodeSoakDurationInMinutes",
  "upgrade_settings.undrainable_node_behavior": "upgradeSettings.undrainableNodeBehavior",
};

const clusterFields = {
  name: "name",
  location: "location",
  node_resource_group: "nodeResourceGroup",
  kubernetes_version: "kubernetesVersion",
  current_kubernetes_version: "currentKubernetesVersion",
  support_plan: "supportPlan",
  http_proxy_config: "httpProxyConfig",
  custom_ca_trust_certificates_base64: "securityProfile.customCaTrustCertificates",
  kubelet_identity: "identityProfile.kubeletidentity",
  "network_profile.network_plugin": "networkProfile.networkPlugin",
  "network_profile.network_plugin_mode": "networkProfile.networkPluginMode",
  "network_profile.network_policy": "networkProfile.networkPolicy",
  "network_profile.network_data_plane": "networkProfile.networkDataplane",
  "network_profile.pod_cidr": "networkProfile.podCidr",
  "upgrade_override.force_upgrade_enabled": "upgradeSettings.overrideSettings.forceUpgrade",
  "upgrade_override.effective_until": "upgradeSettings.overrideSettings.until",
};

const subnetFields = { name: "name", address_prefix: "addressPrefix", address_prefixes: "addressPrefixes" };

const azureNames: Record<string, string> = { ...clusterFields, ...poolFields };

/** An attribute's name in the format that its resource came in. */
export const spelled = ({ format }: Resource, attribute: string): string =>
  format === "azure" ? (azureNames[attribute] ?? attribute) : attribute;

const fieldAt = (object: unknown, path: string): unknown =>
  path
    .toLowerCase()
    .split(".")
    .reduce(
      (holder, name) =>
        isObject(holder) ? Object.entries(holder).find(([key]) => key.toLowerCase() === name)?.[1] : undefined,
      object,
    ) ?? undefined;

function translated(object: JsonObject, fields: Record<string, string>): JsonObject {
  const values: JsonObject = {};
  for (const [attribute, field] of Object.entries(fields)) {
    const value = fieldAt(object, field);
    const [block = "", inner] = attribute.split(".");
    // The CLI writes "none" for a network policy that is not set.
    if (value === undefined || (inner && value === "none")) continue;
    values[block] = inner ? { ...(values[block] as object), [inner]: value } : value;
  }
  return values;
}

/** The resources in one document: none if it is something else. */
export function azureResources(document: unknown, file: string): Resource[] {
  if (Array.isArray(document)) return document.flatMap((item) => azureResources(item, file));
  if (!isObject(document)) return [];
  if (Array.isArray(document.value)) {
    if (document.nextLink)
      throw new InputError(`${file}: this is one page of a longer list; use \`az aks nodepool list\``);
    return azureResources(document.value, file);
  }
  if (String(document.$schema).includes("deploymentTemplate")) {
    throw new InputError(`${file}: an ARM template needs evaluating; pass the output of \`az aks show -o json\``);
  }
  const properties = fieldAt(document, "properties");
  const object = { ...document, ...(isObject(properties) && properties) };
  const [id, name] = [fieldAt(object, "id"), fieldAt(object, "name")].map((text) => String(text ?? ""));
  const resource = (type: string, address: string, values: JsonObject): Resource => {
    return { type, address: address.toLowerCase(), file, format: "azure", values: { ...values, id: address } };
  };
  const pool = (profile: unknown, cluster: string | undefined): Resource => {
    const values = translated(isObject(profile) ? profile : {}, poolFields);
    if (typeof values.name !== "string" || !values.name) throw new InputError(`${file}: a node pool has no name`);
    const address = `${cluster ?? ""}/agentPools/${values.name}`;
    return resource(types.pool, address, { ...values, kubernetes_cluster_id: cluster });
  };

  const profiles = fieldAt(object, "agentPoolProfiles");
  if (Array.isArray(profiles)) {
    const cluster = id || `/managedClusters/${name || "aks"}`;
    const pools = profiles.map((profile) => pool(profile, cluster));
    return [resource(types.cluster, cluster, translated(object, clusterFields)), ...pools];
  }
  const cluster = /^(.*)\/agentPools\/[^/]+$/i.exec(id ?? "")?.[1];
  if (cluster ?? fieldAt(object, "vmSize")) return [pool(object, cluster)];
  if (id && /\/subnets\/[^/]+$/i.test(id)) return [resource(types.subnet, id, translated(object, subnetFields))];
  return /\/virtualNetworks\/[^/]+$/i.test(id ?? "") ? azureResources(fieldAt(object, "subnets"), file) : [];
}
