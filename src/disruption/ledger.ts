import { entryOf } from "../api/collections.ts";
import { conditionOf } from "../api/conditions.ts";
import type { BudgetStatus, CoreCondition, Pod, PodDisruptionBudget } from "../api/kubernetes.ts";
import { isDeleting } from "../api/object.ts";
import { type BudgetNumbers, type BudgetSpec, budgetNumbers, needsScale } from "./budget.ts";
import { type EvictionVerdict, evictionVerdict } from "./eviction.ts";
import type { Demand } from "./fit/demand.ts";
import { type Owner, replicasOf } from "./owners.ts";
import { isFinished, isHealthy } from "./pod.ts";

/** A pod, with what was worked out about it. */
export interface Tenant {
  pod: Pod;
  owner: Owner | undefined;
  demand: Demand;
  /** The budgets that match it. */
  ledgers: readonly Ledger[];
  /** Whether a replacement for it would become Ready. */
  recovers: boolean;
}

export const isLive = (pod: Pod): boolean => !isDeleting(pod) && !isFinished(pod);

const cannotScale = ({ scale }: Owner): boolean => scale === "noSubresource" || scale === "noReplicas";

const type = "DisruptionAllowed";
const sufficient: CoreCondition[] = [{ type, status: "True", reason: "SufficientPods" }];
const insufficient: CoreCondition[] = [{ type, status: "False", reason: "InsufficientPods" }];
const syncFailed = (message: string): CoreCondition[] => [{ type, status: "False", reason: "SyncFailed", message }];

/** One budget's pods, counted as they come and go. It plays the disruption controller. */
export class Ledger {
  matching = 0;
  healthy = 0;
  /** Live pods with no owner. */
  ownerless = 0;
  readonly owners = new Map<Owner, { matching: number; live: number }>();
  /** Live pods that are not Ready. */
  readonly unready = new Set<Tenant>();
  readonly #unscalable = new Set<Owner>();
  readonly #unknown = new Set<Owner>();
  #scale = 0;
  #current: PodDisruptionBudget | undefined;
  #lastStatus: BudgetStatus;
  readonly spec: BudgetSpec;
  /** Where the input lacks an owner, the status that Kubernetes wrote still tells what it found. */
  readonly #reportedScale: number | undefined;
  readonly #reportedFailure: string | undefined;

  constructor(readonly budget: PodDisruptionBudget) {
    const { metadata, spec = {}, status } = budget;
    const condition = conditionOf(budget, type);
    this.spec = spec;
    this.#lastStatus = status ?? {};
    if (condition?.reason === "SyncFailed") this.#reportedFailure = condition.message ?? "";
    else if (status?.observedGeneration && status.observedGeneration === metadata.generation)
      this.#reportedScale = status.expectedPods;
  }

  count(tenant: Tenant, sign: 1 | -1): void {
    const { pod, owner } = tenant;
    const live = isLive(pod) ? sign : 0;
    this.#current = undefined;
    this.matching += sign;
    if (isHealthy(pod)) this.healthy += sign;
    else if (live > 0) this.unready.add(tenant);
    else this.unready.delete(tenant);
    if (!owner) {
      this.ownerless += live;
      return;
    }
    const counts = entryOf(this.owners, owner, () => ({ matching: 0, live: 0 }));
    counts.matching += sign;
    counts.live += live;
    if (counts.matching !== (sign > 0 ? 1 : 0)) return;
    this.#scale += sign * replicasOf(owner);
    const odd = cannotScale(owner) ? this.#unscalable : owner.scale === "unknown" ? this.#unknown : undefined;
    if (sign > 0) {
      odd?.add(owner);
    } else {
      odd?.delete(owner);
      this.owners.delete(owner);
    }
  }

  /** The owner for whose sake the budget cannot be computed, and the controller's words for it. */
  get failure(): { owner: Owner; message: string } | undefined {
    if (!needsScale(this.spec)) return undefined;
    for (const owner of this.#unscalable) {
      const lack = owner.scale === "noReplicas" ? "has no replicas field" : "does not implement the scale subresource";
      return { owner, message: `${owner.id} ${lack}` };
    }
    if (this.#reportedFailure === undefined) return undefined;
    const suspects = [...this.#unknown, ...[...this.owners.keys()].filter(({ isCustom }) => isCustom)];
    const owner = suspects.find(({ isCustom }) => isCustom) ?? suspects[0];
    return owner && { owner, message: this.#reportedFailure };
  }

  /** The owners whose scale the numbers only guess. */
  get guessed(): Owner[] {
    const matters =
      this.#unknown.size > 0 && needsScale(this.spec) && this.#reportedScale === undefined && !this.failure;
    return matters ? [...this.#unknown] : [];
  }

  /** Whether every owner has a replica count, as far as is known. */
  get isScalable(): boolean {
    return this.#unscalable.size === 0 && ![...this.#unknown].some(({ isCustom }) => isCustom);
  }

  /** The scale that the status gives, where the owners do not. */
  get reportedScale(): number | undefined {
    return this.#unknown.size > 0 && needsScale(this.spec) ? this.#reportedScale : undefined;
  }

  get scale(): number {
    return this.reportedScale ?? this.#scale;
  }

  numbers(): BudgetNumbers {
    return budgetNumbers(this.spec, this);
  }

  /** The budget with the status that the controller would write now. */
  current(): PodDisruptionBudget {
    this.#current ??= this.#sync();
    return this.#current;
  }

  #sync(): PodDisruptionBudget {
    const { failure } = this;
    const { apiVersion, kind, metadata, spec } = this.budget;
    // A failed sync closes the budget and leaves the other numbers as they were.
    const numbers: BudgetStatus = failure ? this.#lastStatus : this.numbers();
    const { expectedPods = 0, desiredHealthy = 0, currentHealthy = 0 } = numbers;
    const disruptionsAllowed = failure ? 0 : (numbers.disruptionsAllowed ?? 0);
    const observedGeneration = failure ? numbers.observedGeneration : (metadata.generation ?? 1);
    const conditions = failure ? syncFailed(failure.message) : disruptionsAllowed > 0 ? sufficient : insufficient;
    const status = { observedGeneration, expectedPods, desiredHealthy, currentHealthy, disruptionsAllowed, conditions };
    this.#lastStatus = status;
    return { apiVersion, kind, metadata, spec, status };
  }
}

/** What the Eviction API would answer now. */
export const verdictFor = ({ pod, ledgers }: Tenant): EvictionVerdict =>
  evictionVerdict(
    pod,
    ledgers.map((ledger) => ledger.current()),
  );
