/** What the validating webhook refuses: the rules that CEL cannot state, and those that compare two states. */
import { differences, equal, valueAt } from "./json.ts";
import { annotations } from "./keys.ts";
import { compareVersions, minorsBetween, parseVersion } from "./kubernetes-version.ts";
import { hasAnnotation, type KubeObject } from "./object.ts";
import { follow, type Problem, problemText } from "./problem.ts";
import { emptySpecs, schemaOf } from "./schemas/index.ts";
import { withoutNulls } from "./schemas/tidy.ts";
import type { Cluster, KindName, KubeadmControlPlane, KubeadmControlPlaneTemplate } from "./types.ts";
import { faultsIn } from "./validate.ts";
import { ourKind } from "./versions.ts";

type Transition<T = KubeObject> = (before: T, after: T) => Problem | false;

const problem = (path: string, message: string): Problem => ({ path: path.split("."), message });
const at = (object: KubeObject, path: string): unknown => valueAt(object, ...path.split("."));

const fixed =
  (path: string, unset?: unknown): Transition =>
  (before, after) =>
    differences(at(before, path) ?? unset, at(after, path) ?? unset).length > 0 && problem(path, "cannot be changed");

const kept =
  (path: string): Transition =>
  (before, after) =>
    at(before, path) !== undefined && at(after, path) === undefined && problem(path, "cannot be removed");

const oneMinorAtATime: Transition<KubeadmControlPlane> = ({ spec: { version: from } }, { spec: { version: to } }) => {
  const [major, minor] = parseVersion(from);
  return (
    minorsBetween(from, to) > 1 &&
    problem("spec.version", `cannot go from ${from} to ${to}: upgrade to v${major}.${minor + 1} first`)
  );
};

const clusterConfiguration = "spec.kubeadmConfigSpec.clusterConfiguration";

const sameEtcd: Transition = (before, after) => {
  const path = `${clusterConfiguration}.etcd.external`;
  return !at(before, path) !== !at(after, path) && problem(path, "cannot change between external and local etcd");
};

// How far a version may rise depends on the class, so the topology controller judges that.
const neverOlder: Transition<Cluster> = (before, after) => {
  const [from, to] = [before.spec.topology?.version, after.spec.topology?.version];
  if (!from || !to || hasAnnotation(after, annotations.skipVersionCheck)) return false;
  return compareVersions(to, from) < 0 && problem("spec.topology.version", `cannot go back from ${from} to ${to}`);
};

const adoption = "unsafe.topology.cluster.x-k8s.io/disable-update-class-name-check";

const managedFromTheStart: Transition<Cluster> = (before, after) =>
  !before.spec.topology &&
  after.spec.topology !== undefined &&
  !hasAnnotation(after, adoption) &&
  problem("spec.topology", `cannot be added to an existing Cluster without the annotation ${adoption}`);

/** Upstream once filled in the default strategy, so taking it out again is no change. */
const sameTemplate: Transition<KubeadmControlPlaneTemplate> = (before, after) => {
  const [from, to] = [before, after].map(
    ({
      spec: {
        template: { spec = {} },
      },
    }) => {
      const { after, before, strategy } = spec.rollout ?? {};
      return { ...spec, rollout: { after, before, maxSurge: strategy?.rollingUpdate?.maxSurge ?? 1 } };
    },
  );
  return (
    differences(from, to).length > 0 &&
    problem("spec.template.spec", "cannot be changed: make a template with a new name")
  );
};

const inOneCluster = [fixed("spec.clusterName")];

const transitions: { [K in KindName]?: Transition<never>[] } = {
  Cluster: [
    ...["infrastructureRef", "controlPlaneRef", "topology"].map((name) => kept(`spec.${name}`)),
    managedFromTheStart,
    neverOlder,
  ],
  Machine: inOneCluster,
  MachineSet: inOneCluster,
  MachineDeployment: inOneCluster,
  MachinePool: inOneCluster,
  MachineHealthCheck: inOneCluster,
  KubeadmControlPlane: [
    oneMinorAtATime,
    sameEtcd,
    ...["controlPlaneEndpoint", "certificatesDir", "caCertificateValidityPeriodDays"].map((name) =>
      fixed(`${clusterConfiguration}.${name}`),
    ),
  ],
  KubeadmControlPlaneTemplate: [sameTemplate],
  ClusterResourceSet: [fixed("spec.strategy", "ApplyOnce"), fixed("spec.clusterSelector")],
  ClusterResourceSetBinding: inOneCluster,
  IPAddress: [fixed("spec")],
  IPAddressClaim: [fixed("spec.poolRef")],
};

/**
 * Why a v1beta2 object may not be created (with no `before`) or changed, as "field: problem". A fault that
 * the stored object already had is let through until its field changes, so that no new rule breaks an object.
 */
export function validateChange(before: KubeObject | undefined, after: KubeObject): string[] {
  const kind = ourKind(after);
  if (!kind) return [];
  // The API server checks the rest of the metadata, and a name that it generates is not there yet.
  const judged = ({ apiVersion, metadata, spec }: KubeObject): KubeObject => {
    return withoutNulls(schemaOf(kind), {
      apiVersion,
      kind,
      metadata: { name: metadata.name || "generated", annotations: metadata.annotations },
      spec: spec ?? emptySpecs[kind],
    }) as KubeObject;
  };
  const [old, next] = [before && judged(before), judged(after)];
  if (old && equal(old.spec, next.spec)) return [];
  const faults = faultsIn(kind, next);
  if (!old) return faults.map(problemText);
  const inherited = faults.length > 0 ? faultsIn(kind, old) : [];
  const fresh = faults.filter(
    ({ path, message }) =>
      !inherited.some((fault) => fault.message === message && equal(follow(old, fault.path), follow(next, path))),
  );
  if (fresh.length > 0) return fresh.map(problemText);
  return (transitions[kind] ?? []).flatMap((rule) => (rule as Transition)(old, next) || []).map(problemText);
}
