/** Edits to a Cluster's topology that are refused outright: once stored, a version or a fixed variable cannot go back. */
import { isTrue } from "../api/conditions.ts";
import { equal } from "../api/json.ts";
import { annotations } from "../api/keys.ts";
import { withPrefix } from "../api/kubernetes-version.ts";
import { hasAnnotation } from "../api/object.ts";
import type { Cluster, ClusterClass } from "../api/types.ts";
import { Fault } from "./fault.ts";
import { topologyAnnotations } from "./keys.ts";
import { isManaged, type ManagedCluster, type Settings } from "./members.ts";
import { checkListed, completePlan, listedSteps, spanOf } from "./upgrade-plan.ts";
import {
  checkDefinitions,
  checkedValues,
  clusterValues,
  discoveringPatches,
  type Variable,
  variablesBudget,
  variablesOf,
} from "./variables.ts";

function checkVersion(before: ManagedCluster | undefined, after: ManagedCluster, { spec }: ClusterClass): void {
  const [from, to] = [withPrefix(before?.spec.topology.version), withPrefix(after.spec.topology.version)];
  if (from === to || hasAnnotation(after, annotations.skipVersionCheck)) return;
  checkListed(to, spec.kubernetesVersions);
  if (!from || !before?.spec.controlPlaneRef) return;
  if (hasAnnotation(before, topologyAnnotations.upgradeStep)) {
    throw new Fault(
      "InvalidUpgrade",
      `spec.topology.version: it cannot change until the upgrade to ${from} has finished`,
    );
  }
  if (spec.upgrade?.external?.generateUpgradePlanExtension) return;
  const span = spanOf(to, from, []);
  completePlan(span, listedSteps(span, spec.kubernetesVersions));
}

/** Each list of overrides, by its path. */
export function overridesIn({ spec: { topology } }: ManagedCluster): Map<string, Variable[]> {
  const members: [string, Settings | undefined][] = [
    ["controlPlane", topology.controlPlane],
    ...Object.entries(topology.workers ?? {}).flatMap(([field, workers]) =>
      workers.map((worker): [string, Settings] => [`workers.${field}[${worker.name}]`, worker]),
    ),
  ];
  return new Map(
    members.map(([path, member]) => [`spec.topology.${path}.variables.overrides`, member?.variables?.overrides ?? []]),
  );
}

function checkVariables(before: ManagedCluster | undefined, after: ManagedCluster, clusterClass: ClusterClass): void {
  const isCurrent = clusterClass.status?.observedGeneration === clusterClass.metadata.generation;
  if (discoveringPatches(clusterClass).length > 0 && !(isCurrent && isTrue(clusterClass, "VariablesReady"))) return;
  const defined = variablesOf(clusterClass);
  checkDefinitions(defined);
  const budget = variablesBudget();
  clusterValues(after.spec.topology.variables ?? [], defined, budget, before?.spec.topology.variables);
  const old = before && overridesIn(before);
  for (const [place, overrides] of overridesIn(after))
    checkedValues(overrides, defined, place, budget, old?.get(place));
}

/** Why the edit is refused, if it is. What is wrong with the class is no reason: the condition reports that. */
export function topologyRefusal(
  old: Cluster | undefined,
  after: Cluster,
  clusterClass: ClusterClass,
): Fault | undefined {
  const before = old && isManaged(old) ? old : undefined;
  if (!isManaged(after) || equal(before?.spec.topology, after.spec.topology)) return undefined;
  try {
    checkVersion(before, after, clusterClass);
    checkVariables(before, after, clusterClass);
    return undefined;
  } catch (error) {
    if (!(error instanceof Fault)) throw error;
    return error.code === "InvalidUpgrade" || error.code === "InvalidVariables" ? error : undefined;
  }
}
