import { execFile } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";
import { describeWith } from "../support/needs.ts";

const root = join(import.meta.dirname, "../..");
const run = async (cwd, program, ...args) =>
  (await promisify(execFile)(program, args, { cwd, maxBuffer: 2 ** 26 })).stdout;

describeWith(["git", "npm"], "installed outside the checkout", () => {
  let folder;
  const repository = () => join(folder, "repository");

  // A copy of the working tree, so that building it disturbs no other test.
  beforeAll(async () => {
    folder = mkdtempSync(join(tmpdir(), "rollwright-install-"));
    const files = await run(root, "git", "ls-files", "--cached", "--others", "--exclude-standard", "-z");
    const deleted = (await run(root, "git", "ls-files", "--deleted", "-z")).split("\0");
    for (const file of files.split("\0").filter((name) => !deleted.includes(name)))
      cpSync(join(root, file), join(repository(), file));
    await run(repository(), "git", "init", "--quiet");
    await run(repository(), "git", "add", "--all");
    await run(
      repository(),
      "git",
      "-c",
      "user.name=test",
      "-c",
      "user.email=test@example.com",
      "commit",
      "--quiet",
      "--message",
      "Copy",
    );
  });
  afterAll(() => rmSync(folder, { recursive: true, force: true }));

  async function expectToPlan(name, source) {
    const project = join(folder, name);
    mkdirSync(project);
    writeFileSync(join(project, "package.json"), "{}");
    await run(project, "npm", "install", "--prefer-offline", "--no-audit", source);
    const example = (file) => join("node_modules/rollwright/examples/plan", `${file}.yaml`);
    const output = await run(
      project,
      join(project, "node_modules/.bin/rollwright"),
      "plan",
      "-o",
      "json",
      ...["--from", example("before"), "--to", example("after")],
      ...["--workloads", example("workloads"), "--rules", example("rules")],
    );
    expect(JSON.parse(output)).toMatchObject({
      outcome: "completes",
      pools: [
        { name: "batch", created: 0, updatedInPlace: 6, evictions: 0 },
        { name: "db", created: 1, updatedInPlace: 2, evictions: 3 },
        { name: "web", created: 12, updatedInPlace: 0, evictions: 48 },
      ],
    });
    const imported = await run(
      project,
      process.execPath,
      "--input-type=module",
      "-e",
      'console.log(typeof (await import("rollwright/hooks")).serveHooks)',
    );
    expect(imported).toBe("function\n");
    // The bundle copies objects with Object.assign, so in its process that must not take a key for a prototype.
    const probe = `process.on("exit", () => console.log(Object.assign({}, JSON.parse('{"__proto__":{"a":1}}')).a))`;
    const probed = await run(
      project,
      process.execPath,
      "--import",
      `data:text/javascript,${probe}`,
      "node_modules/.bin/rollwright",
      "--version",
    );
    expect(probed).toMatch(/\nundefined\n$/);
  }

  test("from a git URL, it plans the example", () => expectToPlan("from-git", `git+file://${repository()}`));

  test("from npm pack, it plans the example", async () => {
    await run(repository(), "npm", "ci", "--prefer-offline", "--no-audit", "--ignore-scripts");
    const tarball = (await run(repository(), "npm", "pack", "--silent")).trim().split("\n").at(-1)!;
    await expectToPlan("from-pack", join(repository(), tarball));
  });
});
