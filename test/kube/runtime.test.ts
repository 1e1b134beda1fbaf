import { expect, test } from "vitest";
import { kindNamed } from "../../src/api/object.ts";
import { Cache } from "../../src/kube/cache.ts";
import { byNamespace } from "../../src/kube/indexes.ts";
import { Manager } from "../../src/kube/manager.ts";
import { MemoryApi } from "../../src/kube/memory.ts";
import { VirtualClock } from "../../src/simulator/clock.ts";
import { Faults } from "../support/faults.ts";

const [Owner, Part] = [kindNamed("example.com", "Owner"), kindNamed("example.com", "Part")];
const object = (kind, name, spec = {}) => ({
  apiVersion: "example.com/v1",
  kind,
  metadata: { name, namespace: "default" },
  spec,
});

/** One Owner, and a controller for it whose passes are counted. */
function running(reconcile) {
  const clock = new VirtualClock(0);
  const api = new MemoryApi(clock);
  const faults = new Faults();
  faults.world = { clock };
  const manager = new Manager({ cache: new Cache(faults.intercept(api)), clock });
  const passes: number[] = [];
  api.put(object("Owner", "one"));
  manager.add({
    name: "test",
    kind: Owner,
    async reconcile(owner, pass) {
      passes.push(pass.now);
      await reconcile(pass, owner);
    },
  });
  return { clock, api, faults, manager, passes };
}

test("wake-ups that come together make one pass", async () => {
  const { clock, api, passes } = running(({ kube }) => kube.list(Part, byNamespace, "default"));
  await clock.settle();
  for (const name of ["a", "b", "c"]) api.put(object("Part", name));
  await clock.settle();
  expect(passes).toHaveLength(2);
});

test("a pass is woken by what it last read, and by nothing else", async () => {
  const colour = (part) => part?.spec.colour;
  const { clock, api, passes } = running(({ kube }, owner) =>
    kube.select(Part, "default", owner.spec.part ?? "a", colour),
  );
  const passesAfter = async (changed) => {
    const before = passes.length;
    api.put(changed);
    await clock.settle();
    return passes.length - before;
  };
  await clock.settle();
  expect(await passesAfter(object("Part", "a", { colour: "red" }))).toBe(1);
  expect(await passesAfter(object("Part", "a", { colour: "red", size: 2 }))).toBe(0);
  expect(await passesAfter(object("Owner", "one", { part: "b" }))).toBe(1);
  expect(await passesAfter(object("Part", "a", { colour: "blue" }))).toBe(0);
});

test.each([undefined, "lostReply"])(
  "a pass sees the writes before it, however far the watch lags (%s)",
  async (fate) => {
    let made = 0;
    const { clock, api, faults } = running(async (pass) => {
      if (pass.kube.list(Part, byNamespace, "default").length >= 2) return;
      pass.wakeAt(pass.now + 1);
      await pass.kube.create(object("Part", `part-${made++}`));
    });
    Object.assign(faults, { lag: 60_000, fate: () => fate });
    await clock.settle();
    expect(api.all(Part)).toHaveLength(2);
  },
);

test("a late event does not bring back what was deleted", async () => {
  const seen: number[] = [];
  const { clock, faults } = running(async ({ kube, now }) => {
    seen.push(kube.list(Part, byNamespace, "default").length);
    if (now === 0 && seen.length === 1) await kube.delete(await kube.create(object("Part", "a")));
  });
  faults.lag = 1000;
  await clock.settle();
  expect(Math.max(...seen)).toBe(0);
});

test("a write that changes nothing is not sent", async () => {
  const { clock, faults } = running(async ({ kube }, owner) => {
    await kube.apply(object("Part", "a", { size: 1 }), "test");
    await kube.setStatus(await kube.patch(owner, { metadata: { labels: { seen: "yes" } } }), { ready: true });
  });
  await clock.settle();
  expect(faults.writes).toEqual(["apply Part/a", "patch Owner/one", "patch Owner/one"]);
});

test("the earliest deadline wins, and a simulation waits for deadlines but not for upkeep", async () => {
  const { clock, passes } = running((pass) => {
    pass.checkAt(pass.now + 400);
    if (pass.now >= 1000) return;
    pass.wakeAt(5000);
    pass.wakeAt(1000);
  });
  expect(await clock.settle()).toBe(true);
  expect(passes).toEqual([0, 400, 800, 1000]);
});

test("a failure is retried ever more slowly, and stays on record", async () => {
  const { clock, manager, passes } = running(() => Promise.reject(new Error("broken")));
  await clock.settle();
  expect(passes.slice(0, 5)).toEqual([0, 50, 150, 350, 750]);
  expect(manager.failures()).toMatchObject([{ key: "default/one", error: { message: "broken" } }]);
});

test("a postponed write is made once, when the first request for it has waited long enough", async () => {
  const written: number[] = [];
  const { clock, api } = running((pass, owner) => owner.spec.n && !pass.postpone(2000) && written.push(pass.now));
  for (const n of [1, 2, 3]) {
    await clock.advance(500);
    api.put(object("Owner", "one", { n }));
  }
  await clock.settle();
  expect(written).toEqual([2500]);
});

test.each([
  { busyFor: 0, at: 2000 },
  { busyFor: 7000, at: 8000 },
  { busyFor: 600_000, at: 32_000 },
])("a deferred write gives way to $busyFor ms of congestion until $at ms", async ({ busyFor, at }) => {
  const written: number[] = [];
  const { clock } = running((pass) => {
    Object.assign(pass.kube.api, { congested: pass.now < busyFor });
    if (!pass.defer(2000)) written.push(pass.now);
  });
  await clock.settle();
  expect(written).toEqual([at]);
});
