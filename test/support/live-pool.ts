import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect } from "vitest";
import { isTrue } from "../../src/api/conditions.ts";
import { kinds } from "../../src/api/kinds.ts";
import { k8s } from "../../src/api/kubernetes.ts";
import { kindNamed } from "../../src/api/object.ts";
import { Cache } from "../../src/kube/cache.ts";
import { rollwright } from "./cli.ts";
import { type Edits, edited, examplePool, rulesFile } from "./example-pool.ts";
import { type ApiServer, eventually } from "./sandbox.ts";

/** The example pool, and an outside watcher that shares nothing with the manager. Resolves once the pool is up. */
export async function startPool(sandbox: ApiServer, namespace: string, edits: Edits = {}) {
  const { manifests, edit, copy } = examplePool(namespace, edits);
  const isWorkload = ({ kind }: any) => kind === "Deployment" || kind === "PodDisruptionBudget";
  const apply = (objects: any[]) => Promise.all(objects.map((object) => sandbox.api.apply(object, "test")));
  const wanted = (kind: string) => manifests().find((object) => object.kind === kind).spec;

  const cache = new Cache(sandbox.api, () => ({ namespace }));
  const all = (kind: any): any[] => [...cache.store(kind).objects.values()];
  const staying = (object: any) => !object.metadata.deletionTimestamp;
  const machines = () => all(kinds.Machine);
  const nodes = () => all(k8s.Node).filter(({ metadata }) => metadata.labels.pool === namespace);
  const pods = () => all(k8s.Pod).filter((pod) => staying(pod) && isTrue(pod, "Ready"));
  const pool = () => all(kinds.MachineDeployment)[0];
  const cordoned = () => nodes().filter(({ spec }) => spec.unschedulable);

  const fresh = () => ({
    created: 0,
    deleted: 0,
    updated: new Set(),
    peakMachines: 0,
    minAvailable: 99,
    minNodes: 99,
    minPods: 99,
  });
  let seen = fresh();
  const look = () => {
    const available = machines().filter((machine) => staying(machine) && isTrue(machine, "Available"));
    seen.peakMachines = Math.max(seen.peakMachines, machines().length);
    seen.minAvailable = Math.min(seen.minAvailable, available.length);
    seen.minNodes = Math.min(seen.minNodes, nodes().length - cordoned().length);
    seen.minPods = Math.min(seen.minPods, pods().length);
  };
  cache.store(kinds.Machine).listen((before, after) => {
    if (!before) seen.created++;
    if (!after) seen.deleted++;
    if (isTrue(after, "Updating")) seen.updated.add(after?.metadata.uid);
  });
  for (const kind of [kinds.Machine, k8s.Node, k8s.Pod]) cache.store<any>(kind).listen(look);

  /** Waits until every machine is current and every pod is ready, with nothing left over. */
  const settled = () =>
    eventually(async () => {
      const { replicas } = wanted("MachineDeployment");
      const stored = (await sandbox.api.get(kinds.MachineDeployment, namespace, "workers"))!;
      const counters = { replicas, upToDateReplicas: replicas, availableReplicas: replicas };
      const said = JSON.stringify(stored.status?.conditions?.find(({ type }) => type === "RolloutHeld"));
      expect(stored.status, said).toMatchObject({ observedGeneration: stored.metadata.generation, ...counters });
      const parts = [kindNamed("infrastructure.cluster.x-k8s.io", "SandboxMachine"), kinds.KubeadmConfig].map(all);
      expect([machines(), nodes(), ...parts].map(({ length }) => length)).toEqual(Array(4).fill(replicas));
      expect([cordoned().length, pods().length]).toEqual([0, wanted("Deployment").replicas]);
    });

  await sandbox.api.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } }, "test");
  await apply(manifests().filter((object) => !isWorkload(object)));
  // Pods come second, so that they spread over every node.
  await eventually(() => expect(pool()?.status?.availableReplicas).toBe(wanted("MachineDeployment").replicas));
  await apply(manifests().filter(isWorkload));
  await settled();

  return {
    machines,
    nodes,
    pods,
    pool,
    cordoned,
    settled,
    close: () => cache.stop(),
    /** What the watcher has seen since the last change. */
    seen: () => ({ ...seen, updatedInPlace: seen.updated.size }),
    async change(changes: Edits, ...added: any[]) {
      seen = fresh();
      look();
      await apply(added);
      await apply(edit(changes, ...added));
    },
    copy,
    /** What `rollwright plan` predicts for a change, from the manifests alone. */
    async plan(changes: Edits, ...added: any[]) {
      const fleet = manifests().filter((object) => !isWorkload(object));
      const inputs = {
        from: fleet,
        to: [...edited(fleet, changes), ...added],
        workloads: manifests().filter(isWorkload),
      };
      const flags = ["--rules", rulesFile, "-o", "json"];
      for (const [flag, items] of Object.entries(inputs)) {
        const path = join(sandbox.dir, `${namespace}-${flag}.json`);
        await writeFile(path, JSON.stringify({ apiVersion: "v1", kind: "List", items }));
        flags.push(`--${flag}`, path);
      }
      const { code, stdout, stderr } = await rollwright(["plan", ...flags]);
      expect(code, stderr + stdout).toBe(0);
      return JSON.parse(stdout).pools.find(({ name }: any) => name === "workers");
    },
  };
}

export type Pool = Awaited<ReturnType<typeof startPool>>;

/** The example's budgets: 4 machines with a surge of 1, and 8 pods of which 1 may be away. */
export function expectWithinBudget(pool: Pool) {
  const { peakMachines, minAvailable, minNodes, minPods } = pool.seen();
  expect({ minAvailable, minNodes }).toEqual({ minAvailable: 4, minNodes: 4 });
  expect(peakMachines).toBeLessThanOrEqual(5);
  expect(minPods).toBeGreaterThanOrEqual(7);
}
