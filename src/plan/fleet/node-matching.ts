import { entryOf } from "../../api/collections.ts";
import { labels } from "../../api/keys.ts";
import type { Labels, Node } from "../../api/kubernetes.ts";
import { byName } from "../../api/object.ts";
import type { Machine } from "../../api/types.ts";
import { isControlPlaneMachine } from "../../controllers/cluster/census.ts";
import { topologyLabels } from "../../topology/keys.ts";

/** A pool that was built from manifests, so that none of its machines says which real Node it is. */
export interface UnboundPool {
  id: string;
  name: string;
  machines: Machine[];
  /** The labels that its manifests put on its Nodes. */
  labels: Labels;
}

export interface Matching {
  pairs: { machine: Machine; node: Node; pool: UnboundPool; guessed: boolean }[];
  /** Nodes left over that belong, or may belong, to one of the pools. */
  spare: { node: Node; pool: UnboundPool | undefined }[];
}

const note = (node: Node, key: string): string | undefined => node.metadata.annotations?.[`cluster.x-k8s.io/${key}`];

const isControlPlaneNode = ({ metadata }: Node): boolean =>
  metadata.labels?.["node-role.kubernetes.io/control-plane"] !== undefined ||
  metadata.labels?.["node-role.kubernetes.io/master"] !== undefined;

/** A generated pool name differs from the real one in its last part. */
function stemOf({ name, machines }: UnboundPool): string {
  const generated = machines[0]?.metadata.labels?.[topologyLabels.owned] !== undefined;
  return `${generated ? name.replace(/-[a-z0-9]{5}$/, "") : name}-`;
}

/** Pairs a dump's Nodes with machines: by owner, name or labels where those tell, and otherwise in order. */
export function matchNodes(nodes: readonly Node[], pools: readonly UnboundPool[]): Matching {
  const plane = pools.find(({ machines }) => machines[0] && isControlPlaneMachine(machines[0]));
  const workers = pools
    .filter((pool) => pool !== plane)
    .map((pool) => ({ pool, stem: stemOf(pool), wanted: Object.entries(pool.labels) }));
  const longestFirst = workers.toSorted((a, b) => b.stem.length - a.stem.length);
  const mostLabelsFirst = workers
    .filter(({ wanted }) => wanted.length > 0)
    .sort((a, b) => b.wanted.length - a.wanted.length);
  const claims = new Map<UnboundPool | undefined, Node[]>();
  for (const node of nodes.toSorted(byName)) {
    const owner = note(node, "owner-name");
    const named = [node.metadata.labels?.[labels.deploymentName]?.concat("-"), owner?.concat("-"), node.metadata.name];
    const fitting = mostLabelsFirst.filter(({ wanted }) =>
      wanted.every(([key, value]) => node.metadata.labels?.[key] === value),
    );
    const byLabels =
      owner === undefined && fitting[0]?.wanted.length !== fitting[1]?.wanted.length ? fitting[0] : undefined;
    const pool = isControlPlaneNode(node)
      ? plane
      : (longestFirst.find(({ stem }) => named.some((name) => name?.startsWith(stem))) ?? byLabels)?.pool;
    // One that names another owner is known not to be ours.
    if (pool || (owner === undefined && !isControlPlaneNode(node))) entryOf(claims, pool, () => []).push(node);
  }

  const matching: Matching = { pairs: [], spare: [] };
  const unclaimed = (claims.get(undefined) ?? []).toReversed();
  for (const pool of pools) {
    const own = claims.get(pool) ?? [];
    for (const [at, machine] of pool.machines.toSorted(byName).entries()) {
      const node = own[at] ?? (pool === plane ? undefined : unclaimed.pop());
      if (node) matching.pairs.push({ machine, node, pool, guessed: own[at] === undefined });
    }
    for (const node of own.slice(pool.machines.length)) matching.spare.push({ node, pool });
  }
  if (workers.length > 0) for (const node of unclaimed.reverse()) matching.spare.push({ node, pool: undefined });
  return matching;
}
