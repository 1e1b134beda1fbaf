import type { Finding } from "../../api/finding.ts";
import { equal, mergePatch } from "../../api/json.ts";
import { idOf } from "../../api/object.ts";
import type { ManagedCluster } from "../../topology/members.ts";
import { defaultedVariables, type Variable, variablesOf } from "../../topology/variables.ts";
import { classIn, managedIn } from "../classes.ts";
import type { ObjectSet } from "../object-set.ts";
import { merged } from "../outcome.ts";

/** Readies both sides of a change for the simulation. */
export function prepareTopologies(from: ObjectSet, to: ObjectSet): Finding[] {
  for (const cluster of managedIn(from)) {
    // Exported without what was built for it, a Cluster stands for a settled one, as a plain manifest does.
    const absent = (["infrastructureRef", "controlPlaneRef"] as const).filter(
      (field) => cluster.spec[field] && !from.referenced(cluster, cluster.spec[field]),
    );
    const patch = { spec: Object.fromEntries(absent.map((field) => [field, null])) };
    for (const side of [from, to]) side.put(mergePatch(side.twinOf(cluster) ?? cluster, patch));
  }
  return merged(managedIn(to).flatMap((cluster) => followDefaults(from, to, cluster)));
}

/** A default is stored in a Cluster, until an apply of the Cluster's own list of variables takes it out again. */
function followDefaults(from: ObjectSet, to: ObjectSet, cluster: ManagedCluster): Finding[] {
  const earlier = from.twinOf(cluster);
  const [was, is] = [classIn(from, earlier), classIn(to, cluster)];
  if (!was || !is || was.spec === is.spec) return [];
  const given = cluster.spec.topology.variables ?? [];
  const old = defaultedVariables([], variablesOf(was));
  const isNew = ({ name, value }: Variable): boolean =>
    old.some((one) => one.name === name && !equal(one.value, value));
  const defaults = defaultedVariables(given, variablesOf(is));
  const changed = defaults.filter(isNew).map(({ name }) => name);
  if (changed.length === 0) return [];
  if (given.length > 0) to.put(mergePatch(cluster, { spec: { topology: { variables: [...given, ...defaults] } } }));
  const effect =
    given.length > 0
      ? "The plan takes the Cluster to be applied again, which resets its variables. Otherwise it keeps the default that it has stored."
      : "A Cluster that lists no variables keeps the default that it has stored.";
  const message = `${idOf(is)} changes the default of ${changed.join(", ")}. ${effect}`;
  const fix = "Give the value in the Cluster's `spec.topology.variables`.";
  return [{ severity: "warning", code: "DefaultChanged", message, fix, objects: [idOf(cluster)] }];
}
