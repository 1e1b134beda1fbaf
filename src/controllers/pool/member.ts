import { mergePatchBetween } from "../../api/json.ts";
import { annotations } from "../../api/keys.ts";
import { kinds } from "../../api/kinds.ts";
import { type ContractReference, controllerOf, isDeleting, type KubeObject } from "../../api/object.ts";
import type { Machine, MachineSet } from "../../api/types.ts";
import type { Kube } from "../../kube/client.ts";
import { type Controller, ignoresStatus } from "../../kube/manager.ts";
import { pendingHooksOf, pendingHooksWith, updateOf } from "../../rollout/marks.ts";
import { clusterOf, isPaused } from "../cluster/facts.ts";
import { kindOfRef } from "../contract.ts";
import { cloneOf, metadataOnly, syncMetadata } from "../machine/clones.ts";
import { controllerNamed } from "../machine/lineage.ts";
import { inheritedFrom, machineFor, managers, propagatedFieldsOf } from "./objects.ts";
import { isMadeFrom, templatedPartOf } from "./origins.ts";

const templateOnly = (set: MachineSet | undefined): unknown =>
  set && [set.metadata.uid, set.spec.template, isPaused(set, undefined)];
const specOnly = (object: KubeObject | undefined): unknown => object?.spec ?? object?.metadata.uid;

/** Keeps one Machine in line with its MachineSet: its clones, what propagates, and the start of an in-place update. */
export const memberController: Controller<Machine> = {
  name: "machine-set-member",
  kind: kinds.Machine,
  wakesOn: ignoresStatus,
  async reconcile(machine, { kube }) {
    const setName = controllerNamed(machine, "MachineSet");
    const set = setName ? kube.get(kinds.MachineSet, machine.metadata.namespace, setName, templateOnly) : undefined;
    if (!set || set.metadata.uid !== controllerOf(machine)?.uid) return;
    if (isPaused(machine, clusterOf(kube, machine)) || isPaused(set, undefined)) return;
    if (isDeleting(machine)) {
      // Timeouts matter most now. Metadata stays as it is, or a hook that was just lifted would come back.
      const spec = mergePatchBetween(propagatedFieldsOf(machine.spec), propagatedFieldsOf(set.spec.template.spec));
      await kube.patch(machine, { spec });
      return;
    }

    const starting = updateOf(machine) !== undefined && !pendingHooksOf(machine).includes("UpdateMachine");
    const template = set.spec.template.spec;
    const { infrastructureRef, bootstrap, providerID } = machine.spec;
    const complete = await Promise.all([
      syncClone(kube, machine, set, bootstrap.configRef, template.bootstrap.configRef, {
        starting,
        used: bootstrap.dataSecretName !== undefined,
      }),
      syncClone(kube, machine, set, infrastructureRef, template.infrastructureRef, {
        starting,
        used: providerID !== undefined,
      }),
    ]);
    if (starting && complete.includes(false)) return;

    const { version, failureDomain } = template;
    const desired = machineFor(
      set,
      machine.metadata.name,
      starting ? { ...machine.spec, version, failureDomain } : machine.spec,
    );
    // The version guards against undoing a move to another set that was decided meanwhile.
    desired.metadata.resourceVersion = machine.metadata.resourceVersion;
    const applied = await kube.apply(desired, managers.set);
    if (!starting) return;
    await kube.patch(applied, {
      metadata: { annotations: { [annotations.pendingHooks]: pendingHooksWith(applied, "UpdateMachine", true) } },
    });
  },
};

/** Returns false if the clone needs a template that is missing. */
async function syncClone(
  kube: Kube,
  machine: Machine,
  set: MachineSet,
  ref: ContractReference | undefined,
  templateRef: ContractReference | undefined,
  { starting, used }: { starting: boolean; used: boolean },
): Promise<boolean> {
  if (!ref || !templateRef) return true;
  const { namespace } = machine.metadata;
  const clone = kube.get(kindOfRef(ref), namespace, ref.name, metadataOnly);
  const template = kube.get(kindOfRef(templateRef), namespace, templateRef.name, specOnly);
  const inherited = inheritedFrom(set);
  if (clone && !starting) {
    await syncMetadata(kube, clone, inherited, managers.set, template);
    return true;
  }
  // One that vanished after it was used stands for a machine that is gone, and must not come back empty.
  if (!clone && used) return true;
  if (!template) return false;
  const marked = starting
    ? { ...inherited, annotations: { ...inherited.annotations, [annotations.updateInProgress]: "" } }
    : inherited;
  const desired = cloneOf(template, machine, marked, ref.name);
  // The extension was not asked about edits that a template has had under the name that the machine was made from.
  const spec = clone && isMadeFrom(clone, template) ? templatedPartOf(clone, template) : desired.spec;
  await kube.apply({ ...desired, spec }, managers.set);
  return true;
}
