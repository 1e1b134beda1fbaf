import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout as delay } from "node:timers/promises";
import { describe, expect, onTestFinished, test } from "vitest";
import { k8s } from "../../src/api/kubernetes.ts";
import { systemClock } from "../../src/kube/clock.ts";
import { LiveApi } from "../../src/kube/live/api.ts";
import { newestOf } from "../../src/kube/live/discovery.ts";
import { eventRecorder } from "../../src/kube/live/events.ts";
import { proxyFor } from "../../src/kube/live/proxy.ts";
import { eventSplitter } from "../../src/kube/live/watch.ts";
import { MemoryApi } from "../../src/kube/memory.ts";
import { Store } from "../../src/kube/store.ts";
import { eventually } from "../support/sandbox.ts";

// Faults that a real API server cannot be made to show on demand. test/real/live-api.test.ts has the rest.

const pod = (name: string, resourceVersion: number, namespace = "default") => ({
  metadata: { name, namespace, resourceVersion: String(resourceVersion) },
});
const wholePod = { apiVersion: "v1", kind: "Pod", ...pod("a", 1) };
const listOf = (items: object[], resourceVersion: number, more = {}) => ({
  metadata: { resourceVersion: String(resourceVersion), ...more },
  items,
});

/** A server that answers requests for pods with one step of the script each, and then hangs. */
async function scripted(script: ((response: any) => void)[], options = {}) {
  const asked: URLSearchParams[] = [];
  const server = createServer((request, response) => {
    response.setHeader("content-type", "application/json");
    if (request.url === "/prefix/api/v1") {
      return response.end(JSON.stringify({ resources: [{ name: "pods", kind: "Pod", namespaced: true }] }));
    }
    asked.push(new URL(request.url!, "http://server").searchParams);
    script.shift()?.(response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const address = `http://127.0.0.1:${(server.address() as any).port}/prefix/`;
  const api = new LiveApi({ server: address, credentials: async () => ({ headers: {} }) }, options);
  onTestFinished(() => {
    api.close();
    server.close().closeAllConnections();
  });
  return { api, asked };
}

const answer =
  (body: object, code = 200, headers = {}) =>
  (response: any) =>
    response.writeHead(code, headers).end(JSON.stringify(body));
const lines = (...events: object[]) => events.map((event) => `${JSON.stringify(event)}\n`).join("");

function watching(api: LiveApi, scope = {}) {
  const store = new Store<any>();
  const outages: string[] = [];
  store.readiness.add({ follow() {}, wake: () => store.error && outages.push(store.error.message) });
  onTestFinished(api.watch(k8s.Pod, scope, store));
  return { outages, shows: (...keys: string[]) => eventually(() => expect([...store.objects.keys()]).toEqual(keys)) };
}

describe("requests", () => {
  test("wait as Retry-After says", async () => {
    const { api, asked } = await scripted([answer({}, 429, { "retry-after": "1" }), answer(wholePod)]);
    const creating = api.create(wholePod);
    await delay(300);
    expect(asked.length).toBeLessThan(2);
    expect(await creating).toEqual(wholePod);
  });

  test("never repeat a write that may have happened", async () => {
    const busy = answer({}, 504, { "retry-after": "0" });
    const { api } = await scripted([busy, busy, answer(wholePod)]);
    await expect(api.create(wholePod)).rejects.toMatchObject({ code: 504 });
    expect(await api.get(k8s.Pod, "default", "a")).toEqual(wholePod);
  });

  test("give an eviction's refusal at once, with its cause", async () => {
    const status = { message: "Cannot evict.", details: { causes: [{ message: "Budget db needs 3." }] } };
    const { api } = await scripted([answer(status, 429, { "retry-after": "10" })]);
    expect(await api.evict(wholePod)).toEqual({ code: 429, message: "Cannot evict. Budget db needs 3." });
  });

  test.each([
    ["a proxy's page", (response: any) => response.writeHead(404).end("default backend - 404")],
    ["a proxy's JSON", answer({ message: "no route" }, 404)],
    ["a Status that names no object", answer({ kind: "Status", reason: "NotFound", details: {} }, 404)],
  ])("do not take the 404 of %s for an object that is gone", async (_name, unrouted) => {
    const gone = answer({ kind: "Status", reason: "NotFound", details: { name: "a", kind: "pods" } }, 404);
    const { api } = await scripted([unrouted, unrouted, unrouted, gone]);
    await expect(api.get(k8s.Pod, "default", "a")).rejects.toMatchObject({ code: 404 });
    await expect(api.delete(wholePod)).rejects.toMatchObject({ code: 404 });
    await expect(api.evict(wholePod)).rejects.toMatchObject({ code: 404 });
    expect(await api.get(k8s.Pod, "default", "a")).toBeUndefined();
  });

  test("time out as an unknown outcome, not a refusal", async () => {
    const { api } = await scripted([], { timeout: 100 });
    await expect(api.create(wholePod)).rejects.toMatchObject({
      name: "Error",
      message: expect.stringContaining("no answer"),
    });
  });

  test("that were queued are stopped by a check that fails meanwhile", async () => {
    let allowed = true;
    const beforeWrite = () => expect(allowed, "deposed").toBe(true);
    const depose = (response: any) => {
      allowed = false;
      answer(wholePod)(response);
    };
    const { api, asked } = await scripted([depose], { concurrency: 1, beforeWrite });
    const results = await Promise.allSettled([api.create(wholePod), api.create(wholePod), api.delete(wholePod)]);
    expect(results.map(({ status }) => status)).toEqual(["fulfilled", "rejected", "rejected"]);
    expect(asked).toHaveLength(1);
  });

  test.each(["..", "a/status", "%2e"])("are not sent for the name %s", async (name) => {
    const { api, asked } = await scripted([]);
    await expect(api.get(k8s.Pod, "default", name)).rejects.toMatchObject({ code: 400 });
    expect(asked).toEqual([]);
  });
});

test("a list starts again in one piece when its snapshot expires", async () => {
  const { api, asked } = await scripted([
    answer(listOf([pod("old", 1)], 1, { continue: "next" })),
    answer({}, 410),
    answer(listOf([pod("a", 1)], 2)),
  ]);
  expect(await api.list(k8s.Pod)).toEqual([wholePod]);
  expect(asked.map(String)).toEqual(["limit=500", "limit=500&continue=next", ""]);
});

describe("a watch", () => {
  test("resumes from a bookmark, and after a broken connection, without calling it an outage", async () => {
    const { api, asked } = await scripted([
      answer(listOf([], 1)),
      (response) => response.end(lines({ type: "BOOKMARK", object: { metadata: { resourceVersion: "5" } } })),
      (response) => response.write(`${lines({ type: "ADDED", object: pod("a", 6) })}{"ty`, () => response.socket.end()),
      (response) => response.write(lines({ type: "ADDED", object: pod("b", 7) })),
    ]);
    const { shows, outages } = watching(api);
    await shows("default/a", "default/b");
    expect(asked.map((query) => query.get("resourceVersion"))).toEqual([null, "1", "5", "6"]);
    expect(outages).toEqual([]);
  });

  test.each([
    ["as an event", (response: any) => response.end(lines({ type: "ERROR", object: { code: 410, message: "old" } }))],
    ["as a status", answer({}, 410)],
  ])("lists again when expiry comes %s", async (_name, expire) => {
    const { api } = await scripted([answer(listOf([pod("a", 1)], 1)), expire, answer(listOf([pod("b", 9)], 9))]);
    const { shows, outages } = watching(api);
    await shows("default/b");
    expect(outages).toEqual([]);
  });

  test("notices a connection that has silently died", async () => {
    const script = [
      answer(listOf([], 1)),
      (response: any) => response.flushHeaders(),
      answer(listOf([pod("b", 9)], 9)),
    ];
    const { shows, outages } = watching((await scripted(script, { watchSeconds: 1 })).api);
    await shows("default/b");
    expect(outages).toHaveLength(1);
  });

  test("reads indented events with nothing between, and drops those outside its scope", async () => {
    const events = [pod("a", 2), pod("b", 3, "other"), pod("c", 4)].map((object) => ({ type: "ADDED", object }));
    const text = events.map((event) => JSON.stringify(event, null, 1)).join("");
    const { api } = await scripted([answer(listOf([], 1)), (response) => response.write(text)]);
    await watching(api, { namespace: "default" }).shows("default/a", "default/c");
  });

  test.each([0, 1])("finds the same events wherever the stream is cut (indent %i)", (indent) => {
    const events = [{ a: "é\n}" }, { b: { c: [] } }];
    const bytes = Buffer.from(
      events.map((event) => JSON.stringify(event, null, indent) + (indent ? "" : "\n")).join(""),
    );
    for (let cut = 0; cut < bytes.length; cut++) {
      const found = [bytes.subarray(0, cut), bytes.subarray(cut)].flatMap(eventSplitter());
      expect(found.map((text) => JSON.parse(text))).toEqual(events);
    }
  });
});

test.each([
  ["v1beta1_v1beta2", "v1beta2"],
  ["v1beta10_v1beta2", "v1beta10"],
  ["v2alpha1_v1beta1", "v1beta1"],
  ["v2beta1_v1_odd", "v1"],
])("the newest of %s is %s", (label, newest) => expect(newestOf(label.split("_"))).toBe(newest));

test.each([
  ["https://api.example.com", "", true],
  ["https://127.0.0.1:6443", "", false],
  ["https://[::1]:6443", "", false],
  ["https://10.96.0.1", "foo, 10.0.0.0/8", false],
  ["https://api.example.com", "10.0.0.0/8,ample.com", true],
  ["https://api.example.com", ".example.com", false],
  ["https://api.example.com:6443", "example.com:6443", false],
  ["https://api.example.com", "*", false],
])("%s with NO_PROXY=%s is proxied: %s", (server, NO_PROXY, proxied) => {
  const proxy = proxyFor({ server } as any, { HTTPS_PROXY: "proxy.example.com:3128", NO_PROXY });
  expect(proxy).toBe(proxied ? "http://proxy.example.com:3128" : undefined);
});

test("repeated and flooding Events are dropped", async () => {
  const api = new MemoryApi(systemClock);
  const record = eventRecorder(api, (error) => expect.unreachable(String(error)));
  for (let i = 0; i < 30; i++) {
    record(wholePod, "Warning", "Same", "again");
    record(wholePod, "Normal", "Different", `number ${i}`);
  }
  const reasons = api.all<any>(api.kinds()[0] as any).map(({ reason }) => reason);
  expect(reasons).toEqual(["Same", ...Array(10).fill("Different")]);
});
