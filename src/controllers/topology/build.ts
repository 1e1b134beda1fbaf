/** Writes each member: its copies of templates first, then the object that refers to them. */
import { annotations, clusterSecretType, labels } from "../../api/keys.ts";
import { kinds } from "../../api/kinds.ts";
import { k8s } from "../../api/kubernetes.ts";
import { idOf, isDeleting, type KubeObject, kindOf, ownerReferenceTo } from "../../api/object.ts";
import { pendingHooksWith } from "../../rollout/marks.ts";
import { Fault } from "../../topology/fault.ts";
import { topologyManager } from "../../topology/keys.ts";
import { copyName, isWorker, labelsOf, type Member, referenceTo, type Slot } from "../../topology/members.ts";
import { type Copies, controlPlaneOf, copyOf, healthCheckOf, workerOf } from "../../topology/objects.ts";
import type { Blueprint } from "../../topology/parts.ts";
import type { Move } from "../../topology/upgrade.ts";
import { defaultedVariables } from "../../topology/variables.ts";
import { withoutStatus } from "./blueprint.ts";
import type { Context } from "./context.ts";
import { copyAt, shimName } from "./observe.ts";
import { steer } from "./steer.ts";
import { converge, patchCluster, rotate } from "./write.ts";

export interface Desired {
  blueprint: Blueprint;
  members: Member[];
  moves: Map<Member, Move>;
  templates: Map<Slot, KubeObject>;
  /** Whether the control plane implements the v1beta1 contract. */
  older: boolean;
}

export async function build(context: Context, desired: Desired): Promise<void> {
  const [infrastructure, controlPlane, ...workers] = desired.members as [Member, Member, ...Member[]];
  const shim = await shimFor(context, [infrastructure, controlPlane]);
  const infrastructureRef = await writeMember(context, desired, infrastructure, shim);
  const controlPlaneRef = await writeMember(context, desired, controlPlane, shim);
  const { cluster } = context;
  const given = cluster.spec.topology.variables ?? [];
  // Stored, a default stays as it is when the class's changes.
  const defaulted = defaultedVariables(given, desired.blueprint.variables);
  const owed = !cluster.spec.controlPlaneRef && pendingHooksWith(cluster, "AfterControlPlaneInitialized", true);
  await patchCluster(context, {
    metadata: {
      labels: labelsOf(cluster, infrastructure),
      annotations: owed ? { [annotations.pendingHooks]: owed } : {},
    },
    spec: {
      infrastructureRef: infrastructureRef && referenceTo(infrastructureRef),
      controlPlaneRef: controlPlaneRef && referenceTo(controlPlaneRef),
      topology: defaulted.length > 0 ? { variables: [...given, ...defaulted] } : undefined,
    },
  });
  for (const worker of workers) await writeMember(context, desired, worker);
}

/**
 * A provider starts work when the Cluster owns its object, which must wait until the Cluster refers to it.
 * Until then this Secret owns the object, so that it goes if the Cluster does.
 */
async function shimFor({ pass: { kube }, cluster }: Context, members: Member[]): Promise<KubeObject | undefined> {
  const { name, namespace, uid } = cluster.metadata;
  const existing = kube.get(k8s.Secret, namespace, shimName(cluster));
  const ours = existing?.metadata.ownerReferences?.some((owner) => owner.uid === uid);
  const adopted = members.every(({ current }) => current?.metadata.ownerReferences?.some((owner) => owner.uid === uid));
  if (adopted) return void (existing && ours && (await kube.delete(existing)));
  if (cluster.spec.infrastructureRef && cluster.spec.controlPlaneRef) return ours ? existing : undefined;
  const metadata = {
    name: shimName(cluster),
    namespace,
    labels: { [labels.clusterName]: name },
    ownerReferences: [ownerReferenceTo(cluster)],
  };
  return kube.apply({ apiVersion: "v1", kind: "Secret", metadata, type: clusterSecretType }, topologyManager);
}

async function writeCopies(context: Context, { templates }: Desired, member: Member): Promise<Copies> {
  const { cluster, ports, pass } = context;
  const copies: Copies = {};
  for (const slot of member.slots) {
    const copy = copyOf(cluster, member, slot, templates.get(slot) as KubeObject);
    const current = slot.current && copyAt(pass.kube, cluster, slot.current);
    if (slot.field === "self") copies.self = copy;
    else if (!slot.rotates) copies[slot.field] = await converge(context, current, copy);
    else copies[slot.field] = await rotate(context, current, copy, () => copyName(cluster, member, ports.random));
  }
  return copies;
}

/** A class's naming template may give a name that something else has. Applying would take that object over. */
function checkVacant({ pass }: Context, desired: KubeObject): void {
  if (!pass.kube.get(kindOf(desired), desired.metadata.namespace, desired.metadata.name, withoutStatus)) return;
  throw new Fault("InvalidTopology", `${idOf(desired)} already exists, and is not this topology's`);
}

async function writeMember(
  context: Context,
  desired: Desired,
  member: Member,
  shim?: KubeObject,
): Promise<KubeObject | undefined> {
  const { cluster, pass } = context;
  const { version = "", withheld } = desired.moves.get(member) ?? {};
  let stored = member.current;
  if (!withheld && !(stored && isDeleting(stored))) {
    const copies = await writeCopies(context, desired, member);
    let object = copies.self as KubeObject;
    if (isWorker(member)) object = workerOf(cluster, member, copies, version);
    if (member.role === "controlPlane") {
      const unpatched = desired.blueprint.template((member.slots[0] as Slot).source);
      object = controlPlaneOf(cluster, member, { copies, unpatched, version, older: desired.older });
    }
    if (shim) object = { ...object, metadata: { ...object.metadata, ownerReferences: [ownerReferenceTo(shim)] } };
    if (!stored) checkVacant(context, object);
    stored = await converge(context, stored, object);
  }
  if (withheld && stored && !isDeleting(stored))
    stored = await steer(context, member, stored, desired.templates.get(member.slots[0] as Slot));
  const check = stored && healthCheckOf(cluster, member);
  if (check) {
    await converge(
      context,
      pass.kube.get(kinds.MachineHealthCheck, cluster.metadata.namespace, member.name, withoutStatus),
      check,
    );
  }
  return stored;
}
