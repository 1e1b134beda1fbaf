import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { vi } from "vitest";
import { installDefinitions } from "../../src/kube/live/definitions.ts";
import { components, kubeconfigFor } from "../../src/sandbox/components.ts";
import { ControlPlane } from "../../src/sandbox/control-plane.ts";
import { defaultSimulation } from "../../src/sandbox/provider.ts";
import type { SimulatedControlPlanes } from "../../src/simulator/control-plane.ts";
import type { Rule } from "../../src/updater/rules.ts";
import { startRollwright } from "./cli.ts";
import { program } from "./needs.ts";

/** Retries until `check` stops throwing, and gives its result. */
export const eventually = <T>(check: () => T | Promise<T>, seconds = 120, interval = 100) =>
  vi.waitFor(check, { timeout: seconds * 1000, interval });

/** `kubectl(["get", "nodes"])` gives its output or throws its complaint. Input that is not text goes as JSON. */
export const kubectlFor = (kubeconfig: string) => async (args: string[], input?: unknown) => {
  const flags = ["--kubeconfig", kubeconfig, "--cache-dir", join(dirname(kubeconfig), "kubectl-cache")];
  const child = spawn(program("kubectl")!, [...flags, ...args]);
  child.stdin.on("error", () => {}).end(typeof input === "string" ? input : JSON.stringify(input));
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  if (code !== 0) throw new Error(`kubectl ${args.join(" ")}: ${stderr}`);
  return stdout;
};

/**
 * A real etcd and kube-apiserver. `crds` are installed before `also` starts, so that the garbage
 * collector knows them at once. Call `close` afterwards.
 */
export async function startApiServer({
  crds = [] as any[],
  also = [] as ("kube-controller-manager" | "kube-scheduler")[],
  audit = false,
} = {}) {
  const dir = await mkdtemp(join(tmpdir(), "rollwright-test-"));
  const controlPlane = await ControlPlane.create({
    dir,
    components: ["etcd", "kube-apiserver", ...also],
    auditLog: audit ? join(dir, "audit.log") : undefined,
    locate: program,
  });
  await controlPlane.start("etcd", "kube-apiserver");
  await installDefinitions(controlPlane.api, crds, "test");
  await controlPlane.start(...also);
  await writeFile(join(dir, "kubeconfig"), controlPlane.kubeconfig);
  return handleOf(dir, controlPlane, () => controlPlane.close());
}

function handleOf(dir: string, controlPlane: ControlPlane, stop: () => Promise<void>) {
  const kubeconfig = join(dir, "kubeconfig");
  return {
    dir,
    kubeconfig,
    controlPlane,
    api: controlPlane.api,
    kubectl: kubectlFor(kubeconfig),
    /** The path of a kubeconfig for a user who has no rights until a test grants some. */
    async kubeconfigAs(user: string, groups: string[] = []) {
      const path = join(dir, `${user}.kubeconfig`);
      await writeFile(path, await kubeconfigFor(controlPlane.setup, user, groups));
      return path;
    },
    audit: () => readAudit(join(dir, "audit.log")),
    async close() {
      await stop();
      await rm(dir, { recursive: true, force: true });
    },
  };
}

/** A long-running command, such as `run`. */
export function startDaemon(args: string[]) {
  const child = startRollwright(args, { KUBEBUILDER_ASSETS: dirname(program("kube-apiserver")!) });
  const exited = once(child, "exit").then(([code]) => code);
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (output += chunk));
  const kill = () => child.kill("SIGKILL");
  process.once("exit", kill);
  exited.then(() => process.off("exit", kill));
  return {
    child,
    exited,
    output: () => output,
    /** Waits until it has printed this. */
    async says(words: string) {
      await eventually(() => {
        if (!output.includes(words) && child.exitCode === null) throw new Error(`no "${words}" in:\n${output}`);
      });
      if (!output.includes(words)) throw new Error(`it exited before saying "${words}":\n${output}`);
    },
    /** Gives its exit code. */
    stop(signal: NodeJS.Signals = "SIGTERM") {
      child.kill(signal);
      return exited;
    },
  };
}

export type Daemon = ReturnType<typeof startDaemon>;
export type ApiServer = Awaited<ReturnType<typeof startApiServer>>;

/** The requests so far, each with `verb`, `user`, `userAgent`, `objectRef` and `responseStatus`. */
export const readAudit = async (path: string) =>
  (await readFile(path, "utf8"))
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));

/** The whole sandbox, in this process, so that a test can restart its programs. Machines and pods are quick. */
export async function startSandbox({ manager = true, rules = undefined as Rule[] | undefined, simulation = {} } = {}) {
  const dir = await mkdtemp(join(tmpdir(), "rollwright-test-"));
  const quick = { provision: 0.5, delete: 0, inPlace: 0.5, podStart: 0.3, podStop: 0 };
  const options = { dir, manager, rules, locate: program, auditLog: join(dir, "audit.log") };
  const stop = new AbortController();
  const { runSandbox } = await import("../../src/cli/sandbox/sandbox.ts");
  let running: Promise<void>;
  const [controlPlane, controlPlanes] = await new Promise<[ControlPlane, SimulatedControlPlanes]>((resolve, reject) => {
    const onReady = (...parts: [ControlPlane, SimulatedControlPlanes]) => resolve(parts);
    running = runSandbox(
      { ...options, simulation: { ...defaultSimulation, ...quick, ...simulation }, onReady },
      stop.signal,
    );
    running.catch(reject);
  });
  const close = () => {
    stop.abort();
    return running;
  };
  return { ...handleOf(dir, controlPlane, close), controlPlanes };
}

/** The controller manager and the scheduler would come back by themselves, but after backing off for up to a minute. */
export async function restartApiServer({ controlPlane }: ApiServer, meanwhile: () => Promise<unknown>) {
  await controlPlane.stop("kube-apiserver", "kube-controller-manager", "kube-scheduler");
  await meanwhile();
  await controlPlane.start("kube-apiserver");
  await controlPlane.start(...components);
}
