import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { inspectEtcd } from "../../src/controllers/control-plane/etcd.ts";
import { etcdClient } from "../../src/etcd/client.ts";
import { decide } from "../../src/rollout/control-plane/decide.ts";
import { etcdCredentials, newMember, saveCredentials, startMember } from "../etcd/support.ts";
import { describeWith } from "../support/needs.ts";
import { eventually } from "../support/sandbox.ts";

describeWith(["etcd"], "the control-plane decider over a real etcd", () => {
  test("keeps a member that the quorum needs, and takes the leader out in order", async () => {
    const dir = await mkdtemp(join(tmpdir(), "rollwright-etcd-"));
    const { client: tls, server } = await etcdCredentials();
    await saveCredentials(dir, server);
    const members = await Promise.all([..."abc"].map(newMember));
    onTestFinished(async () => {
      await Promise.all(members.map(({ process }) => process?.stop()));
      await rm(dir, { recursive: true });
    });
    for (const member of members) startMember(dir, member, members, "new");
    const named = (node) => members.find(({ name }) => name === node)!;
    const dial = async (node) => {
      const socket = connect(named(node).port, "127.0.0.1");
      await once(socket, "connect");
      return socket;
    };
    const etcd = etcdClient({ dial, tls });
    const inspect = () => inspectEtcd(etcd, new Map(members.map(({ name }) => [name, true])));
    const whole = () =>
      eventually(async () => {
        const view = await inspect();
        expect(view.peers.map(({ trouble }) => trouble)).toEqual([undefined, undefined, undefined]);
        return view;
      });
    /** The next step, once this machine has been deleted and drained. */
    const stepAfter = async (leaving): Promise<any> =>
      decide({
        initialized: true,
        reachable: true,
        policy: { replicas: 3 },
        members: members.map(({ name }) => ({ name, node: name, deletion: name === leaving ? "held" : undefined })),
        etcd: await inspect(),
      } as any);

    const first = (await whole()).leader!.name;
    const follower = members.find(({ name }) => name !== first)!;
    await follower.process!.stop();
    await eventually(async () => expect(await stepAfter(first)).toMatchObject({ reason: "EtcdQuorumAtRisk" }));
    startMember(dir, follower, members, "existing");

    const leader = (await whole()).leader!.name;
    const taken: string[] = [];
    await eventually(async () => {
      const step = await stepAfter(leader);
      if (step.kind === "moveLeader") await etcd.moveLeader(step.from.name, step.to.id);
      if (step.kind === "removePeer") await etcd.removeMember(step.through.name, step.peer.id);
      if (step.kind !== "hold") taken.push(step.kind);
      expect(step.kind).toBe("release");
    });
    expect([...new Set(taken)]).toEqual(["moveLeader", "removePeer", "release"]);
    const rest = members.map(({ name }) => name).filter((name) => name !== leader);
    const { peers, leader: successor } = await inspect();
    expect(peers.map(({ name }) => name).sort()).toEqual(rest);
    expect(rest).toContain(successor!.name);
  });
});
