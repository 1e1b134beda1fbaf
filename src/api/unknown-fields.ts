/** Explains fields that an object's API version does not have. This runs only once an object has failed. */
import type { OpenApi } from "./conversion/move.ts";
import { olderPath } from "./conversion/rearrange.ts";
import { moves } from "./conversion/table.ts";
import { isObject } from "./json.ts";
import type { KubeObject } from "./object.ts";
import { currentSchema, olderSchema, schemaAt } from "./openapi.ts";
import { type Path, type Problem, pathText } from "./problem.ts";
import { metadataOf } from "./schemas/metadata.ts";
import { closest } from "./spelling.ts";
import type { KindName } from "./types.ts";
import { isCurrent } from "./versions.ts";

function* strangers(schema: OpenApi | undefined, value: unknown, path: Path): Generator<Path> {
  if (!schema || (path.length === 1 && path[0] === "status")) return;
  if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) yield* strangers(schema.items, item, [...path, index]);
  } else if (isObject(value) && schema.properties) {
    for (const [name, child] of Object.entries(value)) {
      const field = schemaAt(schema, [name]);
      if (field) yield* strangers(field, child, [...path, name]);
      else if (child !== null && child !== undefined && String([...path, name]) !== "status") yield [...path, name];
    }
  }
}

/** Where v1beta2 keeps the field that v1beta1 has at `path`. */
function successorOf(kind: KindName, path: Path): Path | undefined {
  const parent = path.slice(0, -1);
  const older = String(
    [...olderPath(kind, parent), path.at(-1)].map((step) => (typeof step === "number" ? "*" : step)),
  );
  const to = moves[kind].find(({ scope, from = [] }) => String([...scope, ...from]) === older)?.to;
  return to && schemaAt(currentSchema(kind), [...parent, ...to]) && to;
}

export function unknownFieldsIn(kind: KindName, object: KubeObject): Problem[] {
  const current = isCurrent(kind, object.apiVersion);
  const [own, other] = current ? [currentSchema(kind), olderSchema(kind)] : [olderSchema(kind), currentSchema(kind)];
  const metadata = Object.fromEntries(Object.keys(metadataOf(kind).shape).map((name) => [name, {}]));
  own.properties = { ...own.properties, metadata: { properties: metadata } };
  const explain = (path: Path): string => {
    const [parent, name] = [path.slice(0, -1), String(path.at(-1))];
    if (!current && schemaAt(other, path))
      return "is a v1beta2 field; `rollwright convert` brings the rest of the object to v1beta2";
    if (current && schemaAt(other, [...olderPath(kind, parent), name])) {
      const successor = successorOf(kind, path);
      return `is a v1beta1 field; ${successor ? `v1beta2 calls it ${pathText(successor)}` : "`rollwright convert` shows its v1beta2 form"}`;
    }
    const meant = closest(name, Object.keys(schemaAt(own, parent)?.properties ?? {}));
    return meant ? `unknown field; did you mean ${meant}?` : "unknown field";
  };
  return [...strangers(own, object, [])].slice(0, 100).map((path) => ({ path, message: explain(path) }));
}
