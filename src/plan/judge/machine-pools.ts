/** A MachinePool's provider replaces instances by rules of its own, so a plan says what changes and no more. */
import type { Finding } from "../../api/finding.ts";
import { type Difference, differences, mergePatch } from "../../api/json.ts";
import { kinds } from "../../api/kinds.ts";
import { withPrefix } from "../../api/kubernetes-version.ts";
import { compareText, idOf, type KubeObject, keyOf } from "../../api/object.ts";
import type { MachinePool } from "../../api/types.ts";
import { firstFew } from "../../api/words.ts";
import { comparable } from "../../rollout/change.ts";
import type { ObjectSet } from "../object-set.ts";
import type { PoolPlan } from "../result.ts";
import { causesOf } from "./causes.ts";

const replicasOf = (pool: MachinePool | undefined): number | undefined => pool && (pool.spec.replicas ?? 1);

/** The fields that a provider builds instances from. */
function ownFields({ spec: { failureDomains, template } }: MachinePool): object {
  const { version, failureDomain, infrastructureRef, bootstrap } = template.spec;
  const { configRef, dataSecretName } = bootstrap ?? {};
  const source = configRef ? { configRef } : { dataSecretName: dataSecretName || undefined };
  const spec = { version: version && withPrefix(version), failureDomain, infrastructureRef, bootstrap: source };
  return { failureDomains, template: { spec } };
}

/** A part's spec, less what controllers write there as the pool runs. */
function specOf(part: KubeObject): unknown {
  const filledIn = { token: null, apiServerEndpoint: null, caCertHashes: null };
  const running =
    part.kind === "KubeadmConfig"
      ? { joinConfiguration: { discovery: { bootstrapToken: filledIn } } }
      : { providerIDList: null, providerID: null };
  return comparable(part, mergePatch(part.spec ?? {}, running));
}

function partsOf(pool: MachinePool, objects: ObjectSet): Record<string, KubeObject | undefined> {
  const { infrastructureRef, bootstrap } = pool.spec.template.spec;
  return {
    infrastructureMachinePool: objects.referenced(pool, infrastructureRef),
    bootstrapConfig: objects.referenced(pool, bootstrap?.configRef),
  };
}

/** Its infrastructure and bootstrap config are edited under their own names, so their content counts. */
function changesOf(before: MachinePool, after: MachinePool, from: ObjectSet, to: ObjectSet): Difference[] {
  const old = partsOf(before, from);
  const parts = Object.entries(partsOf(after, to)).flatMap(([root, part]) => {
    const was = old[root];
    // With nothing to compare it to, any of it may be a change.
    return part ? differences(was ? specOf(was) : {}, specOf(part), [root, "spec"]) : [];
  });
  return [...differences(ownFields(before), ownFields(after), ["spec"]), ...parts];
}

function planPool(pool: MachinePool, from: ObjectSet, to: ObjectSet): PoolPlan {
  const [before, after] = [from.twinOf(pool), to.twinOf(pool)];
  const [had, wants] = [replicasOf(before), replicasOf(after)];
  const changes = before && after ? changesOf(before, after, from, to) : [];
  const causes = causesOf([...changes, ...differences(had, wants, ["spec", "replicas"])]);
  return {
    kind: "MachinePool",
    namespace: pool.metadata.namespace ?? "",
    name: pool.metadata.name,
    cluster: pool.spec.clusterName,
    outcome: causes.length > 0 ? "unknown" : "unchanged",
    replicas: wants ?? 0,
    maxSurge: 0,
    maxUnavailable: 0,
    created: 0,
    deleted: 0,
    updatedInPlace: 0,
    updatedHarmlessly: 0,
    peakMachines: Math.max(had ?? 0, wants ?? 0),
    // Nothing that we know of stops a provider from replacing every instance at once.
    minAvailable: changes.length > 0 ? 0 : Math.min(had ?? 0, wants ?? 0),
    evictions: 0,
    startSeconds: 0,
    durationSeconds: 0,
    causes,
  };
}

function findingFor(pool: MachinePool, { causes }: PoolPlan): Finding {
  const { kind, name } = pool.spec.template.spec.infrastructureRef;
  const paths = causes.map(({ path }) => path);
  return {
    severity: "unknown",
    code: "ProviderSetsThePace",
    message: `MachinePool ${pool.metadata.name} changes in ${firstFew(paths, 3)}. Its provider sets the pace: it decides which instances to add, remove or replace, how many at a time, and whether they are drained first.`,
    fix: `Check the update strategy of ${kind} ${name}.`,
    objects: [idOf(pool)],
  };
}

/** Every MachinePool on either side, changed or not. */
export function planMachinePools(from: ObjectSet, to: ObjectSet): { pools: PoolPlan[]; findings: Finding[] } {
  const removed = from.all(kinds.MachinePool).filter((pool) => !to.twinOf(pool));
  const planned = [...to.all(kinds.MachinePool), ...removed]
    .sort((a, b) => compareText(keyOf(a), keyOf(b)))
    .map((pool) => ({ pool, plan: planPool(pool, from, to) }));
  return {
    pools: planned.map(({ plan }) => plan),
    findings: planned.flatMap(({ pool, plan }) => (plan.outcome === "unknown" ? findingFor(pool, plan) : [])),
  };
}
