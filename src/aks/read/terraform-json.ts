import { InputError } from "../../api/errors.ts";
import type { Finding } from "../../api/finding.ts";
import { isObject, type JsonObject, valueAt } from "../../api/json.ts";
import { finding, type Resource, types } from "../model.ts";
import { Sensitive, Unknown } from "../values.ts";

/** What `terraform show -json` prints, for a plan or for the state. */

const listAt = (value: unknown, ...path: string[]): unknown[] => {
  const list = valueAt(value, ...path);
  return Array.isArray(list) ? list : [];
};

const partOf = (holder: unknown, key: string): unknown =>
  typeof holder === "object" && holder !== null ? (holder as JsonObject)[key] : undefined;

/** Our type for a resource, if it is one that matters. */
export function typeOf(type: unknown, values: unknown): string | undefined {
  if (type === types.cluster || type === types.pool || type === types.subnet) return type;
  const isRaw =
    /^azapi_/.test(String(type)) && /ContainerService\/managedClusters/i.test(String(valueAt(values, "type")));
  return isRaw ? types.unread : undefined;
}

/** Lays the masks over a value. Each mirrors its shape, with `true` at the parts that it marks. */
function masked(value: unknown, secrets: unknown[], unknown: unknown, unknownAt: (path: string[]) => unknown): unknown {
  if (unknown === true) return unknownAt([]);
  const isSecret = secrets.includes(true);
  if (typeof value !== "object" || value === null) return isSecret ? new Sensitive(value) : value;
  const keys = new Set([...Object.keys(value), ...Object.keys(unknown ?? {})]);
  const parts = [...keys].map((key) => {
    const inner = secrets.map((mask) => partOf(mask, key));
    return [key, masked(partOf(value, key), inner, partOf(unknown, key), (path) => unknownAt([key, ...path]))];
  });
  const whole = Array.isArray(value) ? parts.map(([, part]) => part) : Object.fromEntries(parts);
  return isSecret ? new Sensitive(whole) : whole;
}

function checkVersion({ format_version: version = "1" }: JsonObject, file: string): void {
  if (!/^[01](\.|$)/.test(String(version)))
    throw new InputError(`${file}: format_version is newer than 1.x, which is what Rollwright reads`);
}

function resourceOf(entry: unknown, file: string, format: Resource["format"], values: unknown): Resource[] {
  const type = typeOf(valueAt(entry, "type"), values);
  if (!type || !isObject(values) || valueAt(entry, "deposed_key")) return [];
  const address = String(valueAt(entry, "address"));
  return [{ type, address, file, format, values, isData: valueAt(entry, "mode") === "data" }];
}

const inModule = (module: unknown, file: string): Resource[] => [
  ...listAt(module, "resources").flatMap((entry) => {
    const values = masked(valueAt(entry, "values"), [valueAt(entry, "sensitive_values")], undefined, () => undefined);
    return resourceOf(entry, file, "state", values);
  }),
  ...listAt(module, "child_modules").flatMap((child) => inModule(child, file)),
];

export function stateResources(state: JsonObject, file: string): Resource[] {
  checkVersion(state, file);
  return inModule(valueAt(state, "values", "root_module"), file);
}

/** What the configuration writes for a resource, by attribute. */
function expressionsOf(plan: JsonObject, entry: unknown): unknown {
  const calls = [
    ...String(valueAt(entry, "module_address") ?? "").matchAll(/module\.([\w-]+)(?:\[(?:"[^"]*"|\d+)\])?/g),
  ];
  const path = calls.flatMap(([, name = ""]) => ["module_calls", name, "module"]);
  const written = listAt(plan, "configuration", "root_module", ...path, "resources").find((resource) =>
    ["mode", "type", "name"].every((field) => valueAt(resource, field) === valueAt(entry, field)),
  );
  return valueAt(written, "expressions");
}

/** What Azure chooses for a new pool when the configuration does not. */
const chosenByAzure = new Set(
  `max_pods orchestrator_version kubernetes_version node_count node_labels os_sku os_disk_size_gb kubelet_disk_type
  network_profile pod_cidr pod_cidrs`.split(/\s+/),
);

function unknownIn(plan: JsonObject, entry: unknown, isNew: boolean, path: string[]): Unknown | undefined {
  const expression = path.reduce(partOf, expressionsOf(plan, entry));
  if (isNew && expression === undefined && chosenByAzure.has(path.at(-1) ?? "")) return undefined;
  const references = listAt(expression, "references").map(String);
  const [first = ""] = references;
  const isId = /^(data\.)?azurerm_.*\.id$/.test(first) && references.every((other) => first.startsWith(other));
  const module = valueAt(entry, "module_address");
  const idOf = isId ? `${module ? `${module}.` : ""}${first.slice(0, -".id".length)}` : undefined;
  return new Unknown("is known only after apply", undefined, idOf);
}

function actionOf(actions: unknown[], where: string): NonNullable<Resource["action"]> {
  if (actions.length === 2 && actions.includes("create")) return "replace";
  const [action] = actions;
  if (action === "create" || action === "update" || action === "delete") return action;
  if (action === "no-op" || action === "read" || action === "forget") return "no-op";
  throw new InputError(`${where}: change.actions is not one that Rollwright knows`);
}

/** An address may stand for two things in Azure. Each gets an address and an action of its own. */
function separated(entry: unknown): unknown[] {
  const { address, deposed, change } = isObject(entry) ? entry : ({} as JsonObject);
  const as = (label: string, edits: object): unknown => ({
    ...(entry as object),
    address: `${address}${label}`,
    change: { ...(change as object), ...edits },
  });
  // Left over from a create_before_destroy that failed halfway.
  if (deposed) return [as(` (deposed ${deposed})`, {})];
  const actions = listAt(change, "actions");
  if (!actions.includes("create") || !actions.includes("forget")) return [entry];
  // Azure refuses a namesake, as it does in any replacement that creates first.
  if (valueAt(change, "before", "name") === valueAt(change, "after", "name")) {
    return [as("", { actions: ["create", "delete"] })];
  }
  return [as(" (forgotten)", { actions: ["forget"] }), as("", { actions: ["create"], before: null })];
}

export function planResources(
  plan: JsonObject,
  file: string,
): { before: Resource[]; after: Resource[]; findings: Finding[] } {
  checkVersion(plan, file);
  const [before, after]: [Resource[], Resource[]] = [[], []];
  const listed = new Set<unknown>();
  for (const entry of listAt(plan, "resource_changes").flatMap(separated)) {
    const at = (field: string): unknown => valueAt(entry, "change", field);
    if (!typeOf(valueAt(entry, "type"), at("after") ?? at("before"))) continue;
    listed.add(valueAt(entry, "address"));
    const actions = listAt(entry, "change", "actions");
    const action = actionOf(actions, `${file}: ${valueAt(entry, "address")}`);
    const decided = {
      action,
      createsFirst: action === "replace" && actions[0] === "create",
      replacedFor: listAt(entry, "change", "replace_paths").map((path) =>
        [path]
          .flat()
          .filter((step) => typeof step === "string")
          .join("."),
      ),
    };
    // A value that is secret on one side is no less so on the other.
    const secrets = [at("before_sensitive"), at("after_sensitive")];
    const isNew = action === "create" || action === "replace";
    const was = masked(at("before"), secrets, undefined, () => undefined);
    const is = masked(at("after"), secrets, at("after_unknown"), (path) => unknownIn(plan, entry, isNew, path));
    const of = (values: unknown): Resource[] =>
      resourceOf(entry, file, "plan", values).map((one) => ({ ...one, ...decided }));
    before.push(...of(was));
    after.push(...of(action === "no-op" ? (was ?? is) : is));
  }
  // Data sources, and whatever -target left out.
  for (const resource of inModule(valueAt(plan, "prior_state", "values", "root_module"), file)) {
    if (!listed.has(resource.address)) for (const side of [before, after]) side.push({ ...resource, action: "no-op" });
  }
  const isPartial = plan.errored === true || listAt(plan, "deferred_changes").length > 0;
  const partial = finding(
    "unknown",
    "TerraformPlanIncomplete",
    `Terraform ${plan.errored ? "failed while it made" : "deferred some changes of"} ${file}, so it may leave out changes to node pools.`,
    "Run `terraform plan` until it plans everything without an error.",
  );
  return { before, after, findings: isPartial ? [partial] : [] };
}
