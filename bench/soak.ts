// Whether the manager's memory stays flat through continuous rollouts on a real control plane.
// Usage: npm run soak [-- MINUTES]
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { isTrue } from "../src/api/conditions.ts";
import { kinds } from "../src/api/kinds.ts";
import { Cache } from "../src/kube/cache.ts";
import { LiveApi } from "../src/kube/live/api.ts";
import { loadEndpoint } from "../src/kube/live/kubeconfig.ts";
import { freePort } from "../src/sandbox/programs.ts";
import { examplePool, newImage, newUser, newVersion, rulesFile } from "../test/support/example-pool.ts";

const minutes = Number(process.argv[2] ?? 20);
if (!(minutes >= 1)) throw new Error("Give the number of minutes, at least 1.");
const [samples, allowedGrowth, patience] = [40, 0.05, 300_000];

const cli = process.env.ROLLWRIGHT_BUILD ?? "dist/rollwright.cjs";
const dir = mkdtempSync(join(tmpdir(), "rollwright-soak-"));
const kubeconfig = join(dir, "kubeconfig");
const children: ChildProcess[] = [];

function start(args: string[]) {
  const env = { KUBEBUILDER_ASSETS: ".tools/bin", ...process.env };
  const child = spawn(process.execPath, args, { env, stdio: ["ignore", "ignore", "pipe", "ipc"] });
  let lastWords = "";
  child.stderr!.on("data", (chunk) => (lastWords = String(chunk)));
  child.on("exit", () => {
    throw new Error(`${args.join(" ")} stopped:\n${lastWords}`);
  });
  children.push(child);
  return child;
}
process.on("exit", () => {
  for (const child of children) child.kill("SIGKILL");
  rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
});
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

async function until(what: string, check: () => unknown) {
  const deadline = Date.now() + patience;
  while (!check()) {
    if (Date.now() > deadline) throw new Error(`Gave up waiting for ${what}.`);
    await delay(200);
  }
}

const durations = "provision=2s,delete=1s,inPlace=4s,podStart=1s,podStop=0s";
start([cli, "sandbox", "--dir", dir, "--no-manager", "--rules", rulesFile, "--assume", durations]);
await until("the sandbox", () => existsSync(kubeconfig));

const probe = "process.on('message', () => { gc(); process.send(process.memoryUsage()); })";
const metrics = `127.0.0.1:${await freePort()}`;
const nodeFlags = ["--expose-gc", "--import", `data:text/javascript,${probe}`];
// The long lease keeps one term going on a busy machine.
const flags = ["--kubeconfig", kubeconfig, "--metrics-addr", metrics, "--lease-seconds", "600"];
const manager = start([...nodeFlags, cli, "run", ...flags]);
let terms = 0;
manager.stderr!.on("data", (chunk) => (terms += String(chunk).split('"leading"').length - 1));

await until("the manager", () => terms > 0);

const api = new LiveApi(await loadEndpoint({ kubeconfig }));
const cache = new Cache(api);
const done = { rollouts: 0, replaced: 0, updated: 0 };
cache.store(kinds.Machine).listen((before, after) => {
  if (!after) done.replaced++;
  else if (isTrue(before, "Updating") && !isTrue(after, "Updating")) done.updated++;
});

async function apply(namespace: string, objects: any[]) {
  let generation = 0;
  for (const object of objects) {
    const { metadata } = await api.apply(object, "soak");
    if (object.kind === "MachineDeployment") generation = metadata.generation;
  }
  await until(`the pool in ${namespace}`, () => {
    const { spec, status } = cache.store(kinds.MachineDeployment).objects.get(`${namespace}/workers`) ?? {};
    const counts = [status?.replicas, status?.upToDateReplicas, status?.availableReplicas];
    return status?.observedGeneration === generation && counts.every((count) => count === spec?.replicas);
  });
}

/** Each round has templates of its own, and removes the last one's, so that the fleet itself does not grow. */
async function rollForever(namespace: string, changeOf: typeof newImage) {
  const pool = examplePool(namespace);
  await api.create({ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } });
  await apply(namespace, pool.manifests());
  let stale: any[] = [];
  for (let round = 1; ; round++) {
    const [edits, ...added] = changeOf(pool, round);
    await apply(namespace, [...added, ...pool.edit(edits)]);
    for (const template of stale) await api.delete(template);
    stale = added;
    done.rollouts++;
  }
}
for (const [namespace, changeOf] of Object.entries({ replaced: newImage, disruptive: newVersion, harmless: newUser })) {
  void rollForever(namespace, changeOf);
}

const megabytes = (bytes: number) => Number((bytes / 2 ** 20).toFixed(1));
const row = (...cells: unknown[]) => console.log(cells.map((cell) => String(cell).padStart(10)).join(""));
const usages: NodeJS.MemoryUsage[] = [];
const started = Date.now();
row("minute", "heap MiB", "RSS MiB", "rollouts", "replaced", "in place");
for (let sample = 1; sample <= samples; sample++) {
  const minute = (minutes * sample) / samples;
  await delay(Math.max(0, started + minute * 60_000 - Date.now()));
  await (await fetch(`http://${metrics}/metrics`)).text();
  manager.send("measure");
  const [usage] = await once(manager, "message");
  usages.push(usage);
  row(minute.toFixed(2), megabytes(usage.heapUsed), megabytes(usage.rss), ...Object.values(done));
}

// The first half is left out: the heap holds compiled code, which grows until every path is warm.
function medians(field: "heapUsed" | "rss") {
  const quarters = [usages.slice(samples / 2, samples * 0.75), usages.slice(samples * 0.75)];
  return quarters.map((part) => megabytes(part.map((usage) => usage[field]).sort((a, b) => a - b)[part.length >> 1]!));
}
const [[earlier, later], rss] = [medians("heapUsed") as [number, number], medians("rss")];
console.log(`Third quarter to last, medians: heap after GC ${earlier} to ${later} MiB, RSS ${rss.join(" to ")} MiB.`);
const faults = [
  later > earlier * (1 + allowedGrowth) && `The heap grew by more than ${allowedGrowth * 100}%.`,
  terms !== 1 && `The manager led ${terms} times. Each new term starts with empty caches, which would hide a leak.`,
].filter(Boolean);
console.log(faults.join("\n") || "Memory is flat.");
process.exit(faults.length > 0 ? 1 : 0);
