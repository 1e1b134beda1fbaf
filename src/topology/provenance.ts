/** Which variable, patch or template is behind a change to a member's copy of a template. */
import { equal, valueAt } from "../api/json.ts";
import { withPrefix } from "../api/kubernetes-version.ts";
import type { ClusterClass } from "../api/types.ts";
import { type ManagedCluster, type Member, membersOf, type Slot } from "./members.ts";
import { type Blueprint, type Part, type PatchInput, patchInputOf } from "./parts.ts";
import { dataFor, operationsOn, type Patch, stepsOf, valueOfOperation } from "./patches.ts";

/** A topology as its files describe it, at its final version. */
export interface Described {
  patches: Patch[];
  blueprint: Blueprint;
  members: Member[];
  input: PatchInput;
}

export function describe(cluster: ManagedCluster, clusterClass: ClusterClass, blueprint: Blueprint): Described {
  const nothing = { infrastructureCluster: undefined, controlPlane: undefined, machineDeployment: [], machinePool: [] };
  const members = membersOf(cluster, clusterClass, nothing, () => "");
  const input = patchInputOf(cluster, blueprint, members)(() => withPrefix(cluster.spec.topology.version));
  return { patches: clusterClass.spec.patches ?? [], blueprint, members, input };
}

/** A member, by its role and its name in the topology. */
export interface Who {
  role: Member["role"];
  name: string | undefined;
}

export const memberIn = ({ members }: Described, { role, name }: Who): Member | undefined =>
  members.find((member) => member.role === role && member.settings.name === name);

function partIn(side: Described, who: Who, field: Slot["field"]): Part | undefined {
  const slot = memberIn(side, who)?.slots.find((candidate) => candidate.field === field);
  return slot && side.input.parts[side.members.flatMap(({ slots }) => slots).indexOf(slot)];
}

/** What a patch writes at a path, or around it, and what it reads to do so. */
function effectOf(side: Described, part: Part, name: string, path: string[]) {
  const patch = side.patches.find((candidate) => candidate.name === name);
  const data = patch ? dataFor(patch, side.blueprint.variables, side.input, part) : {};
  const overlapping = (patch ? operationsOn(part, patch, () => data) : []).filter((operation) =>
    stepsOf(operation.path).every((step, at) => at >= path.length || step === path[at]),
  );
  const writes = overlapping.flatMap((operation) => {
    const value = valueAt(valueOfOperation(operation, data), ...path.slice(stepsOf(operation.path).length));
    return value === undefined && operation.op !== "remove" ? [] : [[operation.path, value]];
  });
  const reads = overlapping.map(({ valueFrom }) => valueFrom?.template ?? `.${valueFrom?.variable ?? ""}`);
  return { patch, data, writes, reads: [patch?.enabledIf, ...reads].join(" ") };
}

/** `path` leads into the template's `spec.template.spec`. Throws a Fault where a patch cannot be evaluated. */
export function sourcesOf(
  before: Described,
  after: Described,
  who: Who,
  field: Slot["field"],
  path: string[],
): string[] {
  const [was, is] = [partIn(before, who, field), partIn(after, who, field)];
  if (!was || !is) return [];
  const full = ["spec", "template", "spec", ...path];
  const names = new Set([...after.patches, ...before.patches].map(({ name }) => name));
  const patches = [...names].flatMap((name) => {
    const [old, next] = [effectOf(before, was, name, full), effectOf(after, is, name, full)];
    if (equal(old.writes, next.writes)) return [];
    const mentioned = `${old.reads} ${next.reads}`.matchAll(/[."](builtin(?:\.\w+)*|[\w-]+)/g);
    const changed = [...new Set([...mentioned].map(([, variable = ""]) => variable))].filter(
      (variable) => !equal(valueAt(old.data, ...variable.split(".")), valueAt(next.data, ...variable.split("."))),
    );
    const blamed = old.patch && next.patch ? changed : [];
    return blamed.length > 0 ? `variable ${blamed.join(" and ")}, through patch ${name}` : `patch ${name}`;
  });
  const edited = !equal(valueAt(was.template, ...full), valueAt(is.template, ...full));
  const sources = edited ? [`template ${is.template.kind}/${is.template.metadata.name}`, ...patches] : patches;
  if (sources.length > 0) return sources;
  const external = after.patches.filter((patch) => patch.external?.generatePatchesExtension).map(({ name }) => name);
  return external.length > 0 ? [`external patch ${external.join(" or ")}`] : [];
}
