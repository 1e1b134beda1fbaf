import { setFlagsFromString } from "node:v8";
import { type Command, Option } from "commander";
import { InputError } from "../../api/errors.ts";
import { loadEndpoint } from "../../kube/live/kubeconfig.ts";
import { createLogger, logLevels } from "../../kube/live/log.ts";
import { type ClusterFlags, systemNamespaceOf, withClusterFlags } from "../cluster.ts";
import { wholeNumber } from "../options.ts";
import { type Address, parseAddress } from "../run/listen.ts";
import { runManager } from "../run/manager.ts";
import { shutdownSignal } from "../run/signals.ts";
import type { WebhookOptions } from "../run/webhook.ts";

interface Flags extends ClusterFlags {
  watchFilter?: string;
  systemNamespace?: string;
  leaseSeconds: number;
  logLevel: string;
  healthAddr?: Address;
  metricsAddr?: Address;
  webhookAddr?: Address;
  webhookService?: string;
  webhookUrl?: string;
  runtimeExtensionClientCertFile?: string;
  runtimeExtensionClientKeyFile?: string;
}

const examples = `
It acts only while it holds its Lease and none of Cluster API's own managers holds theirs.

Examples:
  rollwright run --kubeconfig management.kubeconfig --metrics-addr 127.0.0.1:8080
  rollwright run --namespace team-a
  rollwright run --health-addr :9440 --webhook-addr :9443 --webhook-service rollwright`;

export function define(command: Command): void {
  withClusterFlags(command, "manage this namespace only (default: all)")
    .description("Run the controller manager, in place of Cluster API's core, control-plane and bootstrap managers.")
    .option("--watch-filter <value>", "manage only clusters with this cluster.x-k8s.io/watch-filter label")
    .option(
      "--system-namespace <name>",
      "holds the Lease and the webhook's Secret (default: the pod's, or kube-system)",
    )
    .option("--lease-seconds <n>", "how long a standby waits for a silent leader", wholeNumber(3, 9999), 15)
    .addOption(new Option("--log-level <level>", "the least to log").choices(logLevels).default("info"))
    .option("--health-addr <host:port>", "serve /healthz and /readyz", parseAddress)
    .option(
      "--metrics-addr <host:port>",
      "serve /metrics; beyond loopback, over HTTPS to authorized callers",
      parseAddress,
    )
    .option("--webhook-addr <host:port>", "serve conversion and validation, and keep the CRDs current", parseAddress)
    .addOption(
      new Option("--webhook-service <name>", "the Service that leads there, on port 443").conflicts("webhookUrl"),
    )
    .option("--webhook-url <url>", "or the https URL that does")
    .option("--runtime-extension-client-cert-file <file>", "the certificate to present to extensions")
    .option("--runtime-extension-client-key-file <file>", "its key")
    .addHelpText("after", examples)
    .action(run);
}

async function run(flags: Flags): Promise<void> {
  const { runtimeExtensionClientCertFile: certFile, runtimeExtensionClientKeyFile: keyFile } = flags;
  if (!certFile !== !keyFile) throw new InputError("the extension client's certificate and key files go together");
  // On a large host V8 lets garbage grow to three times the live heap before it collects any.
  setFlagsFromString("--heap-growing-percent=50");
  const endpoint = await loadEndpoint(flags);
  const systemNamespace = systemNamespaceOf(flags, endpoint);
  await runManager(
    {
      endpoint,
      systemNamespace,
      // Someone who starts one by hand may not know of the manager that is installed.
      yields: !flags.systemNamespace && !endpoint.inCluster,
      log: createLogger(flags.logLevel),
      namespace: flags.namespace,
      watchFilter: flags.watchFilter,
      leaseSeconds: flags.leaseSeconds,
      health: flags.healthAddr,
      metrics: flags.metricsAddr,
      webhook: webhookOf(flags, systemNamespace),
      extensions: { certFile, keyFile },
    },
    shutdownSignal(),
  );
}

function webhookOf(flags: Flags, namespace: string): WebhookOptions | undefined {
  const { webhookAddr: address, webhookService: service, webhookUrl: url } = flags;
  const via = service ? { service } : url ? { url } : undefined;
  if (!address !== !via) throw new InputError("--webhook-addr goes together with --webhook-service or --webhook-url");
  if (url && !(url.startsWith("https://") && URL.canParse(url)))
    throw new InputError("--webhook-url must be an https URL");
  return address && via && { address, namespace, via };
}
