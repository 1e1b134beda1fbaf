import { type Claim, claimsOf, type NetworkMode, networkModeOf } from "../../aks/addresses.ts";
import { type ClusterChange, changesOf } from "../../aks/changes.ts";
import { causesOf, clusterConsequences, poolConsequences, unreadFindings } from "../../aks/consequences.ts";
import { type Estate, finding, read, types } from "../../aks/model.ts";
import { readAks } from "../../aks/read/index.ts";
import { kubenetFindings } from "../../aks/rejections.ts";
import { judgeSubnets, parseSubnets, type SubnetPlan, subnetNote } from "../../aks/subnets.ts";
import { textOf } from "../../aks/values.ts";
import { type Work, workOf } from "../../aks/work.ts";
import { secondsIn } from "../../api/duration.ts";
import type { Finding } from "../../api/finding.ts";
import type { KubeObject } from "../../api/object.ts";
import { duration } from "../../api/words.ts";
import type { Source } from "../../input/sources.ts";
import { zoneLabel } from "../../simulator/node.ts";
import { workloadsShared } from "../fleet/workloads.ts";
import { inOrder, outcomeOf } from "../outcome.ts";
import { defaultAssumptions } from "../plan.ts";
import type { Plan, PoolPlan } from "../result.ts";
import { nodesByPool } from "./nodes.ts";
import { budgetOf } from "./objects.ts";
import { type Run, type Setting, simulate } from "./simulate.ts";

export interface AksRequest extends Setting {
  from?: Source[];
  to: Source[];
  /** The values of `--subnet`. */
  subnets?: string[];
  network?: "node-subnet" | "overlay" | "kubenet";
}

interface AksPlan extends Plan {
  subnets: SubnetPlan[];
}

/** What Terraform's files leave out is destroyed, unless --to is only some files of a folder. */
function removesWhatIsLeftOut({ from = [], to }: AksRequest, before: Estate | undefined, after: Estate): boolean {
  const formats = (estate: Estate | undefined): string[] =>
    estate?.resources.filter(({ type }) => type !== types.subnet).map(({ format }) => format) ?? [];
  if (!from.length) return true;
  if (formats(before).includes("azure") || !formats(after).every((format) => format === "hcl" || format === "state"))
    return false;
  return to.some(({ inFolder }) => inFolder) || !from.some(({ inFolder }) => inFolder);
}

/** A dump's Nodes name their cluster's node resource group. Manifests are tried on every cluster. */
function ownersOf(workloads: KubeObject[] | undefined, clusters: ClusterChange[]): ClusterChange[] {
  const groups = new Set(
    workloads?.flatMap(({ metadata }) => metadata.labels?.["kubernetes.azure.com/cluster"]?.toLowerCase() ?? []),
  );
  const named = clusters.filter(({ cluster }) => {
    const own = textOf(read(cluster.resource, "node_resource_group"))?.toLowerCase();
    return [...groups].some((group) => (own ? group === own : group.includes(`_${cluster.name.toLowerCase()}_`)));
  });
  return named.length > 0 ? named : clusters;
}

function locationOf({ cluster }: ClusterChange, workloads: KubeObject[] = []): string | undefined {
  const zone = workloads.map(({ metadata }) => metadata.labels?.[zoneLabel]).find((label) => label?.includes("-"));
  return zone?.replace(/-\d+$/, "") ?? textOf(read(cluster.resource, "location"))?.toLowerCase().replaceAll(" ", "");
}

function poolPlanOf(
  work: Work,
  cluster: ClusterChange,
  run: Run | undefined,
  claims: Claim[],
  findings: Finding[],
): PoolPlan {
  const still = {
    created: 0,
    deleted: 0,
    updatedInPlace: 0,
    updatedHarmlessly: 0,
    evictions: 0,
    startSeconds: 0,
    durationSeconds: 0,
  };
  const ran = run?.pools.get(work.id) ?? {
    ...still,
    outcome: "unchanged",
    peakMachines: work.nodesBefore,
    minAvailable: work.nodesBefore,
  };
  const has = (severity: string): boolean =>
    findings.some((found) => found.severity === severity && found.objects.includes(work.id));
  const peaks = claims
    .filter((claim) => claim.work === work && claim.range.role === "nodes")
    .map(({ peak }) => peak[1]);
  return {
    ...ran,
    kind: "AKSNodePool",
    namespace: cluster.name,
    name: work.name,
    cluster: cluster.name,
    outcome: has("blocker") ? "blocked" : has("unknown") ? "unknown" : ran.outcome,
    replicas: work.nodes,
    ...budgetOf(work),
    temporary: Math.min(
      ran.created,
      ran.deleted,
      { upgrade: ran.created, rotate: work.nodes }[work.operation as string] ?? 0,
    ),
    peakAddresses: Math.max(0, ...peaks),
    causes: causesOf(work, cluster),
  };
}

/** Terraform gives up on an operation that takes too long, though Azure carries on with it. */
function outlastsTerraform({ id, pool, operation }: Work, run: Run): Finding[] {
  const { resource, isDefault } = pool;
  const seconds = run.pools.get(id)?.durationSeconds ?? 0;
  const limit = secondsIn(textOf(read(resource, "timeouts.update") ?? (isDefault ? "90m" : "60m")) ?? "");
  if (resource.format === "azure" || !["upgrade", "rotate"].includes(operation) || limit === undefined) return [];
  if (seconds <= limit || run.pools.get(id)?.outcome !== "completes") return [];
  const message = `${id} takes about ${duration(seconds)}, and \`terraform apply\` fails after waiting ${duration(limit)} for it.`;
  return [
    finding(
      "warning",
      "TerraformTimesOut",
      message,
      `Raise \`timeouts.update\` on ${resource.address}, or the surge.`,
      [id],
    ),
  ];
}

const rehearsal =
  "The input has no earlier state, so this is what an upgrade of each pool would do. Pass --from, or a Terraform plan, to plan a change.";

/** Predicts what Terraform or `az` will do to AKS node pools. It reads files, and contacts nothing. */
export async function planAks(request: AksRequest): Promise<AksPlan> {
  const given = parseSubnets(request.subnets ?? []);
  const { before, after, findings } = await readAks(request.from, request.to);
  const resources = [...after.resources, ...(before?.resources ?? [])];
  const changes = changesOf(before, after, removesWhatIsLeftOut(request, before, after));
  const owners = ownersOf(request.workloads, changes);
  findings.push(...unreadFindings(before, after));
  if (request.workloads && owners.length > 1) findings.push(workloadsShared(owners.length));

  const clusters = changes.map((change) => {
    const workloads = owners.includes(change) ? request.workloads : undefined;
    const nodes = workloads && nodesByPool(workloads.filter(({ kind }) => kind === "Node"));
    const nodesSeen = nodes && ((pool: string): number => nodes.get(pool)?.length ?? 0);
    const works = change.pools.map((pool) => workOf(pool, change, { now: request.now, nodesSeen }));
    const mode: NetworkMode = request.network ?? networkModeOf(change.cluster) ?? "unknown";
    findings.push(
      ...clusterConsequences(change),
      ...works.flatMap((work) => [...work.findings, ...poolConsequences(work, change)]),
    );
    if (mode === "kubenet") findings.push(...kubenetFindings(works));
    return { change, workloads, works, mode };
  });
  const claims = clusters.flatMap(({ change, works, mode }) =>
    works.flatMap((work) => claimsOf(work, change, mode, resources)),
  );
  const judged = judgeSubnets(claims, given);
  findings.push(...judged.findings);

  // AKS makes these checks before it touches a node.
  const refused = new Set(findings.flatMap(({ severity, objects }) => (severity === "blocker" ? objects : [])));
  const runs = new Map<ClusterChange, Run>();
  for (const { change, workloads, works, mode } of clusters) {
    const accepted = works.map((work) => (refused.has(work.id) ? { ...work, runs: false } : work));
    if (!accepted.some((work) => work.runs)) continue;
    const stage = { works: accepted, mode, location: locationOf(change, workloads) };
    const run = await simulate(stage, { ...request, workloads }, change.isReplaced);
    runs.set(change, run);
    findings.push(...run.findings, ...works.flatMap((work) => outlastsTerraform(work, run)));
  }

  const pools = clusters.flatMap(({ change, works }) =>
    works.map((work) => poolPlanOf(work, change, runs.get(change), claims, findings)),
  );
  const timeline = [...runs.values()].flatMap((run) => run.timeline).sort((a, b) => a.atSeconds - b.atSeconds);
  const peak = (field: keyof Plan["fleet"]): number =>
    [...runs.values()].reduce((sum, { fleet }) => sum + fleet[field], 0);
  return {
    engine: "aks",
    outcome: outcomeOf(pools, findings),
    durationSeconds: timeline.at(-1)?.atSeconds ?? 0,
    assumptions: { ...defaultAssumptions, ...request.assumptions },
    notes: [...(before ? [] : [rehearsal]), ...judged.subnets.map(subnetNote)],
    fleet: { peakExtraMachines: peak("peakExtraMachines"), peakUnavailableMachines: peak("peakUnavailableMachines") },
    pools,
    subnets: judged.subnets,
    findings: inOrder(findings),
    timeline,
  };
}
