import type { Finding } from "../../api/finding.ts";
import { mergePatch } from "../../api/json.ts";
import { kinds } from "../../api/kinds.ts";
import { type ContractReference, controllerOf, idOf, type KubeObject, keyFor, keyOf } from "../../api/object.ts";
import type { Cluster, KubeadmControlPlane, MachineDeployment, MachineSet } from "../../api/types.ts";
import { isControlPlaneMachine } from "../../controllers/cluster/census.ts";
import { templateRefsOf } from "../../controllers/pool/methods.ts";
import { clusterKeyOf } from "../../kube/indexes.ts";
import type { ObjectSet } from "../object-set.ts";

/** Stand-ins for what the input refers to and leaves out. Missing context narrows a plan; it does not stop one. */

/** Fills a stand-in template. It differs from one to the next, so that a switch between two never passes for no change. */
export const unknownContent = "unknownContentOf";

const hostedPlane = { apiGroup: "controlplane.cluster.x-k8s.io", kind: "UnknownControlPlane" };

const standIn = (
  namespace: string | undefined,
  { apiGroup, kind, name }: ContractReference,
  spec: object = {},
): KubeObject => ({
  apiVersion: `${apiGroup}/v1beta2`,
  kind,
  metadata: { name, namespace },
  spec,
});

export function templatesOf(pool: MachineDeployment | MachineSet | KubeadmControlPlane): ContractReference[] {
  if (pool.kind !== "KubeadmControlPlane") return templateRefsOf(pool as MachineSet);
  const ref = (pool as KubeadmControlPlane).spec.machineTemplate?.spec?.infrastructureRef;
  return ref ? [ref] : [];
}

const poolsIn = (objects: ObjectSet): (MachineDeployment | MachineSet | KubeadmControlPlane)[] => [
  ...objects.all(kinds.KubeadmControlPlane),
  ...objects.all(kinds.MachineDeployment),
  ...objects.all(kinds.MachineSet),
];

/** Adds the stand-ins to both sides, and says what they are. */
export function completeContext(from: ObjectSet, to: ObjectSet): Finding[] {
  const missing: KubeObject[] = [];
  const supply = (object: KubeObject, existedBefore: boolean): void => {
    // What --to brings is the best guess at what was there.
    const known = to.twinOf(object);
    if (existedBefore) from.put(known ?? object);
    if (known) return;
    to.put(object);
    missing.push(object);
  };

  for (const side of [from, to]) {
    supplyClusters(side, (cluster) => supply(cluster, side === from));
    for (const cluster of side.all(kinds.Cluster)) {
      for (const ref of [cluster.spec?.infrastructureRef, cluster.spec?.controlPlaneRef]) {
        if (!ref || side.referenced(cluster, ref) || ref.kind === "KubeadmControlPlane") continue;
        supply(standIn(cluster.metadata.namespace, ref), side === from);
      }
    }
  }
  const planeless = hostControlPlanes(from, to);

  const kindsLeftOut = new Set<string>();
  const leftOutClusters = new Set(missing.filter(({ kind }) => kind === "Cluster").map(keyOf));
  for (const side of [from, to]) {
    for (const pool of poolsIn(side)) {
      for (const ref of templatesOf(pool)) {
        if (side.referenced(pool, ref)) continue;
        if (side === from) kindsLeftOut.add(ref.kind);
        // Where the input has the other templates, a new name that has none is a mistake, and the rollout will stall on it.
        else if (!kindsLeftOut.has(ref.kind) && !leftOutClusters.has(clusterKeyOf(pool) ?? "")) continue;
        supply(
          standIn(pool.metadata.namespace, ref, { template: { spec: { [unknownContent]: ref.name } } }),
          side === from,
        );
      }
    }
  }

  const objects = [...missing.filter(({ kind }) => kind !== hostedPlane.kind).map(idOf), ...planeless];
  if (objects.length === 0) return [];
  const message = `The input refers to ${objects.length === 1 ? objects[0] : `${objects.length} objects`} that it does not include. The plan takes ${objects.length === 1 ? "it" : "them"} to exist and be healthy.`;
  return [
    {
      severity: "warning",
      code: "MissingContext",
      message,
      fix: "Add the missing objects to --from or --to.",
      objects,
    },
  ];
}

function supplyClusters(side: ObjectSet, supply: (cluster: KubeObject) => void): void {
  const claimed = new Set(
    side.all(kinds.Cluster).map(({ metadata, spec }) => keyFor(metadata.namespace, spec?.controlPlaneRef?.name ?? "")),
  );
  const cluster = (namespace: string | undefined, name: string, spec: Cluster["spec"]): void => {
    if (side.get(kinds.Cluster, namespace, name)) return;
    const object = { apiVersion: kinds.Cluster.apiVersion, kind: "Cluster", metadata: { name, namespace }, spec };
    supply(object);
    if (!side.twinOf(object)) side.put(object);
  };
  for (const plane of side.all(kinds.KubeadmControlPlane)) {
    if (claimed.has(keyOf(plane))) continue;
    const { name, namespace } = plane.metadata;
    const clusterName =
      clusterKeyOf(plane)?.split("/").at(-1) ?? controllerOf(plane)?.name ?? name.replace(/-control-plane$/, "");
    cluster(namespace, clusterName, { controlPlaneRef: { apiGroup: hostedPlane.apiGroup, kind: plane.kind, name } });
  }
  for (const { metadata, spec } of [
    ...side.all(kinds.MachineDeployment),
    ...side.all(kinds.MachineSet),
    ...side.all(kinds.MachinePool),
  ]) {
    cluster(metadata.namespace, spec.clusterName, {});
  }
}

/** A cluster whose control plane the input does not describe is taken to have one that is managed elsewhere. */
function hostControlPlanes(from: ObjectSet, to: ObjectSet): string[] {
  const ownMachines = new Set(
    to
      .all(kinds.Machine)
      .filter((one) => isControlPlaneMachine(one) && !controllerOf(one))
      .map(clusterKeyOf),
  );
  const missing: string[] = [];
  for (const cluster of to.all(kinds.Cluster)) {
    const ref = cluster.spec?.controlPlaneRef;
    if (cluster.spec?.topology || ownMachines.has(keyOf(cluster))) continue;
    const before = from.twinOf(cluster);
    if (ref && before?.spec?.controlPlaneRef && !from.referenced(cluster, ref) && to.referenced(cluster, ref)) {
      from.put(to.referenced(cluster, ref) as KubeObject);
    }
    if (to.referenced(cluster, ref)) continue;
    const { name, namespace } = cluster.metadata;
    if (ref) missing.push(`${ref.kind}/${keyFor(namespace, ref.name)}`);
    const controlPlaneRef = { ...hostedPlane, name };
    for (const side of before ? [from, to] : [to]) {
      side.put(mergePatch(side.twinOf(cluster) as Cluster, { spec: { controlPlaneRef } }));
      side.put(standIn(namespace, controlPlaneRef));
    }
  }
  return missing;
}
