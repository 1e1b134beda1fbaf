import type { Command } from "commander";
import { defineDirection } from "../takeover/command.ts";
import { handbackSteps } from "../takeover/give.ts";

const examples = `
It refuses while an object uses something that Cluster API does not have. No machine changes, and a rollout goes on
where it was. If it is interrupted, run it again, or run \`rollwright takeover\`.

Examples:
  rollwright handback --dry-run
  rollwright handback --context management`;

export function define(command: Command): void {
  command
    .description("Undo `takeover`: restore Cluster API's CRDs, webhooks and managers, and make Rollwright stand by.")
    .option("--skip-nodes", "contact no workload cluster, and so leave any cordon or annotation of ours on its Nodes")
    .addHelpText("after", examples);
  defineDirection(command, handbackSteps, "The fleet is Cluster API's. Rollwright stands by, and can be uninstalled.");
}
