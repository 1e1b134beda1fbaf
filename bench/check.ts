// Times `rollwright check` on 150,000 pods and 5,000 budgets against a process that only parses the same file.
// Run `npm run build` first, then `npx tsx bench/check.ts`.
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { dump } from "./dump.ts";

const build = process.env.ROLLWRIGHT_BUILD ?? join(import.meta.dirname, "../dist/rollwright.cjs");
const [rounds, mostRatio] = [3, 3];

function seconds(args: string[]): number {
  const start = performance.now();
  const { status, stderr } = spawnSync(process.execPath, args, { stdio: ["ignore", "ignore", "pipe"] });
  if (status !== 0) throw new Error(`node ${args.join(" ")} exited with ${status}: ${stderr}`);
  return (performance.now() - start) / 1000;
}

const dir = mkdtempSync(join(tmpdir(), "rollwright-bench-"));
try {
  const file = join(dir, "dump.json");
  writeFileSync(file, JSON.stringify({ apiVersion: "v1", items: [...dump(5000, 5000, 30)], kind: "List" }));
  let [parsing, checking] = [Number.POSITIVE_INFINITY, Number.POSITIVE_INFINITY];
  for (let round = 0; round < rounds; round++) {
    parsing = Math.min(parsing, seconds(["-e", "JSON.parse(fs.readFileSync(process.argv[1], 'utf8'))", file]));
    checking = Math.min(checking, seconds([build, "check", "--workloads", file, "-o", "json"]));
  }
  const ratio = checking / parsing;
  console.log(
    `5,000 nodes, 150,000 pods, 5,000 budgets: ${Math.round(statSync(file).size / 1e6)} MB, best of ${rounds}`,
  );
  console.log(
    `JSON.parse ${parsing.toFixed(2)} s, check ${checking.toFixed(2)} s: ${ratio.toFixed(2)}x (at most ${mostRatio}x)`,
  );
  if (ratio > mostRatio) process.exitCode = 1;
} finally {
  rmSync(dir, { recursive: true });
}
