import type { ClusterChange } from "./changes.ts";
import { type Cluster, labelOf, type Resource, read, resourceWithId, word } from "./model.ts";
import type { Settings } from "./settings.ts";
import { fingerprintOf, isOpaque, reveal, textOf, Unknown } from "./values.ts";
import type { Work } from "./work.ts";

/** How many addresses a pool takes, and from where. */

export type NetworkMode = "node-subnet" | "overlay" | "kubenet" | "pod-subnet" | "static-block" | "unknown";

/** A subnet, or a cluster's pod range. */
export interface Range {
  key: string;
  name: string;
  role: "nodes" | "pods";
  prefixes: string[];
  /** Azure keeps five addresses of each subnet for itself. */
  reserved: number;
}

/** The least and the most that something can come to. They differ where the input does not settle it. */
export type Bounds = [least: number, most: number];

export interface Claim {
  work: Work;
  range: Range;
  mode: NetworkMode;
  resting: Bounds;
  peak: Bounds;
  /** For a pool that surges: what one more node takes, and its part of the peak. */
  surge?: { perNode: Bounds; addresses: Bounds };
}

export function networkModeOf({ resource }: Cluster): NetworkMode | undefined {
  const settings = ["network_plugin", "network_plugin_mode"].map((name) => read(resource, `network_profile.${name}`));
  if (!resource || settings.some(isOpaque) || (resource.format === "azure" && !settings[0])) return undefined;
  const [plugin, mode] = settings.map((value) => textOf(value)?.toLowerCase());
  if (plugin === "kubenet") return "kubenet";
  return plugin === "azure" && mode !== "overlay" ? "node-subnet" : "overlay";
}

const prefixesIn = (...values: unknown[]): string[] => [
  ...new Set(values.flat().flatMap((value) => textOf(value) ?? [])),
];

function subnetOf(id: unknown, role: Range["role"], cluster: string, resources: readonly Resource[]): Range {
  const subnet = resourceWithId(resources, id);
  const own = reveal(id);
  const named = subnet?.address ?? (id instanceof Unknown ? id.idOf : textOf(id));
  // Subnets that cannot be told apart count as one, which errs on the side of too full.
  const isAnonymous = own === undefined || (own instanceof Unknown && !own.idOf);
  return {
    key:
      subnet?.address ?? (isAnonymous ? `${cluster} ${role}` : fingerprintOf(own instanceof Unknown ? own.idOf : own)),
    name: textOf(read(subnet, "name")) ?? (named ? labelOf(named) : `${cluster}-${role}`),
    role,
    prefixes: prefixesIn(read(subnet, "address_prefixes") ?? read(subnet, "address_prefix")),
    reserved: 5,
  };
}

const inSixteens = (addresses: number): number => Math.ceil(addresses / 16) * 16;
const [fewestPods, mostPods] = [10, 250];

function modeOf(settings: Settings, mode: NetworkMode): NetworkMode {
  if (!settings.has("pod_subnet_id")) return mode;
  return word(settings.pool, "pod_ip_allocation_mode") === "staticblock" ? "static-block" : "pod-subnet";
}

/** The pods that a node can run; undefined where that rests on a network mode that is not known. */
export function maxPodsOf(settings: Settings, mode: NetworkMode): number | undefined {
  const own = modeOf(settings, mode);
  return (
    settings.number("max_pods") ??
    (own === "unknown" ? undefined : own === "node-subnet" ? 30 : own === "overlay" ? 250 : 110)
  );
}

/** What each node of a pool takes from each range. */
function usesOf(settings: Settings, cluster: ClusterChange, clusterMode: NetworkMode, resources: readonly Resource[]) {
  const mode = modeOf(settings, clusterMode);
  const maxPods = maxPodsOf(settings, mode) ?? 30;
  const [least, most] = settings.lacks("max_pods") ? [fewestPods, mostPods] : [maxPods, maxPods];
  const inherited = read(cluster.pools.find(({ pool }) => pool.isDefault)?.pool, "vnet_subnet_id");
  const nodes = subnetOf(settings.raw("vnet_subnet_id") ?? inherited, "nodes", cluster.name, resources);
  const use = (range: Range, ...perNode: Bounds) => ({ range, mode, perNode });
  if (mode === "node-subnet" || mode === "unknown") return [use(nodes, mode === "unknown" ? 1 : 1 + least, 1 + most)];
  if (mode === "overlay" || mode === "kubenet") {
    const prefixes = prefixesIn(read(cluster.cluster.resource, "network_profile.pod_cidr"));
    const pods = {
      key: `${cluster.name} pod range`,
      name: `${cluster.name}-pods`,
      role: "pods",
      prefixes,
      reserved: 0,
    } as const;
    return [use(nodes, 1, 1), ...(prefixes.length > 0 ? [use(pods, 256, 256)] : [])];
  }
  const pods = subnetOf(settings.raw("pod_subnet_id"), "pods", cluster.name, resources);
  // Dynamic allocation starts a node with 16, and adds 16 whenever fewer than 8 are free.
  const perNode: Bounds =
    mode === "static-block" ? [inSixteens(least + 1), inSixteens(most + 1)] : [16, inSixteens(most + 8)];
  return [use(nodes, 1, 1), use(pods, ...perNode)];
}

export function claimsOf(
  work: Work,
  cluster: ClusterChange,
  mode: NetworkMode,
  resources: readonly Resource[],
): Claim[] {
  const { pool, earlier, operation } = work;
  const sideOf = (settings: Settings, size: number) => {
    // AKS's own check counts an autoscaled pool at its maximum.
    const nodes = Math.max(size, (settings.isAutoscaled && settings.number("max_count")) || 0);
    return { settings, nodes, uses: usesOf(settings, cluster, mode, resources) };
  };
  const old = earlier && sideOf(earlier, work.nodesBefore);
  const fresh = operation === "delete" ? undefined : sideOf(work.settings, work.nodes);
  const ranges = new Map([...(old?.uses ?? []), ...(fresh?.uses ?? [])].map((use) => [use.range.key, use]));
  const surge = operation === "upgrade" && fresh && work.maxSurge > 0 ? fresh.settings.budget(fresh.nodes).maxSurge : 0;
  return [...ranges.values()].map(({ range, mode, perNode }) => {
    const both = (figure: (was: number, is: number, each: number) => number): Bounds =>
      ([0, 1] as const).map((at) => {
        const total = (side: typeof old): number =>
          (side?.nodes ?? 0) * (side?.uses.find((use) => use.range.key === range.key)?.perNode[at] ?? 0);
        return figure(total(old), total(fresh), perNode[at]);
      }) as Bounds;
    const peak = both((was, is, each) => {
      if (operation === "rotate") return Math.max(was + is, 2 * is);
      if (operation === "replace" && pool.resource.createsFirst) return was + is;
      return Math.max(was, is + surge * each);
    });
    const surging = surge > 0 ? { perNode, addresses: both((_was, _is, each) => surge * each) } : undefined;
    return { work, range, mode, resting: both((was) => was), peak, surge: surging };
  });
}
