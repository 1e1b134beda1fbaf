import { groupBy } from "../../api/collections.ts";
import { isTrue, rolloutHeld, type WithConditions } from "../../api/conditions.ts";
import { mergePatch, mergePatchBetween } from "../../api/json.ts";
import { annotations, labels } from "../../api/keys.ts";
import { kinds } from "../../api/kinds.ts";
import { controllerOf, hasAnnotation, idOf, isDeleting, type KubeObject } from "../../api/object.ts";
import type { ClusterClass, Machine, MachineDeployment, MachineSet } from "../../api/types.ts";
import { listed } from "../../api/words.ts";
import { controllerNamed } from "../../controllers/machine/lineage.ts";
import { changesSince, isForcedOut, originOf, targetOf } from "../../rollout/change.ts";
import { isQuarantined, updateOf } from "../../rollout/marks.ts";
import { defaultsFor } from "./defaults.ts";
import type { Fleet } from "./fleet.ts";
import type { Definition } from "./installation.ts";
import { fitOf, specSchemaOf } from "./schema.ts";

/** What stands between a fleet and upstream's controllers, and the edits that upstream needs. Pure. */

export interface Edit {
  object: KubeObject;
  patch: object;
  subresource?: "status";
}

export interface Readiness {
  obstacles: string[];
  edits: Edit[];
}

export const editOf = (object: KubeObject, wanted: KubeObject, subresource?: "status"): Edit[] => {
  const patch = mergePatchBetween(object, wanted) as object | undefined;
  return patch ? [{ object, patch, subresource }] : [];
};

const handshake = "in-place-updates.internal.cluster.x-k8s.io";

/** Left from before the takeover. Upstream would count a machine twice for them. */
const staleMoves = Object.fromEntries(
  [
    "pending-acknowledge-move",
    "acknowledged-move",
    "move-machines-to-machineset",
    "receive-machines-from-machinesets",
  ].map((name) => [`${handshake}/${name}`, null]),
);

export function readinessOf(fleet: Fleet, definitions: Definition[], now: number): Readiness {
  const schemas = new Map(definitions.map((definition) => [definition.spec.names.kind, specSchemaOf(definition)]));
  const members = groupBy(fleet.all(kinds.Machine), (machine) => controllerOf(machine)?.uid);
  const sets = groupBy(fleet.all(kinds.MachineSet), (set) => controllerOf(set)?.uid);
  const obstacles = [
    ...fleet.all(kinds.Machine).flatMap(machineObstacles),
    ...fleet.all(kinds.ClusterClass).flatMap(patchObstacles),
    ...fleet.all(kinds.MachineDeployment).flatMap((pool) => restartObstacles(pool, sets.get(pool.metadata.uid), now)),
  ];
  const edits: Edit[] = [];
  for (const object of fleet.objects) {
    if (!schemas.has(object.kind)) {
      obstacles.push(`${idOf(object)} is of a kind that Cluster API did not have here: delete it`);
      continue;
    }
    const isRecord = object.kind === "MachineSet" && controllerNamed(object, "MachineDeployment");
    const counts = isRecord ? countsOf(members.get(object.metadata.uid) ?? []) : undefined;
    const changes = { metadata: { annotations: object.metadata.annotations && staleMoves }, spec: counts?.spec };
    const filled = mergePatch(mergePatch(object, defaultsFor(object)), changes);
    const { value, unknown, missing } = fitOf(filled.spec, schemas.get(object.kind));
    if (unknown.length > 0) obstacles.push(`${idOf(object)} sets ${listed(unknown)}, which Cluster API would drop`);
    if (missing.length > 0) obstacles.push(`${idOf(object)} lacks ${listed(missing)}, which Cluster API requires`);
    // Nothing would keep this condition true to life.
    const conditions = (object as WithConditions).status?.conditions?.filter(({ type }) => type !== rolloutHeld);
    const status = (conditions || counts) && { ...counts?.status, conditions };
    edits.push(
      ...editOf(object, { ...filled, spec: value }),
      ...editOf(object, mergePatch(object, { status }), "status"),
    );
  }
  return { obstacles, edits };
}

/** To us a set's counts are a record, written late. Upstream creates and deletes machines by them. */
function countsOf(machines: Machine[]): { spec: object; status: object } {
  const staying = machines.filter((machine) => !isDeleting(machine));
  const available = staying.filter((machine) => isTrue(machine, "Available") && !updateOf(machine));
  return {
    spec: { replicas: staying.length },
    status: { replicas: machines.length, availableReplicas: available.length },
  };
}

function machineObstacles(machine: Machine): string[] {
  if (isDeleting(machine)) return [];
  const retry = "run `rollwright rollout retry` on its pool";
  const states = [
    hasAnnotation(machine, annotations.withdrawal) && "is withdrawn for a drain: wait until it is back in service",
    isQuarantined(machine) && `is quarantined (label ${labels.quarantined}): ${retry}, or delete it`,
    hasAnnotation(machine, annotations.drainTimedOut) && `has stopped its rollout, as its drain timed out: ${retry}`,
  ];
  return states.flatMap((state) => (state ? `${idOf(machine)} ${state}` : []));
}

/** Upstream judges `rollout.after` by a set's creation time alone, which is by another clock than ours. */
function restartObstacles(pool: MachineDeployment, sets: MachineSet[] = [], now: number): string[] {
  const target = targetOf(pool);
  const current = sets.map(originOf).filter((origin) => changesSince(origin, target, now).length === 0);
  const again = current.some((origin) => isForcedOut({ ...origin, rolledAfter: undefined }, target, now));
  return again ? [`${idOf(pool)} would be restarted a second time: remove spec.rollout.after`] : [];
}

/** Upstream's webhook lets a class's patch reach into a list only to add at one of its ends. */
function patchObstacles(clusterClass: ClusterClass): string[] {
  return (clusterClass.spec.patches ?? [])
    .flatMap(({ definitions = [] }) => definitions.flatMap(({ jsonPatches }) => jsonPatches))
    .filter(({ op, path }) => path.split("/").some((step) => /^\d+$/.test(step) && !(op === "add" && step === "0")))
    .map(
      ({ path }) => `${idOf(clusterClass)} patches ${path}, and Cluster API allows no such index: patch the whole list`,
    );
}
