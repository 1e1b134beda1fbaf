import { isObject } from "../api/json.ts";
import { Budget } from "./budget.ts";
import { TemplateError, UnsupportedTemplate } from "./errors.ts";
import { show } from "./format.ts";
import type { TemplateFunction } from "./functions.ts";
import { maxDepth, type Node, type Operand, type Pipeline, type Template } from "./parser.ts";
import { checkSize, entryOf, isNil, isTruthy, sortedKeys, typeName, wrongType } from "./values.ts";

/** A step costs 100, and each character or item that a function is given costs 1 or 10. */
const maxWork = 30_000_000;

type Jump = "break" | "continue" | undefined;

/** One rendering of a template. */
export class Evaluation {
  readonly #template: Template;
  readonly #functions: Map<string, TemplateFunction>;
  readonly #strict: boolean;
  readonly #budget = new Budget(maxWork, "it takes too many steps");
  #variables: { name: string; value: unknown }[] = [];
  #output = "";
  #depth = 0;

  constructor(template: Template, functions: Map<string, TemplateFunction>, strict: boolean) {
    this.#template = template;
    this.#functions = functions;
    this.#strict = strict;
  }

  render(data: unknown): string {
    this.#enter(this.#template.body, data);
    return this.#output;
  }

  #enter(body: Node[], data: unknown): void {
    const outer = this.#variables;
    this.#variables = [{ name: "$", value: data }];
    this.#walk(body, data);
    this.#variables = outer;
  }

  #walk(nodes: Node[], dot: unknown): Jump {
    if (++this.#depth > 2 * maxDepth) throw new UnsupportedTemplate("it calls templates too deeply");
    let jump: Jump;
    for (const node of nodes) jump ??= this.#run(node, dot);
    this.#budget.spend(100 + nodes.length);
    this.#depth--;
    return jump;
  }

  #run(node: Node, dot: unknown): Jump {
    if (typeof node === "string") return void this.#write(node);
    switch (node.kind) {
      case "break":
      case "continue":
        return node.kind;
      case "pipeline": {
        const value = this.#pipeline(node, dot);
        if (node.variables.length === 0) this.#write(isNil(value) ? "<no value>" : show(this.#weigh(value)));
        return undefined;
      }
      case "template": {
        const body = this.#template.definitions.get(node.name);
        if (!body) throw new TemplateError(`template "${node.name}" is not defined`);
        return void this.#enter(body, node.pipeline && this.#pipeline(node.pipeline, dot));
      }
      default: {
        const inScope = this.#variables.length;
        const value = this.#pipeline(node.pipeline, dot);
        const enters = node.kind === "range" ? this.#range(node.pipeline, node.body, value) : this.#isTruthy(value);
        let jump: Jump;
        if (!enters) jump = this.#walk(node.otherwise, dot);
        else if (node.kind !== "range") jump = this.#walk(node.body, node.kind === "with" ? value : dot);
        this.#variables.length = inScope;
        return jump;
      }
    }
  }

  /** Whether there was anything to range over. */
  #range({ variables }: Pipeline, body: Node[], collection: unknown): boolean {
    const inScope = this.#variables.length;
    let entered = false;
    if (isObject(collection)) this.#budget.spend(100 * Object.keys(collection).length);
    for (const entry of entriesOf(collection, variables.length)) {
      entered = true;
      for (const [at, name] of variables.entries()) this.#variable(name).value = entry.at(at - variables.length);
      const jump = this.#walk(body, entry[1]);
      this.#variables.length = inScope;
      if (jump === "break") break;
    }
    return entered;
  }

  #pipeline({ commands, variables, assigns }: Pipeline, dot: unknown): unknown {
    let piped: unknown[] = [];
    for (const [head, ...args] of commands) {
      if (head.kind === "function") {
        piped = [this.#call(head.name, args, piped, dot)];
      } else {
        if (args.length + piped.length > 0) throw new TemplateError("only a function takes arguments");
        if (head.kind === "constant" && head.value === undefined) throw new TemplateError("nil is not a command");
        piped = [this.#operand(head, dot)];
      }
    }
    const value = piped[0] ?? undefined;
    for (const name of variables) {
      if (assigns) this.#variable(name).value = value;
      else this.#variables.push({ name, value });
    }
    return value;
  }

  #operand(operand: Operand, dot: unknown): unknown {
    this.#budget.spend(100);
    switch (operand.kind) {
      case "constant":
        return operand.value;
      case "dot":
        return dot;
      case "variable":
        return this.#variable(operand.name).value;
      case "function":
        return this.#call(operand.name, [], [], dot);
      case "pipeline":
        return this.#pipeline(operand, dot);
      case "fields":
        return operand.names.reduce((value, name) => this.#field(value, name), this.#operand(operand.of, dot));
    }
  }

  #field(value: unknown, name: string): unknown {
    if (value !== undefined && !isObject(value)) throw new TemplateError(`a ${typeName(value)} has no field ${name}`);
    const found = value && entryOf(value, name);
    if (found === undefined && this.#strict) throw new TemplateError(`there is no key "${name}"`);
    return found;
  }

  #call(name: string, operands: Operand[], piped: unknown[], dot: unknown): unknown {
    const args: unknown[] = [];
    for (const operand of operands) {
      const value = this.#operand(operand, dot);
      if ((name === "and" || name === "or") && this.#isTruthy(value) === (name === "or")) return value;
      args.push(value);
    }
    args.push(...piped);
    this.#weigh(args);
    try {
      return this.#functions.get(name)?.(args, this.#budget);
    } catch (error) {
      if (error instanceof TemplateError) error.message = `${name}: ${error.message}`;
      throw error;
    }
  }

  #variable(name: string): { value: unknown } {
    this.#budget.spend(this.#variables.length);
    const variable = this.#variables.findLast((candidate) => candidate.name === name);
    if (!variable) throw new TemplateError(`undefined variable ${name}`);
    return variable;
  }

  #write(text: string): void {
    this.#output += text;
    checkSize(this.#output.length);
  }

  /** Charges for a value's whole size: lists that share their parts can be far larger than their making. */
  #weigh(value: unknown, depth = 0): unknown {
    if (depth > maxDepth) throw new UnsupportedTemplate(`it builds a value more than ${maxDepth} deep`);
    this.#budget.spend(typeof value === "string" ? 10 + value.length : 10);
    if (typeof value !== "object" || value === null) return value;
    for (const item of Array.isArray(value) ? value : Object.entries(value).flat()) this.#weigh(item, depth + 1);
    return value;
  }

  /** Whether a map is empty takes a look at all of its keys. */
  #isTruthy(value: unknown): boolean {
    if (isObject(value)) this.#budget.spend(10 * Object.keys(value).length);
    return isTruthy(value);
  }
}

function* entriesOf(collection: unknown, variables: number): Generator<[unknown, unknown]> {
  if (Array.isArray(collection)) for (const [at, item] of collection.entries()) yield [BigInt(at), item ?? null];
  else if (isObject(collection)) for (const key of sortedKeys(collection)) yield [key, collection[key]];
  else if (typeof collection === "bigint" && variables < 2) for (let at = 0n; at < collection; at++) yield [at, at];
  else if (collection !== undefined) throw wrongType("something to range over", collection);
}
