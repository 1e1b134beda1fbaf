/** Names, for each cause of a class-built pool, what in the Cluster or its class is responsible. */
import { equal, valueAt } from "../../api/json.ts";
import { type KubeObject, kindOf } from "../../api/object.ts";
import type { Cluster, TemplateReference } from "../../api/types.ts";
import { Fault } from "../../topology/fault.ts";
import { isManaged, type Member, type Slot } from "../../topology/members.ts";
import { type Described, describe, memberIn, sourcesOf, type Who } from "../../topology/provenance.ts";
import { variablesOf } from "../../topology/variables.ts";
import { classIn } from "../classes.ts";
import type { ObjectSet } from "../object-set.ts";
import type { Cause } from "../result.ts";

/** A fault is reported as a finding; here it only means that no source is known. */
function unlessFaulty<T>(attempt: () => T): T | undefined {
  try {
    return attempt();
  } catch (error) {
    if (error instanceof Fault) return undefined;
    throw error;
  }
}

export function describedIn(side: ObjectSet, object: Cluster): Described | undefined {
  const cluster = side.twinOf(object);
  const clusterClass = classIn(side, cluster);
  if (!cluster || !isManaged(cluster) || !clusterClass) return undefined;
  const template = (reference: TemplateReference): KubeObject => {
    const found = side.get(kindOf(reference), clusterClass.metadata.namespace, reference.name);
    if (!found) throw new Fault("TemplateNotFound", reference.name);
    return { ...found, apiVersion: reference.apiVersion };
  };
  return unlessFaulty(() => describe(cluster, clusterClass, { variables: variablesOf(clusterClass), template }));
}

/** The template that a cause's path lies in, and the path within it. A new name stands for any change. */
function placeOf(path: string, role: Member["role"]): [Slot["field"], string[]] {
  const [root, , ...rest] = path.split(".");
  if (root === "infrastructureMachine" || root === "infrastructureMachinePool") return ["infrastructure", rest];
  if (root === "bootstrapConfig")
    return role === "controlPlane" ? ["self", ["kubeadmConfigSpec", ...rest]] : ["bootstrap", rest];
  if (path.includes(".infrastructureRef")) return ["infrastructure", []];
  return path.includes(".bootstrap.") ? ["bootstrap", []] : ["self", path.split(".").slice(1)];
}

function settingBehind(path: string, before: Described, after: Described, who: Who): string | undefined {
  const setting = /^spec(?:\.template\.spec)?\.(version|replicas|failureDomains?|rollout\.\w+)$/.exec(path)?.[1];
  if (setting === "version") return "spec.topology.version";
  const [was, is] = [memberIn(before, who), memberIn(after, who)];
  if (!setting || !is) return undefined;
  const changed = (part: "settings" | "defaults"): boolean =>
    !equal(valueAt(was?.[part], ...setting.split(".")), valueAt(is[part], ...setting.split(".")));
  if (!was || changed("settings")) return `${is.path}.${setting}`;
  return changed("defaults") ? `${setting} of class ${is.settings.class ?? "controlPlane"}` : undefined;
}

export function withSource(cause: Cause, before: Described, after: Described, who: Who): Cause {
  const source =
    settingBehind(cause.path, before, after, who) ??
    unlessFaulty(() => sourcesOf(before, after, who, ...placeOf(cause.path, who.role)))?.join("; ");
  return source ? { ...cause, source } : cause;
}
