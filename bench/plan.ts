// Times `plan` through the built command line: its start-up against a bare Node.js, and its growth with the fleet.
// Usage: npm run bench:plan [-- --full], where --full adds 5,000 machines with 150,000 pods.
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { app, deployment, hostedCluster, rolling, version } from "../test/support/fleet.ts";

const folder = mkdtempSync(join(tmpdir(), "rollwright-bench-"));
const reportPeak = 'data:text/javascript,process.on("exit",()=>console.error("peak",process.resourceUsage().maxRSS))';

function run(args: string[]) {
  const began = performance.now();
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { encoding: "utf8", maxBuffer: 2 ** 30 });
  if (status !== 0) throw new Error(`${args.join(" ")} exited with ${status}: ${stderr}${stdout.slice(0, 2000)}`);
  return {
    seconds: (performance.now() - began) / 1000,
    stdout,
    megabytes: Number(/peak (\d+)/.exec(stderr)?.[1]) / 1024,
  };
}

const median = (times: number, args: string[]) =>
  Array.from({ length: times }, () => run(args)).sort((a, b) => a.seconds - b.seconds)[Math.floor(times / 2)]!;

function file(name: string, items: object[]) {
  writeFileSync(join(folder, name), JSON.stringify({ apiVersion: "v1", kind: "List", items }));
  return join(folder, name);
}

function planArgs(machines: number, maxSurge: number | string, podsPerMachine: number) {
  const pool = [{ replicas: machines }, rolling(maxSurge, 0)];
  const apps = Array.from({ length: (machines * podsPerMachine) / 30 }, (_, n) =>
    app(`app-${n}`, 30, { maxUnavailable: "10%" }),
  );
  return [
    ...["dist/rollwright.cjs", "plan", "-o", "json"],
    ...["--from", file("from.json", [...hostedCluster(), deployment("web", ...pool)])],
    ...["--to", file("to.json", [deployment("web", ...pool, version("v1.33.5"))])],
    ...(apps.length > 0 ? ["--workloads", file("workloads.json", apps.flat())] : []),
  ];
}

function growth(label: string, maxSurge: number | string, podsPerMachine: number) {
  let earlier: number | undefined;
  for (const machines of [50, 500, 5000]) {
    const { seconds, stdout, megabytes } = median(machines < 5000 ? 3 : 1, [
      "--import",
      reportPeak,
      ...planArgs(machines, maxSurge, podsPerMachine),
    ]);
    const [{ created }] = JSON.parse(stdout).pools;
    if (created !== machines) throw new Error(`${created} of ${machines} machines were replaced`);
    const ratio = earlier ? `, ${(seconds / earlier).toFixed(1)}x the last` : "";
    console.log(`${machines} machines, ${label}: ${seconds.toFixed(2)} s, ${megabytes.toFixed(0)} MB${ratio}`);
    earlier = seconds;
  }
}

try {
  const bare = median(21, ["-e", "0"]).seconds;
  const example = ["before", "after", "workloads", "rules"].map((name) => `examples/plan/${name}.yaml`);
  const small = {
    "6 machines": planArgs(6, 1, 0),
    "the bundled example": [
      "dist/rollwright.cjs",
      "plan",
      ...["--from", "--to", "--workloads", "--rules"].flatMap((flag, at) => [flag, example[at]!]),
    ],
  };
  console.log(`node -e 0: ${(bare * 1000).toFixed(0)} ms`);
  for (const [label, args] of Object.entries(small)) {
    const { seconds } = median(21, args);
    console.log(`${label}: ${(seconds * 1000).toFixed(0)} ms, ${(seconds / bare).toFixed(1)}x node -e 0`);
  }
  growth("maxSurge 1", 1, 0);
  if (process.argv.includes("--full")) {
    growth("maxSurge 1, 30 pods each", 1, 30);
    growth("maxSurge 10%, 30 pods each", "10%", 30);
  }
} finally {
  rmSync(folder, { recursive: true });
}
