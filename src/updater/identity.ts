/** The updater's mutual TLS. Its only lasting state is a private CA, which signs both ends. */
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { InputError } from "../api/errors.ts";
import { kinds } from "../api/kinds.ts";
import type { Secret } from "../api/kubernetes.ts";
import type { KubeObject } from "../api/object.ts";
import type { ExtensionConfig } from "../api/types.ts";
import { clientCertificateAnnotation } from "../hooks/secrets.ts";
import { base64Values, toBase64 } from "../kubeadm/encoding.ts";
import type { Credential } from "../kubeadm/pki.ts";
import { x509Pki } from "../kubeadm/x509.ts";

const terms = (commonName: string) => ({ commonName, algorithm: "ECDSA-P256", now: Date.now(), days: 3650 }) as const;

/** The CA in a folder, made there on first use. */
export async function authorityIn(folder: string): Promise<Credential> {
  const paths = [join(folder, "ca.crt"), join(folder, "ca.key")] as const;
  const read = (path: string) =>
    readFile(path, "utf8").catch((error: NodeJS.ErrnoException) => {
      if (error.code !== "ENOENT") throw error;
    });
  const [cert, key] = await Promise.all(paths.map(read));
  if (cert && key) return { cert, key };
  if (cert !== undefined || key !== undefined) {
    throw new InputError(`${folder} must hold both ca.crt and ca.key, or neither`);
  }
  const authority = await x509Pki.createAuthority(terms("rollwright-updater-ca"));
  await mkdir(folder, { recursive: true, mode: 0o700 });
  await writeFile(paths[1], authority.key, { mode: 0o600, flag: "wx" });
  await writeFile(paths[0], authority.cert, { flag: "wx" });
  return authority;
}

export const serverCredential = (authority: Credential, host: string): Promise<Credential> =>
  x509Pki.issue(authority, { ...terms("rollwright-updater"), usages: ["server"], hosts: [host] });

export interface Registration {
  /** Of the ExtensionConfig and the Secrets. */
  name: string;
  /** Where the manager reaches the updater. */
  url: string;
  /** The one namespace whose machines the updater serves, if not all. */
  namespace?: string;
  /** Each gets a copy of the client certificate. */
  secretNamespaces: string[];
}

/** The objects that introduce the updater to a manager: its client certificate, then the ExtensionConfig. */
export async function registrationOf(authority: Credential, registration: Registration): Promise<KubeObject[]> {
  const { name, url, namespace, secretNamespaces } = registration;
  const client = await x509Pki.issue(authority, { ...terms("rollwright-manager"), usages: ["client"] });
  const secrets: Secret[] = secretNamespaces.map((namespace) => ({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: `${name}-client`, namespace },
    type: "kubernetes.io/tls",
    data: base64Values({ "tls.crt": client.cert, "tls.key": client.key }),
  }));
  const config: ExtensionConfig = {
    apiVersion: kinds.ExtensionConfig.apiVersion,
    kind: "ExtensionConfig",
    metadata: { name, annotations: { [clientCertificateAnnotation]: `${secretNamespaces[0]}/${name}-client` } },
    spec: {
      clientConfig: { url, caBundle: toBase64(authority.cert) },
      // To upstream an absent selector matches nothing, unless its webhook has filled one in.
      namespaceSelector: namespace ? { matchLabels: { "kubernetes.io/metadata.name": namespace } } : {},
    },
  };
  return [...secrets, config];
}
