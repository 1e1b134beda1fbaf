import { execFile } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { connect } from "node:net";
import { join } from "node:path";
import { promisify } from "node:util";
import { crds } from "../../../src/api/crds.ts";
import { toBase64 } from "../../../src/kubeadm/encoding.ts";
import { freePort, Program } from "../../../src/sandbox/programs.ts";
import { certificates } from "../../support/hooks.ts";
import { startApiServer } from "../../support/sandbox.ts";
import { builtRollwright } from "./build.ts";
import { requirePrivateNetwork } from "./network.ts";
import { until } from "./until.ts";
import { manifestsOf, type UpstreamProgram, upstreamManagers, upstreamPath, upstreamPrograms } from "./upstream.ts";

export type ProgramName = UpstreamProgram | "rollwright";

export interface ManagementOptions {
  system: "upstream" | "rollwright";
  /** Upstream's in-memory provider. One fits in a network namespace. */
  provider?: boolean;
  /** Upstream's test extension, registered as the ExtensionConfig `test-extension`. */
  extension?: boolean;
  audit?: boolean;
  /** More CRDs, installed before the garbage collector starts. */
  crds?: any[];
  also?: "kube-scheduler"[];
  /** More flags for each program. They come last, so they win. */
  flags?: Partial<Record<ProgramName, string[]>>;
}

const isDefinition = ({ kind }) => kind === "CustomResourceDefinition";

/** A fresh API server with a garbage collector, and one system's managers. Each program is a user of its own name. */
export async function startManagement(options: ManagementOptions) {
  requirePrivateNetwork();
  const ours = options.system === "rollwright";
  const managers: ProgramName[] = ours ? ["rollwright"] : [...upstreamManagers];
  const installed = [...(ours ? [] : upstreamManagers), ...(options.provider ? ["dev-provider" as const] : [])];
  const tls = await certificates();
  const caBundle = toBase64(tls.ca.cert);
  const ports = {} as Record<ProgramName, number>;
  for (const name of ["rollwright", ...Object.keys(upstreamPrograms)]) ports[name] = await freePort();
  const urlOf = (name: ProgramName) => `https://127.0.0.1:${ports[name]}`;
  const manifests = new Map(installed.map((name) => [name, manifestsOf(name, urlOf(name), caBundle)]));
  const objects = [...manifests.values()].flat();
  const server = await startApiServer({
    crds: [...(ours ? crds() : []), ...objects.filter(isDefinition), ...(options.crds ?? [])],
    also: ["kube-controller-manager", ...(options.also ?? [])],
    audit: options.audit,
  });
  const programs = new Map<ProgramName, Program>();
  const logOf = (name: ProgramName) => join(server.dir, "logs", `${name}.log`);

  async function commandOf(name: ProgramName): Promise<string[]> {
    if (name === "rollwright") {
      const webhook = [`--webhook-addr=127.0.0.1:${ports[name]}`, `--webhook-url=${urlOf(name)}`];
      return [process.execPath, builtRollwright(), "run", ...webhook];
    }
    return [
      "POD_IP=127.0.0.1",
      // The provider asks Docker about every template. It must not find a daemon.
      `DOCKER_HOST=unix://${server.dir}/no-docker`,
      upstreamPath(name),
      `--feature-gates=${upstreamPrograms[name].gates}`,
      `--webhook-cert-dir=${server.dir}`,
      `--webhook-port=${ports[name]}`,
      `--health-addr=127.0.0.1:${await freePort()}`,
      `--diagnostics-address=127.0.0.1:${await freePort()}`,
    ];
  }

  /** Starts or restarts a program, and waits until its webhooks listen. */
  async function start(name: ProgramName, flags = options.flags?.[name] ?? []) {
    const kubeconfig = `--kubeconfig=${await server.kubeconfigAs(name, ["system:masters"])}`;
    const program = new Program("env", [...(await commandOf(name)), kubeconfig, ...flags], logOf(name));
    programs.set(name, program);
    await until(() => program.running && accepts(ports[name]));
    if (!program.running) throw new Error(`${name} stopped. Its log ends:\n${program.lastWords()}`);
  }

  const management = {
    ...server,
    managers,
    programs,
    manifests,
    tls,
    start,
    /** Kills programs outright. */
    stop: (...names: ProgramName[]) => Promise.all(names.map((name) => programs.get(name)?.stop())),
    log: (name: ProgramName) => readFileSync(logOf(name), "utf8"),
    /** Runs one of our commands against this server. Gives its output, or throws its complaint. */
    async rollwright(...args: string[]) {
      const command = [builtRollwright(), ...args, "--kubeconfig", server.kubeconfig];
      return (await promisify(execFile)(process.execPath, command)).stdout;
    },
    /** Registers an extension that serves with `tls.server`. */
    async register(name: string, url: string, settings = {}) {
      const spec = { clientConfig: { url, caBundle }, namespaceSelector: {}, settings };
      const config = { apiVersion: "runtime.cluster.x-k8s.io/v1beta2", kind: "ExtensionConfig", metadata: { name } };
      await server.kubectl(["apply", "-f", "-"], { ...config, spec });
      await server.kubectl(["wait", `extensionconfig/${name}`, "--for=condition=Discovered", "--timeout=2m"]);
    },
    async close() {
      await management.stop(...programs.keys());
      await server.close();
    },
  };

  try {
    await writeFile(join(server.dir, "tls.crt"), tls.server.cert);
    await writeFile(join(server.dir, "tls.key"), tls.server.key, { mode: 0o600 });
    for (const object of objects) if (object.webhooks) await server.api.apply(object, "test");
    const names = new Set([...managers, ...installed, ...(options.extension ? ["test-extension" as const] : [])]);
    await Promise.all([...names].map((name) => start(name)));
    if (ours) await until(() => server.kubectl(["get", "validatingwebhookconfiguration", "rollwright"]));
    if (options.extension) {
      await management.register("test-extension", urlOf("test-extension"), { extensionConfigName: "test-extension" });
    }
  } catch (error) {
    await management.close();
    throw error;
  }
  return management;
}

export type Management = Awaited<ReturnType<typeof startManagement>>;

async function accepts(port: number) {
  const socket = connect(port, "127.0.0.1");
  await once(socket, "connect");
  socket.destroy();
}
