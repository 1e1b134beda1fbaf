import type { ClusterConfiguration } from "./spec.ts";

/** One of a cluster's certificate Secrets, `<cluster>-<suffix>`, and where a control-plane machine keeps it. */
export interface CertificateSlot {
  suffix: "ca" | "sa" | "proxy" | "etcd" | "apiserver-etcd-client";
  certPath: string;
  /** Unset where the key must stay off the machine. */
  keyPath?: string;
  /** External etcd's belong to whoever runs it: we never make them. */
  external?: boolean;
}

export function certificateSlots({ certificatesDir, etcd }: ClusterConfiguration = {}): CertificateSlot[] {
  const folder = (certificatesDir || "/etc/kubernetes/pki").replace(/\/$/, "");
  const own = (suffix: CertificateSlot["suffix"], name: string, extension = "crt"): CertificateSlot => ({
    suffix,
    certPath: `${folder}/${name}.${extension}`,
    keyPath: `${folder}/${name}.key`,
  });
  const slots = [own("ca", "ca"), own("sa", "sa", "pub"), own("proxy", "front-proxy-ca")];
  if (!etcd?.external?.endpoints?.length) return [...slots, own("etcd", "etcd/ca")];
  const { caFile, certFile, keyFile } = etcd.external;
  return [
    ...slots,
    { suffix: "etcd", certPath: caFile, external: true },
    { suffix: "apiserver-etcd-client", certPath: certFile, keyPath: keyFile, external: true },
  ];
}
