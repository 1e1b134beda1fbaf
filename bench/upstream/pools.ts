import { setTimeout as delay } from "node:timers/promises";
import { prepare, type Rollout, roll, settlingTime } from "./rollout.ts";
import { startStage, workloadUser } from "./stage.ts";
import type { System } from "./systems.ts";

const instant = { provision: 0, delete: 0, inPlace: 0, podStart: 3, podStop: 2 };
const pool = { name: "bench", replicas: 20, maxSurge: 1, maxUnavailable: 0 };
const apps = Array(30).fill({ replicas: 10, maxUnavailable: 1 });

export const rollouts = {
  replace: { ...pool, method: "replace" },
  inPlace: { ...pool, method: "inPlace" },
  drain: { ...pool, method: "replace", replicas: 30, maxSurge: "10%", apps },
} satisfies Record<string, Rollout>;

const writeVerbs = new Set(["create", "update", "patch", "delete", "deletecollection"]);

/** Times one pool's rollout, and counts the managers' writes to both clusters. Dry runs are not writes. */
export async function measurePool(system: System, rollout: Rollout) {
  const stage = await startStage(system, instant, { audit: true, inPlace: rollout.method === "inPlace" });
  try {
    await prepare(stage, rollout);
    const { length: earlier } = await stage.audit();
    const { seconds, breaches, evictions, updatedInPlace, deleted } = await roll(stage, rollout, 180);
    const done = `${deleted} machines replaced and ${updatedInPlace} updated in place`;
    const expected = rollout.method === "inPlace" ? 1 : rollout.replicas;
    if (!seconds || deleted !== expected) throw new Error(`The rollout ended with ${done}.`);
    await delay(settlingTime);
    const users = [...stage.managers, workloadUser];
    const writes = (await stage.audit())
      .slice(earlier)
      .filter(({ verb, user }) => writeVerbs.has(verb) && users.includes(user.username))
      .filter(({ requestURI }) => !requestURI.includes("dryRun="));
    const written: Record<string, number> = {};
    for (const { verb, objectRef } of writes) {
      const what = [verb, objectRef.resource, objectRef.subresource ?? []].flat().join(" ");
      written[what] = (written[what] ?? 0) + 1;
    }
    return { seconds, writes: writes.length / rollout.replicas, written, evictions, breaches };
  } finally {
    await stage.close();
  }
}
