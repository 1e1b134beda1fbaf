import type { OpenApi } from "../../api/conversion/move.ts";
import { crds } from "../../api/crds.ts";
import { k8s } from "../../api/kubernetes.ts";
import { defineKind, hasAnnotation, type KubeObject } from "../../api/object.ts";
import type { LiveApi } from "../../kube/live/api.ts";
import { checksum } from "../run/install.ts";
import { upstreamGate, validatingKind } from "./standby.ts";

/** The objects that upstream's three managers are installed as. */

export interface Definition extends KubeObject {
  spec: {
    names: { kind: string };
    versions: { name: string; storage: boolean; schema: { openAPIV3Schema: OpenApi } }[];
  };
  status?: { storedVersions?: string[] };
}

export interface Webhooks extends KubeObject {
  webhooks?: { name: string }[];
}

export interface Manager extends KubeObject {
  spec: {
    replicas: number;
    selector: { matchLabels?: Record<string, string> };
    template: { spec: { containers: { args?: string[] }[] } };
  };
}

export interface Installation {
  definitions: Definition[];
  /** The one that keeps our manager standing by comes last. */
  webhooks: Webhooks[];
  deployments: Manager[];
}

const definitionKind = defineKind<Definition>("apiextensions.k8s.io/v1", "CustomResourceDefinition");
const mutatingKind = defineKind(validatingKind.apiVersion, "MutatingWebhookConfiguration");

const providerLabel = "cluster.x-k8s.io/provider";
export const providers = ["cluster-api", "bootstrap-kubeadm", "control-plane-kubeadm"] as const;
export type Provider = (typeof providers)[number];

export const providerOf = ({ metadata }: KubeObject): Provider | undefined =>
  providers.find((provider) => provider === metadata.labels?.[providerLabel]);

export const isGate = ({ metadata }: KubeObject): boolean => metadata.name === upstreamGate;

export const isAdopted = (definition: Definition): boolean => hasAnnotation(definition, checksum);

export const flagsOf = ({ spec }: Manager): string[] => spec.template.spec.containers.flatMap(({ args = [] }) => args);

export async function readDefinitions(api: LiveApi): Promise<Definition[]> {
  const found = await Promise.all(crds().map(({ metadata }) => api.get(definitionKind, undefined, metadata.name)));
  return found.filter((definition) => definition !== undefined);
}

/** What is there now. The definitions are those of our kinds, whoever's they are. */
export async function readInstallation(api: LiveApi): Promise<Installation> {
  const [definitions, mutating, validating, deployments] = await Promise.all([
    readDefinitions(api),
    api.list(mutatingKind),
    api.list(validatingKind),
    api.list(k8s.Deployment, { hasLabel: providerLabel }),
  ]);
  const webhooks = [...mutating, ...validating].filter((one) => providerOf(one) || isGate(one));
  return {
    definitions,
    webhooks: webhooks.sort((a, b) => Number(isGate(a)) - Number(isGate(b))),
    deployments: deployments.filter(providerOf) as unknown as Manager[],
  };
}
