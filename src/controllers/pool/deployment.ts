import type { Hold } from "../../api/conditions.ts";
import { equal } from "../../api/json.ts";
import { annotations, finalizers } from "../../api/keys.ts";
import { kinds } from "../../api/kinds.ts";
import { isDeleting } from "../../api/object.ts";
import type { MachineDeployment, MachineSet } from "../../api/types.ts";
import type { Controller, Pass } from "../../kube/manager.ts";
import { NotReady } from "../../kube/topic.ts";
import { hasPassed } from "../../rollout/change.ts";
import { budgetOf, replicasOf, rolloutOf } from "../../rollout/pool/policy.ts";
import type { Revision } from "../../rollout/pool/view.ts";
import { closedWindow } from "../../rollout/windows.ts";
import { type ClusterFacts, clusterOf, isPaused, pausedVerdict } from "../cluster/facts.ts";
import { reportPause } from "../pause.ts";
import type { Ports } from "../ports.ts";
import { advancePool } from "./advance.ts";
import { markExpired } from "./expiry.ts";
import { methodFor, notInPlace } from "./methods.ts";
import { machinesOf, type SetMachines, sizeOf } from "./rosters.ts";
import { enrol } from "./set.ts";
import { adoptOrphans, type Sets, setsOf, syncSets } from "./sets.ts";
import { countersDelay, deploymentStatus, isNews, setStatus } from "./status.ts";

export function deploymentController(ports: Ports): Controller<MachineDeployment> {
  return {
    name: "machine-deployment",
    kind: kinds.MachineDeployment,
    async reconcile(stored, pass) {
      const { kube } = pass;
      const cluster = clusterOf(kube, stored);
      const paused = pausedVerdict(stored, cluster);
      if (paused.status === "True") return reportPause(pass, stored, paused);
      if (isDeleting(stored)) {
        const all = setsOf(kube, stored);
        if (all.length === 0) return void (await kube.setFinalizer(stored, finalizers.machineDeployment, false));
        // With --cascade=orphan the garbage collector is about to release them, and they are meant to stay.
        if (!stored.metadata.finalizers?.includes("orphan")) await Promise.all(all.map((set) => kube.delete(set)));
        await report(ports, pass, stored, { all, matching: undefined }, undefined);
      } else if (cluster) {
        const deployment = await enrol(kube, stored, cluster, finalizers.machineDeployment);
        await adoptOrphans(kube, deployment, kinds.MachineSet);
        const sets = await syncSets(pass, deployment);
        for (const set of sets.all) if (!isDeleting(set)) await adoptOrphans(kube, set, kinds.Machine);
        await report(ports, pass, deployment, sets, await advance(ports, pass, deployment, cluster, sets));
      }
    },
  };
}

async function advance(
  ports: Ports,
  pass: Pass,
  deployment: MachineDeployment,
  cluster: ClusterFacts,
  sets: Sets,
): Promise<Hold | undefined> {
  const { kube, now } = pass;
  const pausedSet = sets.all.find((set) => isPaused(set, undefined));
  if (pausedSet) return { reason: "Paused", message: `MachineSet ${pausedSet.metadata.name} is paused.` };
  const { after, inPlace, maxAgeSeconds, strategy, windows } = rolloutOf(deployment, ports.engine);
  if (after && !hasPassed(after, now)) pass.wakeAt(Date.parse(after));

  const members = sets.all.map((set) => machinesOf(kube, set));
  // A paused pool whose template has been edited scales the revision that it last had.
  const staying = members.filter(({ set }) => !isDeleting(set));
  const growing =
    members.find(({ set }) => set === sets.matching) ?? staying.findLast((one) => sizeOf(one) > 0) ?? staying.at(-1);
  if (!growing) return undefined;
  await markExpired(pass, growing, maxAgeSeconds);

  let rolloutHold: Hold | undefined;
  if (deployment.spec.paused) rolloutHold = { reason: "Paused", message: "spec.paused is true, so the rollout waits." };
  else if (strategy?.type === "OnDelete")
    rolloutHold = {
      reason: "OnDelete",
      message: "The strategy is OnDelete: an outdated machine is replaced when you delete it.",
    };
  const old: Revision[] = [];
  for (const one of members) {
    const { name } = one.set.metadata;
    if (one.expired.total > 0) old.push({ name, machines: one.expired, method: "replace" });
    if (one.expired.total > 0 && inPlace?.policy === "Require")
      rolloutHold ??= notInPlace(one.set, "they are older than rollout.maxAgeSeconds");
    if (one === growing || one.machines.total === 0) continue;
    const asks = sets.matching && strategy?.type !== "OnDelete";
    const found = asks ? await methodFor(ports, pass, deployment, one, growing.set) : "replace";
    if (typeof found !== "string") rolloutHold ??= found;
    old.push({ name, machines: one.machines, method: typeof found === "string" ? found : "replace" });
  }
  // An extension may take its time, and the pool may have been paused or reverted, or its window shut, meanwhile.
  const { namespace, name, generation } = deployment.metadata;
  const latest = kube.get(kinds.MachineDeployment, namespace, name);
  if (latest?.metadata.generation !== generation || (latest && isPaused(latest, clusterOf(kube, latest))))
    throw new NotReady("the pool has been edited since this pass began");
  pass.refreshNow();
  const closed = old.length > 0 && !rolloutHold ? closedWindow(windows, pass.now) : undefined;
  if (closed) pass.wakeAt(closed.opensAt);

  const recorded = Number(growing.set.metadata.annotations?.[annotations.desiredReplicas]);
  const hold = await advancePool(ports, pass, {
    object: deployment,
    cluster,
    set: growing.set,
    current: { name: growing.set.metadata.name, machines: growing.machines, method: "replace" },
    old,
    previousReplicas: recorded >= 0 ? recorded : replicasOf(deployment),
    rolloutHold: rolloutHold ?? closed,
    paused: deployment.spec.paused,
  });
  if (sets.matching || !rolloutHold || (!hold && sizeOf(growing) === 0)) return hold;
  // Whatever else holds the revision that it last had, resuming is what moves it on.
  return hold && hold.reason !== rolloutHold.reason && !hold.reason.startsWith("Awaiting")
    ? { ...rolloutHold, message: `${rolloutHold.message} ${hold.message}` }
    : (hold ?? rolloutHold);
}

/** Writes the pool's status, and brings each set's count and status in line with the machines that it has. */
async function report(
  ports: Ports,
  pass: Pass,
  deployment: MachineDeployment,
  sets: Sets,
  hold: Hold | undefined,
): Promise<void> {
  const { kube, now } = pass;
  const budget = budgetOf(deployment, ports.engine);
  const members = sets.all.map((set) => machinesOf(kube, set));
  const current = members.find(({ set }) => set === sets.matching)?.machines;
  const all = members.flatMap(({ machines, expired }) => [machines, expired]);
  const status = deploymentStatus(deployment, { all, current }, budget, hold, now);
  if (!equal(status, deployment.status) && !isNews(deployment.status, status) && pass.defer(countersDelay)) return;

  const converged = status.upToDateReplicas === budget.replicas && status.availableReplicas === budget.replicas;
  const record = async (one: SetMachines): Promise<unknown> => {
    const { set, machines, expired } = one;
    if (isDeleting(set) || isPaused(set, undefined)) return undefined;
    if (set !== sets.matching && sets.matching && converged && sizeOf(one) === 0)
      return kube.delete(set, { ifUnchanged: true });
    const replicas = sizeOf(one) - machines.count("deleting") - expired.count("deleting");
    const recorded = {
      [annotations.desiredReplicas]: String(budget.replicas),
      [annotations.maxReplicas]: String(budget.replicas + budget.maxSurge),
    };
    const scaled: MachineSet = await kube.patch(set, { metadata: { annotations: recorded }, spec: { replicas } });
    return kube.setStatus(scaled, setStatus(scaled, { all: [machines, expired], current }, replicas, now));
  };
  await Promise.all(members.map(record));
  const revision = sets.matching?.metadata.annotations?.[annotations.revision];
  await kube.setStatus(
    await kube.patch(deployment, { metadata: { annotations: { [annotations.revision]: revision } } }),
    status,
  );
}
