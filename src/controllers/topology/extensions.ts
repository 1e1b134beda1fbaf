/** Calls to a class's extensions and to lifecycle hooks. */
import { messageOf } from "../../api/errors.ts";
import type { Cluster } from "../../api/types.ts";
import type { HookName, HookRequest, HookResponse } from "../../hooks/wire.ts";
import { NotReady } from "../../kube/topic.ts";
import { Fault } from "../../topology/fault.ts";
import { withoutRecords } from "../../topology/parts.ts";
import type { Context } from "./context.ts";

/** An extension's answers can change with no event in the API, so they are asked for again this often. */
export const answerLifetime = 10 * 60_000;

/** A plan waits this long for a hook that keeps blocking. */
const patience = 60 * 60_000;

function unavailable(what: string, error: unknown): unknown {
  return error instanceof NotReady ? error : new Fault("ExtensionUnavailable", `${what}: ${messageOf(error)}`);
}

/** A pass over a Cluster or a class, in that object's namespace. */
type Caller = Pick<Context, "ports" | "pass" | "namespace">;

/** A class may name any handler, but gets only those whose extensions serve the namespace. */
export async function ask<H extends HookName>(
  caller: Caller,
  hook: H,
  handler: string,
  request: HookRequest<H>,
  settings?: Record<string, string>,
): Promise<HookResponse<H>> {
  const { ports, pass, namespace } = caller;
  const serving = handlersOf(caller, hook, handler);
  try {
    if (!serving.includes(handler)) throw new Error(`no known extension has this handler for namespace ${namespace}`);
    return await ports.hooks.call(pass.kube, hook, handler, request, settings);
  } catch (error) {
    throw unavailable(`${hook} of ${handler}`, error);
  }
}

export function handlersOf({ ports, pass, namespace }: Caller, hook: HookName, like?: string): string[] {
  try {
    return ports.hooks.handlers(pass.kube, hook, namespace, like);
  } catch (error) {
    throw unavailable(hook, error);
  }
}

/** The Cluster as a request carries it. */
export function clusterForHook({ apiVersion, kind, metadata, spec }: Cluster): Cluster {
  const annotations = withoutRecords(metadata.annotations);
  return { apiVersion, kind, metadata: { ...metadata, annotations, managedFields: undefined }, spec };
}

type LifecycleHook = Extract<HookName, `${"Before" | "After"}${string}`>;

interface Refusal {
  since: number;
  retryAt: number;
  message: string;
}

/** Calls every handler of a hook, but not before the time that they asked for. Returns why it blocks, if it does. */
export async function blockedBy(
  context: Context,
  hook: LifecycleHook,
  details: object = {},
): Promise<string | undefined> {
  const { pass, memory } = context;
  const handlers = handlersOf(context, hook);
  let refusal = memory.recall<Refusal>(hook, [handlers, details]);
  if (!refusal || pass.now >= refusal.retryAt) {
    const waits: { seconds: number; text: string }[] = [];
    for (const handler of handlers) {
      const request = { cluster: clusterForHook(context.cluster), ...details };
      const { retryAfterSeconds: seconds = 0, message } = await ask(
        context,
        hook as "BeforeClusterCreate",
        handler,
        request,
      );
      if (seconds > 0) waits.push({ seconds, text: message ? `${handler}: ${message}` : handler });
    }
    if (waits.length === 0 || hook === "AfterControlPlaneInitialized") return void memory.forget(hook);
    refusal = memory.keep(hook, [handlers, details], {
      since: refusal?.since ?? pass.now,
      retryAt: pass.now + 1000 * Math.min(...waits.map(({ seconds }) => seconds)),
      message: `${hook} hook is blocking: ${waits.map(({ text }) => text).join("; ")}`,
    });
  }
  if (pass.now - refusal.since < patience) pass.wakeAt(refusal.retryAt);
  else pass.checkAt(refusal.retryAt);
  return refusal.message;
}
