import { readFileSync } from "node:fs";
import { loadAll } from "js-yaml";
import { expect, test } from "vitest";
import { crds } from "../../src/api/crds.ts";
import { rollwright } from "../support/cli.ts";
import { corpus, describeWith } from "../support/needs.ts";

/** A line for each field: its path, its type and how it merges. */
function fieldsOf(schema, path = ""): string[] {
  const merging = schema["x-kubernetes-list-map-keys"] ?? "";
  const children = { ...schema.properties, "[]": schema.items, "{}": schema.additionalProperties };
  return [
    `${path} ${schema.type ?? "any"} ${merging}`,
    ...Object.entries(children).flatMap(([name, child]) => (child ? fieldsOf(child, `${path}.${name}`) : [])),
  ];
}

describeWith(["corpus"], "against upstream's definitions", () => {
  const ours: any[] = crds({ conversion: { url: "https://127.0.0.1/convert" } });

  test.each(ours.map((crd) => [crd.spec.names.kind, crd.spec]))("%s", (_, spec) => {
    const theirs = JSON.parse(
      readFileSync(corpus("upstream-crds", `${spec.group}_${spec.names.plural}.json`), "utf8"),
    ).spec;
    const names = (versions) => versions.map(({ name }) => name);
    expect([spec.names, spec.scope, names(spec.versions)]).toEqual([
      theirs.names,
      theirs.scope,
      names(theirs.versions),
    ]);

    const [[older, current], [theirOlder, theirCurrent]] = [spec, theirs].map(({ versions }) => versions.slice(-2));
    const fields = (version) => fieldsOf(version.schema.openAPIV3Schema).sort();
    const additions = /\.rollout\.(inPlace|soakSeconds|drain|windows|maxAgeSeconds)|^\.spec\.controlPlane\.rollout /;
    expect(fields(current).filter((field) => !additions.test(field))).toEqual(fields(theirCurrent));
    expect(fields(older)).toEqual(fields(theirOlder));
    expect(current.subresources).toEqual(theirCurrent.subresources);
    const columns = (version) => version.additionalPrinterColumns.map(({ name, jsonPath }) => `${name} ${jsonPath}`);
    expect(columns(current)).toEqual(expect.arrayContaining(columns(theirCurrent)));
  });
});

test("without a webhook, the command prints definitions that serve only v1beta2", async () => {
  const printed: any[] = loadAll((await rollwright(["crds"])).stdout);
  expect(printed).toEqual(crds());
  expect(new Set(printed.flatMap(({ spec }) => spec.versions.map(({ name }) => name)))).toEqual(new Set(["v1beta2"]));
});
