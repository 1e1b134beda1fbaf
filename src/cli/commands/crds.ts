import type { Command } from "commander";
import { dump } from "js-yaml";
import { crds } from "../../api/crds.ts";

export function define(command: Command): void {
  command
    .description(
      "Print the CustomResourceDefinitions, serving v1beta2 alone. The manager adds v1beta1 when it installs them itself, with its conversion webhook.",
    )
    .addHelpText(
      "after",
      `
Examples:
  rollwright crds > crds.yaml
  rollwright crds | kubectl apply --server-side -f -`,
    )
    .action(() => {
      const documents = crds().map((definition) => dump(definition, { lineWidth: -1, noRefs: true }));
      process.stdout.write(documents.join("---\n"));
    });
}
