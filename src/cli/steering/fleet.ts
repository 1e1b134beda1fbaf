import { kinds } from "../../api/kinds.ts";
import type { Kind, KubeObject } from "../../api/object.ts";
import { kindOfRef } from "../../controllers/contract.ts";
import { Cache } from "../../kube/cache.ts";
import { type Api, failedWith } from "../../kube/port.ts";
import type { Pool } from "./pools.ts";
import type { Fleet } from "./progress.ts";

export type Lister = <T extends KubeObject>(kind: Kind<T>) => Promise<T[]>;

export async function readFleet(list: Lister): Promise<Fleet> {
  const [clusters, sets, machines] = await Promise.all([
    list(kinds.Cluster),
    list(kinds.MachineSet),
    list(kinds.Machine),
  ]);
  const controlPlanes = clusters.flatMap(({ spec }) =>
    spec?.controlPlaneRef ? [kindOfRef(spec.controlPlaneRef)] : [],
  );
  const poolKinds = new Set<Kind>([
    kinds.KubeadmControlPlane,
    ...controlPlanes,
    kinds.MachineDeployment,
    kinds.MachinePool,
  ]);
  const unlessNotServed = (error: unknown): [] => {
    if (failedWith(error, 404)) return [];
    throw error;
  };
  const pools = await Promise.all([...poolKinds].map((kind) => list(kind).catch(unlessNotServed)));
  return { clusters, sets, machines, pools: pools.flat() as Pool[] };
}

/** Lists from watches, so that looking again costs the API server nothing. It fails while a watch is down. */
export function watchingLister(api: Api, namespace: string | undefined): { list: Lister; stop(): void } {
  const cache = new Cache(api, () => ({ namespace }));
  const list: Lister = async (kind) => {
    const store = cache.store(kind);
    if (!store.synced && !store.error) {
      await new Promise<void>((wake) => store.readiness.add({ wake, follow() {} }));
    }
    if (store.error) throw store.error;
    return [...store.objects.values()];
  };
  return { list, stop: () => cache.stop() };
}
