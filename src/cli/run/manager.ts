import { createServer } from "node:http";
import { messageOf } from "../../api/errors.ts";
import { LiveApi } from "../../kube/live/api.ts";
import { firstOf, leadWhile } from "../../kube/live/election.ts";
import { pause } from "../../kube/live/waiting.ts";
import { watchStandby } from "../takeover/standby.ts";
import { type Address, listen } from "./listen.ts";
import { watchNamesakes, watchUpstream } from "./rivals.ts";
import { leaseNameOf } from "./shard.ts";
import { runTerm, type TermOptions } from "./term.ts";
import type { WebhookOptions } from "./webhook.ts";

export interface ManagerSettings extends Omit<TermOptions, "metrics" | "webhook"> {
  /** Holds the Lease. */
  systemNamespace: string;
  /** Whether to stand by while the same Lease is held in another namespace. */
  yields?: boolean;
  leaseSeconds?: number;
  health?: Address;
  metrics?: Address;
  webhook?: WebhookOptions;
}

/** Runs one replica of the manager until the signal aborts. */
export async function runManager(settings: ManagerSettings, signal: AbortSignal): Promise<void> {
  const { endpoint, log, systemNamespace: namespace, leaseSeconds } = settings;
  // For what every replica does. It outlasts the signal, since a leader's last writes still need the webhook.
  const [api, ended] = [new LiveApi(endpoint), new AbortController()];
  try {
    let ready = false;
    if (settings.health) await serveProbes(settings.health, () => ready && !signal.aborted, ended.signal);
    const metrics = settings.metrics && new (await import("./metrics.ts")).Metrics();
    if (settings.metrics) await metrics?.serve(settings.metrics, api, ended.signal);
    const webhook =
      settings.webhook && (await (await import("./webhook.ts")).serveWebhook(api, settings.webhook, log, ended.signal));
    const name = leaseNameOf(settings);
    const namesakes = settings.yields ? [watchNamesakes(api, name, namespace)] : [];
    const objection = await firstOf([watchUpstream(api), watchStandby(api), ...namesakes]);
    ready = true;
    await leadWhile({ endpoint, namespace, name, leaseSeconds, objection, log, signal }, async (term) => {
      try {
        await runTerm(term, { ...settings, metrics, webhook });
      } catch (error) {
        log.error({ error: messageOf(error) }, "could not start the controllers");
        await pause(5000, term.signal);
      }
    });
  } finally {
    ended.abort();
    api.close();
  }
}

function serveProbes(address: Address, isReady: () => boolean, signal: AbortSignal): Promise<void> {
  const server = createServer(({ url }, response) => {
    const code = url === "/healthz" ? 200 : url !== "/readyz" ? 404 : isReady() ? 200 : 503;
    response.writeHead(code).end(code === 200 ? "ok\n" : undefined);
  });
  return listen(server, address, signal);
}
