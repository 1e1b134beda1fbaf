import { expect, test } from "vitest";
import { mergePatch } from "../../src/api/json.ts";
import { topologyRefusal } from "../../src/topology/admission.ts";
import { breakagesOf, judgeBreakages } from "../../src/topology/class-edit.ts";
import { edited, small } from "./fleet.ts";

const [standard] = small;
const built = mergePatch(small.at(-1), { spec: { controlPlaneRef: {} } });
const reporting = (message) => ({ status: { conditions: [{ type: "TopologyReconciled", message }] } });

function judge(edit, cluster = built) {
  const [after] = edited(({ ClusterClass }) => edit(ClusterClass.spec), [standard]);
  return judgeBreakages(breakagesOf(standard, after), after, [cluster]);
}

const otherKind = (holder) => Object.assign(holder.templateRef, { kind: "OtherTemplate" });
const newMachines = (spec) => otherKind(spec.workers.machineDeployments[0].infrastructure);
const nothing = { problems: [], warnings: [] };

test.each([
  [(spec) => otherKind(spec.infrastructure), "spec.infrastructure: cannot change from SandboxClusterTemplate."],
  [(spec) => otherKind(spec.controlPlane), "spec.controlPlane: cannot change from KubeadmControlPlaneTemplate."],
  [(spec) => delete spec.controlPlane.machineInfrastructure, "to nothing: it is in use by Cluster shop"],
  [newMachines, "spec.workers.machineDeployments[worker].infrastructure: cannot change"],
  [
    (spec) => delete spec.workers,
    "spec.workers.machineDeployments[worker]: cannot be removed: it is in use by Cluster shop",
  ],
])("an edit that no Cluster could follow is refused: %#", (edit, problem) => {
  expect(judge(edit)).toEqual({ problems: [expect.stringContaining(problem)], warnings: [] });
});

test("a template's name and version, and a deployment's bootstrap kind, may change", () => {
  const renamed = { name: "next", apiVersion: "infrastructure.cluster.x-k8s.io/v1" };
  expect(judge((spec) => Object.assign(spec.infrastructure.templateRef, renamed))).toEqual(nothing);
  expect(judge((spec) => otherKind(spec.workers.machineDeployments[0].bootstrap))).toEqual(nothing);
});

test.each([
  ["has another class", { spec: { topology: { classRef: { name: "other" } } } }],
  ["has a namesake of the class", { spec: { topology: { classRef: { namespace: "other" } } } }],
  ["has no such workers", { spec: { topology: { workers: null } } }],
  ["is not built", { spec: { controlPlaneRef: null } }],
  ["is being deleted", { metadata: { deletionTimestamp: "2030-01-01T00:00:00Z" } }],
  ["may be mended by it", reporting("IncompatibleClass: the class would change")],
])("a Cluster that %s refuses no edit", (_, patch) => {
  expect(judge(newMachines, mergePatch(built, patch))).toEqual(nothing);
});

test("a Cluster whose extension is down still refuses it", () => {
  expect(judge(newMachines, mergePatch(built, reporting("ExtensionUnavailable: down"))).problems).toHaveLength(1);
});

test("a renamed variable gets warnings, since the Cluster cannot change first", () => {
  const renamed = { name: "size", required: true, schema: { openAPIV3Schema: { type: "string" } } };
  expect(judge((spec) => Object.assign(spec, { variables: [renamed] }))).toEqual({
    problems: [],
    warnings: [
      expect.stringContaining("spec.variables[workerSize] is removed while it is set: Cluster shop"),
      expect.stringContaining("spec.variables[size] is required while it is not set: Cluster shop"),
    ],
  });
});

test("a Cluster's variables are not refused while the class's could not be discovered", () => {
  const cluster = mergePatch(built, { spec: { topology: { variables: [{ name: "theirs", value: 1 }] } } });
  const discovered = (status) =>
    mergePatch(standard, {
      spec: { patches: [{ name: "x", external: { discoverVariablesExtension: "a.b" } }] },
      status: { conditions: [{ type: "VariablesReady", status }] },
    });
  expect(topologyRefusal(undefined, cluster, discovered("False"))).toBeUndefined();
  expect(topologyRefusal(undefined, cluster, discovered("True"))?.message).toContain("theirs is not a variable");
});
