import { entryOf } from "../../api/collections.ts";
import { k8s } from "../../api/kubernetes.ts";
import type { Tenant } from "../../disruption/ledger.ts";
import { type Owner, ordinalOf } from "../../disruption/owners.ts";
import { isHealthy } from "../../disruption/pod.ts";
import type { MemoryApi } from "../../kube/memory.ts";

/** The pods that StatefulSets have yet to recreate, because one before them is not Ready. */
export class OrderedStarts {
  readonly #gone = new Map<Owner, Tenant[]>();

  constructor(private readonly api: MemoryApi) {}

  add(owner: Owner, tenant: Tenant): void {
    const gone = entryOf(this.#gone, owner, () => []);
    gone.push(tenant);
    gone.sort((a, b) => ordinalOf(a.pod) - ordinalOf(b.pod));
  }

  /** Takes out the pod whose turn has come, if there is one. */
  next(owner: Owner): Tenant | undefined {
    const gone = this.#gone.get(owner);
    if (!gone?.[0]) return undefined;
    for (let ordinal = owner.live > owner.healthy ? ordinalOf(gone[0].pod) - 1 : -1; ordinal >= 0; ordinal--) {
      const earlier = this.api.peek(k8s.Pod, owner.namespace, `${owner.name}-${ordinal}`);
      if (earlier && !isHealthy(earlier)) return undefined;
    }
    return gone.shift();
  }
}
