import type { Rollout } from "../../../bench/upstream/rollout.ts";
import { seededRandom } from "../../../src/simulator/random.ts";

/** In seconds: short enough to wait for, and long enough that a manager's own speed is not all that is measured. */
export const assumptions = { provision: 40, delete: 15, inPlace: 30, podStart: 5, podStop: 3 };

const changes = ["replace", "replace", "inPlace", "replace", "inPlace", "scale"] as const;
const workloads = ["none", "loose", "tight", "tight", "blocking"] as const;
const budgets = [
  [1, 0],
  [2, 0],
  [0, 1],
  [0, 2],
  [1, 1],
  [3, 1],
  ["25%", 0],
  ["50%", "25%"],
  ["30%", "30%"],
  [0, "40%"],
  ["0%", "10%"],
] as const;

/** Any 30 seeds in a row hold every pairing of a change with a workload. The rest is drawn from the seed. */
export function scenarioOf(seed: number): Rollout {
  const random = seededRandom(seed);
  const between = (least: number, most: number) => least + Math.floor(random() * (most - least + 1));
  const [change, workload] = [changes[seed % changes.length], workloads[seed % workloads.length]];
  const [maxSurge, maxUnavailable] = budgets[between(0, budgets.length - 1)];
  const serial = [0, 1, "10%"].includes(maxUnavailable) && (change === "inPlace" || [0, 1, "0%"].includes(maxSurge));
  const replicas = serial ? between(2, 4) : between(3, 6);
  const apps = {
    none: [],
    loose: [{ replicas: replicas * 2, maxUnavailable: replicas * 2 }],
    tight: Array.from({ length: between(1, 2) }, () => ({ replicas: between(2, replicas), maxUnavailable: 1 })),
    blocking: [{ replicas, maxUnavailable: 0 }],
  }[workload];
  const pool = { name: `seed-${seed}`, replicas, maxSurge, maxUnavailable, apps };
  if (change !== "scale") return { ...pool, method: change };
  return {
    ...pool,
    scaleTo: workload === "none" || between(0, 3) === 0 ? replicas + between(1, 3) : Math.max(1, replicas - 2),
  };
}
