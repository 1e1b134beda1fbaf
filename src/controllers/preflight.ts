import type { Hold } from "../api/conditions.ts";
import { kinds } from "../api/kinds.ts";
import { compareVersions } from "../api/kubernetes-version.ts";
import { type KubeObject, kindNamed } from "../api/object.ts";
import type { Cluster, MachineTemplate } from "../api/types.ts";
import type { Kube } from "../kube/client.ts";
import { pendingVersion, preflightHold } from "../rollout/preflight.ts";
import { topologyAnnotations } from "../topology/keys.ts";

const skipChecks = "machineset.cluster.x-k8s.io/skip-preflight-checks";

export const upgradeFacts = (cluster: Cluster | undefined) => ({
  controlPlaneRef: cluster?.spec?.controlPlaneRef,
  target: cluster?.spec?.topology?.version,
  step: cluster?.metadata.annotations?.[topologyAnnotations.upgradeStep],
});

interface Versioned {
  spec?: { version?: string };
  status?: { version?: string; versions?: { version: string }[] };
}

export function versionsOf(controlPlane: KubeObject | undefined) {
  if (!controlPlane) return undefined;
  const { spec, status } = controlPlane as Versioned;
  const lowest = status?.versions?.map(({ version }) => version).sort(compareVersions)[0];
  return { desired: spec?.version, running: lowest ?? status?.version };
}

const skippedBy = (object: KubeObject | undefined): string | undefined => object?.metadata.annotations?.[skipChecks];

/** Why this MachineSet may not create a machine now. */
export function workerPreflight(
  kube: Kube,
  set: KubeObject & { spec: { clusterName: string; template: MachineTemplate } },
): Hold | undefined {
  const { namespace } = set.metadata;
  const {
    controlPlaneRef: ref,
    target,
    step,
  } = kube.select(kinds.Cluster, namespace, set.spec.clusterName, upgradeFacts);
  if (!ref) return undefined;
  const controlPlane = `${ref.kind}/${ref.name}`;
  const { version: worker, bootstrap } = set.spec.template.spec;
  const config = bootstrap?.configRef;
  const configKind = config && kindNamed(config.apiGroup, config.kind);
  const skip = skippedBy(set) || (configKind && kube.select(configKind, namespace, config.name, skippedBy));
  const versions = kube.select(kindNamed(ref.apiGroup, ref.kind), namespace, ref.name, versionsOf);
  if (!versions) {
    if (skip?.includes("All")) return undefined;
    return { reason: "AwaitingControlPlane", message: `${controlPlane} does not exist.` };
  }
  const { desired, running } = versions;
  if (!desired) return undefined;
  const view = {
    controlPlane,
    desired,
    running,
    worker,
    hasTopology: target !== undefined,
    pending: pendingVersion(desired, target, step),
    joinsWithKubeadm: configKind === kinds.KubeadmConfigTemplate,
  };
  return preflightHold(view, skip);
}
