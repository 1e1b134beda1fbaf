/** Makes a config's bootstrap data and stores it in a Secret of the same name. */
import { k8s, type Secret } from "../../api/kubernetes.ts";
import { controllerOf, type KubeObject } from "../../api/object.ts";
import type { KubeadmConfigSpec } from "../../api/types.ts";
import { initData, joinData } from "../../kubeadm/bootstrap-data.ts";
import { secretsNeededBy, usesTemplates, withSources } from "../../kubeadm/sources.ts";
import { SpecError } from "../../kubeadm/spec.ts";
import { kindOfRef, textAt } from "../contract.ts";
import { clusterReference } from "../owners.ts";
import { type Context, Waiting } from "./context.ts";
import { takeInitLock } from "./init-lock.ts";
import {
  type Certificates,
  clusterSecret,
  credentialIn,
  ensureCertificates,
  pollInterval,
  readSecret,
} from "./secrets.ts";
import { idOfToken, newToken, registerToken } from "./tokens.ts";

/** On the data Secret. Keeping the ID here saves a write to the config, and keeps the token itself out of it. */
export const tokenIdAnnotation = "rollwright.io/bootstrap-token-id";
/** On a pool's data Secret, whose content follows its config. */
export const renderedFromAnnotation = "rollwright.io/rendered-from";

export const renderedFrom = ({ config, owner }: Context): string => `${config.metadata.generation}/${owner.version}`;

export const tokenInSpec = ({ config }: Context): string | undefined =>
  config.spec?.joinConfiguration?.discovery?.bootstrapToken?.token;

export const holdsBootstrapData = (secret: Secret): boolean =>
  secret.data?.format !== undefined && (controllerOf(secret)?.kind ?? "KubeadmConfig") === "KubeadmConfig";

const largestSecret = 1 << 20;
const versionOf = (controlPlane: KubeObject | undefined): string | undefined => textAt(controlPlane, "spec", "version");

async function resolvedSpec({ pass, config: { spec = {} }, namespace, cluster }: Context): Promise<KubeadmConfigSpec> {
  const secrets = new Map<string, Secret | undefined>();
  for (const { name, key } of secretsNeededBy(spec)) {
    if (!secrets.has(name)) secrets.set(name, await readSecret(pass.kube, namespace, name));
    if (secrets.get(name)?.data?.[key] !== undefined) continue;
    pass.checkAt(pass.now + pollInterval);
    throw new Waiting(`key ${key} of Secret ${name}`);
  }
  const ref = usesTemplates(spec) ? cluster.controlPlaneRef : undefined;
  const version = ref && pass.kube.select(kindOfRef(ref), namespace, ref.name, versionOf);
  return withSources(spec, ({ name, key }) => Buffer.from(secrets.get(name)?.data?.[key] ?? "", "base64"), version);
}

async function controlPlaneCertificates(context: Context, generate: boolean): Promise<Certificates["found"]> {
  const { ports, pass, config, namespace, cluster } = context;
  // They belong to the Cluster, since they must outlive its first machine.
  const { apiVersion, kind, name, uid } = clusterReference(cluster.name, cluster.uid);
  const owner = { apiVersion, kind, metadata: { namespace, name, uid } };
  const configuration = config.spec?.clusterConfiguration;
  const { found, missing } = await ensureCertificates(pass, ports.pki, {
    owner,
    cluster: name,
    configuration,
    generate,
  });
  if (missing.length > 0) throw new Waiting(`tls.crt in Secret ${missing.join(", ")}`, "CertificatesAvailable");
  return found;
}

/** The Secret that the data would replace. Whatever could refuse the data comes before a lock or a token is taken. */
async function placeFor({ pass, config, namespace }: Context, data: string): Promise<Secret | undefined> {
  const { name } = config.metadata;
  if (Buffer.byteLength(data) > largestSecret)
    throw new SpecError("The bootstrap data is larger than a Secret's 1 MiB");
  // A first attempt spares itself the request that would find an unlabelled Secret.
  const existing = config.status?.conditions
    ? await readSecret(pass.kube, namespace, name)
    : pass.kube.get(k8s.Secret, namespace, name);
  if (!existing || holdsBootstrapData(existing)) return existing;
  pass.checkAt(pass.now + pollInterval);
  throw new SpecError(`Secret ${name} exists and holds something else`);
}

async function store(context: Context, existing: Secret | undefined, value: string, token?: string): Promise<void> {
  const { pass, config, owner, cluster } = context;
  const format = config.spec?.format ?? "cloud-config";
  const secret = clusterSecret(config, cluster.name, config.metadata.name, { value, format });
  const annotations: Record<string, string> =
    owner.role === "pool"
      ? { [renderedFromAnnotation]: renderedFrom(context) }
      : { [tokenIdAnnotation]: idOfToken(token) ?? "" };
  const metadata = { ...secret.metadata, annotations };
  await (existing
    ? pass.kube.patch(existing, { metadata, data: secret.data })
    : pass.kube.create({ ...secret, metadata }));
}

export async function writeInitData(context: Context): Promise<void> {
  const { config, owner, cluster } = context;
  const notFirst = new Waiting("the control plane to be initialized");
  // A machine that its control plane made to join must never start a second cluster, whatever the status says.
  const madeToJoin =
    cluster.controlPlaneRef && config.spec?.joinConfiguration?.controlPlane && !config.spec.initConfiguration;
  if (owner.role !== "controlPlane" || madeToJoin) throw notFirst;
  const certificates = await controlPlaneCertificates(context, !cluster.controlPlaneRef);
  const spec = await resolvedSpec(context);
  const data = initData({ spec, version: owner.version, cluster, certificates });
  const existing = await placeFor(context, data);
  if (!(await takeInitLock(context))) throw notFirst;
  await store(context, existing, data);
}

/** With `rotate`, a new token takes the place of the one in the spec. */
export async function writeJoinData(context: Context, rotate = false): Promise<void> {
  const { ports, pass, config, namespace, owner, cluster } = context;
  const caCert = credentialIn(await readSecret(pass.kube, namespace, `${cluster.name}-ca`))?.cert;
  if (!caCert) {
    pass.checkAt(pass.now + pollInterval);
    throw new Waiting(`tls.crt in Secret ${cluster.name}-ca`, "CertificatesAvailable");
  }
  const controlPlane = owner.role === "controlPlane";
  const certificates = controlPlane ? await controlPlaneCertificates(context, false) : [];
  const spec = await resolvedSpec(context);
  const byToken = !spec.joinConfiguration?.discovery?.file;
  const fresh = byToken && (rotate || !tokenInSpec(context)) ? newToken(ports.random) : undefined;
  const token = fresh ?? tokenInSpec(context);
  const caCertHashes = ports.pki.publicKeyHashes(caCert);
  const request = { spec, version: owner.version, cluster, certificates, controlPlane, caCert, caCertHashes, token };
  const data = joinData(request);
  const existing = await placeFor(context, data);
  if (fresh) {
    const workload = ports.workload(pass, namespace, cluster.name);
    if (!workload) throw new Waiting("the cluster's API server, to register a bootstrap token");
    await registerToken(workload, fresh, pass.now);
  }
  if (fresh && owner.role === "pool") {
    // Cluster API's own manager rotates only a token that it finds here, and may take the pool back.
    const joinConfiguration = { discovery: { bootstrapToken: { token: fresh } } };
    context.config = await pass.kube.patch(config, { spec: { joinConfiguration } });
  }
  await store(context, existing, data, token);
}
