import { crds } from "../../src/api/crds.ts";

/** Stands in for upstream's CRDs where its checkout is not at hand: ours, with no soak time and no empty list of files. */
export function upstreamLikeDefinitions(): any[] {
  const stricter = (key: string, value: any) => {
    if (key === "soakSeconds") return undefined;
    if (key === "labels" && value["app.kubernetes.io/part-of"]) return { "cluster.x-k8s.io/provider": "cluster-api" };
    return key === "files" && value.type === "array" ? { ...value, minItems: 1 } : value;
  };
  return JSON.parse(JSON.stringify(crds(), stricter));
}
