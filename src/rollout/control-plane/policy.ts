import { withPrefix } from "../../api/kubernetes-version.ts";
import type { KubeadmControlPlane } from "../../api/types.ts";
import { machinesOf } from "../budget.ts";
import type { Engine } from "../engine.ts";
import type { Policy } from "./view.ts";

export const hasExternalEtcd = ({ spec }: KubeadmControlPlane): boolean =>
  Boolean(spec.kubeadmConfigSpec?.clusterConfiguration?.etcd?.external?.endpoints?.length);

/** `spec.rollout`, less the fields that this engine would not read. */
export function rolloutOf(
  { spec }: KubeadmControlPlane,
  engine: Engine,
): NonNullable<KubeadmControlPlane["spec"]["rollout"]> {
  const { after, before, strategy, ...ours } = spec.rollout ?? {};
  return { after, before, strategy, ...(engine.readsOurFields ? ours : {}) };
}

export function policyOf(controlPlane: KubeadmControlPlane, engine: Engine): Policy {
  const { replicas = 1, version, remediation } = controlPlane.spec;
  const { strategy, inPlace } = rolloutOf(controlPlane, engine);
  // Fewer than three machines cannot spare one, whatever the spec says.
  const deletesFirst = replicas >= 3 && machinesOf(strategy?.rollingUpdate?.maxSurge ?? 1, replicas, Math.ceil) === 0;
  return {
    // The scale subresource skips admission, and no control plane comes back from zero.
    replicas: Math.max(1, replicas),
    maxSurge: deletesFirst ? 0 : 1,
    maxUnavailable: deletesFirst ? 1 : 0,
    version: withPrefix(version),
    inPlace: inPlace?.policy ?? "Prefer",
    maxRetry: remediation?.maxRetry ?? Number.POSITIVE_INFINITY,
    retryPeriodSeconds: remediation?.retryPeriodSeconds ?? 0,
    minHealthyPeriodSeconds: remediation?.minHealthyPeriodSeconds ?? 3600,
  };
}
