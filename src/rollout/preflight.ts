import type { Hold } from "../api/conditions.ts";
import { compareVersions, minorsBetween, withPrefix } from "../api/kubernetes-version.ts";

/** How many minor versions a kubelet may be behind its API servers. */
export const mostMinorsBehind = 3;

export interface PreflightView {
  /** As `Kind/name`. */
  controlPlane: string;
  /** What the control plane is asked to run. */
  desired: string;
  /** The lowest version that it reports; none while it is provisioning. */
  running: string | undefined;
  /** Whether the Cluster is built from a ClusterClass. */
  hasTopology: boolean;
  /** A version that the topology has yet to hand to the control plane. */
  pending: string | undefined;
  worker: string | undefined;
  joinsWithKubeadm: boolean;
}

/** The version that a topology is about to give its control plane, if it has not done so. */
export function pendingVersion(desired: string, target?: string, step?: string): string | undefined {
  if (!target || [target, step].some((version) => version && withPrefix(version) === withPrefix(desired))) return;
  return step || target;
}

type Check = (view: PreflightView) => string | undefined;

/** By the names that `skip-preflight-checks` uses. Those that waiting cannot clear come first. */
const checks: Record<string, Check> = {
  KubernetesVersionSkew({ controlPlane, desired, worker }) {
    const behind = worker ? minorsBetween(worker, desired) : 0;
    if (behind < 0) return `Workers at ${worker} would be newer than ${controlPlane} at ${desired}.`;
    if (behind <= mostMinorsBehind) return undefined;
    return `Workers at ${worker} would be more than ${mostMinorsBehind} minor versions behind ${controlPlane} at ${desired}.`;
  },
  KubeadmVersionSkew({ controlPlane, desired, worker, joinsWithKubeadm }) {
    if (!worker || !joinsWithKubeadm || minorsBetween(worker, desired) === 0) return undefined;
    return `kubeadm cannot join a worker at ${worker} to ${controlPlane} at ${desired}: the minor versions differ.`;
  },
  ControlPlaneIsStable({ controlPlane, desired, running, pending }) {
    if (pending) return `${controlPlane} is about to upgrade to ${pending}.`;
    if (!running) return `${controlPlane} is still provisioning.`;
    return compareVersions(running, desired) < 0 ? `${controlPlane} is upgrading to ${desired}.` : undefined;
  },
  ControlPlaneVersionSkew({ controlPlane, desired, worker, hasTopology }) {
    if (!worker || !hasTopology || withPrefix(worker) === withPrefix(desired)) return undefined;
    return `The topology has yet to move these workers from ${worker} to the ${desired} of ${controlPlane}.`;
  },
};

/** Why no worker may be created now. `skip` is a comma-separated list of checks, or "All". */
export function preflightHold(view: PreflightView, skip = ""): Hold | undefined {
  const skipped = skip.split(",").map((name) => name.trim());
  if (skipped.includes("All")) return undefined;
  for (const [name, check] of Object.entries(checks)) {
    const message = skipped.includes(name) ? undefined : check(view);
    if (message) return { reason: name === "ControlPlaneIsStable" ? "AwaitingControlPlane" : name, message };
  }
  return undefined;
}
