import { type JsonObject, mergePatch, mergePatchBetween, valueAt, withoutEmpty } from "../../api/json.ts";
import { kinds } from "../../api/kinds.ts";
import { type KubeObject, kindOf } from "../../api/object.ts";
import { appliedBy } from "../../kube/fields.ts";
import { topologyManager } from "../../topology/keys.ts";
import type { Member } from "../../topology/members.ts";
import type { Context } from "./context.ts";
import { converge } from "./write.ts";

/** The fields of `rollout` that say how a rollout goes, and never start one. */
function steeringIn(rollout: unknown): unknown {
  const { inPlace, soakSeconds, drain, windows } = (rollout ?? {}) as JsonObject;
  return withoutEmpty({ inPlace, soakSeconds, drain, windows }) ?? {};
}

/** A member that waits for a version may be stuck on its way to an earlier one, and these fields are the way out. */
export async function steer(
  context: Context,
  { role, defaults, settings }: Member,
  stored: KubeObject,
  template: KubeObject | undefined,
): Promise<KubeObject> {
  if (role !== "machineDeployment" && kindOf(stored) !== kinds.KubeadmControlPlane) return stored;
  const fromTemplate = role === "controlPlane" ? valueAt(template?.spec, "template", "spec", "rollout") : undefined;
  const wanted = steeringIn(mergePatch(fromTemplate ?? {}, { ...defaults.rollout, ...settings.rollout }));
  const changeTo = ({ spec }: KubeObject): unknown => mergePatchBetween(steeringIn(valueAt(spec, "rollout")), wanted);
  if (!changeTo(stored)) return stored;
  const applied = appliedBy(stored, topologyManager);
  const rollout = changeTo(applied ?? stored);
  if (!rollout) return stored;
  if (!applied) return context.pass.kube.patch(stored, { spec: { rollout } });
  const { spec } = mergePatch(applied, { spec: { rollout } }) as { spec: JsonObject };
  return converge(context, stored, { ...applied, spec: { ...spec, rollout: withoutEmpty(spec.rollout) } });
}
