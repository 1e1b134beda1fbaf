/** Keys and certificates are PEM text, and times are milliseconds since the epoch. */

/** The values of kubeadm's `encryptionAlgorithm`. ECDSA keys take a millisecond to make, and RSA keys up to seconds. */
export type KeyAlgorithm = "RSA-2048" | "RSA-3072" | "RSA-4096" | "ECDSA-P256" | "ECDSA-P384";

export interface Credential {
  /** A certificate, or the public half of a bare key pair. */
  cert: string;
  key: string;
}

export interface CertificateRequest {
  commonName: string;
  algorithm: KeyAlgorithm;
  now: number;
  days: number;
}

export interface LeafRequest extends CertificateRequest {
  usages: ("client" | "server")[];
  /** Kubernetes reads these as the client's groups. */
  organizations?: string[];
  /** DNS names and IP addresses. */
  hosts?: string[];
}

/** No error from here quotes the key or certificate that it was given. */
export interface Pki {
  createAuthority(request: CertificateRequest): Promise<Credential>;
  createKeyPair(algorithm: KeyAlgorithm): Promise<Credential>;
  /** Makes a key, and a certificate for it that the authority signs. */
  issue(authority: Credential, request: LeafRequest): Promise<Credential>;
  expiryOf(cert: string): number;
  /** `sha256:…` for each certificate in the bundle, as `kubeadm join` pins a CA. */
  publicKeyHashes(bundle: string): string[];
}

export const day = 86_400_000;
