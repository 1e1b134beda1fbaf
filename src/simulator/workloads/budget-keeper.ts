import { equal } from "../../api/json.ts";
import { k8s, type PodDisruptionBudget } from "../../api/kubernetes.ts";
import { keyOf } from "../../api/object.ts";
import type { Ledger } from "../../disruption/ledger.ts";
import type { ClusterModel } from "../../disruption/model.ts";
import type { MemoryApi } from "../../kube/memory.ts";

/** The disruption controller: it keeps each budget's status in the API equal to its ledger. */
export class BudgetKeeper {
  readonly #api: MemoryApi;
  readonly #model: ClusterModel;

  constructor(api: MemoryApi, model: ClusterModel) {
    this.#api = api;
    this.#model = model;
    api.listen(k8s.PodDisruptionBudget, (before, after) => {
      const key = keyOf((after ?? before) as PodDisruptionBudget);
      const known = model.ledgers.get(key)?.budget;
      if (after ? known && equal(known.spec, after.spec) : !known) return;
      const ledger = model.setBudget(key, after);
      if (ledger) this.publish([ledger]);
    });
  }

  /** Puts the budgets that were loaded in the API. */
  putAll(): void {
    for (const ledger of this.#model.ledgers.values()) this.#api.put(ledger.current());
  }

  publish(ledgers: readonly Ledger[]): void {
    for (const ledger of ledgers) {
      const { namespace, name } = ledger.budget.metadata;
      const stored = this.#api.peek(k8s.PodDisruptionBudget, namespace, name);
      const status = stored && ledger.current().status;
      if (stored && !equal(stored.status, status)) this.#api.put({ ...stored, status });
    }
  }
}
