import { type CertificateRequest, type Credential, day, type Pki } from "../kubeadm/pki.ts";

const key = "simulated private key\n";

const certify = async ({ commonName, now, days }: CertificateRequest): Promise<Credential> => ({
  cert: `simulated certificate for ${commonName} until ${now + days * day}\n`,
  key,
});

/** Stands in for cryptography in a plan. A certificate that it did not make never expires. */
export const simulatedPki: Pki = {
  createAuthority: certify,
  createKeyPair: async () => ({ cert: "simulated public key\n", key }),
  issue: (_authority, request) => certify(request),
  expiryOf: (cert) => Number(/ until (\d+)\n$/.exec(cert)?.[1] ?? Number.POSITIVE_INFINITY),
  publicKeyHashes: () => [`sha256:${"0".repeat(64)}`],
};
