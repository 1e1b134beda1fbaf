import { expect, test, vi } from "vitest";
import { kinds } from "../../src/api/kinds.ts";
import { k8s } from "../../src/api/kubernetes.ts";
import { Cache } from "../../src/kube/cache.ts";
import { Manager } from "../../src/kube/manager.ts";
import { simulatedPki } from "../../src/simulator/pki.ts";
import { providerControllers } from "../../src/simulator/provider.ts";
import { deployment, hostedCluster } from "../support/fleet.ts";
import { Scenario } from "../support/scenario.ts";

test("a Node gets its config's labels though the provider's watch has yet to show that config", async () => {
  const scenario = await Scenario.settled([...hostedCluster(), deployment("web", { replicas: 0 })]);
  const { api, world, shop } = scenario;
  await world.surroundings.stop();
  const [management, workload] = [new Cache(api), new Cache(shop.api)];
  vi.spyOn(management.store(kinds.KubeadmConfig), "put").mockReturnValue();
  const provider = new Manager({ cache: management, clock: world.clock });
  const options = { durations: { provision: 0, delete: 0 }, pki: simulatedPki, workload: (pass) => pass.on(workload) };
  for (const controller of providerControllers(options)) provider.add(controller);

  const nodeRegistration = { kubeletExtraArgs: [{ name: "node-labels", value: "pool=web" }] };
  const spec = { template: { spec: { joinConfiguration: { nodeRegistration } } } };
  for (const template of api.all(kinds.KubeadmConfigTemplate)) await api.patch(template, { spec });
  await scenario.edit({ replicas: 1 });
  await scenario.settle();
  expect(shop.api.all(k8s.Node).map(({ metadata }) => metadata.labels?.pool)).toEqual(["web"]);
});
