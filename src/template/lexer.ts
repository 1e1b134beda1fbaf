import { TemplateError, UnsupportedTemplate } from "./errors.ts";

export interface Token {
  kind: "string" | "number" | "field" | "variable" | "word" | "symbol";
  /** A string's decoded value; otherwise the token as written. */
  text: string;
  /** Whether it follows the token before it with no space between. */
  joined: boolean;
}

/** Literal text, or the tokens of one `{{ action }}`. */
export type Piece = string | Token[];

const space = "[ \\t\\r\\n]";
const name = "[\\p{L}\\p{Nd}_]";
const close = new RegExp(`${space}*}}|${space}+-}}${space}*`, "y");
const comment = new RegExp(`/\\*(?:(?!\\*/)[^])*\\*/(?:}}|${space}-}}${space}*)`, "y");
const token = new RegExp(
  `(${space}*)(?:(?<string>"(?:[^"\\\\\\n]|\\\\.)*"|\`[^\`]*\`)|(?<number>[+-]?\\.?\\d(?:[eE][+-]|[\\w.])*)` +
    `|(?<field>\\.${name}*)|(?<variable>\\$${name}*)|(?<word>${name}+)|(?<symbol>:=|[=|(),']))`,
  "uy",
);
const kinds = ["string", "number", "field", "variable", "word", "symbol"] as const;
const isSpace = (character: string | undefined): boolean => character !== undefined && " \t\r\n".includes(character);

export function* lex(text: string): Generator<Piece> {
  let at = 0;
  const take = (pattern: RegExp): RegExpExecArray | null => {
    pattern.lastIndex = at;
    const match = pattern.exec(text);
    if (match) at = pattern.lastIndex;
    return match;
  };
  for (let open = text.indexOf("{{"); open >= 0; open = text.indexOf("{{", at)) {
    const trims = text[open + 2] === "-" && isSpace(text[open + 3]);
    let end = open;
    while (trims && end > at && isSpace(text[end - 1])) end--;
    yield text.slice(at, end);
    at = open + (trims ? 4 : 2);
    if (take(comment)) continue;
    const tokens: Token[] = [];
    while (!take(close)) {
      const match = take(token);
      const kind = kinds.find((candidate) => match?.groups?.[candidate] !== undefined);
      if (!match || !kind) throw new TemplateError(`bad action on line ${text.slice(0, at).split("\n").length}`);
      const written = match.groups?.[kind] ?? "";
      if (written === "'") throw new UnsupportedTemplate("character constants are not supported");
      tokens.push({ kind, text: kind === "string" ? unquote(written) : written, joined: !match[1] });
    }
    yield tokens;
  }
  yield text.slice(at);
}

function unquote(written: string): string {
  const body = written.slice(1, -1);
  if (written[0] === "`") return body.replaceAll("\r", "");
  return body.replace(/\\(x[\da-fA-F]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8}|[0-7]{3}|.)/g, (_, code: string) => {
    const simple = '\x07\b\f\n\r\t\v\\"'['abfnrtv\\"'.indexOf(code)];
    if (simple) return simple;
    const point = /^\d/.test(code) ? Number.parseInt(code, 8) : Number.parseInt(code.slice(1), 16);
    if (code.length === 1 || point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff)) {
      throw new TemplateError(`bad escape \\${code}`);
    }
    if (point > 0x7f && !/^u/i.test(code)) throw new UnsupportedTemplate("escapes for raw bytes are not supported");
    return String.fromCodePoint(point);
  });
}
