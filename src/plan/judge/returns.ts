import { entryOf } from "../../api/collections.ts";
import type { Finding } from "../../api/finding.ts";
import type { Pod } from "../../api/kubernetes.ts";
import { controllerOf, idOf, keyFor } from "../../api/object.ts";
import { conditionTaints, tolerates } from "../../disruption/fit/node-filter.ts";

const cordon = { key: conditionTaints.cordoned, effect: "NoSchedule" };

/** From one node. That is more pods than a node holds, and outlasts the usual drain timeouts. */
const mostEvictions = 1000;

export function ownerIdOf(pod: Pod): string {
  const owner = controllerOf(pod);
  return owner ? `${owner.kind}/${keyFor(pod.metadata.namespace, owner.name)}` : idOf(pod);
}

/** Watches for pods that tolerate a cordon: a replacement may land on the node that is being drained, for ever. */
export class Returns {
  /** Whether a drain goes round in circles, so that the simulation would never come to rest. */
  isEndless = false;
  readonly #owners = new Map<string, { pools: Set<string>; evictions: Map<string, number>; isEndless: boolean }>();

  evicted(pod: Pod, node: string, pool: string): void {
    if (!pod.spec?.tolerations?.some((toleration) => tolerates(toleration, cordon)) || !controllerOf(pod)) return;
    const owner = entryOf(this.#owners, ownerIdOf(pod), () => ({
      pools: new Set<string>(),
      evictions: new Map(),
      isEndless: false,
    }));
    const evictions = (owner.evictions.get(node) ?? 0) + 1;
    owner.evictions.set(node, evictions);
    owner.pools.add(pool);
    if (evictions > mostEvictions) this.isEndless = owner.isEndless = true;
  }

  get findings(): Finding[] {
    return [...this.#owners].map(([owner, { pools, isEndless }]) => ({
      severity: isEndless ? "unknown" : "warning",
      code: "PodToleratesCordon",
      message: `The pods of ${owner} tolerate a cordon, so ${
        isEndless
          ? "each replacement lands on the node that is being drained, and the plan was cut short"
          : "a replacement may land on the node that is being drained, and hold up its drain"
      }.`,
      fix: `Narrow their tolerations so that none matches ${cordon.key}, or label them \`cluster.x-k8s.io/drain: skip\`.`,
      objects: [owner, ...pools],
    }));
  }
}
