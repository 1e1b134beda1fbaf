import { mkdirSync, mkdtempSync, rmSync, symlinkSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { idOf } from "../../src/api/object.ts";
import { limits } from "../../src/input/limits.ts";
import { readWorkloads } from "../../src/input/workloads.ts";

function folderWith(files: Record<string, string>) {
  const folder = mkdtempSync(join(tmpdir(), "input-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  return folder;
}

const read = (files, namespace?) => readWorkloads([folderWith(files)], namespace);
const pod = (name: string, spec = "{}") => `apiVersion: v1\nkind: Pod\nmetadata: {name: ${name}}\nspec: ${spec}\n`;

test("a folder gives the objects of all its subfolders, and passes over other files", async () => {
  const folder = folderWith({
    "a.yaml": pod("a"),
    "deep/er/b.YML": pod("b"),
    "node.json": '{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n1"}}',
    "kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nresources: [a.yaml, deep]",
    "Chart.yaml": "apiVersion: v2\nname: chart",
    "values.yaml": "kind: DaemonSet\nreplicas: 3",
    "rules.yaml": "kind: InPlaceRules\nrules: []",
    "broken.json": "{ // not ours",
    "README.md": "# kind: Pod",
    ".git/c.yaml": pod("c"),
  });
  symlinkSync(folder, join(folder, "deep/loop"));
  expect((await readWorkloads([folder], "shop")).map(idOf)).toEqual(["Pod/shop/a", "Pod/shop/b", "Node/n1"]);
});

test.each(["patches: [{path: patch.yaml}]", "resources: [../base]", "namespace: other"])(
  "a kustomization with %s must be built first",
  async (setting) => {
    const files = { "a.yaml": pod("a"), "patch.yaml": pod("a", "{nodeName: x}"), "kustomization.yaml": setting };
    await expect(read(files)).rejects.toThrow("kubectl kustomize");
  },
);

test("a kustomization that leaves out a part of the fleet is an error", async () => {
  const template = pod("b").replace("v1", "infrastructure.cluster.x-k8s.io/v1").replace("Pod", "CloudMachineTemplate");
  const files = { "a.yaml": pod("a"), "new/b.yaml": template, "kustomization.yaml": "resources: [a.yaml]" };
  await expect(read(files)).rejects.toThrow(/does not list .*b\.yaml/);
  expect(await read({ ...files, "new/kustomization.yaml": "resources: [b.yaml]" })).toHaveLength(2);
});

test("an object may be repeated, but not contradicted", async () => {
  expect(await read({ "a.yaml": pod("a"), "b.yaml": pod("a") })).toHaveLength(1);
  await expect(read({ "a.yaml": pod("a"), "b.yaml": `\n${pod("a", "{nodeName: x}")}` })).rejects.toThrow(
    /Pod\/default\/a is a duplicate: .*a\.yaml:1 and .*b\.yaml:2, which differ in spec\.nodeName/,
  );
});

const budget = (spec: string) => `apiVersion: policy/v1\nkind: PodDisruptionBudget\nmetadata: {name: b}\nspec: ${spec}`;

test.each([
  [pod("a").replace("apiVersion", "apiversion"), "a.yaml:1: Pod/a: apiVersion is missing"],
  [pod("a").replace("name:", "nmae:"), "metadata.name is missing"],
  [pod("a, labels: {version: 1.10}"), "Pod/default/a: metadata.labels.version must be a string"],
  [pod("a", "{containers: [{resources: {requests: {cpu: lots}}}]}"), "containers[0].resources.requests.cpu must be"],
  [budget("{minAvaliable: 1}"), "spec.minAvaliable is not a known field"],
  [budget("{minAvailable: 0, maxUnavailable: 1}"), "spec cannot have both"],
  [budget("{selector: {matchExpressions: [{key: a, operator: In}]}}"), "values must not be empty"],
  [budget("{}").replace("Disruption", "Disrupton"), "did you mean PodDisruptionBudget in policy/v1?"],
  [budget("{}").replace("policy/", ""), "did you mean PodDisruptionBudget in policy/v1?"],
  [budget("{}").replace("spec", "specs"), "specs is not a known field"],
  [pod("a", "{nodeSelecter: {a: b}}"), "did you mean nodeSelector?"],
  [pod("a", "{affinity: {podAntiAfinity: {}}}"), "did you mean podAntiAffinity?"],
  [
    pod("a", "{affinity: {nodeAffinity: {requiredDuringSchedulingIgnoreDuringExecution: {}}}}"),
    "did you mean required",
  ],
  [pod("a", "{containers: [{resource: {}}]}"), "did you mean resources?"],
  [pod("a", "{containers: [{resources: {request: {}}}]}"), "did you mean requests?"],
  [pod("a, lables: {a: b}"), "did you mean labels?"],
  [pod("a") + budget("{}"), "a.yaml:1: this document holds two objects"],
  [pod("a, ownerReferences: [{kind: Job, name: j}]"), "metadata.ownerReferences[0].apiVersion is missing"],
  [pod("a, namespace: SHOP"), "metadata.namespace must be lower-case"],
  [pod("a").replace("Pod", "Ｐｏｄ"), "kind must be ASCII"],
  [budget("{selector: {matchLabels: {app: web.}}}"), "matchLabels.app is not a valid label value"],
  [budget("{selector: {app: web}}"), "spec.selector.app is not a known field"],
  [budget(`\n  minAvailable: \${LEAST}`), `\${LEAST} has not been substituted`],
  [`${pod("a")}  broken: [`, "a.yaml:5: not valid YAML"],
  ["# nothing", "no Kubernetes objects"],
])("names what is wrong with %j", (text, message) => expect(read({ "a.yaml": text })).rejects.toThrow(message));

test("null is absent, and a container's environment is not kept", async () => {
  const [{ spec }] = await read({ "a.yaml": pod("a", "{affinity: null, containers: [{name: c, env: [{value: s}]}]}") });
  expect(spec).toEqual({ containers: [{ name: "c" }] });
});

test("a missing path and an oversized file are refused", async () => {
  const folder = folderWith({ "big.json": "" });
  await expect(readWorkloads([join(folder, "gone")])).rejects.toThrow(/cannot read .*gone: no such file/);
  truncateSync(join(folder, "big.json"), limits.inputBytes + 1);
  await expect(readWorkloads([folder])).rejects.toThrow("the input is over 4,000 MB");
});
