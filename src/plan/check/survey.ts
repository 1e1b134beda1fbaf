import { groupBy } from "../../api/collections.ts";
import { isDeleting } from "../../api/object.ts";
import { type DrainContext, drainBehavior } from "../../disruption/drain-order.ts";
import { ignoresBudgets } from "../../disruption/eviction.ts";
import { closedBudget, guessedBudget, overlappingBudgets, spentBudget } from "../../disruption/findings/budgets.ts";
import { byBudgets, byKin, type Obstacle, type Pods } from "../../disruption/findings/obstacle.ts";
import * as about from "../../disruption/findings/pods.ts";
import { isNodeReady } from "../../disruption/fit/node-filter.ts";
import type { Misfit, Scheduler } from "../../disruption/fit/scheduler.ts";
import type { Site } from "../../disruption/fit/site.ts";
import { isLive, type Ledger, type Tenant, verdictFor } from "../../disruption/ledger.ts";
import { ordinalOf, startsInOrder } from "../../disruption/owners.ts";
import { isHealthy } from "../../disruption/pod.ts";
import { rehearseDrain } from "./rehearsal.ts";
import { type NodeCheck, nodeVerdicts } from "./result.ts";

type Verdict = NodeCheck["verdict"];

/** As `kubectl drain --ignore-daemonsets` sees things. */
const drain: DrainContext = { rules: [], daemonSetExists: () => true, namespaceLabels: () => undefined };

const nodeOf = ({ pod }: Tenant): string => pod.spec?.nodeName ?? "";
const isRefused = (tenant: Tenant): boolean => verdictFor(tenant).code !== 201;
const some = (tenants: readonly Tenant[]): Pods | undefined => (tenants.length > 0 ? (tenants as Pods) : undefined);

/** Whether a budget runs out, in some order of eviction, when `lost` of these healthy pods do not come back. */
function runsOut(ledger: Ledger, healthy: number, lost: number): boolean {
  const { disruptionsAllowed } = ledger.numbers();
  return lost > 0 && lost >= disruptionsAllowed && healthy > disruptionsAllowed;
}

/** Judges the drain of each node, as if it were the only one. */
export class Survey {
  readonly findings: Obstacle[] = [];
  readonly nodes = new Map<string, NodeCheck>();
  readonly #stranded = new Map<Tenant, Misfit>();
  /** Pods whose budget runs out because of pods that fit nowhere. */
  readonly #stalling = new Set<Tenant>();

  constructor(scheduler: Scheduler<Tenant>, tenants: readonly Tenant[]) {
    // Unlike a Pending pod, one that a manifest stands for is on some node, even if we cannot tell which.
    const leaving = tenants.filter(
      ({ pod }) => (pod.spec?.nodeName || !ignoresBudgets(pod)) && drainBehavior(pod, drain).action !== "skip",
    );
    const byNode = groupBy(leaving, nodeOf);
    for (const site of scheduler.sites.values()) {
      const pods = byNode.get(site.name) ?? [];
      this.nodes.set(site.name, { name: site.name, verdict: "drainable", pods: pods.length, obstacles: [] });
      for (const entry of rehearseDrain(scheduler, site, pods)) this.#stranded.set(...entry);
      this.#judgeKubelet(site, pods);
    }
    const guarded = leaving.filter(({ pod, ledgers }) => ledgers.length > 0 && !ignoresBudgets(pod));
    for (const pods of byBudgets(guarded.filter(({ ledgers }) => ledgers.length > 1))) {
      this.#report(overlappingBudgets(pods), pods, "blocked");
    }
    const single = guarded.filter(({ ledgers }) => ledgers.length === 1);
    for (const [ledger, pods] of groupBy(single, ({ ledgers }) => ledgers[0] as Ledger))
      this.#judgeBudget(ledger, pods);
    this.#judgePlacement(leaving);
    this.#judgeLosses(leaving.filter(({ pod }) => isLive(pod)));
  }

  #report(finding: Obstacle, pods: readonly Tenant[], verdict: Verdict | undefined): void {
    this.findings.push(finding);
    if (verdict) this.#mark(finding, pods, verdict);
  }

  #mark({ code, objects: [object = ""] }: Obstacle, pods: readonly Tenant[], verdict: Verdict): void {
    for (const name of new Set(pods.map(nodeOf))) {
      const node = this.nodes.get(name);
      if (!node) continue;
      if (nodeVerdicts.indexOf(verdict) > nodeVerdicts.indexOf(node.verdict)) node.verdict = verdict;
      if (!node.obstacles.some((one) => one.code === code && one.object === object))
        node.obstacles.push({ code, object });
    }
  }

  #judgeKubelet({ node, name }: Site<Tenant>, leaving: Tenant[]): void {
    const pods = some(leaving);
    if (pods && node && !isNodeReady(node)) this.#report(about.nodeNotReady(name, pods, "blocker"), pods, "waits");
  }

  #judgeBudget(ledger: Ledger, pods: Pods): void {
    const refused = pods.filter(isRefused);
    const held = some(pods.filter((tenant) => isHealthy(tenant.pod) || isRefused(tenant)));
    const closed = held && closedBudget(ledger, held);
    const guess = guessedBudget(ledger);
    const waiting = some(refused);
    if (closed) this.#report(closed, held, "blocked");
    else if (guess) this.#report(guess, pods, "unknown");
    else if (waiting) this.#report(spentBudget(ledger, waiting), waiting, "waits");
    else
      this.#judgeReplacements(
        ledger,
        pods.filter(({ pod }) => isHealthy(pod)),
      );
  }

  /** The budget is open now, but stays so only if evicted pods come back. */
  #judgeReplacements(ledger: Ledger, healthy: Tenant[]): void {
    const stranded = healthy.filter((tenant) => this.#stranded.has(tenant));
    if (runsOut(ledger, healthy.length, stranded.length)) for (const tenant of stranded) this.#stalling.add(tenant);
    const doubtful = healthy.filter(({ demand, pod }) => demand.unknownClaims.length > 0 && pod.metadata.uid);
    if (runsOut(ledger, healthy.length, doubtful.length)) {
      for (const pods of byKin(doubtful)) this.#report(about.volumeUnknown(pods, "unknown"), pods, "unknown");
    }
    for (const unready of byKin([...ledger.unready].filter(({ owner }) => startsInOrder(owner)))) {
      const first = unready.reduce((a, b) => (ordinalOf(b.pod) < ordinalOf(a.pod) ? b : a));
      const behind = some(
        healthy.filter(({ owner, pod }) => owner === first.owner && ordinalOf(pod) > ordinalOf(first.pod)),
      );
      if (behind && runsOut(ledger, healthy.length, behind.length))
        this.#report(about.behindUnreadyPod(behind, first), behind, "waits");
    }
    if (ledger.ownerless === 0) return;
    for (const [node, together] of groupBy(healthy, nodeOf)) {
      const lost = some(together.filter(({ owner }) => !owner));
      if (node && lost && runsOut(ledger, together.length, lost.length))
        this.#report(about.notReplaced(lost), lost, "blocked");
    }
  }

  #judgePlacement(leaving: Tenant[]): void {
    const isModelled = (tenant: Tenant): boolean => about.unmodelledFor(tenant).length === 0;
    for (const pods of byKin(leaving.filter((tenant) => tenant.owner && isLive(tenant.pod) && !isModelled(tenant)))) {
      // Where no budget waits for the replacement, no drain does.
      const finding = about.placementUnknown(pods, about.unmodelledFor(pods[0]));
      if (pods.some(({ ledgers }) => ledgers.length > 0)) this.#report(finding, pods, "unknown");
      else this.#report({ ...finding, severity: "warning" }, pods, undefined);
    }
    for (const pods of byKin([...this.#stranded.keys()].filter(isModelled))) {
      const stalls = pods.some((tenant) => this.#stalling.has(tenant));
      const finding = about.fitsNowhere(pods, this.#stranded.get(pods[0]) as Misfit, stalls);
      if (finding.severity === "unknown" && stalls) this.#report(finding, pods, "unknown");
      else this.#report(stalls ? finding : { ...finding, severity: "warning" }, pods, "needsRoom");
    }
    const held = leaving.filter((tenant) => isDeleting(tenant.pod) && about.holdingFinalizers(tenant).length > 0);
    for (const pods of byKin(held)) this.#report(about.heldByFinalizer(pods), pods, "unknown");
  }

  #judgeLosses(leaving: Tenant[]): void {
    const withData = leaving.filter(({ pod }) => pod.spec?.volumes?.some(({ emptyDir }) => emptyDir));
    for (const pods of byKin(leaving.filter(({ owner }) => !owner))) this.findings.push(about.ownerless(pods));
    for (const pods of byKin(withData)) this.findings.push(about.emptyDirData(pods));
  }
}
