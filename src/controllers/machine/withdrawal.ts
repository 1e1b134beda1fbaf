import { isTrue, verdict, withConditions } from "../../api/conditions.ts";
import { annotations } from "../../api/keys.ts";
import { kinds } from "../../api/kinds.ts";
import { hasAnnotation, isDeleting, timestamp } from "../../api/object.ts";
import type { Machine } from "../../api/types.ts";
import type { Controller } from "../../kube/manager.ts";
import { withdrawalOf } from "../../rollout/marks.ts";
import { clusterOf, isPaused } from "../cluster/facts.ts";
import { drainStep } from "../drain.ts";
import type { Ports } from "../ports.ts";
import { hasTimedOut } from "./deletion.ts";
import { nodeOf } from "./node.ts";

/** Runs a drain that comes first. It only reports: the pool decides whether to go on or to take the drain back. */
export function withdrawalController(ports: Ports): Controller<Machine> {
  return {
    name: "machine-withdrawal",
    kind: kinds.Machine,
    concerns: (machine) => hasAnnotation(machine, annotations.withdrawal) || isTrue(machine, "Draining"),
    async reconcile(machine, pass) {
      const { kube, now } = pass;
      const withdrawal = withdrawalOf(machine);
      const report = (waitingFor: string | undefined): Promise<unknown> => {
        const others = machine.status?.conditions?.filter(({ type }) => type !== "Draining");
        const draining = verdict("Draining", true, "DrainingNode", waitingFor);
        const conditions = waitingFor === undefined ? others : withConditions(machine, [draining], now);
        return kube.setStatus(machine, { ...machine.status, conditions });
      };
      if (!withdrawal || withdrawal.drainedAt || isDeleting(machine)) return void (await report(undefined));
      if (isPaused(machine, clusterOf(kube, machine))) return;

      const workload = ports.workload(pass, machine.metadata.namespace ?? "", machine.spec.clusterName);
      if (!workload) return;
      const node = nodeOf(workload, machine);
      // Upstream's timeout means "delete anyway", and so has no say over an update.
      const timeout = withdrawal.before === "delete" ? machine.spec.deletion?.nodeDrainTimeoutSeconds : undefined;
      const skipped =
        hasAnnotation(machine, annotations.excludeNodeDraining) || hasTimedOut(pass, withdrawal.startedAt, timeout);
      if (node && !skipped) {
        const cadence = { seconds: ports.engine.drainIntervalSeconds, since: Date.parse(withdrawal.startedAt) };
        const remaining = await drainStep(pass, { workload, machine, node, by: "manager", cadence });
        if (remaining !== undefined)
          return void (pass.postpone(2000) || (await report(`Draining Node ${node.metadata.name}:\n${remaining}`)));
      }
      const drained = JSON.stringify({ ...withdrawal, drainedAt: timestamp(now) });
      await kube.patch(machine, { metadata: { annotations: { [annotations.withdrawal]: drained } } });
    },
  };
}
