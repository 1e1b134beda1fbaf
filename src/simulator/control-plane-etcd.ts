import type { Etcd, EtcdMember, EtcdReport } from "../etcd/port.ts";

/**
 * One cluster's etcd. Like the real one it changes nothing without a quorum and takes no new member while one is
 * down. It does not protect a caller from removing too many, so that a test can see it happen.
 */
export class SimulatedEtcd implements Etcd {
  /** By Node name. */
  readonly members = new Map<string, EtcdMember>();
  /** Members whose machine is down. The simulated kubeadm keeps this. */
  readonly down = new Set<string>();
  /** Faults, by Node name: members that have stopped on a machine that is up, and alarms. */
  readonly stopped = new Set<string>();
  readonly alarms = new Map<string, string>();
  /** A member that was removed never joins again. */
  readonly removed = new Set<string>();
  /** Called after each change that a client makes. */
  onChange: ((change: "moveLeader" | "removeMember", node: string) => void) | undefined;
  #leader: string | undefined;
  #lastId = 0;

  isUp(node: string): boolean {
    return this.members.has(node) && !this.down.has(node) && !this.stopped.has(node);
  }

  get #voters(): string[] {
    return [...this.members.values()].filter(({ isLearner }) => !isLearner).map(({ name }) => name);
  }

  get hasQuorum(): boolean {
    return this.#voters.filter((node) => this.isUp(node)).length > this.#voters.length / 2;
  }

  /** The leader's Node. The oldest voter wins an election. */
  get leader(): string | undefined {
    if (!this.hasQuorum) return undefined;
    if (!this.#leader || !this.isUp(this.#leader)) this.#leader = this.#voters.find((node) => this.isUp(node));
    return this.#leader;
  }

  get takesLearner(): boolean {
    return [...this.members.values()].every(({ name, isLearner }) => !isLearner && this.isUp(name));
  }

  /** Adds a member, or promotes a learner. */
  admit(name: string, isLearner: boolean): void {
    this.members.set(name, { id: this.members.get(name)?.id ?? String(++this.#lastId), name, isLearner });
  }

  async report(node: string): Promise<EtcdReport> {
    const idOf = (name: string | undefined): string => this.members.get(name ?? "")?.id ?? "0";
    return {
      memberId: this.#dial(node).id,
      leaderId: idOf(this.leader),
      members: [...this.members.values()],
      alarms: [...this.alarms].map(([name, alarm]) => ({ memberId: idOf(name), alarm })),
      errors: [],
    };
  }

  async moveLeader(node: string, toMemberId: string): Promise<void> {
    this.#dial(node);
    if (node !== this.leader) throw new Error("etcdserver: not leader");
    const to = this.#withId(toMemberId);
    if (!to || to.isLearner || !this.isUp(to.name)) throw new Error("etcdserver: bad leader transferee");
    this.#leader = to.name;
    this.onChange?.("moveLeader", node);
  }

  async removeMember(node: string, memberId: string): Promise<void> {
    if (this.#dial(node).id === memberId) throw new Error("etcdserver: server stopped");
    if (!this.hasQuorum) throw new Error("etcdserver: no leader");
    const member = this.#withId(memberId);
    if (!member) return;
    this.members.delete(member.name);
    this.alarms.delete(member.name);
    this.removed.add(member.name);
    this.onChange?.("removeMember", member.name);
  }

  #withId(memberId: string): EtcdMember | undefined {
    return [...this.members.values()].find(({ id }) => id === memberId);
  }

  #dial(node: string): EtcdMember {
    const member = this.members.get(node);
    if (!member || !this.isUp(node)) throw new Error("connection refused");
    if (member.isLearner) throw new Error("etcdserver: rpc not supported for learner");
    return member;
  }
}
