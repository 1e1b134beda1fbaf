import { crds } from "../../api/crds.ts";
import { k8s } from "../../api/kubernetes.ts";
import { idOf, keyOf } from "../../api/object.ts";
import { counted, listed } from "../../api/words.ts";
import type { LiveApi } from "../../kube/live/api.ts";
import { leaseKind } from "../../kube/live/lease.ts";
import { secretName } from "../run/webhook-identity.ts";
import { Fleet } from "./fleet.ts";
import {
  type Definition,
  flagsOf,
  type Installation,
  isAdopted,
  type Manager,
  providerOf,
  readDefinitions,
  readInstallation,
} from "./installation.ts";
import { lingeringPod, ourLeader, scale, upstreamManagers } from "./managers.ts";
import { readRecord, recordName, recordOf, writeRecord } from "./record.ts";
import { fitOf, specSchemaOf } from "./schema.ts";
import { fence } from "./standby.ts";
import { type Options, refuseIf, type Step, waitOut } from "./steps.ts";

const refusal = "cannot take over, and nothing was changed";

/** The steps from upstream's managers to ours. It refuses what would lose something, or leave the fleet to no one. */
export async function takeoverSteps(api: LiveApi, options: Options): Promise<Step[]> {
  const current = await readInstallation(api);
  const record = recordOf(current, await readRecord(api));
  const theirs = current.definitions.filter((definition) => !isAdopted(definition));
  const ours = new Map((crds({ conversion: {} }) as Definition[]).map((one) => [one.spec.names.kind, one]));
  refuseIf(
    refusal,
    theirs.flatMap((definition) => versionProblems(definition, ours.get(definition.spec.names.kind))),
  );
  const losses = (await Fleet.read(api, theirs)).objects.flatMap((object) => {
    const { unknown } = fitOf(object.spec, specSchemaOf(ours.get(object.kind) as Definition));
    return unknown.length > 0 ? `${idOf(object)} would lose ${listed(unknown)}, which Rollwright does not have` : [];
  });
  const running = current.deployments.filter(({ spec }) => spec.replicas > 0);
  const unstoppable = (await upstreamManagers(api, current.webhooks, true))
    .filter((provider) => !current.deployments.some((deployment) => providerOf(deployment) === provider))
    .map((provider) => `the ${provider} manager is running, and not as a Deployment: stop it first`);
  const installed = (await api.list(k8s.Secret, { name: secretName })).length > 0;
  const absent = installed ? [] : ["no Rollwright manager with a webhook is installed: install one, and it stands by"];
  refuseIf(refusal, [...losses, ...current.deployments.flatMap(flagProblems), ...unstoppable, ...absent]);

  const saved = `${counted(record.definitions.length, "CRD")} and ${counted(record.webhooks.length, "webhook configuration")}`;
  const saving = { says: `Save ${saved} in ${recordName}`, take: () => writeRecord(api, record) };
  const stopping = { says: "Wait for Cluster API's managers to stop", take: () => stopped(api, current, options) };
  return [
    ...(theirs.length > 0 || current.webhooks.length > 0 ? [saving] : []),
    ...running.map((deployment) => ({
      says: `Scale Deployment ${keyOf(deployment)} from ${deployment.spec.replicas} to 0`,
      take: () => scale(api, deployment, 0),
    })),
    ...(running.length > 0 || current.webhooks.length > 0 ? [stopping] : []),
    ...current.webhooks.map((one) => ({ says: `Remove ${one.kind} ${keyOf(one)}`, take: () => api.delete(one) })),
    { says: "Wait for Rollwright to lead, and to adopt the CRDs", take: () => lead(api, options) },
  ];
}

function versionProblems({ metadata, spec, status }: Definition, ours: Definition | undefined): string[] {
  if (spec.versions.find(({ storage }) => storage)?.name !== "v1beta2")
    return [`CRD ${metadata.name} is not stored as v1beta2: upgrade Cluster API first`];
  return (status?.storedVersions ?? [])
    .filter((version) => !ours?.spec.versions.some(({ name }) => name === version))
    .map((version) => `CRD ${metadata.name} may hold objects stored as ${version}: let Cluster API migrate them first`);
}

/** Our manager would take off every Node the labels and annotations that these flags put there. */
const flagProblems = (deployment: Manager): string[] =>
  flagsOf(deployment)
    .filter((flag) => /^--additional-sync-machine-\w+($|=.)/.test(flag))
    .map((flag) => `Deployment ${keyOf(deployment)} has ${flag}, and Rollwright would remove what that puts on Nodes`);

const stopped = (api: LiveApi, { deployments, webhooks }: Installation, options: Options): Promise<void> =>
  waitOut(async () => {
    const [provider] = await upstreamManagers(api, webhooks, true);
    return provider ? `the ${provider} manager is still running` : lingeringPod(api, deployments);
  }, options);

export async function liftFence(api: LiveApi): Promise<void> {
  const lease = await api.get(leaseKind, fence.namespace, fence.name);
  if (lease) await api.delete(lease);
}

async function lead(api: LiveApi, options: Options): Promise<void> {
  await liftFence(api);
  const leader = ourLeader(api);
  await waitOut(async () => {
    const adopted = (await readDefinitions(api)).every(isAdopted);
    if (adopted && (await leader())) return undefined;
    return "no manager is in charge. See why in Rollwright's log and run this again, or run `rollwright handback`";
  }, options);
}
