import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { loadAll } from "js-yaml";
import { mergePatch } from "../../src/api/json.ts";
import { labels } from "../../src/api/keys.ts";
import { certificateSlots } from "../../src/kubeadm/certificates.ts";
import type { Credential } from "../../src/kubeadm/pki.ts";
import { app, rolling } from "../../test/support/fleet.ts";
import { until } from "../../test/upstream/support/until.ts";
import type { Stage } from "./stage.ts";

/** A change to one pool. Its cluster and its namespace both have this name. */
export interface Rollout {
  name: string;
  replicas: number;
  maxSurge: number | string;
  maxUnavailable: number | string;
  /** Without one, the pool only scales. */
  method?: "replace" | "inPlace";
  scaleTo?: number;
  /** Deployments, each with a PodDisruptionBudget. */
  apps?: { replicas: number; maxUnavailable: number }[];
}

const [oldVersion, newVersion] = ["v1.34.0", "v1.34.1"];
const example = (name: string): any[] =>
  loadAll(readFileSync(join(import.meta.dirname, `../../examples/sandbox/${name}.yaml`), "utf8"));

/** The sandbox's example, with pods that keep to the pool's own nodes. */
export function manifestsOf({ name, replicas, maxSurge, maxUnavailable, method, scaleTo, apps = [] }: Rollout) {
  const nodeRegistration = { kubeletExtraArgs: [{ name: "node-labels", value: `pool=${name}` }] };
  const edits = {
    Cluster: { metadata: { name } },
    KubeadmConfigTemplate: { spec: { template: { spec: { joinConfiguration: { nodeRegistration } } } } },
    MachineDeployment: {
      spec: {
        ...rolling(maxSurge, maxUnavailable),
        replicas,
        clusterName: name,
        template: { spec: { clusterName: name, version: oldVersion } },
      },
    },
  };
  const placed = (object) =>
    mergePatch(mergePatch(object, edits[object.kind] ?? {}), { metadata: { namespace: name } });
  const fleet = [...example("cluster"), ...example("pool")].map(placed);
  const [pool, template] = ["MachineDeployment", "SandboxMachineTemplate"].map((kind) =>
    fleet.find((object) => object.kind === kind),
  );
  const next = mergePatch(template, { metadata: { name: "next" }, spec: { template: { spec: { image: "linux-2" } } } });
  const machine = {
    version: method && newVersion,
    infrastructureRef: method === "replace" ? { name: next.metadata.name } : undefined,
  };
  const podSpec = { nodeSelector: { pool: name }, containers: [{ name: "app", image: "app" }] };
  return {
    fleet: [next, ...fleet],
    workloads: apps.flatMap(({ replicas, ...budget }, n) => app(`app-${n}`, replicas, budget, podSpec)).map(placed),
    change: mergePatch(pool, { spec: { replicas: scaleTo, template: { spec: machine } } }),
  };
}

/** Without these the provider would spend longer making RSA keys than on all else. */
const secretsOf = (name: string, { cert, key }: Credential) =>
  certificateSlots(undefined).map(({ suffix }) => ({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: `${name}-${suffix}`, namespace: name, labels: { [labels.clusterName]: name } },
    stringData: { "tls.crt": cert, "tls.key": key },
  }));

/** Brings the pool and then its pods up, and lets the last status writes land. */
export async function prepare({ api, tls, witness }: Stage, rollout: Rollout) {
  const { name, replicas, apps = [] } = rollout;
  const { fleet, workloads } = manifestsOf(rollout);
  const pool = witness.pool(name);
  pool.expect({ replicas, version: oldVersion });
  for (const object of [
    { apiVersion: "v1", kind: "Namespace", metadata: { name } },
    ...secretsOf(name, tls.ca),
    ...fleet,
  ]) {
    await api.apply(object, "test");
  }
  if (!(await pool.outcome(300))) throw new Error(`The machines of ${name} did not come up.`);
  for (const object of workloads) await api.apply(object, "test");
  await until(() => {
    if (apps.some((one, n) => pool.readyPods[`app-${n}`] !== one.replicas)) throw new Error(`${name} lacks pods.`);
  }, 300);
  await delay(settlingTime);
}

export const settlingTime = 4000;

const machinesIn = (amount: number | string, replicas: number, round: (value: number) => number) =>
  typeof amount === "number" ? amount : round((Number.parseInt(amount, 10) * replicas) / 100);

/** Applies the change. `seconds` is undefined if the pool then stood still for `patience` seconds. */
export async function roll({ api, witness }: Stage, rollout: Rollout, patience: number) {
  const { name, replicas: before, scaleTo: replicas = before, apps = [] } = rollout;
  const surge = machinesIn(rollout.maxSurge, replicas, Math.ceil);
  const unavailable = machinesIn(rollout.maxUnavailable, replicas, Math.floor) || Number(surge === 0);
  const { change } = manifestsOf(rollout);
  const pool = witness.pool(name);
  pool.expect({
    replicas,
    version: change.spec.template.spec.version,
    mostMachines: Math.max(before, replicas + surge),
    leastAvailable: Math.min(before, replicas - unavailable),
    leastPods: Object.fromEntries(apps.map((one, n) => [`app-${n}`, one.replicas - one.maxUnavailable])),
  });
  await api.apply(change, "test");
  const seconds = await pool.outcome(patience);
  return { seconds, ...pool.counts, breaches: [...pool.breaches], timeline: pool.timeline };
}
