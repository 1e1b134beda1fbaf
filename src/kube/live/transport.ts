import { setMaxListeners } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { createSecureContext } from "node:tls";
import { type Dispatcher, Pool, ProxyAgent } from "undici";
import { messageOf } from "../../api/errors.ts";
import { ApiError } from "../port.ts";
import type { Credentials, Endpoint } from "./endpoint.ts";
import { proxyFor } from "./proxy.ts";

export interface TransportOptions {
  /** How many requests may be under way at once, watches aside. */
  concurrency?: number;
  /** How long the server may stay silent during a request, in milliseconds. */
  timeout?: number;
  /** Called just before each write leaves. It stops the write by throwing. */
  beforeWrite?(): void;
  /** Called for each attempt, with code 0 when there was no answer. */
  onResponse?(method: string, code: number): void;
}

export interface Request {
  method?: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  body?: unknown;
  contentType?: string;
  accept?: string;
  /** Gives a 429 to the caller at once, instead of waiting as Retry-After says. */
  impatient?: boolean;
}

interface Session {
  credentials: Credentials;
  dispatcher: Dispatcher;
}

const credentialLifetime = 60_000;
const longQueue = 100;
const congestionMemory = 2000;
const mostAttempts = 10;
const longestRetryAfter = 30;

/** HTTP to one API server: connections, rotating credentials, timeouts and Retry-After. */
export class Transport {
  readonly endpoint: Endpoint;
  readonly #options: TransportOptions;
  readonly #origin: string;
  readonly #prefix: string;
  readonly #closing = new AbortController();
  readonly #waiting: (() => void)[] = [];
  #free: number;
  #lastQueued = 0;
  #current: Session | undefined;
  #session: Promise<Session> | undefined;
  #sessionExpires = 0;

  constructor(endpoint: Endpoint, options: TransportOptions = {}) {
    const { origin, pathname } = new URL(endpoint.server);
    this.endpoint = endpoint;
    this.#options = options;
    this.#origin = origin;
    this.#prefix = pathname.replace(/\/$/, "");
    this.#free = options.concurrency ?? 16;
    // A server that is starting tells every watch to retry, and Node.js would warn of a leak at the eleventh wait.
    setMaxListeners(0, this.closed);
  }

  /** The answer's JSON, or undefined if it has none. Any status but 2xx is an ApiError. */
  async request<T>(request: Request): Promise<T> {
    // The queue is ours and not the pool's, so that `beforeWrite` is asked after the wait and not before it.
    if (this.#free > 0) this.#free--;
    else await this.#turn();
    try {
      const { body, headers } = await this.#send(request);
      const text = await body.text();
      return (String(headers["content-type"]).includes("json") ? parsed(text) : undefined) as T;
    } finally {
      const next = this.#waiting.shift();
      if (next) next();
      else this.#free++;
    }
  }

  async #turn(): Promise<void> {
    const since = Date.now();
    await new Promise<void>((resolve) => this.#waiting.push(resolve));
    if (Date.now() - since > longQueue) this.#lastQueued = Date.now();
  }

  /** Whether requests have lately had to wait for their turn. */
  get congested(): boolean {
    return Date.now() - this.#lastQueued < congestionMemory;
  }

  /** A long answer, which fails if the server is silent for `silence` milliseconds. */
  async stream(path: string, silence: number, signal: AbortSignal): Promise<AsyncIterable<Buffer>> {
    return (await this.#send({ path }, { bodyTimeout: silence, signal })).body;
  }

  /** Makes the next request read the credentials again. */
  refreshCredentials(): void {
    this.#sessionExpires = 0;
  }

  get closed(): AbortSignal {
    return this.#closing.signal;
  }

  /** Fails every request under way, and all later ones. */
  close(): void {
    this.#closing.abort(new Error(`the connection to ${this.#origin} is closed`));
    void this.#current?.dispatcher.destroy().catch(() => {});
  }

  async #send(request: Request, overrides?: Partial<Dispatcher.RequestOptions>): Promise<Dispatcher.ResponseData> {
    const { method = "GET", path, contentType = "application/json", accept = "application/json" } = request;
    const { beforeWrite, onResponse } = this.#options;
    const body = request.body === undefined ? undefined : JSON.stringify(request.body);
    for (let attempt = 1; ; attempt++) {
      const session = this.#freshSession();
      const { credentials, dispatcher } = await session;
      this.closed.throwIfAborted();
      if (method !== "GET") beforeWrite?.();
      const headers = { ...credentials.headers, accept, "content-type": contentType, "user-agent": "rollwright" };
      const response = await dispatcher
        .request({ origin: this.#origin, path: this.#prefix + path, method, headers, body, ...overrides })
        .catch((cause) => {
          onResponse?.(method, 0);
          throw new Error(`no answer from ${this.#origin}: ${messageOf(cause) || cause.code}`, { cause });
        });
      const code = response.statusCode;
      onResponse?.(method, code);
      if (code >= 200 && code < 300) return response;
      const failure = failureOf(code, await response.body.text(), `${method} ${path.split("?")[0]}`);
      if (code === 401 && attempt === 1) {
        if (this.#session === session) this.#renew(true);
        continue;
      }
      // A write that met a server error may have happened, and only its caller can find that out.
      const repeatable = code === 429 ? !request.impatient : code >= 500 && method === "GET";
      const seconds = Number(response.headers["retry-after"]);
      if (!repeatable || !(seconds >= 0) || attempt === mostAttempts) throw failure;
      await delay(Math.min(seconds, longestRetryAfter) * 1000, undefined, { signal: this.closed });
    }
  }

  #freshSession(): Promise<Session> {
    return this.#session && Date.now() < this.#sessionExpires ? this.#session : this.#renew(false);
  }

  #renew(rejected: boolean): Promise<Session> {
    this.#sessionExpires = Date.now() + credentialLifetime;
    this.#session = this.endpoint.credentials(rejected).then((credentials) => {
      this.closed.throwIfAborted();
      const old = this.#current;
      const sameTls = (["ca", "cert", "key"] as const).every((part) => old?.credentials[part] === credentials[part]);
      if (!sameTls) void old?.dispatcher.close().catch(() => {});
      this.#current = { credentials, dispatcher: old && sameTls ? old.dispatcher : this.#connect(credentials) };
      return this.#current;
    });
    this.#session.catch(() => {
      this.#sessionExpires = Date.now() + 1000;
    });
    return this.#session;
  }

  #connect({ ca, cert, key }: Credentials): Dispatcher {
    const { serverName: servername, insecure } = this.endpoint;
    const { timeout = 30_000 } = this.#options;
    // Left to itself, each connection would parse the keys again, which costs more than its handshake.
    const secureContext = createSecureContext({ ca, cert, key });
    const tls = { secureContext, servername, rejectUnauthorized: !insecure, timeout: Math.min(timeout, 10_000) };
    const limits = { headersTimeout: timeout, bodyTimeout: timeout, keepAliveTimeout: 30_000 };
    const uri = proxyFor(this.endpoint);
    return uri
      ? new ProxyAgent({ uri, requestTls: tls, ...limits })
      : new Pool(this.#origin, { connect: tls, ...limits });
  }
}

/** JSON.parse quotes the text around a fault, and the text may be a Secret. */
export function parsed(text: string): unknown {
  try {
    return text === "" ? undefined : JSON.parse(text);
  } catch {
    throw new Error("the API server's answer is not JSON");
  }
}

/** A refused object or file is quoted whole in the refusal. Short values stay, since they explain it. */
const longValue = /((?:Invalid|Duplicate|Unsupported) value: )(?:"(?:[^"\\]|\\.){80,}"|[[{].*[\]}])/gs;

/** A 404 that says nothing of the object: its API version is no longer served, or a proxy has lost its backend. */
export class NoSuchPath extends ApiError {}

function failureOf(code: number, text: string, what: string): ApiError {
  let message = `${what} was answered with HTTP ${code}`;
  let aboutObject = false;
  try {
    const status = JSON.parse(text);
    // Cluster API's in-memory test server wraps its Status.
    aboutObject = Boolean((status.ErrStatus ?? status).details?.name);
    if (typeof status.message === "string") message = status.message;
    // An eviction's refusal names the budget only here.
    if (code === 429) for (const cause of status.details?.causes ?? []) message += ` ${cause.message}`;
  } catch {
    // Proxies answer with pages of their own, and the code says enough.
  }
  const Failure = code === 404 && !aboutObject ? NoSuchPath : ApiError;
  return new Failure(code, message.replace(longValue, "$1(not shown)").slice(0, 2000));
}
