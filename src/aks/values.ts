import { hash } from "node:crypto";
import { isObject, type JsonObject } from "../api/json.ts";

/** Attribute values as Terraform has them: JSON, in which any part may be secret or not known. */

/** A value that Terraform marks sensitive. It can be compared, and prints as "(hidden)". */
export class Sensitive {
  readonly #value: unknown;

  constructor(value: unknown) {
    this.#value = reveal(value);
  }

  static reveal(value: unknown): unknown {
    return value instanceof Sensitive ? value.#value : value;
  }

  toJSON(): string {
    return "(hidden)";
  }
}

export const reveal = Sensitive.reveal;

let unknowns = 0;

/** A value that only Terraform can work out. */
export class Unknown {
  /** Completes a sentence about the attribute. */
  readonly reason: string;
  /** Equal for two values that are sure to turn out equal. */
  readonly fingerprint: string;
  /** The resource whose `id` this is. */
  readonly idOf: string | undefined;

  constructor(reason: string, fingerprint = `#${unknowns++}`, idOf?: string) {
    this.reason = reason;
    this.fingerprint = fingerprint;
    this.idOf = idOf;
  }

  toJSON(): string {
    return this.idOf ? `${this.idOf}.id` : "(unknown)";
  }
}

export type Opaque = Sensitive | Unknown;

export const isOpaque = (value: unknown): value is Opaque => value instanceof Sensitive || value instanceof Unknown;

/** The first part of a value that cannot be shown. With `revealing`, sensitive parts count as known. */
export function opaqueIn(value: unknown, revealing = false): Opaque | undefined {
  const own = revealing ? reveal(value) : value;
  if (isOpaque(own)) return own;
  if (typeof own !== "object" || own === null) return undefined;
  return Object.values(own)
    .map((part) => opaqueIn(part, revealing))
    .find(Boolean);
}

/** The value at a dotted path, through blocks, which are lists of one. Terraform writes "unset" as null or "". */
export function attributeAt(values: unknown, path: string): unknown {
  return path.split(".").reduce(function step(holder: unknown, name): unknown {
    if (holder instanceof Sensitive) {
      const part = step(reveal(holder), name);
      return part === undefined ? undefined : new Sensitive(part);
    }
    if (holder instanceof Unknown) return holder;
    if (Array.isArray(holder)) return step(holder[0], name);
    const part = isObject(holder) && Object.hasOwn(holder, name) ? holder[name] : undefined;
    return reveal(part) === null || reveal(part) === "" ? undefined : part;
  }, values);
}

function canonical(opaque: unknown): unknown {
  const value = reveal(opaque);
  if (value instanceof Unknown) return `?${value.fingerprint}`;
  if (value === undefined || value === null || value === "") return undefined;
  if (typeof value !== "object") return String(value).toLowerCase().replaceAll(" ", "");
  const parts = Object.entries(value).flatMap(([key, part]) => {
    const own = canonical(part);
    return own === undefined ? [] : [[Array.isArray(value) ? "" : key.toLowerCase(), own]];
  });
  return parts.length > 0 ? parts.sort((a, b) => (String(a) < String(b) ? -1 : 1)) : undefined;
}

/** The same for values that mean the same: Azure ignores case and spaces, lists are sets, and false and 0 are unset. It may hold secrets. */
export function fingerprintOf(value: unknown): string {
  const own = canonical(value);
  return own === undefined || own === "false" || own === "0" ? "" : JSON.stringify(own);
}

function spelledOut(this: JsonObject, key: string, written: unknown): unknown {
  const own = reveal(this[key]);
  return own instanceof Unknown ? `?${own.fingerprint}` : this[key] instanceof Sensitive ? own : written;
}

/** The same only for values that are sure to give an expression the same result. A hash, since these nest. */
export const exactly = (value: unknown): string => hash("sha256", JSON.stringify([value], spelledOut));

export function compare(a: unknown, b: unknown): "same" | "different" | "undecided" {
  if (fingerprintOf(a) === fingerprintOf(b)) return "same";
  if (a instanceof Unknown && b instanceof Unknown && a.idOf && b.idOf && a.idOf !== b.idOf) return "different";
  return opaqueIn([a, b], true) ? "undecided" : "different";
}

/** As a report may show it. */
export const printable = (value: unknown): unknown => JSON.parse(JSON.stringify(value ?? null));

export const textOf = (value: unknown): string | undefined =>
  typeof value === "string" || typeof value === "number" ? String(value) : undefined;
