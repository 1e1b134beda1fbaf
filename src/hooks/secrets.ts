import { k8s } from "../api/kubernetes.ts";
import type { KubeObject } from "../api/object.ts";
import type { Api } from "../kube/port.ts";

/** On an ExtensionConfig, as `namespace/name`: the Secret whose `ca.crt` is copied into `caBundle`. */
export const injectCaAnnotation = "runtime.cluster.x-k8s.io/inject-ca-from-secret";

/** On an ExtensionConfig, as `namespace/name`: the TLS Secret that the manager presents to this extension. */
export const clientCertificateAnnotation = "rollwright.io/client-certificate-secret";

/** The given entries of the Secret that an annotation names, or undefined without the annotation. */
export async function readNamedSecret(
  api: Api,
  holder: KubeObject,
  annotation: string,
  entries: string[],
): Promise<Buffer[] | undefined> {
  const reference = holder.metadata.annotations?.[annotation];
  if (reference === undefined) return undefined;
  const [, namespace, name] = /^([a-z\d-]+)\/([a-z\d][a-z\d.-]*)$/.exec(reference) ?? [];
  if (!name) throw new Error(`annotation ${annotation} must be <namespace>/<name>`);
  const secret = await api.get(k8s.Secret, namespace, name);
  if (!secret) throw new Error(`Secret ${reference}, named by annotation ${annotation}, does not exist`);
  return entries.map((entry) => {
    const value = secret.data?.[entry];
    if (!value) throw new Error(`Secret ${reference} has no ${entry}`);
    return Buffer.from(value, "base64");
  });
}
