/** Go's regular expressions, through a port of its engine: the same syntax and matches, in linear time. */
import { createRequire } from "node:module";
import type { Matcher, RE2JS } from "re2js";
import { TemplateError } from "./errors.ts";
import { memoize } from "./memoize.ts";
import { checkSize } from "./values.ts";

export const compileRegex = memoize((pattern: string): RE2JS => {
  const library: typeof import("re2js") = createRequire(import.meta.url)("re2js");
  try {
    return library.RE2JS.compile(pattern);
  } catch {
    throw new TemplateError("bad regular expression");
  }
});

/** Successive matches. As in Go, an empty match right after another does not count. */
export function* matchesOf(pattern: string, text: string): Generator<Matcher> {
  const matcher = compileRegex(pattern).matcher(text);
  for (let from = 0, previousEnd = -1; from <= text.length && matcher.find(from); ) {
    const [start, end] = [matcher.start(), matcher.end()];
    if (end > previousEnd) yield matcher;
    previousEnd = end;
    from = end > start ? end : end + ((text.codePointAt(end) ?? 0) > 0xffff ? 2 : 1);
  }
}

export function replaceMatches(pattern: string, text: string, replace: (match: Matcher) => string): string {
  let result = "";
  let copied = 0;
  for (const match of matchesOf(pattern, text)) {
    result += text.slice(copied, match.start()) + replace(match);
    copied = match.end();
    checkSize(result.length);
  }
  return result + text.slice(copied);
}

/** Fills in `$1`, `${name}` and `$$`. A group that does not exist is empty. */
export function expand(pattern: string, replacement: string, match: Matcher): string {
  const names = compileRegex(pattern).namedGroups();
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
