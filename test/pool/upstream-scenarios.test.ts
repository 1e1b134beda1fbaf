import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { isFalse } from "../../src/api/conditions.ts";
import { kinds } from "../../src/api/kinds.ts";
import { controllerOf, controllerReferenceTo } from "../../src/api/object.ts";
import { machineFor, machineSetFor } from "../../src/controllers/pool/objects.ts";
import { engines } from "../../src/rollout/engine.ts";
import { deployment, hostedCluster, rolling, version, versionRule } from "../support/fleet.ts";
import { corpus, describeWith } from "../support/needs.ts";
import { Scenario } from "../support/scenario.ts";

const target = "v1.33.9";

/** The scenario's starting sets with their machines available, under a pool that has yet to be looked at. */
async function startOf(recorded, engine) {
  const strategy =
    recorded.strategy === "OnDelete"
      ? { rollout: { strategy: { type: "OnDelete" } } }
      : rolling(recorded.maxSurge, recorded.maxUnavailable);
  let held = true;
  const scenario = await Scenario.settled(hostedCluster(), {
    engine,
    rules: recorded.inPlace ? versionRule(true) : undefined,
    accepts: (object) => !held || object.kind !== "MachineDeployment",
  });
  const pool = await scenario.api.create(deployment("web", { replicas: recorded.replicas }, strategy, version(target)));
  scenario.promises.userIsWriting = true;
  for (const { revision, replicas, upToDate } of recorded.initialMachineSets ?? [
    { revision: 1, replicas: recorded.replicas },
  ]) {
    const rolled = { ...pool.spec.template.spec, version: upToDate ? target : `v1.33.${revision}` };
    const annotations = { "machinedeployment.clusters.x-k8s.io/revision": String(revision) };
    const set = await scenario.api.apply(
      machineSetFor(pool, { name: `web-${revision}`, hash: String(revision), replicas, rolled, annotations }),
      "capi-machinedeployment",
    );
    expect(controllerOf(set)).toEqual(controllerReferenceTo(pool));
    for (let i = 0; i < replicas; i++)
      await scenario.api.apply(machineFor(set, `web-${revision}-${i}`), "capi-machineset");
  }
  scenario.promises.userIsWriting = false;
  await scenario.settle();
  scenario.reset();
  held = false;
  scenario.world.manager.resync();
  return scenario;
}

describeWith(["corpus"], "the rollouts recorded from upstream's tests", () => {
  const all = JSON.parse(readFileSync(corpus("worker-scenarios.json"), "utf8"));

  test("are all here", () => expect(all).toHaveLength(23));

  for (const engine of [engines.rollwright, engines["cluster-api"]]) {
    test.each(all)(`$name under ${engine.name}`, async (recorded) => {
      const scenario = await startOf(recorded, engine);
      const atStart = { ...scenario.seen };
      await scenario.settle();
      while (recorded.userDeletesAtOnce) {
        const outdated = scenario.machines().filter((machine) => isFalse(machine, "UpToDate"));
        if (outdated.length === 0) break;
        for (const machine of outdated.slice(0, recorded.userDeletesAtOnce)) await scenario.delete(machine);
        await scenario.settle();
      }

      const { replicas, maxSurge, maxUnavailable, userDeletesAtOnce, upstream } = recorded;
      expect(scenario.seen).toMatchObject({
        created: upstream.machinesCreated,
        deleted: upstream.machinesDeleted,
        updated: upstream.machinesUpdatedInPlace,
      });
      expect(scenario.seen.peak).toBeLessThanOrEqual(Math.max(atStart.peak, replicas + (maxSurge ?? 0)));
      expect(scenario.seen.minAvailable).toBeGreaterThanOrEqual(
        Math.min(atStart.minAvailable, replicas - (maxUnavailable ?? userDeletesAtOnce)),
      );
      expect(scenario.versions()).toEqual(Array(replicas).fill(target));
      expect(scenario.api.all(kinds.MachineSet)).toHaveLength(1);
    });
  }
});
