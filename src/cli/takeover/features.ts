import { valueAt } from "../../api/json.ts";
import { hasAnnotation, idOf, type KubeObject, keyOf } from "../../api/object.ts";
import { clientCertificateAnnotation } from "../../hooks/secrets.ts";
import { updateOf } from "../../rollout/marks.ts";
import type { Fleet } from "./fleet.ts";
import { flagsOf, type Manager, providerOf } from "./installation.ts";

/** What works here with no flag, and under upstream only with one. */

const gates: Record<string, (object: KubeObject) => unknown> = {
  ClusterTopology: ({ kind }) => kind === "ClusterClass",
  RuntimeSDK: ({ kind }) => kind === "ExtensionConfig",
  InPlaceUpdates: (object) => object.kind === "Machine" && updateOf(object),
  MachinePool: ({ kind }) => kind === "MachinePool",
  MachineTaintPropagation: ({ kind, spec }) => kind === "Machine" && valueAt(spec, "taints"),
  KubeadmBootstrapFormatIgnition: ({ kind, spec }) =>
    kind === "KubeadmConfig" && valueAt(spec, "format") === "ignition",
};

const certificateFlag = "--runtime-extension-client-cert-file";

/** Upstream's manifests spell out every gate, so one that is not turned off there is taken to be on. */
export function featureObstacles(fleet: Fleet, deployment: Manager): string[] {
  const flags = flagsOf(deployment).join(" ");
  const unless = (has: boolean, needs: (object: KubeObject) => unknown, what: string): string[] => {
    const object = has ? undefined : fleet.objects.find(needs);
    return object ? [`${idOf(object)} needs ${what} on Deployment ${keyOf(deployment)}`] : [];
  };
  const callsHooks = providerOf(deployment) !== "bootstrap-kubeadm";
  return [
    ...Object.entries(gates).flatMap(([gate, needs]) =>
      unless(!flags.includes(`${gate}=false`), needs, `the feature gate ${gate}`),
    ),
    ...unless(
      !callsHooks || flags.includes(certificateFlag),
      (object) => hasAnnotation(object, clientCertificateAnnotation),
      certificateFlag,
    ),
  ];
}
