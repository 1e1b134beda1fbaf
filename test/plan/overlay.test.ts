import { describe, expect, test } from "vitest";
import { annotations } from "../../src/api/keys.ts";
import { overlay } from "../../src/plan/overlay/index.ts";
import { fleetObjects } from "./sample-fleet.ts";

const pool = (spec, metadata = {}, version = "v1beta2") => ({
  apiVersion: `cluster.x-k8s.io/${version}`,
  kind: "MachineDeployment",
  metadata: { name: "web", namespace: "default", ...metadata },
  spec: { clusterName: "shop", ...spec },
});
const template = (spec, metadata = {}, version = "v1") => ({
  apiVersion: `infrastructure.cluster.x-k8s.io/${version}`,
  kind: "CloudMachineTemplate",
  metadata: { name: "web", namespace: "default", ...metadata },
  spec,
});
const recorded = (manifest) => ({ uid: "1", annotations: { [annotations.lastApplied]: JSON.stringify(manifest) } });
const managed = (...entries) => ({ uid: "1", managedFields: entries });
const owns = (manager: string, spec, rest = {}) => ({
  manager,
  operation: "Apply",
  fieldsV1: { "f:spec": spec },
  ...rest,
});

const applied = (current, wanted): any => overlay([current], [wanted]).objects[0];
const codes = (from, to) => overlay(from, to).findings.map(({ code }) => code);

test("objects that --to does not mention stay, and new ones join", () => {
  expect(overlay([pool({})], [template({})]).objects).toEqual([pool({}), template({})]);
});

test("a field dropped from a plain manifest is removed", () => {
  expect(applied(pool({ replicas: 6, paused: true }, { labels: { a: "b" } }), pool({}))).toEqual(pool({}));
});

test.each([
  [7, 7],
  [1, 3],
  [12, 9],
])("without replicas, an autoscaled pool of %i has %i", (replicas, expected) => {
  const bounds = { annotations: { [annotations.autoscalerMin]: "3", [annotations.autoscalerMax]: "9" } };
  expect(applied(pool({ replicas }), pool({}, bounds)).spec.replicas).toBe(expected);
});

describe("over an export", () => {
  test("with no record of an apply, nothing is removed, and what the server owns stays", () => {
    const metadata = { uid: "1", finalizers: ["f"], ownerReferences: [{ uid: "2" }], labels: { a: "b" } };
    const current = { ...pool({ replicas: 6, paused: false }, metadata), status: { replicas: 6 } };
    expect(applied(current, pool({}))).toBe(current);
    const stale = { ...pool({ replicas: 7 }, { uid: "9", resourceVersion: "3" }), status: {} };
    expect(applied(current, stale)).toEqual({ ...current, spec: { ...current.spec, replicas: 7 } });
  });

  test("what was last applied is removed, and defaults stay, also inside an unchanged list", () => {
    const last = template({ size: "s", disks: [{ gb: 1 }], spot: {}, net: { id: 1 } });
    const current = template({ ...last.spec, disks: [{ gb: 1, type: "ssd" }], zone: "a" }, recorded(last));
    expect(applied(current, template({ disks: [{ gb: 1 }] })).spec).toEqual({
      disks: [{ gb: 1, type: "ssd" }],
      zone: "a",
    });
    expect(applied(current, template({ ...last.spec, disks: [{ gb: 2 }], zone: null })).spec).toEqual({
      ...last.spec,
      disks: [{ gb: 2 }],
    });
  });

  test("an apply undoes drift", () => {
    const last = template({ disks: [{ gb: 1 }], size: "s" });
    expect(applied(template({ disks: [{ gb: 5 }], size: "l" }, recorded(last)), last).spec).toEqual(last.spec);
  });

  const surging = { replicas: 6, rollout: { strategy: { rollingUpdate: { maxSurge: 3, maxUnavailable: 0 } } } };
  const withoutSurge = pool({ replicas: 6, rollout: { strategy: { rollingUpdate: { maxUnavailable: 0 } } } }).spec;

  test("a record in v1beta1 is converted", () => {
    const last = pool({ strategy: { rollingUpdate: { maxSurge: 3 } } }, {}, "v1beta1");
    expect(applied(pool(surging, recorded(last)), pool({})).spec).toEqual(withoutSurge);
  });

  test("ownership in v1beta1 is converted", () => {
    const fields = { "f:strategy": { "f:rollingUpdate": { "f:maxSurge": {} } } };
    const entry = owns("argocd-controller", fields, { apiVersion: "cluster.x-k8s.io/v1beta1" });
    expect(applied(pool(surging, managed(entry)), pool({})).spec).toEqual(withoutSurge);
  });

  test("only what the applier alone owns is removed", () => {
    const metadata = managed(
      owns("kustomize-controller", { "f:mine": {}, "f:shared": {} }),
      owns("capi-topology", { "f:topology": {}, "f:shared": {}, "f:more": {} }),
      owns("scaler", { "f:replicas": {} }, { operation: "Update", subresource: "scale" }),
    );
    const current = template({ mine: 1, shared: 1, topology: 1, replicas: 1 }, metadata);
    expect(applied(current, template({})).spec).toEqual({ shared: 1, topology: 1, replicas: 1 });
  });

  test("others' items stay in a list that is merged by key", () => {
    const item = (name: string) => ({ "f:variables": { [`k:{"name":"${name}"}`]: { ".": {}, "f:name": {} } } });
    const metadata = managed(owns("kubectl", item("a")), owns("operator", item("b"), { operation: "Update" }));
    const current = template({ variables: [{ name: "a" }, { name: "b" }] }, metadata);
    expect(applied(current, template({ variables: [{ name: "c" }] })).spec.variables).toEqual([
      { name: "c" },
      { name: "b" },
    ]);
  });

  test.each(["CloudMachineTemplate", "CloudMachinePool", "CloudControlPlane", "CloudConfig"])(
    "a %s in another version is unknown, unless it says the same",
    (kind) => {
      const current = { ...template({ flavor: { name: "s" } }, { uid: "1" }, "v2"), kind };
      expect(codes([current], [{ ...template({ flavor: "s" }), kind }])).toEqual(["ProviderVersionsDiffer"]);
      expect(codes([current], [{ ...template(current.spec), kind }])).toEqual([]);
    },
  );
});

test("warns where an apply does less than the edit suggests", () => {
  const cluster = { ...pool({}, { name: "shop" }), kind: "Cluster" };
  expect(codes([cluster, pool({})], [cluster])).toEqual(["PoolLeftOut"]);
  expect(codes([pool({}, { namespace: "fleet" })], [pool({})])).toEqual(["OtherNamespace"]);
  expect(codes([pool({ paused: true }, { uid: "1" })], [pool({}, { uid: "1" })])).toEqual(["FieldKept"]);
});

test("an edit that the API server will refuse is a blocker", () => {
  const { spec } = fleetObjects().at(-1);
  const { findings } = overlay(
    [pool(spec)],
    [
      pool({
        ...spec,
        clusterName: "other",
        template: { ...spec.template, spec: { ...spec.template.spec, clusterName: "other" } },
      }),
    ],
  );
  expect(findings).toMatchObject([
    { severity: "blocker", message: expect.stringContaining("clusterName: cannot be changed") },
  ]);
});
