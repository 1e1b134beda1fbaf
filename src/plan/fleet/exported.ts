import { conditionOf, isFalse } from "../../api/conditions.ts";
import { mergePatch, valueAt } from "../../api/json.ts";
import { annotations, finalizers, labels } from "../../api/keys.ts";
import { kinds } from "../../api/kinds.ts";
import { hashOf } from "../../api/names.ts";
import {
  type ContractReference,
  controllerOf,
  controllerReferenceTo,
  idOf,
  type KubeObject,
  keyFor,
  keyOf,
  kindOf,
} from "../../api/object.ts";
import type { KubeadmControlPlane, Machine, MachineDeployment, MachineSet } from "../../api/types.ts";
import { isPaused } from "../../controllers/cluster/facts.ts";
import { providerCondition } from "../../controllers/contract.ts";
import { cloneOf } from "../../controllers/machine/clones.ts";
import { machineSetFor } from "../../controllers/pool/objects.ts";
import { clusterKeyOf } from "../../kube/indexes.ts";
import { configSpecFor } from "../../rollout/control-plane/config.ts";
import { providerFinalizer } from "../../simulator/provider.ts";
import type { ObjectSet } from "../object-set.ts";

/**
 * Makes an export whole, as a copy of `from` to load. Exported Machines stand for themselves, so they and their
 * pools are returned, by UID, to be kept still. Any other pool is built afresh, settled and healthy.
 */
export function restoreExport(fleet: ObjectSet): Set<string | undefined> {
  linkOwners(fleet);
  const still = new Set<string | undefined>();
  const clusters = new Set<string | undefined>();
  for (const exported of fleet.all(kinds.Machine).filter(({ status }) => status !== undefined)) {
    const machine = withSet(fleet, exported);
    const owner = ownerIn(fleet, machine);
    const pool = owner && (ownerIn(fleet, owner) ?? owner);
    fleet.put(keepingFinalizers(machine, [finalizers.machine]));
    const parts = restoreParts(fleet, machine, owner);
    for (const object of [machine, owner, pool, ...parts])
      if (object?.kind !== "Cluster") still.add(object?.metadata.uid);
    clusters.add(clusterKeyOf(machine));
  }
  for (const pool of [...fleet.all(kinds.MachineDeployment), ...fleet.all(kinds.KubeadmControlPlane)]) {
    if (pool.status?.replicas === 0 && pool.kind === "MachineDeployment") still.add(pool.metadata.uid);
    if (!still.has(pool.metadata.uid)) fleet.put({ ...pool, status: undefined });
  }
  for (const set of fleet.all(kinds.MachineSet)) {
    const deployment = controllerOf(set) && ownerIn(fleet, set);
    if (deployment && still.has(deployment.metadata.uid)) still.add(set.metadata.uid);
    else if (deployment) fleet.remove(set);
    // Without its MachineDeployment, it is a pool of its own.
    else
      fleet.put(
        mergePatch(set, {
          metadata: { ownerReferences: null },
          status: still.has(set.metadata.uid) ? undefined : null,
        }),
      );
  }
  for (const check of fleet.all(kinds.MachineHealthCheck))
    if (clusters.has(clusterKeyOf(check))) still.add(check.metadata.uid);
  for (const cluster of fleet.all(kinds.Cluster)) {
    const plane = fleet.referenced(cluster, cluster.spec?.controlPlaneRef);
    const isBuiltAfresh = plane?.kind === "KubeadmControlPlane" && !still.has(plane.metadata.uid);
    if (isBuiltAfresh || !clusters.has(keyOf(cluster))) fleet.put({ ...cluster, status: undefined });
    else if (cluster.status && isPaused(cluster, { paused: cluster.spec?.paused === true }))
      still.add(cluster.metadata.uid);
  }
  still.delete(undefined);
  return still;
}

const uidFor = (object: KubeObject): string => object.metadata.uid ?? idOf(object);

/** Gives every object a UID, and points owner references at the objects in the input, which may be plain manifests. */
function linkOwners(fleet: ObjectSet): void {
  for (const object of fleet.objects()) {
    const ownerReferences = object.metadata.ownerReferences?.map((reference) => {
      const owner = fleet.get(kindOf(reference), object.metadata.namespace, reference.name);
      return owner ? { ...reference, uid: uidFor(owner) } : reference;
    });
    fleet.put({ ...object, metadata: { ...object.metadata, uid: uidFor(object), ownerReferences } });
  }
}

function ownerIn(fleet: ObjectSet, object: KubeObject): KubeObject | undefined {
  const owner = controllerOf(object);
  return owner && owner.kind !== "Cluster"
    ? fleet.get(kindOf(owner), object.metadata.namespace, owner.name)
    : undefined;
}

/** Whoever owns the others is not simulated, and is taken to do their part. */
const keepingFinalizers = <T extends KubeObject>(object: T, kept: string[]): T => ({
  ...object,
  metadata: { ...object.metadata, finalizers: kept },
});

/** A worker that was exported without its MachineSet gets one, from what it says of itself. */
function withSet(fleet: ObjectSet, machine: Machine): Machine {
  const { namespace, labels: own = {} } = machine.metadata;
  const deployment = fleet.get(kinds.MachineDeployment, namespace, own[labels.deploymentName] ?? "");
  if (!deployment) return machine;
  const name =
    controllerOf(machine)?.name ??
    own[labels.setName] ??
    `${deployment.metadata.name}-${hashOf(machine.spec.version ?? "")}`;
  const set = fleet.get(kinds.MachineSet, namespace, name) ?? setBehind(fleet, deployment, machine, name);
  fleet.put(set);
  return { ...machine, metadata: { ...machine.metadata, ownerReferences: [controllerReferenceTo(set)] } };
}

function setBehind(fleet: ObjectSet, deployment: MachineDeployment, machine: Machine, name: string): MachineSet {
  const template = deployment.spec.template.spec;
  const clonedFrom = (ref: ContractReference | undefined): string | undefined =>
    fleet.referenced(machine, ref)?.metadata.annotations?.[annotations.clonedFromName];
  // It is known to be outdated, though not how.
  const otherwiseOutdated = isFalse(machine, "UpToDate") && machine.spec.version === template.version;
  const infrastructure = clonedFrom(machine.spec.infrastructureRef) ?? (otherwiseOutdated ? name : undefined);
  const configName = template.bootstrap.configRef && clonedFrom(machine.spec.bootstrap.configRef);
  const rolled = mergePatch(template, {
    version: machine.spec.version,
    infrastructureRef: { name: infrastructure },
    bootstrap: configName && { configRef: { name: configName } },
  });
  const hash = machine.metadata.labels?.[labels.templateHash] ?? String(hashOf(name));
  const set = machineSetFor(deployment, { name, hash, replicas: 0, rolled, annotations: {} });
  return {
    ...set,
    metadata: { ...set.metadata, uid: uidFor(set), creationTimestamp: machine.metadata.creationTimestamp },
  };
}

/** A Machine's infrastructure machine and bootstrap config, rebuilt where the export lacks them. */
function restoreParts(fleet: ObjectSet, machine: Machine, owner: KubeObject | undefined): KubeObject[] {
  const { infrastructureRef, bootstrap, providerID } = machine.spec;
  const plane = owner?.kind === "KubeadmControlPlane" ? (owner as KubeadmControlPlane) : undefined;
  const template = owner?.kind === "MachineSet" ? (owner as MachineSet).spec.template.spec : undefined;
  const rebuilt = (
    ref: ContractReference,
    from: ContractReference | undefined,
    type: string,
    rest: object,
  ): KubeObject => {
    const { apiGroup, kind, name } = ref;
    const source = fleet.referenced(machine, from) ?? {
      apiVersion: `${apiGroup}/v1beta2`,
      kind: `${kind}Template`,
      metadata: { name },
    };
    const reported = conditionOf(machine, type);
    const status = { conditions: reported && [{ ...reported, type: "Ready" }] };
    return mergePatch({ ...cloneOf(source, machine, {}, name), kind, status }, rest);
  };
  const infrastructure =
    fleet.referenced(machine, infrastructureRef) ??
    rebuilt(
      infrastructureRef,
      (plane?.spec.machineTemplate?.spec ?? template)?.infrastructureRef,
      "InfrastructureReady",
      {
        spec: { providerID },
      },
    );
  const { configRef, dataSecretName } = bootstrap;
  const config =
    configRef &&
    (fleet.referenced(machine, configRef) ??
      rebuilt(configRef, template?.bootstrap.configRef, "BootstrapConfigReady", {
        spec: plane && configSpecFor(plane, "join", machine.spec.version),
        status: { dataSecretName },
      }));

  // The simulated API speaks one version of the contract.
  const wasReady = (part: KubeObject): boolean =>
    valueAt(part.status, "ready") === true || providerCondition(part, "Ready")?.status === "True";
  const restored = (part: KubeObject, flag: string, kept: string[]): KubeObject => {
    const flagged = wasReady(part) ? mergePatch(part, { status: { initialization: { [flag]: true } } }) : part;
    const object = keepingFinalizers(
      {
        ...flagged,
        metadata: { ...part.metadata, uid: uidFor(part), ownerReferences: [controllerReferenceTo(machine)] },
      },
      kept,
    );
    fleet.put(object);
    return object;
  };
  return [
    restored(infrastructure, "provisioned", [providerFinalizer]),
    ...(config ? [restored(config, "dataSecretCreated", [])] : []),
  ];
}

/** A machine that has been without a Node for this long, and for several times the usual, is not going to get one. */
const stuckAfterSeconds = 20 * 60;

export function stuckMachines(fleet: ObjectSet, now: number, provisionSeconds: number): Set<string> {
  const limit = Math.max(stuckAfterSeconds, 3 * provisionSeconds) * 1000;
  const stuck = fleet
    .all(kinds.Machine)
    .filter(
      ({ metadata, status }) => status && !status.nodeRef && now - Date.parse(metadata.creationTimestamp ?? "") > limit,
    );
  return new Set(stuck.map(({ metadata }) => keyFor(metadata.namespace, metadata.name)));
}
