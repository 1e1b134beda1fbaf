import { type Command, Option } from "commander";
import { InputError } from "../../api/errors.ts";
import type { KubeObject } from "../../api/object.ts";
import { manifestsIn } from "../../input/manifests.ts";
import { readSources, type Source } from "../../input/sources.ts";
import { readWorkloads } from "../../input/workloads.ts";
import { parseAssumptions } from "../../plan/assume.ts";
import { isFleetObject, planChange } from "../../plan/change.ts";
import { reports } from "../../plan/report/index.ts";
import type { Plan } from "../../plan/result.ts";
import { type Engine, engines } from "../../rollout/engine.ts";
import { readRules } from "../../updater/rules-file.ts";
import { type AksFlags, planIfAks, withAksFlags } from "../aks.ts";
import { type ClusterFlags, connect, withClusterFlags } from "../cluster.ts";
import { outputOption, repeated } from "../options.ts";

interface Options extends ClusterFlags, AksFlags {
  from?: string[];
  to: string[];
  workloads?: string[];
  rules?: string;
  engine?: Engine["name"];
  assume?: string[];
  at?: string;
  output: keyof typeof reports;
}

const exitCodes: Record<Plan["outcome"], number> = { unchanged: 0, completes: 0, blocked: 2, unknown: 3 };

const help = `
A PATH is a YAML or JSON file, a folder with its subfolders, or - for standard input, and may be repeated.

Examples:
  # An edit to a manifest; this contacts nothing
  rollwright plan --from cluster.yaml --to cluster-new.yaml

  # With the pods and budgets that the drains will meet, and in-place updates
  rollwright plan --from old/ --to new/ --workloads dump.json --rules rules.yaml

  # Against the live management cluster, which is only read
  helm template fleet ./chart | rollwright plan --to - --context management -n fleet

  # An AKS upgrade
  terraform show -json tfplan | rollwright plan --to - --workloads dump.json

  # As a page, for slow machines, merged on a Friday evening
  rollwright plan --to new/ --assume provision=12m --at 2030-03-01T18:00:00+01:00 -o html > plan.html

Exit codes: 0 unchanged or completes, 1 bad input or failure, 2 blocked, 3 unknown.`;

export function define(command: Command): void {
  command
    .description("Predict what applying a change will do to your machines, and whether it will finish.")
    .addOption(
      new Option("--from <path>", "the fleet as it is (default: the live cluster)")
        .argParser(repeated)
        .conflicts(["kubeconfig", "context"]),
    )
    .requiredOption("--to <path>", "the manifests to apply over it", repeated)
    .option("--workloads <path>", "a dump of the workload cluster, or its manifests", repeated)
    .option("--rules <file>", "in-place rules; their commands are never run")
    .addOption(
      new Option(
        "--engine <name>",
        "whose behaviour to predict (default: rollwright, or what the live cluster runs)",
      ).choices(Object.keys(engines)),
    )
    .option(
      "--assume <k=v,...>",
      "the durations provision, delete, inPlace, podStart and podStop; a node's cpu and memory",
      repeated,
    )
    .option("--at <time>", "when the change is applied, in RFC 3339 (default: now)")
    .addOption(outputOption(Object.keys(reports)))
    .addHelpText("after", help);
  withAksFlags(command);
  withClusterFlags(command, "for manifests that name none (default: the context's, or default)").action(
    async (options: Options) => {
      const plan = await planFor(options);
      // Exiting by code, once output has drained, keeps a large report whole in a pipe.
      process.exitCode = exitCodes[plan.outcome];
      process.stdout.write(reports[options.output](plan));
    },
  );
}

function timeOf(at: string | undefined): number {
  if (at === undefined) return Math.floor(Date.now() / 60_000) * 60_000;
  const [, day] = /^(\d{4}-\d\d-\d\d)[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[-+]\d\d:\d\d)$/i.exec(at) ?? [];
  // Date.parse takes 30 February for a day in March.
  if (day && !Number.isNaN(Date.parse(at)) && new Date(day).toISOString().startsWith(day)) return Date.parse(at);
  throw new InputError(`--at ${at}: expected a date and time with its zone, such as 2030-03-01T22:00:00+01:00`);
}

const nothingIn = (option: string, paths: string[], sort: string): InputError =>
  new InputError(`${option}: no ${sort} objects in ${paths.join(", ").replace(/^-$/, "standard input")}`);

/** The wrong file, or the empty output of a tool that failed, must not pass for a change that changes nothing. */
function fleetIn(option: string, paths: string[], sources: Source[], namespace: string | undefined): KubeObject[] {
  const { objects } = manifestsIn(sources, namespace);
  if (objects.some(isFleetObject)) return objects;
  throw nothingIn(option, paths, objects.length > 0 ? "Cluster API" : "Kubernetes");
}

async function planFor(options: Options): Promise<Plan> {
  const common = { assumptions: parseAssumptions(options.assume ?? []), now: timeOf(options.at), findings: [] };
  const engine = options.engine && engines[options.engine];
  const sources = await readSources(options.to);
  const rules = options.rules === undefined ? undefined : await readRules(options.rules);
  // A workload cluster's namespaces have nothing to do with the fleet's.
  const workloads = options.workloads && (await readWorkloads(options.workloads));

  const aks = await planIfAks(options, sources, { ...common, workloads });
  if (aks) return aks;
  if (options.from) {
    const from = fleetIn("--from", options.from, await readSources(options.from), options.namespace);
    const to = fleetIn("--to", options.to, sources, options.namespace);
    return planChange({ ...common, from, to, workloads, rules, engine: engine ?? engines.rollwright });
  }
  // Empty input may have been meant as AKS's, which needs no cluster.
  if (sources.every(({ bytes }) => bytes.length === 0)) throw nothingIn("--to", options.to, "Kubernetes");
  const [api, { planLive }] = await Promise.all([connect(options), import("../../plan/live/index.ts")]);
  try {
    const to = fleetIn("--to", options.to, sources, options.namespace ?? api.transport.endpoint.namespace);
    return await planLive(api, { ...common, to, workloads, rules }, engine);
  } finally {
    api.close();
  }
}
