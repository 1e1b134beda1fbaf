import type { KubeObject } from "../api/object.ts";
import type { Etcd } from "../etcd/port.ts";
import type { Hooks } from "../hooks/port.ts";
import type { Kube } from "../kube/client.ts";
import type { Pass } from "../kube/manager.ts";
import type { Pki } from "../kubeadm/pki.ts";
import type { Engine } from "../rollout/engine.ts";

/** Everything that differs between `run` and `plan`, beyond the API and the time, which come with each pass. */
export interface Ports {
  engine: Engine;
  hooks: Hooks;
  pki: Pki;
  /**
   * A workload cluster, once its Nodes are cached, or undefined while it cannot be reached. It never
   * waits, and the pass runs again when the answer changes.
   */
  workload(pass: Pass, namespace: string, cluster: string): Kube | undefined;
  controlPlanes: ControlPlaneAccess;
  /** Lower-case letters and digits, for names and tokens. Unpredictable when live, and seeded in a plan. */
  random(length: number): string;
  /** Records a Kubernetes Event. It never fails and never waits. */
  event(about: KubeObject, type: "Normal" | "Warning", reason: string, message: string): void;
}

/** What is reached through port-forward to a cluster's control-plane pods. */
export interface ControlPlaneAccess {
  etcd(pass: Pass, namespace: string, cluster: string): Etcd;
  /** When the certificate that the API server on this Node presents expires, in milliseconds. */
  certificateExpiry(pass: Pass, namespace: string, cluster: string, node: string, port: number): Promise<number>;
}
