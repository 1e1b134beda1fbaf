import { entryOf } from "../../api/collections.ts";
import type { Demand } from "../../disruption/fit/demand.ts";
import type { Scheduler } from "../../disruption/fit/scheduler.ts";
import type { Tenant } from "../../disruption/ledger.ts";
import type { Clock } from "../../kube/clock.ts";

/** The pods that wait for a node. Those that are alike are tried as one, since they fail as one. */
export class Queue {
  readonly #waiting = new Map<Demand, Set<Tenant>>();
  #isDue = false;

  constructor(
    private readonly clock: Clock,
    private readonly scheduler: Scheduler<Tenant>,
    private readonly bind: (tenant: Tenant, nodeName: string) => void,
  ) {}

  has(tenant: Tenant): boolean {
    return !!this.#waiting.get(tenant.demand)?.has(tenant);
  }

  all(): Tenant[] {
    return [...this.#waiting.values()].flatMap((alike) => [...alike]);
  }

  add(tenant: Tenant): void {
    entryOf(this.#waiting, tenant.demand, () => new Set()).add(tenant);
    this.retry();
  }

  delete(tenant: Tenant): void {
    const alike = this.#waiting.get(tenant.demand);
    if (alike?.delete(tenant) && alike.size === 0) this.#waiting.delete(tenant.demand);
  }

  /** Tries them all once the work in hand is done. Call it whenever room may have appeared. */
  retry(): void {
    if (this.#isDue || this.#waiting.size === 0) return;
    this.#isDue = true;
    this.clock.after(0, this.#schedule);
  }

  readonly #schedule = (): void => {
    let placed = false;
    for (const [demand, alike] of this.#waiting) {
      for (const tenant of alike) {
        const site = this.scheduler.find(demand);
        if (!site) break;
        this.delete(tenant);
        this.bind(tenant, site.name);
        placed = true;
      }
    }
    this.#isDue = false;
    // A pod that was just placed may be the neighbour that another one needs.
    if (placed) this.retry();
  };
}
