import { mergePatch, mergePatchBetween, valueAt } from "../../api/json.ts";
import { annotations } from "../../api/keys.ts";
import { withPrefix } from "../../api/kubernetes-version.ts";
import { type KubeObject, kindNamed } from "../../api/object.ts";
import type { KubeadmConfig } from "../../api/types.ts";
import type { MachineObjects } from "../../hooks/wire.ts";
import { ownedBy } from "../../kube/fields.ts";
import { failedWith } from "../../kube/port.ts";
import {
  actualSpec,
  type MachineParts,
  recordedConfiguration,
  specChanges,
  templateChanges,
} from "../../rollout/control-plane/change.ts";
import { asJoined, configChanges, significant } from "../../rollout/control-plane/config.ts";
import { pendingHooksWith, updateMark, updateOf } from "../../rollout/marks.ts";
import { askExtension, type InPlaceAnswer, inPlaceHandler } from "../in-place.ts";
import { cloneOf } from "../machine/clones.ts";
import { fieldManager } from "./keys.ts";
import { configFor, desiredMachine, inheritedMetadata } from "./machines.ts";
import type { Plane } from "./plane.ts";

const templateSpec = (template: KubeObject): unknown => valueAt(template.spec, "template", "spec") ?? {};

/** The infrastructure machine as the new template would leave it, or undefined if it cannot become that. */
async function nextInfrastructure(
  plane: Plane,
  { machine }: MachineParts,
  current: KubeObject,
): Promise<KubeObject | undefined> {
  const { kube, controlPlane, template, namespace } = plane;
  const changes = templateChanges(controlPlane, current);
  if (changes.length === 0) return current;
  if (!template || changes.some(({ path }) => path.at(-1) === "kind")) return undefined;
  const clone = cloneOf(template, machine, inheritedMetadata(plane), current.metadata.name);
  try {
    // A dry run adds the provider's defaults and keeps its own fields, so that neither looks like a change.
    const next = await kube.api.apply(clone, fieldManager, { dryRun: true });
    if (ownedBy(current, fieldManager)?.["f:spec"]) return next;
    // With no record of what we set, only the old template can tell which fields have been dropped.
    const { apiGroup, kind } = controlPlane.spec.machineTemplate.spec.infrastructureRef;
    const old = kube.get(kindNamed(apiGroup, kind), namespace, String(changes[0]?.from));
    return old && { ...next, spec: mergePatch(next.spec, mergePatchBetween(templateSpec(old), clone.spec) ?? {}) };
  } catch (error) {
    if (failedWith(error, 400, 403, 422)) return undefined;
    throw error;
  }
}

interface Proposal {
  current: MachineObjects;
  desired: MachineObjects;
}

async function propose(plane: Plane, parts: MachineParts): Promise<Proposal | undefined> {
  const { controlPlane } = plane;
  const { machine, infrastructure, config } = parts;
  const infrastructureMachine = infrastructure && (await nextInfrastructure(plane, parts, infrastructure));
  if (!infrastructure || !infrastructureMachine || !config) return undefined;
  const next = { ...machine, spec: { ...machine.spec, version: withPrefix(controlPlane.spec.version) } };
  const [actual, wanted] = [actualSpec(controlPlane, machine, config), configFor(plane, next, "join").spec];
  // The extension is shown no token, and no difference that would not have caused a rollout.
  const unchanged = configChanges(controlPlane, actual, machine.spec.version ?? "").length === 0;
  const was = unchanged ? configFor(plane, machine, "join").spec : asJoined(actual, wanted);
  return {
    current: { machine, infrastructureMachine: infrastructure, bootstrapConfig: { ...config, spec: significant(was) } },
    desired: { machine: next, infrastructureMachine, bootstrapConfig: { ...config, spec: significant(wanted) } },
  };
}

export async function askAbout(plane: Plane, parts: MachineParts): Promise<InPlaceAnswer> {
  const { ports, kube, namespace, controlPlane } = plane;
  const handler = inPlaceHandler(ports, kube, "CanUpdateMachine", namespace);
  const proposal = handler && (await propose(plane, parts));
  if (handler && proposal) return askExtension(ports, kube, "CanUpdateMachine", handler, proposal);
  return { uncovered: specChanges(controlPlane, parts).map(({ path }) => path.join(".")), affectsAvailability: true };
}

/** Applies `desired`, then removes what the apply could not: fields that were never recorded as ours. */
async function rewrite(
  { kube }: Plane,
  { metadata: { uid } }: KubeObject,
  desired: KubeObject,
  spec: unknown,
  marks: Record<string, string | null>,
): Promise<void> {
  const applied = await kube.apply({ ...desired, metadata: { ...desired.metadata, uid } }, fieldManager);
  await kube.patch(applied, { metadata: { annotations: marks }, spec: mergePatchBetween(applied.spec, spec) });
}

async function applyChange(plane: Plane, parts: MachineParts): Promise<void> {
  const { kube, controlPlane, template } = plane;
  const { desired } = (await propose(plane, parts)) ?? {};
  const { machine, infrastructure } = parts;
  const config = parts.config as KubeadmConfig;
  if (!desired || !infrastructure)
    throw new Error(`Machine ${machine.metadata.name} can no longer be updated in place.`);
  const marks = { [annotations.updateInProgress]: machine.metadata.annotations?.[annotations.updateInProgress] ?? "" };
  if (template && templateChanges(controlPlane, infrastructure).length > 0) {
    const clone = cloneOf(template, machine, inheritedMetadata(plane), infrastructure.metadata.name);
    await rewrite(plane, infrastructure, clone, desired.infrastructureMachine.spec, marks);
  } else {
    await kube.patch(infrastructure, { metadata: { annotations: marks } });
  }
  const next = configFor(plane, desired.machine, "join");
  const discovery = config.spec?.joinConfiguration?.discovery;
  // Upgrading may renew the certificates, so their expiry is read again afterwards.
  const configMarks = { ...marks, [annotations.certificatesExpiry]: null };
  await rewrite(plane, config, next, mergePatch(next.spec, { joinConfiguration: { discovery } }), configMarks);
  parts.machine = await kube.apply(desiredMachine(plane, machine, desired.machine.spec.version), fieldManager);
  parts.machine = await kube.patch(parts.machine, { metadata: { annotations: { [recordedConfiguration]: null } } });
}

async function handOver({ kube }: Plane, parts: MachineParts): Promise<void> {
  const pending = pendingHooksWith(parts.machine, "UpdateMachine", true);
  parts.machine = await kube.patch(parts.machine, {
    metadata: { annotations: { [annotations.pendingHooks]: pending } },
  });
}

/** The mark comes first and the hook last, so that a crash in between is found and `resumeUpdate` finishes it. */
export async function startUpdate(
  plane: Plane,
  parts: MachineParts,
  cause: string,
  affectsAvailability: boolean,
): Promise<void> {
  const marks = { [annotations.updateInProgress]: updateMark({ affectsAvailability }), [annotations.cause]: cause };
  parts.machine = await plane.kube.patch(parts.machine, { metadata: { annotations: marks } });
  await applyChange(plane, parts);
  await handOver(plane, parts);
}

/** The spec may have moved since the crash, so what is left is applied only if the extension still accepts it. */
export async function resumeUpdate(plane: Plane, parts: MachineParts): Promise<void> {
  const { uncovered, affectsAvailability } = await askAbout(plane, parts);
  const agreed = updateOf(parts.machine)?.affectsAvailability || !affectsAvailability;
  if (uncovered.length === 0 && agreed && parts.infrastructure && parts.config) await applyChange(plane, parts);
  await handOver(plane, parts);
}
