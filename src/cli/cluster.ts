import type { Command } from "commander";
import type { LiveApi } from "../kube/live/api.ts";
import type { Endpoint } from "../kube/live/endpoint.ts";
import type { KubeconfigFlags } from "../kube/live/kubeconfig.ts";

export interface ClusterFlags extends KubeconfigFlags {
  namespace?: string;
}

/** Adds kubectl's flags for naming a cluster. Each command says what a namespace means to it. */
export const withClusterFlags = (command: Command, namespaceHelp: string): Command =>
  command
    .option("--kubeconfig <file>", "the kubeconfig to use (default: as kubectl)")
    .option("--context <name>", "the kubeconfig's context to use")
    .option("-n, --namespace <name>", namespaceHelp);

/** The cluster that the flags name. The HTTP client is loaded here, so that offline commands start without it. */
export async function connect(flags: KubeconfigFlags): Promise<LiveApi> {
  const [{ LiveApi }, { loadEndpoint }] = await Promise.all([
    import("../kube/live/api.ts"),
    import("../kube/live/kubeconfig.ts"),
  ]);
  return new LiveApi(await loadEndpoint(flags));
}

/** Where a Lease is kept. Never the context's namespace: two people would then hold different leases, and both act. */
export const systemNamespaceOf = (flags: { systemNamespace?: string }, endpoint: Endpoint): string =>
  flags.systemNamespace ?? ((endpoint.inCluster && endpoint.namespace) || "kube-system");
