import { guessedBudget } from "../../disruption/findings/budgets.ts";
import { byKin, type Obstacle } from "../../disruption/findings/obstacle.ts";
import {
  fitsNowhere,
  ownerless,
  placementUnknown,
  unmodelledFor,
  volumeUnknown,
} from "../../disruption/findings/pods.ts";
import { isLive, type Ledger, type Tenant } from "../../disruption/ledger.ts";
import type { ClusterModel } from "../../disruption/model.ts";
import type { Queue } from "./queue.ts";

/** Remembers, of the pods that had to move, those that there is something to say about. */
export class Moves {
  readonly #unmodelled: Tenant[] = [];
  readonly #withUnknownVolume: Tenant[] = [];
  readonly #lost: Tenant[] = [];
  readonly #guessed = new Map<Ledger, Obstacle>();
  readonly #replacements = new WeakSet<Tenant>();

  evicted(tenant: Tenant): void {
    if (!isLive(tenant.pod)) return;
    if (!tenant.owner) this.#lost.push(tenant);
    for (const ledger of tenant.ledgers) {
      const guess = this.#guessed.has(ledger) ? undefined : guessedBudget(ledger);
      if (!guess) continue;
      // A built-in owner is sure to have a scale, so only its size is assumed. A custom one may have none.
      const severity = ledger.guessed.some(({ isCustom }) => isCustom) ? "unknown" : "warning";
      this.#guessed.set(ledger, { ...guess, severity });
    }
  }

  /** A pod is being replaced. One that is itself a replacement has been counted before. */
  left(tenant: Tenant): void {
    if (this.#replacements.has(tenant)) return;
    if (unmodelledFor(tenant).length > 0) this.#unmodelled.push(tenant);
    if (tenant.demand.unknownClaims.length > 0) this.#withUnknownVolume.push(tenant);
  }

  arrived(replacement: Tenant): void {
    this.#replacements.add(replacement);
  }

  findings({ scheduler }: ClusterModel, queue: Queue): Obstacle[] {
    const stranded = queue.all().filter((tenant) => this.#replacements.has(tenant));
    return [
      ...byKin(stranded).map((pods) => fitsNowhere(pods, scheduler.misfit(pods[0].demand), false)),
      ...byKin(this.#unmodelled).map((pods) => placementUnknown(pods, unmodelledFor(pods[0]))),
      ...byKin(this.#withUnknownVolume).map((pods) => volumeUnknown(pods, "warning")),
      ...byKin(this.#lost).map(ownerless),
      ...this.#guessed.values(),
    ];
  }
}
