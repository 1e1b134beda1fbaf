import { annotations, labels } from "../../api/keys.ts";
import { kinds } from "../../api/kinds.ts";
import { controllerReferenceTo, timestamp } from "../../api/object.ts";
import type { Machine, MachineDeployment, MachineSet } from "../../api/types.ts";
import type { Pass } from "../../kube/manager.ts";
import { updateMark, type Withdrawal } from "../../rollout/marks.ts";
import type { Cause, Step } from "../../rollout/pool/view.ts";
import { generateName } from "../../template/index.ts";
import { ownersWith } from "../owners.ts";
import type { Ports } from "../ports.ts";
import { inheritedFrom, machineFor, managers } from "./objects.ts";

const defaultNaming = "{{ .machineSet.name }}-{{ .random }}";

/** Carries out a decision. Each step is one write, guarded by the version of the Machine that it was decided on. */
export async function takeSteps(
  ports: Ports,
  pass: Pass,
  pool: MachineDeployment | MachineSet,
  current: MachineSet,
  steps: readonly Step[],
): Promise<void> {
  const { kube, now } = pass;
  const outdatedBecause = current.metadata.annotations?.[annotations.cause] ?? "its template is outdated";
  const causes: Record<Cause, string> = {
    Outdated: outdatedBecause,
    ScaleDown: "the pool has too many machines",
    Unhealthy: "it failed a health check",
  };
  const inherited = inheritedFrom(current).labels;
  const mark = (
    machine: Machine,
    changes: Record<string, string | null>,
    labelChanges?: Record<string, string | null>,
  ): Promise<Machine> => kube.patch(machine, { metadata: { annotations: changes, labels: labelChanges } });

  const take = async (step: Exclude<Step, { kind: "create" }>): Promise<unknown> => {
    const machine = step.from.machines.machine(step.machine.name) as Machine;
    const say = (type: "Normal" | "Warning", reason: string, what: string): void =>
      ports.event(pool, type, reason, `Machine ${machine.metadata.name} ${what}`);
    switch (step.kind) {
      case "delete": {
        await kube.delete(machine, { ifUnchanged: true });
        const expired = step.cause === "Outdated" && machine.metadata.annotations?.[annotations.expired] !== undefined;
        return say(
          "Normal",
          `Deleting${step.cause}`,
          `is being deleted: ${expired ? "it is older than rollout.maxAgeSeconds" : causes[step.cause]}`,
        );
      }
      case "update":
        await kube.patch(machine, {
          metadata: {
            ownerReferences: ownersWith(machine, controllerReferenceTo(current)),
            // The rest is applied afterwards. A label set by a patch would stay when the template drops it.
            labels: {
              [labels.setName]: inherited?.[labels.setName],
              [labels.templateHash]: inherited?.[labels.templateHash],
            },
            annotations: {
              [annotations.updateInProgress]: updateMark(step),
              [annotations.withdrawal]: null,
              [annotations.cause]: outdatedBecause,
            },
          },
        });
        return say("Normal", "UpdatingInPlace", `is being updated in place: ${outdatedBecause}`);
      case "withdraw":
        return mark(machine, {
          [annotations.withdrawal]: JSON.stringify({
            before: step.before,
            startedAt: timestamp(now),
          } satisfies Withdrawal),
        });
      case "giveBack":
        await mark(
          machine,
          { [annotations.withdrawal]: null, [annotations.drainTimedOut]: step.timedOut ? timestamp(now) : null },
          { [labels.quarantined]: null },
        );
        return step.timedOut && say("Warning", "DrainTimedOut", "did not drain in time, and is back in service");
      case "quarantine":
        await mark(machine, { [annotations.withdrawal]: null }, { [labels.quarantined]: "true" });
        return say("Warning", "Quarantined", "did not drain in time, and stays cordoned");
    }
  };

  const create = (count: number): Promise<unknown>[] =>
    newNames(ports, pass, current, count).map((name) => kube.apply(machineFor(current, name), managers.set));
  const writes = [
    ...steps.flatMap((step) => (step.kind === "create" ? create(step.count) : [])),
    ...steps.flatMap((step) => (step.kind === "create" ? [] : take(step))),
  ];
  // The pass must outlast every write, or the next one would decide without some of them.
  const failed = (await Promise.allSettled(writes)).find((result) => result.status === "rejected");
  if (failed) throw failed.reason;
}

function newNames({ random }: Ports, { kube }: Pass, set: MachineSet, count: number): string[] {
  const template = set.spec.machineNaming?.template ?? defaultNaming;
  const data = { cluster: { name: set.spec.clusterName }, machineSet: { name: set.metadata.name } };
  const names = new Set<string>();
  for (let attempts = 0; names.size < count; attempts++) {
    if (attempts > 2 * count + 100)
      throw new Error("machineNaming.template gives no unused name; it must use {{ .random }}");
    const name = generateName(template, data, random);
    if (!kube.select(kinds.Machine, set.metadata.namespace, name, Boolean)) names.add(name);
  }
  return [...names];
}
