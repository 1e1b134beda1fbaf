import { conditionOf } from "../../api/conditions.ts";
import { labels } from "../../api/keys.ts";
import { kinds } from "../../api/kinds.ts";
import type { Labels } from "../../api/kubernetes.ts";
import { isDeleting, keyFor } from "../../api/object.ts";
import { labelValue, matchesSelector } from "../../api/selector.ts";
import type { Machine, MachineHealthCheck } from "../../api/types.ts";
import type { Kube } from "../../kube/client.ts";
import { clusterKeyOf } from "../../kube/indexes.ts";
import type { Tally } from "../../kube/store.ts";
import { externallyRemediated, isExempt, ownerRemediated, succeeded, suspect } from "./checks.ts";

/** Machines with the same labels, which any selector takes or leaves together. A pool has a few such groups. */
export interface Cohort {
  labels: Labels | undefined;
  machines: Map<string, Machine>;
  healthy: number;
  /** The names of those that have failed and are not being deleted. */
  failed: Set<string>;
}

export const isMarked = (machine: Machine): boolean =>
  [ownerRemediated, externallyRemediated].some((type) => conditionOf(machine, type)?.status === "False");

function standingOf(machine: Machine): "healthy" | "failed" | "marked" | "other" {
  const condition = conditionOf(machine, succeeded);
  if (isDeleting(machine)) return "other";
  if (condition?.status === "False") return isMarked(machine) ? "marked" : "failed";
  return condition?.status === "True" && condition.reason !== suspect ? "healthy" : "other";
}

function count(cohorts: Map<string, Cohort>, machine: Machine, step: 1 | -1): string {
  const { name, labels } = machine.metadata;
  const key = JSON.stringify(labels ?? {});
  const cohort = cohorts.get(key) ?? { labels, machines: new Map(), healthy: 0, failed: new Set() };
  const standing = standingOf(machine);
  if (step > 0) cohort.machines.set(name, machine);
  else cohort.machines.delete(name);
  if (standing === "healthy") cohort.healthy += step;
  if (step > 0 && (standing === "failed" || standing === "marked")) cohort.failed.add(name);
  else cohort.failed.delete(name);
  if (cohort.machines.size > 0) cohorts.set(key, cohort);
  else cohorts.delete(key);
  return `${standing} ${key}`;
}

/** One tally for each label that some selector begins with, so that a machine wakes only the checks of its own pool. */
const tallies = new Map<string | undefined, Tally<Machine, Map<string, Cohort>>>();

function cohortsBy(label: string | undefined): Tally<Machine, Map<string, Cohort>> {
  const tally = tallies.get(label) ?? {
    index(machine) {
      const value = label === undefined ? "" : labelValue(machine.metadata.labels, label);
      return value === undefined || isExempt(machine) ? undefined : `${clusterKeyOf(machine)}/${value}`;
    },
    empty: () => new Map(),
    update: (cohorts, before, after) => (before && count(cohorts, before, -1)) !== (after && count(cohorts, after, 1)),
  };
  tallies.set(label, tally);
  return tally;
}

/** A health check's targets. They are live: read them before the next `await`. */
export function targetsOf(kube: Kube, { metadata, spec }: MachineHealthCheck): Cohort[] {
  const required = Object.entries(spec.selector?.matchLabels ?? {});
  const [label, value = ""] = required.find(([key]) => key !== labels.clusterName) ?? [];
  const cohorts = kube.tally(
    kinds.Machine,
    cohortsBy(label),
    `${keyFor(metadata.namespace, spec.clusterName)}/${value}`,
  );
  return [...cohorts.values()].filter((cohort) => matchesSelector(spec.selector, cohort.labels));
}
