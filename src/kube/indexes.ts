import { labels } from "../api/keys.ts";
import { controllerOf, type KubeObject, keyFor } from "../api/object.ts";
import { membersBy, type Tally } from "./store.ts";

export type Members<T> = Tally<T, Map<string, T>>;

/** `namespace/cluster`, from the cluster-name label or else `spec.clusterName`. */
export function clusterKeyOf({ metadata, spec }: KubeObject): string | undefined {
  const name = (spec as { clusterName?: string } | undefined)?.clusterName ?? metadata.labels?.[labels.clusterName];
  return name === undefined ? undefined : keyFor(metadata.namespace, name);
}

/** Every object, under the key "". */
export const everything: Members<KubeObject> = membersBy(() => "");
export const byNamespace: Members<KubeObject> = membersBy((object) => object.metadata.namespace ?? "");
export const byControllerUid: Members<KubeObject> = membersBy((object) => controllerOf(object)?.uid);
export const byCluster: Members<KubeObject> = membersBy(clusterKeyOf);
