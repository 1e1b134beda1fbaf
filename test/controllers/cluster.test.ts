import { expect, test } from "vitest";
import { kinds } from "../../src/api/kinds.ts";
import { kubeadmCluster } from "../support/fleet.ts";
import { minutes, Scenario } from "../support/scenario.ts";

test.each([
  ["infrastructureRef", "TestCluster"],
  ["controlPlaneRef", "KubeadmControlPlane"],
])("a Cluster whose %s names another's part neither takes nor deletes it", async (field, kind) => {
  const objects: any[] = kubeadmCluster();
  const scenario = await Scenario.settled(objects);
  const [original] = objects;
  const metadata = { namespace: "default", name: "copy" };
  await scenario.create({ ...original, metadata, spec: { [field]: original.spec[field] } });
  await scenario.advance(minutes(1));
  expect(scenario.failures()).toEqual([expect.stringContaining(`${kind}/default/shop belongs to Cluster shop`)]);

  await scenario.delete(scenario.api.peek(kinds.Cluster, "default", "copy"));
  await scenario.advance(minutes(60));
  expect(scenario.api.all(kinds.Cluster).map(({ metadata }) => metadata.name)).toEqual(["shop"]);
  expect(scenario.faults.writes.filter((write) => !write.includes("/copy"))).toEqual([]);
  expect(scenario.machines()).toHaveLength(3);
});
