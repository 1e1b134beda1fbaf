import { readdirSync, readFileSync } from "node:fs";
import { dump } from "js-yaml";
import { expect, test } from "vitest";
import { parseObject } from "../../src/api/parse.ts";
import { kindNames } from "../../src/api/versions.ts";
import { manifestsIn } from "../../src/input/manifests.ts";
import { sourceOf } from "../../src/input/sources.ts";
import { parseYaml } from "../../src/input/yaml.ts";
import { rollwright } from "../support/cli.ts";
import { corpus, describeWith } from "../support/needs.ts";
import { convert, deployment, olderDeployment, olderManifests } from "./samples.ts";

const fixture = (name: string) => readFileSync(new URL(`fixtures/${name}`, import.meta.url), "utf8");
const objectsIn = (text: string) => manifestsIn([sourceOf("in.yaml", Buffer.from(text))]).objects;
const [before, after] = [fixture("v1beta1.yaml"), fixture("v1beta2.yaml")];

test("keeps comments, order and other documents, and names what it drops", async () => {
  const { code, stdout, stderr } = await rollwright(["convert", "-"], { stdin: before });
  expect([code, stdout]).toEqual([0, after]);
  expect(stderr.match(/(?<=MachineDeployment\/default\/web: dropped )[\w.]+/g)).toEqual([
    "spec.template.spec.infrastructureRef.namespace",
    "spec.revisionHistoryLimit",
  ]);
});

test("prints nothing when any object is wrong", async () => {
  const { code, stdout, stderr } = await rollwright(["convert", "-"], {
    stdin: `${before}---\n${dump(olderDeployment({ replica: 1 }))}`,
  });
  expect([code, stdout]).toEqual([1, ""]);
  expect(stderr).toMatch(/standard input:\d+: MachineDeployment\/default\/web: spec.replica: unknown field/);
});

test("leaves v1beta2 as it is", () => expect(convert(after)).toEqual({ text: after, notes: [] }));

test("copies other documents byte for byte, and keeps a file's way of indenting lists", () => {
  const other = "kind:   ConfigMap\napiVersion: v1\nmetadata: {name: x,   labels: {}}\n---\n";
  const config = (version) =>
    `apiVersion: bootstrap.cluster.x-k8s.io/${version}\nkind: KubeadmConfig\nmetadata: {name: a}\nspec:\n  verbosity: 010\n  files:\n  - path: /a\n`;
  expect(convert(other + config("v1beta1")).text).toBe(other + config("v1beta2"));
});

test("keeps Windows line ends", () => {
  expect(convert(before.replaceAll("\n", "\r\n")).text).toBe(after.replaceAll("\n", "\r\n"));
});

test("converts a template without its variables' values", () => {
  const [replicas, name] = ["COUNT", "NAME"].map((variable) => `\${${variable}}`);
  const { text } = convert(dump(olderDeployment({ replicas }, { metadata: { name } })));
  expect(parseYaml(text)).toMatchObject({
    apiVersion: deployment().apiVersion,
    metadata: { name },
    spec: { replicas },
  });
});

test("says when a duration loses its fraction", () => {
  const { notes } = convert(dump(olderDeployment({ template: { spec: { nodeDrainTimeout: "500ms" } } })));
  expect(notes).toEqual([
    expect.stringContaining("spec.template.spec.nodeDrainTimeout: v1beta2 keeps only its whole seconds"),
  ]);
});

test.each([
  ["YAML", dump, parseYaml],
  ["JSON", JSON.stringify, JSON.parse],
])("converts the items of a List in %s", (_, print, read) => {
  const list = (item) => ({ apiVersion: "v1", kind: "List", items: [item] });
  expect(read(convert(print(list(olderDeployment()))).text)).toEqual(list(parseObject(olderDeployment())));
});

test("joins files into one stream", () => {
  const json = JSON.stringify(olderDeployment({}, { metadata: { name: "json" } }));
  expect(objectsIn(convert(before.trimEnd(), json).text).map(({ metadata }) => metadata.name)).toEqual([
    "web",
    "x",
    "web",
    "json",
  ]);
});

test.each(kindNames)("a %s means the same afterwards, and keeps a comment on every line", (kind) => {
  const manifests = olderManifests(kind, 12);
  expect(manifests.length).toBeGreaterThan(0);
  for (const manifest of manifests) {
    let lines = 0;
    const commented = manifest.replace(
      /^( *).+$/gm,
      (line, indent) => `${indent}# above ${++lines}.\n${line} # beside ${lines}.`,
    );
    const { text } = convert(commented);
    expect(objectsIn(text)).toEqual(objectsIn(manifest));
    expect(text.match(/(above|beside) \d+\./g)?.sort()).toEqual(commented.match(/(above|beside) \d+\./g)?.sort());
  }
});

describeWith(["corpus"], "providers' manifests", () => {
  test("mean the same afterwards", () => {
    for (const name of readdirSync(corpus("manifests"))) {
      const manifest = readFileSync(corpus("manifests", name), "utf8");
      const { text } = convert(manifest);
      expect(objectsIn(text)).toEqual(objectsIn(manifest));
      expect(text).not.toMatch(/^apiVersion: cluster.x-k8s.io\/v1beta1/m);
    }
  });
});

test("converts a bare list of objects, as `jq .items` prints", () => {
  expect(JSON.parse(convert(JSON.stringify([olderDeployment({})])).text)).toMatchObject([
    { apiVersion: "cluster.x-k8s.io/v1beta2" },
  ]);
});

test("does not drop one of two objects that lack a marker between them", () => {
  expect(() => convert(dump(olderDeployment()).repeat(2))).toThrow("holds two objects");
});
