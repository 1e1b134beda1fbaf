import { differences, valueAt } from "../api/json.ts";
import { withPrefix } from "../api/kubernetes-version.ts";
import type { KubeObject } from "../api/object.ts";
import { applyHookPatch, forHook } from "../hooks/patch.ts";
import type { HookPatch, HookRequest } from "../hooks/wire.ts";
import type { Kube } from "../kube/client.ts";
import { comparable } from "../rollout/change.ts";
import type { Ports } from "./ports.ts";

type InPlaceHook = "CanUpdateMachine" | "CanUpdateMachineSet" | "UpdateMachine";

/** The one handler of an in-place hook, if there is one. */
export function inPlaceHandler({ hooks }: Ports, kube: Kube, hook: InPlaceHook, namespace = ""): string | undefined {
  const handlers = hooks.handlers(kube, hook, namespace);
  if (handlers.length > 1) throw new Error(`Only one extension may handle ${hook}, but ${handlers.join(" and ")} do.`);
  return handlers[0];
}

export interface InPlaceAnswer {
  /** The changed paths that the extension cannot update, as a rules file would name them. Empty means covered. */
  uncovered: string[];
  affectsAvailability: boolean;
}

type Objects = Record<string, KubeObject | undefined>;

/** Asks whether a change can be made in place. It can if the extension's patches turn `current` into `desired`. */
export async function askExtension<H extends "CanUpdateMachine" | "CanUpdateMachineSet">(
  { hooks }: Ports,
  kube: Kube,
  hook: H,
  handler: string,
  request: HookRequest<H>,
): Promise<InPlaceAnswer> {
  const [current, desired] = [request.current, request.desired].map((objects) =>
    Object.fromEntries(Object.entries(objects).flatMap(([part, object]) => (object ? [[part, forHook(object)]] : []))),
  ) as [Objects, Objects];
  const parts = [...new Set([...Object.keys(current), ...Object.keys(desired)])];
  const rootOf = (part: string): string => part.replace(/(Set|Template)$/, "");

  // A machine can neither gain nor lose one of its objects, nor swap one for another kind.
  const reshaped = parts.filter((part) => current[part]?.kind !== desired[part]?.kind);
  if (reshaped.length > 0)
    return { uncovered: reshaped.map((part) => `${rootOf(part)}.kind`), affectsAvailability: true };

  const response = await hooks.call(kube, hook, handler, { current, desired } as unknown as HookRequest<H>);
  const specPath = hook === "CanUpdateMachineSet" ? ["spec", "template", "spec"] : ["spec"];
  const specOf = (root: string, object: KubeObject): unknown => {
    const spec = valueAt(object, ...specPath) ?? {};
    if (root !== "machine") return comparable(object, spec) ?? {};
    const { version, failureDomain } = spec as { version?: string; failureDomain?: string };
    return { version: withPrefix(version), failureDomain };
  };
  const uncovered = parts.flatMap((part) => {
    const root = rootOf(part);
    const patched = applyHookPatch(
      current[part] as KubeObject,
      valueAt(response, `${part}Patch`) as HookPatch | undefined,
    );
    const left = differences(specOf(root, patched), specOf(root, desired[part] as KubeObject), [root, "spec"]);
    return left.map(({ path }) => path.join("."));
  });
  return { uncovered, affectsAvailability: response.affectsAvailability !== false };
}
