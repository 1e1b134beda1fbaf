import { createServer as createPlainServer, type IncomingMessage, type ServerResponse } from "node:http";
import { createServer } from "node:https";
import { Counter, collectDefaultMetrics, Gauge, Registry } from "prom-client";
import type { KubeObject } from "../../api/object.ts";
import type { Api } from "../../kube/port.ts";
import { x509Pki } from "../../kubeadm/x509.ts";
import type { Pool } from "../steering/pools.ts";
import { type Address, isLoopback, listen } from "./listen.ts";
import { rolloutJudge } from "./stalls.ts";

/** What a leader knows. */
export interface FleetView {
  pools(): Pool[];
  clusters(): [key: string, reachable: boolean][];
}

export class Metrics {
  /** Set for the length of a term. */
  fleet: FleetView | undefined;
  readonly #registry = new Registry();
  readonly #judge = rolloutJudge();
  readonly reconciles = this.#counter("reconciles_total", "Reconcile passes.", ["controller", "result"]);
  readonly requests = this.#counter("api_requests_total", "Requests to API servers.", ["target", "method", "code"]);
  readonly #leader = this.#gauge("leader", "1 while this replica leads.", []);
  readonly #reachable = this.#gauge("cluster_reachable", "1 while the cluster answers.", ["namespace", "name"]);
  readonly #machines = this.#poolGauge("pool_machines", "A pool's machines, by state.", "state");
  readonly #active = this.#poolGauge("rollout_active", "1 while the pool has outdated machines.");
  readonly #held = this.#poolGauge("rollout_held", "1 for the reason that the pool waits for.", "reason");
  readonly #idle = this.#poolGauge("rollout_idle_seconds", "Time since a rollout that should move last did.");
  readonly #stalled = this.#poolGauge("rollout_stalled", "1 when it needs a person, or has been idle for 30 minutes.");

  constructor() {
    collectDefaultMetrics({ register: this.#registry, eventLoopMonitoringPrecision: 100 });
  }

  /** Plain HTTP on loopback. Elsewhere HTTPS, for callers whom Kubernetes allows to get /metrics. */
  async serve(address: Address, api: Api, signal: AbortSignal): Promise<void> {
    const open = isLoopback(address);
    const respond = async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
      const refusal = request.url !== "/metrics" ? 404 : open ? undefined : await refusalOf(api, request);
      if (refusal) return void response.writeHead(refusal).end();
      this.#measure();
      const text = await this.#registry.metrics();
      response.writeHead(200, { "content-type": this.#registry.contentType }).end(text);
    };
    const handle = (request: IncomingMessage, response: ServerResponse): void =>
      void respond(request, response).catch(() => response.writeHead(503).end());
    await listen(open ? createPlainServer(handle) : createServer(await selfSigned(), handle), address, signal);
  }

  #measure(): void {
    for (const gauge of [this.#reachable, this.#machines, this.#active, this.#held, this.#idle, this.#stalled]) {
      gauge.reset();
    }
    this.#leader.set(this.fleet ? 1 : 0);
    for (const [key, reachable] of this.fleet?.clusters() ?? []) {
      const [namespace, name] = key.split("/");
      this.#reachable.set({ namespace, name }, Number(reachable));
    }
    for (const { pool, rollingOut, held, idleSeconds, stalled } of this.#judge(this.fleet?.pools() ?? [], Date.now())) {
      const labels = { kind: pool.kind, namespace: pool.metadata.namespace, name: pool.metadata.name };
      const { replicas: current, availableReplicas: available, upToDateReplicas: up_to_date } = pool.status ?? {};
      const counts = { desired: pool.spec?.replicas, current, available, up_to_date };
      for (const [state, count] of Object.entries(counts)) this.#machines.set({ ...labels, state }, count ?? 0);
      this.#active.set(labels, Number(rollingOut));
      if (held) this.#held.set({ ...labels, reason: held }, 1);
      this.#idle.set(labels, idleSeconds);
      this.#stalled.set(labels, Number(stalled));
    }
  }

  #counter(name: string, help: string, labelNames: string[]): Counter {
    return new Counter({ name: `rollwright_${name}`, help, labelNames, registers: [this.#registry] });
  }

  #gauge(name: string, help: string, labelNames: string[]): Gauge {
    return new Gauge({ name: `rollwright_${name}`, help, labelNames, registers: [this.#registry] });
  }

  #poolGauge(name: string, help: string, ...labelNames: string[]): Gauge {
    return this.#gauge(name, help, ["kind", "namespace", "name", ...labelNames]);
  }
}

async function selfSigned() {
  const terms = { commonName: "rollwright-metrics", algorithm: "ECDSA-P256", now: Date.now(), days: 3650 } as const;
  return x509Pki.issue(await x509Pki.createAuthority(terms), { ...terms, usages: ["server"], hosts: ["localhost"] });
}

interface Review extends KubeObject {
  status?: { authenticated?: boolean; allowed?: boolean; user?: { username?: string } };
}

/** The HTTP status with which to refuse this caller, if any. */
export async function refusalOf(api: Api, { headers }: Pick<IncomingMessage, "headers">): Promise<number | undefined> {
  const review = async (group: string, kind: string, spec: object) => {
    const request = { apiVersion: `${group}.k8s.io/v1`, kind, metadata: { name: "" }, spec };
    return (await api.create<Review>(request)).status;
  };
  const token = /^Bearer (\S+)$/i.exec(headers.authorization ?? "")?.[1];
  const caller = token ? await review("authentication", "TokenReview", { token }) : undefined;
  if (!caller?.authenticated) return 401;
  const { username: user, ...traits } = caller.user ?? {};
  const question = { ...traits, user, nonResourceAttributes: { verb: "get", path: "/metrics" } };
  return (await review("authorization", "SubjectAccessReview", question))?.allowed ? undefined : 403;
}
