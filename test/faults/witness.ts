// Checks after every write that need more than the simulator knows: what the owner asked for, and what really died.
import { isFalse, isTrue } from "../../src/api/conditions.ts";
import { annotations } from "../../src/api/keys.ts";
import { kinds } from "../../src/api/kinds.ts";
import { controllerOf, isDeleting, kindNamed } from "../../src/api/object.ts";
import { updateOf, withdrawalOf } from "../../src/rollout/marks.ts";
import { budgetOfPool, isAvailable, isDisrupted, isUpdatingHarmlessly } from "../../src/simulator/pools.ts";
import { windowIsOpen } from "./intent.ts";
import type { Trial } from "./trial.ts";

export const testMachines = kindNamed<any>("infrastructure.cluster.x-k8s.io", "TestMachine");

const contentOf = ({ version, size, step, rollout }) => JSON.stringify([version, size, step, rollout.after]);

export function witness(trial: Trial) {
  const { api, promises, world, lasting, etcd } = trial;
  const demand = (holds, what) => holds || promises.broken.push(`At ${trial.seconds} s, ${what}`);
  /** Whether the manager has had time to hear of something that happened then. */
  const isKnown = (time) => time + promises.lag < trial.now;
  const intentsOf = (member, since) =>
    [...trial.history.filter(({ until }) => until >= since).map(({ intent }) => intent), trial.intent].map(
      ({ members }) => members[member],
    );
  const recentIntents = (member) => intentsOf(member, trial.now - promises.lag);
  const editsOf = (member) =>
    intentsOf(member, 0).filter((one, at, all) => at > 0 && contentOf(one) !== contentOf(all[at - 1])).length;

  const pausedAt = new Map();
  api.listen(kinds.MachineDeployment, (before, after) => {
    if (after && before?.spec.paused !== after.spec.paused)
      pausedAt.set(trial.memberOf(after), after.spec.paused ? trial.now : undefined);
  });

  // Promise 4: every revision answers to an edit, so a restart cannot have caused one.
  const revisions = new Map();
  const countRevision = (member) => {
    revisions.set(member, (revisions.get(member) ?? 0) + 1);
    demand(revisions.get(member) <= editsOf(member), `${member} got a revision that no edit asked for`);
  };
  api.listen(kinds.MachineSet, (before, after) => !before && countRevision(trial.memberOf(after!)));
  const rolled = ({ spec }) => JSON.stringify([spec.version, spec.machineTemplate.spec.infrastructureRef]);
  api.listen(kinds.KubeadmControlPlane, (before, after) => {
    if (before && after && rolled(before) !== rolled(after)) countRevision("plane");
  });

  /** Promise 4: a machine is taken only for a cause that is on record and true. */
  function checkCause(member, before, after) {
    const { name } = after.metadata;
    const staying = trial.machinesOf(member).filter((one) => !isDeleting(one) && one.metadata.name !== name).length;
    const wanted = [...recentIntents(member), trial.poolOf(member).spec].map(({ replicas }) => replicas);
    const isSurplus = isDeleting(after) && staying >= Math.min(...wanted);
    if (isFalse(before, "HealthCheckSucceeded") && isDeleting(after)) {
      const wasSick = everDead.has(name) || everDuds.has(name) || lasting.duds.has(name) || !before.status.nodeRef;
      return demand(wasSick || isSurplus, `${name} was repaired, though its Node never failed`);
    }
    if (isSurplus) return;
    demand(editsOf(member) > 0, `${name} was taken, though nothing was edited`);
    if (member === "plane")
      return demand(after.metadata.annotations?.[annotations.cause], `${name} has no cause on record`);
    const revisionOf = (set) => Number(set.metadata.annotations[annotations.revision]);
    const sets = api.all(kinds.MachineSet).filter((set) => trial.memberOf(set) === member);
    const own = sets.find((set) => set.metadata.name === controllerOf(before)?.name);
    demand(
      sets.some((set) => revisionOf(set) > revisionOf(own)),
      `${name} was taken from the newest revision`,
    );
    demand(
      sets.some((set) => set.metadata.annotations?.[annotations.cause]),
      `${name} has no cause on record`,
    );
  }

  /** Promise 1, counting Nodes that work instead of Machines that say so. */
  function checkRealAvailability(member, { metadata }) {
    const claimed = trial.machinesOf(member).filter(isAvailable);
    const working = claimed.filter(({ metadata }) => !isKnown(lasting.dead.get(metadata.name) ?? trial.now));
    if (working.length === claimed.length || lasting.dead.has(metadata.name)) return;
    const pool = trial.poolOf(member);
    const floors = [pool.spec, ...recentIntents(member)].map(({ replicas, rollout }) => {
      const budget = budgetOfPool({ ...pool, spec: { replicas, rollout } }, world.options.engine);
      return budget.replicas - budget.maxUnavailable;
    });
    demand(working.length >= Math.min(...floors), `taking ${metadata.name} left ${working.length} working Nodes`);
  }

  /** A rollout starts nothing while it is paused or outside its windows, and lets a drained machine soak. */
  function checkTiming(member, before, after) {
    const { name } = after.metadata;
    const { rollout } = trial.intent.members[member];
    const withdrawal = withdrawalOf(before);
    if (withdrawal && !isFalse(before, "HealthCheckSucceeded")) {
      const soakedAt = Date.parse(withdrawal.drainedAt ?? "") + (rollout.soakSeconds ?? 0) * 1000;
      return demand(soakedAt <= trial.now, `${name} was not left to drain and soak`);
    }
    const sizes = new Set(
      intentsOf(member, 0).map(({ replicas, rollout }) => JSON.stringify([replicas, rollout.strategy])),
    );
    const mayBeScaling =
      isDeleting(after) && (sizes.size > 1 || editsOf(member) !== 1 || rollout.drain || !isAvailable(before));
    const isRepair = isDeleting(after) && isFalse(before, "HealthCheckSucceeded");
    if (mayBeScaling || isRepair || trial.intent.engine === "aks") return;
    demand(!isKnown(pausedAt.get(member) ?? trial.now), `${name} was taken from a paused pool`);
    if (rollout.windows && isDisrupted(after)) demand(windowIsOpen(trial.now), `${name} was taken outside the windows`);
  }

  const [everDead, everDuds] = [new Set(), new Set()];
  let wasCutOff = false;
  const remember = () => {
    for (const name of lasting.dead.keys()) everDead.add(name);
    for (const name of lasting.duds) everDuds.add(name);
    wasCutOff ||= trial.isCutOff;
  };
  trial.shop.api.listen(kindNamed("", "Node"), remember);

  world.pools.listen((_pool, before, after) => {
    remember();
    if (!before || !after || promises.userIsWriting) return;
    const member = trial.memberOf(after);
    const { name } = after.metadata;
    const began = (state) => state(after) && !state(before);
    if (began(isDeleting) || began(withdrawalOf) || began(updateOf)) {
      checkCause(member, before, after);
      checkTiming(member, before, after);
    }
    if (isAvailable(before) && isDisrupted(after)) checkRealAvailability(member, after);
    // Promise 2.
    if (before.spec.version !== after.spec.version)
      demand(updateOf(after)?.affectsAvailability, `${name} changed its version outside a disruptive update`);
    if (
      isUpdatingHarmlessly(after) &&
      isTrue(before, "Available") &&
      !everDead.has(name) &&
      !wasCutOff &&
      member !== "plane"
    )
      demand(isTrue(after, "Available"), `a harmless update made ${name} unavailable`);
  });
  api.listen(testMachines, (before, after) => {
    if (!before || !after || before.spec.size === after.spec.size) return;
    const { name } = after.metadata;
    const covered = trial.intent.rules?.some((rule) => rule.name === "reimage");
    const update = updateOf(api.peek(kinds.Machine, "default", name)!);
    demand(
      covered && update?.affectsAvailability,
      `${name} changed its size outside a disruptive update that covers it`,
    );
  });

  // Promise 3.
  const checkQuorum = () => demand(etcd.members.size === 0 || etcd.hasQuorum, "etcd has no quorum");
  api.listen(kinds.Machine, checkQuorum);
  etcd.onChange = (change, node) => {
    trial.note(`etcd: ${change} ${node}`);
    checkQuorum();
  };
}
