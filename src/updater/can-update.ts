/** The answers from the rules, checked against the machines that they would be carried out on. Nothing here writes. */
import { setTimeout as sleep } from "node:timers/promises";
import { equal, mergePatch } from "../api/json.ts";
import { kinds } from "../api/kinds.ts";
import { controllerOf, idOf, isDeleting, keyFor, keyOf } from "../api/object.ts";
import type { Machine } from "../api/types.ts";
import type { Handlers } from "../hooks/server.ts";
import type { Cache } from "../kube/cache.ts";
import { Kube } from "../kube/client.ts";
import { membersBy } from "../kube/store.ts";
import { NotReady, untracked } from "../kube/topic.ts";
import { updateOf } from "../rollout/marks.ts";
import { baselineFrom, baselineOf } from "./baseline.ts";
import { cachedObjects, readObjects } from "./objects.ts";
import {
  answerCanUpdateMachine,
  answerCanUpdateMachineSet,
  type Rule,
  type Specs,
  specsOfMachine,
  specsOfSet,
  valuesOf,
} from "./rules.ts";

/** A request names a MachineSet without its UID. */
const bySetName = membersBy<Machine>((machine) => {
  const owner = controllerOf(machine);
  return owner?.kind === kinds.MachineSet.kind ? keyFor(machine.metadata.namespace, owner.name) : undefined;
});

/** The time kept back from a call's deadline, for the reply to arrive in. */
export const replyMargin = 1000;

export function canUpdateHandlers(rules: readonly Rule[], cache: Cache): Handlers {
  const kube = new Kube(cache, untracked);

  async function checked<A extends object>(answer: A, machines: () => Machine[], desired: Specs, deadline: number) {
    for (;;) {
      try {
        const { error } = cache.store(kinds.Machine);
        if (error) throw error;
        const { declined, disruptive } = await inspect(rules, kube, machines(), desired);
        if (declined) return { message: declined };
        return disruptive ? { ...answer, affectsAvailability: true } : answer;
      } catch (error) {
        // Declining would replace machines for having appeared a moment ago. A failure is asked again.
        if (!(error instanceof NotReady) || Date.now() > deadline - replyMargin) throw error;
        await sleep(100);
      }
    }
  }

  return {
    CanUpdateMachineSet(request, { deadline }) {
      const machines = () => kube.list(kinds.Machine, bySetName, keyOf(request.current.machineSet));
      return checked(answerCanUpdateMachineSet(rules, request), machines, specsOfSet(request.desired), deadline);
    },
    CanUpdateMachine(request, { deadline }) {
      const { metadata } = request.current.machine;
      const machines = () => {
        const machine = kube.get(kinds.Machine, metadata.namespace, metadata.name);
        if (!machine) throw new NotReady(`Machine ${keyOf(request.current.machine)} is not known to the updater`);
        return [machine];
      };
      return checked(answerCanUpdateMachine(rules, request), machines, specsOfMachine(request.desired), deadline);
    },
  };
}

/** Throws NotReady while a baseline is about to be recorded. */
async function inspect(rules: readonly Rule[], kube: Kube, machines: Machine[], desired: Specs) {
  let disruptive = false;
  for (const machine of machines.filter((one) => !isDeleting(one))) {
    const baseline = baselineOf(machine, rules);
    const objects = cachedObjects(kube, machine) ?? (await readObjects(kube.api, machine));
    // One that is still being made gets its baseline long before it has a Node to update.
    if (!objects && !machine.status?.nodeRef) continue;
    const updating = updateOf(machine) !== undefined;
    if (!objects || (updating && !baseline)) return { declined: `${idOf(machine)} has no baseline for these rules` };
    const actual = specsOfMachine(objects);
    if (!updating && !equal(baseline, baselineFrom(rules, actual))) {
      throw new NotReady(`the baseline of ${idOf(machine)} is not recorded yet; if this lasts, see the updater's log`);
    }
    disruptive ||= rules.some((rule) => rule.affectsAvailability && wouldOverwrite(rule, actual, desired));
  }
  return { disruptive };
}

/** A machine may have drifted from its template, so that a rule is due although the templates agree on its paths. */
function wouldOverwrite(rule: Rule, actual: Specs, desired: Specs): boolean {
  const wanted = valuesOf(rule, desired);
  return valuesOf(rule, actual).some((value, i) => wanted[i] !== undefined && mergePatch(value, wanted[i]) !== value);
}
