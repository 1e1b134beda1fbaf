import { type Hold, heldVerdict, isTrue, type Verdict, verdict, withConditions } from "../../api/conditions.ts";
import { labels } from "../../api/keys.ts";
import { withPrefix } from "../../api/kubernetes-version.ts";
import { isDeleting } from "../../api/object.ts";
import type { KubeadmControlPlane, Machine } from "../../api/types.ts";
import { runsVersion } from "../../rollout/change.ts";
import { isMajority, unclaimedPeers } from "../../rollout/control-plane/quorum.ts";
import type { Member, Repair, View } from "../../rollout/control-plane/view.ts";
import { updateOf } from "../../rollout/marks.ts";
import { versionCounts } from "../cluster/status.ts";
import { activity, allMachines } from "../summary.ts";
import type { Plane } from "./plane.ts";

type Status = NonNullable<KubeadmControlPlane["status"]>;

/** What a machine runs. That is its spec's version, with any vendor suffix, until its kubelet says otherwise. */
function runningVersion({ spec, status }: Machine): string | undefined {
  const kubelet = status?.nodeInfo?.kubeletVersion;
  return withPrefix(kubelet && !runsVersion(kubelet, spec.version ?? "") ? kubelet : spec.version);
}

export function upToDateVerdict(machine: Machine, { change, update }: Member): Verdict {
  if (change) return verdict("UpToDate", false, "NotUpToDate", change.cause);
  if (update) return verdict("UpToDate", false, "Updating", "In-place update in progress");
  const running = runningVersion(machine);
  if (running === withPrefix(machine.spec.version)) return verdict("UpToDate", true, "UpToDate");
  return verdict("UpToDate", false, "NotUpToDate", `The kubelet runs ${running}, not ${machine.spec.version}`);
}

function health(type: string, known: boolean, problems: string[]): Verdict {
  if (!known) return verdict(type, undefined, "InspectionFailed");
  const lines = problems.map((problem) => `* ${problem}`).join("\n");
  return verdict(type, problems.length === 0, lines ? "NotHealthy" : "Healthy", lines);
}

/** Why the control plane cannot serve. One healthy machine is enough, given a quorum. */
function outage({ initialized, reachable, members, etcd }: View): string | undefined {
  if (!initialized) return "The control plane is not initialized yet";
  if (!reachable) return "The cluster cannot be reached";
  if (etcd) {
    const voters = etcd.peers.filter(({ isLearner }) => !isLearner);
    const healthy = voters.filter(({ trouble }) => !trouble).length;
    if (voters.length === 0) return "No etcd member answers";
    if (!isMajority(healthy, voters.length))
      return `etcd has no quorum: ${healthy} of ${voters.length} voters are healthy`;
  }
  const serving = members.some(({ trouble, deletion }) => !trouble && deletion !== "released");
  return serving ? undefined : "No machine runs a healthy set of control-plane components";
}

export function viewVerdicts(view: View): Verdict[] {
  const { members, etcd, policy, reachable } = view;
  const unavailable = outage(view);
  const names = (some: Member[]): string => some.map(({ name }) => name).join(", ");
  const [rolling, failed] = [
    members.filter(({ change, update }) => change || update),
    members.filter(({ failure }) => failure),
  ];
  const started = members.filter(({ node, deletion }) => node && !deletion);
  const components = started.flatMap(({ name, trouble }) => (trouble ? `Machine ${name}: ${trouble}` : []));
  const strays = members.every(({ node }) => node) ? unclaimedPeers(view) : [];
  const peers = etcd?.peers.flatMap((peer) => {
    const trouble = peer.trouble ?? (strays.includes(peer) && "has no machine");
    return trouble ? `Member ${peer.name || peer.id} ${trouble}` : [];
  });
  const scaling = `from ${members.length} to ${policy.replicas} replicas`;
  return [
    verdict("Available", !unavailable, unavailable ? "NotAvailable" : "Available", unavailable),
    health("ControlPlaneComponentsHealthy", reachable && started.length > 0, components),
    ...(etcd ? [health("EtcdClusterHealthy", etcd.peers.length > 0, peers ?? [])] : []),
    activity("RollingOut", rolling.length > 0 && `Not up to date: ${names(rolling)}`),
    activity("ScalingUp", members.length < policy.replicas && `Scaling up ${scaling}`),
    activity("ScalingDown", members.length > policy.replicas && `Scaling down ${scaling}`),
    activity("Remediating", failed.length > 0 && `Unhealthy: ${names(failed)}`),
  ];
}

export interface Report {
  verdicts: Verdict[];
  hold?: Hold;
  initialized?: boolean;
  repairs?: Repair[];
}

export async function writeStatus(
  plane: Plane,
  { verdicts, hold, initialized: justNow, repairs = [] }: Report,
): Promise<void> {
  const { controlPlane, cluster, kube, pass } = plane;
  const machines = plane.machines.map(({ machine }) => machine);
  const initialized = justNow || controlPlane.status?.initialization?.controlPlaneInitialized === true;
  const count = (type: string): number => machines.filter((machine) => isTrue(machine, type)).length;
  const serving = (type: string): number =>
    machines.filter(
      (machine) => isTrue(machine, type) && !isDeleting(machine) && !updateOf(machine)?.affectsAvailability,
    ).length;
  const running = new Map<string, number>();
  // No version in the status is how the contract says "provisioning".
  for (const version of initialized ? machines.map(runningVersion) : []) {
    if (version) running.set(version, (running.get(version) ?? 0) + 1);
  }
  const versions = versionCounts(running);
  const [last] = repairs.toSorted((a, b) => Date.parse(b.timestamp) - Date.parse(a.timestamp));
  const all = [
    verdict("Initialized", initialized, initialized ? "Initialized" : "NotInitialized"),
    allMachines("MachinesReady", "Ready", machines.length, serving("Ready")),
    allMachines("MachinesUpToDate", "UpToDate", machines.length, count("UpToDate")),
    activity("Deleting", false),
    verdict("Paused", false, "NotPaused"),
    heldVerdict(hold),
    ...verdicts,
  ];
  const status: Status = {
    ...controlPlane.status,
    observedGeneration: controlPlane.metadata.generation,
    selector: `${labels.clusterName}=${cluster.name},${labels.controlPlane}`,
    replicas: machines.length,
    readyReplicas: serving("Ready"),
    availableReplicas: serving("Available"),
    upToDateReplicas: count("UpToDate"),
    initialization: initialized ? { controlPlaneInitialized: true } : undefined,
    versions,
    version: versions?.[0]?.version,
    lastRemediation: last
      ? { machine: last.machine, time: last.timestamp, retryCount: last.retryCount }
      : controlPlane.status?.lastRemediation,
    // A verdict that was passed in takes the place of the default one of its type.
    conditions: withConditions(controlPlane, [...new Map(all.map((one) => [one.type, one])).values()], pass.now),
  };
  plane.controlPlane = await kube.setStatus(controlPlane, status);
}
