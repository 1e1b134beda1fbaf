import type { Command } from "commander";
import { defineDirection } from "../takeover/command.ts";
import { takeoverSteps } from "../takeover/take.ts";

const examples = `
Install Rollwright first: it stands by until this runs. No machine changes, and a rollout goes on where it was.
If it is interrupted, run it again, or run \`rollwright handback\`.

Examples:
  rollwright takeover --dry-run
  rollwright takeover --context management`;

export function define(command: Command): void {
  command
    .description("Stop Cluster API's core, control-plane and bootstrap managers, and give their fleet to Rollwright.")
    .addHelpText("after", examples);
  defineDirection(command, takeoverSteps, "Rollwright manages this fleet. `rollwright handback` gives it back.");
}
