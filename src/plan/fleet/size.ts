import { valueAt } from "../../api/json.ts";
import { kinds } from "../../api/kinds.ts";
import { idOf, type KubeObject } from "../../api/object.ts";
import type { Cluster } from "../../api/types.ts";
import { LimitError, limits } from "../../input/limits.ts";
import type { ObjectSet } from "../object-set.ts";

/** Refuses a fleet that is too large to simulate, before any of it is built. */
export function checkSize(fleet: ObjectSet): void {
  const sizeOf = (holder: unknown): number => Number(valueAt(holder, "replicas") ?? 1);
  const pools = [kinds.MachineDeployment, kinds.KubeadmControlPlane].flatMap((kind) => fleet.all<KubeObject>(kind));
  const alone = fleet.all(kinds.MachineSet).filter(({ metadata }) => !metadata.ownerReferences);
  const sum = (holders: unknown[]): number => holders.reduce((total: number, holder) => total + sizeOf(holder), 0);
  const membersOf = (clusters: Cluster[]): unknown[] =>
    clusters
      .flatMap(({ spec }) => spec?.topology ?? [])
      .flatMap(({ controlPlane, workers }) => [controlPlane, ...(workers?.machineDeployments ?? [])]);
  const clusters = fleet.all(kinds.Cluster);
  const unbuilt = membersOf(clusters.filter(({ spec }) => !spec?.controlPlaneRef));
  // A topology that has been built is among the pools already, at the size that it had.
  const machines = Math.max(
    sum([...[...pools, ...alone].map(({ spec }) => spec), ...unbuilt]),
    sum(membersOf(clusters)),
  );
  if (machines <= limits.machines) return;
  const largest = [...pools, ...alone].reduce<KubeObject | undefined>(
    (most, pool) => (most && sizeOf(most.spec) >= sizeOf(pool.spec) ? most : pool),
    undefined,
  );
  const where = largest && sizeOf(largest.spec) > limits.machines ? `${idOf(largest)}: spec.replicas` : "the fleet";
  throw new LimitError(where, `${machines} machines are more than the ${limits.machines} that one plan takes`);
}
