import { conditionOf, isFalse, isTrue } from "../../api/conditions.ts";
import { equal } from "../../api/json.ts";
import { annotations } from "../../api/keys.ts";
import { compareText, hasAnnotation, isDeleting } from "../../api/object.ts";
import type { Machine } from "../../api/types.ts";
import { runsVersion } from "../change.ts";
import {
  deletionHooksOf,
  isMarkedForDeletion,
  isQuarantined,
  updateFailed,
  updateOf,
  type Withdrawal,
  withdrawalOf,
} from "../marks.ts";

/** Where a machine stands in a rollout. It is in exactly one, the first that applies. */
export const standings = [
  "deleting",
  /** A health check has asked for its repair. */
  "condemned",
  "quarantined",
  "withdrawn",
  "updateFailed",
  "updating",
  /** Its drain timed out and it was given back. */
  "undrainable",
  /** It carries the delete-machine annotation. */
  "marked",
  "nodeless",
  "unavailable",
  "available",
] as const;

export type Standing = (typeof standings)[number];
export type DeletionOrder = "Random" | "Oldest" | "Newest";

/** All that a pool's decisions and status need to know of a machine. */
export interface Member {
  name: string;
  createdAt: string;
  standing: Standing;
  node: string | undefined;
  version: string | undefined;
  /** It counts toward the availability budget. */
  serving: boolean;
  ready: boolean;
  upToDate: boolean | undefined;
  /** Its kubelet reports another version than the Machine's. */
  kubeletDiffers: boolean;
  /** Its pods are being evicted, or are about to be. */
  draining: boolean;
  repairing: boolean;
  hasPreDrainHook: boolean;
  withdrawal: Withdrawal | undefined;
}

export function memberOf(machine: Machine): Member {
  const deleting = isDeleting(machine);
  const withdrawal = withdrawalOf(machine);
  const update = updateOf(machine);
  const disrupted =
    deleting || withdrawal !== undefined || update?.affectsAvailability === true || isQuarantined(machine);
  const serving = !disrupted && isTrue(machine, "Available");
  const repairing = !serving && isFalse(machine, "HealthCheckSucceeded") && isFalse(machine, "OwnerRemediated");
  const node = machine.status?.nodeRef?.name;
  const hasPreDrainHook = deletionHooksOf(machine, annotations.preDrainHookPrefix).length > 0;

  const standing = (): Standing => {
    if (deleting) return "deleting";
    if (repairing) return "condemned";
    if (isQuarantined(machine)) return "quarantined";
    if (withdrawal) return "withdrawn";
    if (update) return conditionOf(machine, "Updating")?.reason === updateFailed ? "updateFailed" : "updating";
    if (hasAnnotation(machine, annotations.drainTimedOut)) return "undrainable";
    if (isMarkedForDeletion(machine)) return "marked";
    if (!node) return "nodeless";
    return serving ? "available" : "unavailable";
  };
  const draining = (): boolean => {
    if (!deleting) return withdrawal ? !withdrawal.drainedAt : update?.affectsAvailability === true;
    const step = conditionOf(machine, "Deleting");
    return !hasPreDrainHook && (step?.status !== "True" || step.reason === "DrainingNode");
  };
  const upToDate = conditionOf(machine, "UpToDate");
  const [version, kubelet] = [machine.spec.version, machine.status?.nodeInfo?.kubeletVersion];
  return {
    name: machine.metadata.name,
    createdAt: machine.metadata.creationTimestamp ?? "",
    standing: standing(),
    node,
    version,
    serving,
    ready: !disrupted && isTrue(machine, "Ready"),
    upToDate: update ? false : upToDate && upToDate.status === "True",
    kubeletDiffers: Boolean(version && kubelet && version !== kubelet && !runsVersion(kubelet, version)),
    draining: node !== undefined && draining(),
    repairing,
    hasPreDrainHook,
    withdrawal,
  };
}

const byNameOnly = (a: Member, b: Member): number => compareText(a.name, b.name);

// "Random" is by name, as upstream's is: the suffix of a name is what is random.
const comparisons: Record<DeletionOrder, (a: Member, b: Member) => number> = {
  Random: byNameOnly,
  Oldest: (a, b) => compareText(a.createdAt, b.createdAt) || byNameOnly(a, b),
  Newest: (a, b) => compareText(b.createdAt, a.createdAt) || byNameOnly(a, b),
};

/** Machines of one standing, kept sorted in each order that has been asked for. */
class Line {
  readonly members = new Map<string, Member>();
  readonly #sorted = new Map<DeletionOrder, Member[]>();
  serving = 0;

  inOrder(order: DeletionOrder): readonly Member[] {
    let sorted = this.#sorted.get(order);
    if (!sorted) {
      sorted = [...this.members.values()].sort(comparisons[order]);
      this.#sorted.set(order, sorted);
    }
    return sorted;
  }

  add(member: Member): void {
    this.members.set(member.name, member);
    if (member.serving) this.serving++;
    for (const [order, sorted] of this.#sorted) sorted.splice(placeOf(member, sorted, order), 0, member);
  }

  remove(member: Member): void {
    this.members.delete(member.name);
    if (member.serving) this.serving--;
    for (const [order, sorted] of this.#sorted) sorted.splice(placeOf(member, sorted, order), 1);
  }
}

function placeOf(member: Member, sorted: readonly Member[], order: DeletionOrder): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (comparisons[order](sorted[middle] as Member, member) < 0) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The machines of one revision. It is updated one machine at a time, since a scan per event would be quadratic. */
export class Roster {
  serving = 0;
  ready = 0;
  upToDate = 0;
  outdated = 0;
  readonly versions = new Map<string, number>();
  /** By Node name. */
  readonly servingOn = new Map<string, Member>();
  readonly kubeletDiffers = new Set<Member>();
  readonly #entries = new Map<string, { member: Member; machine: Machine }>();
  readonly #lines: Partial<Record<Standing, Line>> = {};

  get total(): number {
    return this.#entries.size;
  }

  count(standing: Standing): number {
    return this.#lines[standing]?.members.size ?? 0;
  }

  servingIn(standing: Standing): number {
    return this.#lines[standing]?.serving ?? 0;
  }

  in(standing: Standing, order: DeletionOrder = "Random"): readonly Member[] {
    return this.#lines[standing]?.inOrder(order) ?? [];
  }

  machine(name: string): Machine | undefined {
    return this.#entries.get(name)?.machine;
  }

  /** A scan, so not for each event. */
  all(): Machine[] {
    return Array.from(this.#entries.values(), ({ machine }) => machine);
  }

  /** Returns whether anything that a decision reads has changed. */
  update(before: Machine | undefined, after: Machine | undefined): boolean {
    const name = (after ?? before)?.metadata.name ?? "";
    const entry = this.#entries.get(name);
    const member = after && memberOf(after);
    if (entry && after && equal(entry.member, member)) {
      entry.machine = after;
      return false;
    }
    if (entry) {
      this.#entries.delete(name);
      this.#lines[entry.member.standing]?.remove(entry.member);
      this.#count(entry.member, -1);
    }
    if (member) {
      this.#entries.set(name, { member, machine: after });
      this.#lines[member.standing] ??= new Line();
      this.#lines[member.standing]?.add(member);
      this.#count(member, 1);
    }
    return true;
  }

  #count(member: Member, step: 1 | -1): void {
    const { serving, ready, upToDate, version, node } = member;
    if (member.kubeletDiffers) this.kubeletDiffers[step > 0 ? "add" : "delete"](member);
    if (serving && node !== undefined) {
      if (step > 0) this.servingOn.set(node, member);
      else this.servingOn.delete(node);
    }
    if (serving) this.serving += step;
    if (ready) this.ready += step;
    if (upToDate === true) this.upToDate += step;
    if (upToDate === false) this.outdated += step;
    if (version === undefined) return;
    const count = (this.versions.get(version) ?? 0) + step;
    if (count === 0) this.versions.delete(version);
    else this.versions.set(version, count);
  }
}
