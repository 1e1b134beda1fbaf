// One run of one workload under one system, in a network namespace of its own. It prints the result as JSON.
import { loadavg } from "node:os";
import { enterPrivateNetwork } from "../../test/upstream/support/network.ts";
import type { System } from "./systems.ts";

enterPrivateNetwork();
const [workload, system, clusters] = process.argv.slice(2) as [string, System, string];
const { measureFleet } = await import("./fleet.ts");
const { measurePool, rollouts } = await import("./pools.ts");
const [startedAt, loadBefore] = [new Date(), loadavg()[0]];
const result = await (workload === "fleet"
  ? measureFleet(system, Number(clusters))
  : measurePool(system, rollouts[workload]));
console.log(JSON.stringify({ workload, system, startedAt, load: [loadBefore, loadavg()[0]], ...result }));
