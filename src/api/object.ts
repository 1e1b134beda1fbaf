/** What every Kubernetes object shares. Objects are immutable: code builds new ones and shares the rest. */

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
  blockOwnerDeletion?: boolean;
}

export interface ManagedFields {
  manager?: string;
  operation?: string;
  apiVersion?: string;
  subresource?: string;
  fieldsType?: string;
  fieldsV1?: FieldSet;
}

export interface FieldSet {
  [field: string]: FieldSet;
}

export interface ObjectMeta {
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  deletionGracePeriodSeconds?: number;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  finalizers?: string[];
  ownerReferences?: OwnerReference[];
  managedFields?: ManagedFields[];
}

export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta;
  spec?: unknown;
  status?: unknown;
}

export interface Condition {
  type: string;
  status: "True" | "False" | "Unknown";
  reason: string;
  message: string;
  lastTransitionTime: string;
  observedGeneration?: number;
}

/** A v1beta2 reference to a provider's object in the holder's namespace. */
export interface ContractReference {
  apiGroup: string;
  kind: string;
  name: string;
}

/** A group and kind. There is one instance for each, so they compare with `===`. */
export interface Kind<T extends KubeObject = KubeObject> {
  readonly group: string;
  readonly kind: string;
  /** The version that we speak. Unset for a provider's kind, whose CRD labels decide. */
  apiVersion?: string;
  /** Never set: it only carries the type. */
  readonly type?: T;
}

const kindsByGroup = new Map<string, Map<string, Kind>>();

export function kindNamed<T extends KubeObject = KubeObject>(group: string, kind: string): Kind<T> {
  let found = kindsByGroup.get(group)?.get(kind);
  if (!found) {
    found = { group, kind };
    kindsByGroup.set(group, (kindsByGroup.get(group) ?? new Map<string, Kind>()).set(kind, found));
  }
  return found as Kind<T>;
}

const groupsByApiVersion = new Map<string, string>();

export function groupOf(apiVersion: string): string {
  let group = groupsByApiVersion.get(apiVersion);
  if (group === undefined) {
    group = apiVersion.slice(0, Math.max(0, apiVersion.indexOf("/")));
    groupsByApiVersion.set(apiVersion, group);
  }
  return group;
}

/** The kind of an object, an owner reference or a template reference. */
export function kindOf<T extends KubeObject>(object: T): Kind<T>;
export function kindOf(reference: { apiVersion: string; kind: string }): Kind;
export function kindOf({ apiVersion, kind }: { apiVersion: string; kind: string }): Kind {
  return kindNamed(groupOf(apiVersion), kind);
}

export type KnownKind<T extends KubeObject> = Kind<T> & { apiVersion: string };

export function defineKind<T extends KubeObject>(apiVersion: string, kind: string): KnownKind<T> {
  return Object.assign(kindNamed<T>(groupOf(apiVersion), kind), { apiVersion });
}

export const keyFor = (namespace: string | undefined, name: string): string =>
  namespace ? `${namespace}/${name}` : name;

/** `namespace/name`, or the name alone for a cluster-scoped object. */
export const keyOf = ({ metadata }: KubeObject): string => keyFor(metadata.namespace, metadata.name);

/** `Kind/namespace/name`, as findings and messages name objects. */
export const idOf = (object: KubeObject): string => `${object.kind}/${keyOf(object)}`;

export const controllerOf = (object: KubeObject): OwnerReference | undefined =>
  object.metadata.ownerReferences?.find((owner) => owner.controller);

export const ownerReferenceTo = ({ apiVersion, kind, metadata }: KubeObject): OwnerReference => ({
  apiVersion,
  kind,
  name: metadata.name,
  uid: metadata.uid ?? "",
});

export const controllerReferenceTo = (owner: KubeObject): OwnerReference => ({
  ...ownerReferenceTo(owner),
  controller: true,
  blockOwnerDeletion: true,
});

export const isDeleting = (object: KubeObject): boolean => object.metadata.deletionTimestamp !== undefined;

export const hasAnnotation = (object: KubeObject, key: string): boolean =>
  object.metadata.annotations?.[key] !== undefined;

let lastSecond = Number.NaN;
let lastTimestamp = "";

/** Milliseconds as the API stores a time: RFC 3339, in whole seconds. */
export function timestamp(milliseconds: number): string {
  const second = Math.floor(milliseconds / 1000);
  if (second !== lastSecond) {
    lastSecond = second;
    lastTimestamp = `${new Date(second * 1000).toISOString().slice(0, -5)}Z`;
  }
  return lastTimestamp;
}

/** Orders text the same way in every locale, as Kubernetes does. */
export const compareText = (a: string, b: string): number => (a < b ? -1 : a > b ? 1 : 0);

export const byName = (a: KubeObject, b: KubeObject): number => compareText(a.metadata.name, b.metadata.name);
