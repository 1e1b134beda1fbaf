import { isTrue, withConditions } from "../../api/conditions.ts";
import { messageOf } from "../../api/errors.ts";
import { annotations } from "../../api/keys.ts";
import { kinds } from "../../api/kinds.ts";
import { isDeleting, type KubeObject, kindOf } from "../../api/object.ts";
import type { Machine } from "../../api/types.ts";
import { forHook } from "../../hooks/patch.ts";
import type { Kube } from "../../kube/client.ts";
import type { Controller } from "../../kube/manager.ts";
import { NotReady } from "../../kube/topic.ts";
import { pendingHooksOf, pendingHooksWith, updateOf } from "../../rollout/marks.ts";
import { clusterOf, isPaused } from "../cluster/facts.ts";
import { referenced } from "../contract.ts";
import { inPlaceHandler } from "../in-place.ts";
import type { Ports } from "../ports.ts";
import { updateProgress } from "./status.ts";

const hook = "UpdateMachine";
const retryAfterFailure = 10_000;
/** Left by upstream's handshake on a machine that it was moving when we took over. */
const pendingAcknowledge = "in-place-updates.internal.cluster.x-k8s.io/pending-acknowledge-move";

const isOwed = (machine: Machine): boolean => pendingHooksOf(machine).includes(hook);

const latest = <T extends KubeObject>(kube: Kube, object: T): T | undefined => {
  const found = kube.get(kindOf(object), object.metadata.namespace, object.metadata.name);
  return found?.metadata.uid === object.metadata.uid ? found : undefined;
};

/** Calls UpdateMachine until it is done. A controller of its own, since an extension may hold its reply for a while. */
export function updateController(ports: Ports): Controller<Machine> {
  /** By UID: an extension is not called again before it asked to be. */
  const retryTimes = new Map<string | undefined, number>();
  return {
    name: "machine-update",
    kind: kinds.Machine,
    concerns: (machine) => isOwed(machine) || retryTimes.has(machine.metadata.uid),
    async reconcile(machine, pass) {
      const { kube } = pass;
      const { uid, namespace } = machine.metadata;
      if (!isOwed(machine) || isDeleting(machine)) return void retryTimes.delete(uid);
      if (isPaused(machine, clusterOf(kube, machine))) return;
      // Anyone who watches availability sees it drop before the machine is touched.
      if (updateOf(machine)?.affectsAvailability && isTrue(machine, "Available")) return;
      const infrastructureMachine = referenced(kube, machine, machine.spec.infrastructureRef);
      const bootstrapConfig = referenced(kube, machine, machine.spec.bootstrap.configRef);
      // Upstream takes this mark off first, so without it the update is over.
      if (!updateOf(machine)) return finish(kube, machine, [infrastructureMachine, bootstrapConfig]);
      const due = retryTimes.get(uid) ?? 0;
      if (due > pass.now) return pass.checkAt(due);

      let progress: { failed: boolean; detail?: string; retryIn: number };
      try {
        const handler = inPlaceHandler(ports, kube, hook, namespace);
        if (!handler) throw new Error(`No extension handles ${hook}`);
        if (!infrastructureMachine) throw new Error(`${machine.spec.infrastructureRef.kind} has been deleted`);
        const desired = {
          machine: forHook(machine),
          infrastructureMachine: forHook(infrastructureMachine),
          bootstrapConfig: bootstrapConfig && forHook(bootstrapConfig),
        };
        const { retryAfterSeconds = 0, message } = await ports.hooks.call(kube, hook, handler, { desired });
        progress = { failed: false, detail: message, retryIn: retryAfterSeconds * 1000 };
      } catch (error) {
        if (error instanceof NotReady) throw error;
        progress = { failed: true, detail: messageOf(error), retryIn: retryAfterFailure };
      }
      const current = latest(kube, machine);
      if (!current || isDeleting(current)) return void retryTimes.delete(uid);
      if (progress.retryIn <= 0) return finish(kube, current, [infrastructureMachine, bootstrapConfig]);
      const retryAt = pass.now + progress.retryIn;
      retryTimes.set(uid, retryAt);
      pass.checkAt(retryAt);
      const conditions = withConditions(current, [updateProgress(current, progress.failed, progress.detail)], pass.now);
      await kube.setStatus(current, { ...current.status, conditions });
    },
  };
}

/** The Machine's own marks go last, so that a crash in between leaves the update to be finished again. */
async function finish(kube: Kube, machine: Machine, parts: (KubeObject | undefined)[]): Promise<void> {
  const unmarked = { [annotations.updateInProgress]: null };
  const marked = parts.flatMap((part) => (part && latest(kube, part)) ?? []);
  await Promise.all(marked.map((part) => kube.patch(part, { metadata: { annotations: unmarked } })));
  const current = latest(kube, machine) ?? machine;
  const cleared = {
    ...unmarked,
    [pendingAcknowledge]: null,
    [annotations.pendingHooks]: pendingHooksWith(current, hook, false),
  };
  await kube.patch(current, { metadata: { annotations: cleared } });
}
