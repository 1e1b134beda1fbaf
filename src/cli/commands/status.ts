import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import { messageOf } from "../../api/errors.ts";
import { json, plain } from "../../plan/report/terminal.ts";
import { type ClusterFlags, connect, withClusterFlags } from "../cluster.ts";
import { outputOption } from "../options.ts";
import { type Lister, readFleet, watchingLister } from "../steering/fleet.ts";
import { type Progress, progressLines, progressOf } from "../steering/progress.ts";

interface Flags extends ClusterFlags {
  allNamespaces?: boolean;
  watch?: boolean;
  output: "text" | "json";
}

export function define(command: Command): void {
  withClusterFlags(command, "the namespace to show (default: the context's, or else all)")
    .description("Show the progress of every pool and control plane, and what each is waiting for. It only reads.")
    .option("-A, --all-namespaces", "show every namespace")
    .option("-w, --watch", "keep showing changes until interrupted")
    .addOption(outputOption(["text", "json"]))
    .addHelpText("after", "\nExamples:\n  rollwright status -A\n  rollwright status --watch -n production")
    .action(async (flags: Flags) => {
      const api = await connect(flags);
      const namespace = flags.allNamespaces ? undefined : (flags.namespace ?? api.transport.endpoint.namespace);
      const render = (pools: Progress[]): string =>
        flags.output === "json" ? json({ pools }) : `${progressLines(pools).join("\n")}\n`;
      const look = async (list: Lister): Promise<string> => render(progressOf(await readFleet(list)));
      try {
        if (!flags.watch) return void process.stdout.write(await look((kind) => api.list(kind, { namespace })));
        const watching = watchingLister(api, namespace);
        try {
          await watch(() => look(watching.list), process.stdout.isTTY && flags.output === "text");
        } finally {
          watching.stop();
        }
      } finally {
        api.close();
      }
    });
}

/** Redraws a terminal, and otherwise prints each new state after the last. Only the first look may fail it. */
async function watch(look: () => Promise<string>, redraw: boolean): Promise<void> {
  const { stdout } = process;
  let shown: string | undefined;
  while (stdout.writable) {
    const text = await look().catch((error) => {
      if (shown === undefined) throw error;
      return console.error(`rollwright: ${plain(messageOf(error))}; retrying`);
    });
    if (text !== undefined && text !== shown) {
      stdout.write(redraw ? `\x1b[H\x1b[J${fitted(text)}` : `${shown ? "\n" : ""}${text}`);
    }
    shown = text ?? "";
    await sleep(text === undefined ? 5000 : 500);
  }
}

/** What would scroll off the screen could never be redrawn. */
function fitted(text: string): string {
  const { rows, columns } = process.stdout;
  if (!rows || !columns) return text;
  const lines = text.trimEnd().split("\n");
  let room = rows - 2;
  const fitting = lines.filter((line) => {
    room -= Math.ceil(line.length / columns);
    return room >= 0;
  });
  return fitting.length < lines.length
    ? `${fitting.join("\n")}\n… ${lines.length - fitting.length} more lines\n`
    : text;
}
