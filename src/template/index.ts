/** Go's text/template, for names, patches and bootstrap files. */
import { TemplateError, UnsupportedTemplate } from "./errors.ts";
import { Evaluation } from "./evaluate.ts";
import { goFunctions, type TemplateFunction } from "./functions.ts";
import { memoize } from "./memoize.ts";
import { parse, type Template } from "./parser.ts";
import { sprigFunctions } from "./sprig.ts";

export { TemplateError, UnsupportedTemplate };

export interface TemplateOptions {
  sprig?: boolean;
  /** By default a missing key prints `<no value>`. */
  missingKey?: "invalid" | "error";
}

const plain = new Map(Object.entries(goFunctions));
// sprig has a `slice` of its own, for lists only.
const withSprig = new Map([...[...plain].filter(([name]) => name !== "slice"), ...Object.entries(sprigFunctions)]);
const parsed = memoize(parse);

function prepare(text: string, { sprig }: TemplateOptions): [Template, Map<string, TemplateFunction>] {
  const template = parsed(text);
  const functions = sprig ? withSprig : plain;
  for (const name of template.functions) {
    if (functions.has(name)) continue;
    if (sprig) throw new UnsupportedTemplate(`the function "${name}" is not supported`);
    throw new TemplateError(`the function "${name}" is not defined`);
  }
  return [template, functions];
}

/** Throws for any fault that shows without data. */
export function checkTemplate(text: string, options: TemplateOptions = {}): void {
  prepare(text, options);
}

export function renderTemplate(text: string, data: unknown, options: TemplateOptions = {}): string {
  return new Evaluation(...prepare(text, options), options.missingKey === "error").render(data);
}

const maxNameLength = 63;
const suffixLength = 5;

/** A name from a template, which may use `.random`. One that is too long is cut, and ends in a random suffix. */
export function generateName(template: string, data: object, random: (length: number) => string): string {
  const name = renderTemplate(template, { ...data, random: random(suffixLength) }, { missingKey: "error" });
  return name.length > maxNameLength ? name.slice(0, maxNameLength - suffixLength) + random(suffixLength) : name;
}
