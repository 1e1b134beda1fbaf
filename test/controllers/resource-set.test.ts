import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { kinds } from "../../src/api/kinds.ts";
import { k8s } from "../../src/api/kubernetes.ts";
import { resourceSetControllers } from "../../src/controllers/resource-set/index.ts";
import { ApiError } from "../../src/kube/port.ts";
import { object, Rig, runningCluster } from "./rig.ts";

const manifests = (mtu) => `
apiVersion: v1
kind: ConfigMap
metadata: {name: net, namespace: cni}
data: {mtu: "${mtu}"}
---
apiVersion: v1
kind: Namespace
metadata: {name: cni}
`;

function setUp(spec = {}) {
  const rig = new Rig(resourceSetControllers);
  const cluster = rig.api.put(runningCluster("shop", { labels: { cni: "yes" } }));
  const source = rig.api.put(object("v1", "ConfigMap", "cni", { data: { all: manifests(1400) } }));
  const defaults = {
    clusterSelector: { matchLabels: { cni: "yes" } },
    resources: [{ kind: "ConfigMap", name: "cni" }],
  };
  const set = rig.api.put(
    object(kinds.ClusterResourceSet.apiVersion, "ClusterResourceSet", "cni", { spec: { ...defaults, ...spec } }),
  );
  const mtu = () => rig.workload.peek(k8s.ConfigMap, "cni", "net")?.data?.mtu;
  const bindings = () => rig.api.all(kinds.ClusterResourceSetBinding);
  return { rig, cluster, source, set, mtu, bindings, applied: () => rig.condition(set, "ResourcesApplied") };
}

test.each([
  [undefined, "1400"],
  ["ApplyOnce", "1400"],
  ["Reconcile", "9000"],
])("with strategy %s, an edited resource leaves the cluster at %s", async (strategy, expected) => {
  const { rig, source, mtu, bindings, applied } = setUp({ strategy });
  await rig.run();
  expect(
    rig.faults.writes.filter((write) => /Namespace|\/net/.test(write)).map((write) => write.split(" ")[1]),
  ).toEqual(["Namespace/cni", "ConfigMap/net"]);
  const hash = `sha256:${createHash("sha256").update(manifests(1400)).digest("hex")}`;
  expect(bindings()[0].spec.bindings).toMatchObject([
    { clusterResourceSetName: "cni", resources: [{ name: "cni", applied: true, hash }] },
  ]);
  await rig.edit(source, { data: { all: manifests(9000) } });
  await rig.run(1);
  expect([mtu(), applied()?.status]).toEqual([expected, "True"]);
  rig.faults.writes.length = 0;
  rig.faults.crash();
  await rig.run(60);
  expect(rig.faults.writes).toEqual([]);
});

test("ApplyOnce leaves an object that exists alone", async () => {
  const { rig, mtu, applied } = setUp();
  rig.workload.put(object("v1", "ConfigMap", "net", { data: { mtu: "1" } }, { namespace: "cni" }));
  await rig.run();
  expect([mtu(), applied()?.status]).toEqual(["1", "True"]);
});

test("only selected clusters of the set's namespace get it, once they can be reached", async () => {
  const { rig, set, bindings, applied } = setUp({ clusterSelector: {} });
  rig.api.put(runningCluster("unlabelled"));
  rig.api.put(runningCluster("foreign", { namespace: "other", labels: { cni: "yes" } }));
  await rig.run();
  expect(bindings()).toEqual([]);
  await rig.setReachable(false);
  await rig.edit(set, { spec: { clusterSelector: { matchLabels: { cni: "yes" } } } });
  expect(applied()?.message).toBe("Not yet applied to shop");
  await rig.setReachable(true);
  expect(bindings().map(({ metadata }) => metadata.name)).toEqual(["shop"]);
});

test("a Secret must opt in by its type, and its content is never quoted", async () => {
  const { rig, mtu, applied } = setUp({ resources: [{ kind: "Secret", name: "s" }] });
  await rig.run();
  expect(applied()?.message).toBe("Secret s does not exist");
  const secret = rig.api.put(object("v1", "Secret", "s", { data: { all: btoa(manifests("hunter2")) } }));
  await rig.run(1);
  expect([mtu(), applied()?.reason]).toEqual([undefined, "WrongSecretType"]);
  await rig.edit(secret, { type: "addons.cluster.x-k8s.io/resource-set", data: { all: btoa("a: [hunter2\nb: }") } });
  await rig.run(1);
  expect(applied()?.message).toMatch(/^Secret s, key all:\d+: not valid YAML(?!.*hunter2)/);

  const create = rig.workload.create;
  rig.workload.create = () => Promise.reject(new ApiError(422, "hunter2 is invalid"));
  await rig.edit(secret, { data: { all: btoa(manifests("hunter2")) } });
  await rig.run(5);
  expect(rig.said).toEqual(["ApplyFailed: Secret s on Cluster shop: Namespace/cni: refused with HTTP 422"]);
  rig.workload.create = create;
  await rig.run(1);
  expect([mtu(), applied()?.status]).toEqual(["hunter2", "True"]);
});

test("deleting a set removes its bindings and leaves what it applied", async () => {
  const { rig, set, mtu, bindings } = setUp();
  await rig.run();
  await rig.api.delete(set);
  await rig.run();
  expect([rig.now(set), bindings(), mtu()]).toEqual([undefined, [], "1400"]);
});

test("a cluster that is made again under the same name gets everything again", async () => {
  const { rig, cluster, mtu, bindings } = setUp();
  await rig.run();
  await rig.api.delete(cluster);
  rig.workload.drop(rig.workload.all(k8s.ConfigMap)[0]);
  await rig.run();
  expect(bindings()).toEqual([]);
  rig.api.put(runningCluster("shop", { labels: { cni: "yes" } }));
  await rig.run();
  expect(mtu()).toBe("1400");
});
