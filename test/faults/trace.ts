import { differences } from "../../src/api/json.ts";
import { k8s } from "../../src/api/kubernetes.ts";
import type { Trial } from "./trial.ts";

const noise = /^(data|status\.(observedGeneration|lastUpdated)|metadata\.(resourceVersion|generation|managedFields))/;

/** Conditions by type, so that a change to one reads as that. */
function readable({ status, ...rest }) {
  const conditions = status?.conditions?.map(({ type, status, reason, message }) => [
    type,
    type === "RolloutHeld" || type === "TopologyReconciled"
      ? `${status} ${reason} ${message ?? ""}`
      : `${status} ${reason ?? ""}`,
  ]);
  return { ...rest, status: { ...status, conditions: Object.fromEntries(conditions ?? []) } };
}

function describe(before, after) {
  if (!before) return `created ${after.spec?.version ?? after.spec?.nodeName ?? ""}`;
  if (!after) return "gone";
  return differences(readable(before), readable(after))
    .filter(({ path }) => !noise.test(path.join(".")))
    .map(({ path, to }) => `${String(path.at(-1)).replace(/.*\//, "")}=${JSON.stringify(to ?? null).slice(0, 160)}`)
    .join(" ");
}

/** Prints every move, fault and write from now on, in order. */
export function trace(trial: Trial, print) {
  const line = (text) => print(`${trial.seconds.toFixed(3).padStart(10)}  ${text}`);
  trial.note = (text) => line(`## ${text}`);
  const follow = (api, kind) =>
    api.listen(kind, (before, after) =>
      line(`${kind.kind}/${(after ?? before).metadata.name} ${describe(before, after)}`),
    );
  for (const kind of trial.api.kinds()) follow(trial.api, kind);
  for (const kind of [k8s.Node, k8s.Pod]) follow(trial.shop.api, kind);
}
