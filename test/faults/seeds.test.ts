import { expect, test } from "vitest";
import { runSeed } from "./seed.ts";

// In 2248 a write lands between the end of a list and the pass that awaited it, which no smaller test can arrange.
const seeds = [...Array.from({ length: 150 }, (_, at) => at + 1), 2248];

test.each(seeds)("the promises hold: npm run faults -- --seed %i", async (seed) => {
  await expect(runSeed(seed)).resolves.toBeUndefined();
});

test("a seed replays write for write", async () => {
  const traces: string[][] = [[], []];
  for (const lines of traces) await runSeed(2, (line) => lines.push(line));
  expect(traces[0]!.length).toBeGreaterThan(20);
  expect(traces[1]).toEqual(traces[0]);
});
