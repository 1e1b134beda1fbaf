// `npm run bench`: Rollwright against upstream Cluster API. See docs/performance.md.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { Command, InvalidArgumentError, Option } from "commander";
import { messageOf } from "../../src/api/errors.ts";
import { builtRollwright } from "../../test/upstream/support/build.ts";
import { upstreamPath } from "../../test/upstream/support/upstream.ts";
import { systems } from "./systems.ts";
import { measures, rowsOf, tableOf } from "./table.ts";

function count(value: string) {
  if (!/^[1-9]\d{0,2}$/.test(value)) throw new InvalidArgumentError("Give a whole number from 1 to 999.");
  return Number(value);
}

const anyOf = (flags: string, help: string, choices: object) =>
  new Option(flags, help).choices(Object.keys(choices)).default(Object.keys(choices), "all");

const command = new Command("npm run bench --")
  .description("Runs each system in turn, on fresh API servers. It needs UPSTREAM_BIN and UPSTREAM_SOURCE.")
  .addOption(anyOf("--measures <names...>", "what to measure", measures))
  .addOption(anyOf("--systems <names...>", "what to run", systems))
  .option("--runs <n>", "how many runs each median is taken from", count, 3)
  .option("--clusters <n>", "the size of the fleet", count, 100)
  .option("--together <n>", "how many runs share the machine; only for runs that mostly sleep", count, 1)
  .option("--record <file>", "add each run to this file, and count those that it already holds")
  .option("--json", "print only the ratios, upstream's default over ours");
const options = command.parse().opts();

async function trial(workload: string, system: string) {
  const args = [...process.execArgv, join(import.meta.dirname, "trial.ts"), workload, system, options.clusters];
  const child = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "inherit"] });
  const [line, [code]] = await Promise.all([text(child.stdout), once(child, "close")]);
  if (code !== 0) throw new Error(`${workload} failed under ${system}.`);
  if (options.record) appendFileSync(options.record, line);
  const result = JSON.parse(line);
  console.error(`${workload} under ${system}: ${result.seconds.toFixed(1)} s`);
  return result;
}

const recorded = (): any[] =>
  (options.record && existsSync(options.record) ? readFileSync(options.record, "utf8").split("\n") : [])
    .filter(Boolean)
    .map((line) => JSON.parse(line))
    .filter(({ clusters = options.clusters }) => clusters === options.clusters);

async function bench() {
  const workloads = [...new Set<string>(options.measures.map((name) => measures[name].workload))];
  const results = recorded().filter(({ workload }) => workloads.includes(workload));
  const made = (workload, system) => results.filter((one) => one.workload === workload && one.system === system).length;
  // Round by round, so that a drift in the machine's speed reaches every system alike.
  const due = Array.from({ length: options.runs }, (_, round) =>
    workloads.flatMap((workload) =>
      options.systems.filter((system) => made(workload, system) <= round).map((system) => ({ workload, system })),
    ),
  ).flat();
  if (due.some(({ system }) => system !== "rollwright")) upstreamPath("core-manager");
  if (due.some(({ system }) => system === "rollwright")) builtRollwright();
  const work = async () => {
    for (let next = due.shift(); next; next = due.shift()) results.push(await trial(next.workload, next.system));
  };
  await Promise.all(Array.from({ length: options.together }, work));
  return results;
}

const results = await bench().catch((error) => command.error(messageOf(error)));
const rows = rowsOf(options.measures, results);
const ratios = Object.fromEntries(rows.map(({ name, ratios }) => [name, ratios.upstream]));
console.log(options.json ? JSON.stringify({ ratios }) : tableOf(rows));
for (const { workload, system, breaches } of results) {
  for (const breach of breaches) console.error(`${system} broke a budget in ${workload}: ${breach}`);
  if (breaches.length > 0 && system === "rollwright") process.exitCode = 1;
}
