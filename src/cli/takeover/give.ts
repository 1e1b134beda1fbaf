import { InputError } from "../../api/errors.ts";
import { mergePatch } from "../../api/json.ts";
import { kinds } from "../../api/kinds.ts";
import { idOf, type KubeObject, keyOf, kindOf } from "../../api/object.ts";
import type { Cluster } from "../../api/types.ts";
import { counted, listed } from "../../api/words.ts";
import type { LiveApi } from "../../kube/live/api.ts";
import { pathOf } from "../../kube/live/discovery.ts";
import { leaseKind } from "../../kube/live/lease.ts";
import { featureObstacles } from "./features.ts";
import { Fleet } from "./fleet.ts";
import { type Installation, isAdopted, isGate, providerOf, readInstallation } from "./installation.ts";
import { ourLeader, scale, upstreamManagers } from "./managers.ts";
import { cordonObstacles, liftShields, machinesMidway, markedClusters } from "./midway.ts";
import { type Edit, type Readiness, readinessOf } from "./ready.ts";
import { readRecord, recordName, removeRecord, type Saved } from "./record.ts";
import { fence, validatingKind } from "./standby.ts";
import { type Options, refuseIf, type Step, waitOut } from "./steps.ts";
import { liftFence } from "./take.ts";

export interface HandbackOptions extends Options {
  /** Contacts no workload cluster. */
  skipNodes?: boolean;
}

interface Handback {
  api: LiveApi;
  options: HandbackOptions;
  current: Installation;
  record: Saved;
}

const refusal = "cannot hand back, and nothing was changed";

/** The steps from our manager back to upstream's. There are none when upstream has the fleet already. */
export async function handbackSteps(api: LiveApi, options: HandbackOptions): Promise<Step[]> {
  const [current, record] = await Promise.all([readInstallation(api), readRecord(api)]);
  const [gated, adopted] = [current.webhooks.some(isGate), current.definitions.some(isAdopted)];
  if (!record && gated && !adopted) return [];
  if (!record) throw new InputError(`there is no ${recordName}, so \`rollwright takeover\` saved nothing to restore`);
  if (gated && adopted)
    throw new InputError("something has put back Cluster API's webhooks alone: run `rollwright takeover`, then this");
  const handback = { api, options, current, record };
  const restorable = record.deployments.filter(
    (saved) => saved.spec.replicas > 0 && current.deployments.some((one) => keyOf(one) === keyOf(saved)),
  );
  const started = record.webhooks.filter((one) => restorable.some((saved) => providerOf(saved) === providerOf(one)));
  const starting = async (): Promise<string | undefined> => {
    const [provider] = await upstreamManagers(api, started, false);
    return provider && `the ${provider} manager has not started. See why in its log, and run this again`;
  };
  const others = [...new Set(record.webhooks.filter((one) => !started.includes(one)).map(providerOf))];
  const reminder =
    others.length > 0 ? `. Then it is for you to start the managers of ${listed(others.map(String))}` : "";
  return [
    // Behind the gate, upstream's managers may be running, and the objects are theirs.
    ...(gated ? [] : await releaseSteps(handback)),
    ...record.webhooks
      .filter((saved) => !current.webhooks.some((one) => idOf(one) === idOf(saved)))
      .map((saved) => ({ says: `Restore ${saved.kind} ${keyOf(saved)}`, take: () => restore(api, saved) })),
    ...restorable.map((saved) => ({
      says: `Scale Deployment ${keyOf(saved)} to ${saved.spec.replicas}`,
      take: () => scale(api, saved, saved.spec.replicas),
    })),
    ...(started.length > 0
      ? [{ says: "Wait for Cluster API's managers", take: () => waitOut(starting, options) }]
      : []),
    { says: `Remove ${recordName}${reminder}`, take: () => removeRecord(api) },
  ];
}

async function survey({ api, options, current, record }: Handback): Promise<Readiness & { clusters: Cluster[] }> {
  const fleet = await Fleet.read(api, current.definitions);
  const stored = readinessOf(fleet, record.definitions, Date.now());
  const midway = await machinesMidway(api, fleet);
  const clusters = options.skipNodes ? [] : markedClusters(fleet);
  const cordons = await Promise.all(clusters.map((cluster) => cordonObstacles(api, cluster, fleet)));
  const features = current.deployments.flatMap((deployment) => featureObstacles(fleet, deployment));
  return {
    obstacles: [...stored.obstacles, ...midway.obstacles, ...cordons.flat(), ...features],
    edits: [...stored.edits, ...midway.edits],
    clusters,
  };
}

async function releaseSteps(handback: Handback): Promise<Step[]> {
  const { api, options, record } = handback;
  // The first look spares a running manager a pause. Only the second, once nothing moves, is acted on.
  let found = await survey(handback);
  // After an interruption our manager may be standing by already, and a refusal has to let it lead again.
  const fenced = await api.get(leaseKind, fence.namespace, fence.name);
  if (!fenced || options.dryRun) refuseIf(refusal, found.obstacles);
  const objects = new Set(found.edits.map(({ object }) => idOf(object)));
  return [
    {
      says: "Make Rollwright stand by",
      async take() {
        await standBy(handback);
        found = await survey(handback);
        if (found.obstacles.length > 0) await liftFence(api);
        refuseIf(refusal, found.obstacles);
      },
    },
    {
      says: `Remove ${validatingKind.kind} rollwright`,
      async take() {
        const ours = await api.get(validatingKind, undefined, "rollwright");
        if (ours) await api.delete(ours);
      },
    },
    {
      says: `Write the defaults and counts that Cluster API expects into about ${counted(objects.size, "object")}`,
      async take() {
        await write(api, found.edits);
        for (const cluster of found.clusters) await liftShields(api, cluster);
      },
    },
    {
      says: `Restore ${counted(record.definitions.length, "CRD")}`,
      take: () => Promise.all(record.definitions.map((saved) => restore(api, saved))),
    },
  ];
}

/** A patch replaces whole lists, so it must not land on someone's later edit. Providers' objects get only a mark. */
async function write(api: LiveApi, edits: Edit[]): Promise<void> {
  const written = new Map<string, KubeObject>();
  for (const { object, patch, subresource } of edits) {
    const { resourceVersion } = (written.get(idOf(object)) ?? object).metadata;
    const body = object.kind in kinds ? mergePatch(patch, { metadata: { resourceVersion } }) : patch;
    written.set(idOf(object), await api.patch(object, body, subresource));
  }
}

async function standBy({ api, options }: Handback): Promise<void> {
  await api.apply({ apiVersion: leaseKind.apiVersion, kind: leaseKind.kind, metadata: fence }, "rollwright");
  const leader = ourLeader(api);
  await waitOut(async () => {
    const lease = await leader();
    return lease && `a Rollwright manager still holds the Lease ${lease}. Stop it, and run this again`;
  }, options);
}

/** Puts back a cluster-scoped object whole, with its field owners, in place of whatever has its name. */
async function restore(api: LiveApi, saved: KubeObject): Promise<void> {
  const { name, labels, annotations, ownerReferences, managedFields } = saved.metadata;
  const current = await api.get(kindOf(saved), undefined, name);
  const own = { name, labels, annotations, ownerReferences, managedFields };
  const body = { ...saved, metadata: { ...current?.metadata, ...own }, status: current?.status };
  const path = pathOf(await api.resolve(kindOf(saved)), undefined, name);
  await (current ? api.transport.request({ method: "PUT", path, body }) : api.create(body));
}
