import { basename, dirname, relative, resolve } from "node:path";
import { InputError } from "../api/errors.ts";
import { isObject } from "../api/json.ts";
import type { KubeObject } from "../api/object.ts";
import type { Document } from "./documents.ts";

const inert = new Set(["apiVersion", "kind", "metadata", "sortOptions", "buildMetadata", "configurations"]);

export const isKustomization = (path: string): boolean => /^kustomization(?:\.ya?ml)?$/i.test(basename(path));

const isInside = (folder: string, path: string): boolean => !relative(folder, path).startsWith("..");

/**
 * A kustomization that only lists files that we read anyway changes nothing. Any other would make
 * the files say something else than what gets applied, so a plan of them would be wrong.
 */
export function checkKustomization({ value, source }: Document, read: ReadonlyMap<string, KubeObject[]>): void {
  if (!isObject(value)) return;
  const folder = dirname(source.path);
  const under = (path: string): KubeObject[][] =>
    [...read].filter(([file]) => isInside(path, file)).map(([, all]) => all);
  const changesNothing = ([field, setting]: [string, unknown]): boolean => {
    if (inert.has(field) || setting === null || (Array.isArray(setting) && setting.length === 0)) return true;
    if (field === "namespace") {
      return under(folder).every((all) => all.every(({ metadata }) => (metadata.namespace ?? setting) === setting));
    }
    const listsFiles = (field === "resources" || field === "bases") && Array.isArray(setting);
    return listsFiles && setting.every((entry) => under(resolve(folder, String(entry))).length > 0);
  };
  const [field] = Object.entries(value).find((entry) => !changesNothing(entry)) ?? [];
  if (field === undefined) return;
  throw new InputError(
    `${source.path}: what gets applied differs from these files, because of "${field}". Give the output of \`kubectl kustomize ${folder}\` instead`,
  );
}
