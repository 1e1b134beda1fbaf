import fc from "fast-check";

export const data = {
  name: "shop",
  blank: "",
  text: 'a "b"\n\tc <d> & é\u00a0😀',
  manifest: "env:\n- name: address\n  value: 0.0.0.0\n- name: port",
  version: "v1.33.4+build.1",
  port: 6443,
  million: 1000000,
  ratio: 0.00001234,
  zero: 0,
  on: true,
  off: false,
  zones: ["b", "a", "", "b"],
  none: [],
  labels: { z: "last", a: "first", nested: { depth: 2, items: [1, "x"] } },
};

const fields = [...Object.keys(data), "labels.a", "labels.nested.depth", "missing"].map((name) => `$.${name}`);
const literals = [
  '""',
  '"a"',
  '"b"',
  '"sh"',
  '"12"',
  '"(.)b*"',
  '"<$1>"',
  '"%v-%q"',
  '"%5s|"',
  '"%03d"',
  '"%.1f"',
  "`\\w*`",
];
const atom = fc.constantFrom(...fields, ...literals, "0", "1", "3", "-2", "2.5", "true", "false");
const byArity = [
  "not len upper lower title nospace trim toString b64enc b64dec sha1sum sha256sum toJson int int64 float64 atoi add1 " +
    "empty first last compact uniq sortAlpha quote squote print println",
  "and or eq ne lt le gt ge index print printf trimAll trimPrefix trimSuffix trunc contains hasPrefix hasSuffix repeat " +
    "indent nindent cat join splitList split regexMatch regexFind add sub mul div mod max min default coalesce all any " +
    "list append prepend concat has without dict hasKey get",
  "eq printf substr replace regexReplaceAll regexReplaceAllLiteral ternary dig",
].map((names) => fc.constantFrom(...names.split(" ")));

const call = (argument) =>
  fc
    .oneof(...byArity.map((name, at) => fc.tuple(name, ...Array(at + 1).fill(argument))))
    .map((words) => `(${words.join(" ")})`);
const expression = call(fc.oneof({ arbitrary: atom, weight: 5 }, { arbitrary: call(atom), weight: 1 }));

/** Well-formed templates. Many fail when they are rendered. */
export const templates = fc
  .tuple(
    fc.constantFrom(
      "{{ @ }}",
      "{{ @ | toJson }}",
      "a {{- if @ -}} yes {{ else }} no {{ end }}",
      "{{ with @ }}{{ . }}{{ else }}none{{ end }}",
      "{{ range $k, $v := @ }}{{ $k }}={{ $v }};{{ else }}none{{ end }}",
    ),
    expression,
  )
  .map(([shape, value]) => shape.replace("@", () => value));

const number = fc.constantFrom("0", "1", "2");
const version = (part) =>
  fc
    .tuple(fc.array(part, { minLength: 1, maxLength: 3 }), fc.constantFrom("", "", "", "-0", "-rc.1", "+x"))
    .map(([parts, suffix]) => `v${parts.join(".")}${suffix}`);
const term = fc
  .tuple(
    fc.constantFrom("", "=", "!=", ">", "< ", ">= ", "<=", "~", "^"),
    version(fc.oneof(number, number, fc.constant("x"))),
  )
  .map((parts) => parts.join(""));
const constraint = fc.oneof(
  term,
  fc.tuple(term, fc.constantFrom(", ", " ", " || "), term).map((parts) => parts.join("")),
  fc.tuple(version(number), version(number)).map((ends) => ends.join(" - ")),
);

export const versionChecks = fc
  .tuple(constraint, version(number))
  .map(([wanted, actual]) => `{{ semverCompare "${wanted}" "${actual}" }}`);

/** Forms that classes use, and the corners of Go's syntax. */
export const written = [
  '{{ printf "%q" (regexReplaceAll "(name: address\\n +value:).*" .manifest (printf "$1 %s" .name)) }}',
  'kindest/node:{{ .version | replace "+" "_" }}',
  '{{ if semverCompare "< v1.25-0" .version }}beta1{{ else if .off }}off{{ else }}{{ .name | upper }}{{ end }}',
  '{{ .name | trunc 3 | trimSuffix "o" }} {{ le (len .name) 4 }} {{ coalesce .missing .blank "x" }}',
  "{{ .million }} {{ .port }} {{ .ratio }} {{ .labels }} {{ .zones }} {{ 1e3 }} {{ 0x10 }} {{ 010 }} {{ -1.50 }}",
  "{{ range $i, $z := .zones }}{{ if not $z }}{{ continue }}{{ end }}{{ if eq $i 3 }}{{ break }}{{ end }}{{ . }}{{ end }}",
  '{{ $all := list }}{{ range .zones }}{{ $all = append $all (upper .) }}{{ end }}{{ join "," $all }}',
  "{{ $x := 1 }}{{ if true }}{{ $x := 2 }}{{ $x }}{{ end }}{{ $x }} {{ range 3 }}{{ . }}{{ end }}{{ until 2 }}",
  'a  {{- /* note */ -}}\n b {{/* }} */}} {{ "}}" }} {{-3}} {{ `raw\\n` }} {{ "\\x41\\u00e9\\101" }}',
  '{{ define "item" }}<{{ . }}{{ $ }}>{{ end }}{{ template "item" .name }}{{ block "b" .port }}{{ . }}{{ end }}',
  '{{ with .off }}a{{ else with .name }}{{ . }}{{ end }} {{ (index .labels "nested").depth }} {{ (split "." .version)._1 }}',
  '{{ printf "%-6s|%6v|%05d|%x|%t|%.2f|%%" .name .port -42 255 .on 3.14159 }} {{ .text | quote }} {{ toJson .text }}',
  '{{ or .name (fail "never") }} {{ and .off (fail "never") }} {{ dig "nested" "depth" 0 .labels }}',
  // biome-ignore lint/suspicious/noTemplateCurlyInString: this is how Go names a group
  '{{ regexReplaceAll "(?P<n>\\\\d+)" .version "${n}x$1x$$" }} {{ regexReplaceAll "" .text "-" }}',
];
