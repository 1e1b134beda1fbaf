import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:net";
import { mergePatch } from "../../src/api/json.ts";
import { annotations } from "../../src/api/keys.ts";
import { builtCluster, clusterClass } from "../../test/upstream/support/clusters.ts";
import { startManagement } from "../../test/upstream/support/management.ts";
import { type System, systems } from "./systems.ts";
import { Witness } from "./witness.ts";

const sizes = { controlPlane: 1, workers: 10 };
const withoutPatches = { spec: { patches: null } };
const ticksPerSecond = 100;

function cpuSeconds(pid: number) {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1)!.split(" ");
  return (Number(fields[11]) + Number(fields[12])) / ticksPerSecond;
}

const residentMebibytes = (pid: number) =>
  Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1024;

/** The provider gives clusters ports from 20000 up without asking whether they are free, so nothing else may get them. */
async function keepingPortsFree<T>(count: number, start: () => Promise<T>) {
  const holders = Array.from({ length: count + 1 }, (_, n) => createServer().listen(20_000 + n, "127.0.0.1"));
  await Promise.all(holders.map((holder) => once(holder, "listening")));
  return start().finally(() => Promise.all(holders.map((holder) => once(holder.close(), "close"))));
}

/** Creates class-built clusters on upstream's in-memory provider, and then upgrades them by a minor version. */
export async function measureFleet(system: System, count: number) {
  const management = await keepingPortsFree(count, () => startManagement({ ...systems[system], provider: true }));
  const { api, managers, programs } = management;
  const witness = new Witness(api);
  const total = (read: (pid: number) => number) =>
    managers.reduce((sum, name) => sum + read(programs.get(name)!.pid!), 0);
  let memory = 0;
  const sampler = setInterval(() => (memory = Math.max(memory, total(residentMebibytes))), 100);
  const clusters = Array.from({ length: count }, (_, n) =>
    builtCluster(`fleet-${n}`, "fleet", { planes: sizes.controlPlane, workers: sizes.workers }),
  );

  // The provider's static pods are not marked as such and it has no Eviction API, so their drain would never end.
  const metadata = { annotations: { [annotations.excludeNodeDraining]: "" } };
  for (const { spec } of clusters) spec.topology.controlPlane.metadata = metadata;

  async function bringTo(version: string, upgrading: boolean) {
    const began = performance.now();
    const pools = clusters.flatMap(({ metadata }) =>
      (["controlPlane", "workers"] as const).map((role) => {
        const [pool, replicas] = [witness.pool(metadata.name, role), sizes[role]];
        pool.expect({ replicas, version, mostMachines: replicas + 1, leastAvailable: upgrading ? replicas : 0 });
        return pool;
      }),
    );
    for (const cluster of clusters) cluster.spec.topology.version = version;
    await Promise.all(clusters.map((cluster) => api.apply(cluster, "test")));
    const stuck = (await Promise.all(pools.map((pool) => pool.outcome(900)))).filter((seconds) => !seconds);
    if (stuck.length > 0) throw new Error(`${stuck.length} pools did not reach ${version}.`);
    return (performance.now() - began) / 1000;
  }

  try {
    for (const object of clusterClass("fleet")) await api.apply(mergePatch(object, withoutPatches), "test");
    await management.kubectl(["wait", "clusterclass/fleet", "--for=condition=VariablesReady", "--timeout=2m"]);
    const idle = total(cpuSeconds);
    const create = await bringTo("v1.33.0", false);
    const upgrade = await bringTo("v1.34.0", true);
    const cpu = total(cpuSeconds) - idle;
    return { seconds: create + upgrade, create, upgrade, cpu, memory, clusters: count, breaches: witness.breaches() };
  } finally {
    clearInterval(sampler);
    witness.stop();
    await management.close();
  }
}
