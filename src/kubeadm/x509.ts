import {
  createHash,
  createPrivateKey,
  generateKeyPair,
  type KeyObject,
  type KeyPairKeyObjectResult,
  webcrypto,
  X509Certificate,
} from "node:crypto";
import { isIP } from "node:net";
import { promisify } from "node:util";
import { type CertificateRequest, type Credential, day, type KeyAlgorithm, type LeafRequest, type Pki } from "./pki.ts";

/** A certificate starts this much early, so that a machine whose clock is behind accepts it. */
const clockSkew = 5 * 60_000;

const generate = promisify(generateKeyPair);

function newKeys(algorithm: KeyAlgorithm): Promise<KeyPairKeyObjectResult> {
  return algorithm.startsWith("RSA")
    ? generate("rsa", { modulusLength: Number(algorithm.slice("RSA-".length)) })
    : generate("ec", { namedCurve: `P-${algorithm.slice("ECDSA-P".length)}` });
}

/** In the forms that kubeadm itself writes. */
const privatePem = (key: KeyObject): string =>
  key.export({ format: "pem", type: key.asymmetricKeyType === "rsa" ? "pkcs1" : "sec1" }).toString();

function signingKeyOf(key: KeyObject): Promise<webcrypto.CryptoKey> {
  const jwk = key.export({ format: "jwk" });
  const algorithm =
    jwk.kty === "RSA" ? { name: "RSASSA-PKCS1-v1_5", hash: "SHA-256" } : { name: "ECDSA", namedCurve: jwk.crv };
  return webcrypto.subtle.importKey("jwk", jwk, algorithm, false, ["sign"]);
}

/** Makes a key and its certificate: a leaf of the authority, or else a self-signed CA. */
async function certify(
  request: CertificateRequest & Partial<LeafRequest>,
  authority?: Credential,
): Promise<Credential> {
  await import("reflect-metadata");
  const [x509, keys] = await Promise.all([import("@peculiar/x509"), newKeys(request.algorithm)]);
  const { commonName, organizations = [], usages = [], hosts = [], now, days } = request;
  const subject = new x509.Name([...organizations.map((name) => ({ O: [name] })), { CN: [commonName] }]);
  const publicKey = new x509.PublicKey(keys.publicKey.export({ format: "der", type: "spki" }));
  const issuer = authority && new x509.X509Certificate(new X509Certificate(authority.cert).raw);
  const issuerKeyId = issuer?.getExtension(x509.SubjectKeyIdentifierExtension)?.keyId;
  const signingKey = await signingKeyOf(authority ? createPrivateKey(authority.key) : keys.privateKey);
  const { digitalSignature, keyEncipherment, keyCertSign } = x509.KeyUsageFlags;
  const purposes = usages.map((usage) => x509.ExtendedKeyUsage[`${usage}Auth`]);
  const names = hosts.map((value) => ({ type: isIP(value) ? ("ip" as const) : ("dns" as const), value }));
  const extensions = [
    new x509.BasicConstraintsExtension(!issuer, issuer ? undefined : 0, true),
    new x509.KeyUsagesExtension(digitalSignature | keyEncipherment | (issuer ? 0 : keyCertSign), true),
    await x509.SubjectKeyIdentifierExtension.create(publicKey),
    ...(issuerKeyId ? [new x509.AuthorityKeyIdentifierExtension(issuerKeyId)] : []),
    ...(purposes.length > 0 ? [new x509.ExtendedKeyUsageExtension(purposes)] : []),
    ...(names.length > 0 ? [new x509.SubjectAlternativeNameExtension(names)] : []),
  ];
  const certificate = await x509.X509CertificateGenerator.create({
    subject,
    issuer: issuer?.subjectName ?? subject,
    notBefore: new Date(now - clockSkew),
    notAfter: new Date(now + days * day),
    signingAlgorithm: { name: signingKey.algorithm.name, hash: "SHA-256" },
    publicKey,
    signingKey,
    extensions,
  });
  return { cert: `${certificate.toString("pem")}\n`, key: privatePem(keys.privateKey) };
}

/** Real keys and certificates. The X.509 library loads when the first certificate is made. */
export const x509Pki: Pki = {
  createAuthority: (request) => certify(request),
  issue: (authority, request) => certify(request, authority),

  async createKeyPair(algorithm) {
    const { publicKey, privateKey } = await newKeys(algorithm);
    return { cert: publicKey.export({ format: "pem", type: "spki" }).toString(), key: privatePem(privateKey) };
  },

  expiryOf: (cert) => Date.parse(new X509Certificate(cert).validTo),

  publicKeyHashes(bundle) {
    const certs = bundle.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g);
    if (!certs) throw new Error("the CA bundle holds no PEM certificate");
    return certs.map((cert) => {
      const publicKey = new X509Certificate(cert).publicKey.export({ format: "der", type: "spki" });
      return `sha256:${createHash("sha256").update(publicKey).digest("hex")}`;
    });
  },
};
