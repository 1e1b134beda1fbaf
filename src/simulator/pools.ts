import { isTrue } from "../api/conditions.ts";
import { kinds } from "../api/kinds.ts";
import { controllerOf, isDeleting, type Kind, type KubeObject, kindOf } from "../api/object.ts";
import type { KubeadmControlPlane, Machine, MachineDeployment, MachineSet } from "../api/types.ts";
import type { MemoryApi } from "../kube/memory.ts";
import { type Budget, machinesOf } from "../rollout/budget.ts";
import type { Engine } from "../rollout/engine.ts";
import { isQuarantined, updateOf, withdrawalOf } from "../rollout/marks.ts";
import { budgetOf } from "../rollout/pool/policy.ts";

export type PoolObject = MachineDeployment | MachineSet | KubeadmControlPlane;

/** A pool's machines as an outsider counts them, from the API alone. */
export interface PoolCount {
  /** `Kind/namespace/name`. */
  id: string;
  kind: Kind;
  namespace: string;
  name: string;
  machines: number;
  available: number;
  updatingHarmlessly: number;
}

export type MachineListener = (pool: PoolCount, before: Machine | undefined, after: Machine | undefined) => void;

/** Whether a step of a rollout has taken the machine out of service. */
export const isDisrupted = (machine: Machine): boolean =>
  isDeleting(machine) ||
  withdrawalOf(machine) !== undefined ||
  isQuarantined(machine) ||
  updateOf(machine)?.affectsAvailability === true;

export const isAvailable = (machine: Machine | undefined): boolean =>
  machine !== undefined && isTrue(machine, "Available") && !isDisrupted(machine);

export const isUpdatingHarmlessly = (machine: Machine | undefined): boolean =>
  machine !== undefined && !isDeleting(machine) && updateOf(machine)?.affectsAvailability === false;

export function budgetOfPool(pool: KubeObject, engine: Engine): Budget {
  if (kindOf(pool) !== kinds.KubeadmControlPlane) return budgetOf(pool as MachineDeployment, engine);
  const { replicas = 1, rollout } = (pool as KubeadmControlPlane).spec;
  const maxSurge = machinesOf(rollout?.strategy?.rollingUpdate?.maxSurge ?? 1, replicas, Math.ceil);
  return { replicas, maxSurge, maxUnavailable: maxSurge === 0 ? 1 : 0 };
}

/** Counts every pool's machines after every write, sharing no state with the controllers that it observes. */
export class Pools {
  readonly counts = new Map<string, PoolCount>();
  readonly #api: MemoryApi;
  readonly #poolByMachine = new Map<string | undefined, PoolCount>();
  readonly #listeners: MachineListener[] = [];

  constructor(api: MemoryApi) {
    this.#api = api;
    api.listen(kinds.Machine, (before, after) => {
      const uid = (after ?? before)?.metadata.uid;
      const known = this.#poolByMachine.get(uid);
      const pool = known ?? (after && this.#ownerOf(after));
      if (!pool) return;
      const counted = known && before;
      if (after) this.#poolByMachine.set(uid, pool);
      else this.#poolByMachine.delete(uid);
      pool.machines += Number(after !== undefined) - Number(counted !== undefined);
      pool.available += Number(isAvailable(after)) - Number(isAvailable(counted));
      pool.updatingHarmlessly += Number(isUpdatingHarmlessly(after)) - Number(isUpdatingHarmlessly(counted));
      for (const listener of this.#listeners) listener(pool, before, after);
    });
  }

  listen(listener: MachineListener): void {
    this.#listeners.push(listener);
  }

  poolOf(machine: Machine): PoolCount | undefined {
    return this.#poolByMachine.get(machine.metadata.uid);
  }

  objectOf({ kind, namespace, name }: PoolCount): PoolObject | undefined {
    return this.#api.peek(kind, namespace, name) as PoolObject | undefined;
  }

  /** Every MachineDeployment, control plane and MachineSet that stands alone. */
  objects(): PoolObject[] {
    const alone = this.#api.all(kinds.MachineSet).filter((set) => !controllerOf(set));
    return [...this.#api.all(kinds.KubeadmControlPlane), ...this.#api.all(kinds.MachineDeployment), ...alone];
  }

  countOf(kind: Kind, namespace: string, name: string): PoolCount {
    const id = `${kind.kind}/${namespace}/${name}`;
    const count = this.counts.get(id) ?? {
      id,
      kind,
      namespace,
      name,
      machines: 0,
      available: 0,
      updatingHarmlessly: 0,
    };
    this.counts.set(id, count);
    return count;
  }

  #ownerOf(machine: Machine): PoolCount | undefined {
    const { namespace = "" } = machine.metadata;
    const direct = controllerOf(machine);
    const set = direct?.kind === "MachineSet" ? this.#api.peek(kinds.MachineSet, namespace, direct.name) : undefined;
    const owner = set ? (controllerOf(set) ?? direct) : direct?.kind === "KubeadmControlPlane" ? direct : undefined;
    return owner && this.countOf(kindOf(owner), namespace, owner.name);
  }
}
