import { conditionOf, rolloutHeld, type WithConditions } from "../../api/conditions.ts";
import { kinds } from "../../api/kinds.ts";
import { type KubeObject, kindOf } from "../../api/object.ts";
import type { Machine } from "../../api/types.ts";
import { type Engine, engines } from "../../rollout/engine.ts";

/** What a fleet's own objects say about how it is run. Neither answer needs any further right. */

/** Only our controllers write RolloutHeld. Upstream's may leave it behind, but then theirs is the later status write. */
export function installedEngine(fleet: KubeObject[]): Engine {
  const isOurs = (object: KubeObject): boolean => {
    const held = conditionOf(object as WithConditions, rolloutHeld);
    const writers = (object.metadata.managedFields ?? []).filter((entry) => entry.subresource === "status");
    const last = writers.toSorted((a, b) => Date.parse(timeOf(a)) - Date.parse(timeOf(b))).at(-1);
    return held !== undefined && (last?.manager ?? "rollwright").startsWith("rollwright");
  };
  return fleet.some(isOurs) ? engines.rollwright : engines["cluster-api"];
}

const timeOf = (entry: object): string => (entry as { time?: string }).time ?? "";

/** A machine that turned ready later than this has been unready since, which says nothing about its start. */
const longestProvisionSeconds = 2 * 3600;

/** The median time that the existing machines took from creation to ready. */
export function usualProvisionSeconds(fleet: KubeObject[]): number | undefined {
  const times = fleet
    .filter((object): object is Machine => kindOf(object) === kinds.Machine)
    .flatMap((machine) => {
      const readyAt = ["Ready", "NodeReady", "NodeHealthy"]
        .map((type) => conditionOf(machine, type))
        .flatMap((condition) => (condition?.status === "True" ? Date.parse(condition.lastTransitionTime) : []));
      const seconds = (Math.min(...readyAt) - Date.parse(machine.metadata.creationTimestamp ?? "")) / 1000;
      return seconds >= 0 && seconds <= longestProvisionSeconds ? Math.max(1, seconds) : [];
    })
    .sort((a, b) => a - b);
  return times[Math.floor(times.length / 2)];
}
