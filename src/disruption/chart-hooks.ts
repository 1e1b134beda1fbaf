/** A rendered chart includes its tests and hooks, which are over by the time that anything is drained. */

import { valueAt } from "../api/json.ts";
import type { KubeObject } from "../api/object.ts";

const noted = ({ metadata: { annotations } }: KubeObject, key: string): string | undefined =>
  annotations?.[`helm.sh/${key}`] ?? annotations?.[`argocd.argoproj.io/${key}`];

/** What an install leaves of the manifest of a Pod or Job that is a hook. Undefined for any other object. */
export function fateOfHook(object: KubeObject): "finished" | "gone" | undefined {
  const events = !object.metadata.uid && (object.kind === "Pod" || object.kind === "Job") && noted(object, "hook");
  if (!events) return undefined;
  const runs = /install|upgrade|Sync\b/.test(events);
  const isRemoved =
    /succeeded/i.test(noted(object, "hook-delete-policy") ?? "") ||
    typeof valueAt(object.spec, "ttlSecondsAfterFinished") === "number";
  return runs && !isRemoved ? "finished" : "gone";
}

export const succeeded = { phase: "Succeeded" } as const;
