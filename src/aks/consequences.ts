import type { Finding } from "../api/finding.ts";
import { counted, listed } from "../api/words.ts";
import { type ClusterChange, isReaddressed } from "./changes.ts";
import type { Edit } from "./edits.ts";
import { cannotBeCleared } from "./effects.ts";
import { type Estate, finding, planCommand, type Resource, types } from "./model.ts";
import { spelled } from "./read/azure.ts";
import { pathOf } from "./settings.ts";
import { exactly, opaqueIn, printable, reveal, Unknown } from "./values.ts";
import { planeFindings } from "./versions.ts";
import { notModelled, valueUnknown, type Work } from "./work.ts";

/** Why a pool is disturbed, and what about that a reviewer could miss. */

interface Reason extends Pick<Edit, "attribute" | "from" | "to"> {
  path: string;
}

const forces = (resource: Resource | undefined, path: string): boolean =>
  resource?.replacedFor?.some((forced) => `${forced}.`.startsWith(`${path}.`) || path.startsWith(`${forced}.`)) ??
  false;

function clusterReasons({ cluster: { resource }, edits, isReplaced, pools }: ClusterChange): Reason[] {
  if (!resource) return [];
  // A cluster's blocks hold passwords and keys, whether or not anything marks them.
  const guarded = (value: unknown): unknown =>
    typeof value === "object" && !(value instanceof Unknown) ? "(hidden)" : value;
  const own = edits
    .filter(
      ({ attribute, effect, certain }) =>
        attribute !== "default_node_pool" &&
        (isReplaced
          ? resource.replacedFor?.length
            ? forces(resource, attribute)
            : certain && effect === "replace"
          : certain && effect === "upgrade"),
    )
    .map(({ attribute, from, to }) => ({
      attribute,
      path: spelled(resource, attribute),
      from: guarded(from),
      to: guarded(to),
    }));
  const ofDefault = pools
    .filter(({ pool }) => isReplaced && pool.isDefault)
    .flatMap((change) => poolReasons(change, ["replace"]));
  return [...own, ...ofDefault];
}

const poolReasons = ({ pool, edits }: Pick<Work, "pool" | "edits">, effects: string[]): Reason[] =>
  edits
    .filter(
      ({ attribute, effect, certain }) =>
        (certain && effects.includes(effect)) || forces(pool.resource, pathOf(pool, attribute)),
    )
    .map(({ attribute, from, to }) => ({ attribute, path: pathOf(pool, attribute), from, to }));

export function causesOf(work: Work, cluster: ClusterChange): { path: string; from: unknown; to: unknown }[] {
  const { pool, before, operation, nodesBefore, nodes, runs } = work;
  const count = { path: pathOf(pool, "node_count"), from: before && nodesBefore, to: nodes };
  const own = poolReasons(work, ["upgrade", "rotate", "replace"]).filter(
    ({ attribute }) => attribute !== "kubernetes_cluster_id",
  );
  const reasons = [
    ...(operation === "none" ? [] : [...clusterReasons(cluster), ...own]),
    ...(runs && nodes !== nodesBefore ? [count] : []),
  ];
  return [
    ...new Map(
      reasons.map(({ path, from, to }) => [path, { path, from: printable(from), to: printable(to) }]),
    ).values(),
  ];
}

function blame(
  reasons: Reason[],
  before: Resource | undefined,
  after: Resource | undefined,
): [cause: string, fix: string] {
  const cleared = reasons.find(({ attribute }) => cannotBeCleared.has(attribute));
  if (cleared)
    return [
      `Clearing \`${cleared.path}\``,
      `Keep it set. ${cleared.path.endsWith("minutes") ? "30" : '"Schedule"'} is the default, and changing the value replaces nothing.`,
    ];
  const fix = "If that is not meant, take the edit back. Otherwise add a new pool and drain this one first.";
  if (reasons.length > 0) return [`Changing ${listed(reasons.map(({ path }) => `\`${path}\``))}`, fix];
  if (isReaddressed(before, after))
    return [`The move from ${before?.address} to ${after?.address}`, "Add a `moved` block."];
  return ["Terraform's plan", "Look for `-replace`, a tainted resource or `replace_triggered_by`."];
}

const undrained = "Deleting a pool does not drain it, so its pods are killed whatever their PodDisruptionBudgets say";

export function poolConsequences(work: Work, cluster: ClusterChange): Finding[] {
  const { id, pool, before, operation, nodes, nodesBefore, settings, edits } = work;
  const warning = (code: string, message: string, fix: string): Finding[] => [
    finding("warning", code, message, fix, [id]),
  ];
  if (operation === "delete")
    return warning(
      "PoolDeleted",
      `${id} is deleted, with its ${counted(nodesBefore, "node")}. ${undrained}.`,
      "Drain its nodes first, with `kubectl drain`.",
    );
  if (operation === "replace") {
    if (cluster.isReplaced) return [];
    const [cause, fix] = blame(
      poolReasons(work, ["replace"]).filter(({ attribute }) => attribute !== "kubernetes_cluster_id"),
      before?.resource,
      pool.resource,
    );
    const order = pool.resource.createsFirst
      ? "the new one is created, then the old one is deleted"
      : "all its nodes are deleted before any new one is created";
    return warning("PoolReplaced", `${cause} replaces the pool ${id}: ${order}. ${undrained}.`, fix);
  }
  const findings: Finding[] = [];
  if (operation === "rotate") {
    const [cause] = blame(poolReasons(work, ["rotate"]), undefined, undefined);
    const message = `${cause} rotates ${id}, though Terraform shows only an update. A temporary pool of ${counted(nodes, "node")} is created, the pool is deleted and created again, and the temporary one is deleted. Capacity doubles, pods move twice, and the surge settings play no part. ${undrained}.`;
    findings.push(
      ...warning(
        "PoolRotated",
        message,
        "Check the quota for twice the nodes. To keep the budgets, add a new pool and drain this one instead.",
      ),
    );
  }
  if (operation === "upgrade" && !work.drains) {
    findings.push(
      ...(settings.isSpot
        ? warning(
            "SpotNotDrained",
            `${id} is a spot pool, which AKS upgrades with no surge and no drain: its pods stop whatever their PodDisruptionBudgets say. The plan takes one node at a time, which Microsoft does not confirm.`,
            "Run only pods there that can stop at any moment.",
          )
        : warning(
            "UpgradeForced",
            `The cluster forces upgrades, so the pods of ${id} stop whatever their PodDisruptionBudgets say.`,
            `Turn off \`${spelled(pool.resource, "upgrade_override.force_upgrade_enabled")}\`.`,
          )),
    );
  }
  for (const { path } of pool.resource.action === "update" ? poolReasons(work, ["replace"]) : []) {
    const whole = pool.isDefault ? "cluster" : "pool";
    if (!path.endsWith(".name"))
      findings.push(
        ...warning(
          "ProviderMayReplace",
          `${id}: this plan updates \`${path}\` in place, but the current azurerm provider replaces the ${whole} for that edit.`,
          "Take the edit back, or plan again with the provider version that will apply it.",
        ),
      );
  }
  const taints = edits.find(({ attribute }) => attribute === "node_taints");
  const evicting = (list: unknown): string[] =>
    [reveal(list)]
      .flat()
      .map((taint) => String(reveal(taint)))
      .filter((taint) => taint.endsWith(":NoExecute"));
  if (taints && evicting(taints.to).some((taint) => !evicting(taints.from).includes(taint))) {
    const message = `${id} puts a NoExecute taint on all of its nodes at once. Kubernetes then deletes every pod that does not tolerate it, whatever its PodDisruptionBudget says.`;
    findings.push(finding("unknown", "NoExecuteTaint", message, "Check that every pod there tolerates it.", [id]));
  }
  return findings;
}

export function clusterConsequences(change: ClusterChange): Finding[] {
  const {
    cluster: { resource },
    before,
    name,
    edits,
    isReplaced,
  } = change;
  if (!resource) return [];
  const id = `AKSCluster/${name}`;
  if (isReplaced) {
    const [cause, fix] = blame(clusterReasons(change), before?.resource, resource);
    const message = `${cause} replaces the cluster ${name}: every pool, and everything that runs or is stored in the cluster, is destroyed.`;
    return [finding("warning", "ClusterReplaced", message, fix.replace(/ Otherwise.*/, ""), [id])];
  }
  const doubts = edits.flatMap(({ attribute, from, to, effect, certain }) => {
    const path = spelled(resource, attribute);
    // A Terraform plan has already said that the cluster is not replaced.
    if (effect === "none" || (resource.action && effect !== "upgrade")) return [];
    if (effect === "unmodelled" || (effect === "replace" && certain)) return [notModelled(id, path, resource.format)];
    const value = certain ? undefined : opaqueIn([to, from], true);
    const matter = effect === "replace" ? "the cluster may be replaced" : "every node may be reimaged";
    return value ? [valueUnknown(id, path, value, resource.format, matter)] : [];
  });
  return [...planeFindings(change, id), ...doubts];
}

/** Modules and resources that could not be read, where they change or, with no `before`, may hold pools. */
export function unreadFindings(before: Estate | undefined, after: Estate): Finding[] {
  const unread = (estate: Estate | undefined) =>
    new Map(
      estate?.resources.filter(({ type, isData }) => type === types.unread && !isData).map((one) => [one.address, one]),
    );
  const [was, is] = [unread(before), unread(after)];
  return [...new Map([...was, ...is]).values()].flatMap(({ address, file, format, values }) => {
    const isSame = exactly(was.get(address)?.values) === exactly(is.get(address)?.values);
    if (before ? isSame : values.holdsPools === false) return [];
    const why = values.why instanceof Unknown ? values.why.reason : "it sends Azure a raw request";
    const message = `${file}: ${address} may hold or change node pools, and cannot be read: ${why}.`;
    const fix = values.isLocal
      ? `Add the module's folder to --from and --to, or run ${planCommand}.`
      : values.why && format === "hcl"
        ? `Run ${planCommand}, and pass plan.json as --to.`
        : "Plan the change between two outputs of `az aks show`.";
    return [finding("unknown", "ResourceNotRead", message, fix, [address])];
  });
}
