import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { convertObject } from "../../src/api/conversion/index.ts";
import { durationOf, secondsIn } from "../../src/api/duration.ts";
import { mergePatch } from "../../src/api/json.ts";
import { annotations } from "../../src/api/keys.ts";
import { kinds } from "../../src/api/kinds.ts";
import { olderSchema, schemaAt } from "../../src/api/openapi.ts";
import { parseObject } from "../../src/api/parse.ts";
import { kindNames } from "../../src/api/versions.ts";
import { convert } from "../../src/cli/run/reviews.ts";
import { objectsOf, olderApiVersion } from "./arbitrary.ts";
import { budget, cluster, config, deployment, olderConfig, olderDeployment } from "./samples.ts";

const up = (object): any => convertObject(object, kinds[object.kind].apiVersion);
const down = (object): any => convertObject(object, olderApiVersion(object.kind));
const bare = (object) => mergePatch(object, { metadata: { annotations: null } });
const runs = { numRuns: Number(process.env.RUNS ?? 60) };

/** The webhook's answer to a ConversionReview, as JSON carries it, where providers serve v1beta2. */
async function throughWebhook(object, desiredAPIVersion) {
  const api: any = { resolve: async ({ group }) => ({ apiVersion: `${group}/v1beta2` }) };
  const answer = await convert({ desiredAPIVersion, objects: [JSON.parse(JSON.stringify(object))] }, api);
  const { result, convertedObjects } = JSON.parse(JSON.stringify(answer));
  expect(result.status).toBe("Success");
  return convertedObjects[0];
}

/** What the API server would prune. */
const strangers = (schema, value, path = ""): string[] =>
  typeof value !== "object" || schema["x-kubernetes-preserve-unknown-fields"]
    ? []
    : Object.entries(value).flatMap(([name, child]) => {
        const field = schemaAt(schema, [name]);
        return field ? strangers(field, child, `${path}.${name}`) : [`${path}.${name}`];
      });

describe.each(kindNames)("a %s", (kind) => {
  test("comes back from v1beta1 with nothing lost", async () => {
    const schema = olderSchema(kind);
    await fc.assert(
      fc.asyncProperty(objectsOf(kind), async (object) => {
        const older = await throughWebhook(object, olderApiVersion(kind));
        expect(strangers(schema, { ...older, metadata: {} })).toEqual([]);
        expect(bare(await throughWebhook(older, kinds[kind].apiVersion))).toEqual(object);
      }),
      runs,
    );
  });

  test("comes back from v1beta2 with nothing lost", async () => {
    await fc.assert(
      fc.asyncProperty(objectsOf(kind, { older: true }), async (object) => {
        const newer = await throughWebhook(object, kinds[kind].apiVersion);
        expect(bare(await throughWebhook(newer, olderApiVersion(kind)))).toEqual(object);
      }),
      runs,
    );
  });
});

test("a v1beta1 client's edit wins, and fields that it cannot see stay", () => {
  const stored = deployment({ rollout: { inPlace: { policy: "Require" }, soakSeconds: 0 } });
  const edited = mergePatch(down(stored), { spec: { strategy: { rollingUpdate: { maxSurge: 2 } } } });
  expect(up(edited).spec.rollout).toEqual({
    ...stored.spec.rollout,
    ...budget({ maxSurge: 2 }, "RollingUpdate").rollout,
  });
});

test("a spelling is not put back over a changed value", () => {
  const stored = up(olderDeployment({ template: { spec: { nodeDrainTimeout: "10m" } } }));
  const edited = mergePatch(stored, { spec: { template: { spec: { deletion: { nodeDrainTimeoutSeconds: 90 } } } } });
  expect(down(stored).spec.template.spec.nodeDrainTimeout).toBe("10m");
  expect(down(edited).spec.template.spec.nodeDrainTimeout).toBe("1m30s");
});

test("hidden fields follow their pool when a v1beta1 client removes another", () => {
  const pools = [1, 2].map((n) => ({ name: `pool-${n}`, class: "worker", rollout: { soakSeconds: n } }));
  const older = down(
    cluster({ topology: { classRef: { name: "a" }, version: "v1.33.4", workers: { machineDeployments: pools } } }),
  );
  older.spec.topology.workers.machineDeployments.shift();
  expect(up(older).spec.topology.workers.machineDeployments).toEqual([pools[1]]);
});

test("a v1beta1 reference gets the provider's version and the holder's namespace", () => {
  const older: any = convertObject(cluster(), "cluster.x-k8s.io/v1beta1", () => "v1alpha7");
  expect(older.spec.infrastructureRef).toMatchObject({
    apiVersion: "infrastructure.cluster.x-k8s.io/v1alpha7",
    namespace: "default",
  });
});

test.each(["{", "null", '{"restore":[{"path":["metadata","name"],"converted":"web","original":"x"},7]}'])(
  "the annotation %s changes nothing",
  (value) => {
    const object = olderDeployment({}, { metadata: { annotations: { [annotations.conversionData]: value } } });
    expect(up(object)).toEqual(up(olderDeployment()));
  },
);

test("zeros and meaningful empty values are kept, and other blanks go", () => {
  const joinConfiguration = {
    controlPlane: {},
    nodeRegistration: { name: "", taints: [], kubeletExtraArgs: { b: "", a: "1" } },
  };
  const spec = {
    verbosity: 0,
    files: [],
    ntp: {},
    joinConfiguration,
    clusterConfiguration: { apiServer: { timeoutForControlPlane: "0s" } },
  };
  const timeouts = { controlPlaneComponentHealthCheckSeconds: 0 };
  const kubeletExtraArgs = [
    { name: "a", value: "1" },
    { name: "b", value: "" },
  ];
  expect(parseObject(olderConfig(spec))).toEqual(
    config({
      verbosity: 0,
      initConfiguration: { timeouts },
      joinConfiguration: { controlPlane: {}, nodeRegistration: { taints: [], kubeletExtraArgs }, timeouts },
    }),
  );
});

test("status swaps the old fields for those under v1beta2", () => {
  const [old, next] = [[{ type: "Ready" }], [{ type: "Available" }]];
  const status = { replicas: 0, readyReplicas: 2, conditions: old, v1beta2: { readyReplicas: 0, conditions: next } };
  expect(up(olderDeployment({}, { status })).status).toEqual({
    replicas: 0,
    readyReplicas: 0,
    conditions: next,
    deprecated: { v1beta1: { readyReplicas: 2, conditions: old } },
  });
});

test("durations are Go's", () => {
  expect(["0", "1h30m", "0.1h", "1500ms", "-1s", "10", "1d", ""].map(secondsIn)).toEqual([
    0,
    5400,
    360,
    1.5,
    -1,
    undefined,
    undefined,
    undefined,
  ]);
  expect([0, 59, 600, 3600].map(durationOf)).toEqual(["0s", "59s", "10m0s", "1h0m0s"]);
});
