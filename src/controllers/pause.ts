import { type Verdict, type WithConditions, withConditions } from "../api/conditions.ts";
import type { KubeObject } from "../api/object.ts";
import type { Pass } from "../kube/manager.ts";

/** The one write that a paused object gets. */
export async function reportPause(
  { kube, now }: Pass,
  object: KubeObject & WithConditions,
  paused: Verdict,
): Promise<void> {
  const status: WithConditions["status"] = object.status;
  await kube.setStatus(object, { ...status, conditions: withConditions(object, [paused], now) });
}
