import { once } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import { createServer } from "node:https";
import { type AddressInfo, BlockList, isIPv6 } from "node:net";
import { messageOf } from "../api/errors.ts";
import { isObject } from "../api/json.ts";
import { defaultTimeoutSeconds, discoverySchema, hookPath, parsed, readJson } from "./transport.ts";
import { type HookName, type HookRequest, type HookResponse, hooksApiVersion } from "./wire.ts";

export interface HookCall {
  /** The ExtensionConfig's settings, under those of a ClusterClass patch. */
  settings: Record<string, string>;
  /** When the caller stops waiting, in milliseconds since the epoch. */
  deadline: number;
}

/** Returning answers Success. Throwing answers Failure, and the error's message may show in a condition. */
export type Handler<H extends HookName> = (
  request: HookRequest<H>,
  call: HookCall,
) => HookResponse<H> | Promise<HookResponse<H>>;

export interface NamedHandler<H extends HookName> {
  /** A DNS label. By default it is the hook's name in kebab case, such as `update-machine`. */
  name?: string;
  /** At most 30. The default is 10. */
  timeoutSeconds?: number;
  failurePolicy?: "Fail" | "Ignore";
  handle: Handler<H>;
}

export type Handlers = { [H in HookName]?: Handler<H> | NamedHandler<H> | NamedHandler<H>[] };

export interface ServeOptions {
  handlers: Handlers;
  /** The server's certificate and key, in PEM. */
  cert: string | Buffer;
  key: string | Buffer;
  /** Only callers whose certificate one of these signed get in. Without it, `host` must be a loopback address. */
  clientCa?: string | Buffer | (string | Buffer)[];
  /** The default is 127.0.0.1. */
  host?: string;
  /** The default is 9443, and 0 takes a free one. */
  port?: number;
}

export interface HookServer {
  port: number;
  close(): Promise<void>;
}

interface Route {
  hook: string;
  timeoutSeconds?: number;
  handle(request: never, call: HookCall): unknown;
}

const loopback = new BlockList();
loopback.addSubnet("127.0.0.0", 8);
loopback.addAddress("::1", "ipv6");

/** Serves a Runtime SDK extension over HTTPS, discovery included. It resolves once it is listening. */
export async function serveHooks(options: ServeOptions): Promise<HookServer> {
  const { cert, key, host = "127.0.0.1", port = 9443 } = options;
  // Given an empty CA, TLS would trust every public one.
  const ca = [options.clientCa ?? []].flat().filter((pem) => pem.length > 0);
  const authenticates = options.clientCa !== undefined;
  if (authenticates && ca.length === 0) throw new Error("clientCa is empty");
  if (!authenticates && host !== "localhost" && !loopback.check(host, isIPv6(host) ? "ipv6" : "ipv4")) {
    throw new Error(`Listening on "${host}" needs clientCa: without it, anyone who can connect can call the hooks`);
  }
  const routes = routesOf(options.handlers);
  const server = createServer({ cert, key, ca, requestCert: authenticates }, (request, response) => {
    respond(routes, request, response).catch(() => response.destroy());
  });
  await once(server.listen(port, host), "listening");
  return {
    port: (server.address() as AddressInfo).port,
    async close() {
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
}

const kebabCase = (name: string): string => name.replace(/(?<=.)[A-Z]/g, "-$&").toLowerCase();

function routesOf(handlers: Handlers): Map<string, Route> {
  const routes = new Map<string, Route>();
  const announced = (Object.keys(handlers) as HookName[]).flatMap((hook) => {
    const given = (handlers[hook] ?? []) as Handler<HookName> | NamedHandler<HookName> | NamedHandler<HookName>[];
    const list: NamedHandler<HookName>[] = typeof given === "function" ? [{ handle: given }] : [given].flat();
    return list.map(({ name = kebabCase(hook), handle, timeoutSeconds, failurePolicy }) => {
      routes.set(hookPath(hook, name), { hook, handle, timeoutSeconds });
      return { name, timeoutSeconds, failurePolicy, requestHook: { apiVersion: hooksApiVersion, hook } };
    });
  });
  const discovery = parsed(discoverySchema, { handlers: announced });
  return routes.set(hookPath("Discovery"), { hook: "Discovery", handle: () => discovery });
}

async function respond(routes: Map<string, Route>, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const url = new URL(request.url ?? "/", "https://extension");
  const route = routes.get(url.pathname);
  if (!route || request.method !== "POST") return void response.writeHead(route ? 405 : 404).end();
  const asked = /^([\d.]+)s$/.exec(url.searchParams.get("timeout") ?? "")?.[1];
  const deadline = Date.now() + 1000 * Math.min(Number(asked) || route.timeoutSeconds || defaultTimeoutSeconds, 30);
  let reply: object;
  try {
    const body = await readJson(request);
    if (!isObject(body)) throw new Error("the body is not an object");
    const settings = (body.settings ?? {}) as HookCall["settings"];
    reply = { ...((await route.handle(body as never, { settings, deadline })) as object), status: "Success" };
  } catch (error) {
    reply = { status: "Failure", message: messageOf(error) };
  }
  response
    .writeHead(200, { "content-type": "application/json" })
    .end(JSON.stringify({ apiVersion: hooksApiVersion, kind: `${route.hook}Response`, ...reply }));
}
