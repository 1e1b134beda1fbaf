/** A machine's bootstrap data, from its spec and what its cluster adds. */
import { taints } from "../api/keys.ts";
import type { KubeadmConfigSpec } from "../api/types.ts";
import type { CertificateSlot } from "./certificates.ts";
import { cloudInit } from "./cloud-init.ts";
import { type ClusterSettings, initDocuments, joinDocument } from "./config.ts";
import { toBase64 } from "./encoding.ts";
import { ignition } from "./ignition.ts";
import { kubeconfigOf } from "./kubeconfig.ts";
import type { MachineSetup } from "./machine-setup.ts";
import type { Credential } from "./pki.ts";
import { type File, type JoinConfiguration, SpecError } from "./spec.ts";

export interface BootstrapRequest {
  /** With its sources resolved. */
  spec: KubeadmConfigSpec;
  version: string;
  cluster: ClusterSettings;
  /** Written to the machine, keys included. A worker gets none. */
  certificates: (CertificateSlot & Credential)[];
}

export interface JoinRequest extends BootstrapRequest {
  controlPlane: boolean;
  caCert: string;
  caCertHashes: string[];
  /** Unset when discovery is by file. */
  token?: string;
}

function render(
  { spec, certificates }: BootstrapRequest,
  setup: Pick<MachineSetup, "action" | "kubeadmConfig">,
  extra: File[] = [],
): string {
  const owner = "root:root";
  const credentials = certificates.flatMap(({ certPath, cert, keyPath, key }) => [
    { path: certPath, owner, permissions: "0640", content: cert },
    ...(keyPath && key ? [{ path: keyPath, owner, permissions: "0600", content: key }] : []),
  ]);
  const files = [...credentials, ...(spec.files ?? []), ...extra];
  return (spec.format === "ignition" ? ignition : cloudInit)({ ...spec, ...setup, files });
}

export function initData(request: BootstrapRequest): string {
  const { clusterConfiguration = {}, initConfiguration = {} } = request.spec;
  const kubeadmConfig = initDocuments(clusterConfiguration, initConfiguration, request.cluster, request.version);
  return render(request, { action: "init", kubeadmConfig });
}

function addressFor({ cluster }: JoinRequest): string {
  if (!cluster.address) throw new SpecError("Waiting for the Cluster's spec.controlPlaneEndpoint", "NotAvailable");
  return cluster.address;
}

function discoveryFiles(request: JoinRequest): File[] {
  const file = request.spec.joinConfiguration?.discovery?.file;
  if (!file?.kubeConfig) return [];
  const { cluster = {}, user: { authProvider, exec } = {} } = file.kubeConfig;
  const content = kubeconfigOf(
    { context: "default", cluster: "default", user: "default" },
    {
      server: cluster.server ?? `https://${addressFor(request)}`,
      "certificate-authority-data":
        cluster.certificateAuthorityData ?? (cluster.insecureSkipTLSVerify ? undefined : toBase64(request.caCert)),
      "tls-server-name": cluster.tlsServerName,
      "insecure-skip-tls-verify": cluster.insecureSkipTLSVerify,
      "proxy-url": cluster.proxyURL,
    },
    {
      "auth-provider": authProvider,
      exec: exec && { apiVersion: "client.authentication.k8s.io/v1", interactiveMode: "Never", ...exec },
    },
  );
  return [{ path: file.kubeConfigPath, owner: "root:root", permissions: "0640", content }];
}

function withDiscovery(join: JoinConfiguration, request: JoinRequest): JoinConfiguration {
  if (join.discovery?.file) return join;
  const given = join.discovery?.bootstrapToken;
  const bootstrapToken = {
    ...given,
    token: request.token,
    apiServerEndpoint: given?.apiServerEndpoint || addressFor(request),
    caCertHashes: given?.caCertHashes?.length ? given.caCertHashes : request.caCertHashes,
  };
  return { ...join, discovery: { ...join.discovery, bootstrapToken } };
}

/** The taint keeps pods off a worker until the Machine controller has put its labels on the Node. */
function asWorker(join: JoinConfiguration): JoinConfiguration {
  if (join.controlPlane) throw new SpecError("spec.joinConfiguration.controlPlane is set, but the machine is a worker");
  const others = join.nodeRegistration?.taints?.filter(({ key }) => key !== taints.uninitialized) ?? [];
  const registered = [...others, { key: taints.uninitialized, effect: "NoSchedule" }];
  return { ...join, nodeRegistration: { ...join.nodeRegistration, taints: registered } };
}

export function joinData(request: JoinRequest): string {
  const given = request.spec.joinConfiguration ?? {};
  const join = request.controlPlane ? { ...given, controlPlane: given.controlPlane ?? {} } : asWorker(given);
  const kubeadmConfig = joinDocument(withDiscovery(join, request), request.version);
  return render(request, { action: "join", kubeadmConfig }, discoveryFiles(request));
}
