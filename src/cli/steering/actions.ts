/** What `rollout` does. Each action returns the words that follow the pool's name in its report. */
import { setTimeout as sleep } from "node:timers/promises";
import { InputError } from "../../api/errors.ts";
import { valueAt } from "../../api/json.ts";
import { annotations, labels } from "../../api/keys.ts";
import { kinds } from "../../api/kinds.ts";
import { hasAnnotation, type Kind, kindOf, timestamp } from "../../api/object.ts";
import type { Cluster } from "../../api/types.ts";
import { counted } from "../../api/words.ts";
import { type Api, failedWith } from "../../kube/port.ts";
import { isQuarantined } from "../../rollout/marks.ts";
import { topologyLabels } from "../../topology/keys.ts";
import { machinesByPool, type Pool } from "./pools.ts";

const steerable: [string, Kind][] = [
  ["md", kinds.MachineDeployment],
  ["kcp", kinds.KubeadmControlPlane],
];

export const isSteerable = (pool: Pool): boolean => steerable.some(([, { kind }]) => kind === pool.kind);

/** Finds `KIND/NAME`, with the kind spelt in any of the ways that kubectl takes. */
export async function findPool(api: Api, namespace: string, reference: string): Promise<Pool> {
  const [, spelling = "", name = ""] = /^([^./]+)[^/]*\/([^/]+)$/.exec(reference) ?? [];
  const [, kind] =
    steerable.find(([short, { kind }]) =>
      [short, kind, `${kind}s`].some((one) => one.toLowerCase() === spelling.toLowerCase()),
    ) ?? [];
  if (!kind) {
    throw new InputError(
      `expected MachineDeployment/NAME or KubeadmControlPlane/NAME, not ${JSON.stringify(reference)}`,
    );
  }
  const pool = await api.get(kind, namespace, name);
  if (!pool) throw new InputError(`there is no ${kind.kind} ${JSON.stringify(name)} in namespace ${namespace}`);
  return pool as Pool;
}

const isDeployment = (pool: Pool): boolean => kindOf(pool) === kinds.MachineDeployment;
const isPaused = (pool: Pool): boolean => pool.spec?.paused === true || hasAnnotation(pool, annotations.paused);

const clusterOf = (api: Api, { metadata, spec }: Pool): Promise<Cluster | undefined> =>
  api.get(
    kinds.Cluster,
    metadata.namespace,
    String(valueAt(spec, "clusterName") ?? metadata.labels?.[labels.clusterName] ?? ""),
  );

/** A topology sets neither of these fields, so it leaves them alone. */
export async function pause(api: Api, pool: Pool): Promise<string> {
  if (isPaused(pool)) return "is already paused";
  await api.patch(
    pool,
    isDeployment(pool) ? { spec: { paused: true } } : { metadata: { annotations: { [annotations.paused]: "true" } } },
  );
  return "paused";
}

export async function resume(api: Api, pool: Pool): Promise<string> {
  const cluster = await clusterOf(api, pool);
  const declared = cluster && topologyEntryOf(cluster, pool);
  if (valueAt(declared, "metadata", "annotations", annotations.paused) !== undefined) {
    throw new InputError(
      `Cluster ${cluster?.metadata.name} pauses it in spec.topology: remove ${annotations.paused} there`,
    );
  }
  const rest = cluster?.spec?.paused ? `, but Cluster ${cluster.metadata.name} has spec.paused set` : "";
  if (!isPaused(pool)) return `is not paused${rest}`;
  await api.patch(pool, {
    metadata: { annotations: { [annotations.paused]: null } },
    spec: pool.spec?.paused ? { paused: null } : undefined,
  });
  return `resumed${rest}`;
}

export async function restart(api: Api, pool: Pool): Promise<string> {
  if (isPaused(pool)) throw new InputError(`${pool.kind}/${pool.metadata.name} is paused: resume it first`);
  // The API keeps whole seconds. Waiting for the next one takes in a machine that was made just now.
  await sleep(1005 - (Date.now() % 1000));
  const after = timestamp(Date.now());
  const inCluster = await restartInTopology(api, pool, after);
  if (!inCluster) await api.patch(pool, { spec: { rollout: { after } } });
  return `restarted: machines made before ${after} will be replaced${inCluster ? `, as Cluster ${inCluster} now says` : ""}`;
}

/** The part of a Cluster's topology that this pool is made from. */
function topologyEntryOf({ spec }: Cluster, pool: Pool) {
  if (!spec?.topology || pool.metadata.labels?.[topologyLabels.owned] === undefined) return undefined;
  if (!isDeployment(pool)) return spec.topology.controlPlane ?? {};
  const name = pool.metadata.labels[topologyLabels.machineDeployment];
  return spec.topology.workers?.machineDeployments?.find((entry) => entry.name === name);
}

/** A topology would put back its own `rollout.after`, so it is set there. Gives the Cluster's name if it was. */
async function restartInTopology(api: Api, pool: Pool, after: string, tries = 5): Promise<string | undefined> {
  const cluster = await clusterOf(api, pool);
  const entry = cluster && topologyEntryOf(cluster, pool);
  if (!cluster || !entry) return undefined;
  // An entry that sets `after` no longer takes its class's strategy.
  const strategy = isDeployment(pool) ? valueAt(pool.spec, "rollout", "strategy") : undefined;
  const restarted = { ...entry, rollout: { strategy, ...entry.rollout, after } };
  const machineDeployments = cluster.spec?.topology?.workers?.machineDeployments?.map((one) =>
    one === entry ? restarted : one,
  );
  const topology = isDeployment(pool) ? { workers: { machineDeployments } } : { controlPlane: restarted };
  try {
    const { resourceVersion } = cluster.metadata;
    const stored = await api.patch(cluster, { metadata: { resourceVersion }, spec: { topology } });
    // Older releases of upstream drop the field from a topology, and leave the pool's own alone.
    return topologyEntryOf(stored, pool)?.rollout?.after === after ? cluster.metadata.name : undefined;
  } catch (error) {
    if (!failedWith(error, 409) || tries === 1) throw error;
    return restartInTopology(api, pool, after, tries - 1);
  }
}

export async function retry(api: Api, pool: Pool): Promise<string> {
  const scope = { namespace: pool.metadata.namespace };
  const [machines, sets] = await Promise.all([api.list(kinds.Machine, scope), api.list(kinds.MachineSet, scope)]);
  const stuck = (machinesByPool(machines, sets).get(pool.metadata.uid ?? "") ?? []).filter(
    (machine) => isQuarantined(machine) || hasAnnotation(machine, annotations.drainTimedOut),
  );
  const cleared = { labels: { [labels.quarantined]: null }, annotations: { [annotations.drainTimedOut]: null } };
  for (const machine of stuck) {
    await api.patch(machine, { metadata: cleared }).catch((error) => {
      if (!failedWith(error, 404)) throw error;
    });
  }
  return stuck.length > 0 ? `will try ${counted(stuck.length, "machine")} again` : "has no drain that timed out";
}
