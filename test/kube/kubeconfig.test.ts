import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { afterAll, afterEach, describe, expect, test, vi } from "vitest";
import { loadEndpoint, untrustedEndpoint } from "../../src/kube/live/kubeconfig.ts";

const dir = mkdtempSync(join(tmpdir(), "rollwright-test-"));
afterAll(() => rmSync(dir, { recursive: true }));
afterEach(() => vi.unstubAllEnvs());

function file(name: string, text: string | Buffer) {
  writeFileSync(join(dir, name), text, { mode: 0o700 });
  return join(dir, name);
}

const config = (name: string, user = {}, cluster = {}) =>
  JSON.stringify({
    "current-context": name,
    contexts: [{ name, context: { cluster: name, user: "shared", namespace: `${name}-ns` } }],
    clusters: [{ name, cluster: { server: `https://${name}.invalid`, ...cluster } }],
    users: [{ name: "shared", user }],
  });

describe("a user's kubeconfig", () => {
  test("merges as kubectl does: the first file wins, and a missing one is skipped", async () => {
    const paths = [join(dir, "absent"), file("a", config("a", { token: "1" })), file("b", config("b", { token: "2" }))];
    vi.stubEnv("KUBECONFIG", paths.join(delimiter));
    expect(await loadEndpoint({})).toMatchObject({ server: "https://a.invalid", namespace: "a-ns" });
    const second = await loadEndpoint({ context: "b" });
    expect([second.server, (await second.credentials()).headers]).toEqual([
      "https://b.invalid",
      { authorization: "Bearer 1" },
    ]);
  });

  test("may be in UTF-16, as PowerShell writes it", async () => {
    const kubeconfig = file("wide", Buffer.from(`\ufeff${config("a")}\r\n`, "utf16le"));
    expect((await loadEndpoint({ kubeconfig })).server).toBe("https://a.invalid");
  });

  test("names what is wrong", async () => {
    const kubeconfig = file("a", config("a"));
    await expect(loadEndpoint({ kubeconfig, context: "c" })).rejects.toThrow(
      `${kubeconfig}: there is no context named "c"`,
    );
    await expect(loadEndpoint({ kubeconfig: join(dir, "absent") })).rejects.toMatchObject({ name: "InputError" });
  });

  test("runs its plugin from its own folder, once until the token expires or is rejected", async () => {
    const status = '{"token":"%s","expirationTimestamp":"2999-01-01T00:00:00Z"}';
    const script = `case $KUBERNETES_EXEC_INFO in *ExecCredential*) printf '{"status":${status}}' $$;; esac`;
    file("plugin", `#!/bin/sh\n${script}\n`);
    const exec = { apiVersion: "client.authentication.k8s.io/v1", command: "./plugin", env: null, args: null };
    const endpoint = await loadEndpoint({ kubeconfig: file("exec", config("a", { exec })) });
    const token = async (rejected?: boolean) => (await endpoint.credentials(rejected)).headers.authorization;
    const first = await token();
    expect(first).toMatch(/^Bearer \d+$/);
    expect(await token()).toBe(first);
    expect(await token(true)).not.toBe(first);
  });
});

describe("a kubeconfig from a Secret", () => {
  const [ran, secret] = [join(dir, "ran"), join(dir, "private")];
  const exec = { command: "touch", args: [ran] };

  test.each([
    ["exec", { exec }, {}],
    ["auth-provider", { "auth-provider": { name: "exec", config: { exec } } }, {}],
    ["tokenFile", { tokenFile: secret }, {}],
    ["client-certificate", { "client-certificate": secret }, {}],
    ["client-key", { "client-key": secret }, {}],
    ["certificate-authority", {}, { "certificate-authority": secret }],
  ])("may not use %s", (field, user, cluster) => {
    expect(() => untrustedEndpoint(config("a", user, cluster), "Secret a")).toThrow(
      `Secret a: ${field} is not allowed`,
    );
    expect(existsSync(ran)).toBe(false);
  });

  test("may not name a socket or a file as its server", () => {
    expect(() => untrustedEndpoint(config("a", {}, { server: `unix://${secret}` }), "Secret a")).toThrow("not an HTTP");
  });

  test("is not quoted when it is malformed", () => {
    expect(() => untrustedEndpoint("a: b\ntoken: hunter2: [", "Secret a")).toThrow(
      /^Secret a:2: not valid YAML(?!.*hunter2)/,
    );
  });

  test("may not exhaust the manager with aliases", () => {
    const levels = Array.from({ length: 12 }, (_, i) => `a${i + 1}: &a${i + 1} [${Array(10).fill(`*a${i}`)}]`);
    const text = config("a", {}, { extensions: "BOMB" }).replace('"BOMB"', "*a12").slice(1);
    expect(() => untrustedEndpoint(`{a0: &a0 x, ${levels.join(", ")}, ${text}`, "Secret a")).toThrow(
      "aliases expand this document past the size limit",
    );
  });
});
