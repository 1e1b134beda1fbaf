/** What a set's machines were really made from. A template can be edited under its name, and nothing rolls for that. */
import { mergePatch, valueAt, withKeysOf } from "../../api/json.ts";
import { annotations } from "../../api/keys.ts";
import type { ContractReference, KubeObject } from "../../api/object.ts";
import type { Machine } from "../../api/types.ts";
import type { MachineSetObjects } from "../../hooks/wire.ts";
import type { Kube } from "../../kube/client.ts";
import { appliedBy } from "../../kube/fields.ts";
import type { Roster } from "../../rollout/pool/roster.ts";
import { kindOfRef } from "../contract.ts";
import { managers } from "./objects.ts";

export const isMadeFrom = (clone: KubeObject, template: KubeObject): boolean =>
  clone.metadata.annotations?.[annotations.clonedFromName] === template.metadata.name;

/** A clone's spec, less what its provider has added. */
export const templatedPartOf = (clone: KubeObject, template: KubeObject): unknown =>
  mergePatch(
    appliedBy(clone, managers.set)?.spec ?? {},
    withKeysOf(valueAt(template.spec, "template", "spec") ?? {}, clone.spec ?? {}),
  );

const mayHaveChangedSince = ({ metadata }: KubeObject, clone: KubeObject): boolean =>
  (metadata.generation ?? 1) > 1 || (metadata.creationTimestamp ?? "") > (clone.metadata.creationTimestamp ?? "");

const nothing = (): undefined => undefined;

/** The `current` side of each question that an extension must answer: one for each state that a machine is in. */
export function originsOf(
  kube: Kube,
  machines: Roster,
  current: MachineSetObjects,
  desired: MachineSetObjects,
): MachineSetObjects[] {
  const asItWas = ({ metadata }: Machine, ref: ContractReference | undefined, from?: KubeObject, to?: KubeObject) => {
    const clone = ref && from && to && kube.get(kindOfRef(ref), metadata.namespace, ref.name, nothing);
    if (!clone || isMadeFrom(clone, to) || !mayHaveChangedSince(from, clone)) return from;
    const template = { ...(valueAt(from.spec, "template") as object), spec: templatedPartOf(clone, from) };
    return { ...from, spec: { ...(from.spec as object), template } };
  };
  const origins = new Map<string, MachineSetObjects>();
  for (const machine of machines.all()) {
    const { infrastructureRef, bootstrap } = machine.spec;
    const infrastructure = asItWas(
      machine,
      infrastructureRef,
      current.infrastructureMachineTemplate,
      desired.infrastructureMachineTemplate,
    ) as KubeObject;
    const config = asItWas(
      machine,
      bootstrap.configRef,
      current.bootstrapConfigTemplate,
      desired.bootstrapConfigTemplate,
    );
    const isAsWritten =
      infrastructure === current.infrastructureMachineTemplate && config === current.bootstrapConfigTemplate;
    const key = isAsWritten ? "" : JSON.stringify([infrastructure.spec, config?.spec]);
    origins.set(key, { ...current, infrastructureMachineTemplate: infrastructure, bootstrapConfigTemplate: config });
  }
  return [...origins.values()];
}
