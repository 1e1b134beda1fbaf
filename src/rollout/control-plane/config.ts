import { type Difference, differences, isObject, mergePatch, withoutEmpty } from "../../api/json.ts";
import type { KubeadmConfigSpec, KubeadmControlPlane } from "../../api/types.ts";
import { withDefaultFeatureGates } from "../../kubeadm/config.ts";

/** A control plane's `kubeadmConfigSpec` as its machines get it, and how two such specs are compared. */

export type Role = "init" | "join";

export const roleOf = (spec: KubeadmConfigSpec | undefined): Role =>
  spec?.joinConfiguration?.controlPlane ? "join" : "init";

export function configSpecFor({ spec }: KubeadmControlPlane, role: Role, version = spec.version): KubeadmConfigSpec {
  const { initConfiguration, joinConfiguration, clusterConfiguration = {}, ...shared } = spec.kubeadmConfigSpec ?? {};
  const cluster = withDefaultFeatureGates(clusterConfiguration, version);
  return {
    ...shared,
    // The API refuses an empty section.
    ...(withoutEmpty(cluster) ? { clusterConfiguration: cluster } : {}),
    ...(role === "init"
      ? initConfiguration && { initConfiguration }
      : { joinConfiguration: { controlPlane: {}, ...joinConfiguration } }),
  };
}

/** The first machine's spec, as if it had joined with the same settings. */
export function asJoined(spec: KubeadmConfigSpec, desired: KubeadmConfigSpec): KubeadmConfigSpec {
  const { initConfiguration, ...rest } = spec;
  if (roleOf(spec) === "join") return rest;
  const { localAPIEndpoint, nodeRegistration, patches, skipPhases, timeouts } = initConfiguration ?? {};
  const shared = { nodeRegistration, patches, skipPhases, timeouts, caCertPath: desired.joinConfiguration?.caCertPath };
  return { ...rest, joinConfiguration: { ...shared, controlPlane: { localAPIEndpoint } } };
}

const nodeDefaults = (section: KubeadmConfigSpec["initConfiguration" | "joinConfiguration"]): object => ({
  nodeRegistration: section?.nodeRegistration?.imagePullPolicy === "IfNotPresent" ? { imagePullPolicy: null } : {},
  timeouts: { controlPlaneComponentHealthCheckSeconds: null },
});

/** Without what the bootstrap controller writes back, what needs no new machine, and defaults that were spelt out. */
export function significant(spec: KubeadmConfigSpec): KubeadmConfigSpec {
  const { format, initConfiguration: init, joinConfiguration: join, clusterConfiguration } = spec;
  return mergePatch(spec, {
    format: format === "cloud-config" ? null : undefined,
    clusterConfiguration: clusterConfiguration && { controlPlaneEndpoint: null, dns: null },
    initConfiguration: init && nodeDefaults(init),
    joinConfiguration: join && { ...nodeDefaults(join), discovery: null },
  });
}

/** Go leaves out empty text and lists when it copies a spec. Only an empty list of taints means something: none. */
function comparable(value: unknown, field = ""): unknown {
  if (Array.isArray(value))
    return field === "taints" && value.length === 0 ? "none" : value.map((item) => comparable(item));
  if (!isObject(value)) return value === "" && field ? undefined : value;
  return Object.fromEntries(Object.entries(value).map(([name, child]) => [name, comparable(child, name)]));
}

/** How a machine's config differs from what the control plane asks for, as paths in the control plane. */
export function configChanges(
  controlPlane: KubeadmControlPlane,
  actual: KubeadmConfigSpec,
  version: string,
): Difference[] {
  const between = (...specs: KubeadmConfigSpec[]): Difference[] => {
    // Older releases gave the default gates to the cluster without recording them on the machine.
    const [from, to] = specs.map((spec) => {
      const clusterConfiguration = withDefaultFeatureGates(spec.clusterConfiguration ?? {}, version);
      return withoutEmpty(comparable(significant({ ...spec, clusterConfiguration })));
    });
    return differences(from ?? {}, to ?? {}, ["spec", "kubeadmConfigSpec"]);
  };
  const joined = configSpecFor(controlPlane, "join", version);
  const asJoin = between(asJoined(actual, joined), joined);
  if (asJoin.length === 0 || roleOf(actual) === "join") return asJoin;
  return between({ ...actual, joinConfiguration: undefined }, configSpecFor(controlPlane, "init", version));
}
