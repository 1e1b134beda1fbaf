import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { toBase64 } from "../kubeadm/encoding.ts";
import type { Credential, LeafRequest } from "../kubeadm/pki.ts";
import { x509Pki } from "../kubeadm/x509.ts";
import { freePort } from "./programs.ts";

export const components = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"] as const;
export type Component = (typeof components)[number];

/** The name of the cluster, user and context in every kubeconfig that a sandbox writes. */
export const contextName = "rollwright-sandbox";

export interface Setup {
  server: string;
  /** Signs the API server's certificate and its clients'. */
  authority: Credential;
  /** What `etcdctl` needs to reach etcd, which accepts no one without a certificate. */
  etcdFlags: string[];
  flags: Record<Component, string[]>;
}

const terms = () => ({ algorithm: "ECDSA-P256", now: Date.now(), days: 365 }) as const;
const asFlags = (flags: Record<string, unknown>): string[] =>
  Object.entries(flags).flatMap(([name, value]) => (value === undefined ? [] : [`--${name}=${value}`]));

/** A kubeconfig for a user, with a client certificate in it. */
export async function kubeconfigFor(
  { server, authority }: Pick<Setup, "server" | "authority">,
  user: string,
  groups: string[],
): Promise<string> {
  const request: LeafRequest = { ...terms(), commonName: user, organizations: groups, usages: ["client"] };
  const { cert, key } = await x509Pki.issue(authority, request);
  const name = contextName;
  const config = {
    apiVersion: "v1",
    kind: "Config",
    "current-context": name,
    contexts: [{ name, context: { cluster: name, user: name } }],
    clusters: [{ name, cluster: { server, "certificate-authority-data": toBase64(authority.cert) } }],
    users: [{ name, user: { "client-certificate-data": toBase64(cert), "client-key-data": toBase64(key) } }],
  };
  return `${JSON.stringify(config, null, 2)}\n`;
}

/** Picks ports, writes certificates into a private folder, and works out each program's flags. */
export async function prepare(folder: string, auditLog: string | undefined): Promise<Setup> {
  const save = async (name: string, text: string): Promise<string> => {
    await writeFile(join(folder, name), text, { mode: 0o600 });
    return join(folder, name);
  };
  const identity = async (name: string) => {
    const authority = await x509Pki.createAuthority({ ...terms(), commonName: `${contextName}-${name}` });
    const hosts = ["127.0.0.1", "localhost"];
    const leaf = await x509Pki.issue(authority, { ...terms(), commonName: name, usages: ["server", "client"], hosts });
    const [ca, cert] = [await save(`${name}-ca.crt`, authority.cert), await save(`${name}.crt`, leaf.cert)];
    return { authority, ca, cert, key: await save(`${name}.key`, leaf.key) };
  };
  const [etcd, api] = [await identity("etcd"), await identity("kube-apiserver")];
  const tokenKey = await save("service-accounts.key", (await x509Pki.createKeyPair("ECDSA-P256")).key);
  const port = await freePort();
  const server = `https://127.0.0.1:${port}`;
  const [etcdUrl, peerUrl] = [`https://127.0.0.1:${await freePort()}`, `https://127.0.0.1:${await freePort()}`];
  const client = async (name: Component) => ({
    kubeconfig: await save(name, await kubeconfigFor({ server, ...api }, `system:${name}`, ["system:masters"])),
    "secure-port": 0,
    "leader-elect": false,
  });
  const auditPolicy = {
    apiVersion: "audit.k8s.io/v1",
    kind: "Policy",
    omitStages: ["RequestReceived"],
    rules: [{ level: "Metadata" }],
  };
  const speed = { "kube-api-qps": 1000, "kube-api-burst": 2000 };
  const flags = {
    etcd: asFlags({
      "data-dir": join(folder, "etcd"),
      "listen-client-urls": etcdUrl,
      "advertise-client-urls": etcdUrl,
      "listen-peer-urls": peerUrl,
      "initial-advertise-peer-urls": peerUrl,
      "initial-cluster": `default=${peerUrl}`,
      "client-cert-auth": true,
      "trusted-ca-file": etcd.ca,
      "cert-file": etcd.cert,
      "key-file": etcd.key,
      "peer-client-cert-auth": true,
      "peer-trusted-ca-file": etcd.ca,
      "peer-cert-file": etcd.cert,
      "peer-key-file": etcd.key,
      // A lone member would otherwise wait a second before electing itself.
      "heartbeat-interval": 20,
      "election-timeout": 200,
      "unsafe-no-fsync": true,
    }),
    "kube-apiserver": asFlags({
      "bind-address": "127.0.0.1",
      "advertise-address": "127.0.0.1",
      "secure-port": port,
      "endpoint-reconciler-type": "none",
      "etcd-servers": etcdUrl,
      "etcd-cafile": etcd.ca,
      "etcd-certfile": etcd.cert,
      "etcd-keyfile": etcd.key,
      "tls-cert-file": api.cert,
      "tls-private-key-file": api.key,
      "client-ca-file": api.ca,
      "anonymous-auth": false,
      "authorization-mode": "RBAC",
      "service-account-issuer": server,
      "service-account-key-file": tokenKey,
      "service-account-signing-key-file": tokenKey,
      "service-cluster-ip-range": "10.96.0.0/16",
      "allow-privileged": true,
      // It refuses pods until the controller manager has made their namespace's account.
      "disable-admission-plugins": "ServiceAccount",
      "audit-log-path": auditLog,
      "audit-policy-file": auditLog && (await save("audit-policy.json", JSON.stringify(auditPolicy))),
    }),
    "kube-controller-manager": asFlags({
      ...(await client("kube-controller-manager")),
      ...speed,
      "root-ca-file": api.ca,
      "service-account-private-key-file": tokenKey,
      // It would otherwise create this folder under /usr.
      "flex-volume-plugin-dir": join(folder, "volume-plugins"),
      // Simulated Nodes send no heartbeats. They are as healthy as their conditions say.
      "node-monitor-grace-period": "8760h",
      "node-startup-grace-period": "8760h",
    }),
    "kube-scheduler": asFlags({ ...(await client("kube-scheduler")), ...speed }),
  };
  const etcdFlags = asFlags({ endpoints: etcdUrl, cacert: etcd.ca, cert: etcd.cert, key: etcd.key });
  return { server, authority: api.authority, etcdFlags, flags };
}
