import { maxPodsOf, type NetworkMode } from "../../aks/addresses.ts";
import { word } from "../../aks/model.ts";
import { nodesOf, type Settings } from "../../aks/settings.ts";
import { textOf } from "../../aks/values.ts";
import type { Work } from "../../aks/work.ts";
import { annotations } from "../../api/keys.ts";
import type { Labels } from "../../api/kubernetes.ts";
import type { KubeObject } from "../../api/object.ts";
import { zoneLabel } from "../../simulator/node.ts";
import type { Rule } from "../../updater/rules.ts";

/** AKS pools as the objects that the controllers act on. Nothing named here reaches a report. */

export const poolLabel = "kubernetes.azure.com/agentpool";

/** A reimage is an update in place that needs a drain. */
export const reimage: Rule = {
  name: "reimage",
  paths: [["machine", "version"]],
  affectsAvailability: true,
  timeoutSeconds: 86_400,
};

export interface Stage {
  works: Work[];
  mode: NetworkMode;
  location: string | undefined;
  /** Whether pools are drained as they are deleted, which AKS may or may not do. */
  drainsDeletions?: boolean;
}

const infrastructure = "infrastructure.cluster.x-k8s.io";
const controlPlane = "controlplane.cluster.x-k8s.io";
const capacity = "capacity.cluster-autoscaler.kubernetes.io";

const object = (group: string, kind: string, name: string, spec: object, notes?: Labels): KubeObject => ({
  apiVersion: `${group}/v1beta2`,
  kind,
  metadata: { name, namespace: "aks", annotations: notes },
  spec,
});

export const standInName = (index: number): string => `standin${index}`;

/** What AKS puts on each of a pool's Nodes. */
export function registrationOf(
  settings: Settings,
  mode: NetworkMode,
): { labels: Labels; taints: string[]; maxPods?: number } {
  const { pool, isSpot } = settings;
  const size = textOf(settings.raw("vm_size"));
  const priority = "kubernetes.azure.com/scalesetpriority";
  const isReserved = word(pool, "only_critical_addons_enabled") === "true";
  return {
    labels: {
      agentpool: pool.name,
      [poolLabel]: pool.name,
      "kubernetes.azure.com/mode": settings.isSystem ? "system" : "user",
      "kubernetes.io/os": word(pool, "os_type") === "windows" ? "windows" : "linux",
      // A "p" among a size's features stands for an Arm processor.
      ...(size && {
        "node.kubernetes.io/instance-type": size,
        "kubernetes.io/arch": /_[A-Z]+\d+[a-z]*p/.test(size) ? "arm64" : "amd64",
      }),
      ...(isSpot && { [priority]: "spot" }),
      ...settings.labels,
    },
    taints: [
      ...new Set([
        ...settings.list("node_taints"),
        ...(isSpot ? [`${priority}=spot:NoSchedule`] : []),
        ...(isReserved ? ["CriticalAddonsOnly=true:NoSchedule"] : []),
      ]),
    ],
    maxPods: maxPodsOf(settings, mode),
  };
}

export const zoneLabels = (location: string | undefined, zone: string | undefined): Labels =>
  zone === undefined
    ? {}
    : {
        [zoneLabel]: `${location ?? "zone"}-${zone}`,
        "topology.disk.csi.azure.com/zone": `${location ?? "zone"}-${zone}`,
      };

export const isRemade = ({ runs, operation }: Work): boolean =>
  runs && (operation === "rotate" || operation === "replace");

/** The budget that the operation really has. */
export function budgetOf(work: Work): { maxSurge: number; maxUnavailable: number } {
  if (!isRemade(work)) return { maxSurge: work.maxSurge, maxUnavailable: work.maxUnavailable };
  const overlaps = work.operation === "rotate" || work.pool.resource.createsFirst;
  return overlaps
    ? { maxSurge: Math.max(work.nodes, work.nodesBefore), maxUnavailable: 0 }
    : { maxSurge: 0, maxUnavailable: work.nodes };
}

function rolloutOf(work: Work): object {
  const strategy = { type: "RollingUpdate", rollingUpdate: budgetOf(work) };
  if (work.operation !== "upgrade" || !work.runs) return { strategy, inPlace: { policy: "Never" } };
  if (!work.drains) return { strategy };
  const { settings, nodes, maxSurge, maxUnavailable } = work;
  const blocked = settings.amount("max_blocked_nodes");
  const drain = {
    timeoutSeconds: settings.drainMinutes * 60,
    onTimeout: settings.cordons ? "Quarantine" : "Stop",
    maxQuarantined: blocked ? nodesOf(blocked, nodes) : maxSurge || maxUnavailable,
  };
  return { strategy, drain, soakSeconds: settings.soakMinutes * 60 };
}

function deploymentOf(
  work: Work,
  index: number,
  changed: boolean,
  { mode, location, drainsDeletions }: Stage,
): KubeObject {
  const { labels, taints, maxPods } = registrationOf((!changed && work.earlier) || work.settings, mode);
  const zones = work.settings.list("zones");
  const allLabels = { ...labels, ...(zones.length === 1 && zoneLabels(location, zones[0])) };
  const notes = {
    [`${capacity}/labels`]: Object.entries(allLabels)
      .map((pair) => pair.join("="))
      .join(),
    [`${capacity}/taints`]: taints.join(),
    ...(maxPods && { [`${capacity}/maxPods`]: String(maxPods) }),
  };
  const drains = work.drains || (drainsDeletions && work.operation !== "upgrade");
  const spec = {
    clusterName: "aks",
    replicas: changed ? work.nodes : work.nodesBefore,
    rollout: rolloutOf(work),
    template: {
      metadata: { annotations: drains ? {} : { [annotations.excludeNodeDraining]: "" } },
      spec: {
        clusterName: "aks",
        version: changed && work.operation === "upgrade" ? "v1.33.1" : "v1.33.0",
        bootstrap: { dataSecretName: "aks" },
        infrastructureRef: {
          apiGroup: infrastructure,
          kind: "ScaleSetMachineTemplate",
          name: changed && isRemade(work) ? "new" : "old",
        },
      },
    },
  };
  return object("cluster.x-k8s.io", "MachineDeployment", standInName(index), spec, notes);
}

export function objectsOf(stage: Stage): { from: KubeObject[]; to: KubeObject[] } {
  const shared = [
    object("cluster.x-k8s.io", "Cluster", "aks", {
      infrastructureRef: { apiGroup: infrastructure, kind: "ManagedCluster", name: "aks" },
      controlPlaneRef: { apiGroup: controlPlane, kind: "ManagedControlPlane", name: "aks" },
    }),
    object(infrastructure, "ManagedCluster", "aks", {}),
    object(controlPlane, "ManagedControlPlane", "aks", {}),
    ...["old", "new"].map((name) =>
      object(infrastructure, "ScaleSetMachineTemplate", name, { template: { spec: { name } } }),
    ),
  ];
  return {
    from: [...shared, ...stage.works.map((work, index) => deploymentOf(work, index, false, stage))],
    to: [...shared, ...stage.works.map((work, index) => deploymentOf(work, index, work.runs, stage))],
  };
}
