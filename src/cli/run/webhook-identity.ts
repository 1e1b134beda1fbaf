import { randomBytes, X509Certificate } from "node:crypto";
import { isIP } from "node:net";
import { k8s, type Secret } from "../../api/kubernetes.ts";
import { type Api, failedWith } from "../../kube/port.ts";
import { fromBase64, toBase64 } from "../../kubeadm/encoding.ts";
import { day } from "../../kubeadm/pki.ts";
import { x509Pki } from "../../kubeadm/x509.ts";

/** What all replicas of the webhook share, under these keys of one Secret. */
export interface WebhookIdentity {
  "ca.crt": string;
  "ca.key": string;
  "tls.crt": string;
  "tls.key": string;
  /** Part of each path. API servers present no certificate by default, so this is what tells them from others. */
  token: string;
}

export const secretName = "rollwright-webhook";

/** Reads the shared identity, and makes or renews it if that is due. When replicas race, all end up with the winner's. */
export async function ensureIdentity(api: Api, namespace: string, host: string, now: number): Promise<WebhookIdentity> {
  for (let attempt = 1; ; attempt++) {
    const secret = await api.get(k8s.Secret, namespace, secretName);
    const stored = Object.fromEntries(Object.entries(secret?.data ?? {}).map(([key, text]) => [key, fromBase64(text)]));
    const identity = await renewed(stored, host, now);
    const changes = Object.entries(identity).filter(([key, text]) => stored[key] !== text);
    if (changes.length === 0) return identity;
    const data = Object.fromEntries(changes.map(([key, text]) => [key, toBase64(text)]));
    try {
      if (secret) await api.patch(secret, { metadata: { resourceVersion: secret.metadata.resourceVersion }, data });
      else
        await api.create<Secret>({ apiVersion: "v1", kind: "Secret", metadata: { namespace, name: secretName }, data });
      return identity;
    } catch (error) {
      if (!failedWith(error, 409) || attempt === 5) throw error;
    }
  }
}

/** The authority outlives any installation, so renewing the certificate never changes what API servers trust. */
async function renewed(stored: Partial<WebhookIdentity>, host: string, now: number): Promise<WebhookIdentity> {
  const terms = { commonName: secretName, algorithm: "ECDSA-P256", now } as const;
  const usable = (cert = "", key = "") => {
    const lasts = cert.includes("BEGIN CERTIFICATE") && key !== "" && x509Pki.expiryOf(cert) > now + 120 * day;
    return lasts ? { cert, key } : undefined;
  };
  const storedAuthority = usable(stored["ca.crt"], stored["ca.key"]);
  const authority =
    storedAuthority ?? (await x509Pki.createAuthority({ ...terms, commonName: `${secretName}-ca`, days: 20 * 365 }));
  const storedLeaf = storedAuthority && usable(stored["tls.crt"], stored["tls.key"]);
  const leaf =
    storedLeaf && names(storedLeaf.cert, host)
      ? storedLeaf
      : await x509Pki.issue(authority, { ...terms, days: 365, usages: ["server"], hosts: [host] });
  const token = stored.token || randomBytes(24).toString("hex");
  return { "ca.crt": authority.cert, "ca.key": authority.key, "tls.crt": leaf.cert, "tls.key": leaf.key, token };
}

function names(cert: string, host: string): boolean {
  const certificate = new X509Certificate(cert);
  return (isIP(host) ? certificate.checkIP(host) : certificate.checkHost(host)) !== undefined;
}
