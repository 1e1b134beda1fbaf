/** The Runtime SDK's hooks as they travel. The transport adds `apiVersion`, `kind`, `settings` and `status`. */
import type { KubeObject } from "../api/object.ts";
import type { Cluster, Machine, MachineSet } from "../api/types.ts";

export const hooksApiVersion = "hooks.runtime.cluster.x-k8s.io/v1alpha1";

export interface HookPatch {
  patchType: "JSONPatch" | "JSONMergePatch";
  /** The patch document, in base64. Its paths start at the object's root. */
  patch: string;
}

export interface MachineObjects {
  machine: Machine;
  infrastructureMachine: KubeObject;
  bootstrapConfig?: KubeObject;
}

export interface MachineSetObjects {
  machineSet: MachineSet;
  infrastructureMachineTemplate: KubeObject;
  bootstrapConfigTemplate?: KubeObject;
}

export interface HookVariable {
  name: string;
  value: unknown;
}

export interface TopologyItem {
  holderReference: { apiVersion: string; kind: string; namespace: string; name: string; fieldPath: string };
  object: KubeObject;
  variables?: HookVariable[];
}

export interface UpgradePlans {
  controlPlaneUpgrades?: { version: string }[];
  workersUpgrades?: { version: string }[];
}

interface Blocking {
  /** Positive means "not yet: ask again after this long". Zero or absent means finished. */
  retryAfterSeconds?: number;
}

interface InPlaceAnswer {
  /** False promises that the machine keeps serving throughout. Absent means true. */
  affectsAvailability?: boolean;
}

interface OfCluster {
  cluster: Cluster;
}

type BeforeUpgrade = OfCluster & UpgradePlans & { fromKubernetesVersion: string; toKubernetesVersion: string };
type AfterUpgrade = OfCluster & { kubernetesVersion: string };

/** Each hook's request and response. */
interface Exchanges {
  BeforeClusterCreate: [OfCluster, Blocking];
  AfterControlPlaneInitialized: [OfCluster, unknown];
  BeforeClusterUpgrade: [BeforeUpgrade, Blocking];
  BeforeControlPlaneUpgrade: [BeforeUpgrade, Blocking];
  AfterControlPlaneUpgrade: [AfterUpgrade & UpgradePlans, Blocking];
  BeforeWorkersUpgrade: [BeforeUpgrade, Blocking];
  AfterWorkersUpgrade: [AfterUpgrade & UpgradePlans, Blocking];
  AfterClusterUpgrade: [AfterUpgrade, Blocking];
  BeforeClusterDelete: [OfCluster, Blocking];
  GenerateUpgradePlan: [
    OfCluster & {
      fromControlPlaneKubernetesVersion: string;
      fromWorkersKubernetesVersion?: string;
      toKubernetesVersion: string;
    },
    UpgradePlans,
  ];
  /** Each variable has the form of an entry in a ClusterClass's `spec.variables`. */
  DiscoverVariables: [object, { variables?: { name: string; required?: boolean; schema: object }[] }];
  GeneratePatches: [
    { variables?: HookVariable[]; items: (TopologyItem & { uid: string })[] },
    { items?: (HookPatch & { uid: string })[] },
  ];
  ValidateTopology: [{ variables?: HookVariable[]; items: TopologyItem[] }, unknown];
  CanUpdateMachine: [
    { current: MachineObjects; desired: MachineObjects },
    InPlaceAnswer & { [K in keyof MachineObjects as `${K}Patch`]?: HookPatch },
  ];
  CanUpdateMachineSet: [
    { current: MachineSetObjects; desired: MachineSetObjects },
    InPlaceAnswer & { [K in keyof MachineSetObjects as `${K}Patch`]?: HookPatch },
  ];
  UpdateMachine: [{ desired: MachineObjects }, Blocking];
}

export type HookName = keyof Exchanges;
export type HookRequest<H extends HookName> = Exchanges[H][0];
export type HookResponse<H extends HookName> = Exchanges[H][1] & { message?: string };
