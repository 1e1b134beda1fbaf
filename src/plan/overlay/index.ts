import { validateChange } from "../../api/admission.ts";
import type { Finding } from "../../api/finding.ts";
import { differences, equal, isObject, type JsonObject, valueAt } from "../../api/json.ts";
import { annotations } from "../../api/keys.ts";
import { kinds } from "../../api/kinds.ts";
import { type FieldSet, groupOf, idOf, type Kind, type KubeObject, keyFor, kindOf } from "../../api/object.ts";
import { appliedBefore, itemKey, keyFieldsOf, lastApplied } from "./applied.ts";

const identityOf = (object: KubeObject): string => `${groupOf(object.apiVersion)}/${idOf(object)}`;

/** Whether it came from an API server, and so holds more than its author wrote. */
const isExported = ({ metadata }: KubeObject): boolean =>
  Boolean(metadata.uid || metadata.resourceVersion || metadata.managedFields) ||
  metadata.annotations?.[annotations.lastApplied] !== undefined;

/** Whether `whole` is `part` with, at most, more fields. */
function extendsValue(whole: unknown, part: unknown): boolean {
  if (Array.isArray(part)) {
    return (
      Array.isArray(whole) && whole.length === part.length && part.every((item, i) => extendsValue(whole[i], item))
    );
  }
  if (!isObject(part)) return part === null || part === undefined || whole === part;
  return isObject(whole) && Object.keys(part).every((name) => extendsValue(whole[name], part[name]));
}

const below = (values: unknown[], name: string): unknown[] =>
  values.map((value) => valueAt(value, name)).filter((value) => value !== undefined && value !== null);

/** `fields` are all managers' field sets at this place, and `before` what earlier applies put here. */
function merge(current: unknown, wanted: unknown, before: unknown[], fields: FieldSet[]): unknown {
  if (wanted === null) return undefined;
  if (wanted === undefined && before.length === 0) return current;
  if (Array.isArray(current) && Array.isArray(wanted ?? [])) {
    return mergeList(current, wanted as unknown[] | undefined, before, fields);
  }
  if (!isObject(wanted ?? current)) return wanted;
  const have = isObject(current) ? current : {};
  const result: JsonObject = {};
  for (const name of new Set([...Object.keys(have), ...Object.keys(wanted ?? {})])) {
    const theirs = below(fields, `f:${name}`) as FieldSet[];
    const value = merge(have[name], valueAt(wanted, name), below(before, name), theirs);
    if (value !== undefined) result[name] = value;
  }
  return wanted === undefined && Object.keys(result).length === 0 ? undefined : result;
}

function mergeList(current: unknown[], wanted: unknown[] | undefined, before: unknown[], fields: FieldSet[]): unknown {
  // Applying the same list again changes nothing, since the server fills in the same defaults.
  if (before.some((list) => equal(list, wanted)) && extendsValue(current, wanted)) return current;
  const keyFields = fields.map(keyFieldsOf).find(Boolean);
  if (!keyFields || before.length === 0) return wanted;
  const keyOfItem = (item: unknown): string => itemKey(item, keyFields);
  const mentioned = new Set([...before.flat(), ...(wanted ?? [])].map(keyOfItem));
  const others = current.filter((item) => !mentioned.has(keyOfItem(item)));
  return others.length > 0 ? [...(wanted ?? []), ...others] : wanted;
}

/** What a manifest can set. A `--to` that was itself exported has much else, which an apply ignores. */
function assertionsOf({ status: _status, metadata, ...rest }: KubeObject): KubeObject {
  const { [annotations.lastApplied]: _record, ...own } = metadata.annotations ?? {};
  const { name, namespace, labels } = metadata;
  return { ...rest, metadata: { name, namespace, labels, annotations: Object.keys(own).length > 0 ? own : undefined } };
}

function applied(current: KubeObject, wanted: KubeObject): KubeObject {
  if (!isExported(current)) {
    const { metadata, ...rest } = assertionsOf(wanted);
    const status = current.status === undefined ? {} : { status: current.status };
    return { ...rest, ...status, metadata: { ...current.metadata, ...metadata } };
  }
  const fields = (current.metadata.managedFields ?? []).flatMap((entry) => entry.fieldsV1 ?? []);
  return merge(current, assertionsOf(wanted), appliedBefore(current).map(assertionsOf), fields) as KubeObject;
}

const shapesMachines = /(?:Template|Pool|ControlPlane|Config|NodeGroup|NodeClass)$/;

const scalable = new Set<Kind>([kinds.MachineDeployment, kinds.MachineSet, kinds.MachinePool]);

/** Under an autoscaler's bounds, leaving out `replicas` keeps the size that the pool has, within them. */
function withAutoscaledSize(current: KubeObject, next: KubeObject): KubeObject {
  const previous = valueAt(current.spec, "replicas");
  if (!scalable.has(kindOf(next)) || typeof previous !== "number") return next;
  if (valueAt(next.spec, "replicas") !== undefined) return next;
  const bound = (key: string): number => Number.parseInt(next.metadata.annotations?.[key] ?? "", 10);
  const replicas = Math.min(Math.max(previous, bound(annotations.autoscalerMin)), bound(annotations.autoscalerMax));
  return Number.isNaN(replicas) ? next : { ...next, spec: { ...(next.spec as object), replicas } };
}

/** `from` as it would be after `kubectl apply` of `to`, and where that may not be what the user meant. */
export function overlay(from: KubeObject[], to: KubeObject[]): { objects: KubeObject[]; findings: Finding[] } {
  const objects = new Map(from.map((object) => [identityOf(object), object]));
  const findings = [...poolsLeftOut(from, to), ...inOtherNamespace(from, to)];
  for (const wanted of to) {
    const current = objects.get(identityOf(wanted));
    if (!current) {
      objects.set(identityOf(wanted), wanted);
    } else if (isExported(current) && current.apiVersion !== wanted.apiVersion) {
      // Only its provider can convert it.
      const same = extendsValue(current.spec, wanted.spec) || equal(lastApplied(current)?.spec, wanted.spec);
      if (!same && shapesMachines.test(wanted.kind)) findings.push(versionsDiffer(current, wanted));
    } else {
      const next = withAutoscaledSize(current, applied(current, wanted));
      if (!equal(next, current)) objects.set(identityOf(wanted), next);
      findings.push(...refusals(current, next));
      if (isExported(wanted)) findings.push(...fieldsKept(next, wanted));
    }
  }
  return { objects: [...objects.values()], findings };
}

const refusals = (current: KubeObject, next: KubeObject): Finding[] =>
  (equal(current.spec, next.spec) ? [] : validateChange(current, next))
    // A control plane's versions are judged with its rollout, where the advice is better.
    .filter((problem) => !(kindOf(next) === kinds.KubeadmControlPlane && problem.startsWith("spec.version: cannot")))
    .map((problem) => ({
      severity: "blocker",
      code: "ApplyRefused",
      message: `The API server will refuse ${idOf(next)}: ${problem}. Any figures for it are as if it did not.`,
      fix: "Undo that edit, or make it on a new object.",
      objects: [idOf(next)],
    }));

const versionsDiffer = (current: KubeObject, wanted: KubeObject): Finding => ({
  severity: "unknown",
  code: "ProviderVersionsDiffer",
  message: `${idOf(wanted)} is exported as ${current.apiVersion} and applied as ${wanted.apiVersion}, so the two cannot be compared.`,
  fix: `Export it as ${wanted.apiVersion}, or plan against the live cluster.`,
  objects: [idOf(wanted)],
});

/** Deleting a line from an export looks like removing the field, but an apply may keep it. */
function fieldsKept(next: KubeObject, wanted: KubeObject): Finding[] {
  const kept = differences(wanted.spec, next.spec, ["spec"]).filter(({ from }) => from === undefined);
  return kept.slice(0, 1).map(({ path }) => ({
    severity: "warning",
    code: "FieldKept",
    message: `${idOf(next)} keeps ${path.join(".")}, which --to leaves out: an apply removes only what an earlier apply set.`,
    fix: "If a server-side apply set it, export with `--show-managed-fields`. Otherwise give the field its new value.",
    objects: [idOf(next)],
  }));
}

/** A file that still has its Cluster, but has lost a pool, was probably meant to delete the pool. */
function poolsLeftOut(from: KubeObject[], to: KubeObject[]): Finding[] {
  const mentioned = new Set(to.map(idOf));
  return from
    .filter((pool) => scalable.has(kindOf(pool)) && !isExported(pool) && !mentioned.has(idOf(pool)))
    .filter(({ metadata, spec }) =>
      mentioned.has(`Cluster/${keyFor(metadata.namespace, String(valueAt(spec, "clusterName")))}`),
    )
    .map((pool) => ({
      severity: "warning",
      code: "PoolLeftOut",
      message: `${idOf(pool)} is not in --to. An apply deletes nothing, so this plan leaves it running.`,
      fix: "If your tool prunes it, plan the removal of its machines by keeping it in --to with `replicas: 0`.",
      objects: [idOf(pool)],
    }));
}

/** A forgotten `-n` turns an edit into a new cluster. */
function inOtherNamespace(from: KubeObject[], to: KubeObject[]): Finding[] {
  const isNamed = (object: KubeObject): boolean => kindOf(object) === kinds.Cluster || scalable.has(kindOf(object));
  const namespaces = new Set(from.map(({ metadata }) => metadata.namespace));
  const existing = new Map(from.filter(isNamed).map((object) => [`${object.kind}/${object.metadata.name}`, object]));
  const strays = to.filter((object) => isNamed(object) && !namespaces.has(object.metadata.namespace));
  return strays
    .flatMap((object): Finding[] => {
      const twin = existing.get(`${object.kind}/${object.metadata.name}`);
      if (!twin) return [];
      const message = `${idOf(object)} is planned as new, although ${idOf(twin)} exists.`;
      const fix = `If they are the same object, pass \`-n ${twin.metadata.namespace}\`.`;
      return [{ severity: "warning", code: "OtherNamespace", message, fix, objects: [idOf(object), idOf(twin)] }];
    })
    .slice(0, 1);
}
