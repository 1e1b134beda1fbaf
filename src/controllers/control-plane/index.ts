import { conditionOf, type Hold, type Verdict, verdict, withConditions } from "../../api/conditions.ts";
import { messageOf } from "../../api/errors.ts";
import { kinds } from "../../api/kinds.ts";
import { controllerOf, isDeleting, keyFor } from "../../api/object.ts";
import type { KubeadmControlPlane, Machine } from "../../api/types.ts";

import { type Controller, ignoresStatus, type Pass } from "../../kube/manager.ts";
import { failedWith } from "../../kube/port.ts";
import { NotReady } from "../../kube/topic.ts";
import { deadlinesOf } from "../../rollout/control-plane/change.ts";
import { decide } from "../../rollout/control-plane/decide.ts";
import { troubleOf } from "../../rollout/control-plane/quorum.ts";
import { hold, type Step, type View } from "../../rollout/control-plane/view.ts";
import { ensureCertificates, ensureKubeconfig } from "../bootstrap/secrets.ts";
import { censusOf } from "../cluster/census.ts";
import { isPaused, pausedVerdict } from "../cluster/facts.ts";
import { referenced } from "../contract.ts";
import { adopt, clusterReference } from "../owners.ts";
import type { Ports } from "../ports.ts";
import { finalizer } from "./keys.ts";
import { syncMachine } from "./machines.ts";
import { hasStarted, observe, reportOnMachines } from "./observe.ts";
import { hostFacts, machinesIn, type Plane, partsOf } from "./plane.ts";
import { viewVerdicts, writeStatus } from "./status.ts";
import { partsNamed, release, takeStep } from "./steps.ts";
import { askAbout } from "./update.ts";
import { recordExpiry, updateAddons } from "./workload.ts";

const minute = 60_000;
/** As long as a Machine's own conditions are believed after its cluster goes out of reach. */
const disconnectedGrace = 5 * minute;

export const controlPlaneControllers = (ports: Ports): Controller[] => [
  {
    name: "control-plane",
    kind: kinds.KubeadmControlPlane,
    wakesOn: ignoresStatus,
    reconcile: (controlPlane: KubeadmControlPlane, pass) => reconcile(ports, controlPlane, pass),
  },
];

async function reconcile(ports: Ports, stored: KubeadmControlPlane, pass: Pass): Promise<void> {
  const { kube } = pass;
  const { namespace = "", ownerReferences, name } = stored.metadata;
  const owner = ownerReferences?.find(({ kind }) => kind === kinds.Cluster.kind);
  const cluster = owner && kube.select(kinds.Cluster, namespace, owner.name, hostFacts);
  if (isPaused(stored, cluster)) {
    const conditions = withConditions(stored, [pausedVerdict(stored, cluster)], pass.now);
    return void (await kube.setStatus(stored, { ...stored.status, conditions }));
  }
  // With its Cluster gone, there is nothing left to take down in order.
  if (!cluster) return void (isDeleting(stored) && (await kube.setFinalizer(stored, finalizer, false)));

  const machines = machinesIn(kube, keyFor(namespace, cluster.name));
  const isOurs = (machine: Machine): boolean => {
    const controller = controllerOf(machine);
    return !controller || (controller.kind === stored.kind && controller.name === name);
  };
  const ours = machines.filter(isOurs);
  const plane: Plane = {
    ports,
    pass,
    kube,
    namespace,
    cluster,
    controlPlane: isDeleting(stored) ? stored : await kube.setFinalizer(stored, finalizer, true),
    machines: ours.map((machine) => partsOf(kube, machine)),
    template: referenced(kube, stored, stored.spec.machineTemplate.spec.infrastructureRef),
  };
  if (isDeleting(stored)) return takeDown(plane);
  const foreign = machines.find((machine) => !isOurs(machine));
  if (!foreign) return keepUp(plane, ours);
  const message = `Control-plane Machine ${foreign.metadata.name} belongs to ${controllerOf(foreign)?.name}.`;
  return wait(plane, { reason: "ForeignMachines", message });
}

const wait = (plane: Plane, hold: Hold, ...verdicts: Verdict[]): Promise<void> =>
  writeStatus(plane, { verdicts, hold });

async function keepUp(plane: Plane, machines: Machine[]): Promise<void> {
  const { ports, pass, kube, namespace, cluster, controlPlane: owner } = plane;
  if (plane.template) await adopt(kube, plane.template, clusterReference(cluster.name, cluster.uid), cluster.name);
  if (!cluster.infrastructureProvisioned) {
    return wait(plane, { reason: "AwaitingInfrastructure", message: "Waiting for the cluster's infrastructure." });
  }
  const secrets = { owner, cluster: cluster.name, configuration: owner.spec.kubeadmConfigSpec?.clusterConfiguration };
  // New authorities would lock every existing machine out.
  const generate = machines.length === 0 && !owner.status?.initialization?.controlPlaneInitialized;
  const { missing } = await ensureCertificates(pass, ports.pki, { ...secrets, generate });
  const certificates = missing.length
    ? verdict("CertificatesAvailable", false, "NotAvailable", `Missing: Secret ${missing.join(", ")}`)
    : verdict("CertificatesAvailable", true, "Available");
  if (!cluster.address) {
    return wait(
      plane,
      { reason: "AwaitingEndpoint", message: "Waiting for the Cluster's controlPlaneEndpoint." },
      certificates,
    );
  }
  await ensureKubeconfig(pass, ports.pki, { ...secrets, address: cluster.address });

  const workload = ports.workload(pass, namespace, cluster.name);
  const initialized = hasStarted(plane, machines, workload);
  plane.machines = [];
  for (const machine of machines) plane.machines.push(await syncMachine(plane, machine, initialized ? "join" : "init"));
  if (
    !workload &&
    owner.status?.initialization?.controlPlaneInitialized &&
    owner.status.observedGeneration === owner.metadata.generation
  ) {
    // Connecting takes a moment after every restart, and what was last seen stands meanwhile.
    const staleAt = Date.parse(cluster.disconnectedSince ?? "") + disconnectedGrace;
    if (!(staleAt <= pass.now)) return pass.wakeAt(staleAt || Number.POSITIVE_INFINITY);
  }

  const look = () => observe(plane, workload, initialized, missing);
  const observation = await look();
  const { view } = observation;
  const step = await decideWithExtension(plane, view, async () => (await look()).view);
  scheduleChecks(plane, view);
  await reportOnMachines(plane, observation, step);
  const report = (hold: Hold | undefined): Promise<void> => {
    const repairs = [view.repair, ...view.members.map(({ replaces }) => replaces)].flatMap((repair) => repair ?? []);
    return writeStatus(plane, { verdicts: [...viewVerdicts(view), certificates], hold, initialized, repairs });
  };
  let waitsFor = step.kind === "hold" ? step : undefined;
  try {
    await takeStep(plane, view, step, workload);
    if (step.kind === "settled" && workload) waitsFor = (await updateAddons(plane, workload)) as typeof waitsFor;
  } catch (error) {
    if (!(error instanceof NotReady) && !failedWith(error, 404, 409))
      await report({ reason: "StepFailed", message: messageOf(error).slice(0, 1024) });
    throw error;
  }
  await report(waitsFor);
  if (step.kind === "hold" || step.kind === "settled") await recordExpiries(plane, view);
}

/** An extension that cannot be asked stalls the rollout: it must never read as "replace". */
async function decideWithExtension(plane: Plane, view: View, lookAgain: () => Promise<View>): Promise<Step> {
  const step = decide(view);
  if (step.kind !== "ask") return step;
  try {
    const answer = await askAbout(plane, partsNamed(plane, step.machine));
    // An extension may take half a minute to answer, and an update has no later check of etcd to catch it.
    const next = decide({ ...(answer.uncovered.length === 0 ? await lookAgain() : view), answer });
    return next.kind === "update" && next.machine !== step.machine ? step : next;
  } catch (error) {
    if (error instanceof NotReady) throw error;
    plane.pass.checkAt(plane.pass.now + 10_000);
    return hold("ExtensionFailed", `Could not ask whether to update in place: ${messageOf(error).slice(0, 1024)}`);
  }
}

function scheduleChecks({ pass, ports, controlPlane, machines }: Plane, view: View): void {
  const deadlines = machines.flatMap(({ machine }) => deadlinesOf(controlPlane, machine, ports.engine));
  for (const { field, at } of deadlines.filter(({ at }) => at > pass.now)) {
    // `after` is asked for once, so a plan waits for it. The others come round for ever.
    if (field === "after") pass.wakeAt(at);
    else pass.checkAt(at);
  }
  const { etcd, members } = view;
  const unsettled =
    etcd &&
    (etcd.peers.some(({ trouble }) => trouble) || members.some((member) => member.node && troubleOf(view, member)));
  const since = conditionOf(controlPlane, "RolloutHeld")?.lastTransitionTime;
  const isRecent =
    !(Date.parse(since ?? "") < pass.now - 30 * minute) || conditionOf(controlPlane, "RolloutHeld")?.status !== "True";
  pass.checkAt(pass.now + (!unsettled ? 10 * minute : isRecent ? 5000 : minute));
}

async function recordExpiries(plane: Plane, { members }: View): Promise<void> {
  for (const { name, trouble, update, deletion } of members) {
    if (!trouble && !update && !deletion) await recordExpiry(plane, partsNamed(plane, name));
  }
}

/** The cluster goes with its control plane, so the machines go together and etcd is left as it is. */
async function takeDown(plane: Plane): Promise<void> {
  const { kube, namespace, cluster, machines } = plane;
  const deleting = (reason: string, message: string, ...more: Verdict[]): Promise<void> =>
    writeStatus(plane, { verdicts: [verdict("Deleting", true, reason, message), ...more] });
  if (machines.length === 0) return void (await kube.setFinalizer(plane.controlPlane, finalizer, false));
  if (censusOf(kube, namespace, cluster.name, "workers").total > 0) {
    return deleting("WaitingForWorkersDeletion", "Waiting for the worker Machines to be deleted");
  }
  for (const { machine } of machines) await kube.delete(await release(kube, machine));
  const unavailable = verdict("Available", false, "NotAvailable", "The control plane is being deleted");
  return deleting("WaitingForMachineDeletion", `Waiting for ${machines.length} Machines to be deleted`, unavailable);
}
