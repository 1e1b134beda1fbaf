import { expect, test } from "vitest";
import { app, deployment, hostedCluster, rolling, version, versionRule } from "../support/fleet.ts";
import { Scenario } from "../support/scenario.ts";

test.each([
  { name: "replacement", rules: undefined, counts: { created: 2, deleted: 2, updated: 0 } },
  { name: "disruptive update", rules: versionRule(true), counts: { created: 1, deleted: 1, updated: 1 } },
  { name: "harmless update", rules: versionRule(false), counts: { created: 0, deleted: 0, updated: 2 } },
])("a $name ends the same after a crash at any write", async ({ rules, counts }) => {
  for (let crashAt = 1; ; crashAt++) {
    const scenario = await Scenario.settled([...hostedCluster(), deployment("web", { replicas: 2 }, rolling(1, 0))], {
      rules,
      workloads: app("shop", 2, { maxUnavailable: 1 }),
    });
    scenario.faults.fate = ({ count }) => (count === crashAt ? "crash" : undefined);
    await scenario.edit(version("v1.33.5"));
    await scenario.settle();
    expect({ crashAt, ...scenario.seen }).toMatchObject({ crashAt, ...counts, minAvailable: 2 });
    expect(scenario.pool().status).toMatchObject({ upToDateReplicas: 2, availableReplicas: 2, replicas: 2 });
    if (scenario.faults.crashes === 0) return expect(crashAt).toBeGreaterThan(10);
  }
});
