import { type Command, Option } from "commander";
import type { Finding } from "../../api/finding.ts";
import { readWorkloads } from "../../input/workloads.ts";
import { failedWith } from "../../kube/port.ts";
import { check } from "../../plan/check/check.ts";
import { checkReports } from "../../plan/check/report.ts";
import type { Check } from "../../plan/check/result.ts";
import { type ClusterFlags, connect, withClusterFlags } from "../cluster.ts";
import { outputOption, repeated } from "../options.ts";

interface Options extends ClusterFlags {
  workloads?: string[];
  output: keyof typeof checkReports;
}

const exitCodes: Record<Check["outcome"], number> = { drainable: 0, blocked: 2, unknown: 3 };

const help = `
A PATH is a YAML or JSON file, a folder with its subfolders, or - for standard input, and may be repeated.

Examples:
  # The cluster of the current context, which is only read
  rollwright check

  # A dump of it
  kubectl get -A -o json no,ns,po,pdb,deploy,rs,sts,ds,rc,job,cj,pv,pvc,crd > dump.json
  rollwright check --workloads dump.json

  # A chart's budgets, before they are installed
  helm template shop ./chart | rollwright check --workloads - -o markdown

Exit codes: 0 drainable, 1 bad input or failure, 2 blocked, 3 unknown.`;

export function define(command: Command): void {
  command
    .description("Say whether each node of a Kubernetes cluster can be drained, and what is in the way.")
    .addOption(
      new Option("--workloads <path>", "a dump of a cluster, or manifests (default: the live cluster)")
        .argParser(repeated)
        .conflicts(["kubeconfig", "context"]),
    )
    .addOption(outputOption(Object.keys(checkReports)))
    .addHelpText("after", help);
  withClusterFlags(command, "judge only its pods, and put manifests that name none in it (default: all)").action(
    async (options: Options) => {
      const result = await checkFor(options);
      process.exitCode = exitCodes[result.outcome];
      process.stdout.write(checkReports[options.output](result));
    },
  );
}

async function checkFor({ workloads, ...flags }: Options): Promise<Check> {
  const { namespace } = flags;
  if (workloads) return check(await readWorkloads(workloads, namespace), { namespace });
  const [api, { readLiveWorkloads }] = await Promise.all([connect(flags), import("../../plan/live/workloads.ts")]);
  try {
    // Other namespaces' pods take up room too, so they are read unless that is not allowed.
    const { objects, findings } = await readLiveWorkloads(api).catch(async (error) => {
      if (!namespace || !failedWith(error, 403)) throw error;
      const read = await readLiveWorkloads(api, namespace);
      return { ...read, findings: [...read.findings, otherNamespacesUnread(namespace)] };
    });
    return check(objects, { namespace, findings });
  } finally {
    api.close();
  }
}

const otherNamespacesUnread = (namespace: string): Finding => ({
  severity: "unknown",
  code: "NamespacesUnread",
  message: `Only the pods of ${namespace} could be read, so how much room the nodes have is not known.`,
  fix: "Allow `list` on pods and PodDisruptionBudgets in every namespace.",
  objects: [],
});
