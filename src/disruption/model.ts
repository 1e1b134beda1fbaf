import { entryOf } from "../api/collections.ts";
import { k8s, type Pod, type PodDisruptionBudget } from "../api/kubernetes.ts";
import { controllerOf, keyFor, keyOf } from "../api/object.ts";
import { LimitError, limits } from "../input/limits.ts";
import { areAlike } from "./fit/demand.ts";
import { filterRefusal, isNodeReady } from "./fit/node-filter.ts";
import { Scheduler } from "./fit/scheduler.ts";
import type { Site } from "./fit/site.ts";
import { selectorsOfVolume } from "./fit/volumes.ts";
import { Inventory } from "./inventory.ts";
import { isLive, Ledger, type Tenant } from "./ledger.ts";
import { type Owner, Owners } from "./owners.ts";
import { isHealthy, isPodReady } from "./pod.ts";
import { SelectorIndex } from "./selector-index.ts";
import { daemonPodOf, generatedName, ownersToExpand, pending, podCountOf, podsOf, runningOn } from "./templates.ts";

/** The pods of one controller. */
interface Family {
  owner: Owner;
  last?: Tenant;
  hasReadyPod: boolean;
}

/** A cluster's pods with their owners, budgets and nodes. `check` reads one, and the simulator keeps one moving. */
export class ClusterModel {
  readonly scheduler = new Scheduler<Tenant>();
  readonly tenants = new Set<Tenant>();
  readonly ledgers = new Map<string, Ledger>();
  /** For each DaemonSet, the pod that it puts on a node. */
  readonly daemons: Tenant[] = [];
  readonly budgets = new SelectorIndex<Ledger>();
  readonly #families = new Map<string, Family>();
  #owners = new Owners(new Inventory([]));
  #serial = 0;

  /**
   * Takes in everything but the Nodes, which come first, through `scheduler.setNode`. Pods of a dump stay
   * as they are. Those that manifests stand for are placed and Ready; it returns the ones that fit nowhere.
   */
  load(inventory: Inventory): Tenant[] {
    this.#owners = new Owners(inventory);
    this.#readSurroundings(inventory);
    const given = inventory.pods.map((pod) => this.describe(pod));
    const withPods = new Map([...this.#families.values()].map(({ owner, last }) => [owner, last?.pod]));
    const imagined = ownersToExpand(inventory, this.#owners, new Set(withPods.keys()));
    for (const owner of [...withPods.keys(), ...imagined]) {
      if (owner.kind === k8s.DaemonSet)
        this.daemons.push(this.#tenantOf(daemonPodOf(owner, withPods.get(owner)), owner));
    }
    const all = [...given, ...this.#expand(imagined)];
    for (const tenant of all) {
      if (tenant.owner && isLive(tenant.pod)) tenant.owner.liveAtStart++;
      if (tenant.pod.status?.phase) tenant.recovers = this.#recovers(tenant.pod);
    }
    const isPlaced = ({ pod }: Tenant): boolean =>
      !!pod.spec?.nodeName || pod.status?.phase === "Pending" || !isLive(pod);
    const unplaced = all.filter((tenant) => !isPlaced(tenant));
    for (const tenant of all.filter(isPlaced)) this.#settle(tenant, tenant.pod.spec?.nodeName);
    return this.#place(unplaced);
  }

  /** Works out a pod's owner, budgets and demand, without counting it yet. */
  describe(pod: Pod): Tenant {
    const family = this.#familyOf(pod);
    const sibling = family?.last;
    const tenant =
      sibling && areAlike(sibling.pod, pod) ? { ...sibling, pod, recovers: true } : this.#tenantOf(pod, family?.owner);
    if (family) {
      family.last = tenant;
      family.hasReadyPod ||= isPodReady(pod);
    }
    return tenant;
  }

  add(tenant: Tenant): void {
    this.tenants.add(tenant);
    this.#count(tenant, 1);
    this.scheduler.add(tenant);
  }

  remove(tenant: Tenant): void {
    this.scheduler.remove(tenant);
    this.#count(tenant, -1);
    this.tenants.delete(tenant);
  }

  /** Follows a change that leaves the pod's labels and demand alone. */
  update(tenant: Tenant, pod: Pod): void {
    const moved =
      pod.spec?.nodeName !== tenant.pod.spec?.nodeName || isLive(pod) !== isLive(tenant.pod) || !isLive(pod);
    if (moved) this.scheduler.remove(tenant);
    this.#count(tenant, -1);
    tenant.pod = pod;
    this.#count(tenant, 1);
    if (moved) this.scheduler.add(tenant);
  }

  /** Adds, replaces or removes a budget. It looks at every pod, which suits a change as rare as this. */
  setBudget(key: string, budget: PodDisruptionBudget | undefined): Ledger | undefined {
    const old = this.ledgers.get(key);
    if (old) this.budgets.delete(old);
    this.ledgers.delete(key);
    const ledger = budget && this.#open(budget);
    this.#families.clear();
    for (const tenant of [...this.tenants, ...this.daemons]) {
      tenant.ledgers = this.budgets.matching(tenant.pod.metadata.namespace, tenant.pod.metadata.labels);
      if (ledger && tenant.ledgers.includes(ledger) && this.tenants.has(tenant)) ledger.count(tenant, 1);
    }
    return ledger;
  }

  /** A new pod like this one, not counted yet. */
  copyOf(tenant: Tenant, nodeName: string | undefined): Tenant {
    const { apiVersion, kind, metadata, spec } = tenant.pod;
    const { namespace, labels, ownerReferences } = metadata;
    const prefix = controllerOf(tenant.pod)?.name ?? metadata.name;
    const name = tenant.owner?.kind === k8s.StatefulSet ? metadata.name : generatedName(prefix, this.#serial++);
    const pod = {
      apiVersion,
      kind,
      metadata: { name, namespace, labels, ownerReferences },
      spec: { ...spec, nodeName },
    };
    return { ...tenant, pod: { ...pod, status: pending } };
  }

  /** The pods of the DaemonSets that belong on a node and have none there. */
  missingDaemons(site: Site<Tenant>, daemons = this.daemons): Tenant[] {
    const { node, taints, tenants, name } = site;
    if (!node || daemons.length === 0) return [];
    const present = new Set([...tenants].map(({ owner }) => owner));
    return daemons
      .filter(({ owner, demand }) => !present.has(owner) && !filterRefusal(demand.filter, node, taints))
      .map((daemon) => this.copyOf(daemon, name));
  }

  #readSurroundings(inventory: Inventory): void {
    const { topology, claims } = this.scheduler.demands;
    for (const { metadata } of inventory.all(k8s.Namespace)) topology.namespaces.set(metadata.name, metadata.labels);
    for (const volume of inventory.all(k8s.PersistentVolume)) {
      const { namespace, name } = volume.spec?.claimRef ?? {};
      if (name) claims.set(keyFor(namespace, name), selectorsOfVolume(volume));
    }
    for (const claim of inventory.all(k8s.PersistentVolumeClaim)) {
      const volume = inventory.get(k8s.PersistentVolume, undefined, claim.spec?.volumeName ?? "");
      if (volume) claims.set(keyOf(claim), selectorsOfVolume(volume));
    }
    for (const budget of inventory.all(k8s.PodDisruptionBudget)) this.#open(budget);
  }

  #open(budget: PodDisruptionBudget): Ledger {
    const ledger = new Ledger(budget);
    this.ledgers.set(keyOf(budget), ledger);
    this.budgets.set(ledger, budget.metadata.namespace, budget.spec?.selector);
    return ledger;
  }

  #familyOf(pod: Pod): Family | undefined {
    const controller = controllerOf(pod);
    if (!controller) return undefined;
    const key = `${pod.metadata.namespace}/${controller.kind}/${controller.name}`;
    return entryOf(this.#families, key, () => ({ owner: this.#owners.ofPod(pod, controller), hasReadyPod: false }));
  }

  #tenantOf(pod: Pod, owner: Owner | undefined): Tenant {
    const ledgers = this.budgets.matching(pod.metadata.namespace, pod.metadata.labels);
    return { pod, owner, demand: this.scheduler.demands.of(pod), ledgers, recovers: true };
  }

  /** A broken pod's replacement is broken too, unless a sibling works or the fault lies with its node. */
  #recovers(pod: Pod): boolean {
    if (isPodReady(pod) || !isLive(pod) || this.#familyOf(pod)?.hasReadyPod) return true;
    const node = this.scheduler.sites.get(pod.spec?.nodeName ?? "")?.node;
    return !!node && !isNodeReady(node);
  }

  #expand(owners: Owner[]): Tenant[] {
    const { sites } = this.scheduler;
    let total = 0;
    return owners.flatMap((owner) => {
      total += owner.kind === k8s.DaemonSet ? sites.size : podCountOf(owner);
      if (total > limits.pods) throw new LimitError(owner.id, `the manifests ask for more than ${limits.pods} pods`);
      if (owner.kind === k8s.DaemonSet) {
        const daemon = this.daemons.filter((one) => one.owner === owner);
        // With no nodes to judge by, one pod stands for them all: a budget that matches it cannot count its owner.
        const pods =
          sites.size > 0
            ? [...sites.values()].flatMap((site) => this.missingDaemons(site, daemon))
            : daemon.map((one) => this.copyOf(one, undefined));
        return pods.map((one) => ({ ...one, pod: { ...one.pod, status: undefined } }));
      }
      const pods = podsOf(owner, this.#serial);
      this.#serial += pods.length;
      return pods.map((pod) => this.describe(pod));
    });
  }

  /** The choosiest and largest pods go first, and those that need a neighbour get a second try. */
  #place(tenants: Tenant[]): Tenant[] {
    // With no nodes to judge by, every pod is taken to be running somewhere.
    const anywhere = tenants.length > 0 && ![...this.scheduler.sites.values()].some(({ node }) => node);
    const choosiness = ({ demand }: Tenant): number => demand.filter.affinity.length + demand.filter.volumes.length;
    let waiting = tenants.toSorted((a, b) => choosiness(b) - choosiness(a) || b.demand.cpu - a.demand.cpu);
    for (let before = Number.POSITIVE_INFINITY; waiting.length < before; ) {
      before = waiting.length;
      waiting = waiting.filter((tenant) => {
        const site = this.scheduler.find(tenant.demand);
        if (site || anywhere) this.#settle(tenant, site?.name);
        return !site && !anywhere;
      });
    }
    for (const tenant of waiting) {
      tenant.pod = { ...tenant.pod, status: pending };
      this.add(tenant);
    }
    return waiting;
  }

  #settle(tenant: Tenant, nodeName: string | undefined): void {
    const { pod } = tenant;
    if (!pod.status?.phase && !pod.status?.conditions) tenant.pod = runningOn(pod, nodeName);
    else if (pod.spec?.nodeName !== nodeName) tenant.pod = { ...pod, spec: { ...pod.spec, nodeName } };
    this.add(tenant);
  }

  #count(tenant: Tenant, sign: 1 | -1): void {
    if (tenant.owner && isLive(tenant.pod)) tenant.owner.live += sign;
    if (tenant.owner && isHealthy(tenant.pod)) tenant.owner.healthy += sign;
    for (const ledger of tenant.ledgers) ledger.count(tenant, sign);
  }
}
