import { entryOf } from "../../api/collections.ts";
import { isObject, type JsonObject } from "../../api/json.ts";
import { exactly, isOpaque, opaqueIn, reveal, Sensitive, Unknown } from "../values.ts";

/** Follows references in a Terraform module. It computes nothing: operators and functions are Terraform's to evaluate. */

/** A module's blocks, as hcl2json gives them: an expression is a string with `${…}` in it. */
export interface Module {
  variables: Map<string, JsonObject>;
  locals: Map<string, unknown>;
  /** Resources, data sources and module calls, by address. */
  blocks: Map<string, { body: JsonObject; file: string }>;
  outputs: Map<string, unknown>;
  /** The modules among the files that it calls, by address. */
  calls: Map<string, Module>;
  moves: { from: string; to: string }[];
}

/** `each`, `count` and the iterators of dynamic blocks. */
export type Bound = Record<string, unknown>;

const step = String.raw`\.[\w-]+|\[(?:"[^"$\\]*"|[\w.-]+)\]`;
const reference = String.raw`[A-Za-z_][\w-]*(?:${step})+`;
const wholeReference = new RegExp(`^${reference}$`);
const readsOutside = /\b(?:file\w*|templatefile|timestamp|plantimestamp|uuid)\(/;

export class Scope {
  readonly #module: Module;
  readonly #inputs: ReadonlyMap<string, unknown>;
  readonly #prefix: string;
  readonly #callers: readonly Module[];
  readonly #known = new Map<string, unknown>();
  readonly #names = new Map<string, string>();
  readonly #children = new Map<string, Scope>();

  /** `prefix` starts the addresses of the module's resources. */
  constructor(module: Module, inputs: ReadonlyMap<string, unknown>, prefix: string, callers = [module]) {
    this.#module = module;
    this.#inputs = inputs;
    this.#prefix = prefix;
    this.#callers = callers;
  }

  evaluate(value: unknown, bound: Bound = {}): unknown {
    if (typeof value === "string") return this.#template(value, bound);
    if (Array.isArray(value)) return value.map((item) => this.evaluate(item, bound));
    if (!isObject(value)) return value;
    const { dynamic, ...rest } = value;
    const entries = Object.entries(rest).map(([key, part]) => [this.#template(key, bound), this.evaluate(part, bound)]);
    if (entries.some(([key]) => isOpaque(key))) return new Unknown("has a key that needs evaluating", exactly(entries));
    for (const [name, blocks] of Object.entries(isObject(dynamic) ? dynamic : {})) {
      const made = [blocks]
        .flat()
        .filter(isObject)
        .flatMap((block) => this.#dynamic(name, block, bound));
      entries.push([
        name,
        made.find(isOpaque) ?? [...[entries.find(([key]) => key === name)?.[1] ?? []].flat(), ...made],
      ]);
    }
    return Object.fromEntries(entries);
  }

  /** The keys and values that a `for_each` goes through. */
  each(expression: unknown, bound: Bound = {}): { key: string; value: unknown }[] | Unknown {
    const items = this.evaluate(expression, bound);
    if (isOpaque(items)) return items instanceof Unknown ? items : new Unknown("is sensitive", exactly(items));
    if (Array.isArray(items))
      return items.map((value, at) => ({ key: typeof value === "string" ? value : `${at}`, value }));
    return Object.entries(items ?? {}).map(([key, value]) => ({ key, value }));
  }

  #dynamic(name: string, { for_each, iterator, content }: JsonObject, bound: Bound): unknown[] {
    const items = this.each(for_each, bound);
    const as = typeof iterator === "string" ? iterator.replace(/[${}]/g, "") : name;
    const made = (item: unknown): unknown => this.evaluate([content].flat()[0], { ...bound, [as]: item });
    if (!(items instanceof Unknown)) return items.map(made);
    return [new Unknown(`is in a dynamic block whose for_each ${items.reason}`, exactly([items, made(items)]))];
  }

  #template(text: string, bound: Bound): unknown {
    if (!/[$%]\{/.test(text)) return text;
    const whole = /^\$\{\s*(?:(?:toset|tomap|tolist|tostring|tonumber)?\((.*)\)|(.*?))\s*\}$/s.exec(text);
    const inner = (whole?.[1] ?? whole?.[2] ?? "").trim();
    if (wholeReference.test(inner)) return this.#follow(inner, bound);
    if (/^\[\s*("[\w.-]*"\s*,?\s*)*\]$/.test(inner)) return [...inner.matchAll(/"(.*?)"/g)].map(([, item]) => item);

    const pieces = text.split(/\$\{\s*([^{}]*?)\s*\}/);
    const isPlain = pieces.every((piece, at) => (at % 2 ? wholeReference.test(piece) : !/[$%]\{|\$$/.test(piece)));
    const parts = isPlain ? pieces.map((piece, at) => (at % 2 ? this.#follow(piece, bound) : piece)) : [];
    if (isPlain && parts.every((part) => typeof reveal(part) !== "object")) {
      const joined = parts.map(reveal).join("");
      return opaqueIn(parts) ? new Sensitive(joined) : joined;
    }
    const uses = [...text.matchAll(new RegExp(reference, "g"))].map(([path]) => this.#follow(path, bound));
    const fingerprint = readsOutside.test(text) ? undefined : exactly([text.replace(/\s+/g, ""), uses]);
    return new Unknown("is an expression that needs evaluating", fingerprint);
  }

  #follow(path: string, bound: Bound): unknown {
    const [root = ""] = /^[\w-]+/.exec(path) ?? [];
    const steps = [...path.matchAll(new RegExp(step, "g"))].map(([text]): unknown => {
      const index = text.slice(1, -1);
      if (text.startsWith(".")) return text.slice(1);
      return wholeReference.test(index) ? this.#follow(index, bound) : index.replaceAll('"', "");
    });
    const [name, ...rest] = steps;
    const within = (value: unknown, keys: unknown[]): unknown =>
      keys.reduce((holder, key) => partOf(holder, key, path), value);
    if (Object.hasOwn(bound, root)) return within(bound[root], steps);
    if (root === "var") return within(this.#variable(String(name)), rest);
    if (root === "local" && this.#module.locals.has(String(name)))
      return within(this.#once(`local.${name}`, this.#module.locals.get(String(name))), rest);

    const attributes = root === "data" ? rest.slice(1) : rest;
    const address = root === "data" ? `data.${name}.${rest[0]}` : `${root}.${name}`;
    if (
      root !== "module" &&
      root !== "local" &&
      attributes.at(-1) === "id" &&
      attributes.length <= 2 &&
      !opaqueIn(steps)
    ) {
      const [key] = attributes.slice(0, -1).map(String);
      const idOf =
        this.#prefix + address + (key === undefined ? "" : `[${/^\d+$/.test(key) ? key : JSON.stringify(key)}]`);
      return new Unknown("is known only after apply", idOf + this.#namesOf(address, key), idOf);
    }
    const body = this.#module.blocks.get(address)?.body;
    const attribute = String(attributes[0]);
    if (body && root !== "module" && Object.hasOwn(body, attribute))
      return within(this.#once(`${address}.${attribute}`, body[attribute]), attributes.slice(1));
    const source = body && this.#once(address, body);
    return new Unknown(
      `refers to ${address}, whose value the files do not give`,
      path + exactly([steps, source, this.#outputsOf(address, source, attributes)]),
    );
  }

  /** What an ID is made of. A data source may find its subject by any of its arguments. */
  #namesOf(address: string, key: string | undefined): string {
    const { for_each, count: _count, ...body } = this.#module.blocks.get(address)?.body ?? {};
    const names = Object.entries(body).filter(([name]) => address.startsWith("data.") || /(?:^|_)name$/.test(name));
    return entryOf(this.#names, `${address}[${key}]`, () => {
      // A block may name itself.
      this.#names.set(`${address}[${key}]`, "");
      const items = for_each === undefined ? [] : this.each(for_each);
      const each = items instanceof Unknown ? items : items.find((item) => item.key === key);
      return exactly(this.evaluate(Object.fromEntries(names), { each, count: { index: Number(key) } }));
    });
  }

  /** The outputs of a local module that a reference may reach, as far as they can be followed. */
  #outputsOf(address: string, inputs: unknown, keys: unknown[]): unknown {
    const module = this.#module.calls.get(address);
    if (!module || this.#callers.includes(module)) return undefined;
    const scope = entryOf(
      this.#children,
      address,
      () => new Scope(module, new Map(Object.entries(inputs ?? {})), "", [...this.#callers, module]),
    );
    const named = [...module.outputs].filter(([name]) => keys.includes(name));
    return (named.length > 0 ? named : [...module.outputs]).map(([name, value]) =>
      scope.#once(`output.${name}`, value),
    );
  }

  #once(key: string, expression: unknown): unknown {
    if (!this.#known.has(key)) {
      this.#known.set(key, new Unknown(`refers to ${key}, which refers to itself`, key));
      this.#known.set(key, this.evaluate(expression));
    }
    return this.#known.get(key);
  }

  #variable(name: string): unknown {
    const declared = this.#module.variables.get(name);
    const given = this.#inputs.get(name);
    const value = given === undefined || (given === null && declared?.nullable === false) ? declared?.default : given;
    if (value === undefined) return new Unknown(`is var.${name}, which has no value in these files`, `var.${name}`);
    // A type can fill in defaults, so what a value leaves out is not known to be unset.
    const fingerprint = exactly([name, declared?.type]);
    const typed = /optional\(/.test(String(declared?.type)) ? withOptionals(value, fingerprint) : value;
    return declared?.sensitive ? new Sensitive(typed) : typed;
  }
}

const typesOf = new WeakMap<object, string>();

function withOptionals(value: unknown, type: string): unknown {
  if (typeof value !== "object" || value === null || isOpaque(value)) return value;
  typesOf.set(value, type);
  for (const part of Object.values(value)) withOptionals(part, type);
  return value;
}

function partOf(holder: unknown, key: unknown, path: string): unknown {
  if (holder instanceof Sensitive || key instanceof Sensitive)
    return new Sensitive(partOf(reveal(holder), reveal(key), path));
  const fingerprint = (): string => exactly([holder, key]);
  if (holder instanceof Unknown) return new Unknown(holder.reason, fingerprint());
  if (key instanceof Unknown) return new Unknown(key.reason, fingerprint());
  const isHolder = typeof holder === "object" && holder !== null;
  if (isHolder && Object.hasOwn(holder, String(key))) return (holder as JsonObject)[String(key)];
  return new Unknown(`is ${path}, which has no value in these files`, path + (isHolder ? typesOf.get(holder) : ""));
}
