import { entryOf } from "../api/collections.ts";
import { valueAt } from "../api/json.ts";
import { k8s, type Pod, type Workload } from "../api/kubernetes.ts";
import {
  controllerOf,
  type Kind,
  type KubeObject,
  keyFor,
  kindNamed,
  kindOf,
  type OwnerReference,
} from "../api/object.ts";
import { definitionKind, type Inventory } from "./inventory.ts";

/** What keeps a set of pods running, as the disruption controller sees it: a ReplicaSet's Deployment stands for it. */
export interface Owner {
  /** `Kind/namespace/name`. */
  id: string;
  kind: Kind;
  name: string;
  namespace: string | undefined;
  /** Absent when it is known only from its pods. */
  object: Workload | undefined;
  /** The replicas that it asks for, or why that cannot be read. `unknown` is the input's fault, not the owner's. */
  scale: number | "noSubresource" | "noReplicas" | "unknown";
  autoscaledMinimum: number | undefined;
  isCustom: boolean;
  /** Its pods that are neither finished nor terminating: now, and when the input was read. */
  live: number;
  liveAtStart: number;
  healthy: number;
}

interface DefinitionSpec {
  group?: string;
  names?: { kind?: string };
  versions?: { name?: string; subresources?: { scale?: { specReplicasPath?: string } } }[];
}

const replicated: Kind[] = [k8s.Deployment, k8s.ReplicaSet, k8s.StatefulSet, k8s.ReplicationController];
const unscalable: Kind[] = [k8s.DaemonSet, k8s.Job, k8s.Node, k8s.Pod, k8s.ConfigMap];
const autoscalerKind = kindNamed("autoscaling", "HorizontalPodAutoscaler");

const asCount = (value: unknown): number | undefined => (Number.isInteger(value) ? (value as number) : undefined);

/** The scale to reckon with. Where it is unknown, the pods in the input are taken to be all that are wanted. */
export const replicasOf = ({ scale, liveAtStart }: Owner): number => (typeof scale === "number" ? scale : liveAtStart);

function builtInScale(kind: Kind, object: Workload | undefined, autoscaledMinimum = 1): Owner["scale"] {
  if (unscalable.includes(kind)) return "noSubresource";
  return object ? (object.spec?.replicas ?? autoscaledMinimum) : "unknown";
}

export class Owners {
  readonly #inventory: Inventory;
  readonly #owners = new Map<string, Owner>();
  readonly #definitions = new Map<Kind, DefinitionSpec>();
  /** A manifest leaves `replicas` out when an autoscaler sets it. */
  readonly #autoscaledMinimum = new Map<string, number>();

  constructor(inventory: Inventory) {
    this.#inventory = inventory;
    for (const definition of inventory.all(definitionKind)) {
      const spec = (definition.spec ?? {}) as DefinitionSpec;
      this.#definitions.set(kindNamed(spec.group ?? "", spec.names?.kind ?? ""), spec);
    }
    for (const { metadata, spec } of inventory.all(autoscalerKind)) {
      const [kind, name] = ["kind", "name"].map((field) => valueAt(spec, "scaleTargetRef", field));
      const id = `${kind}/${keyFor(metadata.namespace, String(name))}`;
      this.#autoscaledMinimum.set(id, asCount(valueAt(spec, "minReplicas")) ?? 1);
    }
  }

  all(): Owner[] {
    return [...this.#owners.values()];
  }

  ofObject({ apiVersion, kind, metadata }: KubeObject): Owner {
    return this.#named({ apiVersion, kind, name: metadata.name }, metadata.namespace);
  }

  ofPod(pod: Pod, controller: OwnerReference): Owner {
    const { namespace, labels } = pod.metadata;
    if (kindOf(controller) !== k8s.ReplicaSet) return this.#named(controller, namespace);
    const set = this.#inventory.get(k8s.ReplicaSet, namespace, controller.name);
    const parent = set && controllerOf(set);
    const suffix = `-${labels?.["pod-template-hash"]}`;
    // A Deployment names its ReplicaSets after itself and their hash.
    const name = set
      ? parent && kindOf(parent) === k8s.Deployment && parent.name
      : controller.name.endsWith(suffix) && controller.name.slice(0, -suffix.length);
    if (!name) return this.#named(controller, namespace);
    const owner = this.#named({ ...k8s.Deployment, name }, namespace);
    if (owner.object || !set) return owner;
    const desired = asCount(Number(set.metadata.annotations?.["deployment.kubernetes.io/desired-replicas"]));
    if (desired === undefined) return this.#named(controller, namespace);
    if (owner.scale === "unknown") owner.scale = desired;
    return owner;
  }

  #named(reference: Omit<OwnerReference, "uid">, namespace: string | undefined): Owner {
    const { name, apiVersion } = reference;
    const id = `${reference.kind}/${keyFor(namespace, name)}`;
    const kind = kindOf(reference);
    return entryOf(this.#owners, `${kind.group}/${id}`, () => {
      const object = this.#inventory.get(kind as Kind<Workload>, namespace, name);
      const isCustom = !replicated.includes(kind) && !unscalable.includes(kind);
      const autoscaledMinimum = this.#autoscaledMinimum.get(id);
      const scale = isCustom
        ? this.#customScale(kind, apiVersion, object)
        : builtInScale(kind, object, autoscaledMinimum);
      return {
        id,
        kind,
        name,
        namespace,
        object,
        scale,
        autoscaledMinimum,
        isCustom,
        live: 0,
        liveAtStart: 0,
        healthy: 0,
      };
    });
  }

  #customScale(kind: Kind, apiVersion: string, object: KubeObject | undefined): Owner["scale"] {
    const versions = this.#definitions.get(kind)?.versions;
    const version = Array.isArray(versions) && versions.find((one) => apiVersion === `${kind.group}/${one?.name}`);
    if (!version) return "unknown";
    const path = version.subresources?.scale?.specReplicasPath;
    if (typeof path !== "string") return "noSubresource";
    return object ? (asCount(valueAt(object, ...path.split(".").slice(1))) ?? "noReplicas") : "unknown";
  }
}

/** Whether it is a StatefulSet that creates a pod only while all those before it are Ready. */
export const startsInOrder = (owner: Owner | undefined): boolean =>
  owner?.kind === k8s.StatefulSet && owner.object?.spec?.podManagementPolicy !== "Parallel";

export const ordinalOf = ({ metadata: { name } }: Pod): number => Number(name.slice(name.lastIndexOf("-") + 1));
