import type { ManagementOptions } from "../../test/upstream/support/management.ts";
import { upstreamManagers } from "../../test/upstream/support/upstream.ts";

const unlimited = [
  "--feature-gates=ReconcilerRateLimiting=false",
  ...["kube-api", "clustercache-client"].flatMap((client) => [`--${client}-qps=10000`, `--${client}-burst=20000`]),
];

/** What is compared. `lifted` is upstream without its one reconcile a second and its clients' request limits. */
export const systems = {
  upstream: { system: "upstream" },
  lifted: { system: "upstream", flags: Object.fromEntries(upstreamManagers.map((name) => [name, unlimited])) },
  rollwright: { system: "rollwright" },
} satisfies Record<string, ManagementOptions>;

export type System = keyof typeof systems;
