import { TemplateError, UnsupportedTemplate } from "./errors.ts";
import { lex, type Piece, type Token } from "./lexer.ts";

export type Operand =
  | { kind: "constant"; value: unknown }
  | { kind: "function"; name: string }
  | { kind: "variable"; name: string }
  | { kind: "dot" }
  | { kind: "fields"; of: Operand; names: string[] }
  | Pipeline;

export interface Pipeline {
  kind: "pipeline";
  commands: [Operand, ...Operand[]][];
  variables: string[];
  /** `=` rather than `:=`. */
  assigns: boolean;
}

export type Node =
  | string
  | Pipeline
  | { kind: "if" | "with" | "range"; pipeline: Pipeline; body: Node[]; otherwise: Node[] }
  | { kind: "break" | "continue" }
  | { kind: "template"; name: string; pipeline: Pipeline | undefined };

export interface Template {
  body: Node[];
  definitions: Map<string, Node[]>;
  functions: Set<string>;
}

export const maxDepth = 100;
const constants = new Map<string, unknown>([
  ["true", true],
  ["false", false],
  ["nil", undefined],
]);

export const parse = (text: string): Template => new Parser(text).template();

class Parser {
  readonly #pieces: Iterator<Piece, undefined>;
  readonly #definitions = new Map<string, Node[]>();
  readonly #functions = new Set<string>();
  #tokens: Token[] = [];
  #at = 0;
  #variables = ["$"];
  #loops = 0;
  #depth = 0;

  constructor(text: string) {
    this.#pieces = lex(text);
  }

  template(): Template {
    const [body, closer] = this.#list();
    if (closer) throw new TemplateError(`unexpected {{${closer}}}`);
    return { body, definitions: this.#definitions, functions: this.#functions };
  }

  /** Nodes up to `end`, `else` or the end of the text. */
  #list(): [Node[], "end" | "else" | undefined] {
    const nodes: Node[] = [];
    for (let piece = this.#pieces.next().value; piece !== undefined; piece = this.#pieces.next().value) {
      if (typeof piece === "string") {
        if (piece) nodes.push(piece);
        continue;
      }
      this.#tokens = piece;
      this.#at = 0;
      if (this.#accept("else")) return [nodes, "else"];
      if (this.#accept("end")) {
        this.#finish();
        return [nodes, "end"];
      }
      nodes.push(this.#action());
    }
    return [nodes, undefined];
  }

  #action(): Node {
    const control = this.#accept("if", "with", "range");
    if (control) return this.#nested(() => this.#control(control));
    const jump = this.#accept("break", "continue");
    if (jump) {
      if (this.#loops === 0) throw new TemplateError(`{{${jump}}} outside {{range}}`);
      this.#finish();
      return { kind: jump };
    }
    const named = this.#accept("define", "block", "template");
    return named ? this.#nested(() => this.#named(named)) : this.#wholePipeline();
  }

  #control(kind: "if" | "with" | "range"): Node {
    const inScope = this.#variables.length;
    const pipeline = this.#wholePipeline(kind === "range");
    if (kind === "range") this.#loops++;
    const [body, closer] = this.#list();
    if (kind === "range") this.#loops--;
    if (!closer) throw new TemplateError(`{{${kind}}} has no {{end}}`);
    let otherwise: Node[] = [];
    if (closer === "else") {
      otherwise = kind !== "range" && this.#accept(kind) ? [this.#nested(() => this.#control(kind))] : this.#toEnd();
    }
    this.#variables.length = inScope;
    return { kind, pipeline, body, otherwise };
  }

  #named(keyword: "define" | "block" | "template"): Node {
    const name = this.#tokens[this.#at++];
    if (name?.kind !== "string") throw new TemplateError(`{{${keyword}}} needs a quoted name`);
    const takesData = keyword === "block" || (keyword === "template" && this.#at < this.#tokens.length);
    const pipeline = takesData ? this.#wholePipeline() : undefined;
    if (keyword === "define" && this.#depth > 1) throw new TemplateError("{{define}} must be at the top level");
    if (keyword !== "template") {
      if (this.#definitions.has(name.text)) throw new UnsupportedTemplate(`"${name.text}" is defined twice`);
      const outer = [this.#variables, this.#loops] as const;
      [this.#variables, this.#loops] = [["$"], 0];
      this.#definitions.set(name.text, this.#toEnd());
      [this.#variables, this.#loops] = outer;
    }
    return keyword === "define" ? "" : { kind: "template", name: name.text, pipeline };
  }

  #toEnd(): Node[] {
    this.#finish();
    const [nodes, closer] = this.#list();
    if (closer !== "end") throw new TemplateError("missing {{end}}");
    return nodes;
  }

  #wholePipeline(inRange = false): Pipeline {
    const pipeline = this.#pipeline(inRange);
    this.#finish();
    return pipeline;
  }

  #pipeline(inRange: boolean): Pipeline {
    const [first, second, third] = this.#tokens.slice(this.#at, this.#at + 3);
    const pair = inRange && second?.text === "," && third?.kind === "variable";
    const start = this.#at;
    this.#at += pair ? 3 : 1;
    const operator = first?.kind === "variable" ? this.#accept(":=", "=") : undefined;
    const variables = first && operator ? [first.text, ...(pair ? [third.text] : [])] : [];
    if (!operator) this.#at = start;
    this.#variables.push(...variables);
    const commands = [this.#command()];
    while (this.#accept("|") && this.#at < this.#tokens.length && !this.#sees(")")) commands.push(this.#command());
    if (commands.slice(1).some(([head]) => head.kind === "constant" || head.kind === "dot")) {
      throw new TemplateError("only a function can follow |");
    }
    return { kind: "pipeline", commands, variables, assigns: operator === "=" };
  }

  #command(): [Operand, ...Operand[]] {
    const command: [Operand, ...Operand[]] = [this.#operand()];
    while (this.#at < this.#tokens.length && !this.#sees("|") && !this.#sees(")")) {
      if (this.#tokens[this.#at]?.joined) throw new TemplateError("operands must be separated by spaces");
      command.push(this.#operand());
    }
    return command;
  }

  #operand(): Operand {
    const term = this.#term();
    const names: string[] = [];
    for (let next = this.#tokens[this.#at]; next?.kind === "field" && next.joined; next = this.#tokens[++this.#at]) {
      if (term.kind === "constant" || term.kind === "dot" || next.text === ".") throw new TemplateError("unexpected .");
      names.push(next.text.slice(1));
    }
    if (term.kind === "fields") return { ...term, names: [...term.names, ...names] };
    return names.length > 0 ? { kind: "fields", of: term, names } : term;
  }

  #term(): Operand {
    if (this.#accept("(")) {
      const pipeline = this.#nested(() => this.#pipeline(false));
      if (!this.#accept(")")) throw new TemplateError("unclosed (");
      return pipeline;
    }
    const { kind, text } = this.#tokens[this.#at++] ?? { kind: "symbol", text: "}}" };
    switch (kind) {
      case "string":
        return { kind: "constant", value: text };
      case "number":
        return { kind: "constant", value: numberFrom(text) };
      case "field":
        return text === "." ? { kind: "dot" } : { kind: "fields", of: { kind: "dot" }, names: [text.slice(1)] };
      case "variable":
        if (!this.#variables.includes(text)) throw new TemplateError(`undefined variable ${text}`);
        return { kind: "variable", name: text };
      case "word":
        if (constants.has(text)) return { kind: "constant", value: constants.get(text) };
        this.#functions.add(text);
        return { kind: "function", name: text };
      case "symbol":
        throw new TemplateError(`unexpected ${text}`);
    }
  }

  #sees(text: string): boolean {
    const token = this.#tokens[this.#at];
    return token?.text === text && token.kind !== "string";
  }

  #accept<T extends string>(...texts: T[]): T | undefined {
    const found = texts.find((text) => this.#sees(text));
    if (found) this.#at++;
    return found;
  }

  #finish(): void {
    const extra = this.#tokens[this.#at];
    if (extra) throw new TemplateError(`unexpected ${extra.text}`);
  }

  #nested<T>(parse: () => T): T {
    if (++this.#depth > maxDepth) throw new UnsupportedTemplate(`it nests more than ${maxDepth} deep`);
    const result = parse();
    this.#depth--;
    return result;
  }
}

function numberFrom(text: string): bigint | number {
  const digits = text.replace(/^[+-]/, "");
  if (/^(0[0-7]{0,20}|[1-9]\d{0,17}|0x[\da-f]{1,15})$/i.test(digits)) {
    return BigInt(digits.replace(/^0(?=\d)/, "0o")) * (text[0] === "-" ? -1n : 1n);
  }
  if (/^[\d.eE+-]+$/.test(digits) && /[.eE]/.test(digits) && Number.isFinite(Number(text))) return Number(text);
  throw new UnsupportedTemplate(`the number ${text} is not supported`);
}
