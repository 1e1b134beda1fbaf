/** Which objects are ours, and in which API version. */
import { InputError } from "./errors.ts";
import { kinds } from "./kinds.ts";
import { groupOf } from "./object.ts";
import { closest, editsBetween } from "./spelling.ts";
import type { KindName } from "./types.ts";

interface Typed {
  apiVersion: string;
  kind: string;
}

export const kindNames = Object.keys(kinds) as KindName[];

const isKindName = (kind: string): kind is KindName => Object.hasOwn(kinds, kind);

/** The versions before v1beta2. Those of one kind all have the same fields, which we call v1beta1's. */
export function olderVersionsOf(kind: KindName): string[] {
  if (kind === "ExtensionConfig") return ["v1alpha1"];
  return kinds[kind].group.startsWith("ipam.") ? ["v1alpha1", "v1beta1"] : ["v1beta1"];
}

export const isCurrent = (kind: KindName, apiVersion: string): boolean => apiVersion === kinds[kind].apiVersion;

const quoted = (text: string): string => JSON.stringify(text.slice(0, 100));

function checkVersion(kind: KindName, apiVersion: string): void {
  const { group, apiVersion: current } = kinds[kind];
  const older = olderVersionsOf(kind);
  if (apiVersion === current || older.some((version) => apiVersion === `${group}/${version}`)) return;
  throw new InputError(
    `apiVersion: ${quoted(apiVersion)} is not supported for a ${kind}; use ${current} or ${older.at(-1)}`,
  );
}

/**
 * Undefined for someone else's kind. Throws for a near miss of ours: a plan that took it for a
 * provider's object would leave its machines out.
 */
export function ourKind({ apiVersion, kind }: Typed): KindName | undefined {
  const group = groupOf(apiVersion);
  const inFamily = /(^|\.)cluster\.x-k8s\.io(\/|$)/i.test(apiVersion);
  if (isKindName(kind)) {
    const own = kinds[kind];
    if (apiVersion === own.apiVersion) return kind;
    // Providers have a Cluster or a Machine in groups of their own, such as cluster.k8s.io/v1alpha1.
    const misspelt =
      /(^|\/)v1beta[12]$/.test(apiVersion) && (!group || editsBetween(group.slice(0, 100), own.group) <= 2);
    if (!inFamily && !misspelt) return undefined;
    checkVersion(kind, apiVersion);
    return kind;
  }
  if (!inFamily) return undefined;
  const whollyOurs = group === kinds.Cluster.group;
  const neighbours = kindNames.filter((name) => whollyOurs || kinds[name].group === group);
  const meant = closest(kind, neighbours);
  if (!meant && !whollyOurs) return undefined;
  throw new InputError(`kind: ${group} has no kind ${quoted(kind)}${meant ? `; did you mean ${meant}?` : ""}`);
}
