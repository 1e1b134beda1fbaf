import { type EtcdView, hold, type Member, type Peer, type Step, type View } from "./view.ts";

/** What may be done to a stacked etcd. Each function gives the step that must come first, if there is one. */

export const peerOf = (etcd: EtcdView | undefined, { node }: Pick<Member, "node">): Peer | undefined =>
  etcd?.peers.find(({ name }) => name === node);

const nameOf = (peer: Peer): string => `etcd member ${peer.name || peer.id}`;

export const isMajority = (healthy: number, voters: number): boolean => healthy > voters / 2;

export function etcdTrouble(etcd: EtcdView | undefined, member: Pick<Member, "node">): string | undefined {
  if (!etcd) return undefined;
  if (etcd.peers.length === 0) return "etcd does not answer";
  const peer = peerOf(etcd, member);
  return peer ? peer.trouble && `its etcd member ${peer.trouble}` : "it is not an etcd member";
}

/** An API server fails with the etcd member beside it, so the member is named first. */
export function troubleOf({ etcd }: View, member: Member): string | undefined {
  const ofEtcd = etcdTrouble(etcd, member);
  return peerOf(etcd, member) ? (ofEtcd ?? member.trouble) : (member.trouble ?? ofEtcd);
}

export function quorumHold({ etcd }: View): Step | undefined {
  if (!etcd || etcd.leader) return undefined;
  return etcd.peers.length === 0
    ? hold("EtcdUnreachable", "No etcd member answers, so no machine is touched.")
    : hold(
        "EtcdQuorumLost",
        "etcd has lost its quorum. No machine is touched until a majority of its members is back.",
      );
}

/** Members whose machine is gone, or is free to go, or cannot be told for want of a Node. */
export const unclaimedPeers = ({ etcd, members }: View): Peer[] =>
  etcd?.peers.filter(({ name }) => !members.some(({ node, deletion }) => node === name && deletion !== "released")) ??
  [];

/** Holds unless a healthy majority remains once `removed` has left the membership and `stopped` have gone down. */
function majorityHold(view: View, action: string, removed: Peer | undefined, stopped: Peer[]): Step | undefined {
  const remaining = view.etcd?.peers.filter((peer) => peer !== removed) ?? [];
  const joining = remaining.find((peer) => (peer.isLearner || !peer.name) && !stopped.includes(peer));
  if (joining) return hold("AwaitingEtcd", `Waiting for ${nameOf(joining)} to become a voter.`);
  const voters = remaining.filter((peer) => !peer.isLearner);
  const healthy = voters.filter((peer) => !peer.trouble && !stopped.includes(peer)).length;
  if (isMajority(healthy, voters.length)) return undefined;
  return hold("EtcdQuorumAtRisk", `${action} would leave ${healthy} of ${voters.length} etcd voters healthy.`);
}

/** The healthy members that could take over from this one, best first. */
function successors({ etcd, members }: View, leaving: Peer): Peer[] {
  const drawbacks = ({ deletion, failure, change }: Member): number =>
    (deletion ? 4 : 0) + (failure ? 2 : 0) + (change ? 1 : 0);
  return members
    .toReversed()
    .sort((a, b) => drawbacks(a) - drawbacks(b))
    .flatMap((member) => peerOf(etcd, member) ?? [])
    .filter((peer) => peer !== leaving && !peer.trouble);
}

function handOver(view: View, leaving: Peer | undefined): Step | undefined {
  if (!leaving || leaving !== view.etcd?.leader) return undefined;
  const [to] = successors(view, leaving);
  return to
    ? { kind: "moveLeader", from: leaving, to }
    : hold("EtcdQuorumAtRisk", `No healthy member can take the lead from ${nameOf(leaving)}.`);
}

/** Before a machine is deleted. One without a Node may be running any of the unclaimed members. */
export function beforeDeleting(view: View, member: Member): Step | undefined {
  if (!view.etcd) return undefined;
  const peer = peerOf(view.etcd, member);
  const [removed = peer, ...stopped] = member.node ? [] : unclaimedPeers(view);
  const action = `Deleting Machine ${member.name}`;
  return quorumHold(view) ?? majorityHold(view, action, removed, stopped) ?? handOver(view, peer);
}

/** Before a machine without a Node is shut down. Any unclaimed member may go down with it, and stay a voter. */
export const beforeAbandoning = (view: View, { name }: Member): Step | undefined =>
  view.etcd && majorityHold(view, `Shutting down Machine ${name}`, undefined, unclaimedPeers(view));

/** Whether the quorum outlives this machine going down while it is still a member. */
export function survivesRestart(view: View, member: Member): boolean {
  const peer = peerOf(view.etcd, member);
  return !peer || !majorityHold(view, "", undefined, [peer]);
}

export const beforeRestarting = (view: View, member: Member): Step | undefined =>
  handOver(view, peerOf(view.etcd, member));

/** The next step towards taking a member out. It goes through another member, since one that leaves cannot answer. */
export function removal(view: View, peer: Peer): Step {
  const [through] = successors(view, peer);
  // Two members that never started must not each wait for the other.
  const abandoned = unclaimedPeers(view).filter((other) => other.trouble);
  const action = `Removing ${nameOf(peer)}`;
  return (
    quorumHold(view) ??
    majorityHold(view, action, peer, abandoned) ??
    handOver(view, peer) ??
    (through
      ? { kind: "removePeer", peer, through }
      : hold("EtcdQuorumAtRisk", `${action} would leave no healthy machine in etcd.`))
  );
}

/** etcd refuses a new member unless it is in touch with all that it has. */
export function beforeJoining(view: View): Step | undefined {
  const ailing = view.etcd?.peers.find((peer) => peer.trouble);
  const message = ailing && `No machine can join while ${nameOf(ailing)} ${ailing.trouble}.`;
  return quorumHold(view) ?? (message ? hold("AwaitingEtcd", message) : undefined);
}
