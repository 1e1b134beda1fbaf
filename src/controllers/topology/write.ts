/** Writes a topology's objects, taking neither a provider's defaults nor other owners' fields for drift. */
import { differences, equal, isObject, type MergePatch, withKeysOf } from "../../api/json.ts";
import { kinds } from "../../api/kinds.ts";
import { idOf, type KubeObject } from "../../api/object.ts";
import { isApplied, ownedBy } from "../../kube/fields.ts";
import { ignoresStatus } from "../../kube/manager.ts";
import { ApiError, failedWith } from "../../kube/port.ts";
import { comparable } from "../../rollout/change.ts";
import { Fault } from "../../topology/fault.ts";
import { topologyAnnotations, topologyManager } from "../../topology/keys.ts";
import type { ManagedCluster } from "../../topology/members.ts";
import { inVersion } from "./blueprint.ts";
import type { Context } from "./context.ts";

const nothing = (): undefined => undefined;

/** The Cluster with whatever status others have written since the pass began, which spares a conflict. */
export function latestCluster({ pass, cluster }: Context): ManagedCluster {
  const latest = pass.kube.get(kinds.Cluster, cluster.metadata.namespace, cluster.metadata.name, nothing);
  return latest && !ignoresStatus(cluster, latest) ? (latest as ManagedCluster) : cluster;
}

export async function patchCluster(context: Context, patch: MergePatch<KubeObject>): Promise<void> {
  const cluster = latestCluster(context);
  const { annotations } = patch.metadata ?? {};
  // Removing an annotation from an object that has none would leave it an empty map.
  const removesOnly =
    !cluster.metadata.annotations && Object.values(annotations ?? {}).every((value) => value === null);
  const metadata = { ...patch.metadata, annotations: removesOnly ? undefined : annotations };
  context.cluster = await context.pass.kube.patch(cluster, { ...patch, metadata });
}

/** Whether `stored` has all of `wanted`, allowing for defaults inside the items of lists. */
function covers(stored: unknown, wanted: unknown): boolean {
  if (wanted === undefined || wanted === null) return true;
  if (Array.isArray(wanted)) {
    const items = stored ?? [];
    return (
      Array.isArray(items) && items.length === wanted.length && wanted.every((item, at) => covers(items[at], item))
    );
  }
  if (!isObject(wanted)) return stored === wanted;
  return isObject(stored) && Object.keys(wanted).every((key) => covers(stored[key], wanted[key]));
}

const nameOf = ({ kind, metadata }: KubeObject): string => `${kind}/${metadata.name}`;
const pairing = ({ metadata }: KubeObject, { spec }: KubeObject): unknown => [metadata.uid, metadata.generation, spec];

/** Notes that the server makes `stored` of this spec, so that it need not be asked again. */
function note({ memory }: Context, stored: KubeObject, desired: KubeObject): void {
  memory.stored.set(nameOf(stored), pairing(stored, desired));
}

const isNoted = ({ memory }: Context, stored: KubeObject, desired: KubeObject): boolean =>
  equal(memory.stored.get(nameOf(stored)), pairing(stored, desired));

const metadataIsApplied = (current: KubeObject, desired: KubeObject): boolean =>
  isApplied(current, { ...desired, spec: current.spec }, topologyManager);

/** Whether the spec is known to be as desired, without asking the server. */
function specIsApplied(context: Context, current: KubeObject, desired: KubeObject): boolean {
  if (isNoted(context, current, desired)) return true;
  const { metadata } = current;
  return current.apiVersion === desired.apiVersion && isApplied(current, { ...desired, metadata }, topologyManager);
}

async function send(desired: KubeObject, request: Promise<KubeObject>): Promise<KubeObject> {
  try {
    return await request;
  } catch (error) {
    if (!(error instanceof ApiError) || error.code >= 500 || failedWith(error, 409, 429)) throw error;
    // What follows is the refused value, which may be a password.
    const reason = error.message.replace(/( value): .*/s, "$1");
    throw new Fault("ObjectRefused", `the API server refused a ${desired.kind}: ${reason}`);
  }
}

async function apply(context: Context, current: KubeObject | undefined, desired: KubeObject): Promise<KubeObject> {
  const { kube } = context.pass;
  const object = { ...desired, metadata: { ...desired.metadata, uid: current?.metadata.uid } };
  // The cache holds one version of each kind, so it must not learn from a reply in another.
  const request = context.olderVersions.has(desired.apiVersion)
    ? kube.api.apply(object, topologyManager).finally(() => kube.reread(object))
    : kube.apply(object, topologyManager);
  const stored = await send(desired, request);
  note(context, stored, desired);
  return stored;
}

/**
 * An object from a backup or an export does not say which fields are ours, so removing one from the class would
 * change nothing. If it is as desired, this records them, changing no value.
 */
async function claim(context: Context, current: KubeObject, desired: KubeObject): Promise<KubeObject> {
  if (ownedBy(current, topologyManager) || current.apiVersion !== desired.apiVersion) return current;
  if (isNoted(context, current, desired)) return current;
  const [stored, wanted] = [current, desired].map((object) => comparable(object, object.spec));
  if (!covers(stored, wanted)) return current;
  const { uid, resourceVersion } = current.metadata;
  const same = {
    ...desired,
    metadata: { ...desired.metadata, uid, resourceVersion },
    spec: withKeysOf(desired.spec, current.spec),
  };
  const claimed = await send(desired, context.pass.kube.api.apply(same, topologyManager));
  note(context, claimed, desired);
  return claimed;
}

/** Creates an object or edits it in place. */
export async function converge(
  context: Context,
  found: KubeObject | undefined,
  desired: KubeObject,
): Promise<KubeObject> {
  const current = found && (await claim(context, found, desired));
  if (current && specIsApplied(context, current, desired) && metadataIsApplied(current, desired)) return current;
  return apply(context, current, desired);
}

/** Asks the server whether applying a template would change its spec. */
async function wouldChange(context: Context, current: KubeObject, desired: KubeObject): Promise<boolean> {
  const { kube } = context.pass;
  async function dryRun(spec: unknown): Promise<unknown> {
    // Providers' webhooks refuse to edit a template, except in a dry run with this annotation.
    const annotations = { ...desired.metadata.annotations, [topologyAnnotations.dryRun]: "" };
    const object = { ...desired, metadata: { ...desired.metadata, uid: current.metadata.uid, annotations }, spec };
    const result = await send(desired, kube.api.apply(object, topologyManager, { dryRun: true }));
    return comparable(result, result.spec);
  }
  const { spec } = await inVersion(kube, current, desired.apiVersion);
  const wanted = await dryRun(desired.spec);
  const differs = (stored: unknown): boolean => differences(stored, wanted).length > 0;
  // A default that the provider has gained since the template was stored shows in both dry runs.
  return differs(comparable(current, spec)) && differs(await dryRun(spec));
}

/** Like `converge`, but a change to the spec makes a new template, under the name that `rename` gives. */
export async function rotate(
  context: Context,
  found: KubeObject | undefined,
  desired: KubeObject,
  rename: () => string,
): Promise<KubeObject> {
  const current = found && (await claim(context, found, desired));
  if (!current || specIsApplied(context, current, desired)) return converge(context, current, desired);
  if (!(await wouldChange(context, current, desired))) {
    note(context, current, desired);
    return converge(context, current, desired);
  }
  if (JSON.stringify(desired.spec).includes(current.metadata.name)) {
    throw new Fault("PatchFailed", `${idOf(current)} is patched with its own name, so it would be replaced for ever`);
  }
  return apply(context, undefined, { ...desired, metadata: { ...desired.metadata, name: rename() } });
}
