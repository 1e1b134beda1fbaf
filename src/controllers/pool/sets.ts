import { equal } from "../../api/json.ts";
import { annotations, labels } from "../../api/keys.ts";
import { kinds } from "../../api/kinds.ts";
import { hashOf } from "../../api/names.ts";
import {
  byName,
  compareText,
  controllerOf,
  controllerReferenceTo,
  isDeleting,
  type Kind,
  type KubeObject,
} from "../../api/object.ts";
import { matchesSelector } from "../../api/selector.ts";
import type { MachineDeployment, MachineSet } from "../../api/types.ts";
import type { Kube } from "../../kube/client.ts";
import { byControllerUid } from "../../kube/indexes.ts";
import { ignoresStatus, type Pass } from "../../kube/manager.ts";
import { membersBy } from "../../kube/store.ts";
import { changesSince, describeChanges, hasPassed, originOf, targetOf } from "../../rollout/change.ts";
import { adopt } from "../owners.ts";
import { machineSetFor, managers, type SetState, selectorOf } from "./objects.ts";
import { machinesOf, sizeOf } from "./rosters.ts";

/** A MachineDeployment's MachineSets: one for each revision. They record the pool's decisions and make none. */

const orphans = membersBy<KubeObject>(
  (object) => (controllerOf(object) || isDeleting(object) ? undefined : object.metadata.namespace),
  ignoresStatus,
);

/** Takes over the ownerless objects that a pool's selector matches, as after a restore from backup. */
export async function adoptOrphans(kube: Kube, pool: MachineDeployment | MachineSet, kind: Kind): Promise<void> {
  for (const orphan of kube.list(kind, orphans, pool.metadata.namespace ?? "")) {
    if (!matchesSelector(selectorOf(pool), orphan.metadata.labels)) continue;
    await adopt(kube, orphan, controllerReferenceTo(pool), pool.spec.clusterName);
  }
}

const revisionOf = ({ metadata }: KubeObject): number => Number(metadata.annotations?.[annotations.revision]) || 0;

/** Oldest first. */
export const setsOf = (kube: Kube, deployment: MachineDeployment): MachineSet[] =>
  kube
    .list(kinds.MachineSet, byControllerUid, deployment.metadata.uid ?? "")
    .sort(
      (a, b) =>
        compareText(a.metadata.creationTimestamp ?? "", b.metadata.creationTimestamp ?? "") ||
        revisionOf(a) - revisionOf(b) ||
        byName(a, b),
    );

export interface Sets {
  all: MachineSet[];
  /** The one that matches the template. A paused pool may have none. */
  matching: MachineSet | undefined;
}

/** Makes sure that a set matches the template and has the highest revision, and passes on what propagates. */
export async function syncSets({ kube, now }: Pass, deployment: MachineDeployment): Promise<Sets> {
  const existing = setsOf(kube, deployment);
  const target = targetOf(deployment);
  const size = (set: MachineSet): number => sizeOf(machinesOf(kube, set));
  const [match] = existing
    .filter((set) => !isDeleting(set) && changesSince(originOf(set), target, now).length === 0)
    .sort((a, b) => size(b) - size(a));
  const next = 1 + Math.max(0, ...existing.filter((set) => set !== match).map(revisionOf));

  const all: MachineSet[] = [];
  for (const set of existing) {
    const outranked = set === match && revisionOf(set) < next;
    all.push(
      isDeleting(set) || (!outranked && isInLine(set, deployment))
        ? set
        : await bringInLine(kube, set, deployment, outranked ? next : undefined),
    );
  }
  if (match || (deployment.spec.paused && existing.length > 0))
    return { all, matching: match && all[existing.indexOf(match)] };

  const previous = existing.find((set) => revisionOf(set) === next - 1);
  // Named by what it stands for, so that two attempts to create it can only ever make one.
  const hash = hashOf(JSON.stringify([deployment.metadata.uid, next, target.fields]));
  const state: SetState = {
    name: `${deployment.metadata.name.slice(0, 57).replace(/[.-]+$/, "")}-${hash.toString(36).padStart(5, "0").slice(-5)}`,
    hash: String(hash),
    replicas: 0,
    rolled: deployment.spec.template.spec,
    annotations: {
      [annotations.revision]: String(next),
      [annotations.rolledAfter]: hasPassed(target.after, now) ? target.after : undefined,
      [annotations.cause]: previous && (describeChanges(changesSince(originOf(previous), target, now)) || undefined),
    },
  };
  if (kube.get(kinds.MachineSet, deployment.metadata.namespace, state.name)) {
    throw new Error(`MachineSet ${state.name} exists already, and does not belong to this template`);
  }
  const created = await kube.apply(machineSetFor(deployment, state), managers.deployment);
  return { all: [...all, created], matching: created };
}

/** A pool is reconciled several times for each machine, and a set's template is shared until it is edited. */
const inLineWith = new WeakMap<MachineSet["spec"]["template"], unknown[]>();

const sourcesOf = (set: MachineSet, deployment: MachineDeployment): unknown[] => [
  deployment.spec,
  deployment.metadata.annotations,
  set.metadata.labels,
  set.metadata.annotations,
  set.metadata.finalizers,
  set.spec.deletion,
  set.spec.machineNaming,
];

const isInLine = (set: MachineSet, deployment: MachineDeployment): boolean =>
  equal(inLineWith.get(set.spec.template), sourcesOf(set, deployment));

async function bringInLine(
  kube: Kube,
  set: MachineSet,
  deployment: MachineDeployment,
  revision?: number,
): Promise<MachineSet> {
  const state = stateOf(set);
  if (revision) state.annotations[annotations.revision] = String(revision);
  const applied = await kube.apply(machineSetFor(deployment, state), managers.deployment);
  inLineWith.set(applied.spec.template, sourcesOf(applied, deployment));
  return applied;
}

const kept = [
  annotations.revision,
  annotations.desiredReplicas,
  annotations.maxReplicas,
  annotations.rolledAfter,
  annotations.cause,
];

const stateOf = ({ metadata, spec }: MachineSet): SetState => ({
  name: metadata.name,
  hash: spec.template.metadata?.labels?.[labels.templateHash] ?? String(hashOf(metadata.name)),
  replicas: spec.replicas ?? 0,
  rolled: spec.template.spec,
  annotations: Object.fromEntries(kept.map((key) => [key, metadata.annotations?.[key]])),
});
