import type { Command } from "commander";
import { InputError } from "../../api/errors.ts";
import { readSources } from "../../input/sources.ts";
import { plain } from "../../plan/report/terminal.ts";
import { convertSources } from "../convert.ts";

export function define(command: Command): void {
  command
    .description(
      "Print v1beta1 manifests as v1beta2, keeping comments, order and every other document. Each field that has to be dropped is named on standard error.",
    )
    .argument("<path...>", "a file, a folder, or - for standard input")
    .addHelpText(
      "after",
      `
Examples:
  rollwright convert cluster.yaml > cluster-v1beta2.yaml
  rollwright convert cluster.yaml | diff cluster.yaml -
  kustomize build overlays/prod | rollwright convert -`,
    )
    .action(async (paths: string[]) => {
      const { text, notes } = convertSources(await readSources(paths));
      if (text.trim() === "") throw new InputError(`found no documents in ${paths.join(", ")}`);
      for (const note of notes) console.error(plain(note));
      process.stdout.write(text);
    });
}
