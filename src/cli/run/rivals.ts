import { keyFor, keyOf } from "../../api/object.ts";
import type { LiveApi } from "../../kube/live/api.ts";
import { firstOf, type Objection } from "../../kube/live/election.ts";
import { type Lease, LeaseObserver, leaseKind } from "../../kube/live/lease.ts";

/** Those of Cluster API's core, control-plane and bootstrap managers, whose work we do. */
const leaseNames = [
  "controller-leader-election-capi",
  "kubeadm-control-plane-manager-leader-election-capi",
  "kubeadm-bootstrap-manager-leader-election-capi",
];

/** Follows upstream's leases in every namespace, until the API is closed. */
export function watchUpstream(api: LiveApi): Promise<Objection> {
  return firstOf(leaseNames.map((name) => watchLeases(api, name, "Cluster API's manager")));
}

/** Follows our own lease in other namespaces, where the manager that a chart installed keeps it. */
export const watchNamesakes = (api: LiveApi, name: string, ownNamespace: string): Promise<Objection> =>
  watchLeases(api, name, "a Rollwright manager", keyFor(ownNamespace, name));

/** Resolves on the first answer or failure. */
function watchLeases(api: LiveApi, name: string, rival: string, except?: string): Promise<Objection> {
  const observers = new Map<string, LeaseObserver>();
  let failure: Error | undefined;
  const put = (lease: Lease): void => {
    const observer = observers.get(keyOf(lease)) ?? new LeaseObserver();
    observers.set(keyOf(lease), observer);
    observer.observe(lease);
  };
  const objection = (): string | undefined => {
    if (failure) return `cannot tell whether ${rival} is running: ${failure.message}`;
    for (const [key, { holder }] of observers) if (holder && key !== except) return `${rival} holds the lease ${key}`;
    return undefined;
  };
  return new Promise((resolve) => {
    api.watch(
      leaseKind,
      { name },
      {
        replace(leases) {
          const keys = leases.map(keyOf);
          for (const key of observers.keys()) if (!keys.includes(key)) observers.delete(key);
          leases.forEach(put);
        },
        put,
        remove: (lease) => observers.delete(keyOf(lease)),
        health(error) {
          failure = error;
          resolve(objection);
        },
      },
    );
  });
}
