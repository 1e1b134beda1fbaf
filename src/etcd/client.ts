import type { Duplex } from "node:stream";
import type { ConnectionOptions } from "node:tls";
import { messageOf } from "../api/errors.ts";
import { openSession, unaryCall } from "./grpc.ts";
import { type Answers, decodeAnswer, encodeRequest, type Method, pathOfMethod } from "./messages.ts";
import type { Etcd } from "./port.ts";
import { overTls } from "./tunnel.ts";

export interface EtcdClientOptions {
  /** Opens a stream to the client port of the member on this Node. */
  dial(node: string, signal: AbortSignal): Promise<Duplex>;
  /** The etcd CA, and a client certificate that it signed. */
  tls: Pick<ConnectionOptions, "ca" | "cert" | "key" | "secureContext">;
  /** For each operation, dialling included, in milliseconds. */
  timeout?: number;
  /** Called just before a change is sent. It stops the change by throwing. */
  beforeWrite?(): void;
}

type Call = <M extends Method>(method: M, request?: object) => Promise<Answers[M]>;

/** Each operation has a connection of its own: they are rare, and members come and go. */
export function etcdClient({ dial, tls, timeout = 15_000, beforeWrite }: EtcdClientOptions): Etcd {
  function withMember<T>(node: string, use: (call: Call) => Promise<T>): Promise<T> {
    const servername = `etcd-${node}`;
    // The chain is verified, but not the name: kubeadm does not put the pod's name in the certificate.
    const options = { ...tls, servername, ALPNProtocols: ["h2"], checkServerIdentity: () => undefined };
    return overTls(
      (signal) => dial(node, signal),
      options,
      timeout,
      (socket) => {
        const session = openSession(socket, servername);
        return use(async (method, request = {}) =>
          decodeAnswer(method, await unaryCall(session, pathOfMethod(method), encodeRequest(method, request))),
        );
      },
    ).catch((cause) => {
      throw new Error(`etcd on ${node}: ${messageOf(cause)}`, { cause });
    });
  }

  return {
    report: (node) =>
      withMember(node, async (call) => {
        const { header, leader, errors } = await call("Status");
        // Alarms are read through the raft log. That needs a leader, and makes the list after it current.
        const { alarms } = leader === "0" ? { alarms: [] } : await call("Alarm");
        const { members } = await call("MemberList");
        const self = members.find(({ id, name }) => (header ? id === header.memberId : name === node));
        if (!self) throw new Error("it is no longer a member");
        return {
          memberId: self.id,
          leaderId: leader,
          members,
          alarms: alarms.flatMap(({ memberId, alarm }) => (alarm === "NONE" ? [] : { memberId, alarm: String(alarm) })),
          errors,
        };
      }),

    moveLeader: (node, targetId) =>
      withMember(node, async (call) => {
        beforeWrite?.();
        await call("MoveLeader", { targetId });
      }),

    removeMember: (node, id) =>
      withMember(node, async (call) => {
        beforeWrite?.();
        await call("MemberRemove", { id }).catch(async (error) => {
          if ((await call("MemberList")).members.some((member) => member.id === id)) throw error;
        });
      }),
  };
}
