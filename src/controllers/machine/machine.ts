import { conditionOf } from "../../api/conditions.ts";
import { equal, valueAt } from "../../api/json.ts";
import { annotations, finalizers, labels } from "../../api/keys.ts";
import { kinds } from "../../api/kinds.ts";
import { k8s } from "../../api/kubernetes.ts";
import { controllerOf, hasAnnotation, isDeleting, type KubeObject } from "../../api/object.ts";
import type { Machine, MachineStatus } from "../../api/types.ts";
import type { Kube } from "../../kube/client.ts";
import type { Controller, Pass } from "../../kube/manager.ts";
import { deletionHooksOf } from "../../rollout/marks.ts";
import { type ClusterFacts, clusterOf, pausedVerdict } from "../cluster/facts.ts";
import { isInitialized, referenced, textAt } from "../contract.ts";
import { failingCheck } from "../health-check/checks.ts";
import { adopt, belongsToAnother, clusterReference, control } from "../owners.ts";
import { reportPause } from "../pause.ts";
import type { Ports } from "../ports.ts";
import { advanceDeletion } from "./deletion.ts";
import { lineageOf } from "./lineage.ts";
import { nodeOf, nodePatch } from "./node.ts";
import { machineStatus } from "./status.ts";

/** A machine passes through several states in a moment. Those that nothing waits on are merged into one write. */
const progressDelay = 2000;

export function machineController(ports: Ports): Controller<Machine> {
  return {
    name: "machine",
    kind: kinds.Machine,
    async reconcile(stored, pass) {
      const { kube, now } = pass;
      const cluster = clusterOf(kube, stored);
      const paused = pausedVerdict(stored, cluster);
      if (paused.status === "True") return reportPause(pass, stored, paused);
      const deleting = isDeleting(stored);
      if (!cluster && !deleting) return;

      const infrastructure = referenced(kube, stored, stored.spec.infrastructureRef);
      const bootstrap = referenced(kube, stored, stored.spec.bootstrap.configRef);
      const machine =
        cluster && !deleting
          ? await connect(kube, stored, cluster, { infrastructure, bootstrap })
          : await keepProviderId(kube, stored, infrastructure);
      const { namespace = "" } = machine.metadata;
      const reachable = cluster && (machine.spec.providerID || machine.status?.nodeRef);
      const workload = reachable ? ports.workload(pass, namespace, machine.spec.clusterName) : undefined;
      // A Node that came up as its Machine was deleted has to be found, drained and deleted like any other.
      if (deleting && workload && !machine.status?.nodeRef && !nodeOf(workload, machine))
        await workload.catchUp(k8s.Node);
      const node = workload && nodeOf(workload, machine);
      const seen = { cluster, infrastructure, bootstrap, workload, node };
      const lineage = lineageOf(pass, machine);

      const bound = machine.status?.nodeRef !== undefined || !node;
      const deletion = deleting && bound ? await advanceDeletion(ports, pass, machine, seen) : undefined;
      if (deletion?.reason === "DeletionCompleted") {
        await kube.setFinalizer(machine, finalizers.machine, false);
        return;
      }
      if (workload && node && !deleting) {
        const outdated = ports.engine.steersPods && Boolean(lineage?.changes);
        const shielded = lineage?.shielded === true && !hasAnnotation(machine, annotations.deleteMachine);
        const interruptible = valueAt(infrastructure?.status, "interruptible") === true;
        await workload.patch(node, nodePatch(machine, node, { outdated, shielded, interruptible }));
      }

      const infrastructureProvisioned =
        machine.status?.initialization?.infrastructureProvisioned === true ||
        (machine.spec.providerID !== undefined && isInitialized(kube, infrastructure, "provisioned"));
      const check = node && !deleting ? failingCheck(kube, machine, node) : undefined;
      const facts = { ...seen, infrastructureProvisioned, lineage, deletion, failingCheck: check, paused };
      const { status, changesAt } = machineStatus(machine, facts, now);
      if (changesAt) pass.wakeAt(changesAt);
      await report(pass, machine, status);
    },
  };
}

async function report(pass: Pass, machine: Machine, status: MachineStatus): Promise<void> {
  if (equal(status, machine.status)) return;
  if (equal(awaited(machine, status), awaited(machine, machine.status)) && pass.defer(progressDelay)) return;
  await pass.kube.setStatus(machine, status);
}

/** The parts of the status that another controller acts on, or that a restart must not lose. */
function awaited(machine: Machine, status: MachineStatus | undefined): unknown[] {
  const step = conditionOf({ status }, "Deleting")?.reason;
  const hooked = deletionHooksOf(machine, annotations.preTerminateHookPrefix).length > 0;
  const waitsOnOthers =
    hooked || step === "WaitingForPreDrainHook" || step === "DrainingNode" || step === "WaitingForVolumeDetach";
  if (isDeleting(machine)) return [status?.nodeRef, waitsOnOthers && step];
  const isTrue = (type: string): boolean => conditionOf({ status }, type)?.status === "True";
  return [
    status?.nodeRef,
    status?.nodeInfo?.kubeletVersion,
    ...["Ready", "Available", "NodeHealthy", "Updating"].map(isTrue),
  ];
}

/** The provider ID is the only way to the Node, and the infrastructure machine is about to take it away. */
async function keepProviderId(kube: Kube, machine: Machine, infrastructure: KubeObject | undefined): Promise<Machine> {
  if (machine.spec.providerID || !infrastructure || belongsToAnother(infrastructure, machine)) return machine;
  return kube.patch(machine, { spec: { providerID: textAt(infrastructure, "spec", "providerID") } });
}

type ProviderObjects = Record<"infrastructure" | "bootstrap", KubeObject | undefined>;

/** Ties a Machine to its cluster and its providers' objects, and takes from those what they have released. */
async function connect(kube: Kube, stored: Machine, cluster: ClusterFacts, parts: ProviderObjects): Promise<Machine> {
  const { clusterName } = stored.spec;
  let machine = await kube.setFinalizer(stored, finalizers.machine, true);
  if (!controllerOf(machine))
    machine = await adopt(kube, machine, clusterReference(clusterName, cluster.uid), clusterName);
  const { infrastructure, bootstrap } = parts;
  if (bootstrap) await control(kube, bootstrap, machine, clusterName);
  if (infrastructure) await control(kube, infrastructure, machine, clusterName);

  const { spec, metadata } = machine;
  const bootstrapped =
    spec.bootstrap.dataSecretName === undefined && isInitialized(kube, bootstrap, "dataSecretCreated");
  const providerID = isInitialized(kube, infrastructure, "provisioned")
    ? textAt(infrastructure, "spec", "providerID")
    : undefined;
  const settled = !bootstrapped && (providerID ?? spec.providerID) === spec.providerID;
  if (settled && metadata.labels?.[labels.clusterName] === clusterName) return machine;
  return kube.patch(machine, {
    metadata: { labels: { [labels.clusterName]: clusterName } },
    spec: {
      bootstrap: { dataSecretName: bootstrapped ? textAt(bootstrap, "status", "dataSecretName") : undefined },
      providerID,
      failureDomain: providerID && (spec.failureDomain ?? textAt(infrastructure, "spec", "failureDomain")),
    },
  });
}
