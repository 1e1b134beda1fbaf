/** Bootstrap tokens, `<id>.<secret>`. The ID is public. They are read uncached: few are ever read at all. */
import { k8s, type Secret } from "../../api/kubernetes.ts";
import { timestamp } from "../../api/object.ts";
import type { Kube } from "../../kube/client.ts";
import { base64Values, fromBase64 } from "../../kubeadm/encoding.ts";

export const tokenLifetime = 15 * 60_000;

export const newToken = (random: (length: number) => string): string => `${random(6)}.${random(16)}`;

/** Undefined for text that is no token, which must not end up in a name or a URL. */
export const idOfToken = (token: string | undefined): string | undefined =>
  /^([a-z0-9]{6})\.[a-z0-9]{16}$/.exec(token ?? "")?.[1];

export async function registerToken(workload: Kube, token: string, now: number): Promise<void> {
  const [id = "", secret = ""] = token.split(".");
  await workload.api.create<Secret>({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { namespace: "kube-system", name: `bootstrap-token-${id}` },
    type: "bootstrap.kubernetes.io/token",
    data: base64Values({
      "token-id": id,
      "token-secret": secret,
      expiration: timestamp(now + tokenLifetime),
      "usage-bootstrap-signing": "true",
      "usage-bootstrap-authentication": "true",
      "auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
      description: "Lets a machine join the cluster. Made by Rollwright.",
    }),
  });
}

export const readToken = (workload: Kube, id: string): Promise<Secret | undefined> =>
  workload.api.get(k8s.Secret, "kube-system", `bootstrap-token-${id}`);

export function expiryOfToken({ data }: Secret): number {
  return data?.expiration ? Date.parse(fromBase64(data.expiration)) : Number.POSITIVE_INFINITY;
}

export async function extendToken(workload: Kube, token: Secret, now: number): Promise<void> {
  await workload.api.patch(token, { data: base64Values({ expiration: timestamp(now + tokenLifetime) }) });
}
