import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, existsSync, openSync, readFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { delimiter, join } from "node:path";
import { InputError } from "../api/errors.ts";

const installCommand =
  "micromamba create -y -p ~/.rollwright/tools -c conda-forge etcd kubernetes-server kubernetes-client";

/** The full path of a program in KUBEBUILDER_ASSETS or on PATH. */
export function locate(name: string): string | undefined {
  const folders = [process.env.KUBEBUILDER_ASSETS, ...(process.env.PATH ?? "").split(delimiter)];
  return folders.flatMap((folder) => (folder ? [join(folder, name)] : [])).find(existsSync);
}

export const notInstalled = (names: string[]): InputError =>
  new InputError(
    `${names.join(", ")}: not found on PATH or in KUBEBUILDER_ASSETS. To install:\n` +
      `  ${installCommand}\n  export PATH=~/.rollwright/tools/bin:$PATH`,
  );

/**
 * Becomes the program, after leaving behind a shell that kills its process group when our end of the pipe
 * closes. The kernel closes it however we die, so not even SIGKILL leaves the program running.
 */
const tether = 'exec 3<&0; (read -r _ <&3; kill -s KILL 0) & exec "$@" </dev/null 3<&-';

/** A running program, with its output in a log file. */
export class Program {
  readonly ended: Promise<void>;
  readonly #child: ChildProcess;
  readonly #log: string;

  constructor(path: string, args: string[], log: string) {
    const output = openSync(log, "a", 0o600);
    this.#log = log;
    this.#child = spawn("/bin/sh", ["-c", tether, "sh", path, ...args], {
      detached: true,
      stdio: ["pipe", output, output],
      // Both etcd and Go's HTTP client take settings from the environment.
      env: { PATH: process.env.PATH },
    });
    closeSync(output);
    this.ended = once(this.#child, "exit").then(() => {});
  }

  get pid(): number | undefined {
    return this.#child.pid;
  }

  get running(): boolean {
    return this.#child.exitCode === null && this.#child.signalCode === null;
  }

  /** The end of its log, indented: the command line escapes any other line break in an error. */
  lastWords(): string {
    return `  ${readFileSync(this.#log, "utf8").trimEnd().split("\n").slice(-8).join("\n  ")}`;
  }

  /** Kills it outright: an API server that is asked nicely waits a minute for its watches. */
  stop(): Promise<void> {
    this.#child.kill("SIGKILL");
    return this.ended;
  }
}

const handedOut = new Set<number>();

/** A free loopback port below the kernel's own range, so that no connection takes it during a restart. */
export async function freePort(): Promise<number> {
  for (;;) {
    // From 19000 up, Cluster API's in-memory provider takes ports without looking.
    const candidate = 10_500 + Math.floor(Math.random() * 8500);
    if (handedOut.has(candidate)) continue;
    const server = createServer().listen(candidate, "127.0.0.1");
    try {
      await once(server, "listening");
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === "EADDRINUSE") continue;
      throw error;
    }
    const { port } = server.address() as AddressInfo;
    handedOut.add(port);
    await once(server.close(), "close");
    return port;
  }
}
