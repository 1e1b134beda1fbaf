/** Go's regular expressions, through a port of its engine: the same syntax and matches, with no backtracking. */
import { createRequire } from "node:module";
import type { Matcher, RE2JS } from "re2js";
import type { Budget } from "./budget.ts";
import { TemplateError } from "./errors.ts";
import { memoize } from "./memoize.ts";
import { checkSize } from "./values.ts";

const compile = memoize(
  (pattern: string): { regex?: RE2JS } => {
    const library: typeof import("re2js") = createRequire(import.meta.url)("re2js");
    try {
      return { regex: library.RE2JS.compile(pattern) };
    } catch {
      return {};
    }
  },
  ({ regex }) => regex?.programSize() ?? 0,
);

/** The pattern, with one search of this many characters paid for. Each may visit the whole compiled program. */
function prepared(pattern: string, characters: number, budget: Budget): RE2JS {
  budget.spendOnce(`parse ${pattern}`, 100 * pattern.length);
  const { regex } = compile(pattern);
  if (!regex) throw new TemplateError("bad regular expression");
  budget.spendOnce(`compile ${pattern}`, 10 * regex.programSize());
  budget.spend(10 + (characters * regex.programSize()) / 10);
  return regex;
}

export const isMatch = (pattern: string, text: string, budget: Budget): boolean =>
  prepared(pattern, text.length, budget).test(text);

/** Successive matches. As in Go, an empty match right after another does not count. */
export function* matchesOf(pattern: string, text: string, budget: Budget): Generator<Matcher> {
  const matcher = prepared(pattern, text.length, budget).matcher(text);
  // Only a repetition can read far past the match that it settles for, as `a*b|a` does.
  const readsAhead = /[*+{]/.test(pattern);
  for (let from = 0, previousEnd = -1; from <= text.length && matcher.find(from); ) {
    const [start, end] = [matcher.start(), matcher.end()];
    if (end > previousEnd) yield matcher;
    previousEnd = end;
    from = end > start ? end : end + ((text.codePointAt(end) ?? 0) > 0xffff ? 2 : 1);
    prepared(pattern, readsAhead ? text.length - end : pattern.length, budget);
  }
}

export function replaceMatches(
  pattern: string,
  text: string,
  replace: (match: Matcher) => string,
  budget: Budget,
): string {
  let result = "";
  let copied = 0;
  for (const match of matchesOf(pattern, text, budget)) {
    result += text.slice(copied, match.start()) + replace(match);
    copied = match.end();
    checkSize(result.length);
  }
  return result + text.slice(copied);
}

/** Fills in `$1`, `${name}` and `$$`. A group that does not exist is empty. */
export function expand(replacement: string, match: Matcher, budget: Budget): string {
  budget.spend(replacement.length);
  const names = match.pattern().namedGroups();
  let size = 0;
  return replacement.replace(/\$(?:\$|([\p{L}\p{Nd}_]+)|\{([\p{L}\p{Nd}_]+)\})/gu, (_, bare, braced) => {
    const name: string | undefined = bare ?? braced;
    if (name === undefined) return "$";
    const group = /^(0|[1-9]\d*)$/.test(name) ? Number(name) : names[name];
    const text = typeof group === "number" && group <= match.groupCount() ? (match.group(group) ?? "") : "";
    size += text.length;
    checkSize(size);
    return text;
  });
}
