import { kinds } from "../../api/kinds.ts";
import { type KubeObject, keyFor, keyOf, kindOf } from "../../api/object.ts";
import type { Cluster } from "../../api/types.ts";
import type { LiveApi } from "../../kube/live/api.ts";
import type { Engine } from "../../rollout/engine.ts";
import { planChange } from "../change.ts";
import type { PlanRequest } from "../plan.ts";
import type { Plan } from "../result.ts";
import { Extensions } from "./extensions.ts";
import { readFleet } from "./fleet.ts";
import { installedEngine, usualProvisionSeconds } from "./installation.ts";
import { readThroughSecret } from "./workloads.ts";

const clustersAtOnce = 16;

/** The workloads of the clusters that change. Reading every cluster's would cost far more than planning twice. */
async function workloadsOf(api: LiveApi, clusters: Cluster[]) {
  const read = [];
  for (let index = 0; index < clusters.length; index += clustersAtOnce) {
    const batch = clusters.slice(index, index + clustersAtOnce).map(async (cluster) => ({
      key: keyOf(cluster),
      ...(await readThroughSecret(api, cluster.metadata.namespace ?? "", cluster.metadata.name)),
    }));
    read.push(...(await Promise.all(batch)));
  }
  return {
    workloads: new Map(read.filter(({ objects }) => objects.length > 0).map(({ key, objects }) => [key, objects])),
    findings: read.flatMap(({ findings }) => findings),
  };
}

function clustersWith(fleet: KubeObject[], pools: Plan["pools"]): Cluster[] {
  const keys = new Set(pools.map((pool) => keyFor(pool.namespace, pool.cluster)));
  return fleet.filter((object): object is Cluster => kindOf(object) === kinds.Cluster && keys.has(keyOf(object)));
}

/** Plans a change against a live management cluster, to which it only ever sends GET. */
export async function planLive(
  api: LiveApi,
  change: Omit<PlanRequest, "from" | "engine">,
  engine?: Engine,
): Promise<Plan> {
  const [{ objects: from, findings }, hooks] = await Promise.all([readFleet(api, change.to), Extensions.of(api)]);
  try {
    const provision = usualProvisionSeconds(from);
    const assumptions = { ...(provision && { provision }), ...change.assumptions };
    const request = { ...change, from, hooks, assumptions, engine: engine ?? installedEngine(from) };
    const draft = await planChange({ ...request, findings });

    const changed = draft.pools.filter((pool) => pool.outcome !== "unchanged");
    const upgraded = changed.filter((pool) => pool.causes.some(({ path }) => path.endsWith("spec.version")));
    for (const { metadata, spec } of clustersWith(from, upgraded))
      if (spec?.topology) hooks.noteUpgradeIn(metadata.namespace ?? "");
    if (changed.length === 0 && hooks.findings.length === 0) return draft;

    const found = change.workloads ? { findings: [] } : await workloadsOf(api, clustersWith(from, changed));
    // With workloads, other machines may be asked about, and any answer that is missed has to be reported.
    for (;;) {
      const unasked = hooks.findings;
      const plan = await planChange({ ...request, ...found, findings: [...findings, ...found.findings, ...unasked] });
      if (hooks.findings.length === unasked.length) return plan;
    }
  } finally {
    await hooks.close();
  }
}
