import { expect, test } from "vitest";
import { drainBehavior, nextBatch, rulesForMachine } from "../../src/disruption/drain-order.ts";
import { evictionVerdict } from "../../src/disruption/eviction.ts";
import { trimPod } from "../../src/disruption/pod.ts";
import { budget, pod, selecting, workload } from "../support/workloads.ts";

const rule = (name: string, drain: object, spec = {}): any => ({ metadata: { name }, spec: { drain, ...spec } });
const forApp = (app: string) => ({ pods: [{ selector: selecting(app) }] });
const context = (rules: any[] = [], more = {}) => ({
  rules,
  daemonSetExists: (_namespace: unknown, name: string) => name === "logs",
  namespaceLabels: () => ({ team: "sales" }),
  ...more,
});
const labelled = (value: string) => ({ metadata: { labels: { "cluster.x-k8s.io/drain": value } } });
const etcd = { namespace: "kube-system", labels: { tier: "control-plane", component: "etcd" } };
const names = (pods: any[]) => pods.map(({ metadata }) => metadata.name);

test.each([
  ["a DaemonSet's pod", { owner: workload("DaemonSet", "logs", 0) }, "skip"],
  ["a finished DaemonSet pod", { owner: workload("DaemonSet", "logs", 0), phase: "Failed" }, "evict"],
  ["the pod of a DaemonSet that is gone", { owner: workload("DaemonSet", "old", 0) }, "evict"],
  ["a mirror pod", { metadata: { annotations: { "kubernetes.io/config.mirror": "x" } } }, "skip"],
  ["kubeadm's static pod, with no annotation", { metadata: { ...etcd, name: "etcd-n0" } }, "skip"],
  ["a pod that only has its labels", { metadata: etcd }, "evict"],
  ["a pod labelled skip", labelled("Skip"), "skip"],
  ["a pod labelled wait-completed", labelled("wait-completed"), "waitCompleted"],
  ["an ownerless pod", {}, "evict"],
])("%s, trimmed for the cache or not", (_name, options, action) => {
  const whole = pod("a-0", "n0", options);
  for (const one of [whole, trimPod(whole)]) expect(drainBehavior(one, context()).action).toBe(action);
});

test("the first rule by name decides, among those for the machine, and a label comes before any rule", () => {
  const elsewhere = { machines: [{ selector: selecting("m"), clusterSelector: selecting("other") }] };
  const inSales = { pods: [{ selector: selecting("x") }, { namespaceSelector: { matchLabels: { team: "sales" } } }] };
  const all = [
    rule("c", { behavior: "Skip" }),
    rule("b", { behavior: "Drain", order: 5 }, inSales),
    rule("a", { behavior: "Skip" }, elsewhere),
  ];
  const rules = rulesForMachine(all, { app: "m" }, { app: "prod" });
  expect(names(rules)).toEqual(["b", "c"]);
  expect(drainBehavior(pod("a-0", "n0"), context(rules))).toEqual({ action: "evict", order: 5 });
  expect(drainBehavior(pod("a-0", "n0", labelled("skip")), context(rules)).action).toBe("skip");
});

test("a lower order has to be gone, not just terminating, before a higher one starts", () => {
  const rules = [
    rule("a", { behavior: "Drain", order: 1 }, forApp("storage")),
    rule("b", { behavior: "WaitCompleted" }, forApp("job")),
  ];
  const leaving = pod("web-0", "n0", { metadata: { deletionTimestamp: "2030-01-01T00:00:00Z" } });
  const [storage, job] = [pod("storage-0", "n0"), pod("job-0", "n0", { phase: "Succeeded" })];
  expect(nextBatch([storage, leaving, job], context(rules))).toMatchObject({
    evict: [],
    terminating: [leaving],
    waitCompleted: [job],
    later: [storage],
    done: false,
  });
  expect(nextBatch([storage], context(rules)).evict).toEqual([storage]);
});

test("on an unreachable node a pod stops counting a second after its deletion time", () => {
  const deletionTimestamp = "2030-01-01T00:00:00Z";
  const pods = [pod("web-0", "n0", { metadata: { deletionTimestamp } })];
  const { done, recheckAt } = nextBatch(pods, context([], { unreachableAt: Date.parse(deletionTimestamp) + 1000 }));
  expect(done).toBe(false);
  expect(nextBatch(pods, context([], { unreachableAt: recheckAt })).done).toBe(true);
});

test.each([
  ["a status that is behind", { observedGeneration: 1 }, 429],
  ["a negative allowance", { disruptionsAllowed: -1 }, 403],
  ["too many unconfirmed evictions", { disruptedPods: { ...Array(2001).fill("") } }, 403],
  ["an open budget", {}, 201],
])("an eviction under %s", (_name, status, code) => {
  const guard = {
    ...budget("a", {}),
    metadata: { name: "a", generation: 2 },
    status: { observedGeneration: 2, disruptionsAllowed: 1, ...status },
  };
  expect(evictionVerdict(pod("a-0", "n0"), [guard]).code).toBe(code);
});
