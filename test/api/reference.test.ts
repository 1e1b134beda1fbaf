import { expect, test } from "vitest";
import { crds } from "../../src/api/crds.ts";

const introduction = `# API reference

The v1beta2 kinds. \`kubectl explain\` shows the same text, and \`rollwright crds\` prints the definitions with every limit and pattern. [Differences from Cluster API](differences.md) lists what is ours alone, and [convert](convert.md) covers v1beta1.

A **bold** field is required whenever the object that holds it is there. \`[]\` is each item of a list. A group of fields that several kinds share is listed once.

This page is generated from \`src/api\`: run \`npx vitest run test/api/reference.test.ts --update\` after changing a schema.
`;

function typeOf(schema): string {
  if (schema.enum) return schema.enum.join(", ");
  if (schema["x-kubernetes-int-or-string"]) return "integer or string";
  if (schema.items) return schema.items.properties ? "list" : `list of ${typeOf(schema.items)}`;
  if (schema.additionalProperties) return `map of ${typeOf(schema.additionalProperties)}`;
  return schema.format === "date-time" ? "time" : (schema.type ?? "any JSON");
}

const shapeOf = (schema) =>
  JSON.stringify(schema, (key, value) => (key === "description" && typeof value === "string" ? undefined : value));

function* rowsOf(kind: string, schema, path: string, listed: Map<string, string>) {
  for (const [name, field] of Object.entries<any>(schema.properties)) {
    if (!path && name !== "spec" && name !== "status") continue;
    const own = `${path}${name}`;
    const inner = field.items ?? field;
    const shape = shapeOf(inner);
    const first = listed.get(shape);
    const label = schema.required?.includes(name) ? `**\`${own}\`**` : `\`${own}\``;
    const fallback =
      typeof field.default === "object" || field.default === undefined || field.default === ""
        ? ""
        : `, default ${field.default}`;
    yield `| ${label} | ${first ? `${field.items ? "list, " : ""}as ${first}` : typeOf(field)}${fallback} | ${field.description ?? ""} |`;
    if (first || !inner.properties || name === "deprecated") continue;
    if (Object.keys(inner.properties).length > 1) listed.set(shape, `[${kind}](#${kind.toLowerCase()}) \`${own}\``);
    yield* rowsOf(kind, inner, `${own}${field.items ? "[]" : ""}.`, listed);
  }
}

test("docs/api.md is current", async () => {
  const first = ["Machine", "MachineDeployment", "MachineSet", "MachinePool", "MachineDrainRule", "MachineHealthCheck"];
  const rank = ({ names }) => (first.includes(names.kind) ? first.indexOf(names.kind) : first.length);
  const listed = new Map<string, string>();
  const sections = crds()
    .map(({ spec }) => spec as any)
    .sort((a, b) => rank(a) - rank(b))
    .map(({ group, names: { kind }, versions: [{ schema }] }) =>
      [
        `## ${kind}\n`,
        `\`${group}/v1beta2\`. ${schema.openAPIV3Schema.description}\n`,
        "<!-- biome-ignore format: generated -->\n| Field | Type | Meaning |\n|---|---|---|",
        ...rowsOf(kind, schema.openAPIV3Schema, "", listed),
        "",
      ].join("\n"),
    );
  await expect([introduction, ...sections].join("\n")).toMatchFileSnapshot("../../docs/api.md");
});
