import { conditionOf } from "../../api/conditions.ts";
import type { Finding } from "../../api/finding.ts";
import { equal } from "../../api/json.ts";
import { k8s, type Node, type Pod } from "../../api/kubernetes.ts";
import { isDeleting, type KubeObject, keyOf } from "../../api/object.ts";
import type { DrainRule } from "../../disruption/drain-order.ts";
import { byKin } from "../../disruption/findings/obstacle.ts";
import { holdingFinalizers, neverPlaced } from "../../disruption/findings/pods.ts";
import { isNodeReady } from "../../disruption/fit/node-filter.ts";
import type { Site } from "../../disruption/fit/site.ts";
import { Inventory } from "../../disruption/inventory.ts";
import { isLive, type Tenant, verdictFor } from "../../disruption/ledger.ts";
import { ClusterModel } from "../../disruption/model.ts";
import { replicasOf, startsInOrder } from "../../disruption/owners.ts";
import { isFinished, isMirror, isPodReady } from "../../disruption/pod.ts";
import type { Clock, Timer } from "../../kube/clock.ts";
import type { MemoryApi } from "../../kube/memory.ts";
import type { EvictionAnswer, EvictOptions } from "../../kube/port.ts";
import { BudgetKeeper } from "./budget-keeper.ts";
import { asFinding, explainDrain } from "./explain.ts";
import { type PodTimes, runningStatus, secondsTolerated, secondsToStop } from "./lifecycle.ts";
import { Moves } from "./moves.ts";
import { OrderedStarts } from "./ordered-starts.ts";
import { Queue } from "./queue.ts";

/**
 * Plays Kubernetes for the pods in one API: their owners, the scheduler, the kubelets, the disruption
 * controller and the Eviction API. It follows the API's changes, whoever makes them. Nodes are the caller's.
 */
export class WorkloadCluster {
  onEviction: ((pod: Pod, nodeName: string) => void) | undefined;
  readonly #api: MemoryApi;
  readonly #clock: Clock;
  readonly #times: PodTimes;
  readonly #model = new ClusterModel();
  readonly #moves = new Moves();
  readonly #budgets: BudgetKeeper;
  readonly #queue: Queue;
  readonly #ordered: OrderedStarts;
  readonly #tenants = new Map<string, Tenant>();
  /** What will next happen to each pod. */
  readonly #timers = new Map<Tenant, Timer>();
  /** Pods that stay as the input has them: unready, or terminating behind a finalizer. */
  readonly #stuck = new Set<Tenant>();

  constructor(api: MemoryApi, clock: Clock, times: PodTimes) {
    this.#api = api;
    this.#clock = clock;
    this.#times = times;
    this.#budgets = new BudgetKeeper(api, this.#model);
    this.#ordered = new OrderedStarts(api);
    this.#queue = new Queue(clock, this.#model.scheduler, ({ pod }, nodeName) => {
      api.put({ ...pod, spec: { ...pod.spec, nodeName } });
    });
    for (const node of api.all(k8s.Node)) this.#nodeChanged(undefined, node);
    for (const pod of api.all(k8s.Pod)) this.#podChanged(undefined, pod);
    api.listen(k8s.Node, (before, after) => this.#nodeChanged(before, after));
    api.listen(k8s.Pod, (before, after) => this.#podChanged(before, after));
    api.evictor = (pod, options) => this.#evict(pod as Pod, options);
  }

  /** Takes in a dump or plain manifests, once, as a cluster at rest. */
  load(objects: readonly KubeObject[]): Finding[] {
    const [api, model] = [this.#api, this.#model];
    const inventory = new Inventory(objects);
    const earlier = new Set(model.tenants);
    const unplaced = new Set(model.load(inventory));
    for (const kind of [k8s.Namespace, k8s.PersistentVolume, k8s.PersistentVolumeClaim]) {
      for (const object of inventory.all<KubeObject>(kind)) api.put(object);
    }
    // A drain skips a DaemonSet's pods only if it finds the DaemonSet, which a dump may leave out.
    for (const { owner } of model.daemons) {
      const metadata = { name: owner?.name ?? "", namespace: owner?.namespace };
      api.put(owner?.object ?? { apiVersion: k8s.DaemonSet.apiVersion, kind: k8s.DaemonSet.kind, metadata });
    }
    const loaded = [...model.tenants].filter((tenant) => !earlier.has(tenant));
    for (const tenant of loaded) {
      const { pod } = tenant;
      const isBroken = isDeleting(pod) ? holdingFinalizers(tenant).length > 0 : pod.status?.phase === "Pending";
      if (isBroken && !unplaced.has(tenant)) this.#stuck.add(tenant);
      this.#tenants.set(keyOf(pod), tenant);
      api.put(pod);
    }
    this.#budgets.putAll();
    return byKin(unplaced).map((pods) => asFinding(neverPlaced(pods, model.scheduler.misfit(pods[0].demand))));
  }

  /** Why this node's drain is stuck now. `rules` are the Machine's, from `rulesForMachine`. */
  explain(nodeName: string, rules: readonly DrainRule[] = []): Finding[] {
    const site = this.#model.scheduler.sites.get(nodeName);
    if (!site) return [];
    const context = {
      rules,
      daemonSetExists: (namespace: string | undefined, name: string) =>
        !!this.#api.peek(k8s.DaemonSet, namespace, name),
      namespaceLabels: (name: string) => this.#api.peek(k8s.Namespace, undefined, name)?.metadata.labels,
    };
    return explainDrain(this.#model, site, context, (tenant) => this.#queue.has(tenant));
  }

  /** What became of the pods that had to move, and what had to be assumed about them. */
  findings(): Finding[] {
    return this.#moves.findings(this.#model, this.#queue).map(asFinding);
  }

  #evict(pod: Pod, { dryRun, gracePeriodSeconds }: EvictOptions): EvictionAnswer {
    const tenant = this.#tenants.get(keyOf(pod)) ?? this.#model.describe(pod);
    const { code, message } = verdictFor(tenant);
    if (code === 201 && !dryRun) {
      this.#moves.evicted(tenant);
      this.#api.remove(pod, gracePeriodSeconds);
      if (!isDeleting(pod)) this.onEviction?.(pod, pod.spec?.nodeName ?? "");
    }
    return { code, message };
  }

  #podChanged(before: Pod | undefined, after: Pod | undefined): void {
    const key = keyOf((after ?? before) as Pod);
    let tenant = this.#tenants.get(key);
    const isAnother = before && after && before.metadata.uid !== after.metadata.uid;
    if (tenant && (!after || isAnother || !equal(tenant.pod.metadata.labels, after.metadata.labels))) {
      this.#forget(key, tenant, !after);
      tenant = undefined;
    }
    if (!after) return;
    const wasLive = !!tenant && isLive(tenant.pod);
    if (tenant) {
      this.#model.update(tenant, after);
    } else {
      tenant = this.#model.describe(after);
      this.#track(key, tenant);
    }
    if (wasLive && isDeleting(after)) {
      this.#stuck.delete(tenant);
      if (!keepsItsName(tenant)) this.#replace(tenant);
    }
    if (isLive(after) && after.status?.phase === "Running") {
      // Unready under a working kubelet, the fault is the pod's own, and time does not mend it.
      if (!isPodReady(after) && kubeletWorks(this.#siteOf(after))) this.#stuck.add(tenant);
      else this.#stuck.delete(tenant);
    }
    this.#budgets.publish(tenant.ledgers);
    this.#advance(tenant);
    this.#resume(tenant);
    if (!isLive(after)) this.#queue.retry();
  }

  #track(key: string, tenant: Tenant): void {
    this.#tenants.set(key, tenant);
    this.#model.add(tenant);
  }

  #forget(key: string, tenant: Tenant, isGone: boolean): void {
    this.#cancel(tenant);
    this.#tenants.delete(key);
    this.#stuck.delete(tenant);
    this.#queue.delete(tenant);
    this.#model.remove(tenant);
    if (isGone && (keepsItsName(tenant) || isLive(tenant.pod))) this.#replace(tenant);
    this.#resume(tenant);
    this.#budgets.publish(tenant.ledgers);
    this.#queue.retry();
  }

  /** An owner replaces one pod with one, unless it has enough without it. */
  #replace(old: Tenant): void {
    const { owner, pod } = old;
    if (!owner || owner.kind === k8s.DaemonSet || isMirror(pod) || owner.kind === k8s.Node) return;
    if (owner.healthy >= Math.max(replicasOf(owner), 1)) return;
    this.#moves.left(old);
    if (startsInOrder(owner)) this.#ordered.add(owner, old);
    else this.#recreate(old);
  }

  #resume({ owner }: Tenant): void {
    const due = owner && this.#ordered.next(owner);
    if (due) this.#recreate(due);
  }

  #recreate(old: Tenant): void {
    this.#create(this.#model.copyOf(old, this.#model.scheduler.find(old.demand)?.name));
  }

  #create(tenant: Tenant): void {
    const { namespace, name } = tenant.pod.metadata;
    if (this.#api.peek(k8s.Pod, namespace, name)) return;
    // Counted at once: the news of this write may come only after the next pod has been placed.
    this.#track(keyOf(tenant.pod), tenant);
    this.#moves.arrived(tenant);
    this.#api.put(tenant.pod);
  }

  /** Sets what happens to the pod next, given its state and its node's. */
  #advance(tenant: Tenant): void {
    const { pod } = tenant;
    const site = this.#siteOf(pod);
    const isStuck = this.#stuck.has(tenant);
    this.#cancel(tenant);
    if (!site && isLive(pod) && !isStuck) this.#queue.add(tenant);
    else this.#queue.delete(tenant);
    const proceeds = kubeletWorks(site) && !isStuck;
    if (isDeleting(pod)) {
      if (proceeds) this.#after(tenant, secondsToStop(pod, this.#times), (last) => this.#api.drop(last));
      return;
    }
    if (!site || isFinished(pod)) return;
    const tolerated = isMirror(pod) ? Number.POSITIVE_INFINITY : secondsTolerated(pod, site.taints);
    if (proceeds && !isPodReady(pod) && !isMirror(pod) && this.#times.podStart <= tolerated) {
      this.#after(tenant, this.#times.podStart, (last) => this.#setReady(last, tenant.recovers));
    } else if (tolerated < Number.POSITIVE_INFINITY) {
      this.#after(tenant, tolerated, (last) => this.#api.remove(last));
    }
  }

  #siteOf({ spec }: Pod): Site<Tenant> | undefined {
    return this.#model.scheduler.sites.get(spec?.nodeName ?? "");
  }

  #after(tenant: Tenant, seconds: number, act: (pod: Pod) => void): void {
    this.#timers.set(
      tenant,
      this.#clock.after(seconds * 1000, () => act(tenant.pod)),
    );
  }

  #cancel(tenant: Tenant): void {
    this.#timers.get(tenant)?.cancel();
    this.#timers.delete(tenant);
  }

  #setReady(pod: Pod, ready: boolean): void {
    this.#api.put({ ...pod, status: runningStatus(pod, ready, this.#clock.now()) });
  }

  #nodeChanged(before: Node | undefined, after: Node | undefined): void {
    if (before && after && schedulesAlike(before, after)) return;
    const site = this.#model.scheduler.setNode(((after ?? before) as Node).metadata.name, after);
    if (after) this.#nodeUpdated(site, before, after);
    else for (const pod of this.#storedPods(site)) this.#api.drop(pod);
    this.#queue.retry();
  }

  #nodeUpdated(site: Site<Tenant>, before: Node | undefined, after: Node): void {
    for (const daemon of this.#model.missingDaemons(site)) this.#create(daemon);
    const evicting = (node: Node | undefined) =>
      node?.spec?.taints?.filter(({ effect }) => effect === "NoExecute") ?? [];
    if (before && isNodeReady(before) === isNodeReady(after) && equal(evicting(before), evicting(after))) return;
    for (const tenant of site.tenants) this.#advance(tenant);
    if (isNodeReady(after)) return;
    for (const pod of this.#storedPods(site)) if (isPodReady(pod) && !isMirror(pod)) this.#setReady(pod, false);
  }

  /** Inside a listener, the API may be ahead of what we have heard. */
  #storedPods({ tenants, name }: Site<Tenant>): Pod[] {
    return [...tenants]
      .flatMap(({ pod: { metadata } }) => this.#api.peek(k8s.Pod, metadata.namespace, metadata.name) ?? [])
      .filter(({ spec }) => spec?.nodeName === name);
  }
}

const kubeletWorks = (site: Site | undefined): boolean => !site?.node || isNodeReady(site.node);

/** A StatefulSet reuses the name, so it has to wait until the old pod is gone. */
const keepsItsName = ({ owner }: Tenant): boolean => owner?.kind === k8s.StatefulSet;

const schedulesAlike = (a: Node, b: Node): boolean =>
  equal(a.metadata.labels, b.metadata.labels) &&
  equal(a.spec, b.spec) &&
  equal(a.status?.allocatable, b.status?.allocatable) &&
  equal(a.status?.capacity, b.status?.capacity) &&
  conditionOf(a, "Ready")?.status === conditionOf(b, "Ready")?.status;
