import { type Difference, differences, withoutEmpty } from "../api/json.ts";
import { annotations } from "../api/keys.ts";
import { withPrefix } from "../api/kubernetes-version.ts";
import { type ContractReference, groupOf, type KubeObject } from "../api/object.ts";
import type { MachineDeployment, MachineSet, MachineSpec } from "../api/types.ts";

/** Whether a kubelet runs this version. Vendors append to theirs, as in v1.33.4-eks-99d6cc0. */
export const runsVersion = (kubelet: string, version: string): boolean =>
  withPrefix(kubelet).split(/[-+]/)[0] === withPrefix(version).split(/[-+]/)[0];

/** The fields of a machine template whose change needs a rollout. References count, never what they point to. */
export interface RolloutFields {
  version?: string;
  failureDomain?: string;
  bootstrap: MachineSpec["bootstrap"];
  infrastructureRef: ContractReference;
}

export const rolloutFieldsOf = ({
  version,
  failureDomain,
  bootstrap,
  infrastructureRef,
}: MachineSpec): RolloutFields => ({
  version: withPrefix(version),
  failureDomain,
  bootstrap,
  infrastructureRef,
});

/** What a MachineSet was made from. */
export interface Origin {
  fields: RolloutFields;
  createdAt: string | undefined;
  rolledAfter: string | undefined;
}

export const originOf = ({ metadata, spec }: MachineSet): Origin => ({
  fields: rolloutFieldsOf(spec.template.spec),
  createdAt: metadata.creationTimestamp,
  rolledAfter: metadata.annotations?.[annotations.rolledAfter],
});

/** What a MachineDeployment wants its machines made from. */
export interface Target {
  fields: RolloutFields;
  after: string | undefined;
}

export const targetOf = ({ spec }: MachineDeployment): Target => ({
  fields: rolloutFieldsOf(spec.template.spec),
  after: spec.rollout?.after,
});

export const hasPassed = (time: string | undefined, now: number): time is string =>
  time !== undefined && Date.parse(time) <= now;

/** Whether `rollout.after` has passed and this set is from before it. */
export const isForcedOut = ({ createdAt, rolledAfter }: Origin, { after }: Target, now: number): boolean =>
  hasPassed(after, now) && rolledAfter !== after && Date.parse(createdAt ?? "") < Date.parse(after);

/** Why a set's machines are outdated, as paths in the MachineDeployment. Empty when they are not. */
export function changesSince(origin: Origin, target: Target, now: number): Difference[] {
  const changes = differences(origin.fields, target.fields, ["spec", "template", "spec"]);
  if (!isForcedOut(origin, target, now)) return changes;
  return [...changes, { path: ["spec", "rollout", "after"], from: origin.rolledAfter, to: target.after }];
}

const shown = (value: unknown): string => (value === undefined ? "unset" : JSON.stringify(value).replaceAll('"', ""));

/** Only for changes whose values are no secret, such as those of `changesSince`. */
export const describeChanges = (changes: readonly Difference[]): string =>
  changes.map(({ path, from, to }) => `${path.join(".")}: ${shown(from)} -> ${shown(to)}`).join("; ");

/** A part of an object in the form that is compared: an empty object means something only to a provider. */
export function comparable(object: KubeObject, part: unknown): unknown {
  const ours = object.kind.startsWith("Kubeadm") && groupOf(object.apiVersion).endsWith(".cluster.x-k8s.io");
  return ours ? withoutEmpty(part) : part;
}
