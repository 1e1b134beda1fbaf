import type { NodeSelector, PersistentVolume } from "../../api/kubernetes.ts";

const [current, older] = ["topology.kubernetes.io", "failure-domain.beta.kubernetes.io"];
const placeKeys = [current, older].flatMap((prefix) => [`${prefix}/zone`, `${prefix}/region`]);
const absent = (key: string) => ({ key, operator: "DoesNotExist" });

/** Where a volume can be used: by its node affinity, and by the zone and region labels that older volumes have instead. */
export function selectorsOfVolume({ metadata: { labels }, spec }: PersistentVolume): NodeSelector[] {
  const byLabels = placeKeys.flatMap((key): NodeSelector[] => {
    // A regional disk lists its zones as `a__b`.
    const values = labels?.[key]?.split("__");
    if (!values || values.includes("")) return [];
    const among = (name: string) => ({ key: name, operator: "In", values });
    // The current label stands in for the older one, and a node that says nothing of where it is takes any volume.
    const terms = [[among(key)], [absent(key), among(key.replace(older, current))], placeKeys.map(absent)];
    return [{ nodeSelectorTerms: terms.map((matchExpressions) => ({ matchExpressions })) }];
  });
  const required = spec?.nodeAffinity?.required;
  return required ? [required, ...byLabels] : byLabels;
}
