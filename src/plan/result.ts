import type { Finding } from "../api/finding.ts";
import { keyFor } from "../api/object.ts";
import type { Engine } from "../rollout/engine.ts";

/** What `plan -o json` prints, and what every other format is rendered from. It holds no secret. */
export interface Plan {
  engine: Engine["name"];
  outcome: "unchanged" | "completes" | "blocked" | "unknown";
  durationSeconds: number;
  /** When the change is taken to be applied. Present only where that matters, as with windows. */
  startsAt?: string;
  /** Lines that every report shows under its verdict. */
  notes?: string[];
  assumptions: Assumptions;
  /** The most machines at one moment, over all pools, beyond their replicas and missing from them. */
  fleet: { peakExtraMachines: number; peakUnavailableMachines: number };
  pools: PoolPlan[];
  findings: Finding[];
  timeline: TimelineEntry[];
}

/** Durations in seconds. */
export interface Assumptions {
  provision: number;
  delete: number;
  inPlace: number;
  podStart: number;
  podStop: number;
  /** Kubernetes quantities, for nodes whose size nothing else gives. */
  cpu?: string;
  memory?: string;
}

export interface PoolPlan {
  kind: "MachineDeployment" | "KubeadmControlPlane" | "MachineSet" | "MachinePool" | "AKSNodePool";
  namespace: string;
  name: string;
  cluster: string;
  outcome: Plan["outcome"];
  replicas: number;
  maxSurge: number;
  maxUnavailable: number;
  /** Finished ones only. */
  created: number;
  deleted: number;
  updatedInPlace: number;
  /** How many of those updates left the machine available. */
  updatedHarmlessly: number;
  peakMachines: number;
  minAvailable: number;
  evictions: number;
  startSeconds: number;
  durationSeconds: number;
  /** AKS only: in the node subnet. */
  peakAddresses?: number;
  /** AKS only: how many of those created and deleted were surge or temporary nodes. */
  temporary?: number;
  causes: Cause[];
}

/** `Kind/namespace/name`, as findings and the timeline name a pool. */
export const poolId = ({ kind, namespace, name }: PoolPlan): string => `${kind}/${keyFor(namespace, name)}`;

export interface Cause {
  path: string;
  /** Null for an absent value, and "(hidden)" for one that may be secret. */
  from: unknown;
  to: unknown;
  /** For a pool built from a ClusterClass: the variable, patch or template responsible. */
  source?: string;
}

export interface TimelineEntry {
  atSeconds: number;
  /** `Kind/namespace/name` of the pool. */
  pool: string;
  machine: string;
  /** Its Node, where that has another name. */
  node?: string;
  event:
    | "creating"
    | "available"
    | "draining"
    | "drained"
    | "givenBack"
    | "quarantined"
    | "updating"
    | "updatingHarmlessly"
    | "updated"
    | "deleting"
    | "deleted"
    | "unavailable";
  /** The pool's counts just after the event. */
  machines: number;
  available: number;
}
