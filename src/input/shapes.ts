import { InputError } from "../api/errors.ts";
import { isObject, type JsonObject } from "../api/json.ts";
import { k8s } from "../api/kubernetes.ts";
import { type Kind, type KubeObject, kindOf } from "../api/object.ts";
import { closest } from "../api/spelling.ts";

/**
 * The types of the fields that we read in Kubernetes' own kinds. A dump holds 150,000 pods, so this
 * works in place on what was just parsed, and builds a path only when it finds a fault.
 */

/** Gives the fault, as the rest of a sentence that starts with the field's path. */
type Shape = (value: unknown, name?: string) => string | undefined;

const must =
  (what: string, test: (value: unknown) => boolean): Shape =>
  (value) => {
    if (test(value)) return undefined;
    const variable = typeof value === "string" ? /\$\{\w+/.exec(value) : null;
    return ` must be ${what}${variable ? `; ${variable[0]}} has not been substituted` : ""}`;
  };

const isCount = (value: unknown): boolean => Number.isInteger(value) && Number(value) >= 0;
const matches = (value: unknown, pattern: RegExp): boolean => typeof value === "string" && pattern.test(value);
const oneOf = (...words: string[]): Shape => must(words.join(" or "), (value) => words.includes(value as string));
const text = must("a string (put it in quotes)", (value) => typeof value === "string");
const count = must("a whole number, 0 or more", isCount);
const countOrPercent = must(
  "a whole number or a percentage up to 100%",
  (value) => isCount(value) || matches(value, /^(?:100|\d?\d)%$/),
);
const quantity = must(
  "a quantity, such as 500m or 2Gi",
  (value) =>
    typeof value === "number" || matches(value, /^[-+]?(?:\d+\.?\d*|\.\d+)(?:[KMGTPE]i|[numkMGTPE]|[eE][-+]?\d+)?$/),
);
/** Dropped: bulky, or possibly secret, and of no use to us. */
const unread: Shape = () => undefined;

const listOf =
  (shape: Shape): Shape =>
  (value) => {
    if (!Array.isArray(value)) return " must be a list";
    for (let index = 0; index < value.length; index++) {
      const fault = shape(value[index]);
      if (fault) return `[${index}]${fault}`;
    }
    return undefined;
  };

/** A null field is an absent one, as it is to the API server. */
function fields(known: Record<string, Shape>, others?: Shape): Shape {
  const shapes = new Map(Object.entries(known));
  return (value) => {
    if (!isObject(value)) return " must be a mapping";
    for (const name in value) {
      const shape = shapes.get(name) ?? others;
      const child = value[name];
      if (child === null || shape === unread) value[name] = undefined;
      else if (shape && child !== undefined) {
        const fault = shape(child, name);
        if (fault) return `.${name}${fault}`;
      }
    }
    return undefined;
  };
}

const mapOf = (shape: Shape): Shape => fields({}, shape);
const only = (known: Record<string, Shape>): Shape =>
  fields(known, () => ` is not a known field; the fields are ${Object.keys(known).join(", ")}`);

/** Kubernetes keeps adding fields, so only one that is nearly a known one counts as misspelt. */
function spelt(known: Record<string, Shape>): Shape {
  const harmless = new Set<string>();
  const read = Object.keys(known).filter((name) => known[name] !== unread);
  return fields(known, (_value, name = "") => {
    const meant = harmless.has(name) ? undefined : closest(name, read);
    if (meant) return ` is not a known field; did you mean ${meant}?`;
    harmless.add(name);
    return undefined;
  });
}

/** A shape with a rule across its fields. */
const ruled =
  (shape: Shape, rule: (value: JsonObject) => string | undefined): Shape =>
  (value) =>
    shape(value) ?? rule(value as JsonObject);

const needing = (required: string[], known: Record<string, Shape>): Shape =>
  ruled(fields(known), (value) => {
    for (const name of required) if (value[name] === undefined) return `.${name} is missing`;
    return undefined;
  });

const wholeNumber = must("a whole number", Number.isInteger);
// A budget whose namespace or label cannot exist would match nothing, and so block nothing.
const namespace = must(
  'lower-case letters, digits and "-"',
  (value) => value === "" || matches(value, /^[a-z\d](?:[a-z\d-]{0,61}[a-z\d])?$/),
);
const labelValue = ruled(text, (value) =>
  matches(value, /^(?:[a-z\d](?:[\w.-]{0,61}[a-z\d])?)?$/i) ? undefined : " is not a valid label value",
);
const texts = listOf(text);
const anyFields = fields({});
const labels = mapOf(text);
const quantities = mapOf(quantity);
const requirements = (...more: string[]): Shape =>
  listOf(
    ruled(
      only({ key: text, operator: oneOf("In", "NotIn", "Exists", "DoesNotExist", ...more), values: texts }),
      ({ key, operator, values = [] }) => {
        if (!key || !operator) return " needs a key and an operator";
        const takesValues = !String(operator).includes("Exist");
        if (takesValues === (values as string[]).length > 0) return undefined;
        return `.values must ${takesValues ? "not " : ""}be empty with the operator ${operator}`;
      },
    ),
  );
const selector = only({ matchLabels: mapOf(labelValue), matchExpressions: requirements() });
const nodeSelector = fields({
  nodeSelectorTerms: listOf(fields({ matchExpressions: requirements("Gt", "Lt"), matchFields: requirements() })),
});
const podSelection = { labelSelector: selector, topologyKey: text, matchLabelKeys: texts, mismatchLabelKeys: texts };
const podAffinity = spelt({
  requiredDuringSchedulingIgnoredDuringExecution: listOf(
    needing(["topologyKey"], { ...podSelection, namespaceSelector: selector, namespaces: texts }),
  ),
});
const resources = spelt({ requests: quantities, limits: quantities });
const containers = listOf(
  spelt({
    resources,
    ports: listOf(fields({ hostPort: count })),
    ...Object.fromEntries(
      "env envFrom args command volumeMounts livenessProbe readinessProbe startupProbe securityContext"
        .split(" ")
        .map((name) => [name, unread]),
    ),
  }),
);
const podSpec = spelt({
  nodeName: text,
  containers,
  initContainers: containers,
  resources,
  overhead: quantities,
  nodeSelector: labels,
  affinity: spelt({
    nodeAffinity: spelt({ requiredDuringSchedulingIgnoredDuringExecution: nodeSelector }),
    podAffinity,
    podAntiAffinity: podAffinity,
  }),
  tolerations: listOf(fields({ key: text, value: text, tolerationSeconds: wholeNumber })),
  priority: wholeNumber,
  topologySpreadConstraints: listOf(
    needing(["topologyKey", "maxSkew"], { ...podSelection, maxSkew: count, minDomains: count }),
  ),
  volumes: listOf(fields({ name: text, projected: unread, persistentVolumeClaim: fields({ claimName: text }) })),
  terminationGracePeriodSeconds: count,
});
const conditions = listOf(anyFields);

const metadataFields = {
  name: text,
  namespace,
  uid: text,
  labels,
  annotations: labels,
  finalizers: texts,
  ownerReferences: listOf(
    needing(["apiVersion", "kind", "name"], { apiVersion: text, kind: text, name: text, uid: text }),
  ),
};
const anyObject = fields({ metadata: fields({ ...metadataFields, managedFields: listOf(anyFields) }) });

const metadata = spelt({ ...metadataFields, managedFields: unread });
const object = (spec: Shape, status = fields({ conditions })): Shape =>
  only({ apiVersion: text, kind: text, metadata, spec, status });
const workload = (selects: Shape): Shape =>
  object(
    spelt({
      replicas: count,
      parallelism: count,
      completions: count,
      ordinals: fields({ start: count }),
      selector: selects,
      template: spelt({ metadata, spec: podSpec }),
      volumeClaimTemplates: listOf(anyFields),
    }),
  );
const containerStatuses = listOf(fields({ volumeMounts: unread, lastState: unread, imageID: unread }));

const workloadShapes = new Map<Kind, Shape>([
  [k8s.Pod, object(podSpec, fields({ conditions, containerStatuses, initContainerStatuses: containerStatuses }))],
  [
    k8s.Node,
    object(
      fields({ taints: listOf(needing(["key", "effect"], { key: text, effect: text, value: text })) }),
      fields({ conditions, allocatable: quantities, capacity: quantities, images: unread }),
    ),
  ],
  [
    k8s.PodDisruptionBudget,
    object(
      ruled(
        only({
          minAvailable: countOrPercent,
          maxUnavailable: countOrPercent,
          selector,
          unhealthyPodEvictionPolicy: oneOf("IfHealthyBudget", "AlwaysAllow"),
        }),
        ({ minAvailable, maxUnavailable }) =>
          minAvailable === undefined || maxUnavailable === undefined
            ? undefined
            : " cannot have both minAvailable and maxUnavailable",
      ),
    ),
  ],
  [k8s.PersistentVolume, object(fields({ nodeAffinity: fields({ required: nodeSelector }) }))],
  [k8s.ReplicationController, workload(labels)],
  ...[k8s.Deployment, k8s.ReplicaSet, k8s.StatefulSet, k8s.DaemonSet, k8s.Job].map(
    (kind) => [kind, workload(selector)] as const,
  ),
]);

function conform<T extends KubeObject>(value: T, shape: Shape): T {
  const fault = shape(value);
  if (fault) throw new InputError(fault.slice(1));
  return value;
}

/** Checks the metadata of an object that nothing else holds yet. */
export const withCheckedMetadata = (value: KubeObject): KubeObject => conform(value, anyObject);

/** Checks a workload cluster's object that nothing else holds yet, and drops what no drain depends on. */
export const asWorkload = <T extends KubeObject>(value: T): T =>
  conform(value, workloadShapes.get(kindOf(value)) ?? otherShape(kindOf(value)));

/** A budget with a misspelt kind or group would otherwise be passed over, and block nothing. */
function otherShape({ group, kind }: Kind): Shape {
  const known = [...workloadShapes.keys()];
  const isBuiltIn = !group.includes(".") || /^(?:core|apps|batch|policy)\.k8s\.io$/.test(group);
  const name =
    isBuiltIn &&
    closest(
      kind,
      known.map((one) => one.kind),
    );
  const meant = known.find((one) => one.kind === name);
  if (meant) throw new InputError(`there is no such kind; did you mean ${meant.kind} in ${meant.apiVersion}?`);
  return anyObject;
}
