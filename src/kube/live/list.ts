import type { KubeObject } from "../../api/object.ts";
import type { CachePolicy } from "../cache.ts";
import { failedWith } from "../port.ts";
import { pathOf, type Resource } from "./discovery.ts";
import type { Transport } from "./transport.ts";

interface Page {
  metadata: { resourceVersion: string; continue?: string };
  items: KubeObject[] | null;
}

/** What to list or watch. */
export interface Query extends CachePolicy {
  /** Only objects with this name, in any namespace. */
  name?: string;
}

export interface Listing {
  objects: KubeObject[];
  resourceVersion: string;
}

export function collectionPath(resource: Resource, scope: Query, query: Record<string, string>): string {
  const parameters = new URLSearchParams(query);
  if (scope.hasLabel) parameters.set("labelSelector", [scope.hasLabel, scope.labelValue ?? []].flat().join("="));
  if (scope.nodeName) parameters.set("fieldSelector", `spec.nodeName=${scope.nodeName}`);
  if (scope.name) parameters.set("fieldSelector", `metadata.name=${scope.name}`);
  return `${pathOf(resource, scope.namespace)}?${parameters}`;
}

/** Items of built-in kinds come without their type. */
export const typed = <T extends KubeObject>(object: T, { apiVersion, kind }: Resource): T =>
  object.kind && object.apiVersion ? object : { ...object, apiVersion, kind };

/** One consistent snapshot, read in pages. Each is trimmed on arrival, so that the whole never sits in memory. */
export async function listAll(transport: Transport, resource: Resource, scope: Query): Promise<Listing> {
  let objects: KubeObject[] = [];
  let query: Record<string, string> = { limit: "500" };
  for (;;) {
    let page: Page | undefined;
    try {
      page = await transport.request<Page | undefined>({ path: collectionPath(resource, scope, query) });
    } catch (error) {
      if (!query.continue || !failedWith(error, 410)) throw error;
      // The snapshot was compacted between pages. A single page cannot expire.
      [objects, query] = [[], {}];
      continue;
    }
    if (!page?.metadata)
      throw new Error(`${transport.endpoint.server} did not answer with a list of ${resource.plural}`);
    for (const item of page.items ?? []) {
      const object = typed(item, resource);
      objects.push(scope.trim?.(object) ?? object);
    }
    if (!page.metadata.continue) return { objects, resourceVersion: page.metadata.resourceVersion };
    query = { ...query, continue: page.metadata.continue };
  }
}
