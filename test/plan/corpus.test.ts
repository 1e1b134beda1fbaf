import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { manifestsIn } from "../../src/input/manifests.ts";
import { sourceOf } from "../../src/input/sources.ts";
import { planChange } from "../../src/plan/change.ts";
import { engines } from "../../src/rollout/engine.ts";
import { rollwright } from "../support/cli.ts";
import { corpus, describeWith } from "../support/needs.ts";

describeWith(["corpus"], "providers' unedited manifests", () => {
  const planOf = (file, edit = (text) => text, engine = engines.rollwright) => {
    const text = readFileSync(corpus("manifests", file), "utf8");
    const [from, to] = [text, edit(text)].map((one) => manifestsIn([sourceOf(file, Buffer.from(one))]).objects);
    return planChange({ from: from!, to: to!, engine, now: Date.parse("2030-01-07T12:00:00Z") });
  };
  const workers = ({ pools }) => pools.find(({ kind }) => kind === "MachineDeployment");
  const files = ["openstack.yaml", "aws-v1beta1.yaml", "aws-eks-v1beta1.yaml"];

  test.each([...files, "azure-machinepool-v1beta1.yaml"])(
    "%s is unchanged against itself and its converted form",
    async (file) => {
      const { stdout: converted } = await rollwright(["convert", corpus("manifests", file)]);
      for (const result of [await planOf(file), await planOf(file, () => converted)]) {
        expect(result).toMatchObject({ outcome: "unchanged", timeline: [] });
      }
    },
  );

  test.each(files)("a label edit of %s replaces nothing", async (file) => {
    const labelled = (text) => {
      const edited = text.replace(/(matchLabels:.*\n {2}template:\n)/, "$1    metadata:\n      labels: { team: a }\n");
      expect(edited).not.toBe(text);
      return edited;
    };
    expect(await planOf(file, labelled)).toMatchObject({ outcome: "unchanged", timeline: [] });
  });

  for (const engine of [engines.rollwright, engines["cluster-api"]]) {
    test.each(files)(`a version bump of %s replaces the 6 workers under ${engine.name}`, async (file) => {
      const result = await planOf(file, (text) => text.replaceAll("v1.33.4", "v1.34.1"), engine);
      expect(result.outcome).toBe("completes");
      expect(workers(result)).toMatchObject({ created: 6, deleted: 6, peakMachines: 7, minAvailable: 6 });
    });
  }

  test("a changed MachinePool is unknown, never left out", async () => {
    const result = await planOf("azure-machinepool-v1beta1.yaml", (text) => text.replaceAll("v1.33.4", "v1.34.1"));
    expect(result).toMatchObject({
      outcome: "unknown",
      pools: [{ kind: "KubeadmControlPlane", created: 3 }, { kind: "MachinePool" }],
    });
  });
});
