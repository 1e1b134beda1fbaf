import { defineKind, type KubeObject } from "../../api/object.ts";

export interface Lease extends KubeObject {
  spec?: {
    holderIdentity?: string;
    leaseDurationSeconds?: number;
    acquireTime?: string;
    renewTime?: string;
    leaseTransitions?: number;
  };
}

export const leaseKind = defineKind<Lease>("coordination.k8s.io/v1", "Lease");

/** How far another machine's clock may be behind ours. */
const clockSkew = 5 * 60_000;

/**
 * Judges whether someone else's Lease is held. The holder's clock is not ours, so a lease runs out a whole
 * duration after we last saw it renewed. Its own timestamp only rules out one that lapsed long ago.
 */
export class LeaseObserver {
  #renewTime: number | undefined;
  #holder: string | undefined;
  #heldUntil = 0;

  observe({ spec = {} }: Lease): void {
    const renewTime = Date.parse(spec.renewTime ?? "");
    const duration = (spec.leaseDurationSeconds ?? 15) * 1000;
    if (Object.is(renewTime, this.#renewTime) && spec.holderIdentity === this.#holder) return;
    const renewed = this.#renewTime !== undefined && renewTime > this.#renewTime;
    const lapsed = !renewed && renewTime + duration + clockSkew < Date.now();
    this.#heldUntil = lapsed ? 0 : performance.now() + duration;
    this.#renewTime = renewTime;
    this.#holder = spec.holderIdentity;
  }

  get holder(): string | undefined {
    return this.#holder && performance.now() < this.#heldUntil ? this.#holder : undefined;
  }
}
