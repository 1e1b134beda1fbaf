import { verdict, withConditions } from "../api/conditions.ts";
import { mergePatch, valueAt } from "../api/json.ts";
import { kinds } from "../api/kinds.ts";
import { k8s, type Node } from "../api/kubernetes.ts";
import { type ContractReference, controllerOf, isDeleting, type KubeObject, kindOf } from "../api/object.ts";
import type { Cluster, Machine } from "../api/types.ts";
import { ensureCertificates } from "../controllers/bootstrap/secrets.ts";
import { clusterOf, isPaused } from "../controllers/cluster/facts.ts";
import { isInitialized, kindOfRef, referenced, textAt } from "../controllers/contract.ts";
import { nodeOf } from "../controllers/machine/node.ts";
import type { Ports } from "../controllers/ports.ts";
import type { Kube } from "../kube/client.ts";
import { type Controller, ignoresStatus, type Pass } from "../kube/manager.ts";
import { pendingHooksOf } from "../rollout/marks.ts";
import { nodeFor } from "./node.ts";

export interface ProviderOptions extends Pick<Ports, "workload" | "pki"> {
  /** In seconds, and read each time that one is needed. */
  durations: { provision: number; delete: number };
  /** Whether this machine ever comes up. By default all do. */
  boots?(machine: Machine): boolean;
  /** Has the last word on a new machine's Node. */
  shapeNode?(node: Node, machine: Machine): Node;
  /** Which provider objects are its business. By default all are. */
  serves?(object: KubeObject): boolean;
}

export const providerFinalizer = "simulated.rollwright.io/machine";

/**
 * Stands in for every provider but kubeadm's: infrastructure, bootstrap and control plane, of whatever kind.
 * It keeps to the provider contract, so it serves the sandbox's real API server as well as a plan.
 */
export const providerControllers = (options: ProviderOptions): Controller[] => [
  clusterProvider(options),
  machineProvider(options),
];

/** Reports an object ready, under both versions of the contract. */
function markReady(kube: Kube, object: KubeObject, now: number, fields: object, condition = "Ready"): Promise<unknown> {
  const conditions = withConditions({ metadata: {} }, [verdict(condition, true, condition)], now);
  const reported = valueAt(object.status, "conditions") as { type: string; status: string }[] | undefined;
  const stands =
    Array.isArray(reported) && reported.some(({ type, status }) => type === condition && status === "True");
  return kube.setStatus(
    object,
    mergePatch(object.status ?? {}, {
      ready: true,
      v1beta2: null,
      conditions: stands ? undefined : conditions,
      ...fields,
    }),
  );
}

const isOwned = (object: KubeObject | undefined): object is KubeObject =>
  Boolean(object?.metadata.ownerReferences?.length);

function clusterProvider({ pki, serves = () => true }: ProviderOptions): Controller<Cluster> {
  return {
    name: "simulated-cluster",
    kind: kinds.Cluster,
    wakesOn: ignoresStatus,
    async reconcile(cluster, pass) {
      const { kube, now } = pass;
      const { metadata, spec } = cluster;
      if (isDeleting(cluster)) return;
      const controlPlaneEndpoint = { host: `${metadata.name}.${metadata.namespace}.invalid`, port: 6443 };
      const withEndpoint = (object: KubeObject): Promise<KubeObject> | KubeObject =>
        textAt(object, "spec", "controlPlaneEndpoint", "host")
          ? object
          : kube.patch(object, { spec: { controlPlaneEndpoint } });
      const infrastructure = referenced(kube, cluster, spec?.infrastructureRef);
      if (isOwned(infrastructure) && serves(infrastructure)) {
        const failureDomains =
          valueAt(infrastructure.status, "failureDomains") ?? valueAt(infrastructure.spec, "failureDomains");
        const listed =
          Array.isArray(failureDomains) && failureDomains.every((domain) => typeof domain?.name === "string");
        await markReady(kube, await withEndpoint(infrastructure), now, {
          initialization: { provisioned: true },
          ...(listed && { failureDomains }),
        });
      } else if (!spec?.infrastructureRef && spec?.controlPlaneRef && !spec.topology) {
        await withEndpoint(cluster);
      }
      if (spec?.controlPlaneRef?.kind === kinds.KubeadmControlPlane.kind) return;
      const plane = referenced(kube, cluster, spec?.controlPlaneRef);
      if (!isOwned(plane) || !serves(plane)) return;
      await ensureCertificates(pass, pki, { owner: plane, cluster: metadata.name, generate: true });
      const version = textAt(plane, "spec", "version");
      const replicas = valueAt(plane.spec, "replicas");
      const counters = { replicas, readyReplicas: replicas, availableReplicas: replicas, upToDateReplicas: replicas };
      const flags = {
        initialized: true,
        initialization: { controlPlaneInitialized: true },
        externalManagedControlPlane: true,
      };
      await markReady(kube, plane, now, { ...flags, ...counters, version, versions: null }, "Available");
    },
  };
}

/** The rest of such an object is the provider's own work, which need not wake it. */
const lifeOf = (object: KubeObject | undefined): unknown => object && [controllerOf(object)?.uid, isDeleting(object)];

function machineProvider(options: ProviderOptions): Controller<Machine> {
  const { durations, boots = () => true, serves = () => true } = options;
  return {
    name: "simulated-machine",
    kind: kinds.Machine,
    wakesOn: ignoresStatus,
    async reconcile(machine, pass) {
      const { kube, now } = pass;
      const cluster = clusterOf(kube, machine);
      // A kubelet knows nothing of pauses.
      if (machine.status?.nodeRef && !isDeleting(machine)) await followUpdate(options, pass, machine);
      if (isPaused(machine, cluster)) return;
      const isOurs = (object: KubeObject | undefined): object is KubeObject =>
        object !== undefined && controllerOf(object)?.uid === machine.metadata.uid && serves(object);
      const read = (ref: ContractReference | undefined): KubeObject | undefined =>
        ref && kube.get(kindOfRef(ref), machine.metadata.namespace, ref.name, lifeOf);
      const config = read(machine.spec.bootstrap.configRef);
      if (
        isOurs(config) &&
        kindOf(config) !== kinds.KubeadmConfig &&
        !isInitialized(kube, config, "dataSecretCreated")
      ) {
        await markReady(kube, config, now, {
          dataSecretName: config.metadata.name,
          initialization: { dataSecretCreated: true },
        });
      }
      const stored = read(machine.spec.infrastructureRef);
      if (!isOurs(stored)) return;
      if (stored.metadata.deletionTimestamp) {
        const goneAt = Date.parse(stored.metadata.deletionTimestamp) + durations.delete * 1000;
        if (now < goneAt && durations.delete > 0) pass.wakeAt(goneAt);
        else await kube.setFinalizer(stored, providerFinalizer, false);
        return;
      }
      if (machine.status?.nodeRef) return;
      if (
        isDeleting(machine) ||
        !cluster?.infrastructureProvisioned ||
        machine.spec.bootstrap.dataSecretName === undefined
      )
        return;
      const infrastructure = await kube.setFinalizer(stored, providerFinalizer, true);
      if (!boots(machine)) return;
      const workload = options.workload(pass, machine.metadata.namespace ?? "", machine.spec.clusterName);
      if (!workload || nodeOf(workload, machine) || pass.postpone(durations.provision * 1000)) return;

      const providerID =
        textAt(infrastructure, "spec", "providerID") ??
        `simulated://${machine.metadata.namespace}/${machine.metadata.name}`;
      // The cache may show the Machine's data before its config, and a Node registers its labels only once.
      const ref = machine.spec.bootstrap.configRef;
      const booted = config ?? (ref && (await kube.api.get(kindOfRef(ref), machine.metadata.namespace, ref.name)));
      const plain = nodeFor(machine, booted, providerID, now);
      const node = options.shapeNode?.(plain, machine) ?? plain;
      if (!workload.select(k8s.Node, undefined, node.metadata.name, Boolean)) await workload.create(node);
      const addresses = [{ type: "Hostname", address: node.metadata.name }];
      await markReady(kube, await kube.patch(infrastructure, { spec: { providerID } }), now, {
        initialization: { provisioned: true },
        addresses,
      });
    },
  };
}

/** An in-place update of the version shows on the Node. */
async function followUpdate({ workload }: ProviderOptions, pass: Pass, machine: Machine): Promise<void> {
  if (!pendingHooksOf(machine).includes("UpdateMachine") || !machine.spec.version) return;
  const cluster = workload(pass, machine.metadata.namespace ?? "", machine.spec.clusterName);
  const node = cluster && nodeOf(cluster, machine);
  if (node)
    await cluster.setStatus(node, mergePatch(node.status, { nodeInfo: { kubeletVersion: machine.spec.version } }));
}
