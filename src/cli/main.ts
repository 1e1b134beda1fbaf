import { Command } from "commander";
import { InputError, messageOf } from "../api/errors.ts";
import { plain } from "../plan/report/terminal.ts";
import { version } from "./version.ts";

/** Each command lives in commands/<name>.ts, and only the one that runs is loaded. */
const commands: Record<string, string> = {
  plan: "predict what a change will do to your machines, and whether it will finish",
  check: "say whether each node can be drained, and what is in the way",
  convert: "print v1beta1 manifests as v1beta2",
  run: "run the controller manager",
  status: "show every pool's progress, and what each is waiting for",
  rollout: "pause, resume, restart or retry a rollout",
  updater: "serve the in-place hooks from a rules file",
  takeover: "take a fleet over from Cluster API's managers",
  handback: "give it back to them",
  sandbox: "start a local control plane with the manager and a simulated provider",
  crds: "print the CustomResourceDefinitions",
};

async function main(): Promise<void> {
  const program = new Command("rollwright")
    .description("Plans and runs Kubernetes node rollouts.")
    .version(version)
    .showSuggestionAfterError();
  const [first, second] = process.argv.slice(2);
  for (const [name, summary] of Object.entries(commands)) {
    const command = program.command(name).summary(summary);
    if (name !== (first === "help" ? second : first)) continue;
    const { define }: { define(command: Command): void } = await import(`./commands/${name}.ts`);
    define(command);
  }
  await program.parseAsync();
}

// A reader that has seen enough, such as `head`, is not a failure.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
});

main().catch((error) => {
  const unexpected = process.env.ROLLWRIGHT_DEBUG && !(error instanceof InputError);
  console.error(unexpected ? error : `rollwright: ${messageOf(error).split("\n  ").map(plain).join("\n  ")}`);
  process.exitCode = 1;
});
