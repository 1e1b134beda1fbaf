/** What a plan has to say about clusters that are built from classes. */

import { groupBy } from "../../api/collections.ts";
import { conditionOf } from "../../api/conditions.ts";
import type { Finding } from "../../api/finding.ts";
import { equal, valueAt } from "../../api/json.ts";
import { kinds } from "../../api/kinds.ts";
import { withPrefix } from "../../api/kubernetes-version.ts";
import { idOf, type KubeObject, keyFor, keyOf } from "../../api/object.ts";
import { ownedBy } from "../../kube/fields.ts";
import { topologyRefusal } from "../../topology/admission.ts";
import { Fault, type FaultCode } from "../../topology/fault.ts";
import { topologyAnnotations, topologyLabels, topologyManager } from "../../topology/keys.ts";
import { isTopologyOwned, type ManagedCluster } from "../../topology/members.ts";
import type { Who } from "../../topology/provenance.ts";
import { reconciled } from "../../topology/upgrade.ts";
import { classIn, managedIn } from "../classes.ts";
import { ObjectSet, type Sides } from "../object-set.ts";
import { merged } from "../outcome.ts";
import type { PoolPlan } from "../result.ts";
import { unmodelledChanges } from "./surprises.ts";
import { describedIn, withSource } from "./topology-sources.ts";

const exportAll =
  "Export the cluster with its templates, in the API versions that its class names, or plan against the live cluster.";

const advice: Record<FaultCode, [Finding["severity"], string]> = {
  ClassNotFound: ["blocker", "Add the class to the input, or correct `spec.topology.classRef`."],
  TemplateNotFound: ["blocker", "Add the template to the input, or correct the class's `templateRef`."],
  InvalidClass: ["blocker", "Correct the ClusterClass."],
  InvalidTopology: ["blocker", "Correct the Cluster's `spec.topology`, or what the message names."],
  InvalidVariables: ["blocker", "Give values that the class's schemas allow."],
  PatchFailed: ["blocker", "Correct the patch, or set the variables that it reads."],
  IncompatibleClass: [
    "blocker",
    "Keep the kinds of the class's templates. For workers, add a pool under a new name instead.",
  ],
  InvalidUpgrade: [
    "blocker",
    "Let each upgrade finish, and go up one minor version at a time or list each in the class's `kubernetesVersions`.",
  ],
  ObjectRefused: ["blocker", "Correct the template or the patch that sets this field."],
  ObjectNotFound: ["unknown", exportAll],
  ObjectNotOwned: ["unknown", exportAll],
  UnsupportedExpression: ["unknown", "Write it with the functions that docs/cluster-class.md lists."],
  ExtensionUnavailable: ["unknown", "Plan against the live cluster, from where the extension can be reached."],
};

function faultFinding({ code, message }: Fault, about: KubeObject): Finding {
  const [severity, fix] = advice[code];
  return { severity, code, message, fix, objects: [idOf(about)] };
}

/** Why the cluster has not come to be as its topology says, unless a stalled pool already tells. */
function whyStopped(cluster: ManagedCluster, pools: PoolPlan[]): Finding | undefined {
  const { status, reason = "", message = "" } = conditionOf(cluster, reconciled) ?? {};
  if (status !== "False" || reason === "Paused" || reason === "Deleting") return undefined;
  const fault = Fault.from(message);
  if (fault) return faultFinding(fault, cluster);
  const held = (severity: Finding["severity"], code: string, fix: string): Finding => ({
    severity,
    code,
    message: message.replace("\n  * ", ". ").replaceAll("\n  * ", "; "),
    fix,
    objects: [idOf(cluster)],
  });
  if (reason.endsWith("UpgradeDeferred")) {
    return held(
      "blocker",
      "UpgradeDeferred",
      "Remove the annotation from the topology when these workers may upgrade.",
    );
  }
  if (message.includes(topologyAnnotations.beforeUpgradePrefix)) {
    return held("blocker", "UpgradeHeld", "Remove the annotation from the Cluster when it may upgrade.");
  }
  if (pools.some(({ outcome }) => outcome === "blocked")) return undefined;
  return held("unknown", "TopologyUnsettled", "Check what the message names: the simulation could take it no further.");
}

/** The pools that a stopped topology has left short of its version, and all of them after a fault. */
function stoppedOutcome(
  cluster: ManagedCluster,
  pool: KubeObject,
  finding: Finding | undefined,
): PoolPlan["outcome"] | undefined {
  const version = (valueAt(pool.spec, "version") ?? valueAt(pool.spec, "template", "spec", "version")) as
    | string
    | undefined;
  const behind = withPrefix(version) !== withPrefix(cluster.spec.topology.version);
  if (!behind && !(finding && finding.code in advice)) return undefined;
  return finding?.severity === "unknown" ? "unknown" : "blocked";
}

function whoIs(pool: KubeObject): Who {
  if (!pool.kind.startsWith("Machine")) return { role: "controlPlane", name: undefined };
  const role = pool.kind === "MachinePool" ? "machinePool" : "machineDeployment";
  return { role, name: pool.metadata.labels?.[topologyLabels[role]] };
}

function explainCluster(
  { before, after }: Sides,
  cluster: ManagedCluster,
  pools: PoolPlan[],
  findings: Finding[],
): PoolPlan[] {
  const earlier = before.twinOf(cluster);
  const clusterClass = classIn(after, cluster);
  const refusal = clusterClass && topologyRefusal(earlier, cluster, clusterClass);
  const stopped = refusal ? faultFinding(refusal, cluster) : whyStopped(cluster, pools);
  if (stopped) findings.push(stopped);
  const plane = before.referenced(cluster, earlier?.spec.controlPlaneRef);
  const unowned = plane && !ownedBy(plane, topologyManager) && conditionOf(cluster, reconciled)?.status === "True";
  const wasSeen = conditionOf(earlier, reconciled)?.reason !== "ReconcileFailed" && !earlier?.spec.paused;
  if (unowned && !wasSeen) findings.push(ownershipUnknown(cluster));
  if (earlier && !earlier.spec.controlPlaneRef && cluster.spec.controlPlaneRef) findings.push(builtAfresh(earlier));

  const [was, is] = pools.some(({ causes }) => causes.length > 0)
    ? [before, after].map((side) => describedIn(side, cluster))
    : [];
  return pools.map((plan) => {
    const pool = after.get<KubeObject>(kinds[plan.kind as keyof typeof kinds], plan.namespace, plan.name);
    if (!pool || !isTopologyOwned(pool)) return plan;
    const causes = was && is ? plan.causes.map((cause) => withSource(cause, was, is, whoIs(pool))) : plan.causes;
    const paused =
      conditionOf(cluster, reconciled)?.reason === "Paused" && equal(cluster.spec.topology, earlier?.spec.topology);
    const outcome = plan.outcome === "blocked" || paused ? undefined : stoppedOutcome(cluster, pool, stopped);
    return { ...plan, causes, outcome: outcome ?? plan.outcome };
  });
}

const ownershipUnknown = (cluster: KubeObject): Finding => ({
  severity: "unknown",
  code: "OwnershipUnknown",
  message:
    "The export does not say which fields came from the class, so a field that the class no longer sets would go unseen.",
  fix: "Export with `--show-managed-fields`.",
  objects: [idOf(cluster)],
});

const builtAfresh = (cluster: ManagedCluster): Finding => ({
  severity: "unknown",
  code: "ClusterNotBuilt",
  message: `As it is before the change, the cluster cannot be built, so the plan creates it. ${conditionOf(cluster, reconciled)?.message ?? ""}`,
  fix: "If it exists, add its present class and templates to --from. If not, leave it out of --from.",
  objects: [idOf(cluster)],
});

/** A class that is faulty in a way that none of the plan's clusters has met, and was not so before. */
function classFindings({ before, after }: Sides, met: Finding[]): Finding[] {
  const codes = new Set(met.map(({ code }) => code));
  return after.all(kinds.ClusterClass).flatMap((clusterClass) => {
    const [was, is] = [before.twinOf(clusterClass), clusterClass].map(
      (one) => conditionOf(one, "Ready")?.message ?? "",
    );
    const fault = Fault.from(is ?? "");
    if (!fault || codes.has(fault.code)) return [];
    const finding = faultFinding(fault, clusterClass);
    return was === is ? { ...finding, severity: "warning" } : finding;
  });
}

/** Adds to a finished plan what its pools cannot tell: what stopped each topology, and where each change came from. */
export function explainTopologies(sides: Sides, plans: PoolPlan[]): { pools: PoolPlan[]; findings: Finding[] } {
  const byCluster: Map<string, PoolPlan[]> = groupBy(plans, (plan) => keyFor(plan.namespace, plan.cluster));
  const findings: Finding[] = [];
  const clusters = managedIn(sides.after);
  for (const cluster of clusters) {
    byCluster.set(keyOf(cluster), explainCluster(sides, cluster, byCluster.get(keyOf(cluster)) ?? [], findings));
  }
  const planes = clusters.flatMap((cluster) => sides.after.referenced(cluster, cluster.spec.controlPlaneRef) ?? []);
  return {
    pools: [...byCluster.values()].flat(),
    findings: [
      ...merged(findings),
      ...classFindings(sides, findings),
      ...unmodelledChanges(sides.before, new ObjectSet(planes)),
    ],
  };
}
