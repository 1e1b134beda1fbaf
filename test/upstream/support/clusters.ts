import { expect } from "vitest";
import { isTrue } from "../../../src/api/conditions.ts";
import { kinds } from "../../../src/api/kinds.ts";
import { updateOf } from "../../../src/rollout/marks.ts";
import type { Management } from "./management.ts";
import { until } from "./until.ts";

/** Clusters for the in-memory provider, all in the default namespace. */

const groups = { Dev: "infrastructure", KubeadmConfig: "bootstrap", KubeadmControlPlane: "controlplane" };

function object(kind: string, name: string, spec: object, metadata = {}): any {
  const group = Object.entries(groups).find(([prefix]) => kind.startsWith(prefix))?.[1];
  const apiVersion = `${group ? `${group}.` : ""}cluster.x-k8s.io/v1beta2`;
  return { apiVersion, kind, metadata: { name, namespace: "default", ...metadata }, spec };
}

const template = (kind: string, name: string, spec: object) => object(`${kind}Template`, name, { template: { spec } });
const refTo = ({ apiVersion, kind, metadata }) => ({ apiGroup: apiVersion.split("/")[0], kind, name: metadata.name });
const classRefTo = ({ apiVersion, kind, metadata }) => ({ templateRef: { apiVersion, kind, name: metadata.name } });

const backend = { inMemory: {} };
const slowly = (seconds: number) => ({ inMemory: { node: { provisioning: { startupDuration: `${seconds}s` } } } });
export const motd = (content: string) => ({ files: [{ path: "/etc/motd", content }] });
export const bootstrapTemplate = (name: string, spec: object) => template("KubeadmConfig", name, spec);

/** A class whose variable `motd` becomes a file on every machine. */
export function clusterClass(name: string, { external = undefined as object | undefined, bootSeconds = 0 } = {}) {
  const infrastructure = template("DevCluster", name, { backend });
  const machine = template("DevMachine", name, { backend: slowly(bootSeconds) });
  const plane = template("KubeadmControlPlane", name, { kubeadmConfigSpec: motd("unset") });
  const bootstrap = bootstrapTemplate(name, motd("unset"));
  const valueFrom = { template: JSON.stringify(motd("{{ .motd }}").files) };
  const motdPatch = ({ apiVersion, kind }, matchResources: object, at: string) => ({
    selector: { apiVersion, kind, matchResources },
    jsonPatches: [{ op: "replace", path: `/spec/template/spec${at}/files`, valueFrom }],
  });
  const definitions = [
    motdPatch(plane, { controlPlane: true }, "/kubeadmConfigSpec"),
    motdPatch(bootstrap, { machineDeploymentClass: { names: ["worker"] } }, ""),
  ];
  const unhealthyNodeConditions = [{ type: "Ready", status: "Unknown", timeoutSeconds: 300 }];
  const healthCheck = { checks: { unhealthyNodeConditions } };
  const worker = {
    class: "worker",
    bootstrap: classRefTo(bootstrap),
    infrastructure: classRefTo(machine),
    healthCheck,
  };
  const spec = {
    infrastructure: classRefTo(infrastructure),
    controlPlane: { ...classRefTo(plane), machineInfrastructure: classRefTo(machine), healthCheck },
    workers: { machineDeployments: [worker] },
    variables: [{ name: "motd", required: true, schema: { openAPIV3Schema: { type: "string", default: "hello" } } }],
    patches: [{ name: "motd", definitions }, ...(external ? [{ name: "external", external }] : [])],
  };
  return [infrastructure, machine, plane, bootstrap, object("ClusterClass", name, spec)];
}

export function builtCluster(
  name: string,
  className: string,
  { planes = 3, workers = 2, variables = undefined as any } = {},
) {
  const machineDeployments = [{ class: "worker", name: "web", replicas: workers }];
  const topology = { classRef: { name: className }, version: "v1.33.0", controlPlane: { replicas: planes } };
  return object("Cluster", name, { topology: { ...topology, variables, workers: { machineDeployments } } });
}

/** A cluster without a class. It leaves out all that upstream's webhooks would fill in. */
export function plainCluster(
  name: string,
  { planes = 1, workers = 2, bootSeconds = 0, rollout = undefined as any, planeRollout = undefined as any } = {},
) {
  // The provider fails on a DevCluster that has no annotation.
  const infrastructure = object("DevCluster", name, { backend }, { annotations: { "example.com/owner": "test" } });
  const machine = template("DevMachine", name, { backend: slowly(bootSeconds) });
  const bootstrap = bootstrapTemplate(name, motd("hello"));
  const common = { version: "1.33.0" };
  const infrastructureRef = refTo(machine);
  const plane = object("KubeadmControlPlane", name, {
    ...common,
    replicas: planes,
    rollout: planeRollout,
    kubeadmConfigSpec: motd("hello"),
    machineTemplate: { spec: { infrastructureRef } },
  });
  const spec = { ...common, clusterName: name, bootstrap: { configRef: refTo(bootstrap) }, infrastructureRef };
  return [
    object("Cluster", name, { infrastructureRef: refTo(infrastructure), controlPlaneRef: refTo(plane) }),
    infrastructure,
    machine,
    bootstrap,
    plane,
    object("MachineDeployment", name, { clusterName: name, replicas: workers, rollout, template: { spec } }),
  ];
}

// These two are retried, as a webhook may still be starting. kubectl's own validation would ask for the defaults.
export const apply = (management: Management, ...items: object[]) =>
  until(
    () => management.kubectl(["apply", "--validate=false", "-f", "-"], { apiVersion: "v1", kind: "List", items }),
    60,
  );

export const patch = (management: Management, target: string, change: object) =>
  until(() => management.kubectl(["patch", target, "--type=merge", "-p", JSON.stringify(change)]), 60);

const budget = (rollingUpdate: object) => ({ strategy: { type: "RollingUpdate", rollingUpdate } });

/** For `plainCluster`: an in-place update then needs no spare, so every machine stays. */
export const withoutSurge = {
  rollout: budget({ maxSurge: 0, maxUnavailable: 1 }),
  planeRollout: budget({ maxSurge: 0 }),
};

/** Changes the file on every machine of a `plainCluster`. */
export async function setMotd(management: Management, cluster: string, content: string) {
  const name = `${cluster}-${content}`;
  await apply(management, bootstrapTemplate(name, motd(content)));
  await patch(management, `md/${cluster}`, { spec: { template: { spec: { bootstrap: { configRef: { name } } } } } });
  await patch(management, `kcp/${cluster}`, { spec: { kubeadmConfigSpec: motd(content) } });
}

const namesOf = (objects: any[]): string[] => objects.map(({ metadata }) => metadata.name).sort();

export const machinesOf = async ({ api }: Management, cluster: string) =>
  (await api.list(kinds.Machine)).filter(({ spec }) => spec.clusterName === cluster);

export interface Goal {
  machines: number;
  version?: string;
  motd?: string;
}

/** Waits until a cluster is at rest in this state, and gives its Machines' names. */
export function settled(management: Management, name: string, goal: Goal, seconds = 400) {
  const { api } = management;
  const check = async () => {
    const machines = await machinesOf(management, name);
    const configs = await api.list(kinds.KubeadmConfig);
    const states = machines.map((machine) => {
      const config = configs.find(({ metadata }) => metadata.name === machine.spec.bootstrap.configRef?.name);
      return {
        ready: isTrue(machine, "Available") && isTrue(machine, "UpToDate") && !machine.metadata.deletionTimestamp,
        updating: Boolean(updateOf(machine) || (config && updateOf(config))),
        version: machine.spec.version,
        motd: config?.spec?.files?.[0]?.content,
      };
    });
    const wanted = { ready: true, updating: false, version: goal.version ?? "v1.33.0", motd: goal.motd ?? "hello" };
    expect(states, `the machines of ${name}`).toEqual(Array(goal.machines).fill(wanted));
    const cluster = await api.get(kinds.Cluster, "default", name);
    const { type, message } = cluster?.status?.conditions?.find(({ type }) => type === "Available") ?? {};
    expect(isTrue(cluster!, "Available"), `${name} is not ${type}: ${message}`).toBe(true);
    return namesOf(machines);
  };
  return until(check, seconds, 1000);
}
