/** Takes an upgrade as far as its hooks allow, and says which version each member is to have. */
import { annotations } from "../../api/keys.ts";
import { compareVersions, withPrefix } from "../../api/kubernetes-version.ts";
import { kindOf } from "../../api/object.ts";
import type { ClusterClass } from "../../api/types.ts";
import { pendingHooksOf } from "../../rollout/marks.ts";
import { Fault } from "../../topology/fault.ts";
import { topologyAnnotations } from "../../topology/keys.ts";
import { isWorker, type ManagedCluster, type Member } from "../../topology/members.ts";
import {
  controlPlaneMove,
  dueHook,
  type Move,
  past,
  recordedStep,
  type Upgrade,
  type UpgradeHook,
  workerMoves,
} from "../../topology/upgrade.ts";
import {
  checkListed,
  completePlan,
  isAtTarget,
  listedSteps,
  type Span,
  spanOf,
  type UpgradePlan,
} from "../../topology/upgrade-plan.ts";
import { versionsOf } from "../preflight.ts";
import type { Context } from "./context.ts";
import { answerLifetime, ask, blockedBy, clusterForHook, handlersOf } from "./extensions.ts";
import { workerState, workerVersion } from "./observe.ts";
import { patchCluster } from "./write.ts";

export interface Progress {
  moves: Map<Member, Move>;
  plan: UpgradePlan;
  /** Which hook holds the upgrade, and why. */
  blocked?: string;
}

const noPlan: UpgradePlan = { controlPlane: [], workers: [] };

export async function advance(context: Context, clusterClass: ClusterClass, members: Member[]): Promise<Progress> {
  const { pass, cluster } = context;
  const target = withPrefix(cluster.spec.topology.version);
  const controlPlane = members.find(({ role }) => role === "controlPlane") as Member;
  const workers = members.filter(isWorker);
  if (!controlPlane.current) {
    checkListed(target, clusterClass.spec.kubernetesVersions);
    const create: Move = { version: target, state: "settled", withheld: false };
    return { plan: noPlan, moves: new Map([controlPlane, ...workers].map((member) => [member, create])) };
  }
  const seen = pass.kube.select(
    kindOf(controlPlane.current),
    cluster.metadata.namespace,
    controlPlane.name,
    versionsOf,
  );
  const version = withPrefix(seen?.desired ?? target);
  const running = withPrefix(seen?.running);
  const span = spanOf(
    target,
    version,
    workers.flatMap((member) => workerVersion(member, cluster) ?? []),
  );
  const step = cluster.metadata.annotations?.[topologyAnnotations.upgradeStep];
  const inUpgrade = !isAtTarget(span) || step !== undefined;
  const { upgrade, blocked } = await passHooks(context, span, {
    target,
    controlPlane: { version, provisioning: !running, upgrading: running !== undefined && lags(running, version) },
    workers: workers.map((member) => workerState(context, member, inUpgrade)),
    plan: isAtTarget(span) ? noPlan : await planFor(context, clusterClass, span),
    concurrency: concurrencyOf(cluster),
    owed: pendingHooksOf(cluster),
    step,
  });
  const moves = new Map([[controlPlane, controlPlaneMove(upgrade)], ...workerMoves(upgrade)]);
  return { moves, plan: upgrade.plan, blocked };
}

/** Of two builds of one version, either may be the newer. */
const lags = (running: string, desired: string): boolean =>
  compareVersions(running, desired) < 0 ||
  (compareVersions(running, desired) === 0 && running !== desired && /[+-]/.test(running) && /[+-]/.test(desired));

function concurrencyOf({ metadata }: ManagedCluster): number {
  const text = metadata.annotations?.[topologyAnnotations.concurrency] ?? "1";
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new Fault("InvalidTopology", `the annotation ${topologyAnnotations.concurrency} must be a positive integer`);
}

async function planFor(context: Context, { spec }: ClusterClass, span: Span): Promise<UpgradePlan> {
  const { memory, pass, cluster } = context;
  const handler = spec.upgrade?.external?.generateUpgradePlanExtension;
  if (!handler) return completePlan(span, listedSteps(span, spec.kubernetesVersions));
  const known = memory.recall<UpgradePlan>("plan", [handler, span], pass.now);
  if (known) return known;
  const { controlPlaneUpgrades = [], workersUpgrades = [] } = await ask(context, "GenerateUpgradePlan", handler, {
    cluster: clusterForHook(cluster),
    fromControlPlaneKubernetesVersion: span.controlPlane,
    fromWorkersKubernetesVersion: span.workers,
    toKubernetesVersion: span.target,
  });
  const versions = (steps: { version: string }[]): string[] => steps.map(({ version }) => withPrefix(version));
  pass.checkAt(pass.now + answerLifetime);
  const plan = completePlan(span, versions(controlPlaneUpgrades), versions(workersUpgrades));
  return memory.keep("plan", [handler, span], plan, pass.now + answerLifetime);
}

export const stepList = (versions: string[]): { version: string }[] | undefined =>
  versions.length > 0 ? versions.map((version) => ({ version })) : undefined;

function detailsFor(hook: UpgradeHook, { target, controlPlane, workers }: Span, plan: UpgradePlan): object {
  const plans = { controlPlaneUpgrades: stepList(plan.controlPlane), workersUpgrades: stepList(plan.workers) };
  const between = (from: string, to: string | undefined) => ({
    fromKubernetesVersion: from,
    toKubernetesVersion: to,
    ...plans,
  });
  if (hook === "BeforeClusterUpgrade") return between(controlPlane, target);
  if (hook === "BeforeControlPlaneUpgrade") return between(controlPlane, plan.controlPlane[0]);
  if (hook === "BeforeWorkersUpgrade") return between(workers ?? controlPlane, controlPlane);
  return { kubernetesVersion: controlPlane, ...plans };
}

function annotationBlocks({ metadata }: ManagedCluster): string | undefined {
  const keys = Object.keys(metadata.annotations ?? {}).filter((key) =>
    key.startsWith(topologyAnnotations.beforeUpgradePrefix),
  );
  return keys.length > 0
    ? `BeforeClusterUpgrade hook is blocking: annotation ${keys.sort().join(", ")} is set`
    : undefined;
}

/** A hook is delivered at least once: that it passed is recorded afterwards, and before anything that it allows. */
async function passHooks(
  context: Context,
  span: Span,
  start: Upgrade,
): Promise<{ upgrade: Upgrade; blocked?: string }> {
  let upgrade = start;
  let blocked: string | undefined;
  const record = (): Promise<void> => {
    const owed = [...new Set(upgrade.owed)].sort().join(",") || null;
    const marks = {
      [annotations.pendingHooks]: owed,
      [topologyAnnotations.upgradeStep]: recordedStep(upgrade) ?? null,
    };
    return patchCluster(context, { metadata: { annotations: marks } });
  };
  for (let hook = dueHook(upgrade); hook && !blocked; hook = dueHook(upgrade)) {
    if (handlersOf(context, hook).length > 0) await record();
    blocked = hook === "BeforeClusterUpgrade" ? annotationBlocks(context.cluster) : undefined;
    blocked ??= await blockedBy(context, hook, detailsFor(hook, span, upgrade.plan));
    if (!blocked) upgrade = past(hook, upgrade);
  }
  await record();
  return { upgrade, blocked };
}
