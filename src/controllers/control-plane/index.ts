import { type Hold, type Verdict, verdict } from "../../api/conditions.ts";
import { kinds } from "../../api/kinds.ts";
import { controllerOf, isDeleting, keyFor } from "../../api/object.ts";
import type { KubeadmControlPlane, Machine } from "../../api/types.ts";

import { type Controller, ignoresStatus, type Pass } from "../../kube/manager.ts";
import { ensureCertificates, ensureKubeconfig } from "../bootstrap/secrets.ts";
import { censusOf } from "../cluster/census.ts";
import { disconnectedGrace, isPaused, pausedVerdict } from "../cluster/facts.ts";
import { referenced } from "../contract.ts";
import { adopt, clusterReference } from "../owners.ts";
import { reportPause } from "../pause.ts";
import type { Ports } from "../ports.ts";
import { advance } from "./advance.ts";
import { finalizer } from "./keys.ts";
import { syncMachine } from "./machines.ts";
import { hasStarted, observe } from "./observe.ts";
import { hostFacts, machinesIn, type Plane, partsOf } from "./plane.ts";
import { writeStatus } from "./status.ts";
import { release } from "./steps.ts";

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
  if (isPaused(stored, cluster)) return reportPause(pass, stored, pausedVerdict(stored, cluster));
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

  await advance(plane, workload, () => observe(plane, workload, initialized, missing), certificates);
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
