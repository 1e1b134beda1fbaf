import { StringDecoder } from "node:string_decoder";
import type { Kind, KubeObject } from "../../api/object.ts";
import { ApiError, failedWith, inScope, type WatchSink } from "../port.ts";
import type { Discovery, Resource } from "./discovery.ts";
import { collectionPath, listAll, type Query, typed } from "./list.ts";
import { parsed, type Transport } from "./transport.ts";
import { pause } from "./waiting.ts";

export interface WatchTarget {
  transport: Transport;
  discovery: Discovery;
  kind: Kind;
  scope: Query;
  sink: WatchSink<KubeObject>;
  /** About how long each request lasts. A server that has not ended it soon after that is taken for gone. */
  seconds: number;
}

type WatchEvent =
  | { type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK"; object: KubeObject }
  | { type: "ERROR"; object: { code: number; message: string } };

/** Where the sink's view stands. */
interface Position {
  resource: Resource;
  resourceVersion: string;
}

const backoff = (failures: number): number => Math.min(100 * 2 ** failures, 5000) * (0.75 + Math.random() / 2);

/** Lists, then watches, and resumes or lists again after whatever happens, until the signal aborts. */
export async function keepWatching(target: WatchTarget, signal: AbortSignal): Promise<void> {
  const { transport, discovery, kind, scope, sink } = target;
  let position: Position | undefined;
  let failures = 0;
  while (!signal.aborted && !transport.closed.aborted) {
    let openedAt: number | undefined;
    try {
      const resource = await discovery.resolve(kind);
      if (resource.apiVersion !== position?.resource.apiVersion || resource.contract !== position.resource.contract) {
        const { objects, resourceVersion } = await listAll(transport, resource, scope);
        if (signal.aborted) return;
        sink.replace(objects, resourceVersion, resource.contract);
        sink.health();
        position = { resource, resourceVersion };
      }
      await follow(target, position, signal, () => {
        openedAt = Date.now();
      });
    } catch (error) {
      if (signal.aborted || transport.closed.aborted) return;
      if (failedWith(error, 404)) discovery.forget(kind);
      // Streams expire and break routinely. It is an outage only if the next attempt fails too.
      const routine = failedWith(error, 410) || (openedAt !== undefined && !wentSilent(error));
      const outage = !routine || failures > 2;
      if (outage) sink.health(error as Error);
      // A resumed watch replays its backlog slowly enough for someone to act on the old state. A list is whole at once.
      if (outage || error instanceof ApiError) position = undefined;
    }
    if (openedAt !== undefined && Date.now() - openedAt > 1000) failures = 0;
    else await pause(backoff(failures++), signal);
  }
}

const wentSilent = (error: unknown): boolean => (error as { code?: unknown }).code === "UND_ERR_BODY_TIMEOUT";

/** Delivers one request's events, and moves the position along. */
async function follow(target: WatchTarget, position: Position, signal: AbortSignal, opened: () => void): Promise<void> {
  const { transport, scope, sink } = target;
  const seconds = Math.ceil(target.seconds * (0.75 + Math.random() / 4));
  const path = collectionPath(position.resource, scope, {
    watch: "true",
    allowWatchBookmarks: "true",
    resourceVersion: position.resourceVersion,
    timeoutSeconds: String(seconds),
  });
  const chunks = await transport.stream(path, seconds * 1250, signal);
  opened();
  const split = eventSplitter();
  for await (const chunk of chunks) {
    for (const text of split(chunk)) {
      if (signal.aborted) return;
      const event = parsed(text) as WatchEvent;
      if (event.type === "ERROR") throw new ApiError(event.object.code, event.object.message);
      if (event.type !== "BOOKMARK") {
        const object = typed(event.object, position.resource);
        // Cluster API's in-memory test server sends events from outside the scope too.
        if (event.type === "DELETED" || !inScope(object, scope)) sink.remove(object);
        else sink.put(object);
      }
      position.resourceVersion = event.object.metadata.resourceVersion ?? position.resourceVersion;
    }
  }
}

/**
 * Cuts a stream into events. kube-apiserver writes one a line. Cluster API's in-memory test server
 * indents them and puts nothing between, so each of those ends at the first brace that starts a line.
 */
export function eventSplitter(): (chunk: Buffer) => string[] {
  const decoder = new StringDecoder();
  let rest = "";
  return (chunk) => {
    const events: string[] = [];
    rest += decoder.write(chunk);
    for (;;) {
      rest = rest.trimStart();
      const ending = rest[1] === "\n" ? "\n}" : "\n";
      const at = rest.indexOf(ending);
      if (at < 0) return events;
      events.push(rest.slice(0, at + ending.length));
      rest = rest.slice(at + ending.length);
    }
  };
}
