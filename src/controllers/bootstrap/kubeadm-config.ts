import { type Verdict, verdict, withConditions } from "../../api/conditions.ts";
import { kinds } from "../../api/kinds.ts";
import { k8s, type Secret } from "../../api/kubernetes.ts";
import { controllerOf, controllerReferenceTo, isDeleting } from "../../api/object.ts";
import type { KubeadmConfig } from "../../api/types.ts";
import { type Controller, ignoresStatus } from "../../kube/manager.ts";
import { NotReady } from "../../kube/topic.ts";
import { SpecError } from "../../kubeadm/spec.ts";
import { pausedVerdict } from "../cluster/facts.ts";
import { adopt } from "../owners.ts";
import { reportPause } from "../pause.ts";
import type { Ports } from "../ports.ts";
import { summary } from "../summary.ts";
import { type Context, clusterView, ownerOf, Waiting } from "./context.ts";
import { holdsBootstrapData, writeInitData, writeJoinData } from "./data.ts";
import { keepUsable } from "./upkeep.ts";

const parts = ["DataSecretAvailable", "CertificatesAvailable"];
const gates = parts.map((conditionType) => ({ conditionType }));

const withReady = (verdicts: Verdict[]): Verdict[] => [
  summary("Ready", gates.slice(0, verdicts.length), (type) => verdicts.find((one) => one.type === type)),
  ...verdicts,
];

const available = withReady(parts.map((type) => verdict(type, true, "Available")));

/** The error itself goes only to the log. */
const failed = withReady([
  verdict("DataSecretAvailable", false, "InternalError", "The data could not be made: see the manager's log"),
]);

function verdictsFor(problem: Waiting | SpecError): Verdict[] {
  const reason = problem instanceof SpecError ? problem.reason : "NotAvailable";
  const types = problem instanceof Waiting && problem.condition === "CertificatesAvailable" ? parts : parts.slice(0, 1);
  return withReady(types.map((type) => verdict(type, false, reason, problem.message)));
}

export function kubeadmConfigController(ports: Ports): Controller<KubeadmConfig> {
  return {
    name: "kubeadm-config",
    kind: kinds.KubeadmConfig,
    wakesOn: (before, after) => ignoresStatus(before, after) || !after.status?.conditions,
    async reconcile(config, pass) {
      const { kube, now } = pass;
      const { namespace = "" } = config.metadata;
      const owner = isDeleting(config) ? undefined : ownerOf(kube, config);
      const cluster = owner && kube.select(kinds.Cluster, namespace, owner.cluster, clusterView);
      if (!owner || !cluster) return;
      const paused = pausedVerdict(config, cluster);
      if (paused.status === "True") return reportPause(pass, config, paused);
      const context: Context = { ports, pass, config, namespace, owner, cluster };
      let dataSecretName = config.status?.dataSecretName ?? givenSecretName(context);
      if (!dataSecretName && owner.deleting) return;
      let verdicts = available;
      let failure: unknown;
      try {
        dataSecretName ??= await writeData(context);
        await maintain(context);
      } catch (error) {
        if (error instanceof Waiting || error instanceof SpecError) verdicts = verdictsFor(error);
        else if (error instanceof NotReady || dataSecretName) throw error;
        else [verdicts, failure] = [failed, error];
      }
      await kube.setStatus(context.config, {
        ...config.status,
        observedGeneration: context.config.metadata.generation,
        ...(dataSecretName && { dataSecretName, initialization: { dataSecretCreated: true } }),
        conditions: withConditions(context.config, [...verdicts, paused], now),
      });
      if (failure) throw failure;
    },
  };
}

/** An owner that already names a Secret, as after a move between clusters, has its data. A pool may still name its last config's. */
function givenSecretName({ owner: { role, dataSecretName }, config }: Context): string | undefined {
  return role === "pool" && dataSecretName !== config.metadata.name ? undefined : dataSecretName || undefined;
}

const dataSecretOf = ({ pass, namespace, config }: Context): Secret | undefined =>
  pass.kube.get(k8s.Secret, namespace, config.metadata.name);

async function writeData(context: Context): Promise<string> {
  const { config, cluster } = context;
  const secret = dataSecretOf(context);
  // It is there already if the last pass ended before the status was written.
  if (!secret || controllerOf(secret)?.uid !== config.metadata.uid) {
    if (!cluster.infrastructureProvisioned) throw new Waiting("the Cluster's infrastructure");
    await (cluster.controlPlaneInitialized ? writeJoinData(context) : writeInitData(context));
  }
  return config.metadata.name;
}

async function maintain(context: Context): Promise<void> {
  const { pass, config, cluster } = context;
  const secret = dataSecretOf(context);
  // A restore from backup leaves the Secret with no owner, or with our old UID.
  if (secret && holdsBootstrapData(secret)) {
    await adopt(pass.kube, secret, controllerReferenceTo(config), cluster.name);
  }
  await keepUsable(context, secret?.metadata);
}
