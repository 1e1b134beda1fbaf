import { type Verdict, verdict } from "../../api/conditions.ts";
import { defineKind, groupOf, type Kind, kindNamed, ownerReferenceTo } from "../../api/object.ts";
import type { Machine, TemplateReference } from "../../api/types.ts";
import type { Kube } from "../../kube/client.ts";
import { cloneOf, cloneReference } from "../machine/clones.ts";
import { externallyRemediated } from "./checks.ts";

/** With `remediation.templateRef`, a repair is an object named after the machine, for another controller to act on. */

/** The reference names a version, and such a CRD may have no contract label to give one. */
function kindsOf({ apiVersion, kind }: TemplateReference): Kind[] {
  const request = cloneReference({ apiGroup: groupOf(apiVersion), kind, name: "" }, "").kind;
  return [kind, request].map((name) => {
    const known = kindNamed(groupOf(apiVersion), name);
    return known.apiVersion ? known : defineKind(apiVersion, name);
  });
}

/** The Machine's condition, and the write that makes the request if that is still to do. */
export function planRequest(
  kube: Kube,
  machine: Machine,
  ref: TemplateReference,
): { verdict: Verdict; send?: () => Promise<unknown> } {
  const [templateKind, requestKind] = kindsOf(ref) as [Kind, Kind];
  const { namespace, name } = machine.metadata;
  const waiting = verdict(
    externallyRemediated,
    false,
    "WaitingForRemediation",
    `Waiting for ${requestKind.kind} ${name}`,
  );
  if (kube.select(requestKind, namespace, name, Boolean)) return { verdict: waiting };
  const template = kube.get(templateKind, namespace, ref.name);
  if (!template) {
    return {
      verdict: verdict(
        externallyRemediated,
        false,
        "RemediationTemplateNotFound",
        `${ref.kind} ${ref.name} does not exist`,
      ),
    };
  }
  const clone = cloneOf(template, machine, {});
  const request = { ...clone, metadata: { ...clone.metadata, ownerReferences: [ownerReferenceTo(machine)] } };
  return { verdict: waiting, send: () => kube.create(request) };
}

export async function withdrawRequest(kube: Kube, { metadata }: Machine, ref: TemplateReference): Promise<void> {
  const request = kube.get(kindsOf(ref)[1] as Kind, metadata.namespace, metadata.name);
  if (request?.metadata.ownerReferences?.some(({ uid }) => uid === metadata.uid)) await kube.delete(request);
}
