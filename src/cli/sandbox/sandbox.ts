import { createWriteStream } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { messageOf } from "../../api/errors.ts";
import { defineKind, idOf } from "../../api/object.ts";
import { Cache } from "../../kube/cache.ts";
import { systemClock } from "../../kube/clock.ts";
import { LiveApi } from "../../kube/live/api.ts";
import { installDefinitions } from "../../kube/live/definitions.ts";
import { untrustedEndpoint } from "../../kube/live/kubeconfig.ts";
import { createLogger, type Log } from "../../kube/live/log.ts";
import { aborted } from "../../kube/live/waiting.ts";
import { type Controller, Manager } from "../../kube/manager.ts";
import { kubeconfigFor } from "../../sandbox/components.ts";
import { ControlPlane, type ControlPlaneOptions } from "../../sandbox/control-plane.ts";
import { providerDefinitions } from "../../sandbox/definitions.ts";
import { claimFolder, kubeconfigIn, publishKubeconfig } from "../../sandbox/folder.ts";
import { freePort } from "../../sandbox/programs.ts";
import { type Simulation, sandboxControllers } from "../../sandbox/provider.ts";
import { SimulatedControlPlanes } from "../../simulator/control-plane.ts";
import type { Rule } from "../../updater/rules.ts";
import { installWithWebhook } from "../run/install.ts";
import { runManager } from "../run/manager.ts";
import { serveWebhook } from "../run/webhook.ts";
import { serveRules } from "./extension.ts";

export interface SandboxOptions extends Omit<ControlPlaneOptions, "components" | "onCrash"> {
  simulation: Simulation;
  /** Whether to run a manager. The webhook is served either way, so that it outlives any manager. */
  manager: boolean;
  rules?: Rule[];
  onReady(controlPlane: ControlPlane, simulated: SimulatedControlPlanes): void;
}

const systemNamespace = "kube-system";

/** Runs a sandbox until the signal aborts, or fails when one of its programs does. */
export async function runSandbox(options: SandboxOptions, stop: AbortSignal): Promise<void> {
  const { dir } = options;
  await claimFolder(dir);
  const ended = new AbortController();
  let failure: unknown;
  const fail = (error: unknown): void => {
    if (!ended.signal.aborted) failure = error;
    ended.abort();
  };
  const controlPlane = await ControlPlane.create({ ...options, onCrash: fail });
  const log = createLogger("info", createWriteStream(join(dir, "logs", "rollwright.log"), { mode: 0o600 }));
  const tasks: Promise<void>[] = [];
  const background = (task: Promise<void>): void => void tasks.push(task.catch(fail));
  const starting = start({ controlPlane, options, log, signal: ended.signal, background }).catch(fail);
  await Promise.race([aborted(stop), aborted(ended.signal)]);
  ended.abort();
  await Promise.all(tasks);
  await controlPlane.close();
  await starting;
  await rm(kubeconfigIn(dir), { force: true });
  if (failure) throw failure;
}

interface Startup {
  controlPlane: ControlPlane;
  options: SandboxOptions;
  log: Log;
  signal: AbortSignal;
  /** Takes a task that ends when the signal aborts. */
  background(task: Promise<void>): void;
}

async function start({ controlPlane, options, log, signal, background }: Startup): Promise<void> {
  const { api } = controlPlane;
  // Each part is a user of its own, so that an audit log tells them apart.
  const kubeconfigOf = (user: string) => kubeconfigFor(controlPlane.setup, user, ["system:masters"]);
  const endpointOf = async (user: string) => untrustedEndpoint(await kubeconfigOf(user), user);

  await controlPlane.start("etcd", "kube-apiserver");
  const address = { host: "127.0.0.1", port: await freePort() };
  const via = { url: `https://${address.host}:${address.port}` };
  const webhook = await serveWebhook(api, { address, via, namespace: systemNamespace }, log, signal);
  await Promise.all([installWithWebhook(api, webhook), installDefinitions(api, providerDefinitions(), "rollwright")]);
  // Only now, since the garbage collector takes up to half a minute to notice a new kind.
  await controlPlane.start("kube-controller-manager", "kube-scheduler");

  const providerApi = new LiveApi(await endpointOf("provider"));
  const cache = new Cache(providerApi);
  const controlPlanes = new SimulatedControlPlanes((pass) => pass.on(cache));
  const controllers = [
    ...sandboxControllers(options.simulation, await kubeconfigOf("workload")),
    controlPlanes.controller,
  ];
  background(simulate(cache, controllers, log, signal).finally(() => providerApi.close()));
  if (options.rules) {
    const { stopped } = await serveRules(options.rules, { cache, seconds: options.simulation.inPlace, log, signal });
    background(stopped);
  }
  if (options.manager) {
    background(runManager({ endpoint: await endpointOf("rollwright"), systemNamespace, controlPlanes, log }, signal));
  }

  // The first sign that the controller manager is at work.
  while (!(await api.get(defineKind("v1", "ServiceAccount"), "default", "default"))) await delay(100);
  signal.throwIfAborted();
  await publishKubeconfig(options.dir, controlPlane.kubeconfig);
  options.onReady(controlPlane, controlPlanes);
}

async function simulate(cache: Cache, controllers: Controller[], log: Log, signal: AbortSignal): Promise<void> {
  const manager = new Manager({
    cache,
    clock: systemClock,
    onPass({ name: controller }, object, error) {
      if (error && !signal.aborted)
        log.error({ controller, object: idOf(object), error: messageOf(error) }, "will try again");
    },
  });
  for (const controller of controllers) manager.add(controller);
  await aborted(signal);
  void manager.stop();
  cache.stop();
}
