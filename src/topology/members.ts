/** A cluster's members, and for each the copies of the class's templates that it is made of. */
import { valueAt } from "../api/json.ts";
import { labels } from "../api/keys.ts";
import { type ContractReference, groupOf, idOf, type KubeObject } from "../api/object.ts";
import type {
  Cluster,
  ClusterClass,
  MachineDeployment,
  MachinePool,
  TemplateReference,
  Topology,
} from "../api/types.ts";
import { generateName } from "../template/index.ts";
import { Fault, within } from "./fault.ts";
import { topologyLabels } from "./keys.ts";

export type ManagedCluster = Cluster & { spec: { topology: Topology } };

export const isManaged = (cluster: Cluster): cluster is ManagedCluster => cluster.spec?.topology !== undefined;

type Workers = Required<NonNullable<Topology["workers"]>>;
type WorkerClasses = Required<NonNullable<ClusterClass["spec"]["workers"]>>;

/** What the Cluster says of a member. Each role uses some of these fields. */
export type Settings = Partial<Workers["machineDeployments"][number] & Workers["machinePools"][number]>;

/** What the class says of it. */
export type ClassSettings = Partial<
  WorkerClasses["machineDeployments"][number] & WorkerClasses["machinePools"][number]
>;

export const workerRoles = ["machineDeployment", "machinePool"] as const;
export type WorkerRole = (typeof workerRoles)[number];
export type Role = "infrastructureCluster" | "controlPlane" | WorkerRole;
export type Worker = MachineDeployment | MachinePool;

export interface Slot {
  /** `self` is the member's own object, where that comes from a template. */
  field: "self" | "infrastructure" | "bootstrap";
  source: TemplateReference;
  /** The copy that is in use. */
  current: ContractReference | undefined;
  name: string;
  /** Whether the copy is itself a template, which is replaced rather than edited. */
  rotates: boolean;
}

export interface Member {
  role: Role;
  /** Where the Cluster describes it. */
  path: string;
  name: string;
  settings: Settings;
  defaults: ClassSettings;
  current: KubeObject | undefined;
  slots: Slot[];
}

/** What exists of a cluster. */
export interface Current {
  infrastructureCluster: KubeObject | undefined;
  controlPlane: KubeObject | undefined;
  machineDeployment: Worker[];
  machinePool: Worker[];
}

export type Random = (length: number) => string;

export const isWorker = (member: Member): member is Member & { role: WorkerRole } =>
  member.role === "machineDeployment" || member.role === "machinePool";

export const isTopologyOwned = (object: KubeObject): boolean =>
  object.metadata.labels?.[topologyLabels.owned] !== undefined;

export const referenceTo = ({ apiVersion, kind, metadata }: KubeObject): ContractReference => ({
  apiGroup: groupOf(apiVersion),
  kind,
  name: metadata.name,
});

export const objectKindOf = (template: { kind: string }): string => template.kind.replace(/Template$/, "");

/** The labels that every object of a member carries, and that find it again. */
export function labelsOf(cluster: Cluster, member: Member): Record<string, string> {
  const own = isWorker(member) && { [topologyLabels[member.role]]: member.settings.name ?? "" };
  return { [labels.clusterName]: cluster.metadata.name, [topologyLabels.owned]: "", ...own };
}

export function copyName(cluster: Cluster, { settings }: Pick<Member, "settings">, random: Random): string {
  const prefix = settings.name ? `${cluster.metadata.name}-${settings.name}-` : `${cluster.metadata.name}-`;
  return prefix.slice(0, 58) + random(5);
}

/** A control plane's machine template, under either version of the contract. */
export function machineTemplateOf(controlPlane: KubeObject | undefined): ContractReference | undefined {
  const template = valueAt(controlPlane?.spec, "machineTemplate");
  const older = valueAt(template, "infrastructureRef") as TemplateReference | undefined;
  if (older?.name) return { apiGroup: groupOf(older.apiVersion ?? ""), kind: older.kind, name: older.name };
  return valueAt(template, "spec", "infrastructureRef") as ContractReference | undefined;
}

export function templateReferencesOf({ spec }: ClusterClass): TemplateReference[] {
  const workers = [...(spec.workers?.machineDeployments ?? []), ...(spec.workers?.machinePools ?? [])];
  return [
    spec.infrastructure,
    spec.controlPlane,
    spec.controlPlane.machineInfrastructure,
    ...workers.flatMap((worker) => [worker.infrastructure, worker.bootstrap]),
  ].flatMap((holder) => holder?.templateRef ?? []);
}

type Sources = Partial<Record<Slot["field"], [TemplateReference | undefined, ContractReference | undefined]>>;

/** The infrastructure, the control plane, then the workers in order. Throws if the class does not fit what exists. */
export function membersOf(
  cluster: ManagedCluster,
  clusterClass: ClusterClass,
  current: Current,
  random: Random,
): Member[] {
  const { topology } = cluster.spec;
  const { infrastructure, controlPlane, workers } = clusterClass.spec;

  function member(base: Omit<Member, "name" | "slots">, sources: Sources): Member {
    const { role, path, settings, defaults } = base;
    const template = defaults.naming?.template ?? defaultNaming(role);
    const data = {
      cluster: { name: cluster.metadata.name },
      ...(settings.name && { [role]: { topologyName: settings.name } }),
    };
    const name =
      base.current?.metadata.name ??
      within("InvalidClass", `naming.template for ${path}`, () => generateName(template, data, random));
    const slots = Object.entries(sources).flatMap(([key, [source, used]]): Slot[] => {
      const field = key as Slot["field"];
      const rotates = field !== "self" && role !== "machinePool";
      const kind = source && (rotates ? source.kind : objectKindOf(source));
      const fits = used?.kind === kind && used?.apiGroup === (source && groupOf(source.apiVersion));
      // Only a MachineDeployment can move to another kind, and only of bootstrap config.
      if (base.current && !fits && !(field === "bootstrap" && rotates)) {
        const change = `${used ? `${used.kind}.${used.apiGroup}` : "nothing"} to ${source ? `${kind}.${groupOf(source.apiVersion)}` : "nothing"}`;
        throw new Fault("IncompatibleClass", `${path}: the class would change ${change}`);
      }
      if (!source) return [];
      const kept = fits ? used : undefined;
      const copy = field === "self" ? name : (kept?.name ?? copyName(cluster, base, random));
      return [{ field, source, current: kept, name: copy, rotates }];
    });
    return { ...base, name, slots };
  }

  function workersOf(role: WorkerRole): Member[] {
    const classes: ClassSettings[] = workers?.[`${role}s`] ?? [];
    const existing = byTopologyName(role, current[role]);
    return (topology.workers?.[`${role}s`] ?? []).map((settings) => {
      const path = `spec.topology.workers.${role}s[${settings.name}]`;
      const defaults = classes.find((candidate) => candidate.class === settings.class);
      if (!defaults)
        throw new Fault("InvalidTopology", `${path}: ${idOf(clusterClass)} has no class ${settings.class}`);
      const worker = existing.get(settings.name);
      const machine = worker?.spec.template.spec;
      return member(
        { role, path, settings, defaults, current: worker },
        {
          infrastructure: [defaults.infrastructure?.templateRef, machine?.infrastructureRef],
          bootstrap: [defaults.bootstrap?.templateRef, machine?.bootstrap?.configRef],
        },
      );
    });
  }

  const single = (
    role: Exclude<Role, WorkerRole>,
    path: string,
    settings: Settings,
    defaults: ClassSettings & { templateRef: TemplateReference },
    more?: Sources,
  ): Member =>
    member(
      { role, path, settings, defaults, current: current[role] },
      { self: [defaults.templateRef, current[role] && referenceTo(current[role])], ...more },
    );
  return [
    single("infrastructureCluster", "spec.infrastructureRef", {}, infrastructure),
    single("controlPlane", "spec.topology.controlPlane", topology.controlPlane ?? {}, controlPlane, {
      infrastructure: [controlPlane.machineInfrastructure?.templateRef, machineTemplateOf(current.controlPlane)],
    }),
    ...workerRoles.flatMap(workersOf),
  ];
}

function defaultNaming(role: Role): string {
  const worker = role === "machineDeployment" || role === "machinePool";
  return `{{ .cluster.name }}-${worker ? `{{ .${role}.topologyName }}-` : ""}{{ .random }}`;
}

function byTopologyName(role: WorkerRole, workers: Worker[]): Map<string, Worker> {
  const found = new Map<string, Worker>();
  for (const worker of workers) {
    const name = worker.metadata.labels?.[topologyLabels[role]];
    // Guessing would delete machines.
    if (!name || found.has(name)) {
      throw new Fault("InvalidTopology", `${idOf(worker)} needs a ${topologyLabels[role]} label of its own`);
    }
    found.set(name, worker);
  }
  return found;
}
