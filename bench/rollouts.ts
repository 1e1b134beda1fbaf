// How long simulated rollouts take under our engine and under cluster-api, against a bound that no order can beat.
// Usage: npm run bench:rollouts [-- FIRST_SEED]
import { plan } from "../src/plan/plan.ts";
import { resolveBudget } from "../src/rollout/budget.ts";
import { engines } from "../src/rollout/engine.ts";
import { seededRandom } from "../src/simulator/random.ts";
import { app, deployment, hostedCluster, rolling, version } from "../test/support/fleet.ts";

function fleetFrom(seed: number) {
  const next = seededRandom(seed);
  const pick = <T>(...choices: T[]): T => choices[Math.floor(next() * choices.length)]!;
  const machines = pick(12, 30, 60, 100);
  const [maxSurge, maxUnavailable] = pick<[number | string, number | string]>(
    [1, 0],
    ["10%", 0],
    ["25%", 0],
    ["33%", 0],
    ["10%", "10%"],
    [0, "20%"],
  );
  const apps = Array.from({ length: Math.ceil(machines * pick(0.3, 1, 2)) }, (_, n) => {
    const replicas = pick(2, 3, 3, 5, 10, 24);
    const allowed = pick(1, 1, Math.ceil(replicas / 4), undefined);
    // Replicas mostly spread out, and sometimes share a node.
    return { name: `app-${n}`, allowed, nodes: Array.from({ length: replicas }, () => Math.floor(next() * machines)) };
  });
  const times = {
    provision: pick(120, 240, 420),
    delete: pick(30, 90),
    podStart: pick(15, 45, 120),
    podStop: pick(5, 30),
  };
  return { machines, maxSurge, maxUnavailable, apps, times };
}

type Fleet = ReturnType<typeof fleetFrom>;

function workloadsOf({ machines, apps }: Fleet) {
  const nodes = Array.from({ length: machines }, (_, n) => ({
    apiVersion: "v1",
    kind: "Node",
    metadata: { name: `node-${n}` },
  }));
  const objects = apps.flatMap(({ name, allowed, nodes: on }) => [
    { ...app(name, on.length)[0], kind: "ReplicaSet" },
    ...app(name, on.length, allowed && { maxUnavailable: allowed }).slice(1),
    ...on.map((node, n) => ({
      apiVersion: "v1",
      kind: "Pod",
      metadata: {
        name: `${name}-${n}`,
        namespace: "default",
        labels: { app: name },
        ownerReferences: [{ apiVersion: "apps/v1", kind: "ReplicaSet", name, uid: name, controller: true }],
      },
      spec: { nodeName: `node-${node}`, containers: [{ name }] },
      status: { phase: "Running", conditions: [{ type: "Ready", status: "True" }] },
    })),
  ]);
  return [...nodes, ...objects];
}

/** Each machine holds a place in the pool's budget for a while, and each pod one in its own. Neither can be shared. */
function lowerBound({ machines, maxSurge, maxUnavailable, apps, times }: Fleet) {
  const budget = resolveBudget(machines, { maxSurge, maxUnavailable }, engines.rollwright);
  const places = budget.maxSurge + budget.maxUnavailable;
  const drain = (pods: number, allowed = pods) =>
    pods === 0 ? 0 : (Math.ceil(pods / allowed) - 1) * times.podStart + times.podStop;
  const holds = Array.from({ length: machines }, (_, node) => {
    const alone = Math.max(
      ...apps.map(({ nodes, allowed }) => drain(nodes.filter((one) => one === node).length, allowed)),
    );
    return times.provision + alone + times.delete;
  }).sort((a, b) => a - b);
  const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);
  // Some place has to serve this many machines, one after another.
  const oneSided = budget.maxUnavailable === 0 || budget.maxSurge === 0;
  const busiest = oneSided ? sum(holds.slice(0, Math.ceil(machines / places))) : 0;
  // A machine comes up before the first drain if none may be unavailable, and after the last if none may be added.
  const idle = oneSided ? times.provision : 0;
  const slowestApp = Math.max(...apps.map(({ nodes, allowed }) => idle + drain(nodes.length, allowed) + times.delete));
  return Math.max(sum(holds) / places, busiest, slowestApp);
}

const firstSeed = Number(process.argv[2] ?? 2001);
const rows = [];
for (let seed = firstSeed; seed < firstSeed + 40; seed++) {
  const fleet = fleetFrom(seed);
  const pool = [{ replicas: fleet.machines }, rolling(fleet.maxSurge, fleet.maxUnavailable)];
  const [from, to] = [deployment("web", ...pool), deployment("web", ...pool, version("v1.33.5"))].map((one) => [
    ...hostedCluster(),
    one,
  ]);
  const [ours, theirs] = await Promise.all(
    [engines.rollwright, engines["cluster-api"]].map(async (engine) => {
      const result = await plan({
        from: from!,
        to: to!,
        workloads: workloadsOf(fleet),
        engine,
        assumptions: fleet.times,
        now: Date.UTC(2030, 0),
      });
      if (result.outcome !== "completes") throw new Error(`Seed ${seed} is ${result.outcome} under ${engine.name}`);
      return result.pools[0]!;
    }),
  );
  const [bound, pods] = [lowerBound(fleet), fleet.apps.flatMap(({ nodes }) => nodes).length];
  rows.push({
    ...{
      seed,
      machines: fleet.machines,
      budget: `${fleet.maxSurge}/${fleet.maxUnavailable}`,
      podStart: fleet.times.podStart,
    },
    overBound: ours!.durationSeconds / bound,
    clusterApiOverOurs: theirs!.durationSeconds / ours!.durationSeconds,
    evictionsPerPod: fleet.maxSurge === 0 ? undefined : ours!.evictions / pods,
  });
}

console.table(
  rows.map((row) =>
    Object.fromEntries(
      Object.entries(row).map(([key, value]) => [key, typeof value === "number" ? Number(value.toFixed(2)) : value]),
    ),
  ),
);
for (const measure of ["overBound", "clusterApiOverOurs", "evictionsPerPod"] as const) {
  const values = rows.flatMap((row) => row[measure] ?? []).sort((a, b) => a - b);
  const [least, median, most] = [0, values.length >> 1, -1].map((at) => values.at(at)!.toFixed(2));
  console.log(`${measure}: median ${median}, from ${least} to ${most}`);
}
console.log(`Within 15% of the bound: ${rows.filter(({ overBound }) => overBound <= 1.15).length} of ${rows.length}`);
