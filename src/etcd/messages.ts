import protobuf from "protobufjs";

/** The fields of etcd's API that we use. */
const { root } = protobuf.parse(`
  syntax = "proto3";
  message Header { uint64 memberId = 2; }
  message Member { uint64 id = 1; string name = 2; bool isLearner = 5; }
  enum AlarmType { NONE = 0; NOSPACE = 1; CORRUPT = 2; }
  message Alarm { uint64 memberId = 1; AlarmType alarm = 2; }

  message StatusRequest {}
  message StatusResponse { Header header = 1; uint64 leader = 4; repeated string errors = 8; }
  message AlarmRequest {}
  message AlarmResponse { repeated Alarm alarms = 2; }
  message MoveLeaderRequest { uint64 targetId = 1; }
  message MoveLeaderResponse {}
  message MemberListRequest {}
  message MemberListResponse { repeated Member members = 2; }
  message MemberRemoveRequest { uint64 id = 1; }
  message MemberRemoveResponse {}
`);

export interface Answers {
  Status: { header: { memberId: string } | null; leader: string; errors: string[] };
  Alarm: { alarms: { memberId: string; alarm: string | number }[] };
  MoveLeader: unknown;
  MemberList: { members: { id: string; name: string; isLearner: boolean }[] };
  MemberRemove: unknown;
}

export type Method = keyof Answers;

export const pathOfMethod = (method: Method): string =>
  `/etcdserverpb.${method.startsWith("Member") ? "Cluster" : "Maintenance"}/${method}`;

/** IDs go in and come out as decimal text, since they do not fit a number. */
export function encodeRequest(method: Method, request: object): Uint8Array {
  const type = root.lookupType(`${method}Request`);
  return type.encode(type.fromObject(request)).finish();
}

export function decodeAnswer<M extends Method>(method: M, bytes: Uint8Array): Answers[M] {
  const type = root.lookupType(`${method}Response`);
  return type.toObject(type.decode(bytes), { longs: String, enums: String, defaults: true }) as Answers[M];
}
