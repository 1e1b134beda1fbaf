import { expect, test } from "vitest";
import { progressLines, progressOf } from "../../src/cli/steering/progress.ts";

const conditions = (states: Record<string, boolean | [boolean, string, string]>) =>
  Object.entries(states).map(([type, state]) => {
    const [holds, reason = type, message = ""] = [state].flat();
    return { type, status: holds ? "True" : "False", reason, message };
  });
const ownedBy = (kind: string, uid: string) => [{ kind, uid, controller: true }];

const pool = (states = {}, spec = {}) => ({
  kind: "MachineDeployment",
  metadata: { namespace: "ns", name: "web", uid: "web", generation: 2 },
  spec: { clusterName: "c", replicas: 2, ...spec },
  status: { observedGeneration: 2, conditions: conditions(states) },
});
const machine = (name: string, states = {}, metadata = {}) => ({
  metadata: { name, ownerReferences: ownedBy("MachineSet", "set"), ...metadata },
  status: { nodeRef: { name }, conditions: conditions({ Available: true, UpToDate: true, ...states }) },
});
const sets = [
  { kind: "MachineSet", metadata: { name: "web-1", uid: "set", ownerReferences: ownedBy("MachineDeployment", "web") } },
];
const progress = (one, machines = [machine("a"), machine("b")], clusters = []) =>
  progressOf({ pools: [one], sets, machines, clusters } as any);
const deleting = { deletionTimestamp: "2026-01-01T00:00:00Z" };

test("a held rollout shows its bar, its hold, and what its machines wait for", () => {
  const held = pool({ RolloutHeld: [true, "AwaitingDeletion", "1 machine is going"], ScalingDown: true });
  const drain = { Deleting: [true, "DrainingNode", "Draining Node b:\n* Pod shop/db-0: budget db\n* Pods to stop: x"] };
  expect(progressLines(progress(held, [machine("a"), machine("b", { UpToDate: false, ...drain }, deleting)]))).toEqual([
    "NAMESPACE  POOL                   PROGRESS                  AVAILABLE  MACHINES  STATE",
    "ns         MachineDeployment/web  ██████████░░░░░░░░░░ 1/2  1          2         RollingOut",
    "  AwaitingDeletion: 1 machine is going",
    "  Machine b: DrainingNode: Draining Node b: Pod shop/db-0: budget db; Pods to stop: x",
  ]);
});

test("under upstream's managers the reason comes from their conditions, and a failed rule from the updater", () => {
  const annotations = {
    "in-place-updates.internal.cluster.x-k8s.io/update-in-progress": "",
    "rollwright.io/update-failure": "Rule kubelet failed",
  };
  const [found] = progress(pool({ ScalingUp: [true, "ScalingUp", "blocked by a preflight check"] }), [
    machine("a", {}, { annotations }),
  ]);
  expect(found).toMatchObject({ state: "Scaling", done: 0 });
  expect(found!.waitingFor.map(({ message }) => message)).toEqual([
    "blocked by a preflight check",
    "Rule kubelet failed",
  ]);
});

test.each([
  ["Settled", progress(pool())],
  ["Paused", progress(pool({}, { paused: true }))],
  ["Paused", progress(pool(), [], [{ metadata: { namespace: "ns", name: "c" }, spec: { paused: true } }] as any)],
  ["Pending", progress({ ...pool(), status: { observedGeneration: 1 } })],
  ["Waiting", progress(pool(), [machine("a"), machine("b", { Available: false })])],
  ["Settled", progress({ ...pool(), status: { replicas: 2, readyReplicas: 2, updatedReplicas: 2 } }, [])],
])("case %# is %s", (state, [found]) => expect(found!.state).toBe(state));

test.each([
  ["MachineDeployment", "rollwright rollout resume MachineDeployment/web -n ns"],
  ["MachinePool", "kubectl annotate MachinePool/web -n ns cluster.x-k8s.io/paused-"],
])("a paused %s names a command that can resume it", (kind, command) => {
  const metadata = { ...pool().metadata, annotations: { "cluster.x-k8s.io/paused": "" } };
  expect(progress({ ...pool(), kind, metadata })[0]!.waitingFor[0]!.message).toBe(`To go on: ${command}`);
});

test("text from a cluster cannot drive the terminal", () => {
  const hostile = "\x1b[2J\r\u202e\x9b";
  const lines = progressLines(
    progress({ ...pool({ RolloutHeld: [true, hostile, hostile] }), kind: hostile }, [machine(hostile, {}, deleting)]),
  );
  expect(lines).toHaveLength(4);
  expect(lines.join("")).not.toMatch(/[\p{Cc}\u202e]/u);
});
