import { groupOf, idOf, type Kind, type KubeObject } from "../../api/object.ts";
import {
  type Api,
  ApiError,
  type DeleteOptions,
  type EvictionAnswer,
  type EvictOptions,
  failedWith,
  type WatchSink,
} from "../port.ts";
import { Discovery, pathOf, type Resource } from "./discovery.ts";
import type { Endpoint } from "./endpoint.ts";
import { listAll, type Query, typed } from "./list.ts";
import { NoSuchPath, type Request, Transport, type TransportOptions } from "./transport.ts";
import { keepWatching } from "./watch.ts";

export interface LiveOptions extends TransportOptions {
  /** About how long a watch request lasts, which bounds how long a dead connection goes unnoticed. */
  watchSeconds?: number;
}

/** The `Api` port on a real API server. Close it when done. */
export class LiveApi implements Api {
  /** For paths that the port has no word for. */
  readonly transport: Transport;
  readonly #discovery: Discovery;
  readonly #watchSeconds: number;

  constructor(endpoint: Endpoint, options: LiveOptions = {}) {
    this.transport = new Transport(endpoint, options);
    this.#discovery = new Discovery(this.transport);
    this.#watchSeconds = options.watchSeconds ?? 60;
  }

  close(): void {
    this.transport.close();
  }

  get congested(): boolean {
    return this.transport.congested;
  }

  /** Where a kind is served and which contract it implements. Fails with a 404 if it is not served. */
  resolve(kind: Kind): Promise<Resource> {
    return this.#discovery.resolve(kind);
  }

  async get<T extends KubeObject>(kind: Kind<T>, namespace: string | undefined, name: string): Promise<T | undefined> {
    const resource = await this.resolve(kind);
    if (name === "" || (resource.namespaced && !namespace)) return undefined;
    const object = await this.transport.request<T>({ path: pathOf(resource, namespace, name) }).catch(unlessMissing);
    return object && typed(object, resource);
  }

  async list<T extends KubeObject>(kind: Kind<T>, scope: Query = {}): Promise<T[]> {
    return (await listAll(this.transport, await this.resolve(kind), scope)).objects as T[];
  }

  watch<T extends KubeObject>(kind: Kind<T>, scope: Query, sink: WatchSink<T>): () => void {
    const stop = new AbortController();
    const source = { transport: this.transport, discovery: this.#discovery, seconds: this.#watchSeconds };
    void keepWatching({ ...source, kind, scope, sink }, stop.signal);
    return () => stop.abort();
  }

  async create<T extends KubeObject>(object: T): Promise<T> {
    const resource = await this.#resourceOf(object);
    const path = pathOf(resource, object.metadata.namespace);
    return typed(await this.transport.request<T>({ method: "POST", path, body: object }), resource);
  }

  patch<T extends KubeObject>(object: T, patch: object, subresource?: "status"): Promise<T> {
    const request = { method: "PATCH", contentType: "application/merge-patch+json", body: patch } as const;
    return this.#write(object, subresource ? `/${subresource}` : "", request).catch(asConflict);
  }

  apply<T extends KubeObject>(object: T, manager: string, { dryRun = false } = {}): Promise<T> {
    const query = `?fieldManager=${encodeURIComponent(manager)}&force=true${dryRun ? "&dryRun=All" : ""}`;
    const body = { ...object, metadata: { ...object.metadata, managedFields: undefined } };
    const request = { method: "PATCH", contentType: "application/apply-patch+yaml", body } as const;
    return this.#write(object, query, request).catch(asConflict);
  }

  async delete<T extends KubeObject>(object: T, options: DeleteOptions = {}): Promise<T | undefined> {
    const { uid, resourceVersion } = object.metadata;
    const body = {
      preconditions: options.ifUnchanged ? { uid, resourceVersion } : { uid },
      gracePeriodSeconds: options.gracePeriodSeconds,
      propagationPolicy: "Background",
    };
    // For an object that went at once, the answer is a Status, the object as it last was, or nothing.
    const answer = await this.#write(object, "", { method: "DELETE", body }).catch(unlessMissing);
    const { deletionTimestamp, finalizers, deletionGracePeriodSeconds } = answer?.metadata ?? {};
    return deletionTimestamp && (finalizers?.length || deletionGracePeriodSeconds) ? answer : undefined;
  }

  async evict(pod: KubeObject, { dryRun, gracePeriodSeconds }: EvictOptions = {}): Promise<EvictionAnswer> {
    const { namespace, name, uid } = pod.metadata;
    const deleteOptions = { preconditions: { uid }, gracePeriodSeconds, dryRun: dryRun ? ["All"] : undefined };
    const body = { apiVersion: "policy/v1", kind: "Eviction", metadata: { namespace, name }, deleteOptions };
    try {
      await this.#write(pod, `/eviction${dryRun ? "?dryRun=All" : ""}`, { method: "POST", body, impatient: true });
      return { code: 201, message: "" };
    } catch (error) {
      if (error instanceof ApiError && !(error instanceof NoSuchPath))
        return { code: error.code, message: error.message };
      throw error;
    }
  }

  async #write<T extends KubeObject>(object: T, suffix: string, request: Omit<Request, "path">): Promise<T> {
    const resource = await this.#resourceOf(object);
    const path = pathOf(resource, object.metadata.namespace, object.metadata.name) + suffix;
    const answer = await this.transport.request<T>({ ...request, path });
    return answer && typed(answer, resource);
  }

  async #resourceOf(object: KubeObject): Promise<Resource> {
    const { apiVersion, kind, metadata } = object;
    const resource = await this.resolve({ group: groupOf(apiVersion), kind, apiVersion });
    if (resource.namespaced && !metadata.namespace) throw new ApiError(400, `${idOf(object)} has no namespace`);
    return resource;
  }
}

function unlessMissing(error: unknown): undefined {
  if (!failedWith(error, 404) || error instanceof NoSuchPath) throw error;
}

/** The server reports a UID that no longer matches as an attempt to change it. */
function asConflict(error: unknown): never {
  const replaced = error instanceof ApiError && error.code === 422 && /metadata\.uid: .*immutable/.test(error.message);
  throw replaced ? new ApiError(409, error.message) : error;
}
