// Times the commands that have no benchmark of their own, through the built command line, on small and large input.
// Usage: npm run bench:commands
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { promisify } from "node:util";
import { kinds } from "../src/api/kinds.ts";
import { k8s } from "../src/api/kubernetes.ts";
import { LiveApi } from "../src/kube/live/api.ts";
import { loadEndpoint } from "../src/kube/live/kubeconfig.ts";
import { freePort } from "../src/sandbox/programs.ts";
import { examplePool, newVersion } from "../test/support/example-pool.ts";
import { app, deployment, hostedCluster, rolling, version } from "../test/support/fleet.ts";
import { until } from "../test/upstream/support/until.ts";
import { dump } from "./dump.ts";

const cli = "dist/rollwright.cjs";
const dir = mkdtempSync(join(tmpdir(), "rollwright-bench-"));
const kubeconfig = join(dir, "sandbox", "kubeconfig");
const env = { KUBEBUILDER_ASSETS: ".tools/bin", ...process.env, KUBECONFIG: kubeconfig };
const rows: Record<string, Record<string, string>> = {};

function file(name: string, content: string | object[]) {
  const list = () => JSON.stringify({ apiVersion: "v1", kind: "List", items: content });
  writeFileSync(join(dir, name), typeof content === "string" ? content : list());
  return join(dir, name);
}

/** Records the median of three. */
async function time(name: string, size: string, action: () => Promise<number | undefined>) {
  const times: number[] = [];
  for (let round = 0; round < 3; round++) {
    const began = performance.now();
    times.push(((await action()) ?? performance.now()) - began);
  }
  rows[name] = { ...rows[name], [size]: `${(times.sort((a, b) => a - b)[1] / 1000).toFixed(2)} s` };
}

const run =
  (...args: string[]) =>
  async () =>
    void (await promisify(execFile)(process.execPath, [cli, ...args], { env, maxBuffer: 2 ** 30 }).catch((error) => {
      // The generated dump has budgets that block.
      if (args[0] !== "check" || error.code !== 2) throw error;
    }));

/** Starts a command that keeps running, and gives the time at which it says this. */
const startUp =
  (words: string, ...args: string[]) =>
  async () => {
    const child = spawn(process.execPath, [cli, ...args], { env, stdio: ["ignore", "ignore", "pipe"] });
    const exited = once(child, "exit");
    const said = new Promise((resolve) => child.stderr.on("data", (text) => text.includes(words) && resolve(true)));
    if ((await Promise.race([said, exited])) !== true) throw new Error(`${args.join(" ")} stopped.`);
    const at = performance.now();
    child.kill();
    await exited;
    return at;
  };

async function offline(size: string, n: number) {
  const old = readFileSync("test/api/fixtures/v1beta1.yaml", "utf8");
  const copies = Array.from({ length: n }, (_, at) => old.replaceAll(/name: (\w+)$/gm, `name: $1-${at}`));
  await time("convert", size, run("convert", file("old.yaml", copies.join("---\n"))));
  await time("check", size, run("check", "--workloads", file("dump.json", [...dump(n, n, 10)])));

  const pool = [{ replicas: n }, rolling("10%", 0)];
  const apps = Array.from({ length: n }, (_, at) => app(`app-${at}`, 10, { maxUnavailable: "10%" })).flat();
  const inputs = [
    ...["--from", file("from.json", [...hostedCluster(), deployment("web", ...pool)])],
    ...["--to", file("to.json", [deployment("web", ...pool, version("v1.33.5"))])],
    ...["--workloads", file("apps.json", apps)],
  ];
  for (const format of ["text", "html"]) await time(`plan -o ${format}`, size, run("plan", ...inputs, "-o", format));

  const terraform = readFileSync("examples/aks/main.tf", "utf8").replace("= 9", `= ${n}`).replace("/23", "/16");
  const side = (flag: string, name: string) => [flag, file("main.tf", terraform), flag, `examples/aks/${name}.tfvars`];
  await time("plan, AKS", size, run("plan", ...side("--from", "before"), ...side("--to", "after")));
}

async function live(size: string, n: number, api: LiveApi) {
  const sized = (replicas: number) => ({ spec: { replicas } });
  const pool = examplePool("default", { MachineDeployment: sized(n), Deployment: sized(4 * n) });
  const manager = spawn(process.execPath, [cli, "run"], { env, stdio: "ignore" });
  try {
    for (const object of pool.manifests()) await api.apply(object, "bench");
    await until(async () => {
      const [[machines], [pods]] = await Promise.all([api.list(kinds.MachineDeployment), api.list(k8s.Deployment)]);
      const ready = [machines.status?.availableReplicas, (pods as any).status.readyReplicas];
      if (ready.join() !== `${n},${4 * n}`) throw new Error(`${ready.join(" machines and ")} pods are ready.`);
    }, 900);
    await time("status", size, run("status"));
    await time("check, live", size, run("check"));
    const change = file("change.json", pool.edit(...newVersion(pool)));
    await time("plan, live", size, run("plan", "--to", change));
    await time("rollout pause, then resume", size, async () => {
      for (const verb of ["pause", "resume"]) await run("rollout", verb, "md/workers")();
    });
  } finally {
    manager.kill();
    await once(manager, "exit");
  }
  await time("run, until it leads", size, startUp('"leading"', "run"));
  const rule = { name: "kubelet", paths: ["machine.spec.version"], run: ["true"] };
  const rules = file("rules.json", JSON.stringify({ kind: "InPlaceRules", rules: [rule] }));
  const flags = ["--rules", rules, "--ca-dir", join(dir, "ca"), "--listen", `127.0.0.1:${await freePort()}`];
  await time("updater, until it serves", size, startUp('"serving"', "updater", ...flags));
}

const sizes = Object.entries({ "5 machines": 5, "500 machines": 500 });
const sandboxFlags = ["--no-manager", "--assume", "provision=0s,podStart=0s"];
let sandbox: ReturnType<typeof spawn> | undefined;
try {
  await time("crds", "5 machines", run("crds"));
  for (const [size, n] of sizes) await offline(size, n);
  const began = performance.now();
  sandbox = spawn(process.execPath, [cli, "sandbox", "--dir", join(dir, "sandbox"), ...sandboxFlags], { env });
  while (!existsSync(kubeconfig) && sandbox.exitCode === null) await delay(50);
  rows["sandbox, until ready; one run"] = { "5 machines": `${((performance.now() - began) / 1000).toFixed(2)} s` };
  const api = new LiveApi(await loadEndpoint({ kubeconfig }));
  try {
    for (const [size, n] of sizes) await live(size, n, api);
  } finally {
    api.close();
  }
} finally {
  console.table(rows);
  if (sandbox?.kill()) await once(sandbox, "exit");
  rmSync(dir, { recursive: true });
}
