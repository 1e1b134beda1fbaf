import { annotations } from "../api/keys.ts";
import { kinds } from "../api/kinds.ts";
import { hasAnnotation, isDeleting, keyOf } from "../api/object.ts";
import type { Machine } from "../api/types.ts";
import { drainStep, uncordon } from "../controllers/drain.ts";
import { nodeOf } from "../controllers/machine/node.ts";
import type { Ports } from "../controllers/ports.ts";
import type { Hooks } from "../hooks/port.ts";
import type { HookName, HookRequest, HookResponse } from "../hooks/wire.ts";
import type { Kube } from "../kube/client.ts";
import type { Controller } from "../kube/manager.ts";
import { Topic } from "../kube/topic.ts";
import { pendingHooksOf, updateOf } from "../rollout/marks.ts";
import { answerCanUpdateMachine, answerCanUpdateMachineSet, type Rule } from "../updater/rules.ts";

export interface ExtensionOptions extends Pick<Ports, "workload"> {
  durations: { inPlace: number };
  /** They answer the CanUpdate hooks. */
  rules?: readonly Rule[];
  /** Answers whatever the rules do not. */
  others?: Hooks;
  /** A message, if this machine's update is to fail. */
  failure?(machine: Machine): string | undefined;
}

interface Update {
  /** The calls that wait for it. */
  callers: (() => void)[];
  drained: boolean;
}

const handler = "rules.simulated";

/** An in-place extension that drains as `updater` does, and takes time where that would run commands. */
export class SimulatedExtension implements Hooks {
  /** For each Machine whose drain is stuck or under way, what it waits for. */
  readonly draining = new Map<string, string>();
  readonly #options: ExtensionOptions;
  readonly #updates = new Map<string, Update>();
  readonly #called = new Topic();

  constructor(options: ExtensionOptions) {
    this.#options = options;
  }

  #answers(hook: HookName): boolean {
    return hook === "UpdateMachine" || (this.#options.rules !== undefined && hook.startsWith("CanUpdate"));
  }

  handlers(kube: Kube, hook: HookName, namespace: string): string[] {
    return this.#answers(hook) ? [handler] : (this.#options.others?.handlers(kube, hook, namespace) ?? []);
  }

  async call<H extends HookName>(
    kube: Kube,
    hook: H,
    name: string,
    request: HookRequest<H>,
    settings?: Record<string, string>,
  ): Promise<HookResponse<H>> {
    const { rules = [], others, failure } = this.#options;
    if (others && !this.#answers(hook)) return others.call(kube, hook, name, request, settings);
    if (hook === "CanUpdateMachine") return answerCanUpdateMachine(rules, request as HookRequest<"CanUpdateMachine">);
    if (hook === "CanUpdateMachineSet")
      return answerCanUpdateMachineSet(rules, request as HookRequest<"CanUpdateMachineSet">);
    const { machine } = (request as HookRequest<"UpdateMachine">).desired;
    const message = failure?.(machine);
    if (message) throw new Error(message);
    const update = this.#updates.get(keyOf(machine)) ?? { callers: [], drained: false };
    this.#updates.set(keyOf(machine), update);
    this.#called.changed();
    await new Promise<void>((resolve) => update.callers.push(resolve));
    return {};
  }

  readonly controller: Controller<Machine> = {
    name: "simulated-extension",
    kind: kinds.Machine,
    concerns: (machine) => updateOf(machine) !== undefined,
    reconcile: async (machine, pass) => {
      const key = keyOf(machine);
      const update = this.#updates.get(key);
      if (!update) return pendingHooksOf(machine).includes("UpdateMachine") ? pass.follow(this.#called) : undefined;
      const workload = this.#options.workload(pass, machine.metadata.namespace ?? "", machine.spec.clusterName);
      const node = workload && nodeOf(workload, machine);
      const disruptive =
        updateOf(machine)?.affectsAvailability && !hasAnnotation(machine, annotations.excludeNodeDraining);
      if (!isDeleting(machine)) {
        if (node && disruptive && !update.drained) {
          const remaining = await drainStep(pass, { workload, machine, node, by: "updater" });
          if (remaining !== undefined) return void this.draining.set(key, remaining);
          update.drained = true;
          // The Node has changed, so the rest is done on a fresh copy.
          return pass.wake();
        }
        this.draining.delete(key);
        if (pass.postpone(this.#options.durations.inPlace * 1000)) return;
        if (node) await uncordon(workload, node, "updater");
      }
      this.draining.delete(key);
      this.#updates.delete(key);
      // A manager that crashes before it has recorded the result calls again.
      pass.follow(this.#called);
      for (const resolve of update.callers) resolve();
    },
  };
}
