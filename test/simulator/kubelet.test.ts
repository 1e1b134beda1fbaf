import { expect, test } from "vitest";
import { k8s } from "../../src/api/kubernetes.ts";
import { isPodReady } from "../../src/disruption/pod.ts";
import { Cache } from "../../src/kube/cache.ts";
import { Manager } from "../../src/kube/manager.ts";
import { MemoryApi } from "../../src/kube/memory.ts";
import { VirtualClock } from "../../src/simulator/clock.ts";
import { kubeletController } from "../../src/simulator/workloads/kubelet.ts";
import { node, pod } from "../support/workloads.ts";

test("the sandbox's kubelet starts and stops pods on time, and only on working simulated nodes", async () => {
  const clock = new VirtualClock(Date.UTC(2030, 0));
  const api = new MemoryApi(clock);
  const isSimulated = ({ metadata }: any) => metadata.name !== "real";
  new Manager({ cache: new Cache(api), clock }).add(kubeletController({ podStart: 20, podStop: 10, isSimulated }));
  for (const one of [node("up"), node("down", { ready: "Unknown" }), node("real")]) {
    api.put(one);
    api.put(pod(one.metadata.name, one.metadata.name, { phase: "Pending" }));
  }
  const after = async (seconds: number) => {
    await clock.advance(seconds * 1000);
    return api.all(k8s.Pod).map((one) => `${one.metadata.name} ${isPodReady(one)}`);
  };
  expect(await after(19)).toEqual(["up false", "down false", "real false"]);
  expect(await after(1)).toEqual(["up true", "down false", "real false"]);
  for (const one of api.all(k8s.Pod)) await api.evict(one);
  expect(await after(9)).toHaveLength(3);
  expect(await after(1)).toEqual(["down false", "real false"]);

  const halfRemoved = pod("half-removed", "up");
  const deletion = { deletionTimestamp: new Date(clock.now()).toISOString(), deletionGracePeriodSeconds: 0 };
  api.put({ ...halfRemoved, metadata: { ...halfRemoved.metadata, ...deletion } });
  expect(await after(1)).toEqual(["down false", "real false"]);
});
