// What a fleet's owner wants, drawn at random, and the manifests that say it: plain ones, or a class and a topology.
import { mergePatch } from "../../src/api/json.ts";
import { kinds } from "../../src/api/kinds.ts";
import { engines } from "../../src/rollout/engine.ts";
import { seededRandom } from "../../src/simulator/random.ts";
import {
  app,
  configRef,
  configTemplate,
  deployment,
  healthCheck,
  hostedCluster,
  kubeadmCluster,
  machineSpec,
  machineTemplate,
  rolling,
  templateRef,
} from "../support/fleet.ts";

export function dice(seed) {
  const next = seededRandom(seed);
  const between = (low, high) => low + Math.floor(next() * (high - low + 1));
  return { between, chance: (odds) => next() < odds, pick: (...choices) => choices[between(0, choices.length - 1)] };
}

export const versions = ["v1.33.4", "v1.33.5", "v1.33.6"];
export const variants = [0, 1, 2];

/** Open for the first ten minutes of each half hour. */
const windows = [{ start: "0,30 * * * *", durationSeconds: 600 }];
export const windowIsOpen = (time) => time % 1_800_000 < 600_000;

const kubelet = { name: "kubelet", paths: [["machine", "version"]], affectsAvailability: true };
const commands = { name: "commands", paths: [["bootstrapConfig", "preKubeadmCommands"]], affectsAvailability: false };
const reimage = { name: "reimage", paths: [["infrastructureMachine", "size"]], affectsAvailability: true };

export function randomStrategy({ pick }) {
  const [maxSurge, maxUnavailable] = [pick(0, 1, 1, 2, 5, "25%", "100%"), pick(0, 0, 0, 1, 2, "30%", "100%")];
  return rolling(maxSurge, maxSurge === 0 && maxUnavailable === 0 ? 1 : maxUnavailable).rollout.strategy;
}

/** The fields of `rollout` that only we read. */
function randomOptions({ pick, chance }) {
  const drain = (onTimeout) => ({ timeoutSeconds: pick(120, 900), onTimeout, maxQuarantined: pick(1, 2) });
  return {
    drain: pick(undefined, undefined, drain("Stop"), drain("Quarantine")),
    soakSeconds: pick(undefined, undefined, undefined, 90),
    inPlace: pick(undefined, undefined, undefined, { spares: 2 }, { policy: "Require" }, { policy: "Never" }),
    windows: chance(0.15) ? windows : undefined,
  };
}

/** `members` holds the pools by name, and under "plane" a KubeadmControlPlane if there is one. */
export function randomIntent(roll, { defaults = false } = {}) {
  const { between, chance, pick } = roll;
  const engine = pick(...Array(defaults ? 0 : 1).fill("aks"), "cluster-api", ...Array(4).fill("rollwright"));
  const ours = engine !== "cluster-api" && !defaults;
  const content = { version: versions[0], size: 0, step: 0 };
  const pool = (most) => ({
    ...content,
    replicas: between(1, most),
    rollout: { strategy: randomStrategy(roll), ...(ours && randomOptions(roll)) },
    minReadySeconds: pick(0, 0, 30),
    deletion: pick(undefined, undefined, { order: pick("Oldest", "Newest") }),
  });
  const members: any = { web: pool(5), ...(chance(0.25) && { batch: pool(2) }) };
  if (engine !== "aks" && chance(0.4)) {
    const rollout = { strategy: { type: "RollingUpdate", rollingUpdate: { maxSurge: pick(0, 1, 1) } } };
    members.plane = { ...content, replicas: pick(1, 3, 3, 3, 5), rollout };
    if (members.plane.replicas === 1) rollout.strategy.rollingUpdate.maxSurge = 1;
    if (ours && chance(0.1)) members.plane.rollout.windows = windows;
  }
  const rules =
    engine === "aks" ? [kubelet, reimage] : pick(undefined, [kubelet, commands], [kubelet, commands, reimage]);
  return { engine, rules, hasClass: engine !== "aks" && chance(0.3), hasHealthCheck: chance(0.6), members };
}

/** The World's options, with workloads. */
export function randomSurroundings({ between, pick }, { engine, rules }) {
  const budget = () => pick({ maxUnavailable: 1 }, { minAvailable: 1 }, { maxUnavailable: "50%" }, undefined);
  return {
    engine: engines[engine],
    rules,
    durations: {
      provision: between(0, 200),
      delete: between(0, 100),
      inPlace: between(0, 100),
      podStart: between(0, 40),
      podStop: between(0, 30),
    },
    workloads: [...app("db", between(2, 3), { maxUnavailable: 1 }), ...app("api", between(2, 5), budget())],
  };
}

export const commandsOf = ({ step }) => [`step ${step}`];
export const poolNames = ({ members }) => Object.keys(members).filter((name) => name !== "plane");

/** Through JSON, as a manifest would be: nothing is shared, and nothing is undefined. */
export const manifestsOf = (intent) =>
  JSON.parse(
    JSON.stringify([
      ...(intent.hasClass ? withClass : plain)(intent),
      ...(intent.hasHealthCheck ? [healthCheck()] : []),
    ]),
  );

function plain(intent) {
  const { plane } = intent.members;
  const cluster = plane
    ? kubeadmCluster({
        replicas: plane.replicas,
        version: plane.version,
        rollout: plane.rollout,
        machineTemplate: { spec: { infrastructureRef: templateRef(`size-${plane.size}`) } },
        kubeadmConfigSpec: { preKubeadmCommands: commandsOf(plane) },
      })
    : hostedCluster();
  const pools = poolNames(intent).map((name) => {
    const { replicas, rollout, deletion, version, size, step, minReadySeconds, labels } = intent.members[name];
    const refs = {
      infrastructureRef: templateRef(`size-${size}`),
      bootstrap: { configRef: configRef(`step-${step}`) },
    };
    const template = { metadata: { labels } };
    return deployment(
      name,
      { replicas, rollout, deletion, template },
      machineSpec({ version, minReadySeconds, ...refs }),
    );
  });
  const templates = variants.flatMap((n) => [
    machineTemplate(`size-${n}`, { size: n }),
    configTemplate(`step-${n}`, { preKubeadmCommands: commandsOf({ step: n }) }),
  ]);
  return [...cluster, ...templates, ...pools];
}

function withClass(intent) {
  const { plane, web } = intent.members;
  const metadata = { name: "shop", namespace: "default" };
  const template = (apiVersion, kind, spec) => ({ apiVersion, kind, metadata, spec: { template: { spec } } });
  const [machines, configs] = [machineTemplate("shop"), configTemplate("shop")];
  const infrastructure = template(machines.apiVersion, "TestClusterTemplate", {});
  const controlPlane = template(
    kinds.KubeadmControlPlane.apiVersion,
    `${plane ? "Kubeadm" : "Hosted"}ControlPlaneTemplate`,
    plane ? { rollout: plane.rollout, kubeadmConfigSpec: { ntp: { enabled: true } } } : {},
  );
  const from = ({ apiVersion, kind }) => ({ templateRef: { apiVersion, kind, name: "shop" } });
  const patch = ({ apiVersion, kind }, field, valueFrom) => ({
    selector: {
      apiVersion,
      kind,
      matchResources: { controlPlane: true, machineDeploymentClass: { names: ["worker"] } },
    },
    jsonPatches: [{ op: "add", path: `/spec/template/spec/${field}`, valueFrom }],
  });
  const steps = { template: '["step {{ .step }}"]' };
  const definitions = [
    patch(machines, "size", { variable: "size" }),
    patch(configs, "preKubeadmCommands", steps),
    ...(plane ? [patch(controlPlane, "kubeadmConfigSpec/preKubeadmCommands", steps)] : []),
  ];
  const names = ["size", "step"];
  const spec = {
    infrastructure: from(infrastructure),
    controlPlane: { ...from(controlPlane), machineInfrastructure: plane && from(machines) },
    workers: { machineDeployments: [{ class: "worker", bootstrap: from(configs), infrastructure: from(machines) }] },
    variables: names.map((name) => ({ name, required: true, schema: { openAPIV3Schema: { type: "integer" } } })),
    patches: [{ name: "variables", definitions }],
  };
  const variablesOf = (member) => names.map((name) => ({ name, value: member[name] }));
  const machineDeployments = poolNames(intent).map((name) => {
    const member = intent.members[name];
    const { replicas, rollout, deletion, minReadySeconds, labels } = member;
    const variables = { overrides: variablesOf(member) };
    return { name, class: "worker", replicas, rollout, deletion, minReadySeconds, metadata: { labels }, variables };
  });
  const topology = {
    classRef: { name: "shop" },
    version: web.version,
    controlPlane: plane && { replicas: plane.replicas },
    workers: { machineDeployments },
    variables: variablesOf(plane ?? { size: 0, step: 0 }),
  };
  const [cluster] = hostedCluster();
  return [
    ...[machines, configs, infrastructure, controlPlane],
    { apiVersion: cluster.apiVersion, kind: "ClusterClass", metadata, spec },
    mergePatch(cluster, { spec: { infrastructureRef: null, controlPlaneRef: null, topology } }),
  ];
}
