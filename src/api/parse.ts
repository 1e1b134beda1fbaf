import { olderPath, type Upgraded, upgrade } from "./conversion/rearrange.ts";
import { withResidueRestored } from "./conversion/residue.ts";
import { InputError } from "./errors.ts";
import { isObject } from "./json.ts";
import type { KubeObject } from "./object.ts";
import { follow, type Problem, problemText } from "./problem.ts";
import { emptySpecs, schemaOf } from "./schemas/index.ts";
import { withoutNulls } from "./schemas/tidy.ts";
import type { KindName } from "./types.ts";
import { unknownFieldsIn } from "./unknown-fields.ts";
import { faultsIn, variableHint } from "./validate.ts";
import { isCurrent, ourKind } from "./versions.ts";

const mostShown = 5;

function refuse(problems: Problem[]): never {
  const lines = [...new Set(problems.map(problemText))];
  const more = lines.length > mostShown ? [`and ${lines.length - mostShown} more`] : [];
  throw new InputError([...lines.slice(0, mostShown), ...more].join("\n  "));
}

/**
 * An object of ours in v1beta2, with its v1beta1 fields that had to go. Throws an InputError that names
 * the field. In a `template`, a field that holds a variable is taken on trust.
 */
export function checkedUpgrade(
  kind: KindName,
  written: KubeObject,
  template = false,
): Pick<Upgraded, "object" | "dropped"> {
  if (!isObject(written.metadata)) refuse([{ path: ["metadata"], message: "is required" }]);
  const current = isCurrent(kind, written.apiVersion);
  const {
    object: upgraded,
    problems,
    dropped,
  } = current ? { object: written, problems: [], dropped: [] } : upgrade(kind, written);
  const object = withoutNulls(schemaOf(kind), current ? written : withResidueRestored(upgraded)) as KubeObject;
  // Our own rules do not bind stored objects, so they cannot bind a file that describes one.
  const faults = faultsIn(kind, { ...object, spec: object.spec ?? emptySpecs[kind] }).filter(
    ({ ours, variable }) => !ours && !(template && variable),
  );
  if (problems.length + faults.length === 0) return { object, dropped };
  // A misspelt field also shows as a missing one, and the misspelling is the better thing to hear.
  const unknown = unknownFieldsIn(kind, written);
  if (unknown.length > 0) refuse(unknown);
  if (problems.length > 0)
    refuse(problems.map(({ path, message }) => ({ path, message: variableHint(follow(written, path)) ?? message })));
  refuse(current ? faults : faults.map(({ path, message }) => ({ path: olderPath(kind, path), message })));
}

/** An object from a user's file: one of ours is checked and brought to v1beta2, and any other stays as it is. */
export function parseObject(written: KubeObject): KubeObject {
  const kind = ourKind(written);
  if (!kind) return written;
  const { object } = checkedUpgrade(kind, written);
  return object.spec ? object : { ...object, spec: emptySpecs[kind] };
}
