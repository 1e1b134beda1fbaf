import { InputError } from "../../api/errors.ts";
import type { Finding } from "../../api/finding.ts";
import { isObject } from "../../api/json.ts";
import { documentsOf } from "../../input/documents.ts";
import { LimitError } from "../../input/limits.ts";
import type { Source } from "../../input/sources.ts";
import { type Estate, estateOf, planCommand, type Resource, types } from "../model.ts";
import { azureResources } from "./azure.ts";
import { planResources, stateResources } from "./terraform-json.ts";

interface AksInput {
  /** Absent when the input describes pools, and no change to them. */
  before?: Estate;
  after: Estate;
  findings: Finding[];
}

interface Side {
  resources: Resource[];
  plan?: ReturnType<typeof planResources> & { file: string };
}

const isHcl = ({ path, bytes }: Source): boolean =>
  /\.(?:tf|tofu|tfvars)(?:\.json)?$/.test(path) ||
  (!/\.(?:json|ya?ml)$/i.test(path) && /^resource\s+"azurerm_\w+"\s+"/m.test(bytes.toString("latin1", 0, 65_536)));

/** Files that Terraform writes, and that are easily taken for the one that we read. */
function refuseLookalike({ path, bytes }: Source): void {
  const start = bytes.toString("latin1", 0, 65_536);
  const refuse = (what: string, command: string): never => {
    throw new InputError(`${path} is ${what}. Run ${command}, and pass that file`);
  };
  if (start.startsWith("PK"))
    refuse(
      "a saved Terraform plan, which is binary",
      `\`terraform show -json ${path === "standard input" ? "tfplan" : path} > plan.json\``,
    );
  if (/^\s*\{\s*"@level"/.test(start)) refuse("the log of `terraform plan -json`, which lacks the values", planCommand);
  if (/^[^"]*Terraform will perform/m.test(start)) refuse("a Terraform plan as text", planCommand);
  if (/^\s*\{\s*"version":\s*\d,\s*"terraform_version"/.test(start))
    refuse("a raw Terraform state file", "`terraform show -json > state.json`");
  if (/^(?:Name|Count|Location)\b.*\n-+ +-+/m.test(start.replaceAll("\r", "")))
    refuse("a table", "the `az` command with `-o json`");
  if (/^\s*(?:WARNING|The behavior of this command|\[command\])/.test(start))
    refuse("mixed with a command's own messages", "the command again, saving only its standard output");
}

function documentsIn(source: Source): unknown[] {
  try {
    refuseLookalike(source);
    return [...documentsOf(source)].map(({ value }) => value);
  } catch (error) {
    const isForeign = source.inFolder && !/azurerm_|vmSize/.test(source.bytes.toString("latin1"));
    if (isForeign && error instanceof InputError && !(error instanceof LimitError)) return [];
    throw error;
  }
}

async function sideOf(option: string, sources: Source[]): Promise<Side> {
  const hcl = sources.filter(isHcl);
  const side: Side = { resources: [] };
  for (const source of sources.filter((one) => !hcl.includes(one))) {
    const file = source.path;
    for (const document of documentsIn(source)) {
      if (isObject(document) && (document.resource_changes ?? document.planned_values)) {
        if (side.plan)
          throw new InputError(`${option}: ${side.plan.file} and ${file} are both Terraform plans; pass one`);
        side.plan = { ...planResources(document, file), file };
      } else if (isObject(document) && document.format_version) side.resources.push(...stateResources(document, file));
      else side.resources.push(...azureResources(document, file));
    }
  }
  if (hcl.length > 0) side.resources.push(...(await (await import("./hcl.ts")).hclResources(hcl)));
  const all = [...side.resources, ...(side.plan?.before ?? []), ...(side.plan?.after ?? [])];
  if (!all.some(({ type, isData }) => type !== types.subnet && !isData)) {
    const where = sources.length === 1 ? sources[0]?.path : "these files";
    throw new InputError(`${option}: no AKS cluster or node pool in ${where}`);
  }
  return side;
}

export async function readAks(from: Source[] | undefined, to: Source[]): Promise<AksInput> {
  const { plan, resources } = await sideOf("--to", to);
  if (plan) {
    if (from) throw new InputError(`${plan.file} is a Terraform plan, which carries its own "from": leave out --from`);
    const other = resources.find(({ type }) => type !== types.subnet);
    if (other) throw new InputError(`--to: ${plan.file} is a whole Terraform plan; pass it without ${other.file}`);
    const subnets = resources.filter(({ format }) => format === "azure");
    return { before: estateOf(plan.before), after: estateOf([...plan.after, ...subnets]), findings: plan.findings };
  }
  const earlier = from && (await sideOf("--from", from));
  if (earlier?.plan)
    throw new InputError(
      `${earlier.plan.file} is a Terraform plan, which carries its own "from": pass it alone, as --to`,
    );
  return { before: earlier && estateOf(earlier.resources), after: estateOf(resources), findings: [] };
}
