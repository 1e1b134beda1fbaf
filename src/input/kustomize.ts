import { basename, dirname, resolve } from "node:path";
import { groupBy } from "../api/collections.ts";
import { InputError } from "../api/errors.ts";
import { isObject, valueAt } from "../api/json.ts";
import type { KubeObject } from "../api/object.ts";
import type { Document } from "./documents.ts";

const inert = new Set(["apiVersion", "kind", "metadata", "sortOptions", "buildMetadata", "configurations"]);

const isKustomization = ({ source }: Document): boolean => /^kustomization(?:\.ya?ml)?$/i.test(basename(source.path));

const withFolders = (path: string): string[] =>
  dirname(path) === path ? [path] : [path, ...withFolders(dirname(path))];

/**
 * A kustomization that only lists files that we read anyway changes nothing. Any other would make
 * the files say something else than what gets applied, so a plan of them would be wrong.
 */
export function checkKustomizations(others: Document[], byFile: ReadonlyMap<string, KubeObject[]>): void {
  const kustomizations = others.filter(isKustomization);
  if (kustomizations.length === 0) return;
  const places = [...byFile].flatMap(([file, objects]) =>
    withFolders(resolve(file)).map((path) => ({ path, objects })),
  );
  const under = groupBy(places, ({ path }) => path);
  for (const { value, source } of kustomizations) {
    const folder = dirname(source.path);
    const changesNothing = ([field, setting]: [string, unknown]): boolean => {
      if (inert.has(field) || setting === null || (Array.isArray(setting) && setting.length === 0)) return true;
      if (field === "namespace") {
        const objects = under.get(resolve(folder))?.flatMap((file) => file.objects) ?? [];
        return objects.every(({ metadata }) => (metadata.namespace ?? setting) === setting);
      }
      const listsFiles = (field === "resources" || field === "bases") && Array.isArray(setting);
      return listsFiles && setting.every((entry) => under.has(resolve(folder, String(entry))));
    };
    const [field] = Object.entries(isObject(value) ? value : {}).find((entry) => !changesNothing(entry)) ?? [];
    if (field === undefined) continue;
    throw new InputError(
      `${source.path}: what gets applied differs from these files, because of "${field}". Give the output of \`kubectl kustomize ${folder}\` instead`,
    );
  }
  checkAllListed(kustomizations, byFile);
}

/** A file that the nearest kustomization leaves out is not applied. Workloads may have a dump beside them. */
function checkAllListed(kustomizations: Document[], byFile: ReadonlyMap<string, KubeObject[]>): void {
  const entriesOf = ({ value, source }: Document): string[] =>
    ["resources", "bases"]
      .flatMap((field) => valueAt(value, field) ?? [])
      .map((entry) => resolve(dirname(source.path), String(entry)));
  const byFolder = new Map(kustomizations.map((one) => [resolve(dirname(one.source.path)), one]));
  const listed = new Set(kustomizations.flatMap(entriesOf));
  for (const [file, objects] of byFile) {
    const nearest = withFolders(resolve(file)).find((path) => byFolder.has(path) || listed.has(path));
    const kustomization = byFolder.get(nearest ?? "");
    if (
      !objects.some(({ apiVersion }) => apiVersion.includes("cluster.x-k8s.io/")) ||
      !kustomization ||
      entriesOf(kustomization).length === 0
    )
      continue;
    const { path } = kustomization.source;
    throw new InputError(
      `${path} does not list ${file}, so that file is not applied. List it, or give the output of \`kubectl kustomize ${dirname(path)}\` instead`,
    );
  }
}
