// The simulated provider, its kubelets and the real updater, in a process of their own. `startStage` runs it.
import { readFileSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { messageOf } from "../../src/api/errors.ts";
import { serveHooks } from "../../src/hooks/server.ts";
import { Cache } from "../../src/kube/cache.ts";
import { systemClock } from "../../src/kube/clock.ts";
import { LiveApi } from "../../src/kube/live/api.ts";
import { loadEndpoint } from "../../src/kube/live/kubeconfig.ts";
import { createLogger } from "../../src/kube/live/log.ts";
import { Manager } from "../../src/kube/manager.ts";
import { sameCluster, sandboxControllers } from "../../src/sandbox/provider.ts";
import { startUpdater } from "../../src/updater/updater.ts";

const { kubeconfig, workloadKubeconfig, simulation, extension } = JSON.parse(readFileSync(process.argv[2], "utf8"));
const log = createLogger("info");
const cache = new Cache(new LiveApi(await loadEndpoint({ kubeconfig })));
const manager = new Manager({
  cache,
  clock: systemClock,
  onPass: ({ name }, _, error) => error && log.error({ name, error: messageOf(error) }, "will try again"),
});
for (const controller of sandboxControllers(simulation, readFileSync(workloadKubeconfig, "utf8"))) {
  manager.add(controller);
}
if (extension) {
  const { rules, ...listener } = extension;
  const run = () => delay(simulation.inPlace * 1000);
  await serveHooks({ ...listener, handlers: startUpdater({ rules, cache, workload: sameCluster, run }, log).handlers });
}
