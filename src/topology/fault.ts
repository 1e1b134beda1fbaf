import { InputError } from "../api/errors.ts";
import { TemplateError, UnsupportedTemplate } from "../template/index.ts";

const codes = [
  "ClassNotFound",
  "TemplateNotFound",
  "InvalidClass",
  "InvalidTopology",
  "InvalidVariables",
  "PatchFailed",
  "IncompatibleClass",
  "InvalidUpgrade",
  "ObjectNotFound",
  "ObjectNotOwned",
  "ObjectRefused",
  "UnsupportedExpression",
  "ExtensionUnavailable",
] as const;

export type FaultCode = (typeof codes)[number];

/** Why a topology cannot be built. Its message goes into a condition, so it never holds a variable's value. */
export class Fault extends Error {
  override name = "Fault";
  readonly code: FaultCode;

  constructor(code: FaultCode, message: string) {
    super(message);
    this.code = code;
  }

  /** Reads a condition's message back. */
  static from(text: string): Fault | undefined {
    const code = codes.find((candidate) => text.startsWith(`${candidate}: `));
    return code && new Fault(code, text.slice(code.length + 2));
  }

  /** As a condition's message. Its reason stays upstream's, which alerts are written against. */
  get text(): string {
    return `${this.code}: ${this.message}`.slice(0, 4096);
  }

  /** Whether it can clear with no change to any object, and so is worth retrying. */
  get isTransient(): boolean {
    return this.code === "ExtensionUnavailable" || this.code === "ObjectRefused";
  }
}

/** Runs something that evaluates the user's input, and says where a failure arose. */
export function within<T>(code: FaultCode, place: string, evaluate: () => T): T {
  try {
    return evaluate();
  } catch (error) {
    if (!(error instanceof Fault || error instanceof TemplateError || error instanceof InputError)) throw error;
    const own = error instanceof Fault ? error.code : code;
    throw new Fault(error instanceof UnsupportedTemplate ? "UnsupportedExpression" : own, `${place}: ${error.message}`);
  }
}
