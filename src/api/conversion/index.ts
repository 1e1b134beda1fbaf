import { InputError } from "../errors.ts";
import type { KubeObject } from "../object.ts";
import { problemText } from "../problem.ts";
import { isCurrent, ourKind } from "../versions.ts";
import type { Context } from "./move.ts";
import { downgrade, upgrade } from "./rearrange.ts";
import { withResidue, withResidueRestored } from "./residue.ts";

/**
 * An object of ours in another API version, for the conversion webhook. Converting it back loses nothing.
 * `versionOf` gives the version to write in a v1beta1 reference to a provider's kind.
 */
export function convertObject(
  object: KubeObject,
  apiVersion: string,
  versionOf: Context["versionOf"] = () => "v1beta1",
): KubeObject {
  const kind = ourKind(object);
  if (!kind || !ourKind({ apiVersion, kind })) throw new InputError(`cannot convert a ${object.kind} to ${apiVersion}`);
  if (isCurrent(kind, object.apiVersion) === isCurrent(kind, apiVersion)) return { ...object, apiVersion };
  const context = { namespace: object.metadata.namespace, versionOf };
  if (!isCurrent(kind, apiVersion)) {
    const older = withResidueRestored(downgrade(kind, object, apiVersion, context));
    return withResidue(older, upgrade(kind, older).object, object);
  }
  const { object: upgraded, problems } = upgrade(kind, object);
  if (problems.length > 0) throw new InputError(problems.map(problemText).join("; "));
  const current = withResidueRestored(upgraded);
  return withResidue(current, downgrade(kind, current, object.apiVersion, context), object);
}
