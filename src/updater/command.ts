import { spawn } from "node:child_process";
import { once, setMaxListeners } from "node:events";
import { open } from "node:fs/promises";
import { join } from "node:path";
import type { Machine } from "../api/types.ts";
import { forHook } from "../hooks/patch.ts";
import type { MachineObjects } from "../hooks/wire.ts";
import type { Rule } from "./rules.ts";

export interface CommandOptions {
  /** Where commands run, and what a relative program is relative to. */
  folder: string;
  /** Where to keep each command's latest output. Otherwise it is dropped, since it may hold secrets. */
  outputFolder?: string;
  /** Ends the commands that are running. */
  signal: AbortSignal;
}

/** Runs a rule's command for one machine, and throws unless it succeeds. No error quotes its output or arguments. */
export async function runCommand(rule: Rule, desired: MachineObjects, options: CommandOptions): Promise<void> {
  const [program = "", ...args] = rule.run ?? [];
  const output =
    options.outputFolder && (await open(outputPath(options.outputFolder, rule, desired.machine), "w", 0o600));
  const sink = output ? output.fd : "ignore";
  let timedOut = false;
  let group: number | undefined;
  // The whole process group goes, or a script's children would outlive it.
  const kill = (): void => {
    try {
      if (group) process.kill(-group, "SIGKILL");
    } catch {
      // It has ended already.
    }
  };
  const timer = setTimeout(() => {
    timedOut = true;
    kill();
  }, rule.timeoutSeconds * 1000);
  // There is one for each machine that is being updated.
  setMaxListeners(0, options.signal);
  options.signal.addEventListener("abort", kill);
  try {
    options.signal.throwIfAborted();
    const child = spawn(program, args, { cwd: options.folder, detached: true, stdio: ["pipe", sink, sink] });
    group = child.pid;
    // A command need not read its input.
    child.stdin?.on("error", () => {}).end(`${JSON.stringify(inputOf(rule, desired))}\n`);
    const [code, signal] = await once(child, "exit").catch((error: NodeJS.ErrnoException) => {
      throw new Error(`${program} could not be started (${error.code})`);
    });
    if (timedOut) throw new Error(`${program} did not finish within ${rule.timeoutSeconds} s`);
    if (code !== 0) throw new Error(`${program} ${signal ? `was ended by ${signal}` : `exited with status ${code}`}`);
  } finally {
    clearTimeout(timer);
    options.signal.removeEventListener("abort", kill);
    if (output) await output.close();
  }
}

const outputPath = (folder: string, rule: Rule, { metadata }: Machine): string =>
  join(folder, `${metadata.namespace}_${metadata.name}_${rule.name}.log`);

const inputOf = (rule: Rule, { machine, infrastructureMachine, bootstrapConfig }: MachineObjects) => ({
  rule: rule.name,
  node: machine.status?.nodeRef?.name,
  addresses: machine.status?.addresses ?? [],
  desired: {
    machine: forHook(machine),
    infrastructureMachine: forHook(infrastructureMachine),
    bootstrapConfig: bootstrapConfig && forHook(bootstrapConfig),
  },
});
