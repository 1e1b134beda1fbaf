import { createHash } from "node:crypto";
import { equal, valueAt } from "../../api/json.ts";
import { kinds } from "../../api/kinds.ts";
import { type KubeObject, kindOf } from "../../api/object.ts";
import type { LiveApi } from "../../kube/live/api.ts";
import { installDefinitions } from "../../kube/live/definitions.ts";
import { failedWith } from "../../kube/port.ts";
import type { Webhook } from "./webhook.ts";

const manager = "rollwright";
export const checksum = "rollwright.io/checksum";
/** Upstream's CRDs ask cert-manager to keep writing upstream's CA into them. */
const injectCa = "cert-manager.io/inject-ca-from";

/** Creates the CRDs that are missing. Without a webhook of our own, those that exist are someone else's to keep. */
export async function installMissing(api: LiveApi): Promise<void> {
  const served = (kind: (typeof kinds)[keyof typeof kinds]): Promise<boolean> =>
    api.resolve(kind).then(Boolean, (error) => (failedWith(error, 404) ? false : Promise.reject(error)));
  if ((await Promise.all(Object.values(kinds).map(served))).every(Boolean)) return;
  const missing: KubeObject[] = [];
  for (const definition of (await import("../../api/crds.ts")).crds()) {
    if (!(await stored(api, definition))) missing.push(definition);
  }
  await installDefinitions(api, missing, manager);
}

/** Installs or updates the CRDs and the webhook's configuration. It writes nothing when they are current. */
export async function installWithWebhook(api: LiveApi, webhook: Webhook): Promise<void> {
  const definitions = (await import("../../api/crds.ts")).crds({ conversion: webhook("convert") }).map(stamped);
  const outdated: KubeObject[] = [];
  for (const definition of definitions) {
    const current = await stored(api, definition);
    if (current?.metadata.annotations?.[injectCa]) {
      await api.patch(current, { metadata: { annotations: { [injectCa]: null } } });
    }
    const conversion = valueAt(current, "spec", "conversion", "webhook", "clientConfig");
    if (isCurrent(current, definition) && equal(conversion, webhook("convert"))) continue;
    // Apply would keep another manager's `service` beside our `url`, which is invalid.
    if (conversion) {
      const clientConfig = { url: null, service: null, ...webhook("convert") };
      await api.patch(definition, { spec: { conversion: { webhook: { clientConfig } } } });
    }
    outdated.push(definition);
  }
  await installDefinitions(api, outdated, manager);
  const validation = stamped(validationOf(definitions, webhook));
  if (!isCurrent(await stored(api, validation), validation)) await api.apply(validation, manager);
}

const stored = (api: LiveApi, { apiVersion, kind, metadata }: KubeObject): Promise<KubeObject | undefined> =>
  api.get({ ...kindOf({ apiVersion, kind }), apiVersion }, undefined, metadata.name);

function stamped(object: KubeObject): KubeObject {
  const annotations = { [checksum]: createHash("sha256").update(JSON.stringify(object)).digest("hex") };
  return { ...object, metadata: { ...object.metadata, annotations } };
}

const isCurrent = (current: KubeObject | undefined, wanted: KubeObject): boolean =>
  current?.metadata.annotations?.[checksum] === wanted.metadata.annotations?.[checksum];

function validationOf(definitions: KubeObject[], webhook: Webhook): KubeObject & { webhooks: object[] } {
  const rules = definitions.map(({ spec }) => ({
    apiGroups: [valueAt(spec, "group")],
    apiVersions: ["v1beta2"],
    resources: [valueAt(spec, "names", "plural")],
    operations: ["CREATE", "UPDATE"],
  }));
  // Most writes touch only metadata. They are faster for not asking, and a finalizer can go while no replica is up.
  const expression = "oldObject == null || object.?spec != oldObject.?spec";
  return {
    apiVersion: "admissionregistration.k8s.io/v1",
    kind: "ValidatingWebhookConfiguration",
    metadata: { name: "rollwright" },
    webhooks: [
      {
        name: "validate.rollwright.io",
        clientConfig: webhook("validate"),
        rules,
        matchPolicy: "Equivalent",
        matchConditions: [{ name: "spec-changes", expression }],
        failurePolicy: "Fail",
        sideEffects: "None",
        admissionReviewVersions: ["v1"],
      },
    ],
  };
}
