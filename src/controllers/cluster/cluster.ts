import { conditionOf, verdict, withConditions } from "../../api/conditions.ts";
import { equal, valueAt } from "../../api/json.ts";
import { finalizers } from "../../api/keys.ts";
import { kinds } from "../../api/kinds.ts";
import {
  controllerOf,
  controllerReferenceTo,
  idOf,
  isDeleting,
  type KubeObject,
  keyOf,
  ownerReferenceTo,
} from "../../api/object.ts";
import type { Cluster } from "../../api/types.ts";
import type { Kube } from "../../kube/client.ts";
import { byCluster, clusterKeyOf } from "../../kube/indexes.ts";
import type { Controller } from "../../kube/manager.ts";
import { membersBy } from "../../kube/store.ts";
import { isInitialized, referenced } from "../contract.ts";
import { adopt } from "../owners.ts";
import { reportPause } from "../pause.ts";
import type { Ports } from "../ports.ts";
import { activity } from "../summary.ts";
import { censusOf } from "./census.ts";
import { deleteParts } from "./deletion.ts";
import { pausedVerdict, rivalFor } from "./facts.ts";
import { type ClusterObservation, clusterStatus } from "./status.ts";

/** Counters change with every machine, and nothing waits on them, so their writes are merged. */
const countersDelay = 3000;

const standaloneSets = membersBy<KubeObject>((set) => (controllerOf(set) ? undefined : clusterKeyOf(set)));

export function clusterController(ports: Ports): Controller<Cluster> {
  return {
    name: "cluster",
    kind: kinds.Cluster,
    async reconcile(stored, pass) {
      const { kube, now } = pass;
      const paused = pausedVerdict(stored, { paused: stored.spec?.paused === true });
      if (paused.status === "True") return reportPause(pass, stored, paused);
      const seen = { ...observe(kube, stored), paused };
      const cluster = isDeleting(stored) ? stored : await connectParts(kube, stored, seen);
      const deleting = isDeleting(cluster)
        ? await deleteParts(ports, kube, cluster, seen)
        : activity("Deleting", false);
      if (deleting.reason === "DeletionCompleted") {
        await kube.setFinalizer(cluster, finalizers.cluster, false);
        return;
      }
      const status = clusterStatus(cluster, { ...seen, deleting }, now);
      if (equal(status, cluster.status)) return;
      if (equal(awaited(status), awaited(cluster.status)) && pass.defer(countersDelay)) return;
      await kube.setStatus(cluster, status);
    },
  };
}

/** The parts of the status that something else is waiting on. */
const awaited = (status: Cluster["status"]): unknown[] => [
  status?.initialization,
  status?.failureDomains,
  conditionOf({ status }, "Available")?.status === "True",
  conditionOf({ status }, "RollingOut")?.status === "True",
];

type Seen = Omit<ClusterObservation, "deleting" | "paused">;

function observe(kube: Kube, cluster: Cluster): Seen {
  const { metadata, spec, status } = cluster;
  const infrastructure = referenced(kube, cluster, spec?.infrastructureRef);
  const controlPlane = referenced(kube, cluster, spec?.controlPlaneRef);
  const controlPlaneMachines = censusOf(kube, metadata.namespace, metadata.name, "controlPlane");
  // A topology fills in its references a moment after the Cluster appears.
  const needsNoInfrastructure = !spec?.infrastructureRef && !spec?.topology;
  const ownMachineIsUp = !spec?.controlPlaneRef && controlPlaneMachines.withNode > 0;
  return {
    infrastructure,
    infrastructureProvisioned:
      status?.initialization?.infrastructureProvisioned === true ||
      needsNoInfrastructure ||
      isInitialized(kube, infrastructure, "provisioned"),
    controlPlane,
    controlPlaneInitialized:
      status?.initialization?.controlPlaneInitialized === true ||
      ownMachineIsUp ||
      isInitialized(kube, controlPlane, "controlPlaneInitialized"),
    pools: [
      ...kube.list(kinds.MachineDeployment, byCluster, keyOf(cluster)),
      ...kube.list(kinds.MachinePool, byCluster, keyOf(cluster)),
      ...kube.list(kinds.MachineSet, standaloneSets, keyOf(cluster)),
    ],
    controlPlaneMachines,
    workers: censusOf(kube, metadata.namespace, metadata.name, "workers"),
  };
}

/** Takes ownership of the infrastructure and control plane, and takes the endpoint from whichever has one. */
async function connectParts(kube: Kube, stored: Cluster, seen: Seen): Promise<Cluster> {
  const cluster = await kube.setFinalizer(stored, finalizers.cluster, true);
  const owner = cluster.spec?.topology ? controllerReferenceTo(cluster) : ownerReferenceTo(cluster);
  for (const part of [seen.infrastructure, seen.controlPlane]) {
    if (!part) continue;
    const rival = rivalFor(part, cluster);
    if (rival) throw new Error(`${idOf(part)} belongs to Cluster ${rival}`);
    await adopt(kube, part, owner, cluster.metadata.name);
  }
  const known = cluster.spec?.controlPlaneEndpoint;
  if (known?.host && known.port) return cluster;
  const sources = [seen.infrastructureProvisioned && seen.infrastructure, seen.controlPlane];
  const controlPlaneEndpoint = sources
    .map((source) => valueAt(source, "spec", "controlPlaneEndpoint") as typeof known)
    .find((endpoint) => endpoint?.host && endpoint.port);
  if (!controlPlaneEndpoint) return cluster;
  const { host, port } = controlPlaneEndpoint;
  return kube.patch(cluster, { spec: { controlPlaneEndpoint: { host, port } } });
}

/** A restart of the manager, or of one API server, is not an outage. */
const connectionGrace = 50_000;

export function connectionController(ports: Ports): Controller<Cluster> {
  return {
    name: "cluster-connection",
    kind: kinds.Cluster,
    async reconcile(cluster, pass) {
      const { namespace = "", name } = cluster.metadata;
      if (!cluster.status?.initialization?.infrastructureProvisioned) return;
      if (pausedVerdict(cluster, { paused: cluster.spec?.paused === true }).status === "True") return;
      const reached = ports.workload(pass, namespace, name) !== undefined;
      const probe = verdict("RemoteConnectionProbe", reached, reached ? "ProbeSucceeded" : "ProbeFailed");
      if (conditionOf(cluster, probe.type)?.status !== probe.status && !reached && pass.postpone(connectionGrace))
        return;
      await pass.kube.setStatus(cluster, { ...cluster.status, conditions: withConditions(cluster, [probe], pass.now) });
    },
  };
}
