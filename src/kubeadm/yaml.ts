/**
 * YAML that survives cloud-init, which runs Jinja over the text before it parses it. A general
 * emitter escapes the quotes inside `{{ ds.meta_data["name"] }}`, and leaves the shell's `${#list}` to
 * open a Jinja comment that swallows the document. Here a Jinja tag is written untouched, an opener that
 * nothing closes is hidden from Jinja, and no string can be read as anything but itself.
 */
import { isObject } from "../api/json.ts";

const plain = /^(?!(?:y|n|yes|no|on|off|true|false|null)$)[a-z/][\w./:@=,+-]*(?<!:)$/i;
/** What YAML 1.1 refuses, or takes for a line break, unless it is escaped. */
const unprintable = /[^\t\n -~\u00a0-\u2027\u202a-\ufefe\uff00-\ufffd]/;
const closers: Record<string, string> = { "{": "}}", "%": "%}", "#": "#}" };
const openers = /\{(?=([{%#]))/g;

const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

function lastClosers(text: string): Record<string, number> {
  return Object.fromEntries(Object.entries(closers).map(([mark, closer]) => [mark, text.lastIndexOf(closer)]));
}

const hasStrayOpener = (text: string): boolean =>
  !text.includes("endraw") &&
  Object.entries(lastClosers(text)).some(([mark, closedAt]) => text.lastIndexOf(`{${mark}`) > closedAt);

function quoted(text: string): string {
  const json = JSON.stringify(text).replace(new RegExp(unprintable, "g"), escaped);
  if (!json.includes("{")) return json;
  const closedAt = lastClosers(json);
  return json.replace(openers, (brace, mark, at) => (at > (closedAt[mark] ?? -1) ? escaped(brace) : brace));
}

const inline = (text: string): string => (plain.test(text) ? text : quoted(text));

function scalar(text: string, indent: string): string {
  const hasBrace = text.includes("{");
  const wantsBlock = text.includes("\n") || (hasBrace && /\{[{%]/.test(text));
  if (!wantsBlock || !text.trim() || unprintable.test(text) || (hasBrace && hasStrayOpener(text))) return inline(text);
  const ending = text.endsWith("\n\n") ? "+" : text.endsWith("\n") ? "" : "-";
  const lines = ending === "-" ? text : text.slice(0, -1);
  return `|${/^\s/.test(text) ? "2" : ""}${ending}\n${indent}  ${lines.replaceAll("\n", `\n${indent}  `)}`;
}

/** The value's text, whose first line continues the current one. */
function node(value: unknown, indent: string): string {
  const lines: string[] = [];
  if (Array.isArray(value)) {
    for (const item of value) lines.push(`- ${node(item, typeof item === "string" ? indent : `${indent}  `)}`);
    return lines.join(`\n${indent}`) || "[]";
  }
  if (!isObject(value)) return typeof value === "string" ? scalar(value, indent) : String(value);
  for (const key of Object.keys(value).sort()) {
    const field = value[key];
    if (field === undefined) continue;
    const inner = isObject(field) ? `${indent}  ` : indent;
    const text = node(field, inner);
    const nested = typeof field === "object" && field !== null && text !== "[]" && text !== "{}";
    lines.push(`${inline(key)}:${nested ? `\n${inner}` : " "}${text}`);
  }
  return lines.join(`\n${indent}`) || "{}";
}

/** One document, laid out as Go tools write it, since boot scripts edit kubeadm's files with `sed`. */
export const toYaml = (value: object): string => `${node(value, "")}\n`;
