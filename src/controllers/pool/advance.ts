import type { Hold } from "../../api/conditions.ts";
import type { MachineDeployment, MachineSet } from "../../api/types.ts";
import type { Kube } from "../../kube/client.ts";
import type { Pass } from "../../kube/manager.ts";
import { NotReady } from "../../kube/topic.ts";
import { decidePool } from "../../rollout/pool/decide.ts";
import { byPods, inOrder } from "../../rollout/pool/picker.ts";
import { policyOf } from "../../rollout/pool/policy.ts";
import type { Decision, Picker, PoolPolicy, PoolView, Revision, Step } from "../../rollout/pool/view.ts";
import type { ClusterFacts } from "../cluster/facts.ts";
import { observeDisruptions } from "../disruptions.ts";
import type { Ports } from "../ports.ts";
import { workerPreflight } from "../preflight.ts";
import { recheckMachines } from "../recheck.ts";
import { doubtedAvailability } from "./doubts.ts";
import { missingTemplate } from "./methods.ts";
import { takeSteps } from "./steps.ts";

export interface Pool extends Pick<PoolView, "current" | "old" | "previousReplicas" | "rolloutHold" | "paused"> {
  object: MachineDeployment | MachineSet;
  cluster: ClusterFacts;
  /** The set behind `current`. */
  set: MachineSet;
}

const takesNode = (step: Step): boolean =>
  step.kind !== "create" && step.kind !== "giveBack" && step.machine.node !== undefined;

const costsAvailability = (step: Step): boolean => step.kind !== "create" && step.machine.serving;

/** Observes the rest of a pool's surroundings, decides, and acts. Returns what the pool waits for. */
export async function advancePool(ports: Ports, pass: Pass, pool: Pool): Promise<Hold | undefined> {
  const { kube, now } = pass;
  const { object, set, cluster, current, old } = pool;
  const policy = policyOf(object, ports.engine);
  const { namespace = "" } = object.metadata;
  const workload = ports.workload(pass, namespace, object.spec.clusterName);
  const outdated = old.some(({ machines }) => machines.total > 0);
  const noTemplate = missingTemplate(kube, set);
  const preflight = workerPreflight(kube, set);
  // What is known of its machines may be out of date, and none of them could be drained.
  const cutOff = !workload && cluster.controlPlaneInitialized;
  const unreachable = cutOff
    ? { reason: "ClusterUnreachable", message: "The workload cluster cannot be reached." }
    : undefined;
  const surroundings = unreachable ?? noTemplate ?? (ports.engine.preflightHoldsDisruption ? preflight : undefined);

  const decide = (): Decision =>
    decidePool({
      ...pool,
      now,
      policy,
      creationHold: noTemplate ?? preflight,
      rolloutHold: outdated ? (pool.rolloutHold ?? surroundings) : undefined,
      picker:
        workload && ports.engine.picksByPods && !object.spec.deletion?.order
          ? pickerFor(workload, set, policy, [...old, current])
          : inOrder,
    });
  let decision = decide();
  const recheck = decision.steps.some(costsAvailability) && recheckMachines(pass, namespace, object.spec.clusterName);
  if (recheck) {
    // Our own writes land meanwhile too, so it is decided again whatever the list finds.
    await recheck;
    decision = decide();
  }
  if (decision.dueAt) pass.wakeAt(decision.dueAt);
  const blind = decision.steps.some(takesNode)
    ? (unreachable ?? (workload && doubtedAvailability(workload, [...old, current])))
    : undefined;
  const steps = blind ? decision.steps.filter((step) => !takesNode(step)) : decision.steps;
  if (steps.length > 0) await takeSteps(ports, pass, object, set, steps);
  return blind ?? decision.hold;
}

function pickerFor(workload: Kube, set: MachineSet, policy: PoolPolicy, revisions: readonly Revision[]): Picker {
  return byPods(() => {
    let disruptions: ReturnType<typeof observeDisruptions>;
    try {
      disruptions = observeDisruptions(workload);
    } catch (error) {
      // Without its budgets we only choose less well: the Eviction API still enforces them.
      if (error instanceof NotReady) throw error;
    }
    if (!disruptions) return undefined;
    const busy = revisions.flatMap(({ machines }) =>
      [machines.in("deleting"), machines.in("withdrawn"), machines.in("updating")].flat(),
    );
    const timed = policy.drain !== undefined || Boolean(set.spec.template.spec.deletion?.nodeDrainTimeoutSeconds);
    return {
      ...disruptions,
      draining: busy.filter((member) => member.draining),
      rivalryHarms: timed || 3 * policy.maxUnavailable >= policy.replicas,
    };
  });
}
