/** Some providers show each instance of a pool as an object. Each of those gets a Machine, so that it can be drained. */
import { verdict, withConditions } from "../../api/conditions.ts";
import { labels } from "../../api/keys.ts";
import { kinds } from "../../api/kinds.ts";
import { labelValueFor } from "../../api/names.ts";
import { controllerReferenceTo, groupOf, isDeleting, type KubeObject, keyFor, kindNamed } from "../../api/object.ts";
import type { Machine, MachinePool } from "../../api/types.ts";
import type { Kube } from "../../kube/client.ts";
import { byControllerUid, clusterKeyOf } from "../../kube/indexes.ts";
import type { Pass } from "../../kube/manager.ts";
import { membersBy } from "../../kube/store.ts";
import { runsVersion } from "../../rollout/change.ts";
import { textAt } from "../contract.ts";
import { kubeletOf, nodeWithId } from "./nodes.ts";

const byPool = membersBy<KubeObject>((instance) => {
  const pool = instance.metadata.labels?.[labels.poolName];
  return pool && `${clusterKeyOf(instance)}/${pool}`;
});

export const machinesOf = (kube: Kube, pool: MachinePool): Machine[] =>
  kube.list(kinds.Machine, byControllerUid, pool.metadata.uid ?? "");

/** An unknown version is not held against an instance. */
export function isUpToDate({ spec }: MachinePool, kubelet: string | undefined): boolean {
  const { version } = spec.template.spec;
  return !version || !kubelet || runsVersion(kubelet, version);
}

function machineFor(pool: MachinePool, instance: KubeObject, name: string, version: string | undefined): Machine {
  const { clusterName, template } = pool.spec;
  const { minReadySeconds, readinessGates, deletion, taints } = template.spec;
  return {
    apiVersion: kinds.Machine.apiVersion,
    kind: "Machine",
    metadata: {
      name,
      namespace: pool.metadata.namespace,
      labels: {
        ...template.metadata?.labels,
        [labels.poolName]: labelValueFor(pool.metadata.name),
        [labels.clusterName]: clusterName,
      },
      annotations: template.metadata?.annotations,
      ownerReferences: [controllerReferenceTo(pool)],
    },
    spec: {
      clusterName,
      // The instance was bootstrapped by its pool.
      bootstrap: { dataSecretName: "" },
      infrastructureRef: { apiGroup: groupOf(instance.apiVersion), kind: instance.kind, name: instance.metadata.name },
      version,
      minReadySeconds,
      readinessGates,
      deletion,
      taints,
    },
  };
}

/** Returns the pool's Machines, or undefined if its provider shows no instances. */
export async function syncMachines(
  { kube, now }: Pass,
  pool: MachinePool,
  infrastructure: KubeObject | undefined,
  workload: Kube | undefined,
): Promise<Machine[] | undefined> {
  const kind = textAt(infrastructure, "status", "infrastructureMachineKind");
  if (!infrastructure || !kind) return undefined;
  const { namespace, name: poolName } = pool.metadata;
  const key = `${keyFor(namespace, pool.spec.clusterName)}/${labelValueFor(poolName)}`;
  const known = new Map(machinesOf(kube, pool).map((machine) => [machine.spec.infrastructureRef.name, machine]));
  for (const instance of kube.list(kindNamed(groupOf(infrastructure.apiVersion), kind), byPool, key)) {
    const existing = known.get(instance.metadata.name);
    if (isDeleting(existing ?? instance)) continue;
    const { name } = (existing ?? instance).metadata;
    const namesake = existing ? undefined : kube.get(kinds.Machine, namespace, name);
    // After a restore from backup the Machine is there, with its owner's old UID.
    if (namesake && namesake.spec.infrastructureRef.kind !== kind)
      throw new Error(`Machine ${name} belongs to something else`);
    const providerID = textAt(instance, "spec", "providerID");
    const version = (workload && providerID && kubeletOf(nodeWithId(workload, providerID))) || existing?.spec.version;
    const machine = await kube.apply(machineFor(pool, instance, name, version), "capi-machinepool");
    const upToDate = isUpToDate(pool, version)
      ? verdict("UpToDate", true, "UpToDate")
      : verdict("UpToDate", false, "NotUpToDate", `It runs ${version}, not ${pool.spec.template.spec.version}`);
    await kube.setStatus(machine, { ...machine.status, conditions: withConditions(machine, [upToDate], now) });
  }
  return machinesOf(kube, pool);
}
