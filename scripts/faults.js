// `npm run faults`: bundles the seeded fault test, which runs faster that way, and runs it.
import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { build } from "esbuild";

// Under node_modules, so that the bundle finds its packages.
mkdirSync("node_modules/.cache", { recursive: true });
const folder = mkdtempSync("node_modules/.cache/faults-");
const outfile = `${folder}/main.mjs`;
await build({
  entryPoints: ["test/faults/main.ts"],
  outfile,
  bundle: true,
  packages: "external",
  format: "esm",
  platform: "node",
  logLevel: "warning",
});
// Each seed leaves a whole world behind, and a larger nursery collects it more cheaply.
const args = ["--max-semi-space-size=64", outfile, ...process.argv.slice(2)];
const { status } = spawnSync(process.execPath, args, { stdio: "inherit" });
rmSync(folder, { recursive: true });
process.exit(status ?? 1);
