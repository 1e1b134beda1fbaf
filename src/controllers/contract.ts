import { type Verdict, verdict } from "../api/conditions.ts";
import { isObject, valueAt } from "../api/json.ts";
import { type ContractReference, compareText, type Kind, type KubeObject, kindNamed, kindOf } from "../api/object.ts";
import type { Cluster } from "../api/types.ts";
import type { Kube } from "../kube/client.ts";

/** Reads providers' objects, under whichever version of the contract their CRD's label names. */

export const kindOfRef = ({ apiGroup, kind }: ContractReference): Kind => kindNamed(apiGroup, kind);

/** The object that a reference names, which is always in its holder's namespace. */
export const referenced = (
  kube: Kube,
  holder: KubeObject,
  ref: ContractReference | undefined,
): KubeObject | undefined => ref && kube.get(kindOfRef(ref), holder.metadata.namespace, ref.name);

const initializationFlags = {
  provisioned: "ready",
  dataSecretCreated: "ready",
  controlPlaneInitialized: "initialized",
} as const;

/** A flag under `status.initialization`, or its v1beta1 forerunner. */
export function isInitialized(
  kube: Kube,
  object: KubeObject | undefined,
  flag: keyof typeof initializationFlags,
): boolean {
  if (!object) return false;
  const path = kube.contractOf(kindOf(object)) === "v1beta1" ? [initializationFlags[flag]] : ["initialization", flag];
  return valueAt(object.status, ...path) === true;
}

/** A non-empty text field of a provider's object. */
export function textAt(object: KubeObject | undefined, ...path: string[]): string | undefined {
  const value = valueAt(object, ...path);
  return typeof value === "string" && value !== "" ? value : undefined;
}

type FailureDomains = NonNullable<NonNullable<Cluster["status"]>["failureDomains"]>;

export function failureDomainsOf(infrastructure: KubeObject): FailureDomains | undefined {
  const found = valueAt(infrastructure.status, "failureDomains");
  const listed = isObject(found) ? Object.entries(found).map(([name, rest]) => ({ name, ...(rest as object) })) : found;
  if (!Array.isArray(listed) || listed.length === 0) return undefined;
  return (listed as FailureDomains)
    .map(({ name, controlPlane, attributes }) => ({ name, controlPlane, attributes }))
    .sort((a, b) => compareText(a.name, b.name));
}

/** A provider's condition, in either version's place and form. */
export function providerCondition(object: KubeObject | undefined, type: string): Verdict | undefined {
  for (const list of [valueAt(object?.status, "v1beta2", "conditions"), valueAt(object?.status, "conditions")]) {
    const found: Partial<Verdict> | undefined = Array.isArray(list)
      ? list.find((one) => one?.type === type)
      : undefined;
    if (!found) continue;
    const holds = found.status === "True" || found.status === "False" ? found.status === "True" : undefined;
    // A v1beta1 reason is free text, which our own status would refuse.
    const reason = /^[A-Za-z]\w*$/.test(found.reason ?? "") ? found.reason : undefined;
    return verdict(type, holds, reason ?? (holds ? type : "NoReasonReported"), found.message?.slice(0, 1024));
  }
  return undefined;
}

/** A provider's condition under our name for it; where it has none, its initialization flag stands in. */
export function mirrored(
  type: string,
  ref: ContractReference,
  object: KubeObject | undefined,
  initialized: boolean,
  source = "Ready",
): Verdict {
  if (!object) {
    const [reason, state] = initialized
      ? ["ObjectDeleted", "has been deleted"]
      : ["ObjectDoesNotExist", "does not exist"];
    return verdict(type, false, reason, `${ref.kind} ${ref.name} ${state}`);
  }
  const reported = providerCondition(object, source);
  if (reported) return { ...reported, type };
  return initialized ? verdict(type, true, source) : verdict(type, false, `Not${source}`, `Waiting for ${ref.kind}`);
}
