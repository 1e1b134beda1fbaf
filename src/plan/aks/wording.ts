import { finding } from "../../aks/model.ts";
import { pathOf } from "../../aks/settings.ts";
import type { Work } from "../../aks/work.ts";
import type { Finding } from "../../api/finding.ts";
import { listed } from "../../api/words.ts";
import type { Plan, TimelineEntry } from "../result.ts";
import { inventedName } from "./nodes.ts";

/** Puts what the controllers did into the words of AKS and Terraform. */

const indexIn = (text: string): number => Number(/standin(\d+)/.exec(text)?.[1]);

export const workOfStandIn = (works: readonly Work[], text: string): Work | undefined => works[indexIn(text)];

/** A node's name for each machine: its own where the workloads give one, and otherwise one that says what it is. */
export function nodeNames(
  works: readonly Work[],
  timeline: readonly TimelineEntry[],
  isSecondPass: boolean,
): Map<string, string> {
  const names = new Map<string, string>();
  const counts = new Map<string, number>();
  const next = (key: string): number => counts.set(key, (counts.get(key) ?? -1) + 1).get(key) as number;
  for (const { pool, machine, node, event } of timeline) {
    const work = workOfStandIn(works, pool);
    if (!work || names.has(machine)) continue;
    const isNew = event === "creating";
    const isTemporary = work.operation === "rotate" && isNew !== isSecondPass;
    const role = isTemporary
      ? "temporary"
      : !isNew
        ? ""
        : work.operation === "upgrade" && work.nodes <= work.nodesBefore
          ? "surge"
          : "new";
    const index = next(pool + role);
    names.set(
      machine,
      role ? `aks-${work.name}-${role}-${index + 1}` : (node ?? inventedName(work.before?.name ?? work.name, index)),
    );
  }
  return names;
}

function drainFailure(code: string, work: Work, timeline: readonly TimelineEntry[]): Finding {
  const { id, pool, settings, nodes } = work;
  const those = (event: string): string[] =>
    timeline.filter((entry) => entry.pool === id && entry.event === event).map(({ machine }) => machine);
  const [quarantined, givenBack] = [those("quarantined"), those("givenBack")];
  const timeout = `\`${pathOf(pool, "upgrade_settings.drain_timeout_in_minutes")}\``;
  const stuck = [...quarantined, ...givenBack];
  const failed = `${id}: ${listed(stuck, 4)} ${stuck.length > 1 ? "do" : "does"} not drain within ${settings.drainMinutes} minutes`;
  const again = pool.resource.format === "azure" ? "`az aks nodepool upgrade`" : "`terraform apply`";
  const fix = `Clear what holds the drain, or raise ${timeout}. A failed upgrade goes on at the next ${again}.`;
  const cordoned = `AKS leaves ${listed(quarantined, 4)} cordoned, labelled kubernetes.azure.com/upgrade-status=Quarantined.`;
  if (code === "DrainTimedOut") {
    const message = `${failed}. ${quarantined.length > 0 ? `${cordoned} ` : ""}AKS puts ${listed(givenBack, 4)} back into service on the old version, removes the surge nodes, and fails the upgrade (PodDrainFailure).`;
    return finding("blocker", code, message, fix, [id]);
  }
  const isDone = those("updated").length + quarantined.length >= nodes;
  const effect = isDone
    ? "The other nodes are upgraded, and the upgrade ends as failed."
    : `Quarantine has used up the ${work.maxSurge > 0 ? "surge" : "budget"}, so the upgrade stops.`;
  return finding("blocker", code, `${failed}. ${cordoned} ${effect}`, fix, [id]);
}

/** `timeline` has been renamed already. */
export function reworded(
  { findings }: Plan,
  works: readonly Work[],
  names: Map<string, string>,
  timeline: readonly TimelineEntry[],
): Finding[] {
  const rename = (text: string): string =>
    text
      .replace(/MachineDeployment\/aks\/standin\d+/g, (id) => workOfStandIn(works, id)?.id ?? id)
      .replace(/(?:Machine\/aks\/)?(standin\d+[\w-]*)/g, (whole, name) => {
        const node = names.get(name) ?? `aks-${workOfStandIn(works, name)?.name}-node`;
        return whole === name ? node : `Node/${node}`;
      })
      .replace(/\bMachine(s?) (?=aks)/g, "Node$1 ");
  return findings.flatMap((found): Finding[] => {
    const work = workOfStandIn(works, found.objects.join());
    const own = {
      ...found,
      message: rename(found.message).replace(/(^|of )Machine /, "$1Node "),
      objects: [...new Set(found.objects.map(rename))],
    };
    switch (found.code) {
      // The pool's own findings say more.
      case "DrainSkipped":
        return [];
      case "DrainTimedOut":
      case "Quarantined":
        return work ? [drainFailure(found.code, work, timeline)] : [own];
      case "NoWorkloads": {
        const message =
          "No workloads were given, so this plan judges nodes only: a pod or a PodDisruptionBudget could still hold up a drain.";
        return works.some(({ runs, drains }) => runs && drains) ? [{ ...own, message, objects: [] }] : [];
      }
      case "NodesNotMatched":
      case "NodesMatchedInOrder": {
        const fix =
          "Pass a dump whose Nodes have their kubernetes.azure.com/agentpool label, and agree in number with the pools.";
        return [{ ...own, message: own.message.replace("its machines", "its node count"), fix }];
      }
      case "PodToleratesCordon":
        return [{ ...own, fix: own.fix.replace(/, or label.*/, ".") }];
      case "NodeSizeAssumed": {
        const message = `${work?.id} gets another VM size, whose capacity nothing states. The plan takes the new nodes to be as large as the old ones.`;
        const resized = work?.edits.some(({ attribute }) => attribute === "vm_size");
        return resized ? [{ ...own, message, fix: "Pass `--assume cpu=…,memory=…`." }] : [];
      }
      case "MachineUnavailable": {
        const message = `${own.message.split(" is not available")[0]} is not Ready, and the upgrade waits for it.`;
        return [
          {
            ...own,
            severity: "unknown",
            code: "NodeUnavailable",
            message,
            fix: "Repair it, or remove it with `az aks nodepool delete-machines`.",
          },
        ];
      }
      default:
        return [own];
    }
  });
}
