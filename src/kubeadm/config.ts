/** The documents that kubeadm reads. Ours are close to its v1beta4; up to Kubernetes 1.30 it takes only v1beta3. */
import { CORE_SCHEMA, load } from "js-yaml";
import { differences, isObject, type JsonObject, valueAt } from "../api/json.ts";
import { withPrefix } from "../api/kubernetes-version.ts";
import { type ClusterConfiguration, type InitConfiguration, type JoinConfiguration, SpecError } from "./spec.ts";
import { toYaml } from "./yaml.ts";

type Args = { name: string; value?: string }[];
type NodeConfiguration = Pick<InitConfiguration, "nodeRegistration" | "skipPhases" | "patches" | "timeouts">;

function minorOf(version: string): number {
  const minor = Number(/^v?1\.(\d+)(\.|$)/.exec(version)?.[1]);
  if (!(minor >= 22)) throw new SpecError(`the machine's version must be v1.22 or later, not "${version}"`);
  return minor;
}

const isLegacy = (version: string): boolean => minorOf(version) < 31;
const apiVersionFor = (version: string): string => `kubeadm.k8s.io/${isLegacy(version) ? "v1beta3" : "v1beta4"}`;
const seconds = (count: number | undefined): string | undefined => (count === undefined ? undefined : `${count}s`);
const days = (count: number | undefined): string | undefined => (count ? `${count * 24}h0m0s` : undefined);

function argsOf(args: Args | undefined, legacy: boolean): object | undefined {
  const pairs = args?.map(({ name, value = "" }) => ({ name, value }));
  return pairs && legacy ? Object.fromEntries(pairs.map(({ name, value }) => [name, value])) : pairs;
}

function componentOf(component: { extraArgs?: Args; extraEnvs?: unknown } | undefined, legacy: boolean): object {
  return {
    ...component,
    extraArgs: argsOf(component?.extraArgs, legacy),
    extraEnvs: legacy ? undefined : component?.extraEnvs,
  };
}

/**
 * From 1.31 to 1.35 a control-plane kubelet must be told to use its own API server, or a new one may
 * reach an older server during an upgrade. Later versions always do.
 */
export function withDefaultFeatureGates(configuration: ClusterConfiguration, version: string): ClusterConfiguration {
  if (isLegacy(version) || minorOf(version) > 35) return configuration;
  return { ...configuration, featureGates: { ControlPlaneKubeletLocalMode: true, ...configuration.featureGates } };
}

/** The part of a ClusterConfiguration that may change during a cluster's life. */
function changeableFields(configuration: ClusterConfiguration, version: string, timeout: unknown): JsonObject {
  const legacy = isLegacy(version);
  const { etcd, apiServer, controllerManager, scheduler, featureGates } = configuration;
  return {
    apiVersion: apiVersionFor(version),
    kind: "ClusterConfiguration",
    kubernetesVersion: withPrefix(version),
    etcd: etcd?.external?.endpoints?.length ? { external: etcd.external } : { local: componentOf(etcd?.local, legacy) },
    apiServer: { ...componentOf(apiServer, legacy), timeoutForControlPlane: legacy ? timeout : undefined },
    controllerManager: componentOf(controllerManager, legacy),
    scheduler: componentOf(scheduler, legacy),
    featureGates,
    encryptionAlgorithm: legacy ? undefined : configuration.encryptionAlgorithm,
    certificateValidityPeriod: legacy ? undefined : days(configuration.certificateValidityPeriodDays),
  };
}

function nodeFields({ nodeRegistration, skipPhases, patches, timeouts }: NodeConfiguration, version: string): object {
  const legacy = isLegacy(version);
  const durations = Object.entries(timeouts ?? {}).map(([name, count]) => [
    name.replace(/Seconds$/, ""),
    seconds(count),
  ]);
  return {
    apiVersion: apiVersionFor(version),
    nodeRegistration: {
      ...nodeRegistration,
      kubeletExtraArgs: argsOf(nodeRegistration?.kubeletExtraArgs, legacy),
      imagePullSerial: legacy ? undefined : nodeRegistration?.imagePullSerial,
    },
    skipPhases,
    patches,
    timeouts: legacy || durations.length === 0 ? undefined : Object.fromEntries(durations),
  };
}

/** What the Cluster contributes to its first machine's configuration. */
export interface ClusterSettings {
  name: string;
  /** `host:port`. */
  address?: string;
  serviceDomain?: string;
  serviceCidrs?: string[];
  podCidrs?: string[];
}

export function initDocuments(
  configuration: ClusterConfiguration,
  init: InitConfiguration,
  cluster: ClusterSettings,
  version: string,
): string {
  const clusterDocument = {
    ...changeableFields(configuration, version, seconds(init.timeouts?.controlPlaneComponentHealthCheckSeconds)),
    clusterName: cluster.name,
    controlPlaneEndpoint: configuration.controlPlaneEndpoint || cluster.address,
    networking: {
      dnsDomain: cluster.serviceDomain,
      serviceSubnet: cluster.serviceCidrs?.join(",") || undefined,
      podSubnet: cluster.podCidrs?.join(",") || undefined,
    },
    dns: configuration.dns,
    certificatesDir: configuration.certificatesDir,
    imageRepository: configuration.imageRepository,
    caCertificateValidityPeriod: isLegacy(version) ? undefined : days(configuration.caCertificateValidityPeriodDays),
  };
  const initDocument = {
    ...nodeFields(init, version),
    kind: "InitConfiguration",
    localAPIEndpoint: init.localAPIEndpoint,
    bootstrapTokens: init.bootstrapTokens?.map(({ ttlSeconds, ...token }) => ({ ...token, ttl: seconds(ttlSeconds) })),
  };
  return `---\n${toYaml(clusterDocument)}---\n${toYaml(initDocument)}`;
}

export function joinDocument(join: JoinConfiguration, version: string): string {
  const { file, bootstrapToken, tlsBootstrapToken } = join.discovery ?? {};
  const discovery = {
    ...(file ? { file: { kubeConfigPath: file.kubeConfigPath } } : { bootstrapToken }),
    tlsBootstrapToken,
    timeout: isLegacy(version) ? seconds(join.timeouts?.tlsBootstrapSeconds) : undefined,
  };
  const { caCertPath, controlPlane } = join;
  return `---\n${toYaml({ ...nodeFields(join, version), kind: "JoinConfiguration", caCertPath, controlPlane, discovery })}`;
}

function edited(text: string, changes: (current: JsonObject) => JsonObject): string {
  let current: unknown;
  try {
    current = load(text, { schema: CORE_SCHEMA }) ?? {};
  } catch {
    // The parser's message would quote the text, whose arguments may hold credentials.
  }
  if (!isObject(current)) throw new SpecError("ClusterConfiguration in ConfigMap kubeadm-config is not a YAML object");
  const next = { ...current, ...changes(current) };
  return differences(current, next).length === 0 ? text : toYaml(next);
}

/**
 * Brings the ClusterConfiguration of the `kubeadm-config` ConfigMap, which joining machines read, up to
 * the spec and version. Whatever else kubeadm recorded stays. Returns `text` itself when nothing changes.
 */
export function updateClusterConfiguration(text: string, configuration: ClusterConfiguration, version: string): string {
  return edited(text, (current) => ({
    ...changeableFields(
      withDefaultFeatureGates(configuration, version),
      version,
      valueAt(current, "apiServer", "timeoutForControlPlane"),
    ),
    imageRepository: configuration.imageRepository ?? current.imageRepository,
  }));
}

/** Records the CoreDNS image in the same document. */
export function withCoreDnsImage(
  text: string,
  { imageRepository, imageTag }: ClusterConfiguration["dns"] = {},
): string {
  return edited(text, ({ dns }) => ({ dns: { ...(dns as object), imageRepository, imageTag } }));
}
