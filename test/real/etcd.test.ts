import { execFile } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { Agent, request } from "undici";
import { afterAll, beforeAll, expect, test } from "vitest";
import { etcdClient } from "../../src/etcd/client.ts";
import { etcdCredentials, type Member, newMember, saveCredentials, startMember } from "../etcd/support.ts";
import { describeWith, program } from "../support/needs.ts";
import { eventually } from "../support/sandbox.ts";

describeWith(["etcd", "etcdctl"], "a real three-member etcd", () => {
  const members = new Map<string, Member>();
  let dir, tls, etcd, agent;

  const urlOf = (name) => `https://127.0.0.1:${members.get(name)!.port}`;
  const dial = async (node) => {
    const socket = connect(members.get(node)!.port, "127.0.0.1");
    await once(socket, "connect");
    return socket;
  };
  const plan = async (name) => members.set(name, await newMember(name));
  const start = (name, peers, state) =>
    startMember(
      dir,
      members.get(name)!,
      peers.map((peer) => members.get(peer)),
      state,
    );

  const etcdctl = (node, ...args) =>
    promisify(execFile)(program("etcdctl")!, [
      `--endpoints=${urlOf(node)}`,
      `--cacert=${dir}/ca`,
      `--cert=${dir}/cert`,
      `--key=${dir}/key`,
      ...args,
    ]);

  /** etcd's JSON gateway, which shares no code with the client under test. */
  async function post(node, path, body) {
    const answer = await request(`${urlOf(node)}/v3/${path}`, {
      method: "POST",
      body: JSON.stringify(body),
      dispatcher: agent,
    });
    const json: any = await answer.body.json();
    if (answer.statusCode !== 200) throw new Error(json.message);
    return json;
  }

  const idOf = (report, name) => report.members.find((member) => member.name === name).id;
  const leaderOf = (report) => report.members.find(({ id }) => id === report.leaderId).name;

  beforeAll(async () => {
    dir = await mkdtemp(join(tmpdir(), "rollwright-etcd-"));
    const credentials = await etcdCredentials();
    tls = credentials.client;
    await saveCredentials(dir, credentials.server);
    agent = new Agent({ connect: tls, headersTimeout: 2000 });
    etcd = etcdClient({ dial, tls });
    for (const name of "abc") await plan(name);
    for (const name of "abc") start(name, [..."abc"], "new");
    await eventually(async () =>
      expect((await etcd.report("a")).members.map(({ name }) => name).sort()).toEqual([..."abc"]),
    );
  });

  afterAll(async () => {
    await Promise.all([...members.values()].map((member) => member.process?.stop()));
    await agent.destroy();
    await rm(dir, { recursive: true });
  });

  test("reports IDs to the last bit", async () => {
    const [report, list] = [await etcd.report("a"), await post("a", "cluster/member/list", {})];
    expect(report.members).toEqual(list.members.map(({ ID, name }) => ({ id: ID, name, isLearner: false })));
    expect(report).toMatchObject({ memberId: list.header.member_id, alarms: [], errors: [] });
  });

  test("reports an alarm", async () => {
    const { memberId } = await etcd.report("b");
    await post("b", "maintenance/alarm", { action: "ACTIVATE", memberID: memberId, alarm: "NOSPACE" });
    expect((await etcd.report("a")).alarms).toEqual([{ memberId, alarm: "NOSPACE" }]);
    await etcdctl("a", "alarm", "disarm");
    expect((await etcd.report("a")).alarms).toEqual([]);
  });

  test("trusts only the etcd CA, and is trusted only with its certificate", async () => {
    const { client: other } = await etcdCredentials();
    await expect(etcdClient({ dial, tls: { ...tls, ca: other.ca } }).report("a")).rejects.toThrow(
      /^etcd on a: .*certificate/,
    );
    await expect(etcdClient({ dial, tls: { ...other, ca: tls.ca } }).report("a")).rejects.toThrow(/^etcd on a: /);
  });

  test("replaces its leader, and loses no acknowledged write", async () => {
    const acknowledged: string[] = [];
    let writing = true;
    const writer = (async () => {
      for (let i = 0; writing; i++) {
        const key = btoa(`k${i}`);
        await post([...members.keys()][i % members.size], "kv/put", { key }).then(
          () => acknowledged.push(key),
          () => {},
        );
        await new Promise((resolve) => setTimeout(resolve, 10));
      }
    })();
    const moreWrites = (from = acknowledged.length) =>
      eventually(() => expect(acknowledged.length).toBeGreaterThan(from + 10));

    try {
      await plan("d");
      // etcd takes no new member until the others have been connected for five seconds.
      await eventually(() => etcdctl("a", "member", "add", "d", "--learner", `--peer-urls=${members.get("d")!.peer}`));
      const { id } = (await etcd.report("a")).members.find(({ name, isLearner }) => name === "" && isLearner);
      start("d", [..."abcd"], "existing");
      await eventually(() => etcdctl("a", "member", "promote", BigInt(id).toString(16)));
      const grown = await eventually(() => etcd.report("d"));
      expect(grown.members).toContainEqual({ id, name: "d", isLearner: false });
      await moreWrites();

      const old = leaderOf(await etcd.report("d"));
      const [follower, successor] = [..."abcd"].filter((name) => name !== old);
      await expect(etcd.moveLeader(follower, idOf(grown, successor))).rejects.toThrow("not leader");
      await etcd.moveLeader(old, idOf(grown, successor));
      expect(leaderOf(await etcd.report(successor))).toBe(successor);
      await moreWrites();

      await eventually(() => etcd.removeMember(successor, idOf(grown, old)));
      await etcd.removeMember(follower, idOf(grown, old));
      await members.get(old)!.process!.ended;
      await expect(etcd.report(old)).rejects.toThrow(`etcd on ${old}`);
      members.delete(old);
      expect((await etcd.report(follower)).members.map(({ name }) => name).sort()).toEqual([...members.keys()]);
      await moreWrites();
    } finally {
      writing = false;
      await writer;
    }
    for (const name of members.keys()) {
      const { kvs } = await post(name, "kv/range", { key: btoa("k"), range_end: btoa("l") });
      const stored = new Set(kvs.map(({ key }) => key));
      expect(acknowledged.filter((key) => !stored.has(key))).toEqual([]);
    }
  });

  test("says so when it has lost its quorum, and then removes nobody", async () => {
    const [survivor, ...others] = members.keys();
    const before = await etcd.report(survivor);
    for (const name of others) await members.get(name)!.process!.stop();
    const hasty = etcdClient({ dial, tls, timeout: 1000 });
    await eventually(async () => expect((await hasty.report(survivor)).leaderId).toBe("0"));
    await expect(hasty.removeMember(survivor, idOf(before, others[0]))).rejects.toThrow();
  });
});
