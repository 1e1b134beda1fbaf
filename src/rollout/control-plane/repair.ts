import { timestamp } from "../../api/object.ts";
import { beforeDeleting, etcdTrouble, peerOf } from "./quorum.ts";
import { hold, type Member, type Repair, type Step, type View } from "./view.ts";

/** Reads a record from an annotation, which anyone may have edited. */
export function parseRepair(text: string | undefined): Repair | undefined {
  try {
    const { machine, timestamp, retryCount } = JSON.parse(text ?? "");
    const valid = typeof machine === "string" && machine !== "" && Date.parse(timestamp) > 0;
    return valid ? { machine, timestamp, retryCount: Math.max(0, Math.trunc(retryCount) || 0) } : undefined;
  } catch {
    return undefined;
  }
}

function mostUrgent({ members, etcd }: View): Member | undefined {
  const rank = (member: Member): number =>
    [member.failure?.requested, !member.node, etcdTrouble(etcd, member), member.trouble, true].findIndex(Boolean);
  const failed = members.filter(({ failure, deletion }) => failure && !deletion).sort((a, b) => rank(a) - rank(b));
  return failed[0];
}

/** A machine whose etcd member is down. Nothing can join until it is out, so its repair cannot wait for a replacement. */
const blocksJoining = ({ etcd }: View, member: Member): boolean =>
  member.failure !== undefined && !member.deletion && peerOf(etcd, member)?.trouble !== undefined;

function safetyHold(view: View, victim: Member): Step | undefined {
  const others = view.members.filter((member) => member !== victim);
  const cannot = `Machine ${victim.name} failed its health check, but`;
  if (others.length === 0) return hold("CannotBeRemediated", `${cannot} it is the only control-plane machine.`);
  const starting = others.find(({ node, failure }) => !node && !failure);
  if (starting) return hold("AwaitingMachine", `${cannot} Machine ${starting.name} has yet to get a Node.`);
  const etcdStep = beforeDeleting(view, victim);
  if (etcdStep || others.some(({ trouble }) => !trouble)) return etcdStep;
  return hold("CannotBeRemediated", `${cannot} no other machine runs a healthy set of control-plane components.`);
}

/** The next step of a repair, or undefined if no machine needs one or a replacement has to be created first. */
export function decideRepair(view: View): Step | undefined {
  const { now, policy, members } = view;
  const owed = view.repair !== undefined && members.length < policy.replicas;
  const victim = owed ? members.find((member) => blocksJoining(view, member)) : mostUrgent(view);
  if (!victim?.failure) return undefined;

  const { replaces, failure } = victim;
  const lastRepairAt = Date.parse(replaces?.timestamp ?? "");
  // A spec that has changed since the last try deserves a fresh count.
  const isRetry =
    replaces !== undefined && !victim.change && failure.since < lastRepairAt + policy.minHealthyPeriodSeconds * 1000;
  if (isRetry) {
    const again = `Machine ${victim.name}, itself a replacement, failed its health check.`;
    if (replaces.retryCount >= policy.maxRetry) {
      return hold("RemediationRetriesExhausted", `${again} remediation.maxRetry of ${policy.maxRetry} is used up.`);
    }
    const retryAt = lastRepairAt + policy.retryPeriodSeconds * 1000;
    if (retryAt > now) return hold("AwaitingRetry", `${again} It is replaced at ${timestamp(retryAt)}.`, retryAt);
  }

  const repair = { machine: victim.name, timestamp: timestamp(now), retryCount: isRetry ? replaces.retryCount + 1 : 0 };
  const deletion: Step = { kind: "delete", machine: victim.name, cause: failure.cause, repair };
  return (view.initialized ? safetyHold(view, victim) : undefined) ?? deletion;
}
