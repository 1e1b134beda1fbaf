import { readFile } from "node:fs/promises";
import { isIPv6 } from "node:net";

/** What a request presents and trusts. Certificates and keys are PEM text. */
export interface Credentials {
  ca?: string;
  cert?: string;
  key?: string;
  headers: Record<string, string | string[]>;
}

/** Where an API server is, and how to prove who we are. */
export interface Endpoint {
  /** A URL, which may have a path. */
  server: string;
  /** The name to expect in the server's certificate, where that is not the URL's host. */
  serverName?: string;
  insecure?: boolean;
  proxyUrl?: string;
  /** Equal for two kubeconfigs that differ only in who they are for. */
  fingerprint?: string;
  /** The context's namespace, or the pod's own. */
  namespace?: string;
  inCluster?: boolean;
  /** Read anew on each call, since credentials rotate. `rejected` says that the last ones got a 401. */
  credentials(rejected?: boolean): Promise<Credentials>;
}

export const bearer = (token: string | undefined): Credentials["headers"] =>
  token ? { authorization: `Bearer ${token.trim()}` } : {};

const serviceAccount = "/var/run/secrets/kubernetes.io/serviceaccount";

/** The cluster that this process runs in, if it is a pod. */
export async function inClusterEndpoint(): Promise<Endpoint | undefined> {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = process.env;
  if (!host || !port) return undefined;
  const read = (name: string): Promise<string> => readFile(`${serviceAccount}/${name}`, "utf8");
  const namespace = await read("namespace").catch(() => undefined);
  if (!namespace) return undefined;
  return {
    server: `https://${isIPv6(host) ? `[${host}]` : host}:${port}`,
    namespace: namespace.trim(),
    inCluster: true,
    credentials: async () => ({ ca: await read("ca.crt"), headers: bearer(await read("token")) }),
  };
}
