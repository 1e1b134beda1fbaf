import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { kinds } from "../../src/api/kinds.ts";
import { manifestsIn } from "../../src/input/manifests.ts";
import { sourceOf } from "../../src/input/sources.ts";
import { overlay } from "../../src/plan/overlay/index.ts";
import { plan } from "../../src/plan/plan.ts";
import { engines } from "../../src/rollout/engine.ts";
import { deployment, machineTemplate, templateRef, version, versionRule } from "../support/fleet.ts";
import { corpus, describeWith } from "../support/needs.ts";
import { start } from "../support/scenario.ts";
import { healthCheck, kubeadmCluster, PlaneScenario } from "./support.ts";

const planOf = (from, to, options = {}) =>
  plan({ from, to: overlay(from, to).objects, engine: engines.rollwright, now: start + 86_400_000, ...options });
const codesOf = ({ findings }) =>
  findings.filter(({ code }) => code !== "NoWorkloads").map(({ severity, code }) => `${severity} ${code}`);
const fleet = (plane, workers) => [...kubeadmCluster({ version: plane }), deployment("web", version(workers))];

describeWith(["corpus"], "providers' manifests", () => {
  test.each([
    ["openstack.yaml", "rollwright"],
    ["aws-v1beta1.yaml", "rollwright"],
    ["aws-v1beta1.yaml", "cluster-api"],
  ])("a version bump of %s under %s replaces the control plane, then the workers", async (file, engine) => {
    const text = readFileSync(corpus("manifests", file), "utf8");
    const read = (yaml) => manifestsIn([sourceOf(file, Buffer.from(yaml))]).objects;
    const { outcome, pools } = await planOf(read(text), read(text.replaceAll("v1.33.4", "v1.34.1")), {
      engine: engines[engine],
    });
    expect(outcome).toBe("completes");
    expect(pools).toMatchObject([
      { kind: "KubeadmControlPlane", created: 3, deleted: 3, peakMachines: 4, minAvailable: 3 },
      { kind: "MachineDeployment", created: 6, deleted: 6 },
    ]);
    expect(pools[0]!.causes).toEqual([{ path: "spec.version", from: "v1.33.4", to: "v1.34.1" }]);
    expect(pools[1]!.startSeconds).toBeGreaterThanOrEqual(pools[0]!.durationSeconds);
  });
});

describe("a plan", () => {
  test.each([
    { plane: "v1.35.0", workers: "v1.33.4", codes: ["blocker MinorVersionSkipped"] },
    { plane: "v1.32.0", workers: "v1.33.4", codes: ["blocker VersionDowngrade"] },
    { plane: "v1.33.4", workers: "v1.34.1", codes: ["blocker KubernetesVersionSkew"] },
    { plane: "v1.33.4", workers: "v1.32.0", codes: ["blocker KubeadmVersionSkew"] },
    { plane: "v1.33.4", workers: "v1.33.9", codes: [] },
    { plane: "v1.34.1", workers: "v1.33.4", codes: ["warning WorkersLeftBehind"] },
    { plane: "v1.34.1", workers: "v1.34.1", was: "v1.30.0", codes: ["blocker KubernetesVersionSkew"] },
  ])(
    "to a control plane at $plane and workers at $workers says $codes",
    async ({ plane, workers, was = "v1.33.4", codes }) => {
      expect(codesOf(await planOf(fleet("v1.33.4", was), fleet(plane, workers)))).toEqual(codes);
    },
  );

  test("warns that a harmless update has no spare", async () => {
    const result = await planOf(kubeadmCluster(), kubeadmCluster({ version: "v1.33.5" }), {
      rules: versionRule(false),
    });
    expect(result.pools).toMatchObject([{ outcome: "completes", created: 0, updatedInPlace: 3, minAvailable: 3 }]);
    expect(codesOf(result)).toEqual(["warning ControlPlaneUpdateWithoutSpare"]);
  });

  test("warns when CoreDNS would keep its image", async () => {
    const dns = (imageTag) => kubeadmCluster({ kubeadmConfigSpec: { clusterConfiguration: { dns: { imageTag } } } });
    expect(codesOf(await planOf(dns("v1.10.0"), dns("v1.10.1")))).toEqual([]);
    expect(codesOf(await planOf(dns("v1.10.1"), dns("v1.10.0")))).toEqual(["warning CoreDNSDowngrade"]);
  });

  test("names what changed in a template or config, and shows no secret", async () => {
    const change = {
      machineTemplate: { spec: { infrastructureRef: templateRef("large") } },
      kubeadmConfigSpec: { files: [{ path: "/key", content: "hunter2" }] },
    };
    const result = await planOf(kubeadmCluster(), [
      ...kubeadmCluster(change),
      machineTemplate("large", { size: "large" }),
    ]);
    expect(result.pools[0]!.causes).toEqual([
      { path: "spec.machineTemplate.spec.infrastructureRef.name", from: "small", to: "large" },
      { path: "spec.kubeadmConfigSpec.files", from: null, to: "(hidden)" },
      { path: "infrastructureMachine.spec.size", from: "small", to: "large" },
    ]);
    expect(JSON.stringify(result)).not.toContain("hunter2");
  });

  test.each([
    { check: {}, pool: {}, codes: ["warning HealthCheckWithoutBrake"] },
    { check: { remediation: { triggerIf: { unhealthyLessThanOrEqualTo: "40%" } } }, pool: {}, codes: [] },
    { check: {}, pool: { remediation: { maxInFlight: 1 } }, codes: [] },
  ])("R20: of a health check $check on a pool $pool says $codes", async ({ check, pool, codes }) => {
    const objects = [...kubeadmCluster(), deployment("web", pool), healthCheck(check)];
    const result = await planOf(objects, objects);
    expect([result.outcome, codesOf(result)]).toEqual(["unchanged", codes]);
  });

  test("takes exported control-plane machines as they are, healthy or not", async () => {
    const s = await PlaneScenario.of(kubeadmCluster());
    const exported = () => s.api.kinds().flatMap((kind) => (kind.kind === "Secret" ? [] : s.api.all(kind)));
    const upgraded = kubeadmCluster({ version: "v1.34.1" });
    expect(await planOf(exported(), [])).toMatchObject({
      outcome: "unchanged",
      pools: [{ minAvailable: 3 }],
      timeline: [],
    });
    expect((await planOf(exported(), upgraded)).pools).toMatchObject([
      { outcome: "completes", deleted: 3, minAvailable: 3 },
    ]);

    const sick = s.api.all(kinds.Machine)[1]!.metadata.name;
    s.etcd.stopped.add(sick);
    await s.advance(3_600_000);
    const { outcome, pools, findings } = await planOf(exported(), upgraded);
    expect([outcome, pools[0]!.deleted, findings[0]!.message]).toEqual(["blocked", 0, expect.stringContaining(sick)]);
  });
});
