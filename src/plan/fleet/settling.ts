import { isObject, mergePatch, mergePatchBetween } from "../../api/json.ts";
import { annotations } from "../../api/keys.ts";
import { kinds } from "../../api/kinds.ts";
import { controllerOf, type KubeObject, kindOf, timestamp } from "../../api/object.ts";
import type { Machine, MachineDeployment } from "../../api/types.ts";
import { hasPassed } from "../../rollout/change.ts";
import type { World } from "../../simulator/world.ts";
import { ObjectSet } from "../object-set.ts";

/** Plain manifests stand for a settled fleet. The controllers build it, in no time, before the change is applied. */

const skipPreflight = "machineset.cluster.x-k8s.io/skip-preflight-checks";
const pausable = new Set(["Cluster", "KubeadmControlPlane", "MachineDeployment", "MachineSet"]);

/** The object as it is while its fleet is built: the fleet exists, whether or not it could be created today. */
export function whileSettling(object: KubeObject): KubeObject {
  if (!pausable.has(object.kind)) return object;
  const isPool = object.kind.startsWith("Machine");
  return mergePatch(object, {
    metadata: { annotations: { [annotations.paused]: null, [skipPreflight]: isPool ? "All" : undefined } },
    spec: { paused: null },
  });
}

/** Applies the change: what differs between `loaded` and `to`, leaving what the controllers have added. */
export async function applyChange({ api }: World, loaded: ObjectSet, to: ObjectSet): Promise<void> {
  const writes: Promise<unknown>[] = [];
  for (const wanted of to.objects()) {
    const before = loaded.twinOf(wanted);
    const stored = api.peek(kindOf(wanted), wanted.metadata.namespace, wanted.metadata.name);
    if (before === wanted || (before && !stored)) continue;
    const patch = mergePatchBetween(editable(before), editable(wanted));
    if (!stored) writes.push(api.create(wanted));
    else if (patch) writes.push(api.patch(stored, patch as object));
  }
  // Every write is made before any controller runs, as if the apply were instant.
  await Promise.all(writes);
}

function editable(object: KubeObject | undefined): object {
  const { status: _status, metadata, ...rest } = object ?? {};
  return { ...rest, metadata: { labels: metadata?.labels ?? {}, annotations: metadata?.annotations ?? {} } };
}

/** Every `rollout` in an object's spec, a topology's included. */
export function* rolloutsIn(value: unknown): Generator<{ after?: string; windows?: unknown; maxAgeSeconds?: number }> {
  if (Array.isArray(value)) for (const item of value) yield* rolloutsIn(item);
  if (!isObject(value)) return;
  if (isObject(value.rollout)) yield value.rollout;
  for (const field of ["topology", "controlPlane", "workers", "machineDeployments", "template", "spec"])
    yield* rolloutsIn(value[field]);
}

/** Takes out each future `rollout.after` that the change leaves as it is, and returns the objects that had one. */
export function dropScheduled(from: ObjectSet, to: ObjectSet, now: number): { object: KubeObject; after: string }[] {
  const dropped: { object: KubeObject; after: string }[] = [];
  for (const object of from.objects().filter(({ kind }) => pausable.has(kind))) {
    const timesIn = (one: KubeObject | undefined): string[] =>
      [...rolloutsIn(one?.spec)].flatMap(({ after }) => (after && !hasPassed(after, now) ? after : []));
    const kept = timesIn(to.twinOf(object));
    for (const after of new Set(timesIn(object).filter((time) => kept.includes(time)))) {
      dropped.push({ object, after });
      for (const side of [from, to]) {
        const copy = structuredClone(side.twinOf(object)) as KubeObject;
        for (const rollout of rolloutsIn(copy.spec)) if (rollout.after === after) delete rollout.after;
        side.put(copy);
      }
    }
  }
  return dropped;
}

const tenYears = 3650 * 86_400_000;

/** Manifests do not say how old their machines are, so each is as old as it can be without being outdated already. */
export function backdate({ api, pools }: World, isExported: (object: KubeObject) => boolean, now: number): void {
  const bornAt = (pool: KubeObject | undefined): string => {
    const { after, maxAgeSeconds } = (pool as MachineDeployment | undefined)?.spec.rollout ?? {};
    if (maxAgeSeconds) return timestamp(now);
    return hasPassed(after, now) ? after : timestamp(now - tenYears);
  };
  const poolOf = (object: KubeObject): KubeObject | undefined => {
    const count = object.kind === "Machine" ? pools.poolOf(object as Machine) : undefined;
    return count
      ? pools.objectOf(count)
      : api.peek(kinds.MachineDeployment, object.metadata.namespace, controllerOf(object)?.name ?? "");
  };
  for (const object of [...api.all(kinds.MachineSet), ...api.all(kinds.Machine)]) {
    if (!isExported(object))
      api.put({ ...object, metadata: { ...object.metadata, creationTimestamp: bornAt(poolOf(object)) } });
  }
}

/** Everything that is in the management cluster now. */
export const snapshotOf = ({ api }: World): ObjectSet => new ObjectSet(api.kinds().flatMap((kind) => api.all(kind)));
