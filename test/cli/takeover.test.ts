import { describe, expect, test } from "vitest";
import { mergePatch } from "../../src/api/json.ts";
import { annotations, labels } from "../../src/api/keys.ts";
import { kinds } from "../../src/api/kinds.ts";
import { controllerReferenceTo } from "../../src/api/object.ts";
import { featureObstacles } from "../../src/cli/takeover/features.ts";
import { Fleet } from "../../src/cli/takeover/fleet.ts";
import { machinesMidway } from "../../src/cli/takeover/midway.ts";
import { readinessOf } from "../../src/cli/takeover/ready.ts";
import { recordOf } from "../../src/cli/takeover/record.ts";
import { upstreamGate } from "../../src/cli/takeover/standby.ts";
import { systemClock } from "../../src/kube/clock.ts";
import { MemoryApi } from "../../src/kube/memory.ts";
import { dataUrl, toBase64 } from "../../src/kubeadm/encoding.ts";
import { upstreamLikeDefinitions } from "../support/upstream-like.ts";

const definitions = upstreamLikeDefinitions();
const now = Date.parse("2030-01-01T00:00:00Z");

const object = (kind: string, name: string, spec: object, more = {}): any =>
  mergePatch({ apiVersion: kinds[kind].apiVersion, kind, metadata: { name, namespace: "a", uid: name }, spec }, more);

const machineSpec = {
  clusterName: "c",
  version: "1.33.0",
  bootstrap: { configRef: { apiGroup: kinds.KubeadmConfig.group, kind: "KubeadmConfig", name: "m" } },
  infrastructureRef: { apiGroup: "example.com", kind: "Server", name: "m" },
};
const poolSpec = { clusterName: "c", template: { spec: machineSpec } };
const pool = (more = {}) => object("MachineDeployment", "web", poolSpec, more);
const ownedBy = (owner) => ({ ownerReferences: [controllerReferenceTo(owner)] });
const set = object("MachineSet", "web-1", { ...poolSpec, replicas: 7 }, { metadata: ownedBy(pool()) });
const machine = (name: string, metadata = {}) =>
  object("Machine", name, machineSpec, { metadata: { ...ownedBy(set), ...metadata } });

function handedBack(...objects: any[]) {
  const { obstacles, edits } = readinessOf(new Fleet(objects), definitions, now);
  const after = objects.map((one) =>
    edits.filter((edit) => edit.object === one).reduce((result, { patch }) => mergePatch(result, patch), one),
  );
  return { obstacles, after };
}

describe("handing back", () => {
  test("stores what upstream's webhooks would have, and a second time changes nothing", () => {
    const [after] = handedBack(pool()).after;
    const selected = { [labels.clusterName]: "c", [labels.deploymentName]: "web" };
    expect(after.spec).toMatchObject({
      replicas: 1,
      selector: { matchLabels: selected },
      rollout: { strategy: { type: "RollingUpdate", rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } } },
      template: { metadata: { labels: selected }, spec: { version: "v1.33.0" } },
    });
    expect(readinessOf(new Fleet([after]), definitions, now)).toEqual({ obstacles: [], edits: [] });
  });

  test("drops the empty lists that upstream refuses", () => {
    const config = object("KubeadmConfig", "m", { files: [], joinConfiguration: { controlPlane: {} } });
    expect(handedBack(config).after[0].spec).toEqual({ joinConfiguration: { controlPlane: {} } });
  });

  test("orders a pool's set to have the machines that it has, and leaves one that stands alone", () => {
    const moved = { annotations: { "in-place-updates.internal.cluster.x-k8s.io/pending-acknowledge-move": "" } };
    const alone = object("MachineSet", "alone", { ...poolSpec, replicas: 7 });
    const { after } = handedBack(
      set,
      alone,
      machine("a", moved),
      machine("b"),
      machine("c", { deletionTimestamp: "x" }),
    );
    expect([after[0].spec.replicas, after[0].status.replicas, after[1].spec.replicas]).toEqual([2, 3, 7]);
    expect(after[2].metadata.annotations).toEqual({});
  });

  const after = "2029-01-01T00:00:05Z";
  const early = { creationTimestamp: "2029-01-01T00:00:00Z", annotations: { [annotations.rolledAfter]: after } };
  test.each([
    ["sets spec.rollout.soakSeconds", [pool({ spec: { rollout: { soakSeconds: 0 } } })]],
    ["is withdrawn", [machine("a", { annotations: { [annotations.withdrawal]: "{}" } })]],
    ["is quarantined", [machine("a", { labels: { [labels.quarantined]: "true" } })]],
    ["has stopped its rollout", [machine("a", { annotations: { [annotations.drainTimedOut]: after } })]],
    ["restarted a second time", [pool({ spec: { rollout: { after } } }), mergePatch(set, { metadata: early })]],
  ])("is refused for an object that %s", (words, objects) => {
    expect(handedBack(...objects).obstacles).toEqual([expect.stringContaining(words)]);
  });

  test("is refused for a class that patches the middle of a list", () => {
    const jsonPatches = [
      ["add", "/a/0"],
      ["add", "/a/-"],
      ["add", "/a/1"],
      ["replace", "/a/0/b"],
    ].map(([op, path]) => ({ op, path }));
    const { obstacles } = handedBack(object("ClusterClass", "c", { patches: [{ definitions: [{ jsonPatches }] }] }));
    expect(obstacles.flatMap((text) => /patches (\S+), and/.exec(text)?.[1] ?? [])).toEqual(["/a/1", "/a/0/b"]);
  });

  test("is refused while upstream has a feature turned off that the fleet uses", () => {
    const containers = [{ args: ["--feature-gates=ClusterTopology=false,InPlaceUpdates=false"] }];
    const deployment: any = { metadata: { name: "capi" }, spec: { template: { spec: { containers } } } };
    const fleet = new Fleet([machine("a", { annotations: { [annotations.updateInProgress]: "" } })]);
    expect(featureObstacles(fleet, deployment)).toEqual([
      "Machine/a/a needs the feature gate InPlaceUpdates on Deployment capi",
    ]);
  });
});

describe("a machine that is halfway", () => {
  const server = { apiVersion: "example.com/v1", kind: "Server", metadata: { namespace: "a", name: "m" } };
  async function survey(one, ...others: any[]) {
    const api = new MemoryApi(systemClock);
    for (const other of others) await api.create(other);
    return machinesMidway(api, new Fleet([one]));
  }

  test("holds the handback until it has its parts", async () => {
    expect((await survey(machine("m"), server)).obstacles).toEqual([
      "Machine/a/m does not have its KubeadmConfig yet: try again in a moment",
    ]);
  });

  const token = "abcdef.0123456789abcdef";
  test.each([`token: ${token}`, JSON.stringify({ source: dataUrl(`token: ${token}`) })])(
    "gets its token in its config while it boots from %s",
    async (text) => {
      const metadata = { namespace: "a", name: "m", annotations: { "rollwright.io/bootstrap-token-id": "abcdef" } };
      const secret = { apiVersion: "v1", kind: "Secret", metadata, data: { value: toBase64(text) } };
      const { edits } = await survey(machine("m"), server, object("KubeadmConfig", "m", {}), secret);
      expect(edits.map(({ patch }) => patch)).toEqual([
        { spec: { joinConfiguration: { discovery: { bootstrapToken: { token } } } } },
      ]);
    },
  );

  test("gets back the marks that upstream waits for while it is updated", async () => {
    const marks = { [annotations.updateInProgress]: "" };
    const updating = machine("m", { annotations: { ...marks, [annotations.pendingHooks]: "UpdateMachine" } });
    const config = object("KubeadmConfig", "m", {}, { metadata: { annotations: marks } });
    const { edits } = await survey(updating, server, config);
    expect(edits).toMatchObject([{ object: { kind: "Server" }, patch: { metadata: { annotations: marks } } }]);
  });
});

test("a takeover that is rerun keeps what the first attempt saved", () => {
  const named = (name: string, spec: object): any => ({ kind: "Any", metadata: { name }, spec });
  const first = {
    definitions: [named("machines", { conversion: "theirs" })],
    webhooks: [named("other", {}), named(upstreamGate, {})],
    deployments: [named("core", { replicas: 2 })],
  };
  const halfway = {
    definitions: [named("machines", { conversion: "ours" })],
    webhooks: [],
    deployments: [named("core", { replicas: 0 })],
  };
  expect(recordOf(halfway, recordOf(first, undefined))).toEqual(first);
});

test("a takeover saves a Deployment's size, and not the credentials in its environment", () => {
  const template = { spec: { containers: [{ env: [{ name: "HTTPS_PROXY", value: "http://ops:hunter2@proxy" }] }] } };
  const annotations = { "kubectl.kubernetes.io/last-applied-configuration": JSON.stringify(template) };
  const core: any = { kind: "Deployment", metadata: { name: "core", annotations }, spec: { replicas: 2, template } };
  expect(recordOf({ definitions: [], webhooks: [], deployments: [core] }, undefined).deployments).toEqual([
    { kind: "Deployment", metadata: { name: "core" }, spec: { replicas: 2 } },
  ]);
});
