import { InputError } from "../api/errors.ts";
import { isObject, type JsonObject } from "../api/json.ts";
import { checkMemory, LimitError, limits, megabytes } from "./limits.ts";
import { readSources, type Source } from "./sources.ts";
import { type DocumentSpan, type Span, splitJson, splitYaml } from "./split.ts";
import { parseYaml } from "./yaml.ts";

/** A parsed document, or one item of a List. */
export interface Document {
  value: unknown;
  source: Source;
  /** Where it begins. */
  line: number;
}

export const placeOf = ({ source, line }: Omit<Document, "value">): string => `${source.path}:${line}`;

function parseJson(text: string, file: string, line: number): unknown {
  try {
    return JSON.parse(text);
  } catch {
    // Like kubectl, try it as YAML in flow style. That parser also names a line, and quotes nothing.
    if (text.length > limits.yamlDocumentBytes) throw new InputError(`${file}:${line}: not valid JSON`);
    return parseYaml(text, file, line);
  }
}

const isList = (value: unknown): value is JsonObject =>
  isObject(value) && typeof value.kind === "string" && value.kind.endsWith("List") && "items" in value;

/** The API server leaves the kind off the items of a typed list, such as a PodList. */
function typedBy(list: JsonObject, item: unknown): unknown {
  if (list.kind === "List" || !isObject(item) || item.kind !== undefined) return item;
  return { apiVersion: list.apiVersion, kind: String(list.kind).slice(0, -"List".length), ...item };
}

function* flattened(document: Document): Generator<Document> {
  const { value } = document;
  if (!isList(value)) {
    if (value !== null) yield document;
    return;
  }
  const items = value.items ?? [];
  if (!Array.isArray(items)) throw new InputError(`${placeOf(document)}: items must be a list`);
  for (const item of items) yield* flattened({ ...document, value: typedBy(value, item) });
}

function* documentsAt(source: Source, span: DocumentSpan, json: boolean): Generator<Document> {
  const { path, bytes } = source;
  const [format, most, parse] = json
    ? ["JSON", limits.jsonDocumentBytes, parseJson]
    : ["YAML", limits.yamlDocumentBytes, parseYaml];
  const textAt = ({ start, end, line }: Span): string => {
    if (end - start > most)
      throw new LimitError(`${path}:${line}`, `a ${format} document is larger than ${megabytes(most)}`);
    return bytes.toString("utf8", start, end);
  };
  const [first, last] = [span.items[0], span.items.at(-1)];
  // An anchor may be used outside its own item, and then the List has to be parsed whole.
  const hasAnchor = (): boolean => !json && span.end - span.start <= most && /[\s[{,]&[\w-]/.test(textAt(span));
  if (first && last && !hasAnchor()) {
    const list = parse(textAt({ ...span, end: first.start }) + textAt({ ...span, start: last.end }), path, span.line);
    // kubectl writes a List's kind after its items.
    if (isObject(list) && list.apiVersion === "v1" && list.kind === undefined) {
      throw new InputError(`${path}:${span.line}: this list has no kind, as if the file were cut short`);
    }
    if (isList(list)) {
      for (const item of span.items) {
        const parsed = parse(textAt(item), path, item.line);
        yield* flattened({ value: typedBy(list, json ? parsed : (parsed as unknown[])[0]), source, line: item.line });
      }
      return;
    }
  }
  yield* flattened({ value: parse(textAt(span), path, span.line), source, line: span.line });
}

/** The documents of a YAML or JSON file, one at a time. A List gives its items, and an empty document nothing. */
export function* documentsOf(source: Source): Generator<Document> {
  const json = splitJson(source.bytes, source.path);
  for (const span of json ?? splitYaml(source.bytes, source.path)) {
    for (const document of documentsAt(source, span, json !== undefined)) {
      checkMemory(source.path);
      yield document;
    }
  }
}

/** The one document of a file such as the in-place rules. */
export async function readDocument(path: string): Promise<unknown> {
  const documents = (await readSources([path])).flatMap((source) => [...documentsOf(source)]);
  if (documents.length !== 1) throw new InputError(`${path}: expected one document, and found ${documents.length}`);
  return documents[0]?.value;
}
