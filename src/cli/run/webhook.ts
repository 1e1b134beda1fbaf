import { timingSafeEqual } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { createServer } from "node:https";
import { json } from "node:stream/consumers";
import type { WebhookClientConfig } from "../../api/crds.ts";
import { messageOf } from "../../api/errors.ts";
import type { LiveApi } from "../../kube/live/api.ts";
import type { Log } from "../../kube/live/log.ts";
import { pause } from "../../kube/live/waiting.ts";
import { toBase64 } from "../../kubeadm/encoding.ts";
import { type Address, listen } from "./listen.ts";
import { type AdmissionRequest, admit, type ConversionRequest, convert } from "./reviews.ts";
import { ensureIdentity } from "./webhook-identity.ts";

export interface WebhookOptions {
  address: Address;
  /** Holds the shared Secret and the Service. */
  namespace: string;
  /** How the API server reaches this listener. */
  via: { service: string } | { url: string };
}

/** What to tell the API server. It changes if the shared Secret is replaced. */
export type Webhook = (route: "convert" | "validate") => WebhookClientConfig;

interface Review {
  apiVersion: string;
  kind: string;
  request: AdmissionRequest & ConversionRequest & { uid: string };
}

const renewalInterval = 30_000;

/** Serves conversion and validation, and keeps its certificate fresh, until the signal aborts. */
export async function serveWebhook(
  api: LiveApi,
  { address, namespace, via }: WebhookOptions,
  log: Log,
  signal: AbortSignal,
): Promise<Webhook> {
  const host = "url" in via ? new URL(via.url).hostname.replace(/^\[|\]$/g, "") : `${via.service}.${namespace}.svc`;
  let identity = await ensureIdentity(api, namespace, host, Date.now());
  const tls = () => ({ cert: identity["tls.crt"], key: identity["tls.key"] });

  const respond = async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
    const [, token = "", route] = /\/(\w+)\/(convert|validate)(\?|$)/.exec(request.url ?? "") ?? [];
    const [given, expected] = [Buffer.from(token), Buffer.from(identity.token)];
    if (given.length !== expected.length || !timingSafeEqual(given, expected))
      return void response.writeHead(403).end();
    const { apiVersion, kind, request: review } = (await json(request)) as Review;
    const answer = await (route === "convert" ? convert : admit)(review, api);
    const body = JSON.stringify({ apiVersion, kind, response: { uid: review.uid, ...answer } });
    response.writeHead(200, { "content-type": "application/json" }).end(body);
  };
  const server = createServer(tls(), (request, response) => {
    respond(request, response).catch((error) => {
      log.error({ error: error instanceof SyntaxError ? "it is not JSON" : messageOf(error) }, "a review failed");
      response.writeHead(500).end();
    });
  });
  // Longer than the API server's own, so that it never sends a review down a connection that we are closing.
  server.keepAliveTimeout = 120_000;
  await listen(server, address, signal);

  void (async () => {
    while (await pause(renewalInterval, signal)) {
      try {
        identity = await ensureIdentity(api, namespace, host, Date.now());
        server.setSecureContext(tls());
      } catch (error) {
        log.warn({ error: messageOf(error) }, "could not check the webhook's certificate");
      }
    }
  })();

  return (route) => {
    const [path, caBundle] = [`/${identity.token}/${route}`, toBase64(identity["ca.crt"])];
    if ("url" in via) return { caBundle, url: via.url.replace(/\/$/, "") + path };
    return { caBundle, service: { namespace, name: via.service, port: 443, path } };
  };
}
