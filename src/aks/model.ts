import { InputError } from "../api/errors.ts";
import type { Finding } from "../api/finding.ts";
import type { JsonObject } from "../api/json.ts";
import { attributeAt, isOpaque, reveal, textOf, Unknown } from "./values.ts";

/** Clusters, pools and subnets, in the azurerm provider's words whatever format they were read from. */

export const types = {
  cluster: "azurerm_kubernetes_cluster",
  pool: "azurerm_kubernetes_cluster_node_pool",
  subnet: "azurerm_subnet",
  /** Something that may hold or change a pool, and that we cannot read. */
  unread: "unread",
} as const;

export interface Resource {
  type: string;
  /** Its Terraform address, or its Azure resource ID in lower case. */
  address: string;
  file: string;
  format: "plan" | "state" | "hcl" | "azure";
  values: JsonObject;
  /** A data source, which describes something that is managed elsewhere. */
  isData?: boolean;
  /** What a Terraform plan has decided, and the attributes that force a replacement. */
  action?: "no-op" | "create" | "update" | "replace" | "delete";
  replacedFor?: string[];
  /** From `lifecycle`. */
  ignored?: string[];
  createsFirst?: boolean;
  protected?: boolean;
  /** The addresses from which `moved` blocks lead here. */
  formerly?: string[];
}

export interface Cluster {
  name: string;
  /** Absent where the input only refers to it. */
  resource?: Resource;
  key: string;
  pools: NodePool[];
}

export interface NodePool {
  name: string;
  /** The cluster's, for its `default_node_pool`. */
  resource: Resource;
  isDefault: boolean;
  values: unknown;
}

/** One side of a change. */
export interface Estate {
  clusters: Cluster[];
  resources: Resource[];
}

const namesBefore4: Record<string, string> = {
  auto_scaling_enabled: "enable_auto_scaling",
  host_encryption_enabled: "enable_host_encryption",
  node_public_ip_enabled: "enable_node_public_ip",
};

export const oldNames = new Set(Object.values(namesBefore4));

export const read = (holder: { values: unknown } | undefined, path: string): unknown =>
  attributeAt(holder?.values, path) ?? attributeAt(holder?.values, namesBefore4[path] ?? path);

/** In lower case, to decide by and never to show. */
export const word = (holder: { values: unknown } | undefined, path: string): string | undefined => {
  const value = reveal(read(holder, path));
  return value === undefined || isOpaque(value) ? undefined : String(value).toLowerCase();
};

export const finding = (
  severity: Finding["severity"],
  code: string,
  message: string,
  fix: string,
  objects: string[] = [],
): Finding => ({ severity, code, message, fix, objects });

export const planCommand = "`terraform plan -out tfplan && terraform show -json tfplan > plan.json`";

/** The resource that an ID, known or not, stands for. */
export function resourceWithId(resources: readonly Resource[], id: unknown): Resource | undefined {
  const own = reveal(id);
  if (own instanceof Unknown) return resources.find(({ address }) => address === own.idOf);
  const text = textOf(own)?.toLowerCase();
  return text === undefined ? undefined : resources.find((resource) => word(resource, "id") === text);
}

/** For a name that is secret or not known. */
export const labelOf = (address: string): string => /[^./[]+(?:\[[^\]]*\])?$/.exec(address)?.[0] ?? address;

export function estateOf(resources: Resource[]): Estate {
  const seen = new Map<string, Resource>();
  for (const resource of resources) {
    const first = seen.get(resource.address);
    if (first) throw new InputError(`${resource.address} is defined twice, in ${first.file} and ${resource.file}`);
    seen.set(resource.address, resource);
  }
  const described = resources.filter(({ type }) => type === types.cluster);
  const clusters = new Map<string, Cluster>();
  for (const resource of described) {
    const values = resource.isData ? undefined : read(resource, "default_node_pool");
    const name = textOf(attributeAt(values, "name")) ?? "default_node_pool";
    clusters.set(resource.address, {
      name: textOf(read(resource, "name")) ?? labelOf(resource.address),
      resource,
      key: resource.address,
      pools: values ? [{ name, resource, isDefault: true, values }] : [],
    });
  }
  for (const resource of resources.filter(({ type, isData }) => type === types.pool && !isData)) {
    const id = read(resource, "kubernetes_cluster_id");
    const named = id instanceof Unknown ? id.idOf : textOf(id);
    // An ID that comes through a module's output says nothing, but there is seldom a choice.
    const only = named === undefined && described.length === 1 ? described[0] : undefined;
    const key = (resourceWithId(described, id) ?? only)?.address ?? named?.toLowerCase() ?? "";
    const cluster = clusters.get(key) ?? { name: labelOf(named ?? "aks"), key, pools: [] };
    clusters.set(key, cluster);
    const name = textOf(read(resource, "name")) ?? labelOf(resource.address);
    cluster.pools.push({ name, resource, isDefault: false, values: resource.values });
  }
  return { clusters: [...clusters.values()], resources };
}
