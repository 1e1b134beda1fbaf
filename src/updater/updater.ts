import { messageOf } from "../api/errors.ts";
import { idOf } from "../api/object.ts";
import type { Handlers } from "../hooks/server.ts";
import { systemClock } from "../kube/clock.ts";
import type { Log } from "../kube/live/log.ts";
import { Manager } from "../kube/manager.ts";
import { canUpdateHandlers } from "./can-update.ts";
import { Updates, type UpdatesOptions } from "./updates.ts";

export interface Updater {
  handlers: Handlers;
  stop(): Promise<void>;
}

/** Starts keeping baselines, and gives the three in-place hooks. */
export function startUpdater(options: UpdatesOptions, log: Log): Updater {
  const { rules, cache } = options;
  const updates = new Updates({
    ...options,
    async run(rule, desired) {
      const about = { machine: idOf(desired.machine), rule: rule.name };
      log.info(about, "running a rule");
      await options.run(rule, desired).catch((error) => {
        log.error({ ...about, error: messageOf(error) }, "the rule failed");
        throw error;
      });
      log.info(about, "the rule succeeded");
    },
  });
  const manager = new Manager({
    cache,
    clock: systemClock,
    onPass(_, machine, error) {
      if (error) log.error({ machine: idOf(machine), error: messageOf(error) }, "will try again");
    },
  });
  manager.add(updates);
  return {
    handlers: { ...canUpdateHandlers(rules, cache), UpdateMachine: (request, call) => updates.update(request, call) },
    stop: () => manager.stop(),
  };
}
