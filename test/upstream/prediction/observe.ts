import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { manifestsOf, prepare, type Rollout, roll } from "../../../bench/upstream/rollout.ts";
import { rulesDocument, type Stage, startStage } from "../../../bench/upstream/stage.ts";
import type { System } from "../../../bench/upstream/systems.ts";
import { rollwright } from "../../support/cli.ts";
import { assumptions } from "./scenarios.ts";

const exports = {
  from: [
    "clusters,machinedeployments,machinesets,machines,kubeadmconfigs,kubeadmconfigtemplates",
    "sandboxclusters,sandboxcontrolplanes,sandboxmachines,sandboxmachinetemplates",
  ].join(),
  workloads: "nodes,pods,deployments,replicasets,poddisruptionbudgets",
};
/** Longer than any wait in a rollout that is still moving. */
const patience = 100;
/** Two cores carry about eight of them at a time. With more, what is timed is the queue for the CPU. */
const stagger = 20_000;

const fileOf = (dir: string, { name }: Rollout, part: string) => join(dir, `${name}-${part}.json`);
const listOf = (items: object[]) => JSON.stringify({ apiVersion: "v1", kind: "List", items });

/** Saves what a user would give to `plan`: each cluster's objects as kubectl prints them, and the change. */
async function saveInputs(stage: Stage, rollouts: Rollout[], dir: string) {
  await writeFile(join(dir, "rules.json"), JSON.stringify(rulesDocument));
  for (const [part, resources] of Object.entries(exports)) {
    const { items } = JSON.parse(await stage.kubectl(["get", resources, "--all-namespaces", "-o", "json"]));
    for (const rollout of rollouts) {
      const own = items.filter(({ metadata }) => (metadata.namespace ?? metadata.labels.pool) === rollout.name);
      await writeFile(fileOf(dir, rollout, part), listOf(own));
    }
  }
  for (const rollout of rollouts) await writeFile(fileOf(dir, rollout, "to"), listOf([manifestsOf(rollout).change]));
}

/** Really runs every rollout, side by side on one API server, and leaves the inputs and what happened in `dir`. */
export async function observe(system: System, rollouts: Rollout[], dir: string) {
  const stage = await startStage(system, assumptions, { inPlace: true });
  try {
    await Promise.all(rollouts.map((rollout) => prepare(stage, rollout)));
    await saveInputs(stage, rollouts, dir);
    const observing = rollouts.map(async (rollout, n) => {
      await delay(n * stagger);
      const seen = await roll(stage, rollout, patience);
      await writeFile(fileOf(dir, rollout, "seen"), JSON.stringify({ rollout, ...seen }, null, 2));
      return seen;
    });
    return await Promise.all(observing);
  } finally {
    await stage.close();
  }
}

/** What `plan` says, from the files that were saved before the change. */
export async function predict(engine: string, rollout: Rollout, dir: string) {
  const inputs = ["from", "to", "workloads"].flatMap((part) => [`--${part}`, fileOf(dir, rollout, part)]);
  const assume = Object.entries(assumptions).map(([name, seconds]) => `${name}=${seconds}s`);
  const flags = ["--engine", engine, "--rules", join(dir, "rules.json"), "--assume", assume.join(), "-o", "json"];
  const { stdout, stderr } = await rollwright(["plan", ...inputs, ...flags]);
  if (!stdout) throw new Error(stderr);
  return JSON.parse(stdout);
}
