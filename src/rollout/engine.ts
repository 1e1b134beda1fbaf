/** All that differs between the systems whose rollouts we predict. */
export interface Engine {
  name: "rollwright" | "cluster-api" | "aks";
  /** How a `maxUnavailable` percentage becomes a count. */
  roundUnavailable(machines: number): number;
  /** Whether the next machine is one whose pods can leave now, where no `deletion.order` is given. */
  picksByPods: boolean;
  /** Whether outdated nodes are tainted, so that evicted pods prefer new ones. */
  steersPods: boolean;
  /** How often a drain advances; 0 for on every event. */
  drainIntervalSeconds: number;
  /** What its own controllers add to each machine's step by handing it from one to the next. */
  handoverSeconds: Record<"provision" | "delete" | "inPlace", number>;
  /** Whether the spares of an in-place rollout are all of `maxSurge` and go at the end, instead of replacing old machines. */
  borrowsSpares: boolean;
  /** Whether `rollout.inPlace`, `soakSeconds`, `drain`, `windows` and `maxAgeSeconds` mean anything. */
  readsOurFields: boolean;
  /** Whether machines are left alone while a failed preflight check keeps replacements from being created. */
  preflightHoldsDisruption: boolean;
}

const noHandover = { provision: 0, delete: 0, inPlace: 0 };

export const engines: Record<Engine["name"], Engine> = {
  rollwright: {
    name: "rollwright",
    roundUnavailable: Math.floor,
    picksByPods: true,
    steersPods: true,
    drainIntervalSeconds: 0,
    handoverSeconds: noHandover,
    borrowsSpares: false,
    readsOurFields: true,
    preflightHoldsDisruption: true,
  },
  "cluster-api": {
    name: "cluster-api",
    roundUnavailable: Math.floor,
    picksByPods: false,
    steersPods: true,
    drainIntervalSeconds: 20,
    // Each object is reconciled at most once a second. test/upstream/prediction.upstream.ts holds these to account.
    handoverSeconds: { provision: 6, delete: 3, inPlace: 5 },
    borrowsSpares: false,
    readsOurFields: false,
    preflightHoldsDisruption: false,
  },
  aks: {
    name: "aks",
    roundUnavailable: Math.ceil,
    picksByPods: false,
    steersPods: false,
    drainIntervalSeconds: 5,
    handoverSeconds: noHandover,
    borrowsSpares: true,
    readsOurFields: true,
    preflightHoldsDisruption: true,
  },
};
