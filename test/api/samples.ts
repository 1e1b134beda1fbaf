import fc from "fast-check";
import { dump } from "js-yaml";
import { downgrade } from "../../src/api/conversion/rearrange.ts";
import { mergePatch } from "../../src/api/json.ts";
import { parseObject } from "../../src/api/parse.ts";
import { convertSources } from "../../src/cli/convert.ts";
import { sourceOf } from "../../src/input/sources.ts";
import { objectsOf, olderApiVersion } from "./arbitrary.ts";

export const convert = (...texts: string[]) =>
  convertSources(texts.map((text) => sourceOf("in.yaml", Buffer.from(text))));

/** Generated v1beta1 manifests that are valid. */
export function olderManifests(kind, count: number) {
  const context = { namespace: "shop", versionOf: () => "v1beta1" };
  const objects = [15, 35, 60].flatMap((density) =>
    fc.sample(objectsOf(kind, { density }), { seed: density, numRuns: count }),
  );
  return objects.flatMap(({ status: _, ...object }) => {
    const older = downgrade(kind, object, olderApiVersion(kind), context);
    try {
      parseObject(older);
      return [dump(older)];
    } catch {
      return [];
    }
  });
}

const infrastructure = { kind: "DockerMachineTemplate", name: "web" };
const infrastructureRef = { apiGroup: "infrastructure.cluster.x-k8s.io", ...infrastructure };

export const build =
  (apiVersion: string, kind: string, spec: object) =>
  (patch: object = {}, rest: object = {}): any =>
    mergePatch({ apiVersion, kind, metadata: { name: "web", namespace: "default" }, spec }, { spec: patch, ...rest });

export const deployment = build("cluster.x-k8s.io/v1beta2", "MachineDeployment", {
  clusterName: "shop",
  template: { spec: { clusterName: "shop", version: "v1.33.4", bootstrap: { dataSecretName: "" }, infrastructureRef } },
});

export const olderDeployment = build("cluster.x-k8s.io/v1beta1", "MachineDeployment", {
  clusterName: "shop",
  template: {
    spec: {
      clusterName: "shop",
      bootstrap: { dataSecretName: "" },
      infrastructureRef: { apiVersion: "infrastructure.cluster.x-k8s.io/v1beta2", ...infrastructure },
    },
  },
});

export const controlPlane = build("controlplane.cluster.x-k8s.io/v1beta2", "KubeadmControlPlane", {
  version: "v1.33.4",
  replicas: 3,
  machineTemplate: { spec: { infrastructureRef } },
});

export const cluster = build("cluster.x-k8s.io/v1beta2", "Cluster", { infrastructureRef });
export const config = build("bootstrap.cluster.x-k8s.io/v1beta2", "KubeadmConfig", {});
export const olderConfig = build("bootstrap.cluster.x-k8s.io/v1beta1", "KubeadmConfig", {});

export const budget = (rollingUpdate: object, type?: string) => ({ rollout: { strategy: { type, rollingUpdate } } });
export const externalEtcd = {
  kubeadmConfigSpec: {
    clusterConfiguration: {
      etcd: { external: { endpoints: ["https://a"], caFile: "a", certFile: "b", keyFile: "c" } },
    },
  },
};
