/** A MachinePool's provider makes and replaces its instances. We connect the parts, and keep track of the Nodes. */
import { valueAt } from "../../api/json.ts";
import { kinds } from "../../api/kinds.ts";
import { isDeleting, type KubeObject } from "../../api/object.ts";
import type { MachinePool } from "../../api/types.ts";
import type { Kube } from "../../kube/client.ts";
import type { Controller, Pass } from "../../kube/manager.ts";
import { type ClusterFacts, clusterOf, pausedVerdict } from "../cluster/facts.ts";
import { isInitialized, referenced, textAt } from "../contract.ts";
import { adopt, belongsToAnother, clusterReference, control } from "../owners.ts";
import { reportPause } from "../pause.ts";
import type { Ports } from "../ports.ts";
import { machinesOf, syncMachines } from "./machines.ts";
import { claimNode, deleteRetiredNodes, nodeWithId, recordedNodes } from "./nodes.ts";
import { availableAt, type PoolObservation, poolStatus } from "./status.ts";

const finalizer = "machinepool.cluster.x-k8s.io";

export function machinePoolController(ports: Ports): Controller<MachinePool> {
  return {
    name: "machine-pool",
    kind: kinds.MachinePool,
    async reconcile(stored, pass) {
      const { kube, now } = pass;
      const cluster = clusterOf(kube, stored);
      const paused = pausedVerdict(stored, cluster);
      if (paused.status === "True") return reportPause(pass, stored, paused);
      const parts = observe(kube, stored);
      if (isDeleting(stored)) {
        const deleting = await deleteParts(ports, pass, stored, cluster, parts);
        if (deleting) await kube.setStatus(stored, poolStatus(stored, { ...parts, deleting }, paused, now));
        else await kube.setFinalizer(stored, finalizer, false);
      } else if (cluster) {
        const pool = await connect(kube, stored, cluster, parts);
        const instances = await trackInstances(ports, pass, pool, cluster, parts);
        await kube.setStatus(pool, poolStatus(pool, { ...parts, ...instances }, paused, now));
      }
    },
  };
}

function observe(kube: Kube, pool: MachinePool): PoolObservation {
  const { bootstrap: { configRef } = {}, infrastructureRef } = pool.spec.template.spec;
  const [bootstrap, infrastructure] = [referenced(kube, pool, configRef), referenced(kube, pool, infrastructureRef)];
  // Providers of pools still set `ready`, whichever contract they declare.
  const ready = valueAt(infrastructure?.status, "ready");
  return {
    bootstrap,
    bootstrapped: !configRef || isInitialized(kube, bootstrap, "dataSecretCreated"),
    infrastructure,
    infrastructureReady: typeof ready === "boolean" ? ready : isInitialized(kube, infrastructure, "provisioned"),
  };
}

/** Undefined when the provider's list cannot be trusted, since Nodes are deleted on its word. */
function providerIdsOf({ infrastructure, infrastructureReady }: PoolObservation): string[] | undefined {
  const listed = valueAt(infrastructure?.spec, "providerIDList");
  const ids = Array.isArray(listed) ? listed.filter((id) => typeof id === "string" && id !== "") : [];
  return infrastructureReady && (ids.length > 0 || !valueAt(infrastructure?.status, "replicas")) ? ids : undefined;
}

async function connect(
  kube: Kube,
  stored: MachinePool,
  cluster: ClusterFacts,
  parts: PoolObservation,
): Promise<MachinePool> {
  const { clusterName, template } = stored.spec;
  const guarded = await kube.setFinalizer(stored, finalizer, true);
  const pool = await adopt(kube, guarded, clusterReference(clusterName, cluster.uid), clusterName);
  for (const part of [parts.bootstrap, parts.infrastructure]) if (part) await control(kube, part, pool, clusterName);
  const given = template.spec.bootstrap;
  const created = parts.bootstrapped ? textAt(parts.bootstrap, "status", "dataSecretName") : undefined;
  // Providers wait for a name, and an empty one tells them that there is no data.
  const dataSecretName = given?.configRef ? created : (given?.dataSecretName ?? "");
  const ids = providerIdsOf(parts);
  const providerIDList = ids?.length === 0 ? null : ids;
  return kube.patch(pool, {
    spec: {
      providerIDList,
      template: { spec: { bootstrap: dataSecretName === undefined ? undefined : { dataSecretName } } },
    },
  });
}

async function trackInstances(
  ports: Ports,
  pass: Pass,
  pool: MachinePool,
  cluster: ClusterFacts,
  parts: PoolObservation,
): Promise<Pick<PoolObservation, "machines" | "nodes">> {
  const { clusterName, providerIDList = [] } = pool.spec;
  const workload = cluster.controlPlaneInitialized
    ? ports.workload(pass, pool.metadata.namespace ?? "", clusterName)
    : undefined;
  const machines = await syncMachines(pass, pool, parts.infrastructure, workload);
  if (!workload) return { machines, nodes: providerIDList.length === 0 && !pool.status?.nodeRefs ? [] : undefined };
  // Only the provider retires a Node. Our copy of its list is lost whenever someone replaces the pool's manifest.
  const unconfirmed = providerIdsOf(parts) ? [] : recordedNodes(workload, pool).map(({ providerID }) => providerID);
  const ids = [...new Set([...providerIDList, ...unconfirmed])];
  const nodes = ids.flatMap((id) => nodeWithId(workload, id) ?? []);
  // A Machine drains its Node, and then deletes it itself.
  await deleteRetiredNodes(workload, pool, new Set([...ids, ...(machines ?? []).map(({ spec }) => spec.providerID)]));
  if (!machines) await Promise.all(nodes.map((node) => claimNode(workload, pool, node)));
  for (const time of nodes.map((node) => availableAt(pool, node))) if (time > pass.now) pass.wakeAt(time);
  return { machines, nodes };
}

/** Deletes the infrastructure, then what depended on it, then the Nodes. Returns what it waits for, if anything. */
async function deleteParts(
  ports: Ports,
  pass: Pass,
  pool: MachinePool,
  cluster: ClusterFacts | undefined,
  { infrastructure, bootstrap }: PoolObservation,
): Promise<string | undefined> {
  const { kube, now } = pass;
  const own = (part: KubeObject | undefined): KubeObject[] => (part && !belongsToAnother(part, pool) ? [part] : []);
  for (const stage of [own(infrastructure), [...machinesOf(kube, pool), ...own(bootstrap)]]) {
    await Promise.all(stage.map((object) => kube.delete(object)));
    if (stage[0]) return `Waiting for ${stage[0].kind} ${stage[0].metadata.name} to be deleted`;
  }
  if (!cluster || cluster.deleting || !pool.status?.nodeRefs?.length) return undefined;
  const workload = ports.workload(pass, pool.metadata.namespace ?? "", pool.spec.clusterName);
  if (workload) return void (await deleteRetiredNodes(workload, pool, new Set()));
  const timeout = pool.spec.template.spec.deletion?.nodeDeletionTimeoutSeconds ?? 10;
  const deadline =
    timeout === 0 ? Number.POSITIVE_INFINITY : Date.parse(pool.metadata.deletionTimestamp ?? "") + timeout * 1000;
  if (now >= deadline) return undefined;
  pass.wakeAt(deadline);
  return "Waiting for the cluster to be reachable, to delete the Nodes";
}
