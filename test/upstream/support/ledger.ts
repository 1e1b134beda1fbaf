import { isTrue } from "../../../src/api/conditions.ts";
import { labels } from "../../../src/api/keys.ts";
import { kinds } from "../../../src/api/kinds.ts";
import type { Machine } from "../../../src/api/types.ts";
import { updateOf } from "../../../src/rollout/marks.ts";
import type { Management } from "./management.ts";
import { until } from "./until.ts";

const inPlane = ({ metadata }: Machine) => metadata.labels?.[labels.controlPlane] !== undefined;
const poolOf = (machine: Machine) => `${machine.spec.clusterName}/${inPlane(machine) ? "plane" : "workers"}`;

/** Upstream's control plane goes by its components' conditions, and does not wait for Available to follow them. */
const serves = (machine: Machine) =>
  (inPlane(machine) ? ["APIServerPodHealthy", "EtcdMemberHealthy"] : ["Available"]).every((type) =>
    isTrue(machine, type),
  ) &&
  !machine.metadata.deletionTimestamp &&
  !updateOf(machine);

/** Follows every Machine from now on. `pools` has the figures of each `<cluster>/plane` and `<cluster>/workers`. */
export async function startLedger({ api }: Management) {
  const machines = new Map<string, Machine>();
  const pools: Record<string, { created: number; deleted: number; peak: number; leastServing: number }> = {};
  const membersOf = (pool: string) => [...machines.values()].filter((machine) => poolOf(machine) === pool);
  const measure = (machine: Machine) => {
    const members = membersOf(poolOf(machine));
    pools[poolOf(machine)] ??= { created: 0, deleted: 0, peak: 0, leastServing: Number.POSITIVE_INFINITY };
    const figures = pools[poolOf(machine)]!;
    figures.peak = Math.max(figures.peak, members.length);
    figures.leastServing = Math.min(figures.leastServing, members.filter(serves).length);
    return figures;
  };
  let lists = 0;
  const follow = {
    put(machine: Machine) {
      const isNew = !machines.has(machine.metadata.name);
      machines.set(machine.metadata.name, machine);
      measure(machine).created += Number(isNew);
    },
    remove(machine: Machine) {
      machines.delete(machine.metadata.name);
      measure(machine).deleted++;
    },
  };
  const stop = api.watch(
    kinds.Machine,
    {},
    {
      ...follow,
      // Replacing a CRD can end its watches.
      replace(all) {
        if (lists++ === 0) for (const machine of all) machines.set(machine.metadata.name, machine);
        const names = all.map(({ metadata }) => metadata.name);
        for (const [name, machine] of machines) if (!names.includes(name)) follow.remove(machine);
        all.forEach(follow.put);
      },
      health() {},
    },
  );
  await until(() => {
    if (lists === 0) throw new Error("the Machines have not been listed");
  });
  return { pools, stop };
}
