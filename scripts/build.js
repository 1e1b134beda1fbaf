// Builds dist/: the command line as one bundle with its code cache, and `rollwright/hooks`.
// --no-types leaves out the declarations. --swap FILE=OTHER builds with OTHER in place of FILE, for a test harness.
import { execFileSync } from "node:child_process";
import { chmodSync, copyFileSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { build } from "esbuild";

const { values } = parseArgs({ options: { "no-types": { type: "boolean" }, swap: { type: "string" } } });
const { dependencies } = JSON.parse(readFileSync("package.json", "utf8"));
const onThePlanPath = ["@exodus/bytes", "commander", "croner", "fast-json-patch", "js-yaml", "semver", "zod"];
const node = (args, options) => execFileSync(process.execPath, args, { encoding: "utf8", ...options });

const [swapped, substitute] = values.swap?.split("=").map((path) => realpathSync(path)) ?? [];
const swap = {
  name: "swap",
  setup: (bundler) =>
    bundler.onLoad({ filter: /\.ts$/ }, ({ path }) =>
      path === swapped ? { contents: readFileSync(substitute) } : undefined,
    ),
};
const common = { bundle: true, platform: "node", target: "node20.19", logLevel: "warning" };

rmSync("dist", { recursive: true, force: true });
await build({
  ...common,
  entryPoints: ["src/cli/main.ts"],
  outfile: "dist/bundle.cjs",
  format: "cjs",
  external: Object.keys(dependencies).filter((name) => !onThePlanPath.includes(name)),
  // A script with a code cache cannot use import(), and Node.js 20.19 can require an ES module.
  supported: { "dynamic-import": false, "object-rest-spread": false },
  define: { "import.meta.url": "bundleUrl" },
  banner: { js: '"use strict";' },
  plugins: swapped ? [swap] : [],
});
// Node.js 20 makes a new hidden class for each `{ ...object, field }`, which is how all of our objects are built.
// Object.assign does not, so it takes the place of the two helpers that esbuild lowers a spread to.
const spreadHelper = /^var (__spreadValues|__spreadProps) = \(a, b\) => (\{\n[\s\S]*?\n\}|.*);$/gm;
writeFileSync(
  "dist/bundle.cjs",
  readFileSync("dist/bundle.cjs", "utf8").replace(spreadHelper, "var $1 = Object.assign;"),
);
await build({
  ...common,
  entryPoints: ["src/hooks/index.ts"],
  outfile: "dist/hooks.js",
  format: "esm",
  packages: "external",
});

copyFileSync(join(import.meta.dirname, "launcher.cjs"), "dist/rollwright.cjs");
chmodSync("dist/rollwright.cjs", 0o755);

// Each of these plans adds the functions that it calls to the code cache.
const example = (path) => join(import.meta.dirname, "../examples", path);
const record = (args, input) =>
  node(["dist/rollwright.cjs", "plan", ...args], { input, env: { ...process.env, ROLLWRIGHT_RECORD_CACHE: "1" } });
record(
  Object.entries({ from: "before", to: "after", workloads: "workloads", rules: "rules" }).flatMap(([flag, file]) => [
    `--${flag}`,
    example(`plan/${file}.yaml`),
  ]),
);
const cluster = example("cluster/cluster.yaml");
record(["--from", cluster, "--to", "-"], readFileSync(cluster, "utf8").replaceAll("v1.33.4", "v1.33.5"));

if (!values["no-types"]) node(["node_modules/typescript/bin/tsc", "-p", "tsconfig.hooks.json"]);
