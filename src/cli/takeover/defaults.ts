import { labels } from "../../api/keys.ts";
import { withPrefix } from "../../api/kubernetes-version.ts";
import type { KubeObject } from "../../api/object.ts";
import type {
  Cluster,
  ClusterResourceSet,
  ExtensionConfig,
  KindName,
  KubeadmControlPlane,
  KubeadmControlPlaneTemplate,
  Machine,
  MachineDeployment,
  MachineHealthCheck,
  MachinePool,
  MachineSet,
} from "../../api/types.ts";
import { selectorOf } from "../../controllers/pool/objects.ts";
import { replicasOf } from "../../rollout/pool/policy.ts";

/**
 * What our controllers resolve as they read, and upstream's expect to find stored, as merge patches. Its webhooks
 * would add it only at an object's next write, and by then a version without its "v" has replaced machines.
 */

const inCluster = (clusterName: string, spec: object): object => ({
  metadata: { labels: { [labels.clusterName]: clusterName } },
  spec,
});

function pool(object: MachineDeployment | MachineSet, more?: object): object {
  const selector = selectorOf(object);
  const version = withPrefix(object.spec.template.spec.version);
  const template = { metadata: { labels: selector.matchLabels }, spec: { version } };
  return inCluster(object.spec.clusterName, { replicas: replicasOf(object), selector, template, ...more });
}

function poolStrategy({ spec }: MachineDeployment): object {
  const { type = "RollingUpdate", rollingUpdate } = spec.rollout?.strategy ?? {};
  if (type !== "RollingUpdate") return { type };
  return { type, rollingUpdate: { maxSurge: 1, maxUnavailable: 0, ...rollingUpdate } };
}

const defaults: { [K in KindName]?: (object: never) => object } = {
  Cluster: ({ spec: { topology } }: Cluster) => ({
    spec: topology && { topology: { version: withPrefix(topology.version) } },
  }),
  ClusterResourceSet: ({ spec }: ClusterResourceSet) => ({ spec: { strategy: spec.strategy ?? "ApplyOnce" } }),
  ExtensionConfig: ({ spec }: ExtensionConfig) => ({ spec: { namespaceSelector: spec.namespaceSelector ?? {} } }),
  KubeadmControlPlane: ({ spec: { replicas = 1, version, rollout } }: KubeadmControlPlane) => {
    const rollingUpdate = { maxSurge: 1, ...rollout?.strategy?.rollingUpdate };
    const strategy = { type: "RollingUpdate", rollingUpdate };
    return { spec: { replicas, version: withPrefix(version), rollout: { strategy } } };
  },
  KubeadmControlPlaneTemplate: ({ spec }: KubeadmControlPlaneTemplate) => ({
    spec: spec.template.spec?.rollout?.strategy && {
      template: { spec: { rollout: { strategy: { type: "RollingUpdate" } } } },
    },
  }),
  Machine: ({ spec }: Machine) => inCluster(spec.clusterName, { version: withPrefix(spec.version) }),
  MachineDeployment: (object: MachineDeployment) => pool(object, { rollout: { strategy: poolStrategy(object) } }),
  MachineHealthCheck: ({ spec }: MachineHealthCheck) =>
    inCluster(spec.clusterName, { checks: { nodeStartupTimeoutSeconds: 600, ...spec.checks } }),
  MachinePool: ({ spec: { clusterName, replicas = 1, template } }: MachinePool) => {
    const bootstrap = template.spec.bootstrap ?? { dataSecretName: "" };
    const spec = { version: withPrefix(template.spec.version), bootstrap };
    return inCluster(clusterName, { replicas, template: { spec } });
  },
  MachineSet: pool,
};

export const defaultsFor = (object: KubeObject): object => defaults[object.kind as KindName]?.(object as never) ?? {};
