import type { Finding } from "../../api/finding.ts";
import { differences, equal, valueAt } from "../../api/json.ts";
import { kinds } from "../../api/kinds.ts";
import { controllerOf, groupOf, idOf, type KubeObject, kindOf } from "../../api/object.ts";
import type { MachineDeployment, MachineSpec } from "../../api/types.ts";
import { isPaused } from "../../controllers/cluster/facts.ts";
import { rolloutFieldsOf } from "../../rollout/change.ts";
import type { Engine } from "../../rollout/engine.ts";
import type { PoolObject } from "../../simulator/pools.ts";
import { templatesOf, unknownContent } from "../fleet/context.ts";
import type { ObjectSet, Sides } from "../object-set.ts";
import { templateChanges } from "./causes.ts";

/** Findings that come from reading the change, where it will not do what it seems to. */

export function poolSurprises(
  { before, after }: Sides,
  pool: PoolObject,
  engine: Engine,
  hasExtension: boolean,
): Finding[] {
  const earlier = before.twinOf(pool);
  if (!earlier) return [];
  const id = idOf(pool);
  const findings: Finding[] = [];
  const earlierRefs = templatesOf(earlier);
  for (const [at, ref] of templatesOf(pool).entries()) {
    const [was, is] = [before.referenced(pool, earlierRefs[at]), after.referenced(pool, ref)];
    const changes = templateChanges(at === 0 ? "infrastructureMachine" : "bootstrapConfig", was, is);
    if (!is || changes.length === 0) continue;
    if (equal(ref, earlierRefs[at])) findings.push(editedUnderOldName(id, is, changes[0]?.path.slice(2).join(".")));
    else if (hasExtension && changes.some(({ path }) => path.includes(unknownContent)))
      findings.push(contentUnknown(id));
  }
  const madeFrom = (set: PoolObject): unknown => rolloutFieldsOf((set as MachineDeployment).spec.template.spec);
  if (pool.kind === "MachineSet" && !equal(madeFrom(pool), madeFrom(earlier))) findings.push(setDoesNotRoll(id));
  const evicting = machineSpecOf(pool)?.taints?.filter(
    ({ effect, propagation }) => effect === "NoExecute" && propagation === "Always",
  );
  const added = evicting?.find((taint) => !machineSpecOf(earlier)?.taints?.some((other) => equal(other, taint)));
  if (added) findings.push(evictingTaint(id, added.key));
  const ours = Object.keys((pool as MachineDeployment).spec.rollout ?? {}).filter(
    (field) => !["after", "before", "strategy"].includes(field),
  );
  if (!engine.readsOurFields && ours.length > 0) findings.push(fieldsIgnored(id, ours));
  return findings;
}

const machineSpecOf = ({ spec }: KubeObject): Partial<MachineSpec> | undefined =>
  (valueAt(spec, "template", "spec") ?? valueAt(spec, "machineTemplate", "spec")) as Partial<MachineSpec> | undefined;

const editedUnderOldName = (pool: string, template: KubeObject, path: string | undefined): Finding => ({
  severity: "warning",
  code: "TemplateEditedInPlace",
  message: `${idOf(template)} is edited under its old name (spec.template.spec.${path}), so nothing rolls: only machines created later get the edit. Many providers refuse such an edit.`,
  fix: `Give the template a new name, and point ${pool} at it.`,
  objects: [idOf(template), pool],
});

const setDoesNotRoll = (set: string): Finding => ({
  severity: "warning",
  code: "MachineSetDoesNotRoll",
  message: `${set} gets a new template, but a MachineSet replaces no machine: only those created later follow it.`,
  fix: "Use a MachineDeployment to roll the change out.",
  objects: [set],
});

const contentUnknown = (pool: string): Finding => ({
  severity: "unknown",
  code: "TemplateUnknown",
  message: `${pool} switches templates, and the input lacks one of the two, so it is not known whether the change can be made in place.`,
  fix: "Add both templates to the input.",
  objects: [pool],
});

const evictingTaint = (pool: string, key: string): Finding => ({
  severity: "unknown",
  code: "NoExecuteTaint",
  message: `${pool} puts the NoExecute taint ${key} on all of its nodes at once. Kubernetes then deletes every pod that does not tolerate it, whatever its PodDisruptionBudget says.`,
  fix: "Check that every pod there tolerates it, or use `propagation: OnInitialization` and roll the pool.",
  objects: [pool],
});

const fieldsIgnored = (pool: string, fields: string[]): Finding => ({
  severity: "warning",
  code: "FieldsIgnored",
  message: `Cluster API does not know ${fields.map((field) => `rollout.${field}`).join(", ")}, so this plan of ${pool} ignores them.`,
  fix: "Plan with `--engine rollwright` if Rollwright will run this pool.",
  objects: [pool],
});

const poolLike = /Pool$|NodeGroup$|NodeClass$|MachineSet$|MachineDeployment$|ControlPlane$/;
const modelled = new Set(Object.values(kinds) as unknown[]);

/** Changed objects that stand for machines, of kinds whose controllers we do not have. */
export function unmodelledChanges(from: ObjectSet, to: ObjectSet): Finding[] {
  const behindPools = new Set(
    to.all(kinds.MachinePool).map((pool) => to.referenced(pool, pool.spec.template.spec.infrastructureRef)),
  );
  return to.objects().flatMap((object): Finding[] => {
    const isLoneMachine = kindOf(object) === kinds.Machine && !controllerOf(from.twinOf(object) ?? object);
    const isForeignPool = !modelled.has(kindOf(object)) && poolLike.test(object.kind) && !behindPools.has(object);
    if (!isLoneMachine && !isForeignPool) return [];
    const earlier = from.twinOf(object);
    const [change] = differences(earlier?.spec ?? {}, object.spec ?? {}, ["spec"]);
    if (!change) return [];
    const objects = [idOf(object)];
    const changed = `${idOf(object)} ${earlier ? `changes (${change.path.join(".")})` : "is new"}`;
    const hasMachines = ["replicas", "machineTemplate", "infrastructureTemplate"].some(
      (field) => valueAt(object.spec, field) !== undefined,
    );
    if (
      groupOf(object.apiVersion).endsWith("cluster.x-k8s.io") &&
      object.kind.endsWith("ControlPlane") &&
      !hasMachines
    ) {
      const message = `${changed}. It is managed elsewhere, so the plan takes it to change at once and to stay available.`;
      return [
        {
          severity: "warning",
          code: "ControlPlaneNotModelled",
          message,
          fix: "Allow for its own upgrade time before the workers'.",
          objects,
        },
      ];
    }
    const message = isLoneMachine
      ? `${changed}, and belongs to no pool, so the plan does not count it.`
      : `${changed}, and Rollwright does not model how a ${object.kind} rolls its machines.`;
    return [
      {
        severity: "unknown",
        code: "KindNotModelled",
        message,
        fix: "Review this change with its provider's own tools.",
        objects,
      },
    ];
  });
}

/** While a class-built Cluster is paused, a change never even reaches its pools. */
export function pausedTopologies(from: ObjectSet, to: ObjectSet): Finding[] {
  const paused = to
    .all(kinds.Cluster)
    .filter((cluster) => cluster.spec?.topology && isPaused(cluster, { paused: cluster.spec.paused === true }));
  if (paused.length === 0) return [];
  const classChanged = to
    .objects()
    .some((object) => /^ClusterClass$|Template$/.test(object.kind) && !equal(object.spec, from.twinOf(object)?.spec));
  return paused
    .filter((cluster) => classChanged || !equal(cluster.spec?.topology, from.twinOf(cluster)?.spec?.topology))
    .map((cluster) => ({
      severity: "blocker",
      code: "Paused",
      message: `${idOf(cluster)} is paused, so the change does not reach its machines until it is resumed.`,
      fix: "Remove `spec.paused` or the paused annotation, and plan again.",
      objects: [idOf(cluster)],
    }));
}

export const scheduledRollout = ({ object, after }: { object: KubeObject; after: string }): Finding => ({
  severity: "warning",
  code: "RolloutScheduled",
  message: `${idOf(object)} already has a rollout scheduled for ${after}. It is not part of this change, so the plan leaves it out.`,
  fix: "Plan with `--at` set to that time and the field left out of --from, to see it.",
  objects: [idOf(object)],
});
