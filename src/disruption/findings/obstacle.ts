import { groupBy } from "../../api/collections.ts";
import type { Finding } from "../../api/finding.ts";
import { idOf, keyOf } from "../../api/object.ts";
import { counted, listed } from "../../api/words.ts";
import type { Tenant } from "../ledger.ts";

/** A finding about a drain. docs/check.md explains each code. */
export interface Obstacle extends Finding {
  /** False for what may pass with no edit to a workload or budget, as when a pod recovers or a node is added. */
  permanent: boolean;
}

/** Some pods, of which there is at least one. */
export type Pods = readonly [Tenant, ...Tenant[]];

const mostPodsNamed = 5;

/** The pods' owners, then the first of the pods. */
export const idsOf = (pods: readonly Tenant[]): string[] => [
  ...new Set(pods.flatMap(({ owner }) => owner?.id ?? [])),
  ...pods.slice(0, mostPodsNamed).map(({ pod }) => idOf(pod)),
];

/** `pod shop/db-0 of StatefulSet/shop/db`, or `3 pods of …`. */
export function podsText(pods: Pods): string {
  const owners = [...new Set(pods.flatMap(({ owner }) => owner?.id ?? []))];
  const which = pods.length === 1 ? `pod ${keyOf(pods[0].pod)}` : counted(pods.length, "pod");
  if (owners.length > 0) return `${which} of ${listed(owners, 3)}`;
  return pods.length === 1 ? which : `${which} in ${pods[0].pod.metadata.namespace}`;
}

/** Pods with one owner, or ownerless ones of one namespace, share a finding. */
export const byKin = (tenants: Iterable<Tenant>): Pods[] => [
  ...groupBy(tenants, ({ owner, pod }) => owner?.id ?? pod.metadata.namespace ?? "").values(),
];

const budgetsOf = ({ ledgers }: Tenant): string =>
  ledgers
    .map(({ budget }) => keyOf(budget))
    .sort()
    .join();

export const byBudgets = (tenants: Iterable<Tenant>): Pods[] => [...groupBy(tenants, budgetsOf).values()];
