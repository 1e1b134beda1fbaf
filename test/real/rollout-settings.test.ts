import { expect, onTestFinished, test } from "vitest";
import { mergePatchBetween } from "../../src/api/json.ts";
import { kinds } from "../../src/api/kinds.ts";
import { firstRollout, laterRollouts, noBudget } from "../aks/rollout-settings.ts";
import { startPool } from "../support/live-pool.ts";
import { controlPlanePrograms, describeWith } from "../support/needs.ts";
import { startSandbox } from "../support/sandbox.ts";

describeWith(controlPlanePrograms, "R12 on real Kubernetes", () => {
  test("editing or removing a pool's rollout settings changes no machine", async () => {
    const sandbox = await startSandbox();
    onTestFinished(() => sandbox.close());
    const pool = await startPool(sandbox, "settings", {
      MachineDeployment: { spec: { replicas: 3, rollout: firstRollout } },
    });
    onTestFinished(() => pool.close());
    const stored = async () => (await sandbox.api.get(kinds.MachineDeployment, "settings", "workers"))!;
    const uids = () => pool.machines().map(({ metadata }) => metadata.uid);
    const original = uids();

    let earlier: any = { ...firstRollout, strategy: { rollingUpdate: { maxUnavailable: 0 } } };
    for (const rollout of laterRollouts) {
      const edits = { MachineDeployment: { spec: mergePatchBetween({ rollout: earlier }, { rollout }) } };
      earlier = rollout;
      await pool.change(edits);
      await pool.settled();
      expect(pool.seen()).toMatchObject({ created: 0, deleted: 0, updatedInPlace: 0, minAvailable: 3 });
      const { metadata, spec } = await stored();
      expect(spec.rollout).toEqual(rollout);
      await pool.change(edits);
      expect((await stored()).metadata.generation).toBe(metadata.generation);
    }
    expect(uids()).toEqual(original);
    await expect(pool.change({ MachineDeployment: { spec: { rollout: noBudget } } })).rejects.toThrow(
      "cannot both be 0",
    );
  });
});
