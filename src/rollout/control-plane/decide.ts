import type { Hold } from "../../api/conditions.ts";
import { compareVersions, minorsBetween } from "../../api/kubernetes-version.ts";
import { domainForNewMachine, nextMachine } from "./placement.ts";
import {
  beforeAbandoning,
  beforeDeleting,
  beforeJoining,
  beforeRestarting,
  peerOf,
  quorumHold,
  removal,
  survivesRestart,
  troubleOf,
  unclaimedPeers,
} from "./quorum.ts";
import { decideRepair } from "./repair.ts";
import { hold, type Member, type Step, type View } from "./view.ts";

/** The one next step for a control plane. One machine changes at a time, and each stage waits for those before it. */
export function decide(view: View): Step {
  if (!view.initialized) return initialize(view);
  if (!view.reachable) return hold("ClusterUnreachable", "The cluster cannot be reached, so no machine is touched.");
  const unfinished = quorumHold(view) ?? removeStray(view) ?? finishDeletion(view) ?? resumeUpdate(view);
  if (unfinished) return unfinished;
  const mend = repair(view);
  if (mend && mend.kind !== "hold") return mend;
  // A repair that cannot start blocks nothing: a rollout or more replicas may be the way out.
  const change = awaitUpdate(view) ?? rollOut(view) ?? scale(view);
  return mend && (change.kind === "hold" || change.kind === "settled") ? mend : change;
}

const held = (reason: Hold | undefined): Step | undefined => reason && hold(reason.reason, reason.message);

function initialize(view: View): Step {
  const [first] = view.members;
  if (!first) return held(view.creationHold) ?? { kind: "create", failureDomain: domainForNewMachine(view) };
  if (first.deletion === "held") return { kind: "release", machine: first.name };
  if (first.deletion) return awaitDeletion(first);
  return decideRepair(view) ?? hold("AwaitingInitialization", `Waiting for kubeadm init on Machine ${first.name}.`);
}

const awaitDeletion = ({ name }: Member): Step =>
  hold("AwaitingDeletion", `Waiting for Machine ${name} to be deleted.`);

/** Until a machine has a Node, any member might be its own. */
const mayOwnAnyPeer = ({ node, deletion }: Member): boolean => !node && (!deletion || deletion === "draining");

function removeStray(view: View): Step | undefined {
  if (view.members.some(mayOwnAnyPeer)) return undefined;
  const strays = unclaimedPeers(view);
  const stray = strays.find(({ trouble }) => trouble) ?? strays[0];
  return stray && removal(view, stray);
}

/** A machine leaves etcd only after its drain: its kubelet needs the local API server, which needs the local member. */
function finishDeletion(view: View): Step | undefined {
  const deleting = view.members.filter(({ deletion }) => deletion);
  if (!deleting[0]) return undefined;
  const steps = deleting.filter(({ deletion }) => deletion === "held").map((member) => letGo(view, member));
  const step = steps.find(({ kind }) => kind !== "hold") ?? steps[0] ?? awaitDeletion(deleting[0]);
  // With every machine deleted, a drain may need the new one for its pods.
  const noneStays = view.members.every(({ deletion }) => deletion === "held" || deletion === "draining");
  if (step.kind !== "hold" || (steps.length === 0 && !noneStays)) return step;
  // A machine that was deleted by hand stays until the others can do without it, so they must be able to heal.
  const rescue = noneStays ? create(view) : repair(view);
  return rescue && rescue.kind !== "hold" ? rescue : step;
}

function letGo(view: View, member: Member): Step {
  const peer = peerOf(view.etcd, member);
  const survives = view.members.some((other) => other !== member && other.deletion !== "released" && !other.trouble);
  if (!survives && !member.trouble) {
    return hold("AwaitingMachine", `Machine ${member.name} stays until another runs the control plane.`);
  }
  if (peer) return removal(view, peer);
  return (member.node ? undefined : beforeAbandoning(view, member)) ?? { kind: "release", machine: member.name };
}

function resumeUpdate({ members }: View): Step | undefined {
  const member = members.find(({ update }) => update === "starting");
  return member && { kind: "resumeUpdate", machine: member.name };
}

function repair(view: View): Step | undefined {
  const step = decideRepair(view);
  return step && (held(replacementHold(view)) ?? step);
}

function awaitUpdate({ members, policy }: View): Step | undefined {
  // Once the change that it failed on is taken back or corrected, a machine is replaced like any outdated one.
  const abandoned = ({ update, change }: Member): boolean =>
    update === "failed" && !!change && policy.inPlace !== "Require";
  const member = members.find((one) => one.update && !abandoned(one));
  if (!member) return undefined;
  return member.update === "failed"
    ? hold("InPlaceUpdateFailed", `Machine ${member.name} failed to update in place, so no other is touched.`)
    : hold("AwaitingUpdate", `Waiting for Machine ${member.name} to update in place.`);
}

/** kubeadm and etcd move one minor version at a time, and only forwards. Taking back an unfinished upgrade is fine. */
export function versionHold(running: readonly (string | undefined)[], desired: string): Hold | undefined {
  const [lowest] = running.flatMap((version) => version ?? []).sort(compareVersions);
  const minors = lowest ? minorsBetween(lowest, desired) : 0;
  if (minors > 1) {
    return {
      reason: "MinorVersionSkipped",
      message: `A control plane cannot go from ${lowest} straight to ${desired}.`,
    };
  }
  if (minors >= 0) return undefined;
  return { reason: "VersionDowngrade", message: `A control plane cannot go back from ${lowest} to ${desired}.` };
}

/** Why no machine could be created, which is also a reason not to give one up. */
function replacementHold({ members, policy, creationHold }: View): Hold | undefined {
  const running = members.map(({ version }) => version);
  return versionHold(running, policy.version) ?? creationHold;
}

function healthHold(view: View, members: readonly Member[]): Step | undefined {
  const troubled = members.find((member) => troubleOf(view, member));
  if (!troubled) return undefined;
  // No machine can join while an etcd member is down, so that one is named instead of the one that waits for it.
  const isDown = (member: Member): boolean => {
    const peer = peerOf(view.etcd, member);
    return peer?.trouble !== undefined && !peer.isLearner;
  };
  const blamed = (peerOf(view.etcd, troubled) ? undefined : view.members.find(isDown)) ?? troubled;
  return hold("AwaitingMachine", `Waiting for Machine ${blamed.name}: ${troubleOf(view, blamed)}.`);
}

function create(view: View): Step {
  if (view.members.length === 0) {
    return hold("NoMachinesLeft", "Every control-plane machine is gone, so there is no cluster for a new one to join.");
  }
  // A replacement does not wait for machines that are themselves waiting to be replaced.
  const mustBeHealthy = view.members.filter(({ failure }) => !(failure && view.repair));
  return (
    held(replacementHold(view)) ??
    healthHold(view, mustBeHealthy) ??
    beforeJoining(view) ?? { kind: "create", failureDomain: domainForNewMachine(view) }
  );
}

/** Holds if taking this machine out of service would leave too few in it. */
function availabilityHold({ members, policy }: View, leaving: Member): Step | undefined {
  const others = members.filter((member) => member !== leaving);
  const unavailable = others.filter(({ available }) => !available);
  const enough = others.length - unavailable.length >= policy.replicas - policy.maxUnavailable;
  if (enough || !leaving.available || !unavailable[0]) return undefined;
  return hold("AwaitingAvailability", `Waiting for Machine ${unavailable[0].name} to become available.`);
}

function remove(view: View, member: Member): Step {
  const others = view.members.filter((other) => other !== member);
  return (
    healthHold(view, others) ??
    availabilityHold(view, member) ??
    beforeDeleting(view, member) ?? { kind: "delete", machine: member.name, cause: member.change?.cause ?? "ScaleDown" }
  );
}

function rollOut(view: View): Step | undefined {
  const { members, policy, answer, closedWindow } = view;
  const current = members.filter(({ change }) => !change).length;
  if (current === members.length) return undefined;
  if (members.length < policy.replicas) return create(view);

  const member = nextMachine(view);
  const most = policy.replicas + policy.maxSurge;
  const outsideWindow = closedWindow && hold(closedWindow.reason, closedWindow.message, closedWindow.opensAt);
  if (current >= policy.replicas || members.length > most) {
    // A machine that serves nothing, such as the spare of a change that was taken back, needs no window.
    return (member.available ? outsideWindow : undefined) ?? remove(view, member);
  }
  const cannotReplace = held(replacementHold(view));
  if (cannotReplace) return cannotReplace;

  const hasRoom = members.length < most;
  const replace = (): Step => outsideWindow ?? (hasRoom ? create(view) : remove(view, member));
  const { change } = member;
  if (policy.inPlace === "Never" || !change || member.marked || member.update) return replace();
  const replaceBecause = (why: string): Step =>
    policy.inPlace === "Require"
      ? hold("InPlaceNotPossible", `inPlace.policy is Require, but Machine ${member.name} would be replaced: ${why}.`)
      : replace();
  if (change.forced) return replaceBecause(change.cause);
  // Only a healthy control plane is updated in place. A broken machine can still go, if it is the only one.
  const failed = members.find(({ failure }) => failure);
  const unhealthy =
    healthHold(view, members) ??
    (failed && hold("AwaitingMachine", `Waiting for Machine ${failed.name} to be repaired.`));
  const isSpare = members.length > policy.replicas;
  if (unhealthy) return policy.inPlace === "Require" && !isSpare ? unhealthy : replace();
  if (!answer) return { kind: "ask", machine: member.name };
  if (answer.uncovered.length > 0)
    return replaceBecause(`no extension covers ${answer.uncovered.slice(0, 10).join(", ")}`);

  const { affectsAvailability } = answer;
  const update: Step = { kind: "update", machine: member.name, cause: change.cause, affectsAvailability };
  if (!affectsAvailability) return update;
  if (hasRoom || !survivesRestart(view, member)) return replace();
  return outsideWindow ?? availabilityHold(view, member) ?? beforeRestarting(view, member) ?? update;
}

function scale(view: View): Step {
  const { members, policy } = view;
  if (members.length < policy.replicas) return create(view);
  if (members.length > policy.replicas) return remove(view, nextMachine(view));
  return healthHold(view, members) ?? { kind: "settled" };
}
