/** What an edit to a ClusterClass would do to the Clusters that use it. */
import { conditionOf } from "../api/conditions.ts";
import { groupOf, isDeleting, keyFor, keyOf } from "../api/object.ts";
import type { Cluster, ClusterClass, TemplateReference } from "../api/types.ts";
import { listed } from "../api/words.ts";
import { overridesIn } from "./admission.ts";
import { Fault } from "./fault.ts";
import { type ClassSettings, isManaged, type ManagedCluster, workerRoles } from "./members.ts";
import { classKeyOf } from "./parts.ts";
import { reconciled } from "./upgrade.ts";
import { defineVariables, discoveringPatches, missingVariables } from "./variables.ts";

/** A change that stops the topology of each Cluster that it reaches. */
export interface Breakage {
  problem: string;
  /** Only a warning. A variable that is required or has a default cannot leave the Cluster before the class. */
  allowed?: boolean;
  reaches(cluster: ManagedCluster): boolean;
}

type Holder = { templateRef: TemplateReference } | undefined;

const kindIn = (holder: Holder): string =>
  holder ? `${holder.templateRef.kind}.${groupOf(holder.templateRef.apiVersion)}` : "nothing";

const isBuilt = ({ spec }: ManagedCluster): boolean => spec.controlPlaneRef !== undefined;

function kindChange(path: string, from: Holder, to: Holder, uses: Breakage["reaches"] = () => true): Breakage[] {
  if (kindIn(from) === kindIn(to)) return [];
  const problem = `spec.${path}: cannot change from ${kindIn(from)} to ${kindIn(to)}`;
  return [{ problem, reaches: (cluster) => isBuilt(cluster) && uses(cluster) }];
}

function workerBreakages(before: ClusterClass, after: ClusterClass): Breakage[] {
  return workerRoles.flatMap((role) => {
    const classesOf = ({ spec }: ClusterClass): ClassSettings[] => spec.workers?.[`${role}s`] ?? [];
    return classesOf(before).flatMap((old): Breakage[] => {
      const path = `workers.${role}s[${old.class}]`;
      const uses = ({ spec }: ManagedCluster): boolean =>
        (spec.topology.workers?.[`${role}s`] ?? []).some((worker) => worker.class === old.class);
      const next = classesOf(after).find((candidate) => candidate.class === old.class);
      if (!next) return [{ problem: `spec.${path}: cannot be removed`, reaches: uses }];
      const fixed = role === "machinePool" ? (["infrastructure", "bootstrap"] as const) : (["infrastructure"] as const);
      return fixed.flatMap((field) => kindChange(`${path}.${field}`, old[field], next[field], uses));
    });
  });
}

function variableBreakages(before: ClusterClass, after: ClusterClass): Breakage[] {
  const [was, is] = [defineVariables(before, []), defineVariables(after, [])];
  const givenIn = (cluster: ManagedCluster) => cluster.spec.topology.variables ?? [];
  // An extension may define what the class no longer does.
  const removed =
    discoveringPatches(after).length > 0 ? [] : was.filter((old) => !is.some(({ name }) => name === old.name));
  const demanded = missingVariables([], is).filter((name) => !missingVariables([], was).includes(name));
  return [
    ...removed.map(({ name }) => ({
      problem: `spec.variables[${name}] is removed while it is set`,
      allowed: true,
      reaches: (cluster: ManagedCluster) =>
        [givenIn(cluster), ...overridesIn(cluster).values()].flat().some((given) => given.name === name),
    })),
    ...demanded.map((name) => ({
      problem: `spec.variables[${name}] is required while it is not set`,
      allowed: true,
      reaches: (cluster: ManagedCluster) => !givenIn(cluster).some((given) => given.name === name),
    })),
  ];
}

/** Most edits have none, and need no look at any Cluster. */
export function breakagesOf(before: ClusterClass, after: ClusterClass): Breakage[] {
  const [from, to] = [before.spec, after.spec];
  return [
    ...kindChange("infrastructure", from.infrastructure, to.infrastructure),
    ...kindChange("controlPlane", from.controlPlane, to.controlPlane),
    ...kindChange(
      "controlPlane.machineInfrastructure",
      from.controlPlane.machineInfrastructure,
      to.controlPlane.machineInfrastructure,
    ),
    ...workerBreakages(before, after),
    ...variableBreakages(before, after),
  ];
}

/** The edit may be what mends a Cluster that a fault has stopped, such as the undoing of an earlier one. */
function isStopped(cluster: Cluster): boolean {
  const fault = Fault.from(conditionOf(cluster, reconciled)?.message ?? "");
  return fault !== undefined && !fault.isTransient;
}

export function judgeBreakages(
  breakages: Breakage[],
  clusterClass: ClusterClass,
  clusters: Cluster[],
): { problems: string[]; warnings: string[] } {
  const users = clusters.filter(isManaged).filter((cluster) => {
    const { namespace, name } = classKeyOf(cluster);
    return keyFor(namespace, name) === keyOf(clusterClass) && !isDeleting(cluster);
  });
  const [problems, warnings]: [string[], string[]] = [[], []];
  for (const { problem, allowed, reaches } of breakages) {
    const reached = users.filter((cluster) => reaches(cluster) && (allowed || !isStopped(cluster)));
    if (reached.length === 0) continue;
    const names = listed(
      reached.map(({ metadata }) => metadata.name),
      4,
    );
    if (allowed) warnings.push(`${problem}: Cluster ${names} will take no changes until that is corrected`);
    else problems.push(`${problem}: it is in use by Cluster ${names}`);
  }
  return { problems, warnings };
}
