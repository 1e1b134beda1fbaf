import { brotliCompressSync, brotliDecompressSync, constants } from "node:zlib";
import { defineKind, idOf, type KubeObject } from "../../api/object.ts";
import type { LiveApi } from "../../kube/live/api.ts";
import { type Installation, isAdopted, isGate, type Manager } from "./installation.ts";

/** Upstream's installation as it was, kept in the cluster. One object, so that it is saved whole or not at all. */

export interface Saved extends Omit<Installation, "deployments"> {
  deployments: Size[];
}

type Size = KubeObject & { spec: { replicas: number } };

const recordKind = defineKind<KubeObject & { binaryData?: Record<string, string> }>("v1", "ConfigMap");
const place = { namespace: "kube-system", name: "rollwright-takeover" };
const key = "installation.json.br";

export const recordName = `ConfigMap ${place.namespace}/${place.name}`;

const stored = (api: LiveApi) => api.get(recordKind, place.namespace, place.name);

export async function readRecord(api: LiveApi): Promise<Saved | undefined> {
  const packed = (await stored(api))?.binaryData?.[key];
  return packed ? JSON.parse(brotliDecompressSync(Buffer.from(packed, "base64")).toString()) : undefined;
}

export async function writeRecord(api: LiveApi, installation: Saved): Promise<void> {
  const packed = brotliCompressSync(JSON.stringify(installation), { params: { [constants.BROTLI_PARAM_QUALITY]: 5 } });
  const { apiVersion, kind } = recordKind;
  const record = { apiVersion, kind, metadata: place, binaryData: { [key]: packed.toString("base64") } };
  await api.apply(record, "rollwright");
}

export async function removeRecord(api: LiveApi): Promise<void> {
  const record = await stored(api);
  if (record) await api.delete(record);
}

/** Of two objects with one name, the later. */
const latest = <T extends KubeObject>(...lists: T[][]): T[] => [
  ...new Map(lists.flat().map((object) => [idOf(object), object])).values(),
];

/** A Deployment's flags and environment may hold credentials, which do not belong in a ConfigMap. */
const sizeOf = ({ apiVersion, kind, metadata: { namespace, name, labels }, spec: { replicas } }: Manager): Size => ({
  apiVersion,
  kind,
  metadata: { namespace, name, labels },
  spec: { replicas },
});

/** The record to keep, given an earlier attempt's. What that attempt has changed must not overwrite it. */
export function recordOf(current: Installation, earlier: Saved | undefined): Saved {
  const { definitions = [], webhooks = [], deployments = [] } = earlier ?? {};
  const theirs = current.definitions.filter((definition) => !isAdopted(definition));
  const sizes = current.deployments.map(sizeOf);
  const running = sizes.filter(({ spec }) => spec.replicas > 0);
  return {
    // Without the gate, our manager may be halfway through a definition.
    definitions: current.webhooks.some(isGate) ? latest(definitions, theirs) : latest(theirs, definitions),
    webhooks: latest(webhooks, current.webhooks),
    deployments: latest(sizes, deployments, running),
  };
}
