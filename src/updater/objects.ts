import type { ContractReference, KubeObject } from "../api/object.ts";
import type { Machine } from "../api/types.ts";
import { kindOfRef, referenced } from "../controllers/contract.ts";
import type { MachineObjects } from "../hooks/wire.ts";
import type { Kube } from "../kube/client.ts";
import type { Api } from "../kube/port.ts";

function together(machine: Machine, infrastructureMachine?: KubeObject, bootstrapConfig?: KubeObject) {
  const whole = infrastructureMachine && (bootstrapConfig || !machine.spec.bootstrap.configRef);
  return whole ? { machine, infrastructureMachine, bootstrapConfig } : undefined;
}

/** A machine with its provider's objects from the cache, or undefined while one is missing. */
export const cachedObjects = (kube: Kube, machine: Machine): MachineObjects | undefined =>
  together(
    machine,
    referenced(kube, machine, machine.spec.infrastructureRef),
    referenced(kube, machine, machine.spec.bootstrap.configRef),
  );

/** The same by consistent reads. Each kind has its own watch, so the cache may pair a new Machine with old objects. */
export async function readObjects(api: Api, machine: Machine): Promise<MachineObjects | undefined> {
  const read = (ref: ContractReference | undefined) =>
    ref && api.get(kindOfRef(ref), machine.metadata.namespace, ref.name);
  const { infrastructureRef, bootstrap } = machine.spec;
  return together(machine, ...(await Promise.all([read(infrastructureRef), read(bootstrap.configRef)])));
}
