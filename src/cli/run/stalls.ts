import { conditionOf, isTrue, rolloutHeld } from "../../api/conditions.ts";
import type { Pool } from "../steering/pools.ts";

export interface RolloutState {
  pool: Pool;
  rollingOut: boolean;
  /** The reason of a RolloutHeld condition that is True. */
  held: string | undefined;
  /** How long it has been due to move, and has not. */
  idleSeconds: number;
  stalled: boolean;
}

const stalledAfterSeconds = 1800;
/** These holds end only when a person acts. */
const deadEnds = [
  "DrainTimedOut",
  "InPlaceUpdateFailed",
  "InPlaceNotPossible",
  "Quarantined",
  "MinorVersionSkipped",
  "VersionDowngrade",
  "RemediationRetriesExhausted",
  "ForeignMachines",
  "NoMachinesLeft",
  "CorefileNeedsMigration",
  "CoreDNSDowngrade",
];
/** These are what the user asked for. */
const rests = ["OutsideWindow", "OnDelete", "Paused"];

/** Judges each pool's rollout. It remembers, between calls, when each last moved. */
export function rolloutJudge(): (pools: Pool[], now: number) => RolloutState[] {
  let marks = new Map<string | undefined, { position: string; since: number }>();
  return (pools, now) => {
    const earlier = marks;
    marks = new Map();
    return pools.map((pool) => {
      const rollingOut = isTrue(pool, "RollingOut");
      const held = isTrue(pool, rolloutHeld) ? conditionOf(pool, rolloutHeld)?.reason : undefined;
      const resting = rests.includes(held ?? "") || isTrue(pool, "Paused") || pool.spec?.paused === true;
      if (resting || (!rollingOut && !held)) return { pool, rollingOut, held, idleSeconds: 0, stalled: false };
      const position = `${pool.status?.replicas} ${pool.status?.upToDateReplicas}`;
      const mark = earlier.get(pool.metadata.uid);
      const since = mark?.position === position ? mark.since : now;
      marks.set(pool.metadata.uid, { position, since });
      const idleSeconds = (now - since) / 1000;
      const patience = stalledAfterSeconds + (pool.spec?.rollout?.soakSeconds ?? 0);
      const stalled = idleSeconds >= patience || deadEnds.includes(held ?? "");
      return { pool, rollingOut, held, idleSeconds, stalled };
    });
  };
}
