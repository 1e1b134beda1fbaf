import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { parseAssumptions } from "../../src/plan/assume.ts";
import { rollwright } from "../support/cli.ts";
import { fleetObjects, listOf, pinnedWorkload } from "./sample-fleet.ts";

const folder = mkdtempSync(join(tmpdir(), "plan-"));
afterAll(() => rmSync(folder, { recursive: true }));

function file(name: string, objects: unknown[]) {
  writeFileSync(join(folder, name), listOf(objects));
  return join(folder, name);
}

const from = ["plan", "--from", file("from.json", fleetObjects())];
const upgrade = [...from, "--to", file("to.json", fleetObjects({ version: "v1.34.1" }))];

test("a large plan from standard input comes whole through a pipe", async () => {
  const stdin = listOf(fleetObjects({ replicas: 400 }));
  const args = [...from, "--to", "-", "-o", "json", "--assume", "provision=1m30s", "--engine", "cluster-api"];
  const { code, stdout } = await rollwright(args, { stdin });
  expect([code, stdout.length > 65_536]).toEqual([0, true]);
  expect(JSON.parse(stdout)).toMatchObject({
    engine: "cluster-api",
    assumptions: { provision: 90 },
    pools: [{ created: 398 }],
  });
});

test("a blocked plan exits with 2, and names the budget", async () => {
  const { code, stdout } = await rollwright([...upgrade, "--workloads", file("db.json", pinnedWorkload)]);
  expect(code).toBe(2);
  expect(stdout).toMatch(/^Blocked.*PodDisruptionBudget\/default\/db/s);
});

test.each([
  ["empty input", [...from, "--to", "-"], "--to: no Kubernetes objects in standard input"],
  [
    "empty input for a live plan",
    ["plan", "--to", "-", "--kubeconfig", join(folder, "none")],
    "--to: no Kubernetes objects",
  ],
  ["the wrong file", [...from, "--to", file("wrong.json", pinnedWorkload)], "--to: no Cluster API objects"],
  [
    "a name that steers the terminal",
    [...from, "--to", file("odd.json", [{ ...fleetObjects()[0], metadata: { name: "\u001b[2J" } }])],
    "u001b",
  ],
  ["empty input beside other input", [...upgrade, "--to", "-"], "standard input is empty"],
  ["Terraform beside Cluster API", [...upgrade, "--to", "examples/aks/main.tf"], "main.tf is AKS input"],
  ["standard input twice", ["plan", "--from", "-", "--to", "-"], "only once"],
  ["a day that does not exist", [...upgrade, "--at", "2030-02-30T10:00:00Z"], "expected a date and time"],
])("%s is an error", async (_, args, message) => {
  const { code, stdout, stderr } = await rollwright(args);
  expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
  expect(stderr).toMatch(new RegExp(`^rollwright: .*${message}.*\n$`));
});

test("assumptions may be listed and repeated, and the last one counts", () => {
  expect(parseAssumptions(["provision=1h30m, cpu=3500m", "podStop=0,provision=2.5m,memory=32Gi"])).toEqual({
    provision: 150,
    podStop: 0,
    cpu: "3500m",
    memory: "32Gi",
  });
});

test.each([
  ["provision=180", "with its unit"],
  ["provision=-1m", "with its unit"],
  ["provision", "with its unit"],
  ["provision=9999h", "at most 168h"],
  ["boot=3m", "the assumptions are provision, "],
  ["memory=32GB", "such as 32Gi"],
])("--assume %s is an error", (text, message) => expect(() => parseAssumptions([text])).toThrow(message));
