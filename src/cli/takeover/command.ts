import type { Command } from "commander";
import type { LiveApi } from "../../kube/live/api.ts";
import type { KubeconfigFlags } from "../../kube/live/kubeconfig.ts";
import { plain } from "../../plan/report/terminal.ts";
import { connect } from "../cluster.ts";
import { wholeNumber } from "../options.ts";
import type { Options, Step } from "./steps.ts";

/** Makes a command of one direction. `outcome` is what it says once every step has been taken. */
export function defineDirection(
  command: Command,
  stepsOf: (api: LiveApi, options: Options) => Promise<Step[]>,
  outcome: string,
): void {
  command
    .option("--kubeconfig <file>", "an administrator's kubeconfig for the management cluster (default: as kubectl)")
    .option("--context <name>", "the kubeconfig's context to use")
    .option("--dry-run", "make the checks and print the steps, but change nothing")
    .option("--timeout-seconds <n>", "how long to wait for a manager to stop or start", wholeNumber(1, 999_999), 300)
    .action(async (flags: KubeconfigFlags & Options) => {
      const api = await connect(flags);
      try {
        for (const step of await stepsOf(api, flags)) {
          console.log(plain(step.says));
          if (!flags.dryRun) await step.take();
        }
        console.log(flags.dryRun ? "This was a dry run: nothing was changed." : outcome);
      } finally {
        api.close();
      }
    });
}
