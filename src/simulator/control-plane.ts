import { conditionOf, isFalse } from "../api/conditions.ts";
import { kinds } from "../api/kinds.ts";
import { k8s, type Node } from "../api/kubernetes.ts";
import { isDeleting, keyFor, keyOf } from "../api/object.ts";
import type { KubeadmControlPlane, Machine } from "../api/types.ts";
import { isControlPlaneMachine } from "../controllers/cluster/census.ts";
import { expectsTaint, isRoleTaint } from "../controllers/control-plane/components.ts";
import { componentsOf, memberCondition, nodeRole, podConditions } from "../controllers/control-plane/keys.ts";
import { machinesIn, partsOf } from "../controllers/control-plane/plane.ts";
import type { ControlPlaneAccess, Ports } from "../controllers/ports.ts";
import type { Kube } from "../kube/client.ts";
import { type Controller, ignoresStatus, type Pass } from "../kube/manager.ts";
import { day } from "../kubeadm/pki.ts";
import type { MachineParts } from "../rollout/control-plane/change.ts";
import { hasExternalEtcd } from "../rollout/control-plane/policy.ts";
import { SimulatedEtcd } from "./control-plane-etcd.ts";
import { dropTokens, install, runStaticPod } from "./control-plane-objects.ts";

interface Running extends MachineParts {
  node: Node;
}

/** kubeadm, the kubelet's static pods and etcd, on the control-plane machines of every simulated cluster. */
export class SimulatedControlPlanes implements ControlPlaneAccess {
  /** A fault: how long a joining machine stays a learner. Infinity is for ever. */
  learnerSeconds: (machine: Machine) => number = () => 0;
  /** A fault: whether the pod or member behind this condition of the Machine is broken. */
  isBroken: (machine: Machine, condition: string) => boolean = (machine, condition) =>
    this.#exportedFaults.has(`${keyOf(machine)}/${condition}`);

  readonly controller: Controller<KubeadmControlPlane> = {
    name: "simulated-kubeadm",
    kind: kinds.KubeadmControlPlane,
    wakesOn: ignoresStatus,
    reconcile: (controlPlane, pass) => this.#reconcile(controlPlane, pass),
  };

  readonly #workload: Ports["workload"];
  readonly #etcds = new Map<string, SimulatedEtcd>();
  readonly #exportedFaults = new Set<string>();
  /** When each learner was added. */
  readonly #learners = new Map<string, number>();

  constructor(workload: Ports["workload"]) {
    this.#workload = workload;
  }

  /** Keeps broken whatever an export shows as broken. It has to see the Machines before any controller does. */
  adopt(machines: readonly Machine[]): void {
    for (const machine of machines.filter(
      (one) => isControlPlaneMachine(one) && one.status?.nodeRef && !isDeleting(one),
    )) {
      for (const condition of [...Object.values(podConditions), memberCondition]) {
        if (isFalse(machine, condition)) this.#exportedFaults.add(`${keyOf(machine)}/${condition}`);
      }
    }
  }

  etcdOf(namespace: string, cluster: string): SimulatedEtcd {
    const key = keyFor(namespace, cluster);
    const etcd = this.#etcds.get(key) ?? new SimulatedEtcd();
    this.#etcds.set(key, etcd);
    return etcd;
  }

  etcd(_pass: Pass, namespace: string, cluster: string): SimulatedEtcd {
    return this.etcdOf(namespace, cluster);
  }

  /** kubeadm's certificates last a year from the day that it runs. */
  async certificateExpiry({ kube, now }: Pass, namespace: string, cluster: string, node: string): Promise<number> {
    const machine = machinesIn(kube, keyFor(namespace, cluster)).find(({ status }) => status?.nodeRef?.name === node);
    const config = machine && partsOf(kube, machine).config;
    const days = config?.spec?.clusterConfiguration?.certificateValidityPeriodDays ?? 365;
    return (Date.parse(machine?.metadata.creationTimestamp ?? "") || now) + days * day;
  }

  async #reconcile(controlPlane: KubeadmControlPlane, pass: Pass): Promise<void> {
    const { namespace = "", ownerReferences } = controlPlane.metadata;
    const cluster = ownerReferences?.find(({ kind }) => kind === kinds.Cluster.kind)?.name;
    const workload = cluster && this.#workload(pass, namespace, cluster);
    if (!cluster || !workload) return;
    const key = keyFor(namespace, cluster);
    const machines = machinesIn(pass.kube, key);
    if (isDeleting(controlPlane) && machines.every(isDeleting)) {
      if (this.#etcds.delete(key)) await dropTokens(pass.kube, workload, key);
      return install(workload, key, controlPlane.spec, false);
    }

    const running = machines.flatMap((machine): Running[] => {
      const name = machine.status?.nodeRef?.name;
      const node = name === undefined ? undefined : workload.get(k8s.Node, undefined, name);
      return node ? [{ ...partsOf(pass.kube, machine), node }] : [];
    });
    const external = hasExternalEtcd(controlPlane);
    const etcd = this.etcdOf(namespace, cluster);
    if (!external) this.#keepMembers(etcd, running, pass);
    for (const parts of running.filter(isPowered)) {
      const { machine, node } = parts;
      const name = node.metadata.name;
      await mark(workload, parts);
      // An API server is only as healthy as the etcd member beside it.
      const hasStorage = external || (etcd.isUp(name) && !etcd.members.get(name)?.isLearner);
      for (const component of componentsOf(external)) {
        const works = hasStorage || (component !== "etcd" && component !== "kube-apiserver");
        await runStaticPod(
          workload,
          node,
          component,
          works && !this.isBroken(machine, podConditions[component]),
          pass.now,
        );
      }
    }
    const version = running[0]?.machine.spec.version;
    if (version) await install(workload, key, { ...controlPlane.spec, version }, true);
  }

  #keepMembers(etcd: SimulatedEtcd, running: Running[], pass: Pass): void {
    // The first machines to be seen are the cluster: the one that ran init, or all that an export or a restart brings.
    if (etcd.members.size === 0) for (const { node } of running) etcd.admit(node.metadata.name, false);
    const up = running.filter((parts) => isPowered(parts) && !this.isBroken(parts.machine, memberCondition));
    etcd.down.clear();
    for (const name of etcd.members.keys())
      if (!up.some(({ node }) => node.metadata.name === name)) etcd.down.add(name);

    for (const { machine, node } of up) {
      const { name } = node.metadata;
      if (!etcd.members.has(name) && !etcd.removed.has(name) && !isDeleting(machine) && etcd.takesLearner) {
        etcd.admit(name, true);
        this.#learners.set(keyOf(machine), pass.now);
      }
      if (!etcd.members.get(name)?.isLearner) continue;
      const caughtUpAt = (this.#learners.get(keyOf(machine)) ?? 0) + this.learnerSeconds(machine) * 1000;
      if (caughtUpAt > pass.now) {
        pass.wakeAt(caughtUpAt);
      } else if (etcd.hasQuorum) {
        etcd.admit(name, false);
        this.#learners.delete(keyOf(machine));
      }
    }
  }
}

const isPowered = ({ node, infrastructure }: Running): boolean =>
  conditionOf(node, "Ready")?.status !== "Unknown" && !(infrastructure && isDeleting(infrastructure));

/** kubeadm labels and taints the Node once. */
async function mark(workload: Kube, { machine, config, node }: Running): Promise<void> {
  if (node.metadata.labels?.[nodeRole] !== undefined) return;
  const taints = node.spec?.taints ?? [];
  const lacksTaint = expectsTaint(machine.spec, config?.spec) && !taints.some(isRoleTaint);
  await workload.patch(node, {
    metadata: { labels: { [nodeRole]: "" } },
    spec: lacksTaint ? { taints: [...taints, { key: nodeRole, effect: "NoSchedule" }] } : undefined,
  });
}
