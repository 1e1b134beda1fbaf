// Times `rollwright plan` for one edit to a ClusterClass, over 100 clusters and over 1,000.
// Run `npm run build` first, then `npx tsx bench/fleet-plan.ts`.
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Plan } from "../src/plan/result.ts";

const build = process.env.ROLLWRIGHT_BUILD ?? join(import.meta.dirname, "../dist/rollwright.cjs");
const example = (name: string): string =>
  readFileSync(join(import.meta.dirname, "../examples/cluster-class/before", name), "utf8");
const [workersInEach, mostRatio] = [6, 12];

function secondsFor(clusters: number, dir: string): number {
  const [from, to] = [join(dir, "fleet.yaml"), join(dir, "class.yaml")];
  const cluster = example("cluster.yaml");
  const fleet = Array.from({ length: clusters }, (_, at) => cluster.replace("name: shop", `name: shop-${at}`));
  writeFileSync(from, [example("class.yaml"), ...fleet].join("---\n"));
  writeFileSync(to, example("class.yaml").replace("template: node-", "template: hardened-"));
  const start = performance.now();
  const output = execFileSync(process.execPath, [build, "plan", "--from", from, "--to", to, "-o", "json"], {
    maxBuffer: 2 ** 30,
  });
  const seconds = (performance.now() - start) / 1000;
  const replaced = (JSON.parse(output.toString()) as Plan).pools.reduce((sum, { created }) => sum + created, 0);
  if (replaced !== clusters * workersInEach)
    throw new Error(`${replaced} machines were replaced in ${clusters} clusters`);
  console.log(`${clusters} clusters, ${replaced} machines replaced: ${seconds.toFixed(2)} s`);
  return seconds;
}

const dir = mkdtempSync(join(tmpdir(), "rollwright-bench-"));
try {
  const few = secondsFor(100, dir);
  const ratio = secondsFor(1000, dir) / few;
  console.log(`${ratio.toFixed(1)}x (at most ${mostRatio}x)`);
  if (ratio > mostRatio) process.exitCode = 1;
} finally {
  rmSync(dir, { recursive: true });
}
