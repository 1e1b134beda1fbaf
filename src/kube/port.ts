import type { Kind, KubeObject } from "../api/object.ts";

/** Which version of the provider contract a kind implements. */
export type Contract = "v1beta1" | "v1beta2";

export interface Scope {
  /** Ignored for a cluster-scoped kind. */
  namespace?: string;
  /** Only objects that carry this label, with any value. */
  hasLabel?: string;
  /** With `hasLabel`, only this value of it. */
  labelValue?: string;
  /** Only the pods bound to this Node. For lists, not watches. */
  nodeName?: string;
}

export function inScope({ metadata, spec }: KubeObject, scope: Scope): boolean {
  const { namespace, hasLabel, labelValue, nodeName } = scope;
  if (nodeName && (spec as { nodeName?: string } | undefined)?.nodeName !== nodeName) return false;
  if (namespace && metadata.namespace && metadata.namespace !== namespace) return false;
  if (!hasLabel) return true;
  const value = metadata.labels?.[hasLabel];
  return value !== undefined && value === (labelValue ?? value);
}

export interface WatchSink<T extends KubeObject> {
  /** The whole, consistent state: first of all, and again whenever the watch could not be resumed. */
  replace(objects: readonly T[], resourceVersion: string, contract: Contract): void;
  put(object: T): void;
  remove(object: T): void;
  /** With an error, the watch is down and is being retried. Without one, it is up again. */
  health(error?: Error): void;
}

export interface EvictionAnswer {
  /** 201 when the pod is leaving; otherwise the refusal's HTTP status. */
  code: number;
  message: string;
}

/** One Kubernetes API, with no cache. test/kube/contract.test.ts holds both implementations to the same behaviour. */
export interface Api {
  /** Whether requests have lately had to queue. */
  readonly congested?: boolean;
  /** A consistent read. */
  get<T extends KubeObject>(kind: Kind<T>, namespace: string | undefined, name: string): Promise<T | undefined>;
  list<T extends KubeObject>(kind: Kind<T>, scope?: Scope): Promise<T[]>;
  /** Runs until the returned function is called. */
  watch<T extends KubeObject>(kind: Kind<T>, scope: Scope, sink: WatchSink<T>): () => void;
  create<T extends KubeObject>(object: T): Promise<T>;
  /** A JSON merge patch. A `metadata.resourceVersion` in it is a precondition. */
  patch<T extends KubeObject>(object: T, patch: object, subresource?: "status"): Promise<T>;
  /** Server-side apply, forcing ownership. A `metadata.uid` or `resourceVersion` in it is a precondition. */
  apply<T extends KubeObject>(object: T, manager: string, options?: { dryRun?: boolean }): Promise<T>;
  /** Deletes the object with this UID. Gives the object while it lingers, and undefined once it is gone. */
  delete<T extends KubeObject>(object: T, options?: DeleteOptions): Promise<T | undefined>;
  /** Asks the Eviction API for the pod with this UID. A refusal is an answer, not an error. */
  evict(pod: KubeObject, options?: EvictOptions): Promise<EvictionAnswer>;
}

export interface DeleteOptions {
  /** Fail with a conflict if the object has changed since it was read. */
  ifUnchanged?: boolean;
  gracePeriodSeconds?: number;
}

export interface EvictOptions {
  dryRun?: boolean;
  gracePeriodSeconds?: number;
}

/** The server answered with a failure. Any other error from a write leaves its effect unknown. */
export class ApiError extends Error {
  override name = "ApiError";
  readonly code: number;

  constructor(code: number, message: string) {
    super(message);
    this.code = code;
  }
}

export const failedWith = (error: unknown, ...codes: number[]): boolean =>
  error instanceof ApiError && codes.includes(error.code);
