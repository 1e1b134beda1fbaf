import { InputError } from "../api/errors.ts";
import type { KubeObject } from "../api/object.ts";
import { objectsIn } from "./objects.ts";
import { asWorkload } from "./shapes.ts";
import { readSources } from "./sources.ts";

/** What `--workloads` names: a dump of a cluster, or plain manifests. */
export async function readWorkloads(paths: readonly string[], namespace = "default"): Promise<KubeObject[]> {
  const { objects } = objectsIn(await readSources(paths), namespace, asWorkload);
  // The dump of a failed kubectl call is empty too, and must not read as "nothing is in the way".
  if (objects.length === 0) throw new InputError(`--workloads: no Kubernetes objects in ${paths.join(", ")}`);
  return objects;
}
