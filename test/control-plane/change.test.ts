import { describe, expect, test } from "vitest";
import { mergePatch } from "../../src/api/json.ts";
import { coreDnsHold, coreDnsImage, kubeProxyImage } from "../../src/rollout/control-plane/addons.ts";
import { changeOf, recordedConfiguration } from "../../src/rollout/control-plane/change.ts";
import { engines } from "../../src/rollout/engine.ts";
import { preflightHold } from "../../src/rollout/preflight.ts";
import { kubeadmCluster } from "./support.ts";

const now = Date.parse("2030-01-07T12:00:00Z");
const nodeRegistration = {
  name: "{{ local_hostname }}",
  kubeletExtraArgs: [{ name: "cloud-provider", value: "external" }],
};
const clusterConfiguration = { apiServer: { extraArgs: [{ name: "profiling", value: "false" }] } };
const [, , controlPlane] = kubeadmCluster({
  kubeadmConfigSpec: {
    clusterConfiguration,
    initConfiguration: { nodeRegistration },
    joinConfiguration: { nodeRegistration },
  },
});

/** A joining machine, as upstream's controllers leave it. */
const joined = {
  machine: { metadata: { name: "a", creationTimestamp: "2030-01-01T00:00:00Z" }, spec: { version: "v1.33.4" } },
  infrastructure: {
    metadata: {
      annotations: {
        "cluster.x-k8s.io/cloned-from-name": "small",
        "cluster.x-k8s.io/cloned-from-groupkind": "TestMachineTemplate.infrastructure.cluster.x-k8s.io",
      },
    },
  },
  config: {
    kind: "KubeadmConfig",
    spec: {
      clusterConfiguration: { ...clusterConfiguration, featureGates: { ControlPlaneKubeletLocalMode: true } },
      joinConfiguration: {
        nodeRegistration,
        controlPlane: {},
        discovery: { bootstrapToken: { token: "abcdef.0123456789abcdef" } },
      },
    },
  },
};
const config = (spec) => ({ config: { spec } });
const first = config({
  clusterConfiguration: { controlPlaneEndpoint: "shop.example.com:6443" },
  initConfiguration: { nodeRegistration },
  joinConfiguration: null,
});
const recorded = (record) => ({
  machine: { metadata: { annotations: { [recordedConfiguration]: record } } },
  ...config({ clusterConfiguration: null }),
});
const v1beta1Record = recorded('{"etcd":{},"networking":{},"apiServer":{"extraArgs":{"profiling":"false"}},"dns":{}}');
const asks = (kubeadmConfigSpec) => ({ kubeadmConfigSpec });

const causeOf = ({ parts = {}, spec = {} }) =>
  changeOf(mergePatch<any>(controlPlane, { spec }), mergePatch<any>(joined, parts), engines.rollwright, now)?.cause;

describe("a control-plane machine", () => {
  test.each([
    { name: "that upstream joined" },
    { name: "that ran init", parts: first },
    {
      name: "that ran init, when only init has changed",
      parts: first,
      spec: asks({ initConfiguration: { skipPhases: ["addon"] } }),
    },
    {
      name: "that ran init, when only join has changed",
      parts: first,
      spec: asks({ joinConfiguration: { skipPhases: ["preflight"] } }),
    },
    { name: "whose configuration is in an old annotation", parts: v1beta1Record },
    { name: "whose old annotation cannot be read", parts: recorded("{") },
    {
      name: "with defaults spelt out",
      parts: config({
        format: "cloud-config",
        joinConfiguration: { nodeRegistration: { imagePullPolicy: "IfNotPresent" } },
      }),
    },
    { name: "without the default feature gate", parts: config({ clusterConfiguration: { featureGates: null } }) },
    {
      name: "when the spec gains empty fields",
      spec: asks({ files: [], ntp: {}, clusterConfiguration: { imageRepository: "" } }),
    },
    { name: "when DNS changes", spec: asks({ clusterConfiguration: { dns: { imageTag: "v1.12.1" } } }) },
    {
      name: "when the health timeout changes",
      spec: asks({ joinConfiguration: { timeouts: { controlPlaneComponentHealthCheckSeconds: 9 } } }),
    },
    { name: "when the version lacks its v", spec: { version: "1.33.4" } },
    { name: "without its clones", parts: { config: null, infrastructure: null } },
    {
      name: "that does not say what it was cloned from",
      parts: { infrastructure: { metadata: { annotations: null } } },
    },
    { name: "made after rollout.after", spec: { rollout: { after: "2029-12-31T00:00:00Z" } } },
    {
      name: "whose certificates were never long enough",
      parts: { machine: { status: { certificatesExpiryDate: "2030-01-20T00:00:00Z" } } },
      spec: { rollout: { before: { certificatesExpiryDays: 30 } } },
    },
  ])("is current $name", (scenario) => {
    expect(causeOf(scenario)).toBeUndefined();
  });

  test.each([
    { cause: "spec.kubeadmConfigSpec.files", spec: asks({ files: [{ path: "/key", content: "hunter2" }] }) },
    {
      cause: "spec.kubeadmConfigSpec.joinConfiguration.nodeRegistration.taints",
      spec: asks({ joinConfiguration: { nodeRegistration: { taints: [] } } }),
    },
    {
      cause: "spec.kubeadmConfigSpec.clusterConfiguration.apiServer.extraArgs",
      parts: v1beta1Record,
      spec: asks({ clusterConfiguration: null }),
    },
    {
      cause: "spec.kubeadmConfigSpec.clusterConfiguration.featureGates.ControlPlaneKubeletLocalMode",
      spec: asks({ clusterConfiguration: { featureGates: { ControlPlaneKubeletLocalMode: false } } }),
    },
    {
      cause: "spec.machineTemplate.spec.infrastructureRef.name: small -> large",
      spec: { machineTemplate: { spec: { infrastructureRef: { name: "large" } } } },
    },
  ])("is outdated by $cause", ({ cause, ...scenario }) => {
    expect(causeOf(scenario)).toBe(cause);
  });
});

test("add-on images keep their registry and digest unless something changes", () => {
  const pinned = "mirror.example.com:5000/k8s/kube-proxy:v1.33.4@sha256:abc";
  expect(kubeProxyImage(pinned, "v1.33.4", {})).toBe(pinned);
  expect(kubeProxyImage(pinned, "v1.34.1+vendor.1", {})).toBe(
    "mirror.example.com:5000/k8s/kube-proxy:v1.34.1_vendor.1",
  );
  const dns = "registry.k8s.io/coredns/coredns:v1.11.3";
  expect(coreDnsImage(dns, { imageRepository: "registry.k8s.io" })).toBe(dns);
  expect(coreDnsImage(dns, { imageRepository: "mirror.example.com/" })).toBe("mirror.example.com/coredns:v1.11.3");
  const reasonFor = (tag) => coreDnsHold(dns, `coredns:${tag}`, "")?.reason;
  expect(["v1.12.1", "v1.10.0", "v2.0.0"].map(reasonFor)).toEqual([
    undefined,
    "CoreDNSDowngrade",
    "CorefileNeedsMigration",
  ]);
});

test.each([
  { worker: "v1.33.9" },
  { worker: undefined },
  { worker: "v1.30.0", joinsWithKubeadm: false },
  { worker: "v1.34.0", skip: "All" },
  { worker: "v1.32.0", skip: "ControlPlaneIsStable, KubeadmVersionSkew", running: undefined },
  { running: "v1.33.4-eks-99d6cc0" },
  { worker: "v1.34.0", reason: "KubernetesVersionSkew" },
  { worker: "v1.29.0", joinsWithKubeadm: false, reason: "KubernetesVersionSkew" },
  { worker: "v1.32.0", reason: "KubeadmVersionSkew" },
  { worker: "v1.33.3", hasTopology: true, reason: "ControlPlaneVersionSkew" },
  { running: "v1.33.3", reason: "AwaitingControlPlane" },
  { running: undefined, reason: "AwaitingControlPlane" },
  { pending: "v1.34.0", reason: "AwaitingControlPlane" },
])("worker preflight of %j", ({ reason, skip, ...view }) => {
  const stable = { controlPlane: "Plane/shop", desired: "v1.33.4", running: "v1.33.4", worker: "v1.33.4" };
  const plain = { hasTopology: false, pending: undefined, joinsWithKubeadm: true };
  expect(preflightHold({ ...stable, ...plain, ...view }, skip)?.reason).toBe(reason);
});
