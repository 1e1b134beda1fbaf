import jsonPatch from "fast-json-patch";
import { messageOf } from "../api/errors.ts";
import { isObject, mergePatch, mergePatchBetween } from "../api/json.ts";
import { idOf, type KubeObject } from "../api/object.ts";
import { fromBase64, toBase64 } from "../kubeadm/encoding.ts";
import type { HookPatch } from "./wire.ts";

/** Each `copy` can double an object. No API server would store more than this. */
const maxCopiedBytes = 3 * 2 ** 20;

/** The object with an extension's patch applied. No patch, or an empty one, leaves it as it is. */
export function applyHookPatch<T extends KubeObject>(object: T, patch: Partial<HookPatch> | undefined): T {
  if (!patch?.patch) return object;
  try {
    const patched = patchedBy(object, patch.patchType, JSON.parse(fromBase64(patch.patch)));
    if (!isObject(patched)) throw new Error("the result is not an object");
    return patched as T;
  } catch (error) {
    // Both parsers quote their input, which may hold a bootstrap file or a password.
    const reason = error instanceof SyntaxError ? "it is not JSON in base64" : messageOf(error).split("\n")[0];
    throw new Error(`The extension's patch for ${idOf(object)} cannot be applied: ${reason}`);
  }
}

function patchedBy(object: KubeObject, patchType: string | undefined, document: unknown): unknown {
  if (document === null) return object;
  if (patchType === "JSONMergePatch") return mergePatch(object, document);
  if (patchType !== "JSONPatch") throw new Error("patchType must be JSONPatch or JSONMergePatch");
  if (!Array.isArray(document)) throw new Error("a JSON patch is a list of operations");
  let patched: unknown = jsonPatch.deepClone(object);
  let copied = 0;
  for (const operation of document as jsonPatch.Operation[]) {
    patched = jsonPatch.applyOperation(patched, operation, true).newDocument;
    if (operation.op !== "copy") continue;
    copied += JSON.stringify(jsonPatch.getValueByPointer(patched, operation.from) ?? null).length;
    if (copied > maxCopiedBytes) throw new Error("it copies more than 3 MiB");
  }
  return patched;
}

/** The patch that turns `current` into `desired`, or undefined when they are equal. */
export function mergePatchOf(current: unknown, desired: unknown): HookPatch | undefined {
  const patch = mergePatchBetween(current, desired);
  if (patch === undefined) return undefined;
  return { patchType: "JSONMergePatch", patch: toBase64(JSON.stringify(patch)) };
}

/** As much of an object as a hook's request carries. */
export function forHook<T extends KubeObject>({ apiVersion, kind, metadata, spec }: T): T {
  const { name, namespace, labels, annotations } = metadata;
  return { apiVersion, kind, metadata: { name, namespace, labels, annotations }, spec } as T;
}
