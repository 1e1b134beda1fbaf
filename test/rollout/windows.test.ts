import { expect, test } from "vitest";
import { closedWindow } from "../../src/rollout/windows.ts";
import { deployment, hostedCluster, version } from "../support/fleet.ts";
import { minutes, Scenario } from "../support/scenario.ts";

const opensAt = (start, durationSeconds, now) => {
  const closed = closedWindow([{ start, durationSeconds, timeZone: "Europe/Berlin" }], Date.parse(now));
  return closed ? new Date(closed.opensAt).toISOString().replace(":00.000", "") : "open";
};

// Berlin's clocks go forward at 01:00 UTC on 31 March 2030, and back at 01:00 UTC on 27 October 2030.
test.each([
  ["before it opens", "0 22 * * *", 3600, "2030-01-07T20:59:59Z", "2030-01-07T21:00Z"],
  ["as it opens", "0 22 * * *", 3600, "2030-01-07T21:00:00Z", "open"],
  ["in its last second", "0 22 * * *", 3600, "2030-01-07T21:59:59Z", "open"],
  ["as it closes", "0 22 * * *", 3600, "2030-01-07T22:00:00Z", "2030-01-08T21:00Z"],
  ["past midnight, after Friday's opening", "0 22 * * 1-5", 21_600, "2030-01-12T02:00:00Z", "open"],
  ["over a weekend", "0 22 * * 1-5", 21_600, "2030-01-12T04:00:00Z", "2030-01-14T21:00Z"],
  ["on the first evening of summer time", "0 22 * * *", 3600, "2030-03-31T12:00:00Z", "2030-03-31T20:00Z"],
  ["on the first evening of winter time", "0 22 * * *", 3600, "2030-10-27T12:00:00Z", "2030-10-27T21:00Z"],
  ["six elapsed hours, over the short night", "0 22 * * *", 21_600, "2030-03-31T02:59:59Z", "open"],
  ["no more than six, over the long night", "0 22 * * *", 21_600, "2030-10-27T02:00:00Z", "2030-10-27T21:00Z"],
  ["at a time that is skipped", "30 2 * * *", 1200, "2030-03-31T00:00:00Z", "2030-03-31T01:30Z"],
  ["inside an opening that the skip moved", "30 2 * * *", 1200, "2030-03-31T01:40:00Z", "open"],
  ["at a time that comes twice", "30 2 * * *", 1200, "2030-10-27T00:00:00Z", "2030-10-27T00:30Z"],
  ["once, not twice", "30 2 * * *", 1200, "2030-10-27T01:25:00Z", "2030-10-28T01:30Z"],
  ["not again in the repeated hour", "30 2 * * *", 1200, "2030-10-27T01:35:00Z", "2030-10-28T01:30Z"],
])("%s", (_name, start, durationSeconds, now, expected) => {
  expect(opensAt(start, durationSeconds, now)).toBe(expected);
});

test("a date that never comes is said to", () => {
  expect(closedWindow([{ start: "0 0 30 2 *", durationSeconds: 60 }], 0)?.message).toBe(
    "None of rollout.windows ever opens.",
  );
});

test("disruption starts only inside a window, and scaling goes on outside", async () => {
  const windows = [{ start: "0 22 * * *", durationSeconds: 600 }];
  const scenario = await Scenario.settled([
    ...hostedCluster(),
    deployment("web", { replicas: 6, rollout: { windows } }),
  ]);
  const times: string[] = [];
  await scenario.edit(version("v1.33.5"), { replicas: 5 });
  await scenario.advance(minutes(60));
  expect(scenario.versions()).toEqual(Array(5).fill("v1.33.4"));
  expect(scenario.hold()).toEqual({
    reason: "OutsideWindow",
    message: "Waiting for the window that opens at 2030-01-07T22:00:00Z.",
  });

  scenario.world.pools.listen((_pool, before, after) => {
    if (after?.metadata.deletionTimestamp && !before?.metadata.deletionTimestamp)
      times.push(after.metadata.deletionTimestamp.slice(8, 15));
  });
  await scenario.settle();
  expect(times).toEqual(["07T22:0", "07T22:0", "07T22:0", "07T22:0", "08T22:0"]);
});
