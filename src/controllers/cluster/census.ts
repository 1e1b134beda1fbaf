import { isTrue } from "../../api/conditions.ts";
import { labels } from "../../api/keys.ts";
import { kinds } from "../../api/kinds.ts";
import { isDeleting, type KubeObject, keyFor } from "../../api/object.ts";
import type { Machine } from "../../api/types.ts";
import type { Kube } from "../../kube/client.ts";
import { clusterKeyOf } from "../../kube/indexes.ts";
import type { Tally } from "../../kube/store.ts";

export const isControlPlaneMachine = (machine: KubeObject): boolean =>
  machine.metadata.labels?.[labels.controlPlane] !== undefined;

const qualities = {
  total: (): boolean => true,
  staying: (machine: Machine): boolean => !isDeleting(machine),
  withNode: (machine: Machine): boolean => machine.status?.nodeRef !== undefined,
  ready: (machine: Machine): boolean => isTrue(machine, "Ready"),
  available: (machine: Machine): boolean => isTrue(machine, "Available"),
  upToDate: (machine: Machine): boolean => isTrue(machine, "UpToDate"),
};

/** How many of a cluster's control-plane or worker machines have each quality. */
export type Census = Record<keyof typeof qualities, number>;

const names = Object.keys(qualities) as (keyof Census)[];

const byRole: Tally<Machine, Census> = {
  index: (machine) => `${clusterKeyOf(machine)}/${isControlPlaneMachine(machine)}`,
  empty: () => ({ total: 0, staying: 0, withNode: 0, ready: 0, available: 0, upToDate: 0 }),
  update(census, before, after) {
    let changed = false;
    for (const name of names) {
      const step =
        Number(after !== undefined && qualities[name](after)) - Number(before !== undefined && qualities[name](before));
      census[name] += step;
      changed ||= step !== 0;
    }
    return changed;
  },
};

export const censusOf = (
  kube: Kube,
  namespace: string | undefined,
  cluster: string,
  role: "controlPlane" | "workers",
): Census => ({
  ...kube.tally(kinds.Machine, byRole, `${keyFor(namespace, cluster)}/${role === "controlPlane"}`),
});
