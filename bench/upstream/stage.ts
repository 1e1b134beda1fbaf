import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { providerDefinitions } from "../../src/sandbox/definitions.ts";
import { freePort, Program } from "../../src/sandbox/programs.ts";
import { defaultSimulation, type Simulation } from "../../src/sandbox/provider.ts";
import { parseRules } from "../../src/updater/rules-file.ts";
import { startManagement } from "../../test/upstream/support/management.ts";
import { type System, systems } from "./systems.ts";
import { Witness } from "./witness.ts";

/** A change of version goes in place, unless the image changes with it. */
export const rulesDocument = {
  kind: "InPlaceRules",
  rules: [{ name: "kubelet", paths: ["machine.spec.version"], run: ["true"] }],
};

/** The managers reach workload clusters as this user. */
export const workloadUser = "workload";

/** One system's managers with the simulated provider. The API server is every cluster's workload cluster too. */
export async function startStage(system: System, times: Partial<Simulation>, { inPlace = false, audit = false } = {}) {
  const crds = providerDefinitions();
  const management = await startManagement({ ...systems[system], audit, crds, also: ["kube-scheduler"] });
  const { dir, tls, kubeconfigAs } = management;
  const port = await freePort();
  const settings = {
    kubeconfig: await kubeconfigAs("provider", ["system:masters"]),
    workloadKubeconfig: await kubeconfigAs(workloadUser, ["system:masters"]),
    simulation: { ...defaultSimulation, ...times },
    extension: inPlace && { ...tls.server, port, rules: parseRules(rulesDocument, "the rules") },
  };
  await writeFile(join(dir, "provider.json"), JSON.stringify(settings), { mode: 0o600 });
  const args = ["--import", "tsx", join(import.meta.dirname, "provider.ts"), join(dir, "provider.json")];
  const provider = new Program(process.execPath, args, join(dir, "logs", "provider.log"));
  if (inPlace) await management.register("updater", `https://127.0.0.1:${port}`);
  const witness = new Witness(management.api);
  return {
    ...management,
    witness,
    async close() {
      witness.stop();
      await provider.stop();
      await management.close();
    },
  };
}

export type Stage = Awaited<ReturnType<typeof startStage>>;
