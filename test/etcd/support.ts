import { x509Pki } from "../../src/kubeadm/x509.ts";

/** A new etcd CA, with certificates as kubeadm issues them: none names the pod. */
export async function etcdCredentials() {
  const common = { algorithm: "ECDSA-P256", now: Date.now(), days: 2 } as const;
  const authority = await x509Pki.createAuthority({ ...common, commonName: "etcd-ca" });
  const issue = async (commonName: string, usages: any) => ({
    ...(await x509Pki.issue(authority, { ...common, commonName, usages, hosts: ["127.0.0.1"] })),
    ca: authority.cert,
  });
  const [server, client] = [await issue("member", ["server", "client"]), await issue("client", ["client"])];
  return { authority, server, client };
}
