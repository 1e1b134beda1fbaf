import { expect, test } from "vitest";
import { rollwright } from "../support/cli.ts";

// Meant for the built bundle, which copies objects in another way than the source does.
test("a `__proto__` key in a manifest lends its object no fields", async () => {
  const template = {
    apiVersion: "infrastructure.cluster.x-k8s.io/v1beta2",
    kind: "AWSManagedControlPlane",
    metadata: { name: "other" },
    spec: {},
  };
  const smuggled = JSON.stringify(template)
    .replace('"name":"other"', '"name":"other","__proto__":{"namespace":"smuggled"}')
    .replace('"spec":{}', '"__proto__":{"spec":{"replicas":3}}');
  const { stdout, code } = await rollwright(
    ["plan", "--from", "examples/plan/before.yaml", "--to", "-", "-o", "json"],
    { stdin: smuggled },
  );
  expect([code, JSON.parse(stdout).findings]).toEqual([0, []]);
});
