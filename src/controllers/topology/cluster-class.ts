import { type Verdict, verdict, withConditions } from "../../api/conditions.ts";
import { kinds } from "../../api/kinds.ts";
import { isDeleting, ownerReferenceTo } from "../../api/object.ts";
import type { ClusterClass } from "../../api/types.ts";
import type { Kube } from "../../kube/client.ts";
import { type Controller, ignoresStatus, type Pass } from "../../kube/manager.ts";
import { Fault } from "../../topology/fault.ts";
import { templateReferencesOf } from "../../topology/members.ts";
import { checkPatch } from "../../topology/patches.ts";
import { checkDefinitions, type Definition, defineVariables, discoveringPatches } from "../../topology/variables.ts";
import { pausedVerdict } from "../cluster/facts.ts";
import { ownersWith } from "../owners.ts";
import type { Ports } from "../ports.ts";
import { cachedTemplate, withoutStatus } from "./blueprint.ts";
import { answerLifetime, ask } from "./extensions.ts";

export function clusterClassController(ports: Ports): Controller<ClusterClass> {
  return {
    name: "cluster-class",
    kind: kinds.ClusterClass,
    wakesOn: ignoresStatus,
    async reconcile(clusterClass, pass) {
      const { kube, now } = pass;
      const { status, metadata, spec } = clusterClass;
      const paused = pausedVerdict(clusterClass, undefined);
      if (isDeleting(clusterClass)) return;
      if (paused.status === "True") {
        await kube.setStatus(clusterClass, { ...status, conditions: withConditions(clusterClass, [paused], now) });
        return;
      }
      let variables = status?.variables;
      const variablesFault = await faultOf(async () => {
        variables = defineVariables(clusterClass, await discover(ports, pass, clusterClass));
        checkDefinitions(variables);
      });
      const outdated: string[] = [];
      const templatesFault = await faultOf(() => ownTemplates(kube, clusterClass, outdated));
      const fault = variablesFault ?? templatesFault ?? (await faultOf(() => spec.patches?.forEach(checkPatch)));
      const verdicts = [
        verdict("Ready", !fault, fault?.code ?? "Ready", fault?.text),
        verdict(
          "VariablesReady",
          !variablesFault,
          variablesFault ? "VariableDiscoveryFailed" : "VariablesReady",
          variablesFault?.text,
        ),
        versionsVerdict(outdated, templatesFault),
        paused,
      ];
      await kube.setStatus(clusterClass, {
        ...status,
        observedGeneration: metadata.generation,
        variables: variables?.length ? variables : undefined,
        conditions: withConditions(clusterClass, verdicts, now),
      });
      if (fault?.isTransient) throw fault;
    },
  };
}

async function faultOf(attempt: () => unknown): Promise<Fault | undefined> {
  try {
    return void (await attempt());
  } catch (error) {
    if (error instanceof Fault) return error;
    throw error;
  }
}

async function discover(ports: Ports, pass: Pass, clusterClass: ClusterClass): Promise<Definition[]> {
  const caller = { ports, pass, namespace: clusterClass.metadata.namespace ?? "" };
  const found: Definition[] = [];
  for (const { name: from, external } of discoveringPatches(clusterClass)) {
    const handler = external?.discoverVariablesExtension ?? "";
    const { variables = [] } = await ask(caller, "DiscoverVariables", handler, {}, external?.settings);
    for (const { name, required = false, schema } of variables)
      found.push({ name, from, required, schema } as Definition);
    pass.checkAt(pass.now + answerLifetime);
  }
  return found;
}

/** Owning its templates lets them move and be deleted with the class. Notes those named at an older version. */
async function ownTemplates(kube: Kube, clusterClass: ClusterClass, outdated: string[]): Promise<void> {
  for (const reference of templateReferencesOf(clusterClass)) {
    const template = cachedTemplate(kube, clusterClass, reference, withoutStatus);
    await kube.patch(template, { metadata: { ownerReferences: ownersWith(template, ownerReferenceTo(clusterClass)) } });
    if (template.apiVersion === reference.apiVersion) continue;
    outdated.push(
      `${reference.kind} ${reference.name} is named as ${reference.apiVersion}, not ${template.apiVersion}`,
    );
  }
}

function versionsVerdict(outdated: string[], fault: Fault | undefined): Verdict {
  const type = "RefVersionsUpToDate";
  if (fault) return verdict(type, undefined, "InternalError", fault.message);
  const current = outdated.length === 0;
  return verdict(type, current, current ? type : "RefVersionsNotUpToDate", [...new Set(outdated)].join("; "));
}
