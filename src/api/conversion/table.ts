/**
 * Every difference between v1beta1 and v1beta2. The moves run in order to go up, and backwards to go
 * down; the same table rearranges YAML documents and derives v1beta1's CRD schemas.
 */
import { type JsonObject, valueAt } from "../json.ts";
import type { KindName } from "../types.ts";
import {
  added,
  asGroup,
  asNamedList,
  asSeconds,
  type Codec,
  implied,
  type Move,
  move,
  removed,
  within,
} from "./move.ts";

const text = { type: "string" };
const flag = { type: "boolean" };
const integer = { type: "integer", format: "int32" };

const renamed = (prefix: string, ...names: string[]): Move[] => names.map((name) => move(name, `${prefix}.${name}`));
const removedTexts = (...names: string[]): Move[] => names.map((name) => removed(name, text));

const objectDetails = removedTexts("uid", "resourceVersion", "fieldPath");
const localReference = [removed("namespace", text, (_, { namespace }) => namespace), ...objectDetails];
const contractReference = [move("apiVersion", "apiGroup", asGroup), ...localReference];

const timeouts = ["nodeDrainTimeout", "nodeVolumeDetachTimeout", "nodeDeletionTimeout"].map((name) =>
  move(name, `deletion.${name}Seconds`, asSeconds),
);

const machineSpec = [
  ...within("bootstrap.configRef", contractReference),
  ...within("infrastructureRef", contractReference),
  ...timeouts,
];
const machineTemplate = [
  ...within("template.spec", machineSpec),
  move("minReadySeconds", "template.spec.minReadySeconds"),
];
const replicatedMachines = [
  ...machineTemplate,
  move("machineNamingStrategy", "machineNaming"),
  implied("selector", () => ({})),
];

const ownControlPlaneRollout = ["inPlace", "windows", "maxAgeSeconds"].map((name) => added(`rollout.${name}`));
const ownPoolRollout = [...ownControlPlaneRollout, added("rollout.soakSeconds"), added("rollout.drain")];
const rollingByDefault = implied("rollout.strategy.type", (holder) =>
  valueAt(holder, "rollout", "strategy", "rollingUpdate") ? "RollingUpdate" : undefined,
);

const poolStrategy = (remediation: string): Move[] => [
  move("strategy.remediation.maxInFlight", `${remediation}.maxInFlight`),
  move("strategy.rollingUpdate.deletePolicy", "deletion.order"),
  move("strategy", "rollout.strategy"),
  rollingByDefault,
  ...ownPoolRollout,
];

const checkTimeout = move("timeout", "timeoutSeconds", asSeconds);
const healthCheck = [
  ...within("unhealthyConditions.*", checkTimeout),
  ...within("unhealthyMachineConditions.*", checkTimeout),
  ...within("remediationTemplate", localReference),
  move("nodeStartupTimeout", "checks.nodeStartupTimeoutSeconds", asSeconds),
  move("unhealthyConditions", "checks.unhealthyNodeConditions"),
  move("unhealthyMachineConditions", "checks.unhealthyMachineConditions"),
  move("maxUnhealthy", "remediation.triggerIf.unhealthyLessThanOrEqualTo"),
  move("unhealthyRange", "remediation.triggerIf.unhealthyInRange"),
  move("remediationTemplate", "remediation.templateRef"),
];
const embeddedHealthCheck = (...more: Move[]): Move[] => [
  ...within("machineHealthCheck", more, healthCheck),
  move("machineHealthCheck", "healthCheck"),
];

const variableSource = removed("definitionFrom", text);
const topologyMember = [...timeouts, ...within("variables.overrides.*", variableSource)];
const topologyHealthCheck = embeddedHealthCheck(move("enable", "enabled"));

const classTemplate = [...within("ref", localReference), move("ref", "templateRef")];
const classMember = [...timeouts, move("namingStrategy", "naming")];
const classWorker = [
  ...within("template.bootstrap", classTemplate),
  ...within("template.infrastructure", classTemplate),
  ...["metadata", "bootstrap", "infrastructure"].map((name) => move(`template.${name}`, name)),
  ...classMember,
];
const variableMetadata = move("metadata", "deprecatedV1Beta1Metadata");

/** v1beta1 required `layout`, so it is false beside a `diskLayout`. */
const asLayout: Codec = {
  up: (layout, { diskLayout }) =>
    layout === false && Array.isArray(diskLayout) && diskLayout.length > 0 ? null : layout,
  down: (layout) => layout,
  expected: "true or false",
  oldSchema: () => flag,
};

const asArguments = asNamedList("value");
const kubeadmHeader = removedTexts("apiVersion", "kind");
const kubeadmNode = [
  ...kubeadmHeader,
  move("nodeRegistration.kubeletExtraArgs", "nodeRegistration.kubeletExtraArgs", asArguments),
  added("timeouts"),
];
const healthTimeout = "timeouts.controlPlaneComponentHealthCheckSeconds";
const kubeadmConfig = [
  removed("useExperimentalRetryJoin", flag),
  ...within("diskSetup.partitions.*", move("layout", "layout", asLayout)),
  ...within(
    "clusterConfiguration",
    kubeadmHeader,
    removedTexts("kubernetesVersion", "clusterName"),
    removed("networking", { type: "object", properties: { dnsDomain: text, podSubnet: text, serviceSubnet: text } }),
    ["apiServer", "controllerManager", "scheduler", "etcd.local"].map((name) =>
      move(`${name}.extraArgs`, `${name}.extraArgs`, asArguments),
    ),
  ),
  ...within("initConfiguration", kubeadmNode, within("bootstrapTokens.*", move("ttl", "ttlSeconds", asSeconds))),
  ...within("joinConfiguration", kubeadmNode, move("discovery.timeout", "timeouts.tlsBootstrapSeconds", asSeconds)),
  move("clusterConfiguration.apiServer.timeoutForControlPlane", `initConfiguration.${healthTimeout}`, asSeconds),
  added(`joinConfiguration.${healthTimeout}`, (spec) =>
    valueAt(spec, "initConfiguration", ...healthTimeout.split(".")),
  ),
];

const controlPlaneMachines = [...timeouts, move("taints", "taints")].map(({ from = [], to = [], codec }) =>
  move(`machineTemplate.${from.join(".")}`, `machineTemplate.spec.${to.join(".")}`, codec),
);
const controlPlane = [
  ...within("kubeadmConfigSpec", kubeadmConfig),
  ...controlPlaneMachines,
  move("machineNamingStrategy", "machineNaming"),
  move("rolloutAfter", "rollout.after"),
  move("rolloutBefore", "rollout.before"),
  move("rolloutStrategy", "rollout.strategy"),
  rollingByDefault,
  ...ownControlPlaneRollout,
  ...within(
    "remediationStrategy",
    ["retryPeriod", "minHealthyPeriod"].map((name) => move(name, `${name}Seconds`, asSeconds)),
  ),
  move("remediationStrategy", "remediation"),
];

/** v1beta1's own fields go under `deprecated`, and then those that it previewed under `v1beta2` take their places. */
const status = (legacy: string[] = [], promoted: string[] = [], ...more: (Move | Move[])[]): Move[] =>
  within(
    "status",
    ...more,
    renamed("deprecated.v1beta1", "conditions", ...legacy),
    ["conditions", ...promoted].map((name) => move(`v1beta2.${name}`, name)),
  );

const failure = ["failureReason", "failureMessage"];
const counts = ["readyReplicas", "availableReplicas", "upToDateReplicas"];
const legacyCounts = ["readyReplicas", "availableReplicas"];
const provisioned = move("infrastructureReady", "initialization.infrastructureProvisioned");
const bootstrapped = move("bootstrapReady", "initialization.bootstrapDataSecretCreated");

const asPhase: Codec = {
  up: (phase) => phase,
  down: (phase) => (phase === "Updating" ? "Running" : phase),
  expected: "a phase",
  oldSchema: () => text,
};

const hasReadyMachines = (status: JsonObject): boolean =>
  Number(status.readyReplicas ?? valueAt(status, "v1beta2", "readyReplicas")) > 0;

export const moves: Record<KindName, Move[]> = {
  Cluster: [
    ...within("spec.controlPlaneRef", contractReference),
    ...within("spec.infrastructureRef", contractReference),
    ...within(
      "spec.topology",
      move("class", "classRef.name"),
      move("classNamespace", "classRef.namespace"),
      removed("rolloutAfter", { type: "string", format: "date-time" }),
      within("variables.*", variableSource),
      within("controlPlane", topologyMember, topologyHealthCheck, ownControlPlaneRollout),
      within(
        "workers.machineDeployments.*",
        topologyMember,
        topologyHealthCheck,
        poolStrategy("healthCheck.remediation"),
      ),
      within("workers.machinePools.*", topologyMember),
    ),
    ...status(
      failure,
      ["controlPlane", "workers"],
      provisioned,
      move("controlPlaneReady", "initialization.controlPlaneInitialized"),
      move("failureDomains", "failureDomains", asNamedList()),
    ),
  ],
  ClusterClass: [
    ...within(
      "spec",
      within("infrastructure", classTemplate),
      move("infrastructureNamingStrategy", "infrastructure.naming"),
      within(
        "controlPlane",
        classTemplate,
        classMember,
        within("machineInfrastructure", classTemplate),
        embeddedHealthCheck(),
        ownControlPlaneRollout,
      ),
      within(
        "workers.machineDeployments.*",
        classWorker,
        embeddedHealthCheck(),
        poolStrategy("healthCheck.remediation"),
      ),
      within("workers.machinePools.*", classWorker),
      within("variables.*", variableMetadata),
      within(
        "patches.*.external",
        move("generateExtension", "generatePatchesExtension"),
        move("validateExtension", "validateTopologyExtension"),
      ),
    ),
    ...status([], [], within("variables.*.definitions.*", variableMetadata)),
  ],
  Machine: [
    ...within("spec", machineSpec, added("minReadySeconds")),
    ...status(
      failure,
      [],
      provisioned,
      bootstrapped,
      added("failureDomain"),
      move("phase", "phase", asPhase),
      within(
        "nodeRef",
        removed("apiVersion", text, () => "v1"),
        removed("kind", text, () => "Node"),
        removed("namespace", text),
        objectDetails,
      ),
    ),
  ],
  MachineSet: [
    ...within("spec", replicatedMachines, move("deletePolicy", "deletion.order")),
    ...status([...failure, ...legacyCounts, "fullyLabeledReplicas"], counts),
  ],
  MachineDeployment: [
    ...within(
      "spec",
      replicatedMachines,
      move("rolloutAfter", "rollout.after"),
      poolStrategy("remediation"),
      removed("revisionHistoryLimit", integer),
      removed("progressDeadlineSeconds", integer),
    ),
    ...status([...legacyCounts, "updatedReplicas", "unavailableReplicas"], counts),
  ],
  MachinePool: [
    ...within("spec", machineTemplate),
    ...status([...failure, ...legacyCounts, "unavailableReplicas"], counts, provisioned, bootstrapped),
  ],
  MachineDrainRule: [],
  MachineHealthCheck: [...within("spec", healthCheck), ...status()],
  KubeadmConfig: [
    ...within("spec", kubeadmConfig),
    ...status(failure, [], move("ready", "initialization.dataSecretCreated")),
  ],
  KubeadmConfigTemplate: within("spec.template.spec", kubeadmConfig),
  KubeadmControlPlane: [
    ...within(
      "spec",
      within(
        "machineTemplate",
        within("infrastructureRef", contractReference),
        renamed("spec", "infrastructureRef", "readinessGates"),
      ),
      controlPlane,
    ),
    ...status(
      [...failure, "readyReplicas", "updatedReplicas", "unavailableReplicas"],
      counts,
      removed("ready", flag, hasReadyMachines),
      move("initialized", "initialization.controlPlaneInitialized"),
      within("lastRemediation", move("timestamp", "time")),
    ),
  ],
  KubeadmControlPlaneTemplate: within("spec.template.spec", controlPlane),
  ExtensionConfig: status(),
  ClusterResourceSet: status(),
  ClusterResourceSetBinding: [],
  IPAddress: [],
  IPAddressClaim: status(),
};
