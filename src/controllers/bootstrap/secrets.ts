import { clusterSecretType, labels } from "../../api/keys.ts";
import { k8s, type Secret } from "../../api/kubernetes.ts";
import { controllerOf, controllerReferenceTo, type KubeObject } from "../../api/object.ts";
import type { Kube } from "../../kube/client.ts";
import type { Pass } from "../../kube/manager.ts";
import { type CertificateSlot, certificateSlots } from "../../kubeadm/certificates.ts";
import { base64Values, fromBase64, toBase64 } from "../../kubeadm/encoding.ts";
import { adminKubeconfig, clientCertificateOf, withClient } from "../../kubeadm/kubeconfig.ts";
import { type Credential, day, type KeyAlgorithm, type Pki } from "../../kubeadm/pki.ts";
import type { ClusterConfiguration } from "../../kubeadm/spec.ts";

const clientDays = 365;

/** How often to look for something that no watch covers, such as a Secret without the cluster-name label. */
export const pollInterval = 15_000;

export async function readSecret(kube: Kube, namespace: string | undefined, name: string): Promise<Secret | undefined> {
  return kube.get(k8s.Secret, namespace, name) ?? (await kube.api.get(k8s.Secret, namespace, name));
}

/** The key is empty for a CA that was supplied without one. */
export function credentialIn(secret: Secret | undefined): Credential | undefined {
  const { "tls.crt": cert, "tls.key": key = "" } = secret?.data ?? {};
  return cert ? { cert: fromBase64(cert), key: fromBase64(key) } : undefined;
}

export function clusterSecret(owner: KubeObject, cluster: string, name: string, data: Record<string, string>): Secret {
  return {
    apiVersion: "v1",
    kind: "Secret",
    metadata: {
      name,
      namespace: owner.metadata.namespace,
      labels: { [labels.clusterName]: cluster },
      ownerReferences: [controllerReferenceTo(owner)],
    },
    type: clusterSecretType,
    data: base64Values(data),
  };
}

export interface SecretsRequest {
  /** Controls the Secrets that get made, and gives their namespace. */
  owner: KubeObject;
  cluster: string;
  configuration?: ClusterConfiguration;
}

export interface Certificates {
  found: (CertificateSlot & Credential)[];
  /** The names of the Secrets that are absent or have no `tls.crt`. */
  missing: string[];
}

const algorithmOf = ({ configuration }: SecretsRequest): KeyAlgorithm =>
  configuration?.encryptionAlgorithm ?? "RSA-2048";

/**
 * Reads a cluster's CAs and service-account keys. With `generate` it makes those that are absent, which is
 * right only before the cluster is initialized. It never changes one that exists.
 */
export async function ensureCertificates(
  pass: Pass,
  pki: Pki,
  request: SecretsRequest & { generate: boolean },
): Promise<Certificates> {
  const { owner, cluster, configuration, generate } = request;
  const algorithm = algorithmOf(request);
  const days = configuration?.caCertificateValidityPeriodDays ?? 3650;
  const certificates: Certificates = { found: [], missing: [] };
  for (const slot of certificateSlots(configuration)) {
    const name = `${cluster}-${slot.suffix}`;
    let secret = await readSecret(pass.kube, owner.metadata.namespace, name);
    if (!secret && generate && !slot.external) {
      const { cert, key } = await (slot.suffix === "sa"
        ? pki.createKeyPair(algorithm)
        : pki.createAuthority({ commonName: "kubernetes", algorithm, now: pass.now, days }));
      secret = await pass.kube.create(clusterSecret(owner, cluster, name, { "tls.crt": cert, "tls.key": key }));
    }
    const credential = credentialIn(secret);
    if (credential) certificates.found.push({ ...slot, ...credential });
    else certificates.missing.push(name);
  }
  if (certificates.missing.length > 0) pass.checkAt(pass.now + pollInterval);
  return certificates;
}

/** A restore from backup changes UIDs and may drop owners, and the kubeconfig must still be renewed after it. */
function isOurs(secret: Secret, owner: KubeObject): boolean {
  const controller = controllerOf(secret);
  if (!controller) return secret.type === clusterSecretType;
  return controller.kind === owner.kind && controller.name === owner.metadata.name;
}

const renewalTimes = new WeakMap<Secret, number>();

function renewalTimeOf(secret: Secret, pki: Pki): number {
  let time = renewalTimes.get(secret);
  if (time === undefined) {
    const cert = clientCertificateOf(fromBase64(secret.data?.value ?? ""));
    time = cert ? pki.expiryOf(cert) - (clientDays / 2) * day : Number.POSITIVE_INFINITY;
    renewalTimes.set(secret, time);
  }
  return time;
}

/**
 * Makes `<cluster>-kubeconfig` for the API server at `address` (`host:port`), and renews it at half-life.
 * Returns whether the Secret exists: without the CA's key it cannot be made.
 */
export async function ensureKubeconfig(
  pass: Pass,
  pki: Pki,
  request: SecretsRequest & { address: string },
): Promise<boolean> {
  const { kube, now } = pass;
  const { owner, cluster, address } = request;
  const { namespace } = owner.metadata;
  const name = `${cluster}-kubeconfig`;
  const secret = await readSecret(kube, namespace, name);
  if (secret && !isOurs(secret, owner)) return true;
  const due = secret ? renewalTimeOf(secret, pki) : now;
  if (due > now) {
    pass.checkAt(due);
    return true;
  }
  const authority = credentialIn(await readSecret(kube, namespace, `${cluster}-ca`));
  if (!authority?.key) {
    pass.checkAt(now + pollInterval);
    return secret !== undefined;
  }
  const client = await pki.issue(authority, {
    commonName: "kubernetes-admin",
    organizations: ["system:masters"],
    usages: ["client"],
    algorithm: algorithmOf(request),
    now,
    days: clientDays,
  });
  if (secret) {
    await kube.patch(secret, { data: { value: toBase64(withClient(fromBase64(secret.data?.value ?? ""), client)) } });
  } else {
    const value = adminKubeconfig(cluster, `https://${address}`, authority.cert, client);
    await kube.create(clusterSecret(owner, cluster, name, { value }));
  }
  pass.checkAt(now + (clientDays / 2) * day);
  return true;
}
