import type { Finding } from "../api/finding.ts";
import { counted } from "../api/words.ts";
import { LimitError } from "../input/limits.ts";
import type { ClusterChange, PoolChange } from "./changes.ts";
import { finding, planCommand, word } from "./model.ts";
import { rejections } from "./rejections.ts";
import { budgetAttributes, pathOf, Settings } from "./settings.ts";
import { type Opaque, opaqueIn, Unknown } from "./values.ts";

/** A pool's change in numbers. */
export interface Work extends PoolChange {
  settings: Settings;
  earlier: Settings | undefined;
  nodesBefore: number;
  nodes: number;
  maxSurge: number;
  maxUnavailable: number;
  /** Whether pods are evicted, under their budgets, before their node goes. */
  drains: boolean;
  /** Whether there is something to do, that Azure accepts, and that enough is known about. */
  runs: boolean;
  findings: Finding[];
}

const mostNodesInCluster = 5000;

interface Surroundings {
  now: number;
  /** How many of a pool's Nodes the workloads have; undefined without workloads. */
  nodesSeen: ((pool: string) => number) | undefined;
}

export function valueUnknown(subject: string, path: string, value: Opaque, format: string, matter: string): Finding {
  const fix =
    value instanceof Unknown
      ? format === "hcl"
        ? `Run ${planCommand}, and pass plan.json as --to.`
        : "Apply what it depends on first, with `terraform apply -target`, and plan again."
      : "Wrap it in `nonsensitive()` if it is no secret.";
  const reason = value instanceof Unknown ? value.reason : "is marked sensitive, and a report would give it away";
  return finding("unknown", "ValueUnknown", `${subject}: \`${path}\` ${reason}, so ${matter}.`, fix, [subject]);
}

function isForced({ cluster }: ClusterChange, now: number): boolean {
  const until = Date.parse(word(cluster.resource, "upgrade_override.effective_until")?.toUpperCase() ?? "");
  return word(cluster.resource, "upgrade_override.force_upgrade_enabled") === "true" && !(until <= now);
}

/** The pool's size on each side, undefined where nothing gives it. */
function sizesOf({ operation }: PoolChange, settings: Settings, earlier: Settings | undefined, seen: number) {
  const [was, is] = [earlier?.number("node_count"), settings.number("node_count")];
  const least = (side: Settings): number | undefined => (side.isAutoscaled ? side.number("min_count") : undefined);
  // The autoscaler has moved on since the count was written down.
  const known = earlier?.isAutoscaled ? seen || was : (was ?? (seen || undefined));
  const before = earlier ? (known ?? least(earlier)) : 0;
  const isNew = operation === "create" || operation === "replace";
  const anew = is ?? least(settings) ?? (earlier && before);
  const asked = isNew ? anew : is === was ? before : (is ?? before);
  const [min, max] = settings.isAutoscaled ? [settings.number("min_count"), settings.number("max_count")] : [];
  const boundsMove = ["min_count", "max_count"].some((bound) => earlier?.number(bound) !== settings.number(bound));
  const after = asked !== undefined && boundsMove ? Math.min(Math.max(asked, min ?? 0), max ?? asked) : asked;
  const isAssumed = earlier !== undefined && known === undefined && before !== undefined;
  return { before, after: operation === "delete" ? 0 : after, isAssumed };
}

const drainAttributes = ["drain_timeout_in_minutes", "node_soak_duration_in_minutes", "undrainable_node_behavior"].map(
  (name) => `upgrade_settings.${name}`,
);

/** What the simulation cannot do without. `seen` is undefined without workloads. */
function neededFor({ operation }: PoolChange, settings: Settings, seen: number | undefined): string[] {
  const keepsNodes = operation === "none" || operation === "upgrade";
  const nodesTell = keepsNodes && Boolean(seen);
  return [
    ...(nodesTell || settings.isAutoscaled ? [] : ["node_count"]),
    "auto_scaling_enabled",
    ...(settings.isAutoscaled ? ["min_count", "max_count"] : []),
    ...(operation === "upgrade" ? [...budgetAttributes, ...drainAttributes] : []),
    ...(seen === undefined || nodesTell ? [] : ["node_labels", "node_taints", "zones", "max_pods"]),
  ];
}

/** Edits that may or may not disturb nodes, and that nothing certain outweighs. */
function doubts({ id, pool, operation, edits }: PoolChange): Finding[] {
  if (operation === "replace") return [];
  const { format, action } = pool.resource;
  return edits.flatMap(({ attribute, from, to, effect, certain }) => {
    const path = pathOf(pool, attribute);
    if (effect === "unmodelled") return certain || !action ? [notModelled(id, path, format)] : [];
    const resizes = /^(node|min|max)_count$/.test(attribute);
    const isMoot = effect === "replace" ? action !== undefined : effect === operation || operation === "rotate";
    const value = opaqueIn([to, from], true) ?? opaqueIn([to, from]);
    if (!value || (!resizes && (certain || effect === "none" || isMoot))) return [];
    const outcome = resizes
      ? "resized"
      : { upgrade: "upgraded", rotate: "rotated", replace: "replaced" }[effect as string];
    return [valueUnknown(id, path, value, format, `the pool may be ${outcome}`)];
  });
}

export const notModelled = (id: string, path: string, format: string): Finding =>
  finding(
    "unknown",
    "ChangeNotModelled",
    `${id}: \`${path}\` changes, and Rollwright does not know what that does to nodes.`,
    format === "hcl"
      ? `Run ${planCommand}, and pass plan.json as --to.`
      : "Check the setting in the AKS documentation.",
    [id],
  );

export function workOf(change: PoolChange, cluster: ClusterChange, { now, nodesSeen }: Surroundings): Work {
  const { id, pool, before, operation } = change;
  const [settings, earlier] = [new Settings(pool, before), before && new Settings(before)];
  const seen = nodesSeen && (before ? nodesSeen(before.name) : 0);
  const sizes = sizesOf(change, settings, earlier, seen ?? 0);
  const [nodesBefore, nodes] = [sizes.before ?? 0, sizes.after ?? 0];
  if (Math.max(nodesBefore, nodes) > mostNodesInCluster)
    throw new LimitError(`${pool.resource.file}: ${id}`, `more than ${mostNodesInCluster} nodes`);
  const isTouched = operation !== "none" || nodes !== nodesBefore;
  const findings = doubts(change);

  const isUpgrade = operation === "upgrade";
  const budget = settings.budget(nodes);
  const isSized = sizes.before !== undefined && sizes.after !== undefined;
  const lacking = neededFor(change, settings, seen).flatMap((attribute) => {
    const value = settings.lacks(attribute);
    const path = pathOf(pool, attribute);
    return value ? [valueUnknown(id, path, value, pool.resource.format, "the pool cannot be planned")] : [];
  });
  // A pool that stays as it is still takes the others' pods.
  const takesPods = nodesSeen && cluster.pools.some((other) => other.before && other.operation !== "none");
  if (isTouched || takesPods) findings.push(...lacking);
  if (isTouched) {
    if (!isSized && lacking.length === 0) {
      const message = `${id}: \`${pathOf(pool, "node_count")}\` is not given, so the pool's size is not known.`;
      findings.push(
        finding("unknown", "ValueUnknown", message, "Set it, or pass `--workloads` with a dump that has the Nodes.", [
          id,
        ]),
      );
    } else if (sizes.isAssumed) {
      const message = `${id} is autoscaled and nothing gives its present size, so it is planned at its minimum, ${counted(nodesBefore, "node")}.`;
      findings.push(
        finding("warning", "PoolSizeAssumed", message, "Pass `--workloads` with a dump that has the Nodes.", [id]),
      );
    }
  }

  const drains = isUpgrade ? !settings.isSpot && !isForced(cluster, now) : operation === "none";
  const work = { ...change, settings, earlier, nodesBefore, nodes, ...budget, drains, runs: false, findings };
  const refused = operation === "delete" ? [] : rejections(work, cluster, isTouched);
  findings.push(...refused);
  return {
    ...work,
    runs: isTouched && isSized && lacking.length === 0 && !refused.some(({ severity }) => severity === "blocker"),
  };
}
