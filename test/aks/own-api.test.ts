import { expect, test } from "vitest";
import { mergePatchBetween } from "../../src/api/json.ts";
import { parseObject } from "../../src/api/parse.ts";
import { engines } from "../../src/rollout/engine.ts";
import { policyOf } from "../../src/rollout/pool/policy.ts";
import { deployment, hostedCluster } from "../support/fleet.ts";
import { Scenario } from "../support/scenario.ts";
import { firstRollout, laterRollouts, noBudget } from "./rollout-settings.ts";

const poolWith = (rollout): any => parseObject(deployment("web", { rollout }));

test("R12: editing or removing a pool's rollout settings changes no machine", async () => {
  const scenario = await Scenario.settled([...hostedCluster(), poolWith(firstRollout)]);
  const machines = scenario.machines();
  for (const rollout of laterRollouts) {
    const apply = async () => {
      const patch = mergePatchBetween(
        { rollout: scenario.pool().spec.rollout },
        { rollout: poolWith(rollout).spec.rollout },
      );
      await scenario.edit(patch ?? {});
      await scenario.settle();
    };
    await apply();
    expect(scenario.pool().spec.rollout).toEqual(rollout);
    scenario.reset();
    await apply();
    expect(scenario.faults.writes).toEqual([]);
    expect(scenario.machines()).toEqual(machines);
  }
  const defaults = { maxSurge: 1, maxUnavailable: 0, soakSeconds: 0, drain: undefined };
  expect(policyOf(scenario.pool(), engines.rollwright)).toMatchObject(defaults);
  expect(() => poolWith(noBudget)).toThrow("maxSurge and maxUnavailable cannot both be 0");
});
