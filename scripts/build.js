// Bundles the command line, so that a plan starts without resolving hundreds of modules.
import { execFileSync } from "node:child_process";
import { readFileSync, rmSync } from "node:fs";
import { build } from "esbuild";

const { dependencies } = JSON.parse(readFileSync("package.json", "utf8"));
const onThePlanPath = ["@exodus/bytes", "commander", "croner", "fast-json-patch", "js-yaml", "semver", "zod"];

rmSync("dist", { recursive: true, force: true });
await build({
  entryPoints: { rollwright: "src/cli/main.ts", hooks: "src/hooks/index.ts" },
  outdir: "dist",
  chunkNames: "chunks/[name]-[hash]",
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20.19",
  external: Object.keys(dependencies).filter((name) => !onThePlanPath.includes(name)),
  // Bundled CommonJS libraries ask for Node.js's own modules with require.
  banner: {
    js: 'import { createRequire as bundleRequire } from "node:module"; const require = bundleRequire(import.meta.url);',
  },
  logLevel: "warning",
});
if (!process.argv.includes("--no-types")) {
  execFileSync(process.execPath, ["node_modules/typescript/bin/tsc", "-p", "tsconfig.hooks.json"], {
    stdio: "inherit",
  });
}
