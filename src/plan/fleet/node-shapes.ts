import { entryOf } from "../../api/collections.ts";
import type { Finding } from "../../api/finding.ts";
import { equal, mergePatch, valueAt } from "../../api/json.ts";
import { annotations } from "../../api/keys.ts";
import type { Node, Quantities } from "../../api/kubernetes.ts";
import type { ContractReference, KubeObject } from "../../api/object.ts";
import type { Machine } from "../../api/types.ts";
import { kindOfRef } from "../../controllers/contract.ts";
import { hostnameLabel, parseLabels, parseTaints, registrationOf, zoneLabel } from "../../simulator/node.ts";
import type { PoolCount } from "../../simulator/pools.ts";
import type { World } from "../../simulator/world.ts";
import type { Assumptions } from "../result.ts";

const capacity = "capacity.cluster-autoscaler.kubernetes.io";

/** A real Node of a pool, less what its Machine and config gave it, which the new ones bring anew. */
interface Model {
  node: Node;
  template: string | undefined;
  failureDomain: string | undefined;
}

/** Taints that say what state a Node is in, not what it is for. */
const passing =
  /^(node\.kubernetes\.io\/|node\.cloudprovider\.kubernetes\.io\/|node\.cluster\.x-k8s\.io\/|ToBeDeletedByClusterAutoscaler$|DeletionCandidateOfClusterAutoscaler$)/;

const partOf = ({ api }: World, { metadata }: Machine, ref: ContractReference | undefined): KubeObject | undefined =>
  ref && api.peek(kindOfRef(ref), metadata.namespace, ref.name);

export const configOf = (world: World, machine: Machine): KubeObject | undefined =>
  partOf(world, machine, machine.spec.bootstrap.configRef);

/** Decides what a new machine's Node looks like to the scheduler: its size, labels and taints. */
export class NodeShapes {
  readonly findings = new Map<string, Finding>();
  readonly #world: () => World;
  readonly #assumed: Quantities;
  readonly #models = new Map<PoolCount, Map<string | undefined, Model[]>>();
  readonly #turns = new Map<PoolCount, number>();
  readonly #inTurn = new Map<PoolCount, Model[]>();

  constructor(world: () => World, { cpu, memory }: Assumptions) {
    this.#world = world;
    this.#assumed = { ...(cpu && { cpu }), ...(memory && { memory }) };
  }

  /** Takes a Node from a dump as a model for its pool's new ones. */
  learn(machine: Machine, real: Node): void {
    const pool = this.#world().pools.poolOf(machine);
    if (!pool) return;
    const given = registrationOf(configOf(this.#world(), machine));
    const declared = new Set([...given.taints, ...(machine.spec.taints ?? [])].map(({ key }) => key));
    const isOwn = (key: string): boolean =>
      key === hostnameLabel ||
      key in given.labels ||
      key in (machine.metadata.labels ?? {}) ||
      key.startsWith("rollwright.io/");
    const node = {
      ...real,
      metadata: {
        name: "",
        labels: Object.fromEntries(Object.entries(real.metadata.labels ?? {}).filter(([key]) => !isOwn(key))),
      },
      spec: { taints: real.spec?.taints?.filter(({ key }) => !passing.test(key) && !declared.has(key)) },
    };
    const byZone = entryOf(this.#models, pool, () => new Map());
    entryOf(byZone, real.metadata.labels?.[zoneLabel], () => []).push({
      node,
      template: this.#templateOf(machine),
      failureDomain: machine.spec.failureDomain,
    });
  }

  shape = (node: Node, machine: Machine): Node => {
    const { pools, api } = this.#world();
    const pool = pools.poolOf(machine);
    const notes = (pool && pools.objectOf(pool)?.metadata.annotations) ?? {};
    const model = pool && this.#nextModel(pool, machine.spec.failureDomain);
    const template = this.#templateOf(machine);
    const { infrastructureRef: ref } = machine.spec;
    const source = api.peek(
      kindOfRef({ ...ref, kind: `${ref.kind}Template` }),
      machine.metadata.namespace,
      template ?? "",
    );
    const stated = {
      ...this.#assumed,
      ...(valueAt(source?.status, "capacity") as Quantities | undefined),
      ...sizeIn(notes),
    };
    const measured = model?.node.status?.allocatable;
    const sameMake = model?.template === template;
    if (pool && measured && !sameMake && !(stated.cpu && stated.memory)) this.findings.set(pool.id, sizeGuessed(pool));
    const allocatable = sameMake ? { ...stated, ...measured } : { ...measured, ...stated };
    const own = node.spec?.taints ?? [];
    const more = [...(model?.node.spec?.taints ?? []), ...parseTaints(notes[`${capacity}/taints`])];
    if (!model && more.length === 0 && equal(allocatable, {}) && !notes[`${capacity}/labels`]) return node;
    const distinct = new Map([...more, ...own].map((taint) => [`${taint.key}:${taint.effect}`, taint]));
    return mergePatch(node, {
      metadata: {
        labels: {
          ...node.metadata.labels,
          ...model?.node.metadata.labels,
          ...parseLabels(notes[`${capacity}/labels`]),
        },
      },
      spec: { taints: [...distinct.values()] },
      status: { allocatable },
    });
  };

  /** Zones take turns, as they do when a provider spreads a pool. */
  #nextModel(pool: PoolCount, failureDomain: string | undefined): Model | undefined {
    const byZone = this.#models.get(pool);
    if (!byZone) return undefined;
    const inTurn = entryOf(this.#inTurn, pool, () => {
      const ranked = [...byZone.values()].flatMap((models) =>
        models.map((model, rank) => ({ model, share: rank / models.length })),
      );
      return ranked.sort((a, b) => a.share - b.share).map(({ model }) => model);
    });
    const turn = this.#turns.get(pool) ?? 0;
    this.#turns.set(pool, turn + 1);
    const inDomain = failureDomain && [...byZone.values()].find(([first]) => first?.failureDomain === failureDomain);
    const spansDomains = inTurn.slice(0, byZone.size).some((one) => one.failureDomain !== failureDomain);
    const models = inDomain && spansDomains ? inDomain : inTurn;
    const model = models[turn % models.length] as Model;
    const moved = failureDomain !== undefined && !inDomain;
    return moved ? movedTo(failureDomain, model) : model;
  }

  #templateOf(machine: Machine): string | undefined {
    return partOf(this.#world(), machine, machine.spec.infrastructureRef)?.metadata.annotations?.[
      annotations.clonedFromName
    ];
  }
}

/** Each storage driver repeats the zone under a key of its own, and its volumes select on that. */
function movedTo(domain: string, model: Model): Model {
  const labels: Record<string, string | undefined> = { [zoneLabel]: domain };
  for (const [key, value] of Object.entries(model.node.metadata.labels ?? {})) {
    // Azure's domain `1` is the zone `eastus-1`.
    if (/\/zone(-id)?$/.test(key)) labels[key] = value?.endsWith(`-${domain}`) ? value : domain;
  }
  return mergePatch(model, { node: { metadata: { labels } } });
}

function sizeIn(notes: Record<string, string>): Quantities {
  const gpus = notes[`${capacity}/gpu-count`];
  const size = {
    cpu: notes[`${capacity}/cpu`],
    memory: notes[`${capacity}/memory`],
    pods: notes[`${capacity}/maxPods`],
    "ephemeral-storage": notes[`${capacity}/ephemeral-disk`],
    [notes[`${capacity}/gpu-type`] ?? "nvidia.com/gpu"]: gpus,
  };
  return Object.fromEntries(Object.entries(size).filter((entry): entry is [string, string] => entry[1] !== undefined));
}

const sizeGuessed = ({ id }: PoolCount): Finding => ({
  severity: "warning",
  code: "NodeSizeAssumed",
  message: `${id} gets a new machine template, whose size nothing states. The plan takes the new nodes to be as large as the old ones.`,
  fix: `Pass \`--assume cpu=…,memory=…\`, or set the pool's ${capacity}/cpu and /memory annotations.`,
  objects: [id],
});
