import type { Finding } from "../../api/finding.ts";
import { kinds } from "../../api/kinds.ts";
import { controllerOf, idOf } from "../../api/object.ts";
import { matchesSelector } from "../../api/selector.ts";
import { clusterKeyOf } from "../../kube/indexes.ts";
import type { ObjectSet } from "../object-set.ts";
import { poolOf, sampleOf } from "./samples.ts";

/** A control plane repairs one machine at a time by itself, so only workers are at risk. */
export function unbrakedChecks(side: ObjectSet): Finding[] {
  return side.all(kinds.MachineHealthCheck).flatMap((check): Finding[] => {
    const { selector, remediation } = check.spec;
    const { unhealthyInRange, unhealthyLessThanOrEqualTo = "100%" } = remediation?.triggerIf ?? {};
    if (unhealthyInRange || unhealthyLessThanOrEqualTo !== "100%") return [];
    const exposed = sampleOf(side, clusterKeyOf(check)).filter((machine) => {
      if (!matchesSelector(selector, machine.metadata.labels) || controllerOf(machine)?.kind !== "MachineSet")
        return false;
      const inFlight = poolOf(side, machine)?.spec.remediation?.maxInFlight ?? "100%";
      return remediation?.templateRef !== undefined || inFlight === "100%";
    });
    if (exposed.length === 0) return [];
    return [
      {
        severity: "warning",
        code: "HealthCheckWithoutBrake",
        message: `${idOf(check)} may repair all of its machines at once, so a network fault that makes every Node look dead would replace them all.`,
        fix: "Set `remediation.triggerIf.unhealthyLessThanOrEqualTo` on it, or `remediation.maxInFlight` on the pool.",
        objects: [idOf(check), ...new Set(exposed.flatMap((machine) => poolOf(side, machine) ?? []).map(idOf))],
      },
    ];
  });
}
