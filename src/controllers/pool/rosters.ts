import { annotations } from "../../api/keys.ts";
import { kinds } from "../../api/kinds.ts";
import { controllerOf, hasAnnotation } from "../../api/object.ts";
import type { Machine, MachineSet } from "../../api/types.ts";
import type { Kube } from "../../kube/client.ts";
import type { Tally } from "../../kube/store.ts";
import { Roster } from "../../rollout/pool/roster.ts";

const bySet: Tally<Machine, Roster> = {
  index(machine) {
    const owner = controllerOf(machine);
    if (owner?.kind !== "MachineSet") return undefined;
    return hasAnnotation(machine, annotations.expired) ? `${owner.uid}/expired` : owner.uid;
  },
  empty: () => new Roster(),
  update: (roster, before, after) => roster.update(before, after),
};

/** A set's machines. Those past their maximum age are kept apart, since they are old even in the current set. */
export interface SetMachines {
  set: MachineSet;
  machines: Roster;
  expired: Roster;
}

export const machinesOf = (kube: Kube, set: MachineSet): SetMachines => ({
  set,
  machines: kube.tally(kinds.Machine, bySet, set.metadata.uid ?? ""),
  expired: kube.tally(kinds.Machine, bySet, `${set.metadata.uid}/expired`),
});

export const sizeOf = ({ machines, expired }: SetMachines): number => machines.total + expired.total;
