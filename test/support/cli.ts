import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { text } from "node:stream/consumers";

const root = join(import.meta.dirname, "../..");

// `npm test` builds first and names the build here; a bare `vitest` run uses the source.
const entry = process.env.ROLLWRIGHT_BUILD
  ? [process.env.ROLLWRIGHT_BUILD]
  : ["--import", "tsx", join(root, "src/cli/main.ts")];

/** Starts the command line as a user would. */
export const startRollwright = (args: string[], env = {}) =>
  spawn(process.execPath, [...entry, ...args], { cwd: root, env: { ...process.env, ...env } });

/** Runs the command line to its end. */
export async function rollwright(args: string[], { stdin = "" as string | Buffer, env = {} } = {}) {
  const child = startRollwright(args, env);
  child.stdin.on("error", () => {}).end(stdin);
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  return { code, stdout, stderr };
}
