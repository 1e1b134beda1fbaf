import { conditionOf, isTrue, type Verdict, verdict } from "../../api/conditions.ts";
import { k8s, type Node, type Pod } from "../../api/kubernetes.ts";
import type { KubeadmConfigSpec, MachineSpec } from "../../api/types.ts";
import type { Kube } from "../../kube/client.ts";
import type { MachineParts } from "../../rollout/control-plane/change.ts";
import { roleOf } from "../../rollout/control-plane/config.ts";
import { type Component, nodeCondition, nodeRole, podConditions, systemNamespace } from "./keys.ts";

export const isRoleTaint = ({ key, effect }: { key: string; effect: string }): boolean =>
  key === nodeRole && effect === "NoSchedule";

const nodeFacts = (node: Node | undefined) =>
  node && {
    // The pods of a Node whose kubelet has gone silent keep their last status.
    silent: conditionOf(node, "Ready")?.status === "Unknown",
    labelled: node.metadata.labels?.[nodeRole] !== undefined,
    tainted: node.spec?.taints?.some(isRoleTaint) === true,
  };

function podState(pod: Pod | undefined): { reason: string; problem?: string } {
  if (!pod) return { reason: "DoesNotExist", problem: "does not exist" };
  if (pod.status?.phase === "Running" && isTrue(pod, "Ready")) return { reason: "Running" };
  const waiting = pod.status?.containerStatuses?.map(({ state }) => state?.waiting?.reason).find(Boolean);
  const failed = /BackOff|Err/.test(waiting ?? "") || pod.status?.phase === "Failed";
  return { reason: failed ? "Failed" : "Provisioning", problem: `is not ready${waiting ? ` (${waiting})` : ""}` };
}

/** kubeadm taints a control-plane Node unless it is given a list of taints of its own. */
export function expectsTaint({ taints }: MachineSpec, config: KubeadmConfigSpec | undefined): boolean {
  if (taints?.some(isRoleTaint)) return true;
  if (!config) return false;
  const section = roleOf(config) === "join" ? config.joinConfiguration : config.initConfiguration;
  return section?.nodeRegistration?.taints?.some(isRoleTaint) ?? true;
}

export interface ComponentHealth {
  verdicts: Verdict[];
  /** Whether its pods can be dialled. */
  reachable: boolean;
  /** What keeps it from serving. A lost label or taint makes a machine unready, and no more. */
  trouble: string | undefined;
}

export function inspectComponents(
  workload: Kube | undefined,
  { machine, config }: MachineParts,
  components: Component[],
): ComponentHealth {
  const unknown = (reason: string, trouble: string): ComponentHealth => {
    const types = [nodeCondition, ...components.map((component) => podConditions[component])];
    return { verdicts: types.map((type) => verdict(type, undefined, reason, trouble)), reachable: false, trouble };
  };
  const name = machine.status?.nodeRef?.name;
  if (!name) return unknown("InspectionFailed", "it has no Node yet");
  if (!workload) return unknown("ConnectionDown", "the cluster cannot be reached");
  const node = workload.select(k8s.Node, undefined, name, nodeFacts);
  if (!node) return unknown("InspectionFailed", `Node ${name} does not exist`);
  if (node.silent) return unknown("InspectionFailed", `Node ${name} is unreachable`);

  const pods = components.map((component) => {
    const pod = `${component}-${name}`;
    const { reason, problem } = workload.select(k8s.Pod, systemNamespace, pod, podState);
    return verdict(podConditions[component], !problem, reason, problem && `Pod ${pod} ${problem}`);
  });
  const lacking = !node.labelled ? "label" : !node.tainted && expectsTaint(machine.spec, config?.spec) && "taint";
  const marks = lacking
    ? verdict(nodeCondition, false, "NotSet", `Node ${name} lacks the ${lacking} ${nodeRole}`)
    : verdict(nodeCondition, true, "Set");
  return {
    verdicts: [marks, ...pods],
    reachable: true,
    trouble: pods.find(({ status }) => status !== "True")?.message,
  };
}
