export interface EtcdMember {
  /** A 64-bit number, in decimal. */
  id: string;
  /** Its Node's name. Empty for a member that was added and has not started. */
  name: string;
  isLearner: boolean;
}

/** What one member says of its cluster. */
export interface EtcdReport {
  memberId: string;
  /** "0" while there is no leader. */
  leaderId: string;
  members: EtcdMember[];
  alarms: { memberId: string; alarm: string }[];
  errors: string[];
}

/** One cluster's stacked etcd. Each call goes to the member on the named Node, and throws if that one does not answer. */
export interface Etcd {
  report(node: string): Promise<EtcdReport>;
  /** `node` must be the leader's. */
  moveLeader(node: string, toMemberId: string): Promise<void>;
  /** `node` must be another member's. Removing a member that is already gone succeeds. */
  removeMember(node: string, memberId: string): Promise<void>;
}
