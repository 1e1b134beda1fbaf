import type { Hold } from "../../api/conditions.ts";
import { messageOf } from "../../api/errors.ts";
import { type ContractReference, idOf, type KubeObject } from "../../api/object.ts";
import type { MachineDeployment, MachineSet } from "../../api/types.ts";
import type { MachineSetObjects } from "../../hooks/wire.ts";
import type { Kube } from "../../kube/client.ts";
import type { Pass } from "../../kube/manager.ts";
import { NotReady } from "../../kube/topic.ts";
import { isForcedOut, originOf, targetOf } from "../../rollout/change.ts";
import { rolloutOf } from "../../rollout/pool/policy.ts";
import type { Roster } from "../../rollout/pool/roster.ts";
import type { Method } from "../../rollout/pool/view.ts";
import { referenced } from "../contract.ts";
import { askExtension, type InPlaceAnswer, inPlaceHandler } from "../in-place.ts";
import type { Ports } from "../ports.ts";
import { originsOf } from "./origins.ts";
import type { SetMachines } from "./rosters.ts";

export const templateRefsOf = ({ spec }: MachineSet | MachineDeployment): ContractReference[] =>
  [spec.template.spec.infrastructureRef, spec.template.spec.bootstrap.configRef].filter((ref) => ref !== undefined);

export function missingTemplate(kube: Kube, set: MachineSet): Hold | undefined {
  const missing = templateRefsOf(set).find((ref) => !referenced(kube, set, ref));
  return missing && { reason: "TemplateMissing", message: `${missing.kind} ${missing.name} does not exist.` };
}

const objectsOf = (kube: Kube, set: MachineSet): MachineSetObjects => ({
  machineSet: set,
  infrastructureMachineTemplate: referenced(kube, set, set.spec.template.spec.infrastructureRef) as KubeObject,
  bootstrapConfigTemplate: referenced(kube, set, set.spec.template.spec.bootstrap.configRef),
});

export const notInPlace = (set: MachineSet, why: string): Hold => ({
  reason: "InPlaceNotPossible",
  message: `inPlace.policy is Require, but machines of ${idOf(set)} would be replaced: ${why}.`,
});

interface Remembered {
  question: string;
  /** An answer, or why there was none. */
  result: InPlaceAnswer | string;
  until: number;
}

/** Kept for as long as the old set has machines, so that a rollout does not change its method halfway. */
const remembered = new WeakMap<Roster, Remembered>();
/** A pool that is held up by the answer, or by the lack of one, asks again this often. */
const askAgainAfter = 15_000;

/** How an old set's machines reach the current set, or why they cannot yet. */
export async function methodFor(
  ports: Ports,
  pass: Pass,
  deployment: MachineDeployment,
  old: SetMachines,
  current: MachineSet,
): Promise<Method | Hold> {
  const { kube, now } = pass;
  const policy = rolloutOf(deployment, ports.engine).inPlace?.policy ?? "Prefer";
  const replaceBecause = (why: string): Method | Hold => (policy === "Require" ? notInPlace(old.set, why) : "replace");
  if (policy === "Never") return "replace";
  if (isForcedOut(originOf(old.set), targetOf(deployment), now)) return replaceBecause("rollout.after has passed");
  if (old.set.spec.template.spec.bootstrap.dataSecretName !== current.spec.template.spec.bootstrap.dataSecretName) {
    return replaceBecause("bootstrap.dataSecretName has changed");
  }

  let result: Remembered["result"];
  try {
    const handler = inPlaceHandler(ports, kube, "CanUpdateMachineSet", deployment.metadata.namespace);
    if (!handler) return replaceBecause("no extension handles CanUpdateMachineSet");
    const missing = missingTemplate(kube, old.set) ?? missingTemplate(kube, current);
    if (missing) return missing;
    const request = { current: objectsOf(kube, old.set), desired: objectsOf(kube, current) };
    const templates = [request.current, request.desired].flatMap((side) => [
      side.infrastructureMachineTemplate,
      side.bootstrapConfigTemplate,
    ]);
    const question = [
      handler,
      policy,
      current.metadata.uid,
      ...templates.map((one) => `${one?.metadata.uid}/${one?.metadata.generation}`),
    ].join();
    let known = remembered.get(old.machines);
    if (known?.question !== question || known.until <= now) {
      const { desired } = request;
      const asked = originsOf(kube, old.machines, request.current, desired).map((origin) =>
        askExtension(ports, kube, "CanUpdateMachineSet", handler, { current: origin, desired }),
      );
      const answer = await Promise.all(asked).then(strictestOf, explained);
      const final = typeof answer !== "string" && (answer.uncovered.length === 0 || policy !== "Require");
      known = { question, result: answer, until: final ? Number.POSITIVE_INFINITY : now + askAgainAfter };
      remembered.set(old.machines, known);
    }
    pass.checkAt(known.until);
    result = known.result;
  } catch (error) {
    result = explained(error);
  }
  // No answer is not a no: replacing machines cannot be undone.
  if (typeof result === "string")
    return { reason: "ExtensionFailed", message: `Could not ask whether to update in place: ${result}` };
  if (result.uncovered.length > 0)
    return replaceBecause(`the extension does not cover ${result.uncovered.slice(0, 10).join(", ")}`);
  return result.affectsAvailability ? "disruptiveUpdate" : "harmlessUpdate";
}

const strictestOf = (answers: InPlaceAnswer[]): InPlaceAnswer => ({
  uncovered: [...new Set(answers.flatMap(({ uncovered }) => uncovered))],
  affectsAvailability: answers.some(({ affectsAvailability }) => affectsAvailability),
});

function explained(error: unknown): string {
  if (error instanceof NotReady) throw error;
  return messageOf(error);
}
