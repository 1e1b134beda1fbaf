import { messageOf } from "../../api/errors.ts";
import { labels } from "../../api/keys.ts";
import { kinds } from "../../api/kinds.ts";
import { k8s, type Secret } from "../../api/kubernetes.ts";
import { type KubeObject, keyFor, keyOf } from "../../api/object.ts";
import { Cache } from "../cache.ts";
import type { Kube } from "../client.ts";
import type { Pass } from "../manager.ts";
import { NotReady } from "../topic.ts";
import { LiveApi } from "./api.ts";
import type { Endpoint } from "./endpoint.ts";
import { untrustedEndpoint } from "./kubeconfig.ts";
import type { Log } from "./log.ts";
import { workloadPolicy } from "./policies.ts";
import type { TransportOptions } from "./transport.ts";

export interface WorkloadsOptions extends Pick<TransportOptions, "beforeWrite" | "onResponse"> {
  log: Log;
}

interface Connection {
  endpoint: Endpoint;
  api: LiveApi;
  cache: Cache;
}

interface Entry {
  /** The Secret's value that this was made from. */
  kubeconfig: string | undefined;
  /** Or why the Secret is of no use. */
  connection: Connection | Error;
}

const exists = (object: KubeObject | undefined): boolean => object !== undefined;
const kubeconfigIn = (secret: Secret | undefined): string | undefined => secret?.data?.value;

/** One cached connection for each workload cluster. They share nothing, so a cluster that hangs holds up no other. */
export class Workloads {
  readonly #entries = new Map<string, Entry>();
  readonly #options: WorkloadsOptions;
  readonly #unlisten: () => void;
  #closed = false;

  constructor(management: Cache, options: WorkloadsOptions) {
    this.#options = options;
    this.#unlisten = management.store(kinds.Cluster).listen((before, after) => {
      if (before && before.metadata.uid !== after?.metadata.uid) this.#drop(keyOf(before));
    });
  }

  /** The cluster once its Nodes are cached, or undefined while it cannot be reached. */
  get(pass: Pass, namespace: string, cluster: string): Kube | undefined {
    const connection = this.#connection(pass, namespace, cluster);
    if (connection instanceof Error) return undefined;
    const nodes = connection.cache.store(k8s.Node);
    pass.follow(nodes.readiness);
    if (nodes.error) return undefined;
    // Not having asked yet is not an outage. Calling it one would mark every machine Unknown at each restart.
    if (!nodes.synced) throw new NotReady(`the Nodes of ${cluster} are still being listed`);
    return pass.on(connection.cache);
  }

  /** How to reach the cluster's API server, whether or not it answers. */
  endpointOf(pass: Pass, namespace: string, cluster: string): Endpoint {
    const connection = this.#connection(pass, namespace, cluster);
    if (connection instanceof Error) throw connection;
    return connection.endpoint;
  }

  /** Whether each cluster that has been asked for can be reached, by `namespace/name`. */
  reachability(): [string, boolean][] {
    return [...this.#entries].map(([key, { connection }]) => {
      const nodes = connection instanceof Error ? undefined : connection.cache.store(k8s.Node);
      return [key, nodes?.synced === true && !nodes.error];
    });
  }

  close(): void {
    this.#closed = true;
    this.#unlisten();
    for (const key of this.#entries.keys()) this.#drop(key);
  }

  #connection({ kube }: Pass, namespace: string, cluster: string): Connection | Error {
    const key = keyFor(namespace, cluster);
    if (this.#closed) throw new Error("the manager has stopped");
    if (!kube.select(kinds.Cluster, namespace, cluster, exists)) return new Error(`Cluster ${key} does not exist`);
    const kubeconfig = kube.select(k8s.Secret, namespace, `${cluster}-kubeconfig`, kubeconfigIn);
    const known = this.#entries.get(key);
    if (known && known.kubeconfig === kubeconfig) return known.connection;
    let connection: Connection | Error;
    try {
      const source = `Secret ${key}-kubeconfig`;
      if (!kubeconfig) throw new Error(`${source} is missing, empty, or lacks the label ${labels.clusterName}`);
      connection = this.#connect(key, untrustedEndpoint(Buffer.from(kubeconfig, "base64").toString(), source));
    } catch (error) {
      this.#drop(key);
      connection = error as Error;
      this.#options.log[kubeconfig ? "error" : "info"](
        { cluster: key, error: messageOf(error) },
        "no usable kubeconfig",
      );
    }
    this.#entries.set(key, { kubeconfig, connection });
    return connection;
  }

  #connect(key: string, endpoint: Endpoint): Connection {
    const old = this.#entries.get(key)?.connection;
    // Some providers renew a token every few minutes, which is no reason to list every pod again.
    if (old && !(old instanceof Error) && old.endpoint.fingerprint === endpoint.fingerprint) {
      old.endpoint.credentials = endpoint.credentials;
      old.api.transport.refreshCredentials();
      return old;
    }
    this.#drop(key);
    const { log, ...observers } = this.#options;
    const api = new LiveApi(endpoint, { ...observers, timeout: 15_000, watchSeconds: 20 });
    const cache = new Cache(api, workloadPolicy);
    const nodes = cache.store(k8s.Node);
    const report = (): void => {
      if (nodes.error) log.warn({ cluster: key, error: nodes.error.message }, "workload cluster is unreachable");
      else log.info({ cluster: key }, "workload cluster is connected");
    };
    nodes.readiness.add({ follow() {}, wake: report });
    return { endpoint, api, cache };
  }

  #drop(key: string): void {
    const connection = this.#entries.get(key)?.connection;
    this.#entries.delete(key);
    if (!connection || connection instanceof Error) return;
    connection.cache.stop();
    connection.api.close();
  }
}
