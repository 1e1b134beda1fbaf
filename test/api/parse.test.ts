import { expect, test } from "vitest";
import { validateChange } from "../../src/api/admission.ts";
import { parseObject } from "../../src/api/parse.ts";
import {
  budget,
  build,
  cluster,
  config,
  controlPlane,
  deployment,
  externalEtcd,
  olderConfig,
  olderDeployment,
} from "./samples.ts";

const variable = (name: string) => `\${${name}}`;
const machines = (spec: object) => ({ template: { spec } });
const window = (fields: object) =>
  deployment({ rollout: { windows: [{ start: "0 22 * * 1-5", durationSeconds: 60, ...fields }] } });
const blocks = (pods: string[], services = pods) =>
  cluster({ clusterNetwork: { pods: { cidrBlocks: pods }, services: { cidrBlocks: services } } });

test.each([
  ["spec.replica: unknown field; did you mean replicas?", deployment({ replica: 3 })],
  [
    "spec.clustername: unknown field; did you mean clusterName?",
    deployment({ clusterName: null, clustername: "shop" }),
  ],
  ["metadata.label: unknown field; did you mean labels?", deployment({}, { metadata: { label: {} } })],
  [
    "spec.strategy.rollingUpdate.deletePolcy: unknown field; did you mean deletePolicy?",
    olderDeployment({ strategy: { rollingUpdate: { deletePolcy: "Oldest" } } }),
  ],
  [
    "spec.strategy: is a v1beta1 field; v1beta2 calls it rollout.strategy",
    deployment({ strategy: { type: "OnDelete" } }),
  ],
  ["spec.rollout: is a v1beta2 field", olderDeployment({ rollout: { soakSeconds: 5 } })],
  [
    "spec.template.spec.deletion: is a v1beta2 field",
    olderDeployment(machines({ deletion: { nodeDrainTimeoutSeconds: 5 } })),
  ],
  ["spec.template.spec.nodeDrainTimeout: must be a duration", olderDeployment(machines({ nodeDrainTimeout: 600 }))],
  ["spec.template.spec.nodeDrainTimeout: must be at least 0", olderDeployment(machines({ nodeDrainTimeout: "-1m" }))],
  [
    "spec.strategy.rollingUpdate.maxSurge: must be a whole number of at least 0, or a percentage",
    olderDeployment({ strategy: { rollingUpdate: { maxSurge: "2" } } }),
  ],
  [
    "infrastructureRef.namespace: must be the object's own",
    olderDeployment(machines({ infrastructureRef: { namespace: "other" } })),
  ],
  ["spec.replicas: must be a whole number", deployment({ replicas: 1.5 })],
  ["spec.replicas: must be at least 0", deployment({ replicas: -1 })],
  [`spec.replicas: ${variable("COUNT")} has not been substituted`, deployment({ replicas: variable("COUNT:=3") })],
  [
    `metadata.name: ${variable("NAME")} has not been substituted`,
    deployment({}, { metadata: { name: `${variable("NAME")}-md` } }),
  ],
  ["metadata.name: must be at most 63", deployment({}, { metadata: { name: "a".repeat(64) } })],
  ["version: must be a string (put it in quotes)", deployment(machines({ version: 1.34 }))],
  ["version: must be a version with three numbers", deployment(machines({ version: "v1.34" }))],
  ["bootstrap: needs configRef or dataSecretName", deployment(machines({ bootstrap: { dataSecretName: null } }))],
  ["spec.template.spec.clusterName: must be the same", deployment(machines({ clusterName: "other" }))],
  ["cannot both be 0", deployment(budget({ maxSurge: 0, maxUnavailable: 0 }))],
  ["cannot both be 0", deployment(budget({ maxSurge: 0 }))],
  ["spec.template.metadata.labels: must match spec.selector", deployment({ selector: { matchLabels: { a: "b" } } })],
  ["must match spec.selector", deployment({ selector: { matchExpressions: [{ key: "a", operator: "Exists" }] } })],
  ['labels["a/b"]: must be a label value', deployment({ template: { metadata: { labels: { "a/b": "c d" } } } })],
  ["inPlace.policy: must be one of Prefer, Require, Never", deployment({ rollout: { inPlace: { policy: "Always" } } })],
  ["windows[0].start: must be a cron expression", window({ start: "0 25 * * *" })],
  ["windows[0].start: must be a cron expression", window({ start: "0 0 22 * * *" })],
  ["windows[0].timeZone: must be an IANA time zone", window({ timeZone: "Europe/Berln" })],
  ["spec.replicas: must be odd", controlPlane({ replicas: 2 })],
  ["spec.replicas: must be at least 3 when maxSurge is 0", controlPlane({ replicas: 1, ...budget({ maxSurge: 0 }) })],
  ["maxSurge: must be 0 or 1", controlPlane(budget({ maxSurge: 2 }))],
  ["spec.files: may have each path only once", config({ files: [{ path: "/a" }, { path: "/a" }] })],
  ["cidrBlocks[0]: must be a CIDR block", blocks(["10.0.0.0/33"])],
  ["controlPlaneEndpoint.port: must be at least 1", cluster({ controlPlaneEndpoint: { port: 0 } })],
  ["status.conditions: must be a list", deployment({}, { status: { conditions: "fine" } })],
  ["did you mean MachineDeployment?", deployment({}, { kind: "MachineDeploymnet" })],
  ['has no kind "NodePool"', deployment({}, { kind: "NodePool" })],
  ["did you mean KubeadmConfigTemplate?", config({}, { kind: "KubeAdmConfigTemplate" })],
  ["use cluster.x-k8s.io/v1beta2 or v1beta1", deployment({}, { apiVersion: "cluster.x-k8s.io/v1alpha4" })],
  ["use cluster.x-k8s.io/v1beta2", deployment({}, { apiVersion: "cluster.x-k8s.oi/v1beta2" })],
  ["use controlplane.cluster.x-k8s.io/v1beta2", controlPlane({}, { apiVersion: "cluster.x-k8s.io/v1beta2" })],
])("refuses with %s", (message, object) => {
  expect(() => parseObject(object)).toThrow(message);
});

test.each([
  ["a version without its v", deployment(machines({ version: "1.33.4" }))],
  [
    "a selector on the cluster's label",
    deployment({ selector: { matchLabels: { "cluster.x-k8s.io/cluster-name": "shop" } } }),
  ],
  ["a budget of 0% and 0", deployment(budget({ maxSurge: "0%", maxUnavailable: 0 }))],
  ["OnDelete with a budget left over", deployment(budget({ maxSurge: 1 }, "OnDelete"))],
  ["even replicas with external etcd", controlPlane({ replicas: 2, ...externalEtcd })],
  ["a shell variable in a command", config({ preKubeadmCommands: [`echo ${variable("HOME")}`] })],
  [
    "a status from a newer controller",
    deployment({}, { status: { phase: "Dancing", novel: 1, conditions: [{ type: "A" }] } }),
  ],
  ["managed fields", deployment({}, { metadata: { uid: "1", managedFields: [{ fieldsV1: { "f:spec": {} } }] } })],
])("accepts %s unchanged", (_, object) => {
  expect(parseObject(object)).toEqual(object);
});

test.each([
  ["infrastructure.cluster.x-k8s.io/v1beta2", "AWSMachineTemplate"],
  ["bootstrap.cluster.x-k8s.io/v1beta2", "EKSConfigTemplate"],
  ["addons.cluster.x-k8s.io/v1alpha1", "HelmChartProxy"],
  ["postgresql.cnpg.io/v1", "Cluster"],
  ["cluster.k8s.io/v1alpha1", "MachineDeployment"],
  ["networking.k8s.io/v1beta1", "IPAddress"],
])("passes %s %s through", (apiVersion, kind) => {
  const object = { apiVersion, kind, metadata: { name: "a" }, spec: { anything: null } };
  expect(parseObject(object)).toBe(object);
});

test("drops nulls, but not those inside a variable's value", () => {
  const topology = { classRef: { name: "a" }, version: "v1.33.4", variables: [{ name: "a", value: { b: null } }] };
  expect(parseObject({ ...cluster(), spec: { paused: null, topology } }).spec).toStrictEqual({ topology });
});

test("gives a KubeadmConfig without a spec an empty one", () => {
  expect(parseObject({ ...olderConfig(), spec: undefined }).spec).toEqual({});
});

test("never quotes a value", () => {
  const secret = "hunter2".repeat(50);
  const object = config({
    users: [{ name: "a", passwd: secret, inactive: secret }],
    files: [{ path: "/a", encoding: secret }],
    format: secret,
    token: secret,
  });
  for (const one of [object, { ...object, spec: { ...object.spec, token: undefined } }]) {
    expect(() => parseObject(one)).toThrow(/^(?!.*hunter2)spec\./s);
  }
});

const topology = (version: string, rest = {}) => cluster({ topology: { classRef: { name: "a" }, version } }, rest);
const unchecked = {
  metadata: { annotations: { "unsafe.topology.cluster.x-k8s.io/disable-update-version-check": "" } },
};
const leftOver = budget({ maxSurge: 1 }, "OnDelete");
const template = (spec: object) =>
  build("controlplane.cluster.x-k8s.io/v1beta2", "KubeadmControlPlaneTemplate", { template: { spec } })();

test.each([
  [
    "spec.version: cannot go from v1.33.4 to v1.35.0: upgrade to v1.34 first",
    controlPlane(),
    controlPlane({ version: "v1.35.0" }),
  ],
  ["cannot change between external and local etcd", controlPlane(), controlPlane(externalEtcd)],
  [
    "spec.clusterName: cannot be changed",
    deployment(),
    deployment({ clusterName: "b", ...machines({ clusterName: "b" }) }),
  ],
  ["cannot go back from v1.33.4 to v1.33.3", topology("v1.33.4"), topology("v1.33.3")],
  ["spec.topology: cannot be removed", topology("v1.33.4"), cluster()],
  ["spec.topology: cannot be added", cluster(), topology("v1.33.4")],
  ["spec.template.spec: cannot be changed", template({}), template({ kubeadmConfigSpec: { verbosity: 1 } })],
  ["applies only when type is RollingUpdate", undefined, deployment(leftOver)],
  ["applies only when type is RollingUpdate", deployment(leftOver), deployment(budget({ maxSurge: 2 }, "OnDelete"))],
  ["at most one IPv4 block", undefined, blocks(["10.0.0.0/16", "10.1.0.0/16"])],
  ["a block under pods for each IP family", undefined, blocks(["10.0.0.0/16"], ["fd00::/108"])],
])("the webhook refuses with %s", (message, before, after) => {
  expect(validateChange(before, after).join("\n")).toContain(message);
});

test.each([
  ["the next minor version", controlPlane(), controlPlane({ version: "1.34.9" })],
  ["a downgrade that says it is unsafe", topology("v1.33.4"), topology("v1.32.0", unchecked)],
  ["an edit beside a field that breaks a newer rule", deployment(leftOver), deployment({ ...leftOver, replicas: 5 })],
  ["dual stack", undefined, blocks(["10.0.0.0/16", "fd00::/64"])],
  ["a change to a template's own rollout settings", template({}), template({ rollout: { maxAgeSeconds: 5 } })],
])("the webhook allows %s", (_, before, after) => {
  expect(validateChange(before, after)).toEqual([]);
});
