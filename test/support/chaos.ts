// A whole run from one seed: a random fleet, random edits and faults, then healing, and the promises throughout.
import { isDeepStrictEqual } from "node:util";
import { isTrue } from "../../src/api/conditions.ts";
import { kinds } from "../../src/api/kinds.ts";
import { k8s } from "../../src/api/kubernetes.ts";
import { controllerOf, kindNamed, timestamp } from "../../src/api/object.ts";
import { engines } from "../../src/rollout/engine.ts";
import { seededRandom } from "../../src/simulator/random.ts";
import {
  app,
  configRef,
  configTemplate,
  deployment,
  hostedCluster,
  machineSpec,
  machineTemplate,
  rolling,
  templateRef,
  version,
} from "./fleet.ts";
import { minutes, Scenario } from "./scenario.ts";

export function dice(seed) {
  const next = seededRandom(seed);
  const between = (low, high) => low + Math.floor(next() * (high - low + 1));
  return { between, chance: (odds) => next() < odds, pick: (...choices) => choices[between(0, choices.length - 1)] };
}

const rules = [
  { name: "kubelet", paths: [["machine", "version"]], affectsAvailability: true },
  { name: "commands", paths: [["bootstrapConfig", "preKubeadmCommands"]], affectsAvailability: false },
];

function randomBudget({ pick }) {
  const [maxSurge, maxUnavailable] = [pick(0, 1, 1, 2, 5, "25%", "100%"), pick(0, 0, 1, 2, "30%", "100%")];
  return rolling(maxSurge, maxSurge === 0 && maxUnavailable === 0 ? 1 : maxUnavailable);
}

/** Throws if a promise is broken. */
export async function poolChaos(seed) {
  const roll = dice(seed);
  const { between, chance, pick } = roll;
  const rollout = pick({}, {}, { soakSeconds: 60 }, { drain: { timeoutSeconds: 36_000 } }, { inPlace: { spares: 2 } });
  const templates = [1, 2].flatMap((n) => [
    machineTemplate(`size-${n}`, { size: n }),
    configTemplate(`config-${n}`, { preKubeadmCommands: [`step ${n}`] }),
  ]);
  const pool = deployment(
    "web",
    { replicas: between(2, 8), rollout },
    randomBudget(roll),
    machineSpec({ minReadySeconds: pick(0, 0, 30) }),
    pick({}, {}, { deletion: { order: pick("Oldest", "Newest") } }),
  );
  const workloads = [1, 2, 3].flatMap((n) =>
    app(
      `app-${n}`,
      between(2, 6),
      pick({ maxUnavailable: 1 }, { minAvailable: 1 }, { maxUnavailable: "50%" }, undefined),
    ),
  );
  const scenario = await Scenario.settled([...hostedCluster(), ...templates, pool], {
    seed,
    engine: pick(engines.rollwright, engines.rollwright, engines["cluster-api"]),
    rules: pick(undefined, rules, rules),
    durations: {
      provision: between(0, 200),
      delete: between(0, 100),
      inPlace: between(0, 100),
      podStart: between(0, 40),
      podStop: between(0, 30),
    },
    workloads,
  });

  // Pods always have somewhere to go, so no budget shuts for good.
  scenario.shop.api.put({ apiVersion: "v1", kind: "Node", metadata: { name: "elsewhere" } });
  const { faults } = scenario;
  scenario.setLag(pick(0, 0, 500, 35_000));
  const odds = pick(0, 0.01, 0.05);
  faults.fate = () => (chance(odds) ? pick("crash", "crash", "lostReply", "conflict", "throttled") : undefined);
  faults.skips = () => chance(0.5);
  const anyMachine = () => pick(...scenario.machines());
  const edits = [
    () => scenario.edit(version(pick("v1.33.4", "v1.33.5", "v1.33.6"))),
    () => scenario.edit(machineSpec({ infrastructureRef: templateRef(pick("small", "size-1", "size-2")) })),
    () => scenario.edit(machineSpec({ bootstrap: { configRef: configRef(pick("worker", "config-1", "config-2")) } })),
    () => scenario.edit({ replicas: between(2, 9) }),
    () => scenario.edit(randomBudget(roll)),
    () => scenario.edit({ paused: chance(0.5) }),
    () => scenario.edit({ rollout: { after: timestamp(scenario.world.clock.now()) } }),
    () => scenario.edit({ template: { metadata: { labels: { team: pick("a", "b", null) } } } }),
    () => anyMachine() && scenario.delete(anyMachine()),
    () =>
      anyMachine() &&
      scenario.patch(anyMachine(), { metadata: { annotations: { "cluster.x-k8s.io/delete-machine": "" } } }),
  ];
  await pick(...edits.slice(0, 3))();
  for (let left = between(0, 5); left > 0; left--) {
    await scenario.advance(between(0, 400_000));
    await pick(...edits)();
  }
  await scenario.advance(minutes(between(0, 20)));

  faults.fate = () => undefined;
  await scenario.edit({ paused: false });
  await scenario.advance(minutes(3));
  await scenario.settle();
  await checkConverged(scenario);
}

function demand(what, actual, expected) {
  if (!isDeepStrictEqual(actual, expected))
    throw new Error(`${what}: ${JSON.stringify(actual)}, not ${JSON.stringify(expected)}`);
}

async function checkConverged(scenario) {
  const { api, world } = scenario;
  const { spec } = scenario.pool();
  const names = (objects) => objects.map(({ metadata }) => metadata.name).sort();
  const machines = scenario.machines();
  demand("the hold", scenario.hold(), undefined);
  demand("failing controllers", scenario.failures(), []);
  demand(
    "up-to-date, available machines",
    machines.map((one) => isTrue(one, "UpToDate") && isTrue(one, "Available")),
    Array(spec.replicas).fill(true),
  );
  demand("sets", api.all(kinds.MachineSet).length, 1);

  const clones = [api.all(kindNamed("infrastructure.cluster.x-k8s.io", "TestMachine")), api.all(kinds.KubeadmConfig)];
  const refs = [spec.template.spec.infrastructureRef, spec.template.spec.bootstrap.configRef];
  for (const [at, objects] of clones.entries()) {
    demand("providers' objects", names(objects), names(machines));
    demand("their owners", objects.map((one) => controllerOf(one)?.name).sort(), names(machines));
    const template = api.peek(kindNamed(refs[at].apiGroup, refs[at].kind), "default", refs[at].name);
    for (const {
      spec: { providerID: _id, ...made },
    } of objects)
      demand("what they were made from", made, template.spec.template.spec);
  }
  const nodes = scenario.shop.api.all(k8s.Node).filter(({ metadata }) => metadata.name !== "elsewhere");
  demand("nodes", names(nodes), names(machines));
  demand("cordoned or tainted nodes", names(nodes.filter((node) => node.spec.unschedulable || node.spec.taints)), []);
  demand(
    "kubelets",
    nodes.filter(({ status }) => status.nodeInfo.kubeletVersion !== spec.template.spec.version),
    [],
  );
  demand(
    "events without a cause",
    world.events.filter(({ reason, message }) => reason.startsWith("Deleting") && !/: \S/.test(message)),
    [],
  );
  demand("writes to a converged fleet", await scenario.writesAfterRestart(), []);
}
