import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { generateName, renderTemplate, TemplateError, UnsupportedTemplate } from "../../src/template/index.ts";
import { describeWith, program } from "../support/needs.ts";
import { data, templates, versionChecks, written } from "./samples.ts";

const render = (text) => renderTemplate(text, data, { sprig: true });

function failure(text) {
  try {
    render(text);
  } catch (error) {
    return error;
  }
}

function renderWithHelm(texts) {
  const chart = mkdtempSync(join(tmpdir(), "chart-"));
  onTestFinished(() => rmSync(chart, { recursive: true }));
  mkdirSync(join(chart, "templates"));
  writeFileSync(join(chart, "Chart.yaml"), "{apiVersion: v2, name: samples, version: 0.0.1}");
  writeFileSync(join(chart, "values.yaml"), JSON.stringify({ data, texts }));
  const each = "{{ range .Values.texts }}\n- x{{ tpl . $.Values.data | b64enc }}{{ end }}";
  writeFileSync(join(chart, "templates/all.yaml"), `rendered:${each}`);
  const output = execFileSync(program("helm"), ["template", chart], { encoding: "utf8" });
  return [...output.matchAll(/^- x(.*)$/gm)].map(([, text]) => Buffer.from(text, "base64").toString());
}

describeWith(["helm"], "against Helm", () => {
  test("whatever we render, Helm renders the same", () => {
    const generated = [templates, versionChecks].flatMap((kind) => fc.sample(kind, { seed: 6, numRuns: 1000 }));
    const texts = [...written, ...generated.filter((text) => !failure(text))];
    expect(texts.length).toBeGreaterThan(1200);
    const theirs = renderWithHelm(texts);
    // Helm removes this marker from its output.
    const ours = texts.map((text) => [text, render(text).replaceAll("<no value>", "")]);
    expect(ours).toEqual(texts.map((text, at) => [text, theirs[at]]));
  });
});

test("a missing key prints a marker, or fails where that is asked for", () => {
  expect(render("{{ .missing }} {{ .missing.deeper }} {{ .constructor }}")).toBe("<no value> <no value> <no value>");
  expect(() => renderTemplate("{{ .missing }}", data, { missingKey: "error" })).toThrow('no key "missing"');
});

test.each([
  ["{{ eq .port 6443 }}", "cannot compare float64 with int"],
  ["{{ .missing | upper }}", "upper: expected a string, got nil"],
  ["{{ if .on }}", "has no {{end}}"],
  ["{{ .name ", "bad action on line 1"],
  ["{{ $x }}", "undefined variable $x"],
  ['{{ regexReplaceAll "(?=a)" .name "" }}', "bad regular expression"],
])("%s is wrong", (text, message) => {
  expect(failure(text)).toMatchObject({ name: "TemplateError", message: expect.stringContaining(message) });
});

test.each([
  "{{ if .off }}{{ toDecimal .name }}{{ end }}",
  '{{ printf "%d" .port }}',
  '{{ printf "%+v" .labels }}',
  '{{ printf "%.0f" 2.5 }}',
  '{{ trunc 1 "é" }}',
  "{{ range 1000000000000 }}{{ end }}",
  '{{ repeat 1000000000 "x" }}',
  '{{ regexMatch "[ab]*a[ab]{999}c" (repeat 1000000 "ab") }}',
  '{{ regexReplaceAll "a*b|a" (repeat 1000000 "a") "" }}',
  '{{ regexMatch (repeat 1000000 "a") "" }}',
  '{{ $m := split "" (repeat 50000 "a") }}{{ range 100000 }}{{ if $m }}{{ end }}{{ end }}',
  '{{ $s := "x" }}{{ range 99 }}{{ $s = print $s $s }}{{ end }}',
  "{{ $l := list }}{{ range 90 }}{{ $l = list $l $l }}{{ end }}{{ $l }}",
  '{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}',
  `{{ ${"(".repeat(200)}1${")".repeat(200)} }}`,
])("%s is refused as unsupported", (text) => {
  expect(failure(text)).toBeInstanceOf(UnsupportedTemplate);
});

test("a file's worth of text is within what patterns may cost", () => {
  expect(render('{{ regexReplaceAll " +" (repeat 2000 "word  ") "," }}')).toBe("word,".repeat(2000));
  expect(render('{{ regexReplaceAll "\\n" (repeat 20000 "line\\n") "," }}')).toBe("line,".repeat(20_000));
});

test("damaged templates render or fail cleanly", () => {
  const scrap = fc.constantFrom("", "{{", "}}", "(", ")", "|", '"', "$", ".", " end ", " else ", ":=", "-", "\\", "/*");
  fc.assert(
    fc.property(
      fc.oneof(fc.constantFrom(...written), templates),
      fc.nat(),
      fc.nat(4),
      scrap,
      (text, at, cut, piece) => {
        const start = at % text.length;
        const error = failure(text.slice(0, start) + piece + text.slice(start + cut));
        return error === undefined || error instanceof TemplateError;
      },
    ),
    { seed: 6, numRuns: 3000 },
  );
});

test("a name over 63 characters is cut to 58 and 5 random ones", () => {
  const name = (cluster) => generateName("{{ .cluster }}-{{ .random }}", { cluster }, (length) => "r".repeat(length));
  expect(name("c".repeat(57))).toBe(`${"c".repeat(57)}-rrrrr`);
  expect(name("c".repeat(60))).toBe(`${"c".repeat(58)}rrrrr`);
  expect(() => generateName("{{ .cluster | upper }}", {}, () => "")).toThrow('"upper" is not defined');
});
