import type { Hold } from "../../api/conditions.ts";
import type { Budget } from "../budget.ts";
import type { ClosedWindow } from "../windows.ts";

/** One repair, as it is recorded on the control plane and then on the replacement. */
export interface Repair {
  machine: string;
  timestamp: string;
  retryCount: number;
}

export interface Member {
  name: string;
  version: string | undefined;
  failureDomain: string | undefined;
  /** Its Node's name, which is also its etcd member's. */
  node: string | undefined;
  available: boolean;
  /** The first thing that is wrong with its Node or its static pods. */
  trouble: string | undefined;
  /** Why it is not as the spec asks. A forced change cannot be made in place. */
  change: { cause: string; forced: boolean } | undefined;
  /** A user has asked for it to go first. */
  marked: boolean;
  /** Set once a health check has asked for its repair. */
  failure: { since: number; cause: string; requested: boolean } | undefined;
  /** The repair that made it. */
  replaces: Repair | undefined;
  /** `starting` until its update has been handed to the Machine controller. */
  update: "starting" | "running" | "failed" | undefined;
  /** `held` when only our pre-terminate hook is left, and `released` once that is gone. */
  deletion: "draining" | "held" | "released" | undefined;
}

export interface Peer {
  id: string;
  /** Empty until it has started. */
  name: string;
  isLearner: boolean;
  /** Why it cannot be counted on to vote. */
  trouble: string | undefined;
}

export interface EtcdView {
  /** Empty when no member answers. */
  peers: Peer[];
  /** Undefined without a quorum. */
  leader: Peer | undefined;
}

export interface Policy extends Budget {
  version: string;
  inPlace: "Prefer" | "Require" | "Never";
  maxRetry: number;
  retryPeriodSeconds: number;
  minHealthyPeriodSeconds: number;
}

export interface View {
  now: number;
  policy: Policy;
  initialized: boolean;
  reachable: boolean;
  /** Oldest first. */
  members: Member[];
  /** Undefined when etcd is external. */
  etcd: EtcdView | undefined;
  failureDomains: string[];
  /** A repair whose replacement has yet to be created. */
  repair: Repair | undefined;
  /** Why no machine can be created. */
  creationHold: Hold | undefined;
  closedWindow: ClosedWindow | undefined;
  /** The extension's answer, once a decision has asked for it. */
  answer?: { uncovered: string[]; affectsAvailability: boolean };
}

export type Step =
  | { kind: "create"; failureDomain: string | undefined }
  /** Decide again with `answer`. */
  | { kind: "ask"; machine: string }
  | { kind: "update"; machine: string; cause: string; affectsAvailability: boolean }
  | { kind: "resumeUpdate"; machine: string }
  | { kind: "delete"; machine: string; cause: string; repair?: Repair }
  | { kind: "moveLeader"; from: Peer; to: Peer }
  | { kind: "removePeer"; peer: Peer; through: Peer }
  /** Lift our pre-terminate hook. */
  | { kind: "release"; machine: string }
  | ({ kind: "hold"; until?: number } & Hold)
  | { kind: "settled" };

export const hold = (reason: string, message: string, until?: number): Step => ({
  kind: "hold",
  reason,
  message,
  until,
});
