import { once } from "node:events";
import { createSecureServer } from "node:http2";
import { connect } from "node:net";
import { PassThrough } from "node:stream";
import { expect, onTestFinished, test } from "vitest";
import { etcdClient } from "../../src/etcd/client.ts";
import { etcdCredentials } from "./support.ts";

const credentials = await etcdCredentials();

/** Answers each method with these bytes, in hex, and any other with silence. */
async function serve(answers: Record<string, string>, options = {}) {
  const seen: string[] = [];
  const server = createSecureServer(credentials.server).on("stream", (stream: any, headers) => {
    const method = headers[":path"]!.split("/")[2];
    seen.push(`${stream.session.socket.servername} ${method}`);
    stream.on("error", () => {}).resume();
    if (answers[method] === undefined) return;
    const body = Buffer.from(`0000000000${answers[method]}`, "hex");
    body.writeUInt32BE(body.length - 5, 1);
    stream.respond({ "content-type": "application/grpc" }, { waitForTrailers: true });
    stream.on("wantTrailers", () => stream.sendTrailers({ "grpc-status": "0" })).end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  // This returns only once the client has closed every connection.
  onTestFinished(() => new Promise((resolve) => server.close(() => resolve())));
  const dial = async () => connect((server.address() as any).port, "127.0.0.1");
  return { seen, etcd: etcdClient({ dial, tls: credentials.client, ...options }) };
}

test("a server that sends no headers, as Cluster API's in-memory provider does, is understood", async () => {
  const { etcd, seen } = await serve({ Status: "2007", Alarm: "", MemberList: "1205080712016112050809120162" });
  expect(await etcd.report("b")).toEqual({
    memberId: "9",
    leaderId: "7",
    members: [
      { id: "7", name: "a", isLearner: false },
      { id: "9", name: "b", isLearner: false },
    ],
    alarms: [],
    errors: [],
  });
  expect(seen).toEqual(["etcd-b Status", "etcd-b Alarm", "etcd-b MemberList"]);
  await expect(etcd.report("removed")).rejects.toThrow("no longer a member");
});

test("the deadline covers a silent member, and a dial that never ends", async () => {
  const { etcd } = await serve({}, { timeout: 300 });
  await expect(etcd.report("a")).rejects.toThrow("etcd on a: no answer within 0.3 s");
  const late = new PassThrough();
  const dial = async (_node, signal) => once(signal, "abort").then(() => late);
  await expect(etcdClient({ dial, tls: credentials.client, timeout: 10 }).report("a")).rejects.toThrow("no answer");
  await expect.poll(() => late.destroyed).toBe(true);
});

test("a manager that has lost its lease changes nothing", async () => {
  const beforeWrite = () => {
    throw new Error("not the leader");
  };
  const { etcd, seen } = await serve({ MemberRemove: "", MoveLeader: "" }, { beforeWrite });
  await expect(etcd.removeMember("a", "9")).rejects.toThrow("not the leader");
  await expect(etcd.moveLeader("a", "9")).rejects.toThrow("not the leader");
  expect(seen).toEqual([]);
});
