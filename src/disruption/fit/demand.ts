import { entryOf } from "../../api/collections.ts";
import { equal } from "../../api/json.ts";
import type { Container, LabelSelector, NodeSelector, Pod, PodSpec } from "../../api/kubernetes.ts";
import { keyFor } from "../../api/object.ts";
import { type NodeFilter, nodeAffinityOf } from "./node-filter.ts";
import { hostPortsOf, requestsOf } from "./requests.ts";
import type { Size } from "./shelf.ts";
import { type Footprint, isExtended } from "./site.ts";
import { namespaceNameLabel, type PodRules, type Term, Topology } from "./topology.ts";

/** All that the scheduler needs to know of a pod. Pods that are alike share one. */
export interface Demand extends Footprint, Size, PodRules {
  /** The first pod that had it. */
  pod: Pod;
  filter: NodeFilter;
  priority: number;
  /** What else decides where it goes, and is not modelled. Each completes "it depends on …". */
  unmodelled: string[];
  /** Its claims whose PersistentVolume, and so whose node affinity, is not known. */
  unknownClaims: string[];
  /** The terms that it matches, as of a version of the topology. */
  matched?: { version: number; terms: Term[] };
}

/** Stands for a node's name among label keys. */
export const nameKey = "";

const claimsOf = ({ volumes = [] }: PodSpec): string[] =>
  volumes.flatMap(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName ?? []);

const hasClaims = ({ volumes }: PodSpec): boolean => !!volumes?.some((volume) => volume.persistentVolumeClaim);

const sameContainers = (a: Container[] = [], b: Container[] = []): boolean =>
  a.length === b.length &&
  a.every(
    ({ resources, ports, restartPolicy }, at) =>
      equal(resources, b[at]?.resources) && equal(ports, b[at]?.ports) && restartPolicy === b[at]?.restartPolicy,
  );

/** Whether two pods of one namespace have the same labels and can share a demand. */
export const areAlike = ({ metadata, spec: a = {} }: Pod, { metadata: other, spec: b = {} }: Pod): boolean =>
  equal(metadata.labels, other.labels) &&
  sameContainers(a.containers, b.containers) &&
  sameContainers(a.initContainers, b.initContainers) &&
  equal(a.tolerations, b.tolerations) &&
  equal(a.nodeSelector, b.nodeSelector) &&
  equal(a.affinity, b.affinity) &&
  equal(a.topologySpreadConstraints, b.topologySpreadConstraints) &&
  equal(a.resources, b.resources) &&
  equal(a.overhead, b.overhead) &&
  equal(a.resourceClaims, b.resourceClaims) &&
  equal(a.schedulingGates, b.schedulingGates) &&
  a.hostNetwork === b.hostNetwork &&
  a.priority === b.priority &&
  a.schedulerName === b.schedulerName &&
  ((!hasClaims(a) && !hasClaims(b)) || equal(claimsOf(a), claimsOf(b)));

export const keysOf = (selectors: readonly NodeSelector[]): string[] =>
  selectors.flatMap(({ nodeSelectorTerms = [] }) =>
    nodeSelectorTerms.flatMap(({ matchExpressions = [], matchFields = [] }) => [
      ...matchExpressions.map(({ key }) => key),
      ...matchFields.map(() => nameKey),
    ]),
  );

/** Reads pods' demands, and remembers what they select on. */
export class Demands {
  readonly topology = new Topology();
  /** Where each claim's volume can be used, by `namespace/name`. */
  readonly claims = new Map<string, NodeSelector[]>();
  /** The node labels that any pod cares about. */
  readonly keys = new Set<string>();
  readonly #filters = new Map<string, NodeFilter>();

  of(pod: Pod): Demand {
    const { spec = {}, metadata } = pod;
    const claims = claimsOf(spec).map((name) => keyFor(metadata.namespace, name));
    const filter = this.#shared({
      affinity: nodeAffinityOf(spec),
      volumes: claims.flatMap((claim) => this.claims.get(claim) ?? []),
      tolerations: spec.tolerations ?? [],
    });
    const { affinity, antiAffinity, spread } = this.topology.rulesOf(pod, filter);
    const terms = [...affinity, ...antiAffinity, ...spread.map(({ term }) => term)];
    for (const { key } of terms) this.keys.add(key);
    const requests = requestsOf(spec);
    let extended = 0;
    for (const [resource, amount] of requests) if (isExtended(resource)) extended = Math.max(extended, amount);
    return {
      pod,
      requests,
      ports: hostPortsOf(spec),
      cpu: requests.get("cpu") ?? 0,
      memory: requests.get("memory") ?? 0,
      extended,
      filter,
      affinity,
      antiAffinity,
      spread,
      // A class that admission has not resolved yet may be any priority.
      priority: spec.priority ?? (spec.priorityClassName ? Number.POSITIVE_INFINITY : 0),
      unmodelled: this.#unmodelled(pod, terms),
      unknownClaims: claims.filter((claim) => !this.claims.has(claim)),
      matched: undefined,
    };
  }

  termsMatching(demand: Demand): Term[] {
    const { version } = this.topology;
    if (demand.matched?.version !== version)
      demand.matched = { version, terms: this.topology.termsMatching(demand.pod) };
    return demand.matched.terms;
  }

  #shared(filter: NodeFilter): NodeFilter {
    return entryOf(this.#filters, JSON.stringify(filter), () => {
      for (const key of keysOf([...filter.affinity, ...filter.volumes])) this.keys.add(key);
      return filter;
    });
  }

  #unmodelled({ metadata, spec = {} }: Pod, terms: Term[]): string[] {
    const { schedulerName, schedulingGates, resourceClaims, runtimeClassName } = spec;
    const lacksNamespaces =
      this.topology.namespaces.size === 0 &&
      terms.some(({ scopes }) => scopes.some(({ namespaceSelector }) => needsLabels(namespaceSelector)));
    return [
      schedulerName && schedulerName !== "default-scheduler" && `the scheduler ${schedulerName}`,
      schedulingGates?.length && "scheduling gates",
      resourceClaims?.length && "resource claims",
      // A pod that the API server has admitted already carries its class's selector and overhead.
      runtimeClassName && !metadata.uid && `the RuntimeClass ${runtimeClassName}`,
      lacksNamespaces && "the labels of Namespaces that are not in the input",
    ].filter((text): text is string => !!text);
  }
}

const needsLabels = ({ matchLabels = {}, matchExpressions = [] }: LabelSelector = {}): boolean =>
  [...Object.keys(matchLabels), ...matchExpressions.map(({ key }) => key)].some((key) => key !== namespaceNameLabel);
