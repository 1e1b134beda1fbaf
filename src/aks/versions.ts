import type { Finding } from "../api/finding.ts";
import type { ClusterChange } from "./changes.ts";
import { finding, planCommand, read, word } from "./model.ts";
import { spelled } from "./read/azure.ts";
import { pathOf } from "./settings.ts";
import { printable, reveal } from "./values.ts";
import type { Work } from "./work.ts";

interface Version {
  minor: number;
  /** Absent in an alias such as 1.33. */
  patch: number | undefined;
  text: string;
}

function versionOf(value: unknown): Version | undefined {
  const [, minor, patch] = /^v?1\.(\d+)(?:\.(\d+))?$/.exec(String(reveal(value))) ?? [];
  return minor
    ? { minor: Number(minor), patch: patch ? Number(patch) : undefined, text: String(printable(value)) }
    : undefined;
}

const isNewer = (a: Version, b: Version): boolean =>
  a.minor === b.minor ? (a.patch ?? 0) > (b.patch ?? Number.POSITIVE_INFINITY) : a.minor > b.minor;

const planeEdit = ({ edits }: ClusterChange) => edits.find(({ attribute }) => attribute === "kubernetes_version");

export function poolSkew({ id, pool, settings, edits, operation }: Work, cluster: ClusterChange): Finding[] {
  const path = `\`${pathOf(pool, "orchestrator_version")}\``;
  const own =
    versionOf(settings.raw("orchestrator_version")) ?? versionOf(settings.raw("current_orchestrator_version"));
  const earlier = versionOf(edits.find(({ attribute }) => attribute === "orchestrator_version")?.from);
  if (own && earlier && operation === "upgrade" && isNewer(earlier, own)) {
    const message = `${id}: ${path} goes back from ${earlier.text} to ${own.text}, and AKS does not downgrade a pool in an upgrade.`;
    return [
      finding("blocker", "VersionDowngrade", message, "Keep the version, or add a new pool at the older one.", [id]),
    ];
  }
  const plane = versionOf(
    read(cluster.cluster.resource, "kubernetes_version") ?? read(cluster.before?.resource, "kubernetes_version"),
  );
  if (!own || !plane || (operation === "none" && !planeEdit(cluster))) return [];
  const skew = (problem: string, fix: string): Finding[] => {
    const message = `${id}: ${path} ${own.text} is ${problem} the control plane's ${plane.text}, which AKS refuses (NodePoolMcVersionIncompatible).`;
    return [finding("blocker", "VersionSkew", message, fix, [id])];
  };
  if (isNewer(own, plane)) return skew("newer than", "Upgrade the control plane first, or in the same change.");
  const most = plane.minor >= 28 ? 3 : 2;
  // The control plane goes first, while the pool still has the version that it had.
  const oldest = planeEdit(cluster) && earlier && !cluster.isReplaced ? earlier : own;
  if (plane.minor - oldest.minor <= most) return [];
  const behind = `more than ${most} minor versions behind`;
  return skew(
    oldest === own ? behind : `reached only after the pool, at ${oldest.text}, has fallen ${behind}`,
    "Upgrade the pool first, in a change of its own.",
  );
}

export function planeFindings(cluster: ClusterChange, id: string): Finding[] {
  const edit = planeEdit(cluster);
  const { resource } = cluster.cluster;
  if (!edit || !resource || cluster.isReplaced) return [];
  const [from, to] = [versionOf(edit.from), versionOf(edit.to)];
  const change = `${id}: \`${spelled(resource, edit.attribute)}\` goes from ${printable(edit.from) ?? "(unset)"} to ${printable(edit.to)}`;
  if (from && to && isNewer(from, to))
    return [
      finding(
        "blocker",
        "VersionDowngrade",
        `${change}, and AKS does not downgrade a control plane.`,
        "Keep the version.",
        [id],
      ),
    ];
  if (from && to && to.minor - from.minor > 1 && word(resource, "support_plan") !== "akslongtermsupport") {
    const message = `${change}. AKS lets a control plane skip a minor version only on its way back into support.`;
    return [
      finding(
        "unknown",
        "MinorVersionSkipped",
        message,
        "Upgrade one minor version at a time, or check `az aks get-upgrades`.",
        [id],
      ),
    ];
  }
  if (!edit.certain) {
    const message = `${change}, so the pools' versions cannot be checked against it.`;
    return [finding("unknown", "ValueUnknown", message, `Run ${planCommand} once the version is known.`, [id])];
  }
  if (cluster.pools.length > 0 && cluster.pools.every(({ operation }) => operation !== "none")) return [];
  const message = `${change}. That upgrades the control plane alone, and its time is not in this plan.`;
  const fix = `To upgrade a pool's nodes, set its \`${spelled(resource, "orchestrator_version")}\`.`;
  return [finding("warning", "ControlPlaneUpgrade", message, fix, [id])];
}
