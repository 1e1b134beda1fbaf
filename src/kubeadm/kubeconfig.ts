import { fromBase64, toBase64 } from "./encoding.ts";
import type { Credential } from "./pki.ts";
import { toYaml } from "./yaml.ts";

export interface Endpoint {
  host?: string;
  port?: number;
}

/** `host:port`, or undefined until both are known. */
export function addressOf({ host, port }: Endpoint = {}): string | undefined {
  return host && port ? `${host.includes(":") ? `[${host}]` : host}:${port}` : undefined;
}

/** A kubeconfig with one context. */
export function kubeconfigOf(
  names: Record<"context" | "cluster" | "user", string>,
  cluster: object,
  user: object,
): string {
  return toYaml({
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name: names.cluster, cluster }],
    users: [{ name: names.user, user }],
    contexts: [{ name: names.context, context: { cluster: names.cluster, user: names.user } }],
    "current-context": names.context,
  });
}

export function adminKubeconfig(cluster: string, server: string, caCert: string, client: Credential): string {
  return kubeconfigOf(
    { context: `${cluster}-admin@${cluster}`, cluster, user: `${cluster}-admin` },
    { server, "certificate-authority-data": toBase64(caCert) },
    { "client-certificate-data": toBase64(client.cert), "client-key-data": toBase64(client.key) },
  );
}

const clientCertificate = /(client-certificate-data: "?)([\w+/=]+)/;
const clientKey = /(client-key-data: "?)[\w+/=]+/;

export function clientCertificateOf(kubeconfig: string): string | undefined {
  const encoded = clientCertificate.exec(kubeconfig)?.[2];
  return encoded && fromBase64(encoded);
}

/** Leaves the rest as it is, such as a server address or a proxy that someone has edited in. */
export function withClient(kubeconfig: string, { cert, key }: Credential): string {
  return kubeconfig.replace(clientCertificate, `$1${toBase64(cert)}`).replace(clientKey, `$1${toBase64(key)}`);
}
