import { InputError } from "../api/errors.ts";
import { LimitError, limits } from "./limits.ts";

/** Finds where documents and the items of Lists begin and end, so that each is parsed alone, whatever the file's size. */

export interface Span {
  start: number;
  end: number;
  line: number;
  /** About how many it holds. Counted only for JSON, whose parser cannot be stopped halfway. */
  values?: number;
}

export interface DocumentSpan extends Span {
  /** The entries of a top-level `items` list. The document is still well formed without them. */
  items: Span[];
}

const [tab, newline, carriageReturn, space, quote, hash, comma, dash, dot, backslash] = Buffer.from('\t\n\r "#,-.\\');
const [openBrace, closeBrace, openBracket, closeBracket, apostrophe] = Buffer.from("{}[]'");

const isBlank = (byte: number | undefined): boolean =>
  byte === space || byte === newline || byte === carriageReturn || byte === tab || byte === undefined;

function checkCount(count: number, path: string): void {
  if (count > limits.documents) throw new LimitError(path, `more than ${limits.documents} documents`);
}

/** The values of a JSON file, which may follow one another, or undefined if the file is not JSON. */
export function splitJson(bytes: Buffer, path: string): DocumentSpan[] | undefined {
  const documents: DocumentSpan[] = [];
  let document: DocumentSpan = { start: 0, end: 0, line: 1, items: [] };
  let item: Span = document;
  let [line, depth, values, spans, lastString] = [1, 0, 0, 0, 0];
  let inItems = false;
  for (let at = 0, end = bytes.length; at < end; at++) {
    const byte = bytes[at];
    if (byte === space) continue;
    if (byte === quote && depth > 0) {
      lastString = at;
      for (at++; at < end && bytes[at] !== quote; at++) if (bytes[at] === backslash) at++;
    } else if (byte === newline) {
      line++;
    } else if (byte === openBrace || byte === openBracket) {
      if (++depth > limits.nesting)
        throw new LimitError(`${path}:${line}`, `nested more than ${limits.nesting} levels deep`);
      values++;
      if (depth === 2)
        inItems = byte === openBracket && bytes.toString("latin1", lastString, lastString + 7) === '"items"';
      else if (depth === 1 || (depth === 3 && inItems)) {
        checkCount(++spans, path);
        item = { start: at, end: at, line, values };
        if (depth === 3) document.items.push(item);
        else document = { ...item, items: [] };
      }
    } else if (depth === 0) {
      if (!isBlank(byte)) return undefined;
    } else if (byte === closeBrace || byte === closeBracket) {
      depth--;
      const closed = depth === 0 ? document : depth === 2 && inItems ? item : undefined;
      if (!closed) continue;
      closed.end = at + 1;
      closed.values = values - (closed.values ?? 0);
      if (depth === 0) documents.push(document);
    } else if (byte === comma) {
      values++;
    } else if (byte === hash || byte === apostrophe) {
      return undefined;
    }
  }
  if (depth > 0) throw new InputError(`${path}:${line}: not valid JSON: it ends inside a value, as if cut short`);
  return documents;
}

const isMarker = (bytes: Buffer, at: number, mark: number | undefined): boolean =>
  bytes[at] === mark && bytes[at + 1] === mark && bytes[at + 2] === mark && isBlank(bytes[at + 3]);

/** The documents of a YAML file that hold more than comments. */
export function splitYaml(bytes: Buffer, path: string): DocumentSpan[] {
  const documents: DocumentSpan[] = [];
  let document: DocumentSpan | undefined;
  let item: Span | undefined;
  let itemIndent: number | "next" | undefined;
  let spans = 0;
  for (let start = 0, next = 0, line = 1; start < bytes.length; start = next, line++) {
    // Files that were joined with `cat` keep their byte order marks.
    if (bytes[start] === 0xef && bytes[start + 1] === 0xbb && bytes[start + 2] === 0xbf) start += 3;
    const marker = isMarker(bytes, start, dash) || isMarker(bytes, start, dot);
    if (marker) {
      document = item = itemIndent = undefined;
      start += 3;
    }
    let first = start;
    while (bytes[first] === space || bytes[first] === tab) first++;
    next = first;
    while (next < bytes.length && bytes[next] !== newline && bytes[next] !== carriageReturn) next++;
    next = Math.min(bytes.length, next + (bytes[next] === carriageReturn && bytes[next + 1] === newline ? 2 : 1));
    if (isBlank(bytes[first]) || bytes[first] === hash) {
      // Such a line may be part of a block scalar.
      if (document) document.end = next;
      if (item) item.end = next;
      continue;
    }
    if (!document) {
      if (bytes.toString("latin1", start, start + 5) === "%YAML") continue;
      checkCount(++spans, path);
      document = { start, end: next, line, items: [] };
      documents.push(document);
    }
    document.end = next;
    const indent = first - start;
    if (bytes[first] === dash && isBlank(bytes[first + 1]) && (itemIndent === "next" || itemIndent === indent)) {
      checkCount(++spans, path);
      itemIndent = indent;
      item = { start, end: next, line };
      document.items.push(item);
    } else if (item && indent > Number(itemIndent)) {
      item.end = next;
    } else {
      const opensItems = indent === 0 && next - start <= 8 && bytes.toString("latin1", start, next).trim() === "items:";
      item = undefined;
      itemIndent = opensItems && document.items.length === 0 ? "next" : undefined;
    }
  }
  return documents;
}
