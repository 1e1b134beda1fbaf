import type { OpenApi } from "../../api/conversion/move.ts";
import { isObject } from "../../api/json.ts";
import { schemaAt } from "../../api/openapi.ts";
import { type Path, pathText } from "../../api/problem.ts";
import type { Definition } from "./installation.ts";

/** Holds a stored spec up to the other system's CRD. */

export const specSchemaOf = ({ spec }: Definition): OpenApi | undefined =>
  schemaAt(spec.versions.find(({ storage }) => storage)?.schema.openAPIV3Schema, ["spec"]);

export interface Fit {
  /** Without the empty lists and objects that the schema refuses. To us they mean "unset". */
  value: unknown;
  /** The fields that the API server would drop. */
  unknown: string[];
  missing: string[];
}

export function fitOf(spec: unknown, root: OpenApi | undefined): Fit {
  const [unknown, missing]: [string[], string[]] = [[], []];

  function fitObject(value: object, schema: OpenApi, path: Path): unknown {
    const fields = Object.entries(value).flatMap(([name, field]) => {
      const known = schemaAt(schema, [name]);
      if (!known && !schema["x-kubernetes-preserve-unknown-fields"]) unknown.push(pathText([...path, name]));
      const fitted = fitValue(field, known, [...path, name]);
      return fitted === undefined ? [] : [[name, fitted] as const];
    });
    const optional = path.length > 1 && typeof path.at(-1) === "string";
    if (fields.length === 0 && optional && (schema.minProperties || schema.required)) return undefined;
    const result = Object.fromEntries(fields);
    for (const name of schema.required ?? []) if (!(name in result)) missing.push(pathText([...path, name]));
    return result;
  }

  function fitValue(value: unknown, schema: OpenApi | undefined, path: Path): unknown {
    if (!schema) return value;
    if (isObject(value)) return fitObject(value, schema, path);
    if (!Array.isArray(value)) return value;
    if (value.length === 0 && schema.minItems) return undefined;
    return value.map((item, index) => fitValue(item, schema.items, [...path, index]));
  }

  return { value: fitValue(spec, root, ["spec"]), unknown, missing };
}
