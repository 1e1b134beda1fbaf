import { groupBy } from "../../api/collections.ts";
import { mergePatch } from "../../api/json.ts";
import { labels as keys } from "../../api/keys.ts";
import type { Node, Pod } from "../../api/kubernetes.ts";
import type { KubeObject } from "../../api/object.ts";
import { parseTaints } from "../../simulator/node.ts";
import { isRemade, poolLabel, registrationOf, type Stage, standInName, zoneLabels } from "./objects.ts";

/** Gives each pool its Nodes: a dump's own, or else ones made from the pool's settings. */

const poolOf = ({ metadata: { labels, name } }: Node): string | undefined =>
  labels?.[poolLabel] ?? labels?.agentpool ?? /^aks-([a-z0-9]+)-\d+-/.exec(name)?.[1];

const bareNode = (name: string): Node => ({ apiVersion: "v1", kind: "Node", metadata: { name } });

/** By pool. A dump of pods alone still names their Nodes. */
export function nodesByPool(workloads: readonly KubeObject[]): Map<string | undefined, Node[]> {
  const nodes = new Map(
    workloads.filter(({ kind }) => kind === "Node").map((node) => [node.metadata.name, node as Node]),
  );
  for (const { kind, spec } of workloads as Pod[])
    if (kind === "Pod" && spec?.nodeName && !nodes.has(spec.nodeName))
      nodes.set(spec.nodeName, bareNode(spec.nodeName));
  return groupBy(nodes.values(), poolOf);
}

export const inventedName = (pool: string, index: number): string =>
  `aks-${pool}-vmss${index.toString(36).padStart(6, "0")}`;

export function withNodes(workloads: readonly KubeObject[], { works, mode, location }: Stage): KubeObject[] {
  const byPool = nodesByPool(workloads);
  const unlabelled = byPool.get(undefined) ?? [];
  const own = works.flatMap((work, index) => {
    const { earlier, settings, nodesBefore } = work;
    if (!earlier) return [];
    const real = byPool.get(earlier.pool.name) ?? [];
    byPool.delete(earlier.pool.name);
    // Nodes that name no pool are shared out to the places that are left.
    const missing = unlabelled.length > 0 ? 0 : Math.max(0, nodesBefore - real.length);
    const invented = Array.from({ length: missing }, (_, at) =>
      bareNode(inventedName(earlier.pool.name, real.length + at)),
    );
    // An edit to labels or taints reaches the Nodes that stay.
    const [was, is] = [registrationOf(earlier, mode), registrationOf(isRemade(work) ? earlier : settings, mode)];
    const replacedTaints = new Set(parseTaints([...was.taints, ...is.taints].join()).map(({ key }) => key));
    const zones = earlier.list("zones");
    return [...real, ...invented].map((node, at): Node => {
      const kept = Object.entries(node.metadata.labels ?? {}).filter(([key]) => was.labels[key] === is.labels[key]);
      const labels = { ...zoneLabels(location, zones[at % zones.length]), ...is.labels, ...Object.fromEntries(kept) };
      const taints = [
        ...(node.spec?.taints ?? []).filter(({ key }) => !replacedTaints.has(key)),
        ...parseTaints(is.taints.join()),
      ];
      const allocatable = node.status?.allocatable ?? (at >= real.length ? real[0]?.status?.allocatable : undefined);
      return {
        ...node,
        metadata: { ...node.metadata, labels: { ...labels, [keys.deploymentName]: standInName(index) } },
        spec: { ...node.spec, taints },
        status: { ...node.status, allocatable },
      };
    });
  });
  // Other pools' Nodes stay as they are, and take pods.
  const others = [...byPool].flatMap(([pool, nodes]) =>
    pool === undefined
      ? nodes
      : nodes.map((node) =>
          mergePatch(node, { metadata: { annotations: { "cluster.x-k8s.io/owner-name": "another" } } }),
        ),
  );
  const described = new Set(workloads.flatMap(({ kind, metadata }) => (kind === "Node" ? metadata.name : [])));
  return [
    ...own,
    ...others.filter(({ metadata }) => described.has(metadata.name)),
    ...workloads.filter(({ kind }) => kind !== "Node"),
  ];
}
