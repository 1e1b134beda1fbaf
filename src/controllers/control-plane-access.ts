import type { Duplex } from "node:stream";
import { createSecureContext, type SecureContext } from "node:tls";
import { k8s, type Secret } from "../api/kubernetes.ts";
import type { Etcd } from "../etcd/port.ts";
import { overTls } from "../etcd/tunnel.ts";
import type { Endpoint } from "../kube/live/endpoint.ts";
import type { Pass } from "../kube/manager.ts";
import { day, type Pki } from "../kubeadm/pki.ts";
import { credentialIn } from "./bootstrap/secrets.ts";
import type { ControlPlaneAccess } from "./ports.ts";

export interface AccessOptions {
  pki: Pki;
  endpointOf(pass: Pass, namespace: string, cluster: string): Endpoint;
  /** Opens a stream to a pod in kube-system. By default, port-forward through the cluster's API server. */
  dial?(endpoint: Endpoint, pod: string, port: number, signal: AbortSignal): Promise<Duplex>;
  /** Called just before a change to etcd's membership is sent. It stops the change by throwing. */
  beforeWrite?(): void;
}

const etcdPort = 2379;
const probeTimeout = 10_000;

const byPortForward: NonNullable<AccessOptions["dial"]> = async (...target) =>
  (await import("../etcd/port-forward.ts")).portForward(...target);

/** Reaches real control planes. What it needs for that is loaded on first use. */
export function controlPlaneAccess(options: AccessOptions): ControlPlaneAccess {
  const { pki, endpointOf, dial = byPortForward, beforeWrite } = options;
  const clients = new WeakMap<Secret, { secureContext: SecureContext; renewAt: number }>();

  /** A short-lived certificate, which is held only in memory. */
  async function clientOf(
    secret: Secret | undefined,
    name: string,
    now: number,
  ): Promise<{ secureContext: SecureContext }> {
    const authority = credentialIn(secret);
    if (!secret || !authority?.key) throw new Error(`Secret ${name} must hold the etcd CA, as tls.crt and tls.key`);
    let client = clients.get(secret);
    if (!client || client.renewAt <= now) {
      const commonName = "cluster-api.x-k8s.io";
      const credential = await pki.issue(authority, {
        commonName,
        usages: ["client"],
        algorithm: "ECDSA-P256",
        now,
        days: 1,
      });
      client = { secureContext: createSecureContext({ ...credential, ca: authority.cert }), renewAt: now + day / 2 };
      clients.set(secret, client);
    }
    return { secureContext: client.secureContext };
  }

  return {
    etcd(pass, namespace, cluster) {
      const name = `${cluster}-etcd`;
      // Read now, so that a cache that is not ready is never mistaken for a member that does not answer.
      const cached = pass.kube.get(k8s.Secret, namespace, name);
      const connect = async (): Promise<Etcd> =>
        (await import("../etcd/client.ts")).etcdClient({
          dial: (node, signal) => dial(endpointOf(pass, namespace, cluster), `etcd-${node}`, etcdPort, signal),
          tls: await clientOf(cached ?? (await pass.kube.api.get(k8s.Secret, namespace, name)), name, pass.now),
          beforeWrite,
        });
      return {
        report: async (node) => (await connect()).report(node),
        moveLeader: async (node, id) => (await connect()).moveLeader(node, id),
        removeMember: async (node, id) => (await connect()).removeMember(node, id),
      };
    },

    certificateExpiry: (pass, namespace, cluster, node, port) =>
      overTls(
        (signal) => dial(endpointOf(pass, namespace, cluster), `kube-apiserver-${node}`, port, signal),
        // Nothing is sent, and a certificate that has expired is the one that we most need to read.
        { servername: "kubernetes", rejectUnauthorized: false },
        probeTimeout,
        (socket) => Date.parse(socket.getPeerCertificate().valid_to),
      ),
  };
}
