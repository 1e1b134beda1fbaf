import { defineKind, type Kind } from "../../api/object.ts";
import type { LiveApi } from "../../kube/live/api.ts";
import { firstOf, type Objection } from "../../kube/live/election.ts";
import { leaseKind } from "../../kube/live/lease.ts";
import type { Query } from "../../kube/live/list.ts";

/** The two objects that keep our manager from leading, so that a fleet changes hands only by command. */

export const validatingKind = defineKind("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration");

/** Upstream's core webhooks. While they are registered it is installed, even if its manager is only restarting. */
export const upstreamGate = "capi-validating-webhook-configuration";

/** `handback` makes this Lease, and `takeover` removes it. */
export const fence = { namespace: "kube-system", name: "rollwright-handed-back" };

/** Follows both until the API is closed. */
export function watchStandby(api: LiveApi): Promise<Objection> {
  return firstOf([
    whilePresent(api, validatingKind, { name: upstreamGate }, "Cluster API is installed"),
    whilePresent(api, leaseKind, fence, "the fleet has been handed back to Cluster API"),
  ]);
}

function whilePresent(api: LiveApi, kind: Kind, scope: Query, reason: string): Promise<Objection> {
  let present = false;
  let failure: Error | undefined;
  const objection = (): string | undefined => {
    if (failure) return `cannot tell whether ${reason}: ${failure.message}`;
    return present ? `${reason}; \`rollwright takeover\` takes over from it` : undefined;
  };
  const note = (found: boolean): void => {
    present = found;
  };
  return new Promise((resolve) => {
    api.watch(kind, scope, {
      replace: (objects) => note(objects.length > 0),
      put: () => note(true),
      remove: () => note(false),
      health(error) {
        failure = error;
        resolve(objection);
      },
    });
  });
}
