// `npm test`: installs the real programs that tests run against, where it can; builds; then runs every test.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, resolve } from "node:path";

const tools = resolve(".tools");
const packages = [
  "kubernetes-server=1.34",
  "kubernetes-client=1.34",
  "kubernetes-node=1.34",
  "etcd",
  "kubernetes-helm",
];
const run = (program, args, env) => spawnSync(program, args, { stdio: "inherit", env: { ...process.env, ...env } });

if (!existsSync(`${tools}/bin/kube-apiserver`) && !process.env.KUBEBUILDER_ASSETS) {
  const { status } = run("micromamba", [
    "create",
    "--yes",
    "--quiet",
    "--prefix",
    tools,
    "--override-channels",
    "--channel",
    "conda-forge",
    ...packages,
  ]);
  if (status !== 0)
    console.warn("Kubernetes could not be installed with micromamba. Tests use what is on PATH, and skip the rest.");
}

const built = run(process.execPath, ["scripts/build.js"]);
const env = { ROLLWRIGHT_BUILD: resolve("dist/rollwright.cjs"), PATH: `${tools}/bin${delimiter}${process.env.PATH}` };
const { status } =
  built.status === 0
    ? run(process.execPath, ["node_modules/vitest/vitest.mjs", "run", ...process.argv.slice(2)], env)
    : built;
process.exit(status ?? 1);
