import { isObject } from "./json.ts";

/** Field names and list positions, from the top of an object. */
export type Path = readonly (string | number)[];

/** What is wrong with a field. The message never holds the field's value, which may be secret. */
export interface Problem {
  path: Path;
  message: string;
}

function stepText(step: string | number): string {
  if (typeof step === "number") return `[${step}]`;
  return /^[\w-]{1,80}$/.test(step) ? `.${step}` : `[${JSON.stringify(step.slice(0, 320))}]`;
}

export const pathText = (path: Path): string => path.map(stepText).join("").replace(/^\./, "");

export const problemText = ({ path, message }: Problem): string => `${pathText(path)}: ${message}`;

export const childOf = (value: unknown, step: string | number): unknown =>
  (isObject(value) || Array.isArray(value)) && Object.hasOwn(value, step)
    ? (value as Record<string, unknown>)[step]
    : undefined;

export const follow = (value: unknown, path: Path): unknown => path.reduce(childOf, value);
