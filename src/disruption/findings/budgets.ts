/** Why a budget refuses evictions, and the smallest change that opens it. */

import { k8s, type Pod } from "../../api/kubernetes.ts";
import { idOf, keyOf } from "../../api/object.ts";
import { counted, listed } from "../../api/words.ts";
import { type BudgetSpec, budgetNumbers, needsScale } from "../budget.ts";
import type { Ledger } from "../ledger.ts";
import type { Owner } from "../owners.ts";
import { idsOf, type Obstacle, type Pods, podsText } from "./obstacle.ts";

type Cause = Pick<Obstacle, "code" | "fix"> & { because: string };

const nameOf = ({ budget }: Ledger): string => `PodDisruptionBudget ${keyOf(budget)}`;

const settingOf = ({ minAvailable, maxUnavailable }: BudgetSpec): string =>
  maxUnavailable == null ? `\`minAvailable: ${minAvailable}\`` : `\`maxUnavailable: ${maxUnavailable}\``;

/** Whether it forbids every disruption, however many pods there are. */
export const allowsNone = ({ minAvailable, maxUnavailable }: BudgetSpec): boolean =>
  minAvailable === "100%" || (maxUnavailable != null && Number.parseInt(String(maxUnavailable), 10) === 0);

/** How many pods it matches once every owner has the replicas that it asks for. */
function settledPods({ owners, ownerless, reportedScale }: Ledger): number {
  if (reportedScale !== undefined) return ownerless + reportedScale;
  let pods = ownerless;
  for (const [{ scale, live: all }, { live }] of owners)
    pods += typeof scale === "number" && live === all ? scale : live;
  return pods;
}

function unscalable(ledger: Ledger, owner: Owner, message: string): Cause {
  const whole = `a whole-number \`minAvailable\`, such as ${Math.max(0, settledPods(ledger) - 1)}, which needs no scale`;
  const isStray = ledger.owners.size > 1 || owner.kind === k8s.Job;
  const other =
    owner.scale === "noReplicas"
      ? `set the replicas field of ${owner.id}`
      : owner.isCustom
        ? `give the ${owner.kind.kind} CRD a scale subresource`
        : undefined;
  const fixes = [isStray && `leave the pods of ${owner.id} out of its selector`, `use ${whole}`, other];
  return {
    code: "OwnerWithoutScale",
    because: `${settingOf(ledger.spec)} needs the replica count of every pod's owner, and it fails to sync (SyncFailed): ${message}`,
    fix: `In the budget, ${fixes.filter(Boolean).join("; or ")}.`,
  };
}

/** What keeps the budget closed even when all its pods are healthy. */
function lastingCause(ledger: Ledger): Cause | undefined {
  const { spec, failure } = ledger;
  const code = "BudgetNeverOpens";
  if (spec.minAvailable == null && spec.maxUnavailable == null) {
    return {
      code: "BudgetWithoutLimit",
      because: "it sets neither `minAvailable` nor `maxUnavailable`, probably because a template dropped a zero value",
      fix: "Set `maxUnavailable: 1`, or `minAvailable: 0` if it was meant to allow everything.",
    };
  }
  if (failure) return unscalable(ledger, failure.owner, failure.message);
  const pods = settledPods(ledger);
  const setting = settingOf(spec);
  const oneAtATime = budgetNumbers({ maxUnavailable: 1 }, { matching: pods, healthy: pods, scale: ledger.scale });
  const relax =
    oneAtATime.disruptionsAllowed > 0 && ledger.isScalable
      ? `replace ${setting} with \`maxUnavailable: 1\``
      : `replace ${setting} with \`minAvailable: ${Math.max(0, pods - 1)}\``;
  const relaxFix = `In the budget, ${relax}.`;
  if (needsScale(spec) && ledger.owners.size === 0) {
    const because = `${setting} is counted against the replicas of its pods' owners, and they have none`;
    return { code: "BudgetOverOwnerlessPods", because, fix: relaxFix };
  }
  const { desiredHealthy, expectedPods } = ledger.numbers();
  if (pods > desiredHealthy || expectedPods === 0) return undefined;
  if (allowsNone(spec)) return { code, because: `${setting} allows no disruption`, fix: relaxFix };
  if (ledger.guessed.length > 0) return undefined;
  if (needsScale(spec) && pods < expectedPods) {
    const because = `${setting} is counted against the owners' ${expectedPods} replicas, and it selects only ${pods}`;
    return { code, because, fix: relaxFix };
  }
  const [owner] = ledger.owners.keys();
  const enough = replicasToOpen(spec, pods);
  const canGrow = ledger.owners.size === 1 && owner?.scale === pods && enough;
  const fix = canGrow ? `Scale ${owner.id} to ${enough} replicas, or in the budget ${relax}.` : relaxFix;
  const rounds = typeof spec.minAvailable === "string" && pods > 1;
  const because = rounds
    ? `${setting} of ${pods} replicas rounds up to all ${pods}`
    : `${setting} needs ${counted(desiredHealthy, "healthy pod")}, and there ${pods === 1 ? "is only one replica" : `are only ${pods}`}`;
  return { code, because, fix };
}

/** The fewest replicas at which a `minAvailable` leaves one to spare. */
function replicasToOpen({ minAvailable }: BudgetSpec, pods: number): number | undefined {
  if (minAvailable == null) return undefined;
  if (typeof minAvailable === "number") return minAvailable + 1;
  return Math.max(pods + 1, Math.ceil(100 / (100 - Number.parseInt(minAvailable, 10))));
}

/** The finding for a budget that no amount of waiting opens, if this is one. */
export function closedBudget(ledger: Ledger, pods: Pods): Obstacle | undefined {
  const cause = lastingCause(ledger);
  if (!cause) return undefined;
  const culprit = ledger.failure?.owner.id ?? [];
  return {
    severity: "blocker",
    code: cause.code,
    permanent: true,
    message: `${nameOf(ledger)} never lets ${podsText(pods)} be evicted: ${cause.because}.`,
    fix: cause.fix,
    objects: [...new Set([idOf(ledger.budget), culprit, idsOf(pods)].flat())],
  };
}

function troubleOf({ spec, status }: Pod): string {
  const containers = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  const waiting = containers.find(({ state }) => state?.waiting?.reason)?.state?.waiting?.reason;
  return waiting ?? (status?.phase === "Pending" ? (spec?.nodeName ? "starting" : "not scheduled") : "not Ready");
}

const scaledToZero = (ledger: Ledger, refused: Pods): Obstacle => ({
  severity: "blocker",
  code: "OwnerScaledToZero",
  permanent: false,
  message: `${nameOf(ledger)} allows no eviction of ${podsText(refused)} while their owner asks for no replicas.`,
  fix: "Wait for the owner to remove the pods, or delete them.",
  objects: [idOf(ledger.budget), ...idsOf(refused)],
});

/** The finding for a budget that is short of healthy pods, and so refuses to let these go. */
export function spentBudget(ledger: Ledger, refused: Pods): Obstacle {
  const { desiredHealthy, currentHealthy, expectedPods } = ledger.numbers();
  if (expectedPods === 0) return scaledToZero(ledger, refused);
  const unready = [...ledger.unready];
  const troubles = listed(
    unready.map(({ pod }) => `${pod.metadata.name} (${troubleOf(pod)})`),
    4,
  );
  const shortfall = counted(desiredHealthy + 1 - currentHealthy, "more pod");
  const freeUnready = refused.some((tenant) => ledger.unready.has(tenant))
    ? " `unhealthyPodEvictionPolicy: AlwaysAllow` in the budget lets the unready pods themselves leave."
    : "";
  return {
    severity: "blocker",
    code: unready.length > 0 ? "UnreadyPods" : "MissingPods",
    permanent: false,
    message: `${nameOf(ledger)} needs ${counted(desiredHealthy, "healthy pod")} and has ${currentHealthy}, so ${podsText(refused)} cannot be evicted. ${
      unready.length > 0
        ? `Not healthy: ${troubles}.`
        : "Its other pods are gone or leaving, and have not been replaced."
    }`,
    fix: `Get ${shortfall} Ready, or relax ${settingOf(ledger.spec)}.${freeUnready}`,
    objects: [...new Set([idOf(ledger.budget), ...idsOf(refused), ...idsOf(unready)])],
  };
}

export function overlappingBudgets(pods: Pods): Obstacle {
  const budgets = pods[0].ledgers.map(({ budget }) => budget);
  return {
    severity: "blocker",
    code: "OverlappingBudgets",
    permanent: true,
    message: `The PodDisruptionBudgets ${listed(budgets.map(keyOf).sort())} match the same ${podsText(pods)}. The Eviction API refuses such a pod with status 500, whatever the budgets allow.`,
    fix: "Delete all but one of the budgets, or narrow their selectors so that each pod has one.",
    objects: [...budgets.map(idOf).sort(), ...idsOf(pods)],
  };
}

/** The finding for a budget whose numbers rest on owners that the input lacks, if they do. */
export function guessedBudget(ledger: Ledger): Obstacle | undefined {
  const owners = ledger.guessed;
  if (owners.length === 0) return undefined;
  const custom = owners.filter(({ isCustom }) => isCustom).map(({ kind }) => `${kind.kind}.${kind.group}`);
  const definitions = custom.length > 0 ? `, with the CustomResourceDefinition of ${listed([...new Set(custom)])}` : "";
  return {
    severity: "unknown",
    code: "OwnerUnknown",
    permanent: false,
    message: `${nameOf(ledger)} depends on the scale of ${listed(
      owners.map(({ id }) => id),
      3,
    )}, which the input does not give.`,
    fix: `Add the owners to the input${definitions}, or dump the budget with its status.`,
    objects: [idOf(ledger.budget), ...owners.map(({ id }) => id)],
  };
}
