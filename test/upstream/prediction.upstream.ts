// PREDICTION_SEED picks the first of the seeds. PREDICTION_DIR keeps each scenario's inputs and what really happened.
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { observe, predict } from "./prediction/observe.ts";
import { scenarioOf } from "./prediction/scenarios.ts";

const first = Number(process.env.PREDICTION_SEED ?? 1);
const scenarios = Array.from({ length: 30 }, (_, n) => scenarioOf(first + n));

describe.each([
  { engine: "cluster-api", system: "upstream" },
  { engine: "rollwright", system: "rollwright" },
] as const)("plan --engine $engine", ({ engine, system }) => {
  const kept = process.env.PREDICTION_DIR;
  let dir: string;
  let observed: Awaited<ReturnType<typeof observe>>;

  beforeAll(async () => {
    dir = kept ? join(kept, system) : mkdtempSync(join(tmpdir(), "rollwright-prediction-"));
    mkdirSync(dir, { recursive: true });
    observed = await observe(system, scenarios, dir);
  }, 1_800_000);
  afterAll(() => void (kept || rmSync(dir, { recursive: true })));

  test.each(scenarios)("foretells $name", async (scenario) => {
    const { seconds, breaches, timeline, evictions, ...counts } = observed[scenarios.indexOf(scenario)];
    const { outcome, pools, durationSeconds } = await predict(engine, scenario, dir);
    const story = [JSON.stringify(scenario), ...timeline].join("\n");
    expect(breaches, story).toEqual([]);
    expect({ ...pools[0], outcome }, story).toMatchObject({ ...counts, outcome: seconds ? "completes" : "blocked" });
    if (seconds) expect(Math.abs(durationSeconds / seconds - 1), story).toBeLessThanOrEqual(0.15);
  });
});
