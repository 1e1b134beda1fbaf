import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { LiveApi } from "../kube/live/api.ts";
import { untrustedEndpoint } from "../kube/live/kubeconfig.ts";
import { type Component, components, kubeconfigFor, prepare, type Setup } from "./components.ts";
import { locate, notInstalled, Program } from "./programs.ts";

export interface ControlPlaneOptions {
  /** Logs go in its `logs` folder. Keys and etcd's data go in a private one that `close` removes. */
  dir: string;
  /** The programs that may be started. By default all four. */
  components?: readonly Component[];
  /** A file to get one JSON line for each request. */
  auditLog?: string;
  locate?(name: string): string | undefined;
  /** Called when a program ends without having been stopped. */
  onCrash?(error: Error): void;
}

export const privatePrefix = "rollwright-state-";
const startupLimit = 180_000;

/** Real Kubernetes control-plane programs on loopback. None outlives this process. */
export class ControlPlane {
  /** An administrator's client. */
  readonly api: LiveApi;
  readonly #running = new Map<Component, Program>();

  private constructor(
    readonly setup: Setup,
    /** The text of an administrator's kubeconfig. */
    readonly kubeconfig: string,
    private readonly privateFolder: string,
    private readonly options: ControlPlaneOptions,
  ) {
    this.api = new LiveApi(untrustedEndpoint(kubeconfig, "the sandbox's kubeconfig"));
  }

  /** Prepares a control plane, and starts nothing yet. */
  static async create(options: ControlPlaneOptions): Promise<ControlPlane> {
    const missing = (options.components ?? components).filter((name) => !(options.locate ?? locate)(name));
    if (missing.length > 0) throw notInstalled(missing);
    await mkdir(join(options.dir, "logs"), { recursive: true });
    const folder = await mkdtemp(join(options.dir, privatePrefix));
    const setup = await prepare(folder, options.auditLog);
    return new ControlPlane(setup, await kubeconfigFor(setup, "admin", ["system:masters"]), folder, options);
  }

  /** Starts or restarts programs with the data and ports they had, and waits for the API server if it can serve. */
  async start(...names: Component[]): Promise<void> {
    this.api.transport.closed.throwIfAborted();
    for (const name of names) if (!this.#running.get(name)?.running) this.#launch(name);
    if (this.#running.has("etcd") && this.#running.has("kube-apiserver")) await this.#ready();
  }

  async stop(...names: Component[]): Promise<void> {
    const programs = names.map((name) => this.#running.get(name));
    for (const name of names) this.#running.delete(name);
    await Promise.all(programs.map((program) => program?.stop()));
  }

  pidOf(name: Component): number | undefined {
    return this.#running.get(name)?.pid;
  }

  async close(): Promise<void> {
    this.api.close();
    await this.stop(...components);
    await rm(this.privateFolder, { recursive: true, force: true });
  }

  #launch(name: Component): void {
    const path = (this.options.locate ?? locate)(name);
    if (!path) throw notInstalled([name]);
    const program = new Program(path, this.setup.flags[name], join(this.options.dir, "logs", `${name}.log`));
    this.#running.set(name, program);
    void program.ended.then(
      () => this.#running.get(name) === program && this.options.onCrash?.(crashOf(name, program)),
    );
  }

  async #ready(): Promise<void> {
    const deadline = Date.now() + startupLimit;
    for (;;) {
      for (const [name, program] of this.#running) if (!program.running) throw crashOf(name, program);
      try {
        await this.api.transport.request({ path: "/readyz" });
        // The default namespace is made a moment after the server calls itself ready.
        return await this.api.transport.request({ path: "/api/v1/namespaces/default" });
      } catch (error) {
        if (Date.now() > deadline || this.api.transport.closed.aborted) throw error;
      }
      await delay(100);
    }
  }
}

const crashOf = (name: Component, program: Program): Error =>
  new Error(`${name} stopped. Its log ends:\n${program.lastWords()}`);
