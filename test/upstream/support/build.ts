import { execFileSync } from "node:child_process";
import { copyFileSync, mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const root = join(import.meta.dirname, "../../..");

/**
 * The path of the command line, built as it ships but for one module: it dials control planes directly.
 * It is built once, for this process and those that it starts.
 */
export function builtRollwright(): string {
  if (process.env.ROLLWRIGHT_DIRECT_BUILD) return process.env.ROLLWRIGHT_DIRECT_BUILD;
  const dir = mkdtempSync(join(tmpdir(), "rollwright-build-"));
  process.once("exit", () => rmSync(dir, { recursive: true, force: true }));
  for (const name of ["src", "node_modules"]) symlinkSync(join(root, name), join(dir, name));
  copyFileSync(join(root, "package.json"), join(dir, "package.json"));
  const swap = `src/etcd/port-forward.ts=${join(import.meta.dirname, "direct-dial.js")}`;
  execFileSync(process.execPath, [join(root, "scripts/build.js"), "--no-types", "--swap", swap], {
    cwd: dir,
    stdio: "inherit",
  });
  process.env.ROLLWRIGHT_DIRECT_BUILD = join(dir, "dist/rollwright.cjs");
  return process.env.ROLLWRIGHT_DIRECT_BUILD;
}
