import { keyOf } from "../../api/object.ts";
import type { LiveApi } from "../../kube/live/api.ts";
import { type Lease, LeaseObserver, leaseKind } from "../../kube/live/lease.ts";

/** Those of Cluster API's core, control-plane and bootstrap managers, whose work we do. */
const leaseNames = [
  "controller-leader-election-capi",
  "kubeadm-control-plane-manager-leader-election-capi",
  "kubeadm-bootstrap-manager-leader-election-capi",
];

/** Follows upstream's leases in every namespace, until the API is closed. */
export async function watchUpstream(api: LiveApi): Promise<() => string | undefined> {
  const objections = await Promise.all(leaseNames.map((name) => watchLeases(api, name)));
  return () => objections.map((objection) => objection()).find(Boolean);
}

/** Resolves on the first answer or failure, with a function that says why we must not act, if we must not. */
function watchLeases(api: LiveApi, name: string): Promise<() => string | undefined> {
  const observers = new Map<string, LeaseObserver>();
  let failure: Error | undefined;
  const put = (lease: Lease): void => {
    const observer = observers.get(keyOf(lease)) ?? new LeaseObserver();
    observers.set(keyOf(lease), observer);
    observer.observe(lease);
  };
  const objection = (): string | undefined => {
    if (failure) return `cannot tell whether Cluster API's managers are running: ${failure.message}`;
    for (const [key, { holder }] of observers) if (holder) return `Cluster API's manager holds the lease ${key}`;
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
