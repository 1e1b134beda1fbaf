import { InputError } from "../api/errors.ts";
import { isObject, type JsonObject } from "../api/json.ts";
import { checkMemory, LimitError, limits, megabytes } from "./limits.ts";
import { readSources, type Source } from "./sources.ts";
import { type DocumentSpan, type Span, splitJson, splitYaml } from "./split.ts";
import { checkOneObject, parseYaml } from "./yaml.ts";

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
    // A bare list of objects is what `jq .items` prints.
    if (Array.isArray(value) && value.some((item) => item?.apiVersion && item.kind)) {
      for (const item of value) yield* flattened({ ...document, value: item });
    } else if (value !== null) yield document;
    return;
  }
  const items = value.items ?? [];
  if (!Array.isArray(items)) throw new InputError(`${placeOf(document)}: items must be a list`);
  for (const item of items) yield* flattened({ ...document, value: typedBy(value, item) });
}

/** Parses a span, less the items in `hole`, once it is known to fit. */
function parseSpan({ path, bytes }: Source, span: Span, json: boolean, hole: Span[] = []): unknown {
  const where = `${path}:${span.line}`;
  const [holeStart, holeEnd] = [hole[0]?.start ?? span.end, hole.at(-1)?.end ?? span.end];
  const size = span.end - span.start - (holeEnd - holeStart);
  const values = hole.reduce((left, item) => left - (item.values ?? 0), span.values ?? 0);
  const [format, most] = json ? ["JSON", limits.jsonDocumentBytes] : ["YAML", limits.yamlDocumentBytes];
  if (size > most) throw new LimitError(where, `a ${format} document is larger than ${megabytes(most)}`);
  if (values > limits.jsonDocumentValues) {
    throw new LimitError(where, `a JSON document has more than ${limits.jsonDocumentValues} values`);
  }
  checkMemory(path, json ? 3 * size + 64 * values : 40 * size);
  const text = bytes.toString("utf8", span.start, holeStart) + bytes.toString("utf8", holeEnd, span.end);
  if (!json) checkOneObject(text, where);
  return (json ? parseJson : parseYaml)(text, path, span.line);
}

/** An anchor may be used outside its own item, and then the List has to be parsed whole. */
const hasAnchor = ({ bytes }: Source, { start, end }: Span): boolean =>
  end - start <= limits.yamlDocumentBytes && /[\s[{,]&[\w-]/.test(bytes.toString("latin1", start, end));

function* documentsAt(source: Source, span: DocumentSpan, json: boolean): Generator<Document> {
  if (span.items.length > 0 && (json || !hasAnchor(source, span))) {
    const list = parseSpan(source, span, json, span.items);
    // kubectl writes a List's kind after its items.
    if (isObject(list) && list.apiVersion === "v1" && list.kind === undefined) {
      throw new InputError(`${source.path}:${span.line}: this list has no kind, as if the file were cut short`);
    }
    if (isList(list)) {
      for (const item of span.items) {
        const parsed = parseSpan(source, item, json);
        yield* flattened({ value: typedBy(list, json ? parsed : (parsed as unknown[])[0]), source, line: item.line });
      }
      return;
    }
  }
  yield* flattened({ value: parseSpan(source, span, json), source, line: span.line });
}

/** The documents of a YAML or JSON file, one at a time. A List gives its items, and an empty document nothing. */
export function* documentsOf(source: Source): Generator<Document> {
  const json = splitJson(source.bytes, source.path);
  for (const span of json ?? splitYaml(source.bytes, source.path)) {
    yield* documentsAt(source, span, json !== undefined);
  }
}

/** The one document of a file such as the in-place rules. */
export async function readDocument(path: string): Promise<unknown> {
  const documents = (await readSources([path])).flatMap((source) => [...documentsOf(source)]);
  if (documents.length !== 1) throw new InputError(`${path}: expected one document, and found ${documents.length}`);
  return documents[0]?.value;
}
