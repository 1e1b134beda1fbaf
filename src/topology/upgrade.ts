/**
 * The order of an upgrade. All of its state is in the API: the members' versions, and on the Cluster the hooks
 * that are owed and the control plane's step. The step is recorded before the control plane is changed.
 */
import { type Verdict, verdict } from "../api/conditions.ts";
import { firstFew } from "../api/words.ts";
import { topologyAnnotations } from "./keys.ts";
import type { Member, WorkerRole } from "./members.ts";
import type { UpgradePlan } from "./upgrade-plan.ts";

export interface WorkerState {
  member: Member & { role: WorkerRole };
  /** Undefined until it is created. */
  version: string | undefined;
  /** Some machine does not run that version yet. */
  upgrading: boolean;
}

export interface Upgrade {
  target: string;
  controlPlane: { version: string; provisioning: boolean; upgrading: boolean };
  workers: WorkerState[];
  plan: UpgradePlan;
  concurrency: number;
  owed: string[];
  step: string | undefined;
}

export type UpgradeHook = `${"Before" | "After"}${"Cluster" | "ControlPlane" | "Workers"}Upgrade`;

const isStarting = ({ step, plan, owed }: Upgrade): boolean =>
  step !== undefined && step === plan.controlPlane[0] && owed.includes("AfterControlPlaneUpgrade");

const isSteady = (upgrade: Upgrade): boolean =>
  !upgrade.controlPlane.provisioning && !upgrade.controlPlane.upgrading && !isStarting(upgrade);

const workersAreDue = ({ plan, controlPlane }: Upgrade): boolean => plan.workers[0] === controlPlane.version;

const holdingWorkers = ["AfterControlPlaneUpgrade", "BeforeWorkersUpgrade"] as const;

/** The hook that the upgrade has reached, if it is not waiting for machines. */
export function dueHook(upgrade: Upgrade): UpgradeHook | undefined {
  const { owed, workers, plan } = upgrade;
  if (!isSteady(upgrade)) return undefined;
  const first = holdingWorkers.find((hook) => owed.includes(hook));
  if (first) return first;
  if (workersAreDue(upgrade) || workers.some(({ upgrading }) => upgrading)) return undefined;
  if (owed.includes("AfterWorkersUpgrade")) return "AfterWorkersUpgrade";
  const begun = owed.includes("AfterClusterUpgrade");
  if (plan.controlPlane.length > 0) return begun ? "BeforeControlPlaneUpgrade" : "BeforeClusterUpgrade";
  return begun && workers.every(({ version }) => version) ? "AfterClusterUpgrade" : undefined;
}

/** The upgrade once that hook has let it pass. */
export function past(hook: UpgradeHook, upgrade: Upgrade): Upgrade {
  const { owed, plan } = upgrade;
  if (hook === "BeforeClusterUpgrade") return { ...upgrade, owed: [...owed, "AfterClusterUpgrade"] };
  if (hook === "BeforeControlPlaneUpgrade") {
    const [step] = plan.controlPlane;
    const forWorkers = plan.workers[0] === step ? ["BeforeWorkersUpgrade", "AfterWorkersUpgrade"] : [];
    return { ...upgrade, owed: [...owed, "AfterControlPlaneUpgrade", ...forWorkers], step };
  }
  return { ...upgrade, owed: owed.filter((other) => other !== hook) };
}

/** The step for the Cluster's annotation, which lets machines be made at a version short of the topology's. */
export function recordedStep(upgrade: Upgrade): string | undefined {
  const { owed, step, plan, controlPlane, workers } = upgrade;
  // Upstream owes no hooks when its RuntimeSDK gate is off, and may have begun this upgrade.
  const unfinished = plan.controlPlane.length + plan.workers.length > 0 || workers.some(({ upgrading }) => upgrading);
  if (!owed.includes("AfterClusterUpgrade") && !(step && unfinished)) return undefined;
  return isStarting(upgrade) ? step : controlPlane.version;
}

/** What a member does now. One that waits gets none of its other changes either, so that it rolls only once. */
export interface Move {
  version: string;
  state: "settled" | "upgrading" | "waiting" | "deferred" | "uncreated";
  withheld: boolean;
}

export function controlPlaneMove(upgrade: Upgrade): Move {
  const { controlPlane, target, step } = upgrade;
  if (step && isStarting(upgrade)) return { version: step, state: "upgrading", withheld: false };
  const withheld = controlPlane.version !== target;
  const state = controlPlane.upgrading ? "upgrading" : withheld ? "waiting" : "settled";
  return { version: controlPlane.version, state, withheld };
}

export function workerMoves(upgrade: Upgrade): Map<Member, Move> {
  const { target, workers, controlPlane, concurrency, owed } = upgrade;
  const open = isSteady(upgrade) && !holdingWorkers.some((hook) => owed.includes(hook));
  const busy = { machineDeployment: 0, machinePool: 0 };
  const held = { machineDeployment: false, machinePool: false };
  for (const { member, upgrading } of workers) busy[member.role] += Number(upgrading);

  function move({ member: { role, settings }, version, upgrading }: WorkerState): Move {
    const marked = (key: string): boolean => settings.metadata?.annotations?.[key] !== undefined;
    held[role] ||= marked(topologyAnnotations.holdSequence);
    if (version === undefined) {
      // A new cluster's workers are made with its control plane, even if that takes more than one pass.
      const creates = (open || controlPlane.provisioning) && controlPlane.version === target;
      return { version: target, state: creates ? "settled" : "uncreated", withheld: !creates };
    }
    const stay = (state: Move["state"]): Move => ({
      version,
      state: upgrading ? "upgrading" : state,
      withheld: version !== target,
    });
    if (version === target) return stay("settled");
    if (held[role] || marked(topologyAnnotations.deferUpgrade)) return stay("deferred");
    if (!open || !workersAreDue(upgrade) || version === controlPlane.version || busy[role] >= concurrency) {
      return stay("waiting");
    }
    busy[role] += Number(!upgrading);
    return { version: controlPlane.version, state: "upgrading", withheld: false };
  }
  return new Map(workers.map((worker) => [worker.member, move(worker)]));
}

export const reconciled = "TopologyReconciled";

const phrases = {
  upgrading: "upgrading",
  waiting: "pending upgrade",
  deferred: "deferred by a defer-upgrade or hold-upgrade-sequence annotation",
  uncreated: "not created until the control plane is stable",
};

/** `TopologyReconciled`, where `blocked` says which hook holds the upgrade. */
export function progressVerdict(target: string, moves: Map<Member, Move>, blocked: string | undefined): Verdict {
  const inState = (wanted: string): Member[] =>
    [...moves].filter(([, { state }]) => state === wanted).map(([member]) => member);
  const lines = Object.entries(phrases).flatMap(([state, phrase]) => {
    const names = inState(state).map(({ settings }) => settings.name ?? "control plane");
    return names.length > 0 ? `${firstFew(names, 5)}: ${phrase}` : [];
  });
  if (lines.length === 0 && !blocked) return verdict(reconciled, true, "ReconcileSucceeded");
  const [deferred] = blocked || inState("upgrading").length > 0 ? [] : inState("deferred");
  const kind = deferred?.role === "machinePool" ? "MachinePools" : "MachineDeployments";
  const message = [`Cluster is upgrading to ${target}`, blocked ?? [], lines].flat().join("\n  * ");
  return verdict(reconciled, false, deferred ? `${kind}UpgradeDeferred` : "ClusterUpgrading", message);
}
