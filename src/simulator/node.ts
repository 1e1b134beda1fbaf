import { taints } from "../api/keys.ts";
import type { Labels, Node, Taint } from "../api/kubernetes.ts";
import { type KubeObject, timestamp } from "../api/object.ts";
import type { KubeadmConfig, Machine } from "../api/types.ts";
import { isControlPlaneMachine } from "../controllers/cluster/census.ts";

export const hostnameLabel = "kubernetes.io/hostname";
export const zoneLabel = "topology.kubernetes.io/zone";

/** `a=b,c=d`, as kubelet flags and the autoscaler's annotations write labels. */
export const parseLabels = (text: string | undefined): Labels =>
  Object.fromEntries(
    (text?.split(",") ?? [])
      .filter(Boolean)
      .map((pair) => [pair.split("=")[0]?.trim(), pair.split("=")[1]?.trim() ?? ""]),
  );

/** `key=value:Effect,…` */
export const parseTaints = (text: string | undefined): Taint[] =>
  (text?.split(",") ?? []).flatMap((entry) => {
    const [, key, value, effect] = /^\s*([^=:]+)(?:=([^:]*))?:(\w+)\s*$/.exec(entry) ?? [];
    return key && effect ? [{ key, value: value || undefined, effect }] : [];
  });

/** The labels and taints that a kubeadm config makes the kubelet register with. */
export function registrationOf(config: KubeObject | undefined): { labels: Labels; taints: Taint[] } {
  const spec = config?.kind === "KubeadmConfig" ? (config as KubeadmConfig).spec : undefined;
  const registration = (spec?.joinConfiguration ?? spec?.initConfiguration)?.nodeRegistration;
  const flag = (name: string): string | undefined =>
    registration?.kubeletExtraArgs
      ?.filter((argument) => argument.name === name)
      .map(({ value }) => value)
      .join(",");
  return {
    labels: parseLabels(flag("node-labels")),
    taints: [...(registration?.taints ?? []), ...parseTaints(flag("register-with-taints"))],
  };
}

/** The Node that a machine's kubelet registers. */
export function nodeFor(machine: Machine, config: KubeObject | undefined, providerID: string, now: number): Node {
  const { name } = machine.metadata;
  const { version, failureDomain } = machine.spec;
  const registered = registrationOf(config);
  const since = timestamp(now);
  const waitsForSync = isControlPlaneMachine(machine) ? [] : [{ key: taints.uninitialized, effect: "NoSchedule" }];
  return {
    apiVersion: "v1",
    kind: "Node",
    metadata: {
      name,
      labels: {
        [hostnameLabel]: name,
        "kubernetes.io/os": "linux",
        ...(failureDomain && { [zoneLabel]: failureDomain }),
        ...registered.labels,
      },
    },
    spec: { providerID, taints: [...registered.taints, ...waitsForSync] },
    status: {
      conditions: [
        { type: "Ready", status: "True", reason: "KubeletReady", lastHeartbeatTime: since, lastTransitionTime: since },
      ],
      nodeInfo: { kubeletVersion: version ?? "" },
    },
  };
}
