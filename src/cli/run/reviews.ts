/** The answers to the API server's AdmissionReviews and ConversionReviews. */
import { validateChange } from "../../api/admission.ts";
import { convertObject } from "../../api/conversion/index.ts";
import { messageOf } from "../../api/errors.ts";
import type { KubeObject } from "../../api/object.ts";
import type { LiveApi } from "../../kube/live/api.ts";

export interface AdmissionRequest {
  object: KubeObject;
  oldObject?: KubeObject | null;
}

export interface ConversionRequest {
  desiredAPIVersion: string;
  objects: KubeObject[];
}

export function admit({ object, oldObject }: AdmissionRequest): object {
  const problems = validateChange(oldObject ?? undefined, object);
  if (problems.length === 0) return { allowed: true };
  return { allowed: false, status: { code: 422, message: problems.join("; ") } };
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
