import { readFile } from "node:fs/promises";
import { Agent, request as send } from "undici";
import type { z } from "zod";
import { isTrue } from "../api/conditions.ts";
import { messageOf } from "../api/errors.ts";
import { kinds } from "../api/kinds.ts";
import { k8s, type Namespace } from "../api/kubernetes.ts";
import { byName } from "../api/object.ts";
import { matchesSelector } from "../api/selector.ts";
import type { ExtensionConfig } from "../api/types.ts";
import type { Kube } from "../kube/client.ts";
import { everything } from "../kube/indexes.ts";
import type { Hooks } from "./port.ts";
import { clientCertificateAnnotation, readNamedSecret } from "./secrets.ts";
import {
  type DiscoveredHandler,
  defaultTimeoutSeconds,
  discoverySchema,
  hookPath,
  outcomeSchema,
  parsed,
  readJson,
  replySchemas,
} from "./transport.ts";
import { type HookName, type HookRequest, type HookResponse, hooksApiVersion } from "./wire.ts";

export interface HookClientOptions {
  /** The client certificate for extensions whose ExtensionConfig names none. It is read again as it rotates. */
  certFile?: string;
  keyFile?: string;
}

/** The extension itself answered Failure, which no failure policy hides. */
class Refusal extends Error {}

/** Silence from these would read as "replace the machines" or "the update is finished". */
const neverIgnored: HookName[] = ["CanUpdateMachine", "CanUpdateMachineSet", "UpdateMachine", "GeneratePatches"];

/** How long connections, and the certificates behind them, are reused. */
const agentLifetime = 60_000;
const maxMessageLength = 2000;

export const extensionIn = (handler: string): string => handler.slice(handler.indexOf(".") + 1);

const labelsOf = (namespace: Namespace | undefined) => namespace && (namespace.metadata.labels ?? {});

/** Calls extensions over HTTPS. It only reads from the cluster, so a read-only `plan` can use it too. */
export class HookClient implements Hooks {
  readonly #options: HookClientOptions;
  readonly #agents = new Map<string, { agent: Promise<Agent>; until: number }>();

  constructor(options: HookClientOptions = {}) {
    this.#options = options;
  }

  handlers(kube: Kube, hook: HookName, namespace: string, like?: string): string[] {
    const configs = kube
      .list(kinds.ExtensionConfig, everything, "")
      .filter((one) => (!like || one.metadata.name === extensionIn(like)) && serves(kube, one, namespace));
    return configs.sort(byName).flatMap((config) => {
      const handlers = config.status?.handlers ?? [];
      if (handlers.length === 0 && !isTrue(config, "Discovered")) {
        throw new Error(`ExtensionConfig ${config.metadata.name} is not discovered yet: see its Discovered condition`);
      }
      return handlers.filter((handler) => handler.requestHook.hook === hook).map((handler) => handler.name);
    });
  }

  async call<H extends HookName>(
    kube: Kube,
    hook: H,
    name: string,
    request: HookRequest<H>,
    settings?: Record<string, string>,
  ): Promise<HookResponse<H>> {
    const config = kube.get(kinds.ExtensionConfig, undefined, extensionIn(name));
    const handler = config?.status?.handlers?.find((one) => one.name === name && one.requestHook.hook === hook);
    if (!config || !handler) throw new Error(`No discovered extension has a ${hook} handler named ${name}`);
    const body = { ...request, kind: `${hook}Request`, settings: { ...config.spec.settings, ...settings } };
    const path = hookPath(hook, name.split(".")[0]);
    try {
      const seconds = handler.timeoutSeconds || defaultTimeoutSeconds;
      return (await this.#post(kube, config, path, body, seconds, replySchemas[hook])) as HookResponse<H>;
    } catch (error) {
      const ignored = handler.failurePolicy === "Ignore" && !(error instanceof Refusal) && !neverIgnored.includes(hook);
      if (ignored) return {} as HookResponse<H>;
      throw new Error(`${hook} handler ${name} failed: ${messageOf(error)}`);
    }
  }

  /** Asks an extension which handlers it has. */
  async discover(kube: Kube, config: ExtensionConfig): Promise<DiscoveredHandler[]> {
    const body = { kind: "DiscoveryRequest" };
    const reply = await this.#post(kube, config, hookPath("Discovery"), body, defaultTimeoutSeconds, discoverySchema);
    return reply.handlers ?? [];
  }

  /** Ends every connection, and fails the calls under way. */
  async close(): Promise<void> {
    const agents = [...this.#agents.values()];
    this.#agents.clear();
    await Promise.allSettled(agents.map(async ({ agent }) => (await agent).destroy()));
  }

  async #post<T>(
    kube: Kube,
    config: ExtensionConfig,
    path: string,
    body: object,
    seconds: number,
    schema: z.ZodType<T>,
  ) {
    const url = `${baseUrlOf(config)}${path}?timeout=${seconds}s`;
    const signal = AbortSignal.timeout(seconds * 1000);
    try {
      const response = await send(url, {
        method: "POST",
        headers: { "content-type": "application/json" },
        body: JSON.stringify({ ...body, apiVersion: hooksApiVersion }),
        dispatcher: await this.#agentFor(kube, config),
        signal,
      });
      if (response.statusCode !== 200) {
        await response.body.dump();
        throw new Error(`it answered with HTTP status ${response.statusCode}`);
      }
      const reply = await readJson(response.body);
      const outcome = parsed(outcomeSchema, reply);
      const message = outcome.message?.slice(0, maxMessageLength);
      if (outcome.status === "Failure") throw new Refusal(message || "it gave no reason");
      return { ...parsed(schema, reply), message };
    } catch (error) {
      if (error instanceof Refusal) throw error;
      // The cause may be a certificate that has been rotated since it was read.
      this.#retire(agentKey(config));
      throw signal.aborted ? new Error(`it did not answer within ${seconds} s`) : error;
    }
  }

  #agentFor(kube: Kube, config: ExtensionConfig): Promise<Agent> {
    for (const [key, { until }] of this.#agents) if (until < Date.now()) this.#retire(key);
    const key = agentKey(config);
    const entry = this.#agents.get(key) ?? { agent: this.#connect(kube, config), until: Date.now() + agentLifetime };
    this.#agents.set(key, entry);
    return entry.agent;
  }

  #retire(key: string): void {
    this.#agents
      .get(key)
      ?.agent.then((agent) => agent.close())
      .catch(() => {});
    this.#agents.delete(key);
  }

  async #connect(kube: Kube, config: ExtensionConfig): Promise<Agent> {
    const { certFile, keyFile } = this.#options;
    const { caBundle } = config.spec.clientConfig;
    const [cert, key] =
      (await readNamedSecret(kube.api, config, clientCertificateAnnotation, ["tls.crt", "tls.key"])) ??
      (certFile && keyFile ? await Promise.all([readFile(certFile), readFile(keyFile)]) : []);
    return new Agent({ connect: { ca: caBundle ? Buffer.from(caBundle, "base64") : undefined, cert, key } });
  }
}

const agentKey = ({ metadata, spec }: ExtensionConfig): string =>
  JSON.stringify([metadata.name, metadata.annotations?.[clientCertificateAnnotation], spec.clientConfig.caBundle]);

function serves(kube: Kube, { spec: { namespaceSelector } }: ExtensionConfig, namespace: string): boolean {
  if (!namespaceSelector?.matchExpressions?.length && !Object.keys(namespaceSelector?.matchLabels ?? {}).length) {
    return true;
  }
  const labels = kube.select(k8s.Namespace, undefined, namespace, labelsOf);
  if (!labels) throw new Error(`Namespace ${namespace} was not found, so it is unknown which extensions serve it`);
  return matchesSelector(namespaceSelector, labels);
}

function baseUrlOf({ spec: { clientConfig } }: ExtensionConfig): string {
  const { url = "", service } = clientConfig;
  const base = service ? `https://${service.name}.${service.namespace}.svc:${service.port ?? 443}` : url;
  const address = URL.canParse(base) ? new URL(base) : undefined;
  if (address?.protocol !== "https:") throw new Error("spec.clientConfig needs a service or an https URL");
  if (service?.path) address.pathname = service.path;
  return `${address.origin}${address.pathname.replace(/\/$/, "")}`;
}
