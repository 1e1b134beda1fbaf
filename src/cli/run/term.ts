import { randomInt } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { messageOf } from "../../api/errors.ts";
import { kinds } from "../../api/kinds.ts";
import { idOf, type Kind } from "../../api/object.ts";
import { controlPlaneAccess } from "../../controllers/control-plane-access.ts";
import { extensionConfigController } from "../../controllers/extension-config.ts";
import { allControllers } from "../../controllers/index.ts";
import type { ControlPlaneAccess, Ports } from "../../controllers/ports.ts";
import { HookClient, type HookClientOptions } from "../../hooks/client.ts";
import { Cache } from "../../kube/cache.ts";
import { Kube } from "../../kube/client.ts";
import { systemClock } from "../../kube/clock.ts";
import { LiveApi } from "../../kube/live/api.ts";
import type { Term } from "../../kube/live/election.ts";
import type { Endpoint } from "../../kube/live/endpoint.ts";
import { eventRecorder } from "../../kube/live/events.ts";
import type { Log } from "../../kube/live/log.ts";
import { managementPolicy } from "../../kube/live/policies.ts";
import type { TransportOptions } from "../../kube/live/transport.ts";
import { aborted, pause } from "../../kube/live/waiting.ts";
import { Workloads } from "../../kube/live/workloads.ts";
import { Manager } from "../../kube/manager.ts";
import { untracked } from "../../kube/topic.ts";
import { x509Pki } from "../../kubeadm/x509.ts";
import { engines } from "../../rollout/engine.ts";
import type { Pool } from "../steering/pools.ts";
import { installMissing, installWithWebhook } from "./install.ts";
import type { Metrics } from "./metrics.ts";
import { confinedTo, isInShard, type Shard } from "./shard.ts";
import type { Webhook } from "./webhook.ts";

export interface TermOptions extends Shard {
  endpoint: Endpoint;
  log: Log;
  extensions?: HookClientOptions;
  metrics?: Metrics;
  webhook?: Webhook;
  /** Stands in for port-forward to real control planes. */
  controlPlanes?: ControlPlaneAccess;
}

/** How long the passes under way get to finish when the manager is asked to stop. */
const gracePeriod = 3000;
const poolKinds: Kind[] = [kinds.MachineDeployment, kinds.MachinePool, kinds.KubeadmControlPlane];

/** Kubernetes' own alphabet for names: without vowels, no word appears by chance. */
const alphabet = "bcdfghjklmnpqrstvwxz2456789";
const random = (length: number): string => Array.from({ length }, () => alphabet[randomInt(alphabet.length)]).join("");

/** Runs the controllers for one term as leader. Every way out of the process asks the term first. */
export async function runTerm(term: Term, options: TermOptions): Promise<void> {
  const api = new LiveApi(options.endpoint, guarded(term, options, "management"));
  try {
    await Promise.race([keepInstalled(api, term, options), aborted(term.signal)]);
    if (!term.signal.aborted) await runControllers(api, term, options);
  } finally {
    api.close();
  }
}

const guarded = (term: Term, { metrics }: TermOptions, target: string): TransportOptions => ({
  beforeWrite: term.check,
  onResponse: (method, code) => metrics?.requests.inc({ target, method, code }),
});

async function runControllers(api: LiveApi, term: Term, options: TermOptions): Promise<void> {
  const { log, metrics, watchFilter } = options;
  const cache = new Cache(api, managementPolicy(options.namespace));
  const workloads = new Workloads(cache, { log, ...guarded(term, options, "workload") });
  const hooks = new HookClient(options.extensions);
  const manager = new Manager({
    cache,
    clock: systemClock,
    onPass({ name: controller }, object, error) {
      metrics?.reconciles.inc({ controller, result: error ? "error" : "success" });
      if (!error || term.signal.aborted) return;
      log.error({ controller, object: idOf(object), error: messageOf(error) }, "will try again");
      if (error instanceof TypeError) log.debug({ stack: error.stack }, "this is a fault in Rollwright");
    },
  });
  try {
    const ports = portsOf(term, { api, workloads, hooks }, options);
    for (const controller of [...allControllers(ports), extensionConfigController(hooks)]) {
      manager.add(watchFilter ? confinedTo(watchFilter, controller) : controller);
    }
    reportOutages(cache, log);
    if (metrics) metrics.fleet = { pools: () => poolsIn(cache, options), clusters: () => workloads.reachability() };
    await aborted(term.signal);
  } finally {
    if (metrics) metrics.fleet = undefined;
    await Promise.race([manager.stop(), delay(gracePeriod, undefined, { ref: false })]);
    workloads.close();
    cache.stop();
    await hooks.close();
  }
}

function portsOf(
  term: Term,
  { api, workloads, hooks }: { api: LiveApi; workloads: Workloads; hooks: HookClient },
  { log, controlPlanes }: TermOptions,
): Ports {
  const record = eventRecorder(api, (error) => log.debug({ error: messageOf(error) }, "could not record an Event"));
  const endpointOf = workloads.endpointOf.bind(workloads);
  return {
    engine: engines.rollwright,
    pki: x509Pki,
    random,
    workload: workloads.get.bind(workloads),
    controlPlanes: controlPlanes ?? controlPlaneAccess({ pki: x509Pki, endpointOf, beforeWrite: term.check }),
    hooks: {
      handlers: hooks.handlers.bind(hooks),
      async call(...call) {
        term.check();
        return hooks.call(...call);
      },
    },
    event(about, type, reason, message) {
      log[type === "Normal" ? "info" : "warn"]({ object: idOf(about), reason }, message);
      record(about, type, reason, message);
    },
  };
}

/** Resolves once the CRDs are in place, and then follows the webhook's identity for the rest of the term. */
async function keepInstalled(api: LiveApi, term: Term, { webhook, log }: TermOptions): Promise<void> {
  if (!webhook) return installMissing(api);
  const registration = (): string => JSON.stringify(webhook("convert"));
  let installed = registration();
  await installWithWebhook(api, webhook);
  void (async () => {
    while (await pause(5000, term.signal)) {
      const wanted = registration();
      try {
        if (wanted !== installed) await installWithWebhook(api, webhook);
        installed = wanted;
      } catch (error) {
        log.error({ error: messageOf(error) }, "could not register the webhook's new certificate");
      }
    }
  })();
}

/** A kind that cannot be listed starts no reconcile, so nothing else would say that it is failing. */
function reportOutages(cache: Cache, log: Log): void {
  for (const kind of [kinds.Cluster, kinds.Machine, kinds.MachineSet, ...poolKinds]) {
    const store = cache.store(kind);
    const wake = (): void => store.error && log.error({ kind: kind.kind, error: store.error.message }, "cannot watch");
    store.readiness.add({ follow() {}, wake });
    wake();
  }
}

function poolsIn(cache: Cache, { watchFilter }: Shard): Pool[] {
  const pools = poolKinds.flatMap((kind) => [...cache.store(kind).objects.values()]) as Pool[];
  if (!watchFilter) return pools;
  const kube = new Kube(cache, untracked);
  return pools.filter((pool) => isInShard(pool, { kube }, watchFilter));
}
