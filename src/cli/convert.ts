/** Turns files into one stream of v1beta2 documents. */
import { dump } from "js-yaml";
import { type Replacement, rewriteYaml } from "../api/conversion/yaml.ts";
import { InputError } from "../api/errors.ts";
import { isObject, valueAt } from "../api/json.ts";
import { annotations } from "../api/keys.ts";
import { idOf, type KubeObject } from "../api/object.ts";
import { checkedUpgrade } from "../api/parse.ts";
import { follow, type Path, problemText } from "../api/problem.ts";
import { isCurrent, ourKind } from "../api/versions.ts";
import { type Source, textOf } from "../input/sources.ts";
import { type Span, splitJson, splitYaml } from "../input/split.ts";
import { checkOneObject, parseYaml } from "../input/yaml.ts";

export interface Converted {
  text: string;
  /** A line for each thing that the reader should know, such as a field that was dropped. */
  notes: string[];
}

/** A class's patches address the fields of the version that it names, so convert may not change that version. */
const namesOlderTemplates = (object: KubeObject): boolean =>
  object.kind === "ClusterClass" &&
  /"apiVersion":"[\w.]+\/v1beta1","kind":"Kubeadm|"kind":"Kubeadm\w+","apiVersion":"[\w.]+\/v1beta1"/.test(
    JSON.stringify(object.spec),
  );

function replacementsIn(value: unknown, path: Path, place: string, notes: string[]): Replacement[] {
  if (Array.isArray(value)) return value.flatMap((item, index) => replacementsIn(item, [...path, index], place, notes));
  if (!isObject(value) || typeof value.kind !== "string" || typeof value.apiVersion !== "string") return [];
  if (value.kind.endsWith("List") && Array.isArray(value.items))
    return replacementsIn(value.items, [...path, "items"], place, notes);
  const written = value as unknown as KubeObject;
  const where = `${place}: ${typeof valueAt(value, "metadata", "name") === "string" ? idOf(written) : written.kind}`;
  try {
    const kind = ourKind(written);
    if (!kind) return [];
    const { object, dropped } = checkedUpgrade(kind, written, true);
    if (namesOlderTemplates(object)) {
      notes.push(
        `${where}: still names v1beta1 kubeadm templates; change each templateRef together with the patches that select it`,
      );
    }
    if (isCurrent(kind, written.apiVersion)) return [];
    if (written.metadata.annotations?.[annotations.conversionData]) {
      dropped.push({
        path: ["metadata", "annotations", annotations.conversionData],
        message: "it describes the v1beta1 object",
      });
    }
    for (const field of dropped) notes.push(`${where}: dropped ${problemText(field)}`);
    return [{ path, kind, object }];
  } catch (error) {
    throw error instanceof InputError ? new InputError(`${where}: ${error.message}`) : error;
  }
}

function replaced(value: unknown, replacements: Replacement[]): unknown {
  const root = { value };
  for (const { path, object } of replacements) {
    const steps = ["value", ...path];
    const holder = follow(root, steps.slice(0, -1)) as Record<string, unknown>;
    holder[String(steps.at(-1))] = object;
  }
  return root.value;
}

function convertYaml(source: Source, notes: string[]): string {
  const { bytes, path } = source;
  let [text, copied] = ["", 0];
  for (const { start, end, line } of splitYaml(bytes, path)) {
    const written = bytes.toString("utf8", start, end);
    checkOneObject(written, `${path}:${line}`);
    const replacements = replacementsIn(parseYaml(written, path, line), [], `${path}:${line}`, notes);
    if (replacements.length === 0) continue;
    const newline = written.includes("\r\n") ? "\r\n" : "\n";
    const gap = /\n(\s*\n)$/.exec(written)?.[1] ?? "";
    const rewritten = rewriteYaml(
      written.replace(/\r\n?/g, "\n"),
      replacements,
      parseYaml,
      `${path}:${line}`,
    ).replaceAll("\n", newline);
    const onMarkerLine = bytes.toString("latin1", Math.max(0, start - 3), start) === "---";
    text +=
      bytes.toString("utf8", copied, start) +
      (onMarkerLine ? newline : "") +
      rewritten +
      (rewritten.endsWith(newline + gap) ? "" : gap);
    copied = end;
  }
  return text + textOf({ ...source, bytes: bytes.subarray(copied) });
}

function convertJson({ bytes, path }: Source, { start, end, line }: Span, notes: string[]): unknown {
  const value = parseYaml(bytes.toString("utf8", start, end), path, line);
  return replaced(value, replacementsIn(value, [], `${path}:${line}`, notes));
}

/** JSON stays JSON, unless it has to share the stream with YAML. */
export function convertSources(sources: Source[]): Converted {
  const notes: string[] = [];
  const files = sources.map(
    (source) =>
      splitJson(source.bytes, source.path)?.map((span) => convertJson(source, span, notes)) ??
      convertYaml(source, notes),
  );
  if (files.every(Array.isArray))
    return {
      text: files
        .flat()
        .map((value) => `${JSON.stringify(value, null, 2)}\n`)
        .join(""),
      notes,
    };
  const parts = files.flatMap((file) =>
    typeof file === "string" ? file : file.map((value) => dump(value, { lineWidth: -1 })),
  );
  const text = parts
    .map((part, i) => `${i > 0 && !/^---\s/.test(part) ? "---\n" : ""}${part}${part.endsWith("\n") ? "" : "\n"}`)
    .join("");
  return { text, notes };
}
