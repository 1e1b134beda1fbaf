import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { InputError, messageOf } from "../../api/errors.ts";
import { isObject } from "../../api/json.ts";
import { sourceOf } from "../../input/sources.ts";
import { parseYaml } from "../../input/yaml.ts";
import { bearer, type Credentials, type Endpoint, inClusterEndpoint } from "./endpoint.ts";
import { type PluginUser, pluginCredentials } from "./plugins.ts";

interface ClusterEntry {
  server?: string;
  "certificate-authority"?: string;
  "certificate-authority-data"?: string;
  "insecure-skip-tls-verify"?: boolean;
  "tls-server-name"?: string;
  "proxy-url"?: string;
}

interface UserEntry extends PluginUser {
  "client-certificate"?: string;
  "client-certificate-data"?: string;
  "client-key"?: string;
  "client-key-data"?: string;
  token?: string;
  tokenFile?: string;
  username?: string;
  password?: string;
  as?: string;
  "as-groups"?: string[];
}

interface Entries {
  cluster: ClusterEntry;
  user: UserEntry;
  context: { cluster?: string; user?: string; namespace?: string };
}

/** One kubeconfig. Relative paths in it start from its folder. */
interface Document {
  content: Record<string, unknown>;
  folder: string;
}

type Located<T> = T & { folder: string };

interface Selected {
  cluster: Located<ClusterEntry> & { server: string };
  user: Located<UserEntry>;
  namespace?: string;
}

export interface KubeconfigFlags {
  kubeconfig?: string;
  context?: string;
}

/** The cluster that kubectl would use: `--kubeconfig`, KUBECONFIG, ~/.kube/config, and then the pod's own. */
export async function loadEndpoint({ kubeconfig, context }: KubeconfigFlags): Promise<Endpoint> {
  const listed = process.env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [];
  const paths = kubeconfig ? [kubeconfig] : listed.length > 0 ? listed : [join(homedir(), ".kube", "config")];
  const documents: Document[] = [];
  for (const path of paths) {
    const bytes = await readFile(path).catch((error: NodeJS.ErrnoException) => {
      if (kubeconfig || error.code !== "ENOENT") throw new InputError(`${path}: ${messageOf(error)}`);
    });
    if (!bytes) continue;
    documents.push({ content: parse(sourceOf(path, bytes).bytes.toString(), path), folder: dirname(resolve(path)) });
  }
  if (documents.length > 0) return endpointOf(select(documents, paths.join(delimiter), context));
  const own = context ? undefined : await inClusterEndpoint();
  if (!own) throw new InputError(`no kubeconfig at ${paths.join(", ")}; name one with --kubeconfig or KUBECONFIG`);
  return own;
}

/**
 * A kubeconfig that someone else wrote, such as one from a cluster's Secret. It must carry its credentials
 * itself: a path would send them our own files, and a plugin would run their command.
 */
export function untrustedEndpoint(text: string, source: string): Endpoint {
  const selected = select([{ content: parse(text, source), folder: "" }], source);
  const refused = ["exec", "auth-provider", "tokenFile", "client-certificate", "client-key"] as const;
  const found = selected.cluster["certificate-authority"]
    ? "certificate-authority"
    : refused.find((field) => selected.user[field]);
  if (found) throw new InputError(`${source}: ${found} is not allowed here; the kubeconfig must hold its credentials`);
  return endpointOf(selected);
}

function parse(text: string, source: string): Record<string, unknown> {
  const content = parseYaml(text, source) ?? {};
  if (!isObject(content)) throw new InputError(`${source}: not a kubeconfig`);
  return content;
}

/** As in kubectl, the first file to define a name or a current context wins. */
function select(documents: Document[], source: string, context?: string): Selected {
  const find = <K extends keyof Entries>(type: K, name: unknown): Located<Entries[K]> => {
    if (typeof name !== "string") throw new InputError(`${source}: no ${type} is selected`);
    for (const { content, folder } of documents) {
      const entries = content[`${type}s`];
      const entry = Array.isArray(entries) ? entries.find((other) => other?.name === name) : undefined;
      if (entry) return { ...entry[type], folder };
    }
    throw new InputError(`${source}: there is no ${type} named ${JSON.stringify(name)}`);
  };
  const chosen = find("context", context ?? documents.map(({ content }) => content["current-context"]).find(Boolean));
  const cluster = find("cluster", chosen.cluster);
  const address = typeof cluster.server === "string" ? cluster.server : "";
  const server = address.includes("://") ? address : `https://${address}`;
  if (!/^https?:/.test(server) || !URL.canParse(server)) {
    throw new InputError(`${source}: the server of cluster ${JSON.stringify(chosen.cluster)} is not an HTTP(S) URL`);
  }
  const user = chosen.user ? find("user", chosen.user) : { folder: "" };
  return { cluster: { ...cluster, server }, user, namespace: chosen.namespace };
}

function endpointOf({ cluster, user, namespace }: Selected): Endpoint {
  const plugin = pluginCredentials(user, user.folder, cluster);
  const pem = async (data: string | undefined, folder: string, path: string | undefined) =>
    data ? Buffer.from(data, "base64").toString() : path ? readFile(resolve(folder, path), "utf8") : undefined;
  return {
    server: cluster.server,
    serverName: cluster["tls-server-name"],
    insecure: cluster["insecure-skip-tls-verify"] === true,
    proxyUrl: cluster["proxy-url"],
    fingerprint: JSON.stringify(cluster),
    namespace,
    async credentials(rejected = false): Promise<Credentials> {
      // Like kubectl, send nothing secret in the clear.
      if (cluster.server.startsWith("http:")) return { headers: {} };
      const issued = await plugin?.(rejected);
      const token = user.tokenFile ? await readFile(resolve(user.folder, user.tokenFile), "utf8") : user.token;
      return {
        ca: await pem(cluster["certificate-authority-data"], cluster.folder, cluster["certificate-authority"]),
        cert: issued?.cert ?? (await pem(user["client-certificate-data"], user.folder, user["client-certificate"])),
        key: issued?.key ?? (await pem(user["client-key-data"], user.folder, user["client-key"])),
        headers: { ...identityHeaders(user), ...issued?.headers, ...bearer(token) },
      };
    },
  };
}

function identityHeaders({ username, password = "", as, "as-groups": groups }: UserEntry): Credentials["headers"] {
  return {
    ...(username && { authorization: `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}` }),
    ...(as && { "impersonate-user": as }),
    ...(groups && { "impersonate-group": groups }),
  };
}
