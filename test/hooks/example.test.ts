import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { expect, onTestFinished, test } from "vitest";
import { applyHookPatch } from "../../src/hooks/patch.ts";
import { certificates, hookCaller } from "../support/hooks.ts";

const template = (spec) => ({ apiVersion: "a/v1", kind: "A", metadata: { name: "a" }, spec: { template: { spec } } });

test("the example extension type-checks, covers tags alone, and updates a machine", async () => {
  const folder = mkdtempSync(join(tmpdir(), "extension-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const { ca, server } = await certificates();
  const compilerOptions = {
    paths: { "rollwright/hooks": [resolve("src/hooks/index.ts")] },
    typeRoots: [resolve("node_modules/@types")],
  };
  const tsconfig = { extends: resolve("tsconfig.json"), compilerOptions, include: ["extension.mts"] };
  copyFileSync("examples/extension/extension.ts", join(folder, "extension.mts"));
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify(tsconfig));
  writeFileSync(join(folder, "tls.crt"), server.cert);
  writeFileSync(join(folder, "tls.key"), server.key);
  const checked = spawnSync(resolve("node_modules/.bin/tsc"), { cwd: folder, encoding: "utf8" });
  expect([checked.stdout, checked.status]).toEqual(["", 0]);

  const loader = resolve("node_modules/tsx/dist/loader.mjs");
  const child = spawn(process.execPath, ["--import", loader, "extension.mts"], {
    cwd: folder,
    env: { ...process.env, PORT: "0" },
    stdio: ["ignore", "pipe", "inherit"],
  });
  onTestFinished(() => void child.kill());
  const lines = createInterface(child.stdout);
  const [listening] = await once(lines, "line");
  const { register, call } = hookCaller();
  await register(listening.split(" ").at(-1), ca.cert);

  const current = { infrastructureMachineTemplate: template({ size: "s", tags: { a: "1" } }) };
  const desired = { infrastructureMachineTemplate: template({ size: "l", tags: { b: "2" } }) };
  const answer = await call("CanUpdateMachineSet", "can-update-machine-set.test", { current, desired });
  expect(answer.affectsAvailability).toBe(false);
  expect(applyHookPatch(current.infrastructureMachineTemplate, answer.infrastructureMachineTemplatePatch)).toEqual(
    template({ size: "s", tags: { b: "2" } }),
  );
  const logged = once(lines, "line");
  const machine = { machine: { metadata: { name: "m" } }, infrastructureMachine: { spec: { tags: { b: "2" } } } };
  expect(await call("UpdateMachine", "update-machine.test", { desired: machine })).toEqual({ retryAfterSeconds: 0 });
  expect(await logged).toEqual(['tagging m: {"b":"2"}']);
}, 60_000);
