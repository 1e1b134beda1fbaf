import { spawnSync } from "node:child_process";
import { load, loadAll } from "js-yaml";
import { expect, test } from "vitest";
import manifest from "../package.json" with { type: "json" };
import { crds } from "../src/api/crds.ts";
import { describeWith, program } from "./support/needs.ts";

function helm(args: string[], input = "") {
  const { status, stdout, stderr } = spawnSync(program("helm")!, args, { input, encoding: "utf8" });
  if (status !== 0) throw new Error(stderr + stdout);
  return stdout;
}

const render = (values: string, ...flags: string[]): any[] =>
  loadAll(helm(["template", "rollwright", "charts/rollwright", "-f", "-", ...flags], values));

function budget(values: string, ...flags: string[]) {
  const spec = render(values, ...flags).find(({ kind }) => kind === "PodDisruptionBudget")?.spec;
  return spec && { minAvailable: spec.minAvailable, maxUnavailable: spec.maxUnavailable };
}

describeWith(["helm"], "the chart", () => {
  test.each([
    ["{}", { maxUnavailable: 1 }],
    ["{maxUnavailable: 0}", { maxUnavailable: 0 }],
    ["{minAvailable: 0}", { minAvailable: 0 }],
    ["{minAvailable: 2}", { minAvailable: 2 }],
    ['{minAvailable: "2"}', { minAvailable: 2 }],
    ["{minAvailable: 100%}", { minAvailable: "100%" }],
    ["{maxUnavailable: 0%}", { maxUnavailable: "0%" }],
    ["{minAvailable: null, maxUnavailable: 0}", { maxUnavailable: 0 }],
    ['{minAvailable: "", maxUnavailable: 25%}', { maxUnavailable: "25%" }],
    ['{minAvailable: null, maxUnavailable: ""}', { maxUnavailable: 1 }],
    ["{enabled: false, minAvailable: 1}", undefined],
  ])("turns pdb: %s into %j", (values, expected) => expect(budget(`pdb: ${values}`)).toEqual(expected));

  test("keeps a 0 from --set", () => expect(budget("", "--set", "pdb.minAvailable=0")).toEqual({ minAvailable: 0 }));

  test.each([
    ["{minAvailable: 0, maxUnavailable: 0}", "set only one"],
    ["{minAvailable: -1}", "minAvailable"],
    ["{maxUnavailable: 150%}", "maxUnavailable"],
    ["{maxUnavaliable: 1}", "maxUnavaliable"],
  ])("refuses pdb: %s", (values, problem) => expect(() => budget(`pdb: ${values}`)).toThrow(problem));

  test("may change our own CRDs, and no others", () => {
    const rules = render("").flatMap((object) => object.rules ?? []);
    const changing = rules.filter(
      (rule) => rule.resources?.includes("customresourcedefinitions") && rule.verbs.includes("patch"),
    );
    expect(changing.map((rule) => rule.resourceNames.sort())).toEqual([
      crds()
        .map((crd) => crd.metadata.name)
        .sort(),
    ]);
  });

  test("with watchNamespace reaches no Secret cluster-wide", () => {
    const objects = render("watchNamespace: team-a");
    const everywhere = objects.filter(({ kind }) => kind === "ClusterRoleBinding").map(({ roleRef }) => roleRef.name);
    const granted = objects.filter(
      ({ kind, metadata }) => kind === "ClusterRole" && everywhere.includes(metadata.name),
    );
    expect(granted).toHaveLength(1);
    expect(granted[0].rules.flatMap((rule) => rule.resources)).not.toContain("secrets");
  });

  test("passes Helm's lint, and has the package's version", () => {
    expect(helm(["lint", "--strict", "charts/rollwright"])).toContain("0 chart(s) failed");
    expect(load(helm(["show", "chart", "charts/rollwright"]))).toMatchObject({ appVersion: manifest.version });
  });
});
