/** Runs a class's patches, inline and external, in order. */
import { messageOf } from "../../api/errors.ts";
import { valueAt } from "../../api/json.ts";
import { kinds } from "../../api/kinds.ts";
import { type KubeObject, kindOf } from "../../api/object.ts";
import { parseObject } from "../../api/parse.ts";
import { schemaOf } from "../../api/schemas/index.ts";
import { withoutBlanks } from "../../api/schemas/tidy.ts";
import type { ClusterClass } from "../../api/types.ts";
import { ourKind } from "../../api/versions.ts";
import { applyHookPatch } from "../../hooks/patch.ts";
import type { HookVariable, TopologyItem } from "../../hooks/wire.ts";
import { Fault, within } from "../../topology/fault.ts";
import { isWorker, type Member, objectKindOf, type Slot } from "../../topology/members.ts";
import { type Blueprint, type Part, type PatchInput, type Scope, workerKinds } from "../../topology/parts.ts";
import { applyInline, dataFor, isEnabled, type Patch, visibleTo } from "../../topology/patches.ts";
import type { Context } from "./context.ts";
import { answerLifetime, ask } from "./extensions.ts";

/** Whether the control plane implements the v1beta1 contract, in the API version that the class names. */
export function hasOlderContract({ pass, olderVersions }: Context, { slots, current }: Member): boolean {
  const { source } = slots[0] as Slot;
  if (ourKind(source)) return false;
  if (olderVersions.has(source.apiVersion) || valueAt(current?.spec, "machineTemplate", "infrastructureRef"))
    return true;
  return pass.kube.contractOf(kindOf({ ...source, kind: objectKindOf(source) })) === "v1beta1";
}

function holderOf(context: Context, member: Member, slot: Slot, older: boolean): TopologyItem["holderReference"] {
  const { name, namespace = "" } = context.cluster.metadata;
  const held = ({ apiVersion, kind }: { apiVersion: string; kind: string }, name: string, fieldPath: string) => ({
    apiVersion,
    kind,
    namespace,
    name,
    fieldPath,
  });
  if (isWorker(member)) {
    const field = slot.field === "bootstrap" ? "bootstrap.configRef" : "infrastructureRef";
    return held(workerKinds[member.role], member.name, `spec.template.spec.${field}`);
  }
  if (slot.field === "self") {
    return held(
      kinds.Cluster,
      name,
      member.role === "controlPlane" ? "spec.controlPlaneRef" : "spec.infrastructureRef",
    );
  }
  const { source } = member.slots[0] as Slot;
  const fieldPath = `spec.machineTemplate.${older ? "" : "spec."}infrastructureRef`;
  return held({ ...source, kind: objectKindOf(source) }, member.name, fieldPath);
}

interface Job {
  clusterClass: ClusterClass;
  blueprint: Blueprint;
  members: Member[];
  input: PatchInput;
  older: boolean;
}

function requestFor(context: Context, { blueprint, members, input, older }: Job, patch: Patch, parts: Part[]) {
  const variablesOf = ({ variables, builtin }: Scope): HookVariable[] => [
    ...visibleTo(patch, blueprint.variables, variables),
    ...(Object.keys(builtin).length > 0 ? [{ name: "builtin", value: builtin }] : []),
  ];
  const holders = members.flatMap((member) => member.slots.map((slot) => holderOf(context, member, slot, older)));
  const items = parts.map((part, at) => ({
    uid: String(at),
    holderReference: holders[at] as TopologyItem["holderReference"],
    object: part.template,
    variables: variablesOf(part),
  }));
  return { variables: variablesOf(input), items };
}

async function applyExternal(
  context: Context,
  job: Job,
  patch: Patch,
  handler: string,
  parts: Part[],
): Promise<Part[]> {
  const request = requestFor(context, job, patch, parts);
  const { items = [] } = await ask(context, "GeneratePatches", handler, request, patch.external?.settings);
  const patched = [...parts];
  for (const item of items) {
    const at = request.items.findIndex(({ uid }) => uid === item.uid);
    const part = patched[at];
    try {
      if (!part) throw new Error("it patches a template that it was not sent");
      const { spec, metadata } = applyHookPatch(part.template, item);
      const { labels, annotations } = metadata;
      patched[at] = {
        ...part,
        template: { ...part.template, spec, metadata: { ...part.template.metadata, labels, annotations } },
      };
    } catch (error) {
      throw new Fault("ExtensionUnavailable", `GeneratePatches of ${handler}: ${messageOf(error)}`);
    }
  }
  return patched;
}

/**
 * A patch can make one of our own templates invalid, may have been written for its older version, and may leave
 * an empty list for others to add to, which the API would refuse.
 */
function checked(template: KubeObject): KubeObject {
  const kind = ourKind(template);
  if (!kind) return template;
  const parsed = within("PatchFailed", `${kind} after the class's patches`, () => parseObject(template));
  return withoutBlanks(schemaOf(kind), parsed) as KubeObject;
}

/** The patched templates, in the order of the members' slots. */
export async function render(context: Context, job: Job): Promise<KubeObject[]> {
  const { memory, pass } = context;
  const { blueprint, input } = job;
  const { patches = [] } = job.clusterClass.spec;
  const question = [input, patches, blueprint.variables];
  const lifetime = patches.some(({ external }) => external) ? answerLifetime : Number.POSITIVE_INFINITY;
  pass.checkAt(pass.now + lifetime);
  const known = memory.recall<KubeObject[]>("templates", question, pass.now);
  if (known) return known;

  const enabled = (patch: Patch): boolean =>
    within("PatchFailed", `patch ${patch.name}`, () => isEnabled(patch, dataFor(patch, blueprint.variables, input)));
  let { parts } = input;
  for (const patch of patches) {
    const handler = patch.external?.generatePatchesExtension;
    if (!handler) parts = parts.map((part) => applyInline(part, patch, blueprint.variables, input));
    else if (enabled(patch)) parts = await applyExternal(context, job, patch, handler, parts);
  }
  for (const patch of patches) {
    const handler = patch.external?.validateTopologyExtension;
    if (!handler || !enabled(patch)) continue;
    const { variables, items } = requestFor(context, job, patch, parts);
    const request = { variables, items: items.map(({ uid: _uid, ...item }) => item) };
    await ask(context, "ValidateTopology", handler, request, patch.external?.settings);
  }
  const templates = parts.map(({ template }) => checked(template));
  return memory.keep("templates", question, templates, pass.now + lifetime);
}
