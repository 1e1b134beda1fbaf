import { existsSync, mkdtempSync, readFileSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { runCommand } from "../../src/updater/command.ts";
import { rollwright } from "../support/cli.ts";

const addresses = [{ type: "InternalIP", address: "127.0.0.1" }];
const machine = { metadata: { namespace: "ns", name: "m" }, spec: { version: "v2" } };
const desired: any = {
  machine: { ...machine, status: { addresses, nodeRef: { name: "n" } } },
  infrastructureMachine: { metadata: { name: "i" }, spec: { size: "l" } },
};

function workplace() {
  const folder = mkdtempSync(join(tmpdir(), "command-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const run = (command: string[], { timeoutSeconds = 30, signal = new AbortController().signal } = {}) =>
    runCommand({ name: "r", run: command, timeoutSeconds } as any, desired, { folder, outputFolder: folder, signal });
  const log = join(folder, "ns_m_r.log");
  return { folder, run, log, output: () => readFileSync(log, "utf8") };
}

test("a command gets JSON on standard input, and its arguments untouched by a shell", async () => {
  const { run, output, log } = workplace();
  await run(["cat"]);
  expect(JSON.parse(output())).toEqual({ rule: "r", node: "n", addresses, desired: { ...desired, machine } });
  await run(["echo", "$HOME; *"]);
  expect([output(), statSync(log).mode & 0o777]).toEqual(["$HOME; *\n", 0o600]);
});

test.each([
  [["sh", "-c", "echo s3cret; echo s3cret >&2; exit 3"], "sh exited with status 3"],
  [["sh", "-c", "kill $$"], "sh was ended by SIGTERM"],
  [["./absent"], "./absent could not be started (ENOENT)"],
])("%j fails without quoting its output", (command, message) =>
  expect(workplace().run(command)).rejects.toEqual(new Error(message)),
);

test("a timeout fails the command", () =>
  expect(workplace().run(["sleep", "60"], { timeoutSeconds: 0.1 })).rejects.toThrow("did not finish within 0.1 s"));

test("stopping ends a command's children too", async () => {
  const { run, output, log } = workplace();
  const stop = new AbortController();
  const running = run(["sh", "-c", "sleep 60 & echo $!; wait"], { signal: stop.signal });
  const child = Number(await vi.waitUntil(() => existsSync(log) && output(), 10_000));
  stop.abort();
  await expect(running).rejects.toThrow("SIGKILL");
  await vi.waitFor(() => expect(() => process.kill(child, 0)).toThrow("ESRCH"), 10_000);
});

test("the updater refuses to start with a command that it could not run", async () => {
  const stdin = "kind: InPlaceRules\nrules: [{ name: a, paths: [machine.spec.version], run: [./absent.sh] }]";
  const { code, stderr } = await rollwright(["updater", "--rules", "-"], { stdin });
  expect([code, stderr]).toEqual([1, 'rollwright: -: rule a runs "./absent.sh", which is missing or not executable\n']);
}, 60_000);
