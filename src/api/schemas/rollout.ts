/** `rollout` on pools and control planes. Everything but `after`, `before` and `strategy` is our own. */
import * as z from "zod/mini";
import { between, count, intOrText, list, options, seconds, struct, text, time } from "./fields.ts";

const policy = z.enum(["Prefer", "Require", "Never"]);

const timing = {
  windows: z.lazy(() => list(struct({ start: text(256), durationSeconds: between(1) }, { timeZone: text(64) }), 32)),
  maxAgeSeconds: between(1),
};

/** What a class may say about a pool's rollouts. */
export const poolRolloutFields = {
  strategy: z.lazy(() =>
    struct(
      { type: z.enum(["RollingUpdate", "OnDelete"]) },
      { rollingUpdate: options({ maxSurge: intOrText, maxUnavailable: intOrText }) },
    ),
  ),
  inPlace: z.lazy(() => options({ policy, spares: intOrText })),
  soakSeconds: seconds,
  drain: z.lazy(() =>
    options({ timeoutSeconds: between(1), onTimeout: z.enum(["Stop", "Quarantine"]), maxQuarantined: count }),
  ),
  ...timing,
};

export const poolRollout = z.lazy(() => options({ after: time, ...poolRolloutFields }));

/** What a class may say about a control plane's rollouts. */
export const controlPlaneRolloutFields = { inPlace: z.lazy(() => options({ policy })), ...timing };

export const controlPlaneRollout = z.lazy(() =>
  options({
    after: time,
    before: options({ certificatesExpiryDays: between(7) }),
    strategy: struct({ type: z.enum(["RollingUpdate"]) }, { rollingUpdate: options({ maxSurge: intOrText }) }),
    ...controlPlaneRolloutFields,
  }),
);
