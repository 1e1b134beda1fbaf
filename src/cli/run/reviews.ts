/** The answers to the API server's AdmissionReviews and ConversionReviews. */
import { validateChange } from "../../api/admission.ts";
import { convertObject } from "../../api/conversion/index.ts";
import { messageOf } from "../../api/errors.ts";
import { equal } from "../../api/json.ts";
import { kinds } from "../../api/kinds.ts";
import { type KubeObject, kindOf } from "../../api/object.ts";
import type { Cluster, ClusterClass } from "../../api/types.ts";
import type { LiveApi } from "../../kube/live/api.ts";
import { topologyRefusal } from "../../topology/admission.ts";
import { breakagesOf, judgeBreakages } from "../../topology/class-edit.ts";
import { isManaged } from "../../topology/members.ts";
import { classKeyOf } from "../../topology/parts.ts";

export interface AdmissionRequest {
  object: KubeObject;
  oldObject?: KubeObject | null;
}

export interface ConversionRequest {
  desiredAPIVersion: string;
  objects: KubeObject[];
}

export async function admit({ object, oldObject }: AdmissionRequest, api: LiveApi): Promise<object> {
  const before = oldObject ?? undefined;
  const problems = validateChange(before, object);
  if (problems.length === 0 && kindOf(object) === kinds.Cluster) {
    problems.push(...(await topologyProblems(before as Cluster | undefined, object as Cluster, api)));
  }
  const edited = problems.length === 0 && before && kindOf(object) === kinds.ClusterClass;
  const judged = edited ? await classProblems(before as ClusterClass, object as ClusterClass, api) : undefined;
  problems.push(...(judged?.problems ?? []));
  if (problems.length === 0) return { allowed: true, warnings: judged?.warnings };
  return { allowed: false, status: { code: 422, message: problems.join("; ") } };
}

/** Only the class's own namespace is searched: the webhook may have no rights in others. */
async function classProblems(before: ClusterClass, after: ClusterClass, api: LiveApi) {
  const breakages = breakagesOf(before, after);
  const clusters = breakages.length > 0 ? await api.list(kinds.Cluster, { namespace: after.metadata.namespace }) : [];
  return judgeBreakages(breakages, after, clusters);
}

/** A class that is not there yet refuses nothing: manifests are applied in any order. */
async function topologyProblems(before: Cluster | undefined, after: Cluster, api: LiveApi): Promise<string[]> {
  if (!isManaged(after) || equal(before?.spec?.topology, after.spec.topology)) return [];
  const { namespace, name } = classKeyOf(after);
  const clusterClass = await api.get(kinds.ClusterClass, namespace, name);
  const refusal = clusterClass && topologyRefusal(before, after, clusterClass);
  return refusal ? [refusal.message] : [];
}

export async function convert({ desiredAPIVersion, objects }: ConversionRequest, api: LiveApi): Promise<object> {
  // A v1beta1 reference needs the version that its kind is served at. Converting once shows which kinds to look up.
  const versions = new Map<string, string>();
  const lookUps: Promise<unknown>[] = [];
  const versionOf = (group: string, kind: string): string => {
    const key = `${kind}.${group}`;
    if (!versions.has(key)) {
      versions.set(key, "v1beta1");
      const found = api.resolve({ group, kind });
      // An object must stay readable after its provider is gone.
      lookUps.push(found.then(({ apiVersion }) => versions.set(key, apiVersion.replace(/.*\//, ""))).catch(() => {}));
    }
    return versions.get(key) as string;
  };
  const convertAll = (): KubeObject[] => objects.map((object) => convertObject(object, desiredAPIVersion, versionOf));
  try {
    const first = convertAll();
    await Promise.all(lookUps);
    return { result: { status: "Success" }, convertedObjects: lookUps.length > 0 ? convertAll() : first };
  } catch (error) {
    return { result: { status: "Failure", message: messageOf(error) } };
  }
}
