// Promise 5: what must hold of a fleet that has come to rest.
import assert from "node:assert/strict";
import { isDeepStrictEqual } from "node:util";
import { conditionOf, isTrue } from "../../src/api/conditions.ts";
import { annotations, labels } from "../../src/api/keys.ts";
import { kinds } from "../../src/api/kinds.ts";
import { k8s } from "../../src/api/kubernetes.ts";
import { controllerOf, hasAnnotation, isDeleting } from "../../src/api/object.ts";
import { retry } from "../../src/cli/steering/actions.ts";
import { isQuarantined, updateOf, withdrawalOf } from "../../src/rollout/marks.ts";
import { isAvailable } from "../../src/simulator/pools.ts";
import { minutes } from "../support/scenario.ts";
import { commandsOf, poolNames } from "./intent.ts";
import type { Trial } from "./trial.ts";
import { testMachines } from "./witness.ts";

export function same(what, actual, expected) {
  assert(isDeepStrictEqual(actual, expected), `${what}: ${JSON.stringify(actual)}, not ${JSON.stringify(expected)}`);
}

/** Runs until nothing changes, even with the retries that `settle` does not wait for. */
export async function comeToRest(trial: Trial) {
  for (let round = 0; round < 40; round++) {
    await trial.settle(minutes(24 * 60));
    const { version } = trial.api;
    await trial.advance(minutes(2));
    if (trial.api.version === version) return;
  }
  assert.fail("The fleet never stops changing.");
}

/** Whether a pool's machines are what its owner wants, judged by what they are made of and not by its status. */
export function hasArrived(trial: Trial, member) {
  const wanted = trial.intent.members[member];
  const machines = trial.machinesOf(member);
  const isWanted = (machine) => {
    const { name } = machine.metadata;
    const set = trial.api.peek(kinds.MachineSet, "default", controllerOf(machine)!.name);
    const config = trial.api.peek(kinds.KubeadmConfig, "default", name);
    return (
      isAvailable(machine) &&
      !updateOf(machine) &&
      !trial.lasting.dead.has(name) &&
      !(set?.metadata.creationTimestamp < wanted.rollout.after) &&
      trial.nodeOf(machine)?.status?.nodeInfo?.kubeletVersion === wanted.version &&
      trial.api.peek(testMachines, "default", name)?.spec.size === wanted.size &&
      isDeepStrictEqual(config?.spec?.preKubeadmCommands, commandsOf(wanted))
    );
  };
  return machines.length === wanted.replicas && machines.every(isWanted);
}

/** Each pool has arrived, or gives a reason that is true. */
export function checkHolds(trial: Trial) {
  const { lasting, intent } = trial;
  const isBroken = ({ metadata: { name } }) => lasting.dead.has(name) || lasting.duds.has(name);
  const isStubborn = (machine) => lasting.budget && machine.status?.nodeRef;
  const planeIsStuck = () => intent.members.plane && !hasArrived(trial, "plane");
  for (const member of Object.keys(intent.members)) {
    const pool = trial.poolOf(member);
    const hold = trial.hold(pool);
    if (!hold) {
      const topology = conditionOf(trial.cluster, "TopologyReconciled");
      const othersAreStuck = Object.keys(intent.members).some((other) => trial.hold(trial.poolOf(other)));
      const waitsItsTurn = topology?.status === "False" && othersAreStuck;
      assert(hasArrived(trial, member) || waitsItsTurn, `${member} has not converged, and does not say why`);
      continue;
    }
    const machines = trial.machinesOf(member);
    const named = machines.filter(({ metadata }) => hold.message.includes(metadata.name));
    const blames = (state) => named.some(state) || (/ more\b/.test(hold.message) && machines.some(state));
    const drainIsStuck = (state) => blames((one) => state(one) && isStubborn(one));
    const truths = {
      Paused: () => pool.spec.paused,
      InPlaceNotPossible: () => intent.members[member].rollout.inPlace?.policy === "Require",
      // The simulated extension gives no answer while it drains, so a failure stands until a stuck retry ends.
      InPlaceUpdateFailed: () =>
        blames((one) => updateOf(one) && lasting.updates.has(one.metadata.name)) ||
        drainIsStuck((one) => trial.world.extension.draining.has(`default/${one.metadata.name}`)),
      DrainTimedOut: () => blames((one) => hasAnnotation(one, annotations.drainTimedOut)),
      Quarantined: () => blames(isQuarantined),
      AwaitingDeletion: () => drainIsStuck(isDeleting),
      AwaitingDrain: () => drainIsStuck(withdrawalOf),
      AwaitingUpdate: () => drainIsStuck(updateOf),
      AwaitingAvailability: () => blames(isBroken),
      AwaitingMachine: () => blames(isBroken),
      AwaitingControlPlane: planeIsStuck,
      ControlPlaneVersionSkew: () => intent.hasClass && pool.spec.template.spec.version !== intent.members.web.version,
      KubeadmVersionSkew: () => intent.hasClass && pool.spec.template.spec.version !== intent.members.web.version,
    };
    const isTruthful = truths[hold.reason]?.() ?? (member === "plane" && machines.some(isBroken));
    assert(isTruthful, `${member} is stuck, and gives no true reason: ${hold.reason}: ${hold.message}`);
  }
}

/** Does what an operator would about each lasting fault. */
export async function mend(trial: Trial) {
  const { lasting } = trial;
  trial.note("mend everything");
  for (const machine of trial.machines()) if (lasting.dead.has(machine.metadata.name)) trial.setAlive(machine, true);
  lasting.duds.clear();
  lasting.updates.clear();
  trial.world.surroundings.resync();
  await trial.setBudgetShut(false);
  for (const name of poolNames(trial.intent)) await trial.patch(trial.poolOf(name), { spec: { paused: null } });
  await trial.want((members) => {
    for (const { rollout } of Object.values<any>(members)) {
      if (rollout.inPlace?.policy === "Require") rollout.inPlace.policy = "Prefer";
      if (rollout.drain) rollout.drain.timeoutSeconds = 3600;
    }
  });
  await comeToRest(trial);
  for (const name of poolNames(trial.intent)) await retry(trial.api, trial.poolOf(name));
  await comeToRest(trial);
}

/** `mayRemain` are the Nodes whose deletion timed out, as `nodeDeletionTimeoutSeconds` asks. */
export async function checkConverged(trial: Trial, mayRemain = new Set()) {
  const { api, intent } = trial;
  same("failing controllers", trial.failures(), []);
  for (const member of Object.keys(intent.members)) {
    const pool = trial.poolOf(member);
    same(`the hold of ${member}`, trial.hold(pool), undefined);
    assert(hasArrived(trial, member), `${member} says nothing, yet its machines are not what was asked for`);
    const { replicas, availableReplicas, upToDateReplicas } = pool.status;
    same(
      `counts of ${member}`,
      [replicas, availableReplicas, upToDateReplicas],
      Array(3).fill(intent.members[member].replicas),
    );
    for (const { metadata } of member === "plane" ? [] : trial.machinesOf(member))
      same(`the team of ${metadata.name}`, metadata.labels?.team, intent.members[member].labels?.team);
  }
  if (intent.hasClass) assert(isTrue(trial.cluster, "TopologyReconciled"), "the topology is not reconciled");

  const names = (objects) => objects.map(({ metadata }) => metadata.name).sort();
  const machines = names(trial.machines());
  same("sets", api.all(kinds.MachineSet).length, poolNames(intent).length);
  const bootstrapData = api.all(k8s.Secret).filter((one) => controllerOf(one)?.kind === "KubeadmConfig");
  for (const objects of [api.all(testMachines), api.all(kinds.KubeadmConfig), bootstrapData]) {
    same(`${objects[0]?.kind} objects`, names(objects), machines);
    same("their owners", objects.map((one) => controllerOf(one)?.name).sort(), machines);
  }
  if (intent.members.plane)
    same("etcd's members", [...trial.etcd.members.keys()].sort(), names(trial.machinesOf("plane")));
  const pools = JSON.stringify(trial.world.pools.objects().map(({ spec }) => spec));
  const copies = api
    .kinds()
    .flatMap((kind) => (kind.kind.endsWith("Template") ? api.all(kind) : []))
    .filter(({ metadata }) => metadata.labels?.["topology.cluster.x-k8s.io/owned"] !== undefined);
  same(
    "unused copies of templates",
    names(copies).filter((name) => !pools.includes(name)),
    [],
  );

  const nodes = trial.shop.api
    .all(k8s.Node)
    .filter(({ metadata: { name } }) => name !== "elsewhere" && !mayRemain.has(name));
  same("Nodes", names(nodes), machines);
  const isMarked = ({ metadata, spec }) =>
    spec.unschedulable ||
    spec.taints?.some(({ key }) => key !== "node-role.kubernetes.io/control-plane") ||
    metadata.labels?.[labels.quarantined] ||
    metadata.annotations?.[annotations.cordonedBy];
  same("cordoned or tainted Nodes", names(nodes.filter(isMarked)), []);
  const marks = [
    annotations.updateInProgress,
    annotations.pendingHooks,
    annotations.withdrawal,
    annotations.drainTimedOut,
  ];
  const everything = api.kinds().flatMap((kind) => api.all(kind));
  same(
    "objects with marks left on them",
    names(everything.filter((one) => marks.some((mark) => hasAnnotation(one, mark)))),
    [],
  );

  trial.note("restart the manager of a converged fleet");
  trial.faults.writes.length = 0;
  trial.faults.crash();
  await trial.advance(minutes(16));
  same("writes to a converged fleet", trial.faults.writes, []);
}
