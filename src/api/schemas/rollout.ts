/** `rollout` on pools and control planes. Everything but `after`, `before` and `strategy` is our own. */

import { Cron } from "croner";
import * as z from "zod/mini";
import { between, count, intOrText, later, list, marked, options, seconds, struct, text, time } from "./fields.ts";
import { ruled } from "./rules.ts";
import { countOrPercent } from "./shared.ts";

function succeeds(attempt: () => unknown): boolean {
  try {
    attempt();
    return true;
  } catch {
    return false;
  }
}

const window = later(() => {
  const start = ruled(text(256), {
    message: 'must be a cron expression of five fields, such as "0 22 * * 1-5"',
    holds: (cron) => /^[^\s:]+(\s+[^\s:]+){4}$/.test(cron) && succeeds(() => new Cron(cron)),
  });
  const timeZone = ruled(text(64), {
    message: "must be an IANA time zone, such as Europe/Berlin",
    holds: (zone) => zone === "UTC" || succeeds(() => new Intl.DateTimeFormat("en", { timeZone: zone })),
  });
  return struct({ start, durationSeconds: between(1) }, { timeZone });
});

const policy = z.enum(["Prefer", "Require", "Never"]);
const timing = { windows: list(window, 32), maxAgeSeconds: between(1) };
const rollingByDefault = { default: "RollingUpdate" };

const poolStrategy = later(() => {
  const rollingUpdate = ruled(options({ maxSurge: countOrPercent, maxUnavailable: countOrPercent }), {
    message: "maxSurge and maxUnavailable cannot both be 0, and maxUnavailable is 0 unless it is set",
    holds: ({ maxSurge, maxUnavailable = 0 }) => maxSurge !== 0 || maxUnavailable !== 0,
    cel: "!has(self.maxSurge) || self.maxSurge != 0 || (has(self.maxUnavailable) && self.maxUnavailable != 0)",
  });
  return ruled(options({ type: marked(z.enum(["RollingUpdate", "OnDelete"]), rollingByDefault), rollingUpdate }), {
    at: "rollingUpdate",
    message: "applies only when type is RollingUpdate: remove it",
    holds: (strategy) => strategy.type !== "OnDelete" || strategy.rollingUpdate === undefined,
    cel: "self.type == 'RollingUpdate' || !has(self.rollingUpdate)",
    ours: true,
  });
});

/** What a class may say about a pool's rollouts. */
export const poolRolloutFields = {
  strategy: poolStrategy,
  inPlace: later(() => options({ policy, spares: countOrPercent })),
  soakSeconds: seconds,
  drain: later(() =>
    options({ timeoutSeconds: between(1), onTimeout: z.enum(["Stop", "Quarantine"]), maxQuarantined: count }),
  ),
  ...timing,
};

export const poolRollout = later(() => options({ after: time, ...poolRolloutFields }));

/** What a class may say about a control plane's rollouts. */
export const controlPlaneRolloutFields = { inPlace: later(() => options({ policy })), ...timing };

export const controlPlaneRollout = later(() => {
  const maxSurge = ruled(intOrText, {
    message: "must be 0 or 1",
    holds: (value) => /^[01]$/.test(String(value)),
    cel: "type(self) == int ? self == 0 || self == 1 : self == '0' || self == '1'",
  });
  return options({
    after: time,
    before: options({ certificatesExpiryDays: between(7) }),
    strategy: options({
      type: marked(z.enum(["RollingUpdate"]), rollingByDefault),
      rollingUpdate: options({ maxSurge }),
    }),
    ...controlPlaneRolloutFields,
  });
});
