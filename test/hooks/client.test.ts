import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { isFalse } from "../../src/api/conditions.ts";
import { serveHooks } from "../../src/hooks/index.ts";
import { toBase64 } from "../../src/kubeadm/encoding.ts";
import { certificates, hookCaller } from "../support/hooks.ts";

const tls = await certificates();
const stranger = await certificates();
const apiVersion = "hooks.runtime.cluster.x-k8s.io/v1alpha1";

/** An extension written without our server, with one handler, `it`, that replies as it is told. */
async function bareExtension(hook: string, reply, handler = {}) {
  const requests: any[] = [];
  const server = createServer(tls.server, async (request, response) => {
    const body = await json(request);
    const handlers = [{ name: "it", requestHook: { apiVersion, hook }, ...handler }];
    if (request.url!.includes("/discovery")) return response.end(JSON.stringify({ status: "Success", handlers }));
    requests.push({ url: request.url, body });
    return typeof reply === "function" ? reply(response) : response.end(JSON.stringify(reply));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const stop = () => server.close().closeAllConnections();
  onTestFinished(stop);
  return { url: `https://127.0.0.1:${(server.address() as any).port}`, requests, stop };
}

async function registered(hook: string, reply, handler = {}) {
  const extension = await bareExtension(hook, reply, handler);
  const caller = hookCaller();
  await caller.register(extension.url, tls.ca.cert);
  return { ...extension, ...caller, ask: () => caller.call(hook, "it.test") };
}

describe("calls", () => {
  test("use upstream's path and body, with a patch's settings over the config's", async () => {
    const { url, requests } = await bareExtension("GeneratePatches", { status: "Success", items: null });
    const { register, call, config } = hookCaller();
    await register(`${url}/base/`, tls.ca.cert, { spec: { settings: { a: "config", b: "config" } } });
    expect(config().status?.handlers).toEqual([
      {
        name: "it.test",
        requestHook: { apiVersion, hook: "GeneratePatches" },
        timeoutSeconds: 10,
        failurePolicy: "Fail",
      },
    ]);
    expect(await call("GeneratePatches", "it.test", { items: [] }, { b: "patch" })).toEqual({});
    expect(requests).toEqual([
      {
        url: `/base/${apiVersion}/generatepatches/it?timeout=10s`,
        body: { apiVersion, kind: "GeneratePatchesRequest", settings: { a: "config", b: "patch" }, items: [] },
      },
    ]);
  });

  test.each([
    ["an HTTP error", (r) => r.writeHead(500).end("s3cret"), "HTTP status 500"],
    ["a redirect", (r) => r.writeHead(307, { location: "/elsewhere" }).end(), "HTTP status 307"],
    ["a reply that is not JSON", (r) => r.end("s3cret"), "not JSON"],
    ["a reply with no status", {}, "status is invalid"],
    ["a negative retry", { status: "Success", retryAfterSeconds: -1 }, "retryAfterSeconds is invalid"],
    ["a reply past the limit", (r) => r.end(Buffer.alloc(17 * 2 ** 20, " ")), "larger than 16 MiB"],
    ["a reply that never ends", (r) => r.write("{"), "did not answer within 1 s"],
  ])("never take %s for a finished update, even under Ignore", async (_, reply, problem) => {
    const timeoutSeconds = problem.includes("within") ? 1 : 10;
    const { ask, requests } = await registered("UpdateMachine", reply, { failurePolicy: "Ignore", timeoutSeconds });
    const error = await ask().catch((failure) => failure);
    expect(error.message).toContain(problem);
    expect(error.message).not.toContain("s3cret");
    expect(requests).toHaveLength(1);
  });

  test.each(["CanUpdateMachine", "CanUpdateMachineSet", "UpdateMachine", "GeneratePatches"])(
    "to %s fail while the extension is down, and its handler is remembered",
    async (hook) => {
      const { ask, stop, manager, config, handlers } = await registered(hook, {}, { failurePolicy: "Ignore" });
      stop();
      manager.resync();
      await vi.waitUntil(() => isFalse(config(), "Discovered"));
      expect(handlers(hook)).toEqual(["it.test"]);
      await expect(ask()).rejects.toThrow(`${hook} handler it.test failed`);
    },
  );

  test("under Ignore pass over a broken lifecycle hook, but not its Failure", async () => {
    const ignore = { failurePolicy: "Ignore" };
    const broken = (response) => response.writeHead(503).end();
    expect(await (await registered("BeforeClusterCreate", broken, ignore)).ask()).toEqual({});
    await expect((await registered("BeforeClusterCreate", broken)).ask()).rejects.toThrow("503");
    const refusing = await registered("BeforeClusterCreate", { status: "Failure", message: "no quota" }, ignore);
    await expect(refusing.ask()).rejects.toThrow("no quota");
  });
});

describe("discovery", () => {
  test.each([
    [{ name: "Not_A_Label" }, "handlers.0.name"],
    [{ timeoutSeconds: 31 }, "handlers.0.timeoutSeconds"],
    [{ requestHook: { apiVersion, hook: "Nonsense" } }, "handlers.0.requestHook.hook"],
  ])("refuses %j, and the extension then holds up its hooks", async (handler, field) => {
    const { discovery, handlers } = await registered("UpdateMachine", {}, handler);
    expect(await discovery()).toMatchObject({ status: "False", message: expect.stringContaining(field) });
    expect(() => handlers("CanUpdateMachineSet")).toThrow("test is not discovered yet");
    expect(handlers("GeneratePatches", "default", "it.other")).toEqual([]);
  });

  test("needs HTTPS, the right CA and the right host name", async () => {
    const { url } = await bareExtension("UpdateMachine", {});
    const problem = async (address: string, ca: string) => (await hookCaller().register(address, ca)).message;
    expect(await problem(url.replace("https", "http"), tls.ca.cert)).toContain("https URL");
    expect(await problem(url, stranger.ca.cert)).toContain("certificate");
    expect(await problem(url.replace("127.0.0.1", "localhost"), tls.ca.cert)).toContain("does not match");
  });

  test("takes the CA from the Secret that the annotation names", async () => {
    const { url } = await bareExtension("UpdateMachine", {});
    const { api, register, config } = hookCaller();
    const data = { "ca.crt": toBase64(tls.ca.cert) };
    await api.create({ apiVersion: "v1", kind: "Secret", metadata: { name: "ca", namespace: "ext" }, data });
    const annotations = { "runtime.cluster.x-k8s.io/inject-ca-from-secret": "ext/ca" };
    expect((await register(url, undefined, { annotations })).status).toBe("True");
    expect(config().spec.clientConfig.caBundle).toBe(data["ca.crt"]);
  });

  test("serves only the namespaces that the selector matches", async () => {
    const { url } = await bareExtension("UpdateMachine", {});
    const { api, register, handlers } = hookCaller();
    await api.create({ apiVersion: "v1", kind: "Namespace", metadata: { name: "in", labels: { team: "a" } } });
    await api.create({ apiVersion: "v1", kind: "Namespace", metadata: { name: "out" } });
    await register(url, tls.ca.cert, { spec: { namespaceSelector: { matchLabels: { team: "a" } } } });
    expect([handlers("UpdateMachine", "in"), handlers("UpdateMachine", "out")]).toEqual([["it.test"], []]);
    expect(() => handlers("UpdateMachine", "unseen")).toThrow("Namespace unseen was not found");
  });
});

describe("our server", () => {
  async function serve(options) {
    const server = await serveHooks({ ...tls.server, port: 0, handlers: {}, ...options });
    onTestFinished(server.close);
    return `https://127.0.0.1:${server.port}`;
  }

  test("names its handlers, passes settings, and turns an exception into Failure", async () => {
    const handlers = {
      BeforeClusterUpgrade: (_, { settings }) => ({ retryAfterSeconds: Number(settings.wait) }),
      ValidateTopology: [
        { name: "lenient", handle: () => ({}) },
        { name: "strict", handle: () => Promise.reject(new Error("too large")) },
      ],
    };
    const caller = hookCaller();
    await caller.register(await serve({ handlers }), tls.ca.cert, { spec: { settings: { wait: "7" } } });
    expect(await caller.call("BeforeClusterUpgrade", "before-cluster-upgrade.test")).toEqual({ retryAfterSeconds: 7 });
    expect(caller.handlers("ValidateTopology")).toEqual(["lenient.test", "strict.test"]);
    await expect(caller.call("ValidateTopology", "strict.test")).rejects.toThrow("too large");
  });

  test("admits only client certificates from its CA, given by upstream's flags", async () => {
    const url = await serve({ clientCa: tls.ca.cert });
    const folder = mkdtempSync(join(tmpdir(), "hooks-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const files = { certFile: join(folder, "tls.crt"), keyFile: join(folder, "tls.key") };
    const admits = async (credential?) => {
      writeFileSync(files.certFile, credential?.cert ?? "");
      writeFileSync(files.keyFile, credential?.key ?? "");
      return (await hookCaller(credential && files).register(url, tls.ca.cert)).status === "True";
    };
    expect([await admits(), await admits(stranger.client), await admits(tls.server)]).toEqual([false, false, false]);
    expect(await admits(tls.client)).toBe(true);
  });

  test("refuses to start in a form that would admit anyone", async () => {
    await expect(serve({ host: "0.0.0.0" })).rejects.toThrow("needs clientCa");
    await expect(serve({ clientCa: "" })).rejects.toThrow("clientCa is empty");
  });
});
