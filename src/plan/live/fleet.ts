import { convertObject } from "../../api/conversion/index.ts";
import { InputError } from "../../api/errors.ts";
import type { Finding } from "../../api/finding.ts";
import { isObject } from "../../api/json.ts";
import { kinds } from "../../api/kinds.ts";
import { groupOf, type Kind, type KnownKind, type KubeObject, kindOf } from "../../api/object.ts";
import type { Cluster, KindName } from "../../api/types.ts";
import { olderVersionsOf } from "../../api/versions.ts";
import { type Api, failedWith } from "../../kube/port.ts";
import { isFleetObject } from "../change.ts";

const fleetKinds: KnownKind<KubeObject>[] = [
  kinds.Cluster,
  kinds.ClusterClass,
  kinds.KubeadmControlPlane,
  kinds.MachineDeployment,
  kinds.MachineSet,
  kinds.MachinePool,
  kinds.Machine,
  kinds.MachineHealthCheck,
  kinds.MachineDrainRule,
];

/** The objects in the first of these versions that is served, or undefined if none is. */
async function listServed(api: Api, kind: Kind, versions: (string | undefined)[], namespace: string | undefined) {
  for (const apiVersion of new Set(versions)) {
    try {
      return await api.list({ group: kind.group, kind: kind.kind, apiVersion }, { namespace });
    } catch (error) {
      if (!failedWith(error, 404)) throw error;
    }
  }
  return undefined;
}

/** One of our kinds in v1beta2, also from a cluster that serves only the version before it. */
export async function listOurs<T extends KubeObject>(api: Api, kind: KnownKind<T>, namespace?: string) {
  const older = `${kind.group}/${olderVersionsOf(kind.kind as KindName).at(-1)}`;
  const objects = await listServed(api, kind, [kind.apiVersion, older], namespace);
  return objects?.map((object) => convertObject(object, kind.apiVersion) as T);
}

/** A kind to read in one namespace. Without a version, its CRD's contract label decides. */
interface Wanted {
  group: string;
  kind: string;
  apiVersion?: string;
  namespace?: string;
}

const referenceFields = new Set(["infrastructureRef", "controlPlaneRef", "configRef", "templateRef"]);

function referencesIn(value: unknown, namespace: string | undefined): Wanted[] {
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([field, child]) => {
    if (!referenceFields.has(field) || !isObject(child)) return referencesIn(child, namespace);
    const { apiGroup, apiVersion, kind } = child as Record<string, string | undefined>;
    const group = apiGroup ?? groupOf(apiVersion ?? "");
    // Without a dot it is one of Kubernetes' own kinds, such as Secret, and no provider's.
    return kind && group.includes(".") ? [{ group, kind, apiVersion, namespace }] : [];
  });
}

const ourKinds = new Map<string, KnownKind<KubeObject>>(
  Object.values(kinds).map((kind) => [`${kind.group}/${kind.kind}`, kind]),
);

/** A class may serve clusters in other namespaces, and an edit to it or its templates reaches them all. */
async function namespacesReached(api: Api, to: KubeObject[], findings: Finding[]): Promise<Set<string | undefined>> {
  const own = new Set(to.flatMap(({ metadata }) => metadata.namespace ?? []));
  const reached = new Set<string | undefined>(own);
  const classes = await Promise.all([...own].map((namespace) => listOurs(api, kinds.ClusterClass, namespace)));
  const touchesClass = to.some(({ kind }) => kind === "ClusterClass" || kind.endsWith("Template"));
  if (!touchesClass || !classes.some((some) => some?.length)) return reached;
  try {
    for (const { metadata, spec } of (await listOurs(api, kinds.Cluster)) ?? []) {
      if (own.has(spec?.topology?.classRef.namespace ?? "")) reached.add(metadata.namespace);
    }
  } catch (error) {
    if (!failedWith(error, 403)) throw error;
    findings.push({
      severity: "warning",
      code: "OtherNamespacesUnread",
      message: "Clusters in other namespaces may use these classes, and could not be listed.",
      fix: "Allow `list` on clusters in all namespaces.",
      objects: [],
    });
  }
  return reached;
}

/** The fleet in the namespaces that `to` reaches, with the classes, templates and provider objects that it refers to. */
export async function readFleet(api: Api, to: KubeObject[]): Promise<{ objects: KubeObject[]; findings: Finding[] }> {
  const findings: Finding[] = [];
  const applied = to.filter(isFleetObject);
  const namespaces = [...(await namespacesReached(api, applied, findings))];
  const wantedBy = (object: KubeObject): Wanted[] => {
    const references = referencesIn(object.spec, object.metadata.namespace);
    const classRef = kindOf(object) === kinds.Cluster ? (object as Cluster).spec?.topology?.classRef : undefined;
    return classRef?.namespace ? [...references, { ...kinds.ClusterClass, namespace: classRef.namespace }] : references;
  };
  // A kind in `to` is read in the version that `to` has it in, so that the two can be compared.
  let wanted: Wanted[] = [
    ...applied.map((object) => ({
      ...kindOf(object),
      apiVersion: object.apiVersion,
      namespace: object.metadata.namespace,
    })),
    ...namespaces.flatMap((namespace) => fleetKinds.map((kind) => ({ ...kind, namespace }))),
    ...applied.flatMap(wantedBy),
  ];
  const objects = new Map<string | undefined, KubeObject>();
  const asked = new Set<string>();
  while (wanted.length > 0) {
    const fresh = wanted.filter(({ group, kind, namespace }) => {
      const key = `${group}/${kind}/${namespace}`;
      return !asked.has(key) && asked.add(key);
    });
    const found = (await Promise.all(fresh.map((kind) => list(api, kind)))).flat();
    // A cluster-scoped kind comes again for each namespace.
    for (const object of found) objects.set(object.metadata.uid, object);
    wanted = found.flatMap(wantedBy);
  }
  return { objects: [...objects.values()], findings };
}

async function list(api: Api, wanted: Wanted): Promise<KubeObject[]> {
  const ours = ourKinds.get(`${wanted.group}/${wanted.kind}`);
  const objects = ours
    ? await listOurs(api, ours, wanted.namespace)
    : await listServed(api, wanted, [wanted.apiVersion, undefined], wanted.namespace);
  if (objects || ours !== kinds.Cluster) return objects ?? [];
  throw new InputError(
    "this cluster does not serve Cluster API. Choose the management cluster with --context, or plan from files with --from",
  );
}
