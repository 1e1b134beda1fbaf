import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { Command } from "commander";
import { parseAssumptions } from "../../plan/assume.ts";
import { kubeconfigIn } from "../../sandbox/folder.ts";
import { defaultSimulation } from "../../sandbox/provider.ts";
import { readRules } from "../../updater/rules-file.ts";
import { repeated } from "../options.ts";
import { shutdownSignal } from "../run/signals.ts";
import { runSandbox } from "../sandbox/sandbox.ts";

interface Flags {
  dir?: string;
  assume?: string[];
  rules?: string;
  manager: boolean;
  auditLog?: string;
}

const examples = `
It needs etcd, kube-apiserver, kube-controller-manager and kube-scheduler, on PATH or in KUBEBUILDER_ASSETS.

Examples:
  rollwright sandbox --dir /tmp/sandbox
  kubectl --kubeconfig /tmp/sandbox/kubeconfig apply -f examples/sandbox
  rollwright sandbox --rules examples/rules/sandbox.yaml --assume provision=20s`;

export function define(command: Command): void {
  command
    .description("Start a real Kubernetes control plane on loopback, with the manager and simulated machines.")
    .option("--dir <dir>", "where the kubeconfig and logs go (default: ~/.rollwright/sandbox)")
    .option(
      "--assume <k=v,...>",
      "how long provision, delete, inPlace, podStart and podStop take, and a node's cpu and memory",
      repeated,
    )
    .option("--rules <file>", "update in place what these InPlaceRules cover; their commands are not run")
    .option("--no-manager", "start no manager, so that you can run your own")
    .option("--audit-log <file>", "record every request to the API server")
    .addHelpText("after", examples)
    .action(run);
}

async function run(flags: Flags): Promise<void> {
  const dir = resolve(flags.dir ?? join(homedir(), ".rollwright", "sandbox"));
  await runSandbox(
    {
      dir,
      simulation: { ...defaultSimulation, ...parseAssumptions(flags.assume ?? []) },
      rules: flags.rules === undefined ? undefined : await readRules(flags.rules),
      manager: flags.manager,
      auditLog: flags.auditLog && resolve(flags.auditLog),
      onReady() {
        console.log(`The sandbox is ready. Logs are in ${join(dir, "logs")}, and Ctrl-C stops it.\n`);
        console.log(`  export KUBECONFIG=${kubeconfigIn(dir)}`);
      },
    },
    shutdownSignal(),
  );
}
