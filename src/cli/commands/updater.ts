import { constants } from "node:fs";
import { access, mkdir, readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import type { Command } from "commander";
import { dump } from "js-yaml";
import { InputError } from "../../api/errors.ts";
import { kinds } from "../../api/kinds.ts";
import { type HookServer, serveHooks } from "../../hooks/server.ts";
import { Cache } from "../../kube/cache.ts";
import { LiveApi } from "../../kube/live/api.ts";
import { leadWhile } from "../../kube/live/election.ts";
import { loadEndpoint } from "../../kube/live/kubeconfig.ts";
import { createLogger } from "../../kube/live/log.ts";
import { managementPolicy } from "../../kube/live/policies.ts";
import { aborted } from "../../kube/live/waiting.ts";
import { Workloads } from "../../kube/live/workloads.ts";
import { runCommand } from "../../updater/command.ts";
import { authorityIn, registrationOf, serverCredential } from "../../updater/identity.ts";
import type { Rule } from "../../updater/rules.ts";
import { readRules } from "../../updater/rules-file.ts";
import { startUpdater } from "../../updater/updater.ts";
import { type ClusterFlags, systemNamespaceOf, withClusterFlags } from "../cluster.ts";
import { type Address, parseAddress } from "../run/listen.ts";
import { shutdownSignal } from "../run/signals.ts";

interface Flags extends ClusterFlags {
  rules: string;
  listen?: Address;
  url?: string;
  register?: boolean;
  printRegistration?: boolean;
  name: string;
  systemNamespace?: string;
  secretNamespace?: string[];
  caDir?: string;
  clientCaFile?: string;
  outputDir?: string;
}

const examples = `
Only a caller with a client certificate from the updater's own CA gets in. Registering stores one in a Secret.

Examples:
  rollwright updater --rules rules.yaml --register
  rollwright updater --rules rules.yaml --register --listen 0.0.0.0:9444 --url https://bastion.example.com:9444`;

export function define(command: Command): void {
  withClusterFlags(command, "serve this namespace only (default: all)")
    .description("Serve the in-place hooks from a rules file, to Rollwright's manager or Cluster API's.")
    .requiredOption("--rules <file>", "the InPlaceRules file; commands run in its folder")
    .option("--listen <host:port>", "where to listen (default: 127.0.0.1:9444)", parseAddress)
    .option("--url <url>", "where the manager reaches it (default: https:// and the --listen address)")
    .option("--register", "apply its ExtensionConfig and the manager's client certificate on starting")
    .option("--print-registration", "print those objects instead, private key included, and exit")
    .option("--name <name>", "of its ExtensionConfig and its Lease", "rollwright-updater")
    .option("--system-namespace <name>", "where its Lease is kept (default: the pod's, or kube-system)")
    .option("--secret-namespace <name...>", "where the client certificate goes (default: the system namespace)")
    .option("--ca-dir <dir>", "where its CA is kept (default: ~/.local/state/rollwright/NAME)")
    .option("--client-ca-file <file>", "also admit every client certificate that this CA signs")
    .option("--output-dir <dir>", "keep each command's latest output here (default: drop it)")
    .addHelpText("after", examples)
    .action(serve);
}

async function serve(flags: Flags): Promise<void> {
  const { name, namespace, outputDir } = flags;
  const folder = dirname(resolve(flags.rules));
  const rules = await readRules(flags.rules);
  for (const rule of rules) await checkCommand(rule, folder, flags.rules);
  const { host = "0.0.0.0", port } = flags.listen ?? { host: "127.0.0.1", port: 9444 };
  const url = urlOf(host, port, flags.url);
  const endpoint = await loadEndpoint(flags);
  const systemNamespace = systemNamespaceOf(flags, endpoint);
  const state = process.env.XDG_STATE_HOME || join(homedir(), ".local", "state");
  const authority = await authorityIn(flags.caDir ?? join(state, "rollwright", name));
  const secretNamespaces = flags.secretNamespace ?? [systemNamespace];
  const registration = await registrationOf(authority, { name, url: url.href, namespace, secretNamespaces });
  if (flags.printRegistration) return void process.stdout.write(registration.map((one) => dump(one)).join("---\n"));

  const credential = await serverCredential(authority, url.hostname.replace(/^\[|\]$/g, ""));
  const clientCa = [authority.cert, ...(flags.clientCaFile ? [await readFile(flags.clientCaFile)] : [])];
  if (outputDir) await mkdir(outputDir, { recursive: true, mode: 0o700 });
  const log = createLogger();

  // Two updaters would run each command twice, so only the Lease's holder listens.
  await leadWhile({ endpoint, namespace: systemNamespace, name, log, signal: shutdownSignal() }, async (term) => {
    const api = new LiveApi(endpoint, { beforeWrite: term.check });
    const cache = new Cache(api, managementPolicy(namespace));
    const workloads = new Workloads(cache, { log, beforeWrite: term.check });
    const commands = { folder, outputFolder: outputDir, signal: term.signal };
    const workload = workloads.get.bind(workloads);
    const updater = startUpdater({ rules, cache, workload, run: (...what) => runCommand(...what, commands) }, log);
    let server: HookServer | undefined;
    try {
      await api.resolve(kinds.Machine);
      server = await serveHooks({ ...credential, clientCa, host, port, handlers: updater.handlers });
      if (flags.register) for (const object of registration) await api.apply(object, "rollwright-updater");
      log.info({ url: url.href, rules: rules.map((rule) => rule.name), registered: flags.register }, "serving");
      await aborted(term.signal);
    } finally {
      const stopped = Promise.all([server?.close(), updater.stop()]);
      workloads.close();
      cache.stop();
      api.close();
      await stopped;
    }
  });
}

/** Finding out at the first update would leave a machine drained. */
async function checkCommand({ name, run: [program] = [] }: Rule, folder: string, file: string): Promise<void> {
  if (!program) throw new InputError(`${file}: rule ${name} has no run, which the updater needs`);
  const folders = program.includes("/") ? [folder] : (process.env.PATH ?? "").split(delimiter);
  await Promise.any(folders.map((one) => access(resolve(folder, one, program), constants.X_OK))).catch(() => {
    throw new InputError(`${file}: rule ${name} runs ${JSON.stringify(program)}, which is missing or not executable`);
  });
}

function urlOf(host: string, port: number, given: string | undefined): URL {
  if (!given && (host === "0.0.0.0" || host === "::" || port === 0)) {
    throw new InputError("this --listen address needs --url, to say where the manager reaches it");
  }
  const address = given ?? `https://${host.includes(":") ? `[${host}]` : host}:${port}`;
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (url?.protocol !== "https:" || url.pathname !== "/") throw new InputError("--url must be https://HOST[:PORT]");
  return url;
}
