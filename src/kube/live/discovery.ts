import { compareText, type Kind, type KubeObject } from "../../api/object.ts";
import { ApiError, type Contract, failedWith } from "../port.ts";
import type { Transport } from "./transport.ts";

/** A kind at one version, as a server serves it. */
export interface Resource {
  apiVersion: string;
  kind: string;
  plural: string;
  namespaced: boolean;
  contract: Contract;
}

interface ResourceList {
  resources?: { name: string; kind: string; namespaced: boolean }[];
}

interface GroupList {
  groups?: { name: string; versions: { groupVersion: string }[] }[];
}

const contracts: Contract[] = ["v1beta2", "v1beta1"];
const contractLabel = (contract: Contract): string => `cluster.x-k8s.io/${contract}`;
const providerGroup = /^(infrastructure|bootstrap|controlplane)\.cluster\.x-k8s\.io$/;
const metadataOnly = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

/** Upgrading a provider changes its CRD's labels, so even a found resource is looked up again in the end. */
const lifetime = 5 * 60_000;

const rootOf = (apiVersion: string): string =>
  apiVersion.includes("/") ? `/apis/${apiVersion}` : `/api/${apiVersion}`;

export function pathOf({ apiVersion, plural, namespaced }: Resource, namespace?: string, name?: string): string {
  const scope = namespaced && namespace ? `/namespaces/${segment(namespace)}` : "";
  return `${rootOf(apiVersion)}${scope}/${plural}${name === undefined ? "" : `/${segment(name)}`}`;
}

/** Names come from references that users write, and none may lead to another path. */
function segment(name: string): string {
  if (/^\.{0,2}$|[/%]/.test(name)) throw new ApiError(400, `${JSON.stringify(name)} is not a valid name`);
  return encodeURIComponent(name);
}

/** Finds where kinds are served. A miss is never remembered, so a kind works as soon as its CRD is there. */
export class Discovery {
  readonly #transport: Transport;
  readonly #found = new Map<string, { resource: Promise<Resource>; expires: number }>();

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** The kind at its own `apiVersion` or, without one, at the version that its CRD's contract label names. */
  resolve(kind: Kind): Promise<Resource> {
    const key = keyOfKind(kind);
    const known = this.#found.get(key);
    if (known && Date.now() < known.expires) return known.resource;
    const resource = this.#lookUp(kind);
    this.#found.set(key, { resource, expires: Date.now() + lifetime });
    resource.catch(() => this.#found.delete(key));
    return resource;
  }

  forget(kind: Kind): void {
    this.#found.delete(keyOfKind(kind));
  }

  async #lookUp({ group, kind, apiVersion }: Kind): Promise<Resource> {
    for (const version of apiVersion ? [apiVersion] : await this.#versionsOf(group)) {
      const resource = await this.#find(version, kind);
      if (resource) return apiVersion || !group.includes(".") ? resource : this.#byContract(group, resource);
    }
    throw new ApiError(404, `the cluster does not serve ${kind} in ${apiVersion ?? group}; is its CRD installed?`);
  }

  /** The preferred version comes first. */
  async #versionsOf(group: string): Promise<string[]> {
    if (group === "") return ["v1"];
    const list = await this.#transport.request<GroupList | undefined>({ path: "/apis" });
    return list?.groups?.find(({ name }) => name === group)?.versions.map(({ groupVersion }) => groupVersion) ?? [];
  }

  async #find(apiVersion: string, kind: string): Promise<Resource | undefined> {
    if (!/^([a-z0-9][a-z0-9.-]*\/)?[a-z0-9]+$/.test(apiVersion)) return undefined;
    const list = await this.#read<ResourceList>(rootOf(apiVersion), [404]);
    const found = list?.resources?.find((resource) => resource.kind === kind && !resource.name.includes("/"));
    if (!found) return undefined;
    // The best guess, for where no label says.
    const contract = apiVersion.endsWith("/v1beta2") ? "v1beta2" : "v1beta1";
    return { apiVersion, kind, plural: found.name, namespaced: found.namespaced, contract };
  }

  async #byContract(group: string, preferred: Resource): Promise<Resource> {
    const name = `${preferred.plural}.${group}`;
    const path = `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${name}`;
    const definition = await this.#read<KubeObject>(path, [403, 404], metadataOnly);
    if (!definition) return preferred;
    for (const contract of contracts) {
      const versions = definition.metadata.labels?.[contractLabel(contract)];
      if (versions) return { ...preferred, apiVersion: `${group}/${newestOf(versions.split("_"))}`, contract };
    }
    if (!providerGroup.test(group)) return preferred;
    throw new Error(`CustomResourceDefinition ${name} needs the label ${contracts.map(contractLabel).join(" or ")}`);
  }

  #read<T>(path: string, absent: number[], accept?: string): Promise<T | undefined> {
    return this.#transport.request<T>({ path, accept }).catch((error) => {
      if (failedWith(error, ...absent)) return undefined;
      throw error;
    });
  }
}

const keyOfKind = ({ group, kind, apiVersion }: Kind): string => `${kind} ${apiVersion ?? `${group}/`}`;

/** In Kubernetes' order: stable before beta before alpha, then the higher numbers, and odd names last. */
export function newestOf(versions: string[]): string | undefined {
  const rank = (version: string): number => {
    const [, major, stage, minor = 0] = /^v(\d+)(?:(alpha|beta)(\d+))?$/.exec(version) ?? [];
    return major ? (stage === "alpha" ? 1e8 : stage === "beta" ? 2e8 : 3e8) + Number(major) * 1e4 + Number(minor) : 0;
  };
  return versions.toSorted((a, b) => rank(b) - rank(a) || compareText(a, b))[0];
}
