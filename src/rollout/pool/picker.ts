import type { Member } from "./roster.ts";
import type { Picker } from "./view.ts";

/** How many pods a drain has to evict under each disruption budget. */
export type Demand = ReadonlyMap<string, number>;

export interface Disruptions {
  demandOn(node: string): Demand;
  /** The evictions that a budget allows right now. */
  allowedBy(budget: string): number;
  /** The machines whose drains are under way. */
  draining: readonly Member[];
  /**
   * Rivals for a budget can do each other harm, beyond taking turns: one may run out of time, or
   * cordon the room that the other's pods need, and then neither finishes.
   */
  rivalryHarms: boolean;
}

/** Takes machines as they come. */
export const inOrder: Picker = {
  pick(candidates, count) {
    const picked: Member[] = [];
    if (count <= 0) return picked;
    for (const member of candidates) if (picked.push(member) >= count) break;
    return picked;
  },
};

/** Looking this far down the line finds a better machine where there is one, at a cost that does not grow with the pool. */
const lookahead = (count: number): number => 32 + 8 * count;

/** Prefers machines whose pods can leave now, and keeps two drains from competing for one budget. */
export function byPods(observe: () => Disruptions | undefined): Picker {
  let claims: Claims | undefined;
  return {
    pick(candidates, count, mayWait) {
      if (count <= 0) return [];
      if (!claims) {
        const disruptions = observe();
        if (!disruptions) return inOrder.pick(candidates, count, mayWait);
        claims = new Claims(disruptions);
      }
      return claims.pick(candidates, count, mayWait);
    },
  };
}

/** The evictions that running and newly chosen drains still need from each budget. */
class Claims {
  readonly #disruptions: Disruptions;
  readonly #claimed = new Map<string, number>();

  constructor(disruptions: Disruptions) {
    this.#disruptions = disruptions;
    for (const member of disruptions.draining) this.#claim(member);
  }

  pick(candidates: Iterable<Member>, count: number, mayWait: boolean): Member[] {
    const picked: Member[] = [];
    const passedOver: { member: Member; wait: number }[] = [];
    for (const member of candidates) {
      const wait = this.#waitOf(member);
      if (wait > 0) passedOver.push({ member, wait });
      else picked.push(this.#claim(member));
      if (picked.length >= count) return picked;
      if (passedOver.length >= lookahead(count)) break;
    }
    // Every pick changes the others' waits. They only ever grow, so it is enough to look again at the best one.
    const byWait = (a: { wait: number }, b: { wait: number }): number => a.wait - b.wait;
    passedOver.sort(byWait);
    while (picked.length < count) {
      const best = passedOver.shift();
      if (!best) break;
      const wait = this.#waitOf(best.member);
      const later = passedOver.findIndex((other) => other.wait >= wait);
      if (wait > best.wait && later !== 0 && passedOver.length > 0) {
        passedOver.splice(later < 0 ? passedOver.length : later, 0, { member: best.member, wait });
      } else if (!mayWait || !this.#onlyQueues(best.member)) {
        picked.push(this.#claim(best.member));
      }
    }
    return picked;
  }

  #demandOf({ node }: Member): Demand {
    return this.#disruptions.demandOn(node ?? "");
  }

  #claim(member: Member): Member {
    for (const [budget, pods] of this.#demandOf(member))
      this.#claimed.set(budget, (this.#claimed.get(budget) ?? 0) + pods);
    return member;
  }

  /** How many times its slowest budget has to reopen before this machine is empty; 0 if its pods can leave now. */
  #waitOf(member: Member): number {
    let worst = 0;
    for (const [budget, pods] of this.#demandOf(member)) {
      const allowed = this.#disruptions.allowedBy(budget);
      const over = (this.#claimed.get(budget) ?? 0) + pods - allowed;
      // A budget that is shut may never open, so its machines go last.
      worst = Math.max(worst, allowed > 0 ? over / allowed : over + 1);
    }
    return worst;
  }

  /** Whether a drain of this machine would stand behind other drains instead of getting anywhere. */
  #onlyQueues(member: Member): boolean {
    const demand = [...this.#demandOf(member)];
    const contested = demand.filter(([budget, pods]) => {
      const claimed = this.#claimed.get(budget) ?? 0;
      const needed = this.#disruptions.rivalryHarms ? pods : 1;
      return claimed > 0 && claimed + needed > this.#disruptions.allowedBy(budget);
    });
    return contested.length > 0 && (this.#disruptions.rivalryHarms || contested.length === demand.length);
  }
}
