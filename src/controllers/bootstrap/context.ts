/** What a KubeadmConfig needs to know of its owner and its Cluster: so little that a rollout seldom wakes it. */
import { kinds } from "../../api/kinds.ts";
import { isDeleting, type KubeObject, kindOf } from "../../api/object.ts";
import type { Cluster, KubeadmConfig, Machine, MachinePool } from "../../api/types.ts";
import type { Kube } from "../../kube/client.ts";
import type { Pass } from "../../kube/manager.ts";
import type { ClusterSettings } from "../../kubeadm/config.ts";
import { addressOf } from "../../kubeadm/kubeconfig.ts";
import { isControlPlaneMachine } from "../cluster/census.ts";
import { type ClusterFacts, clusterFacts } from "../cluster/facts.ts";
import type { Ports } from "../ports.ts";

export interface Owner {
  role: "controlPlane" | "worker" | "pool";
  name: string;
  cluster: string;
  version: string;
  configName: string | undefined;
  dataSecretName: string | undefined;
  hasNode: boolean;
  deleting: boolean;
}

function ownerFacts(
  owner: KubeObject,
  spec: MachinePool["spec"]["template"]["spec"],
  role: Owner["role"],
  hasNode: boolean,
): Owner {
  const { clusterName: cluster, version = "", bootstrap } = spec;
  const { name } = owner.metadata;
  return {
    role,
    name,
    cluster,
    version,
    configName: bootstrap?.configRef?.name,
    dataSecretName: bootstrap?.dataSecretName,
    hasNode,
    deleting: isDeleting(owner),
  };
}

const machineFacts = (machine: Machine | undefined): Owner | undefined =>
  machine &&
  ownerFacts(
    machine,
    machine.spec,
    isControlPlaneMachine(machine) ? "controlPlane" : "worker",
    !!machine.status?.nodeRef,
  );

const poolFacts = (pool: MachinePool | undefined): Owner | undefined =>
  pool && ownerFacts(pool, pool.spec.template.spec, "pool", !!pool.status?.nodeRefs?.length);

export function ownerOf(kube: Kube, { metadata }: KubeadmConfig): Owner | undefined {
  for (const reference of metadata.ownerReferences ?? []) {
    const kind = kindOf(reference);
    if (kind === kinds.Machine) return kube.select(kinds.Machine, metadata.namespace, reference.name, machineFacts);
    if (kind === kinds.MachinePool)
      return kube.select(kinds.MachinePool, metadata.namespace, reference.name, poolFacts);
  }
  return undefined;
}

export function clusterView(cluster: Cluster | undefined): (ClusterFacts & ClusterSettings) | undefined {
  const facts = clusterFacts(cluster);
  if (!cluster || !facts) return undefined;
  const network = cluster.spec?.clusterNetwork;
  return {
    ...facts,
    name: cluster.metadata.name,
    address: addressOf(cluster.spec?.controlPlaneEndpoint),
    serviceDomain: network?.serviceDomain,
    serviceCidrs: network?.services?.cidrBlocks,
    podCidrs: network?.pods?.cidrBlocks,
  };
}

/** One pass over one KubeadmConfig. */
export interface Context {
  ports: Ports;
  pass: Pass;
  /** Replaced when the pass writes to it. */
  config: KubeadmConfig;
  namespace: string;
  owner: Owner;
  cluster: ClusterFacts & ClusterSettings;
}

/** Ends a pass whose data cannot be made yet. The message goes into a condition. */
export class Waiting extends Error {
  override name = "Waiting";
  readonly condition: "DataSecretAvailable" | "CertificatesAvailable";

  constructor(what: string, condition: Waiting["condition"] = "DataSecretAvailable") {
    super(`Waiting for ${what}`);
    this.condition = condition;
  }
}
