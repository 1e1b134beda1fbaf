/**
 * Rewrites a YAML document in v1beta2, keeping its comments, order and quoting. The moves carry each
 * field to its new place, and then whatever still differs from the converted object is corrected.
 */
import { dump } from "js-yaml";
import {
  type Document,
  isAlias,
  isCollection,
  isMap,
  isNode,
  isPair,
  isScalar,
  isSeq,
  type Node,
  Pair,
  parseDocument,
  Scalar,
  visit,
  YAMLMap,
  YAMLSeq,
} from "yaml";
import { InputError } from "../errors.ts";
import { isObject } from "../json.ts";
import type { KubeObject } from "../object.ts";
import { childOf, type Path } from "../problem.ts";
import type { KindName } from "../types.ts";
import { type Move, staysPut } from "./move.ts";
import { moves } from "./table.ts";

type Field = Pair<Scalar<string>, Node | null>;
type Mapping = YAMLMap<Scalar<string>, Node | null>;

const isMapping = (node: unknown): node is Mapping => isMap(node);

// With no types but null, every scalar is printed as it was written: 0644 stays 0644.
const parse = (text: string): Document =>
  parseDocument(text, { schema: "failsafe", customTags: ["null"], uniqueKeys: false });

const nodeFor = (value: unknown): Node => parse(dump(value, { lineWidth: -1 })).contents as Node;

const fieldOf = (map: unknown, name: string): Field | undefined =>
  isMapping(map) ? map.items.find(({ key }) => key.value === name) : undefined;

const joined = (...comments: (string | null | undefined)[]): string | undefined =>
  comments.filter(Boolean).join("\n") || undefined;

function commentsIn(node: unknown): string | undefined {
  if (isPair(node)) return joined(commentsIn(node.key), commentsIn(node.value));
  return isNode(node)
    ? joined(node.commentBefore, ...(isCollection(node) ? node.items.map(commentsIn) : []), node.comment)
    : undefined;
}

/** Removes a field, and leaves its comments where it stood. */
function discard(map: Mapping, field: Field): void {
  const index = map.items.indexOf(field);
  map.items.splice(index, 1);
  const next = map.items[index]?.key;
  const comments = commentsIn(field);
  const left = comments && `${comments} (was on ${JSON.stringify(field.key.value)})`;
  if (next) next.commentBefore = joined(left, next.commentBefore);
  else map.comment = joined(left, map.comment);
}

/** Gives each field one node of its own, since two uses of an anchor may have to change differently. */
function expandAliases(document: Document): void {
  visit(document, {
    Alias(_, alias) {
      const copy = alias.resolve(document)?.clone() as Node;
      visit(copy, {
        Node: (_, node) =>
          void Object.assign(node, { anchor: undefined, comment: undefined, commentBefore: undefined }),
      });
      return Object.assign(copy, { comment: alias.comment, commentBefore: alias.commentBefore });
    },
  });
  visit(document, {
    Node(_, node) {
      if (!isAlias(node)) node.anchor = undefined;
      if (!isMapping(node)) return;
      // As with kubectl, the last of two equal keys wins.
      const fields = merged(node);
      node.items = fields;
      for (const field of fields.filter((one) => fields.findLast(({ key }) => key.value === one.key.value) !== one))
        discard(node, field);
    },
    // A comment above the first field belongs to that field, and has to move with it.
    Pair(_, { value }) {
      if (!isMapping(value) || !value.items[0] || !value.commentBefore) return;
      value.items[0].key.commentBefore = joined(value.commentBefore, value.items[0].key.commentBefore);
      value.commentBefore = undefined;
    },
  });
}

function merged(map: Mapping): Field[] {
  return map.items.flatMap((field) => {
    if (field.key.value !== "<<" || field.key.type !== "PLAIN") return [field];
    const fields = (isSeq(field.value) ? field.value.items.toReversed() : [field.value])
      .filter(isMapping)
      .flatMap(merged);
    if (fields[0])
      fields[0].key.commentBefore = joined(field.key.commentBefore, field.value?.comment, fields[0].key.commentBefore);
    return fields;
  });
}

function mappingsAt(node: unknown, [step, ...rest]: string[]): Mapping[] {
  if (step === undefined) return isMapping(node) ? [node] : [];
  const children = step !== "*" ? [fieldOf(node, step)?.value] : isSeq(node) ? node.items : [];
  return children.flatMap((child) => mappingsAt(child, rest));
}

/** Puts a field at `to`. An object that this needs is made just before the one that the field came from. */
function place(
  holder: Mapping,
  field: Field,
  [name = "", ...rest]: string[],
  from: string[],
  index: number | undefined,
): void {
  const beside = from.length === 1 ? index : holder.items.findIndex(({ key }) => key.value === from[0]);
  const position = beside === undefined || beside < 0 ? holder.items.length : beside;
  if (rest.length === 0) {
    field.key.value = name;
    holder.items.splice(position, 0, field);
    return;
  }
  let parent = fieldOf(holder, name);
  if (!parent) {
    parent = new Pair(new Scalar(name));
    parent.key.spaceBefore = field.key.spaceBefore;
    field.key.spaceBefore = false;
    holder.items.splice(position, 0, parent);
  }
  const child = isMapping(parent.value) ? parent.value : new YAMLMap<Scalar<string>, Node | null>();
  parent.value = child;
  place(child, field, rest, name === from[0] ? from.slice(1) : [], index);
}

function relocate(holder: Mapping, move: Move): void {
  const { from, to } = move;
  if (!from || !to || staysPut(move)) return;
  const [source] = mappingsAt(holder, from.slice(0, -1));
  const field = fieldOf(source, from.at(-1) ?? "");
  if (!source || !field) return;
  const index = source.items.indexOf(field);
  source.items.splice(index, 1);
  place(holder, field, to, from, index);
}

/** A mapping of arguments as a list of named items, each with its comments. */
function namedList(map: Mapping, items: unknown[]): YAMLSeq {
  const list = Object.assign(new YAMLSeq(), { comment: map.comment, commentBefore: map.commentBefore });
  for (const item of items) {
    const node = nodeFor(item) as Mapping;
    const field = fieldOf(map, String(childOf(item, "name")));
    const value = fieldOf(node, "value");
    node.commentBefore = value ? field?.key.commentBefore : commentsIn(field);
    if (value && field) value.value = field.value;
    list.items.push(node);
    map.items = map.items.filter((other) => other !== field);
  }
  list.comment = joined(...map.items.map(commentsIn), list.comment);
  return list;
}

/** What a plain scalar means to kubectl. */
type Read = (text: string) => unknown;

/** `node`, changed as little as it takes to mean `value`. */
function corrected(node: Node | null, value: unknown, read: Read): Node | null {
  if (isMapping(node) && Array.isArray(value)) return namedList(node, value);
  if (isMapping(node) && isObject(value)) {
    for (const field of [...node.items]) {
      const child = childOf(value, field.key.value);
      if (child === undefined) discard(node, field);
      else field.value = corrected(field.value, child, read);
    }
    for (const [name, child] of Object.entries(value)) {
      if (!fieldOf(node, name)) node.items.push(...(nodeFor({ [name]: child }) as Mapping).items);
    }
    return node;
  }
  if (isSeq(node) && Array.isArray(value) && node.items.length === value.length) {
    node.items = node.items.map((item, index) => corrected(item as Node, value[index], read));
    return node;
  }
  if (isScalar(node) && (node.value === value || (node.type === "PLAIN" && read(String(node.value)) === value)))
    return node;
  return Object.assign(nodeFor(value), { commentBefore: node?.commentBefore, comment: node?.comment });
}

/** One of a document's objects, and what it has to become. */
export interface Replacement {
  path: Path;
  kind: KindName;
  object: KubeObject;
}

export function rewriteYaml(text: string, replacements: Replacement[], read: Read, place: string): string {
  const document = parse(text);
  if (document.errors[0]) throw new InputError(`${place}: not valid YAML (${document.errors[0].code})`);
  expandAliases(document);
  for (const { path, kind, object } of replacements) {
    const node = (path.length > 0 ? document.getIn(path) : document.contents) as Node;
    for (const move of moves[kind]) for (const holder of mappingsAt(node, move.scope)) relocate(holder, move);
    corrected(node, object, read);
  }
  const flushLists = /^( *)[^\s#-][^\n]*:\n\1- /m.test(text);
  const indent = /^ +(?=[^\s#-])/m.exec(text)?.[0].length ?? 2;
  return document.toString({
    lineWidth: 0,
    indentSeq: !flushLists,
    indent,
    flowCollectionPadding: /[{[] \S/.test(text),
  });
}
