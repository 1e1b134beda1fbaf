import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { describe, test } from "vitest";

const folders = [
  process.env.KUBEBUILDER_ASSETS ?? "",
  join(import.meta.dirname, "../../.tools/bin"),
  ...(process.env.PATH ?? "").split(delimiter),
  "/usr/sbin",
].filter(Boolean);

/** The full path of a program, or undefined where it is not installed. */
export const program = (name: string) => folders.map((folder) => join(folder, name)).find(existsSync);

/** A path inside the corpus of real inputs. Use it inside `describeWith(["corpus"], …)`. */
export const corpus = (...path: string[]) => join(process.env.ROLLWRIGHT_CORPUS ?? "", ...path);

export const controlPlanePrograms = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"];

/** A suite that needs programs or "corpus". Without them it is skipped with the reason, and fails in CI. */
export function describeWith(needs: string[], name: string, body: () => void) {
  const missing = needs.filter((need) => (need === "corpus" ? !process.env.ROLLWRIGHT_CORPUS : !program(need)));
  if (missing.length === 0) return describe(name, body);
  const reason = missing.map((need) => (need === "corpus" ? "ROLLWRIGHT_CORPUS is unset" : `${need} is not installed`));
  test(name, (context) => {
    if (process.env.CI) throw new Error(reason.join("; "));
    context.skip(reason.join("; "));
  });
}
