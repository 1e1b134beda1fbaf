import { isTrue, type Verdict, verdict, withConditions } from "../../api/conditions.ts";
import { mergePatch } from "../../api/json.ts";
import { annotations } from "../../api/keys.ts";
import { kinds } from "../../api/kinds.ts";
import { withPrefix } from "../../api/kubernetes-version.ts";
import { hasAnnotation, idOf, isDeleting, type KubeObject, keyFor } from "../../api/object.ts";
import type { Cluster } from "../../api/types.ts";
import { type Controller, ignoresStatus, type Pass } from "../../kube/manager.ts";
import { pendingHooksOf, pendingHooksWith } from "../../rollout/marks.ts";
import { Fault } from "../../topology/fault.ts";
import { type Current, isManaged, type Member, membersOf } from "../../topology/members.ts";
import { classKeyOf, patchInputOf } from "../../topology/parts.ts";
import { progressVerdict, reconciled } from "../../topology/upgrade.ts";
import type { UpgradePlan } from "../../topology/upgrade-plan.ts";
import { pausedVerdict } from "../cluster/facts.ts";
import type { Ports } from "../ports.ts";
import { blueprintOf, classOf, isDiscovered } from "./blueprint.ts";
import { build } from "./build.ts";
import type { Context } from "./context.ts";
import { blockedBy } from "./extensions.ts";
import { Memory } from "./memory.ts";
import { observe } from "./observe.ts";
import { hasOlderContract, render } from "./render.ts";
import { sweep } from "./sweep.ts";
import { advance, stepList } from "./upgrade.ts";
import { latestCluster, patchCluster } from "./write.ts";

interface Outcome {
  condition: Verdict;
  plan?: UpgradePlan;
}

const stopped = (reason: string, message = ""): Outcome => ({ condition: verdict(reconciled, false, reason, message) });

const isInitialized = (cluster: Cluster): boolean => isTrue(cluster, "ControlPlaneInitialized");

export function topologyController(ports: Ports): Controller<Cluster> {
  // A Pass lasts as long as its Cluster does, however that goes.
  const memories = new WeakMap<Pass, Memory>();
  return {
    name: "topology",
    kind: kinds.Cluster,
    wakesOn: (before, after) => ignoresStatus(before, after) || isInitialized(before) !== isInitialized(after),
    async reconcile(cluster, pass) {
      if (!isManaged(cluster)) return;
      const memory = memories.get(pass) ?? new Memory();
      memories.set(pass, memory);
      const { namespace = "" } = cluster.metadata;
      const context = { ports, pass, namespace, memory, cluster, olderVersions: new Set<string>() };
      try {
        await report(context, await reconcile(context));
      } catch (error) {
        if (!(error instanceof Fault)) throw error;
        await report(context, stopped("ReconcileFailed", error.text));
        if (error.isTransient) throw error;
      }
    },
  };
}

async function report(context: Context, { condition, plan }: Outcome): Promise<void> {
  const cluster = latestCluster(context);
  const planned = (part: keyof UpgradePlan) => {
    const upgradePlan = plan && stepList(plan[part]);
    return plan && (upgradePlan || cluster.status?.[part]) && { upgradePlan: upgradePlan ?? null };
  };
  const status = mergePatch(cluster.status, { controlPlane: planned("controlPlane"), workers: planned("workers") });
  await context.pass.kube.setStatus(cluster, {
    ...status,
    conditions: withConditions(cluster, [condition], context.pass.now),
  });
}

async function reconcile(context: Context): Promise<Outcome> {
  const { ports, pass, cluster } = context;
  const { kube } = pass;
  const paused = pausedVerdict(cluster, { paused: cluster.spec.paused === true });
  if (paused.status === "True") return stopped("Paused", paused.message);
  if (isDeleting(cluster)) return allowDeletion(context);

  const clusterClass = classOf(kube, cluster);
  if (!clusterClass) {
    const { namespace, name } = classKeyOf(cluster);
    throw new Fault("ClassNotFound", `ClusterClass/${keyFor(namespace, name)} does not exist`);
  }
  if (!isDiscovered(clusterClass)) {
    return stopped("ClusterClassNotReconciled", `The variables of ${idOf(clusterClass)} have not been discovered yet`);
  }
  const blueprint = await blueprintOf(context, clusterClass);
  const current = observe(kube, cluster, clusterClass);
  const members = membersOf(cluster, clusterClass, current, ports.random);
  const inputAt = patchInputOf(cluster, blueprint, members);
  await sweep(context, current, members);
  if (!current.infrastructureCluster && !current.controlPlane) {
    const blocked = await blockedBy(context, "BeforeClusterCreate");
    if (blocked) return stopped("ClusterCreating", blocked);
  }
  await announceInitialized(context);

  const { moves, plan, blocked } = await advance(context, clusterClass, members);
  const input = inputAt((member) => moves.get(member)?.version);
  const older = hasOlderContract(context, members[1] as Member);
  const patched = await render(context, { clusterClass, blueprint, members, input, older });
  const templates = new Map(members.flatMap(({ slots }) => slots).map((slot, at) => [slot, patched[at] as KubeObject]));
  await build(context, { blueprint, members, moves, templates, older });
  await deleteUnlisted(context, current, members);
  return { condition: progressVerdict(withPrefix(cluster.spec.topology.version), moves, blocked), plan };
}

async function announceInitialized(context: Context): Promise<void> {
  const hook = "AfterControlPlaneInitialized";
  if (!isInitialized(context.cluster) || !pendingHooksOf(context.cluster).includes(hook)) return;
  await blockedBy(context, hook);
  const owed = pendingHooksWith(context.cluster, hook, false);
  await patchCluster(context, { metadata: { annotations: { [annotations.pendingHooks]: owed } } });
}

async function deleteUnlisted({ ports, pass, cluster }: Context, current: Current, members: Member[]): Promise<void> {
  const listed = new Set(members.map((member) => member.current));
  for (const worker of [...current.machineDeployment, ...current.machinePool]) {
    if (listed.has(worker) || isDeleting(worker)) continue;
    await pass.kube.delete(worker);
    ports.event(cluster, "Normal", "TopologyDelete", `Deleted ${idOf(worker)}, which the topology no longer lists`);
  }
}

async function allowDeletion(context: Context): Promise<Outcome> {
  if (!hasAnnotation(context.cluster, annotations.okToDelete)) {
    const blocked = await blockedBy(context, "BeforeClusterDelete");
    if (blocked) return stopped("Deleting", `Cluster is deleting. ${blocked}`);
    await patchCluster(context, { metadata: { annotations: { [annotations.okToDelete]: "" } } });
  }
  return stopped("Deleting", "Cluster is deleting");
}
