import { type Verdict, verdict } from "../../api/conditions.ts";
import { messageOf } from "../../api/errors.ts";
import type { Etcd, EtcdMember, EtcdReport } from "../../etcd/port.ts";
import { NotReady } from "../../kube/topic.ts";
import { etcdTrouble, peerOf } from "../../rollout/control-plane/quorum.ts";
import type { EtcdView, Member } from "../../rollout/control-plane/view.ts";
import { memberCondition } from "./keys.ts";

const idsOf = ({ members }: EtcdReport): string =>
  members
    .map(({ id }) => id)
    .sort()
    .join();

function troubleOf(member: EtcdMember, own: EtcdReport | string | undefined, agreed: EtcdReport): string | undefined {
  if (!member.name) return "has not started";
  if (member.isLearner) return "is still a learner";
  const alarm = agreed.alarms.find(({ memberId, alarm }) => memberId === member.id && alarm !== "NONE");
  if (alarm) return `has raised the alarm ${alarm.alarm}`;
  if (own === undefined) return "is on an unreachable Node";
  if (typeof own === "string") return `does not answer (${own.slice(0, 256)})`;
  if (own.leaderId === "0") return "sees no leader";
  if (own.errors.length > 0) return `reports ${own.errors.join(", ").slice(0, 256)}`;
  return idsOf(own) === idsOf(agreed) ? undefined : "disagrees with the leader about who the members are";
}

/**
 * Asks every member itself: being listed by the others says nothing of whether it would vote. `nodes` says
 * of each machine's Node whether it is worth dialling.
 */
export async function inspectEtcd(etcd: Etcd, nodes: ReadonlyMap<string, boolean>): Promise<EtcdView> {
  const answers = new Map<string, EtcdReport | string>();
  const ask = async (node: string): Promise<void> => {
    try {
      answers.set(node, await etcd.report(node));
    } catch (error) {
      if (error instanceof NotReady) throw error;
      answers.set(node, messageOf(error));
    }
  };
  await Promise.all([...nodes].flatMap(([node, reachable]) => (reachable ? ask(node) : [])));

  const reports = [...nodes.keys()].flatMap((node) => {
    const report = answers.get(node);
    return typeof report === "object" ? [{ report, self: report.members.find(({ name }) => name === node) }] : [];
  });
  const best =
    reports.find(({ report, self }) => self?.id === report.leaderId) ??
    reports.find(({ report }) => report.leaderId !== "0") ??
    reports[0];
  if (!best) return { peers: [], leader: undefined };
  const agreed = best.report;
  await Promise.all(agreed.members.flatMap(({ name }) => (name && !nodes.has(name) ? ask(name) : [])));
  const peers = agreed.members.map((member) => ({
    ...member,
    trouble: troubleOf(member, answers.get(member.name), agreed),
  }));
  return { peers, leader: peers.find(({ id }) => id === agreed.leaderId) };
}

export function memberVerdict(etcd: EtcdView, member: Member): Verdict {
  if (!member.node) return verdict(memberCondition, undefined, "InspectionFailed", "Waiting for a Node");
  if (etcd.peers.length === 0) return verdict(memberCondition, undefined, "InspectionFailed", "etcd does not answer");
  if (!etcdTrouble(etcd, member)) return verdict(memberCondition, true, "Healthy");
  const trouble = peerOf(etcd, member)?.trouble;
  return verdict(memberCondition, false, "NotHealthy", trouble ? `The member ${trouble}` : "etcd has no such member");
}
